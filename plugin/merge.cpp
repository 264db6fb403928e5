// Brings together the constant counts of blocks that run equally often, so that one update does for all.
#include "loops.h"
#include "passes.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace tare {

static constexpr unsigned farthest = 48; // blocks, to keep the work linear

static bool is_call(const Instruction &instruction) {
    return isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction);
}

// Those that no call parts from the start of the range.
template <typename Range> static SmallVector<Mark> constant_counts(Range &&range) {
    SmallVector<Mark> found;
    for (Instruction &instruction : range) {
        if (is_call(instruction))
            break;
        if (const auto mark = as_mark(instruction);
            mark && mark->is_count() && isa<Constant>(mark->operand()))
            found.push_back(*mark);
    }
    return found;
}

// Whether each way on from `above` reaches `block`, with no call on it and without coming back first.
static bool always_reaches(BasicBlock &above, const BasicBlock &block) {
    SmallPtrSet<const BasicBlock *, 16> seen{&block};
    SmallVector<BasicBlock *> pending(successors(&above));
    while (!pending.empty()) {
        BasicBlock *next = pending.pop_back_val();
        if (!seen.insert(next).second)
            continue;
        if (next == &above || seen.size() > farthest || succ_empty(next) || any_of(*next, is_call))
            return false;
        append_range(pending, successors(next));
    }
    return !is_call(*above.getTerminator());
}

void merge_counts(Function &function, FunctionAnalysisManager &analyses) {
    if (!has_movable_marks(function))
        return;
    const DominatorTree &dominators = analyses.getResult<DominatorTreeAnalysis>(function);
    const LoopInfo &loops = analyses.getResult<LoopAnalysis>(function);
    ReversePostOrderTraversal<Function *> order(&function);
    if (containsIrreducibleCFG<BasicBlock *>(order, loops))
        return;
    for (BasicBlock *block : order) {
        const SmallVector<Mark> counts = constant_counts(*block);
        const DomTreeNode *node = counts.empty() ? nullptr : dominators.getNode(block)->getIDom();
        for (unsigned step = 0; node && step < farthest; node = node->getIDom(), step++) {
            BasicBlock &above = *node->getBlock();
            const bool has_probe = above.isEntryBlock() && none_of(above, is_call);
            if (loops.getLoopFor(&above) != loops.getLoopFor(block) ||
                !(has_probe || !constant_counts(reverse(above)).empty()))
                continue;
            if (always_reaches(above, *block))
                for (const Mark &count : counts)
                    count.call->moveBefore(above, above.getTerminator()->getIterator());
            break;
        }
    }
}

} // namespace tare
