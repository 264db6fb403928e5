// Keeps the counts that are left in a loop without calls in registers, and marks them once, after the loop.
#include "loops.h"
#include "passes.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace tare {
namespace {

// The vector of bits whose ones the amount counts, or null.
Value *mask_of(Value *amount) {
    Value *mask = nullptr;
    const bool is_count =
        match(amount, m_ZExtOrSelf(m_Intrinsic<Intrinsic::ctpop>(m_ZExtOrSelf(m_BitCast(m_Value(mask))))));
    return is_count && mask->getType()->isIntOrIntVectorTy(1) ? mask : nullptr;
}

class Summer {
public:
    Summer(Loop &loop, LoopAnalyses &analyses) : loop(loop), analyses(analyses) {
        loop.getUniqueExitBlocks(exits);
    }

    void run(ArrayRef<Mark> counts) {
        MapVector<std::pair<Shares, Type *>, SmallVector<Addition>,
                  std::map<std::pair<Shares, Type *>, unsigned>>
            sums;
        SmallDenseSet<unsigned> inner_keys; // the optimiser has split one loop of the source into a nest
        for (const Mark &count : counts)
            if (analyses.loops.getLoopFor(count.call->getParent()) != &loop)
                inner_keys.insert(count.key());
        for (BasicBlock *block : loop.blocks()) {
            if (!loop.isInnermost() && !is_in_each_trip(block))
                continue;
            for (const auto &[amount, shares] : take_counts(*block)) {
                IRBuilder<> builder(block->getTerminator());
                Value *mask = mask_of(amount);
                // In an outer loop a sum takes a register from the loops inside.
                if (!loop.isInnermost() && (!isa<Constant>(amount) || any_of(shares, [&](const auto &share) {
                        return inner_keys.contains(share.first);
                    })))
                    add_counts(builder, amount, shares);
                else
                    sums[{shares, mask ? lanes_for(*mask) : amount->getType()}].push_back(
                        {block, mask ?: amount});
            }
        }
        for (const auto &[kind, additions] : sums)
            sum_up(additions, kind.second, kind.first);
        if (!variables.empty())
            PromoteMemToReg(variables, analyses.dominators);
    }

private:
    struct Addition {
        BasicBlock *block;
        Value *amount;
    };

    bool is_in_each_trip(const BasicBlock *block) const {
        return analyses.loops.getLoopFor(block) == &loop &&
               all_of(predecessors(loop.getHeader()), [&](const BasicBlock *from) {
                   return !loop.contains(from) || analyses.dominators.dominates(block, from);
               });
    }

    bool repeats_fit(unsigned bits) const {
        const auto *most = dyn_cast<SCEVConstant>(analyses.evolution.getConstantMaxBackedgeTakenCount(&loop));
        return most && most->getAPInt().getActiveBits() <= bits;
    }

    // As wide as the data, if no lane can overflow: the vectoriser has divided the trips by more than it
    // adds.
    Type *lanes_for(Value &mask) const {
        const auto *frozen = dyn_cast<FreezeInst>(&mask);
        const auto *test = dyn_cast<CmpInst>(frozen ? frozen->getOperand(0) : &mask);
        const bool is_wide = test && test->getOperand(0)->getType()->getScalarSizeInBits() > 32;
        return mask.getType()->getWithNewBitWidth(is_wide || !repeats_fit(30) ? 64 : 32);
    }

    void sum_up(ArrayRef<Addition> additions, Type *type, const Shares &shares) {
        IRBuilder<> builder(&loop.getHeader()->getParent()->getEntryBlock().front());
        AllocaInst *sum = variables.emplace_back(builder.CreateAlloca(type));
        builder.SetInsertPoint(loop.getLoopPreheader()->getTerminator());
        builder.CreateStore(Constant::getNullValue(type), sum);
        for (const Addition &addition : additions) {
            builder.SetInsertPoint(addition.block->getTerminator());
            builder.CreateStore(
                builder.CreateAdd(builder.CreateLoad(type, sum), builder.CreateZExt(addition.amount, type)),
                sum);
        }
        for (BasicBlock *exit : exits) {
            builder.SetInsertPoint(exit, exit->getFirstInsertionPt());
            Value *total = builder.CreateLoad(type, sum);
            if (type->isVectorTy())
                total = builder.CreateAddReduce(builder.CreateZExt(total, type->getWithNewBitWidth(64)));
            add_counts(builder, total, shares);
        }
    }

    Loop &loop;
    LoopAnalyses &analyses;
    SmallVector<BasicBlock *> exits;
    SmallVector<AllocaInst *> variables;
};

} // namespace

bool sum_marks(Function &function, FunctionAnalysisManager &manager, Catalog &catalog,
               function_ref<bool(const Loop &)> wanted) {
    if (!has_movable_marks(function))
        return false;
    LoopAnalyses analyses(function, manager);
    bool changed = false;
    const auto outer_first = analyses.loops.getLoopsInPreorder();
    for (Loop *loop : reverse(outer_first)) {
        if (!wanted(*loop))
            continue;
        const Contents contents = inspect(*loop, analyses);
        if (contents.has_calls || contents.counts.empty())
            continue;
        changed = true;
        if (make_room_around(*loop, analyses)) {
            promote_marks(*loop, analyses, catalog);
            Summer(*loop, analyses).run(inspect(*loop, analyses).counts);
        }
    }
    return changed;
}

} // namespace tare
