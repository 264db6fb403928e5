// The steps of instrumentation, in the order in which they run.
#pragma once

#include "catalog.h"

#include <llvm/IR/PassManager.h>
#include <llvm/Passes/OptimizationLevel.h>

namespace tare {

// Before any optimisation: marks each source loop, and the functions that hold one.
void place_marks(llvm::Module &module, Catalog &catalog, unsigned timed_loop_levels);

// Such as "clang 19.1.7 -O2 -march=znver3 -flto". It is rebuilt from what the optimiser was told, and never
// copied from the command line, whose macros and paths may hold secrets.
std::string describe_compiler(const llvm::Module &module, llvm::OptimizationLevel level, bool fortran);

// Again and again: turns the counts of loops without calls into sums that are marked once, after the loop.
// The optimiser treats these like any other arithmetic, so the loop can be vectorised, replaced or deleted.
bool promote_marks(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);

// Before a function is considered for inlining: makes it look as cheap and as pure as it is without marks.
void hide_marks(llvm::Function &function);

// After all optimisation: replaces the marks by code, gives each function its probe, and writes the table.
void lower_marks(llvm::Module &module, Catalog &catalog);

} // namespace tare
