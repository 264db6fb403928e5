// Finds the loops that the user wrote in code fresh from Clang or Flang.
#pragma once

#include <llvm/Analysis/LoopInfo.h>

namespace tare {

struct FoundLoop {
    llvm::BasicBlock *header; // reaching it from outside is an entry
    llvm::BasicBlock *body;   // reaching it is an iteration
    const llvm::DILocation *start;
    std::pair<unsigned, unsigned> end{}; // its last line and column
};

// In source order.
llvm::SmallVector<FoundLoop> find_source_loops(llvm::Function &function, const llvm::LoopInfo &natural_loops);

} // namespace tare
