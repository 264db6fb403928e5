// What the steps that move marks need to know about a loop.
#pragma once

#include "catalog.h"

#include <llvm/Analysis/LoopAnalysisManager.h>
#include <llvm/Analysis/LoopInfo.h>

namespace tare {

struct LoopAnalyses {
    LoopAnalyses(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);
    explicit LoopAnalyses(llvm::LoopStandardAnalysisResults &results);

    llvm::DominatorTree &dominators;
    llvm::LoopInfo &loops;
    llvm::ScalarEvolution &evolution;
    llvm::TargetLibraryInfo &library;
};

struct Contents {
    llvm::SmallVector<Mark> counts, enters, leaves;
    // The program may end, jump or throw in there, so counts must be in memory. So must those of a cycle
    // that has two ways in.
    bool has_calls = false;
    bool has_bulk_memory = false; // memset and its kin, of unknown length
};

bool is_real_call(const llvm::Instruction &instruction, const llvm::TargetLibraryInfo &library);
// Stops at the first call.
Contents inspect(llvm::Loop &loop, const LoopAnalyses &analyses);

// Whether there are marks that may leave their loops.
bool has_movable_marks(llvm::Function &function);

// Gives the loop a preheader and exits of its own, if it can have them.
bool make_room_around(llvm::Loop &loop, LoopAnalyses &analyses);

// How often the header will run. Null unless that is known on entry, and the loop ends only at its bottom.
llvm::Value *compute_trips(llvm::Loop &loop, LoopAnalyses &analyses, llvm::Instruction *before);

// For counts under a condition that cannot be told: it is taken to hold in each trip. `trips` may be null.
void add_estimate(llvm::IRBuilderBase &builder, llvm::Value *trips, const Shares &shares, Catalog &catalog);

} // namespace tare
