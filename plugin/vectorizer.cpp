#include "vectorizer.h"
#include "loops.h"
#include "passes.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

using namespace llvm;

namespace tare {

static constexpr StringLiteral carrier_tag = "ignore";

static bool has_hideable_counts(Loop &loop, LoopAnalyses &analyses) {
    if (!loop.isInnermost() || !loop.getLoopPredecessor() || !loop.getLoopLatch() ||
        loop.getExitingBlock() != loop.getLoopLatch())
        return false;
    const Contents contents = inspect(loop, analyses);
    return !contents.has_calls && !contents.counts.empty();
}

// What the block has added in this trip. If that is 0 or 1 it is a bit, which becomes a mask.
static Value *amount_at_latch(Value *amount, BasicBlock &block, const Loop &loop) {
    IRBuilder<> builder(block.getTerminator());
    if (amount == builder.getInt64(1))
        amount = builder.getTrue();
    else if (auto *wide = dyn_cast<ZExtInst>(amount); wide && wide->getSrcTy()->isIntegerTy(1))
        amount = wide->getOperand(0);
    SSAUpdater paths;
    paths.Initialize(amount->getType(), "count");
    paths.AddAvailableValue(loop.getHeader(), Constant::getNullValue(amount->getType()));
    paths.AddAvailableValue(&block, amount);
    return paths.GetValueAtEndOfBlock(loop.getLoopLatch());
}

void Carriers::before_vectorizer(Function &function, FunctionAnalysisManager &manager) {
    if (!has_movable_marks(function))
        return;
    LoopAnalyses analyses(function, manager);
    for (Loop *loop : analyses.loops.getLoopsInPreorder()) {
        if (!has_hideable_counts(*loop, analyses))
            continue;
        BasicBlock *preheader = loop->getLoopPredecessor();
        Value *trips = compute_trips(*loop, analyses, preheader->getTerminator());
        for (BasicBlock *block : loop->blocks()) {
            for (const auto &[amount, shares] : take_counts(*block)) {
                IRBuilder<> builder(loop->getLoopLatch()->getTerminator());
                // With constant operands there would be one copy for all lanes.
                Value *operands[] = {builder.CreateFreeze(amount_at_latch(amount, *block, *loop)),
                                     builder.getInt64(counts.size())};
                CallInst *carrier = builder.CreateAssumption(builder.getTrue(),
                                                             OperandBundleDef(carrier_tag.str(), operands));
                carrier->setCannotMerge();
                manager.getResult<AssumptionAnalysis>(function).registerAssumption(cast<AssumeInst>(carrier));
                counts.push_back({block, carrier, amount, trips, shares, preheader});
            }
        }
    }
    if (!counts.empty())
        manager.invalidate(function, PreservedAnalyses::allInSet<CFGAnalyses>());
}

// The sum of the lanes, if they are all those of one vector.
static Value *sum_of_vector(IRBuilderBase &builder, ArrayRef<Value *> lanes) {
    const auto *first = dyn_cast<ExtractElementInst>(lanes.front());
    const auto *type = first ? dyn_cast<FixedVectorType>(first->getVectorOperandType()) : nullptr;
    if (!type || type->getNumElements() != lanes.size() ||
        SmallPtrSet<Value *, 16>(lanes.begin(), lanes.end()).size() != lanes.size())
        return nullptr;
    Value *vector = first->getOperand(0);
    if (!type->getElementType()->isIntegerTy(1))
        return builder.CreateAddReduce(vector);
    Value *bits = builder.CreateBitCast(vector, builder.getIntNTy(lanes.size()));
    return builder.CreateZExtOrTrunc(builder.CreateUnaryIntrinsic(Intrinsic::ctpop, bits),
                                     builder.getInt64Ty());
}

void Carriers::after_vectorizer(Function &function, FunctionAnalysisManager &manager, Catalog &catalog) {
    if (counts.empty())
        return;
    SmallVector<WeakTrackingVH> unused;
    SmallVector<Instruction *> carriers;
    for (BasicBlock &block : function) {
        MapVector<std::pair<Count *, Value *>, SmallVector<Value *>> lanes; // by count and vector
        for (Instruction &instruction : block) {
            auto *carrier = dyn_cast<AssumeInst>(&instruction);
            const auto bundle = carrier ? carrier->getOperandBundle(carrier_tag) : std::nullopt;
            if (!bundle || !carrier->cannotMerge())
                continue;
            const ArrayRef<Use> operands = bundle->Inputs;
            Count &count = counts[cast<ConstantInt>(operands[1])->getZExtValue()];
            const auto *lane = dyn_cast<ExtractElementInst>(operands[0]);
            if (carrier != count.carrier)
                lanes[{&count, lane ? lane->getOperand(0) : nullptr}].push_back(operands[0]);
            unused.push_back(operands[0].get());
            carriers.push_back(carrier);
        }
        IRBuilder<> builder(block.getTerminator());
        for (const auto &[source, values] : lanes) {
            source.first->was_copied = true;
            if (Value *sum = sum_of_vector(builder, values))
                add_counts(builder, sum, source.first->shares);
            else
                for (Value *value : values)
                    add_counts(builder, value, source.first->shares);
        }
    }
    for (const Count &count : std::exchange(counts, {})) {
        const auto *carrier = cast_or_null<Instruction>(count.carrier);
        // A loop that is masked in place of having a remainder loses its assumptions.
        const MDNode *hints =
            carrier ? carrier->getParent()->getTerminator()->getMetadata(LLVMContext::MD_loop) : nullptr;
        if (!count.was_copied &&
            (!carrier || findOptionMDForLoopID(const_cast<MDNode *>(hints), "llvm.loop.isvectorized"))) {
            IRBuilder<> builder(cast<BasicBlock>(count.preheader)->getTerminator());
            add_estimate(builder, count.trips, count.shares, catalog);
        }
        if (carrier) {
            IRBuilder<> builder(cast<BasicBlock>(count.block)->getTerminator());
            add_counts(builder, count.amount, count.shares);
        }
    }
    for (Instruction *carrier : carriers)
        carrier->eraseFromParent();
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
    manager.invalidate(function, PreservedAnalyses::allInSet<CFGAnalyses>());
}

} // namespace tare
