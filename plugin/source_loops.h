// Finds the loops that the user wrote in code fresh from Clang or Flang.
#pragma once

#include <llvm/Analysis/LoopInfo.h>

namespace tare {

struct FoundLoop {
    llvm::BasicBlock *header; // reaching it from outside is an entry
    llvm::BasicBlock *body;   // reaching it is an iteration
    const llvm::DILocation *start;
    std::pair<unsigned, unsigned> end{}; // its last line and column
    bool is_of_array = false;            // Flang has made it for an array statement
    bool is_changed = false;             // a test has been merged or copied, so that its counts can be off
    unsigned number = 0;                 // in the catalog
};

// In source order.
llvm::SmallVector<FoundLoop> find_source_loops(llvm::Function &function, const llvm::LoopInfo &natural_loops);

// A profile fits only the control flow that it was taken from. So where one is made or used, loops are noted
// at the start, and found again when that is done, in code that has been simplified a little.
class NotedLoops {
public:
    void note(const FoundLoop &loop, const llvm::LoopInfo &natural_loops);
    llvm::SmallVector<FoundLoop> find_again(const llvm::LoopInfo &natural_loops) const;

private:
    using Place = std::tuple<const llvm::DIScope *, unsigned, unsigned>;
    struct Noted {
        FoundLoop loop; // whose blocks may be gone
        size_t exits;
    };
    const Noted *at(const llvm::DILocation *location) const;
    llvm::DenseMap<Place, Noted> loops;
};

} // namespace tare
