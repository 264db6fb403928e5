// The steps of instrumentation, in the order in which they run.
#pragma once

#include "catalog.h"
#include "loops.h"
#include "source_loops.h"

#include <llvm/IR/PassManager.h>
#include <llvm/Passes/OptimizationLevel.h>

namespace tare {

// Before any optimisation: marks each source loop, and the functions that hold one.
void place_marks(llvm::Module &module, Catalog &catalog, unsigned timed_loop_levels,
                 const NotedLoops *noted = nullptr);
NotedLoops note_loops(llvm::Module &module, Catalog &catalog);

// Such as "clang 19.1.7 -O2 -march=znver3 -flto". It is rebuilt from what the optimiser was told, and never
// copied from the command line, whose macros and paths may hold secrets.
std::string describe_compiler(const llvm::Module &module, llvm::OptimizationLevel level,
                              const Catalog &catalog);

// Again and again: marks the counts of a loop without calls once, after it, if they follow from its trip
// count. The loop can then be vectorised, replaced or deleted. Neither step changes the control flow.
bool promote_marks(llvm::Loop &loop, LoopAnalyses &analyses, Catalog &catalog);
bool promote_marks(llvm::Function &function, llvm::FunctionAnalysisManager &analyses, Catalog &catalog);
bool step_aside(llvm::Function &function, llvm::FunctionAnalysisManager &analyses, Catalog &catalog);

// Before a function is considered for inlining: makes it look as cheap and as pure as it is without marks.
void hide_marks(llvm::Function &function);

// After all optimisation: makes the counts that are left cheaper.
void merge_counts(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);
bool sum_marks(llvm::Function &function, llvm::FunctionAnalysisManager &analyses, Catalog &catalog,
               llvm::function_ref<bool(const llvm::Loop &)> wanted);

// Last: replaces the marks by code, gives each function its probe, and writes the table.
void lower_marks(llvm::Module &module, Catalog &catalog, llvm::FunctionAnalysisManager &analyses);

} // namespace tare
