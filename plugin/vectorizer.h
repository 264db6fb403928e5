// Hides the counts that are left in a loop from the vectoriser, such as those of a short loop under a
// condition. A mark would stop it, and a sum would change the width and the interleaving that it chooses.
//
// So while it runs, each count is an operand of llvm.assume. It ignores the cost of those and of all that
// only they use, and copies them for each lane. Afterwards the copies become marks again.
#pragma once

#include "catalog.h"
#include "marks.h"

#include <llvm/IR/PassManager.h>
#include <llvm/IR/ValueHandle.h>

namespace tare {

class Carriers {
public:
    void before_vectorizer(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);
    void after_vectorizer(llvm::Function &function, llvm::FunctionAnalysisManager &analyses,
                          Catalog &catalog);

private:
    struct Count {
        llvm::WeakVH block, carrier; // of the scalar loop, which may be deleted
        llvm::WeakTrackingVH amount, trips;
        Shares shares;
        llvm::WeakVH preheader;
        bool was_copied = false;
    };
    std::vector<Count> counts;
};

} // namespace tare
