#include "loops.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopIterator.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

using namespace llvm;

namespace tare {

LoopAnalyses::LoopAnalyses(Function &function, FunctionAnalysisManager &analyses)
    : dominators(analyses.getResult<DominatorTreeAnalysis>(function)),
      loops(analyses.getResult<LoopAnalysis>(function)),
      evolution(analyses.getResult<ScalarEvolutionAnalysis>(function)),
      library(analyses.getResult<TargetLibraryAnalysis>(function)) {}

LoopAnalyses::LoopAnalyses(LoopStandardAnalysisResults &results)
    : dominators(results.DT), loops(results.LI), evolution(results.SE), library(results.TLI) {}

bool is_real_call(const Instruction &instruction, const TargetLibraryInfo &library) {
    const auto *call = dyn_cast<CallBase>(&instruction);
    LibFunc known;
    return call && !call->isInlineAsm() && !isa<IntrinsicInst>(call) &&
           !((library.getLibFunc(*call, known) || call->doesNotAccessMemory()) && call->willReturn() &&
             call->doesNotThrow());
}

Contents inspect(Loop &loop, const LoopAnalyses &analyses) {
    Contents contents;
    for (BasicBlock *block : loop.blocks()) {
        for (Instruction &instruction : *block) {
            if (const auto mark = as_mark(instruction)) {
                if (mark->is_count())
                    contents.counts.push_back(*mark);
                else
                    (mark->kind == MarkKind::enter ? contents.enters : contents.leaves).push_back(*mark);
            } else if (const auto *bulk = dyn_cast<MemIntrinsic>(&instruction)) {
                contents.has_bulk_memory |= !isa<Constant>(bulk->getLength());
            } else if (is_real_call(instruction, analyses.library)) {
                contents.has_calls = true;
                return contents;
            }
        }
    }
    if (!contents.counts.empty() && loop.getNumBlocks() > 2) {
        LoopBlocksRPO order(&loop);
        order.perform(&analyses.loops);
        contents.has_calls = containsIrreducibleCFG<const BasicBlock *>(order, analyses.loops);
    }
    return contents;
}

bool has_movable_marks(Function &function) {
    // A coroutine leaves and re-enters its loops in ways that its control flow does not show yet.
    return function.size() > 1 && !function.hasOptNone() && !function.isPresplitCoroutine() &&
           any_of(instructions(function), [](Instruction &each) { return as_mark(each).has_value(); });
}

bool make_room_around(Loop &loop, LoopAnalyses &analyses) {
    if (!loop.getLoopPreheader())
        InsertPreheaderForLoop(&loop, &analyses.dominators, &analyses.loops, nullptr, false);
    formDedicatedExitBlocks(&loop, &analyses.dominators, &analyses.loops, nullptr, false);
    return loop.getLoopPreheader() && loop.hasDedicatedExits() && !loop.hasNoExitBlocks();
}

Value *compute_trips(Loop &loop, LoopAnalyses &analyses, Instruction *before) {
    if (!loop.getLoopLatch() || loop.getExitingBlock() != loop.getLoopLatch())
        return nullptr;
    ScalarEvolution &evolution = analyses.evolution;
    const SCEV *repeats = evolution.getBackedgeTakenCount(&loop);
    if (isa<SCEVCouldNotCompute>(repeats) || evolution.getTypeSizeInBits(repeats->getType()) > 64)
        return nullptr;
    Type *word = Type::getInt64Ty(before->getContext());
    const SCEV *trips = evolution.getTripCountFromExitCount(repeats, word, &loop);
#if LLVM_VERSION_MAJOR < 22
    SCEVExpander expander(evolution, before->getModule()->getDataLayout(), "trips");
#else
    SCEVExpander expander(evolution, "trips");
#endif
    return expander.isSafeToExpandAt(trips, before) ? expander.expandCodeFor(trips, word, before) : nullptr;
}

void add_estimate(IRBuilderBase &builder, Value *trips, const Shares &shares, Catalog &catalog) {
    if (trips)
        add_counts(builder, trips, shares);
    catalog.estimate(shares);
}

} // namespace tare
