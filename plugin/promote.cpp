// Takes counts out of the loops whose trip count is known on entry: the count is then a product.
#include "loops.h"
#include "passes.h"

#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace tare {

// An inlined region whose own loops are gone is too short to time, and a probe would stop the vectoriser.
static bool count_instead_of_timing(const Loop &loop, Contents &contents, const LoopAnalyses &analyses) {
    const auto holds_no_loop = [&](const Mark &enter) {
        const BasicBlock *start = enter.call->getParent();
        return loop.isInnermost() ||
               (analyses.loops.getLoopFor(start) == &loop &&
                all_of(enter.call->users(),
                       [&](const User *leave) {
                           const BasicBlock *end = cast<Instruction>(leave)->getParent();
                           return isa<CallInst>(leave) && analyses.loops.getLoopFor(end) == &loop &&
                                  none_of(loop, [&](const Loop *inner) {
                                      return analyses.dominators.dominates(start, inner->getHeader()) &&
                                             !analyses.dominators.dominates(end, inner->getHeader());
                                  });
                       }) &&
                !enter.call->use_empty());
    };
    bool changed = false;
    for (const Mark &enter : contents.enters) {
        if (contents.has_calls || contents.has_bulk_memory || !holds_no_loop(enter))
            continue;
        IRBuilder<> builder(enter.call);
        contents.counts.push_back(
            {add_mark(builder, MarkKind::calls, enter.subject), MarkKind::calls, enter.subject});
        enter.erase();
        changed = true;
    }
    for (const Mark &leave : contents.leaves)
        if (const auto *either = dyn_cast<PHINode>(leave.operand());
            isa<Constant>(leave.operand()) ||
            (either && all_of(either->incoming_values(), IsaPred<Constant>))) {
            leave.erase();
            changed = true;
        }
    return changed;
}

namespace {
struct Guard {
    Value *condition;
    bool is_taken;
};
} // namespace

// The conditions under which a block runs once in each trip. None if they change from trip to trip.
static std::optional<SmallVector<Guard>> guards_of(BasicBlock *block, const Loop &loop,
                                                   LoopAnalyses &analyses) {
    SmallVector<Guard> guards;
    if (analyses.loops.getLoopFor(block) != &loop)
        return std::nullopt;
    while (!analyses.dominators.dominates(block, loop.getLoopLatch())) {
        BasicBlock *from = block->getSinglePredecessor();
        const auto *branch = from ? dyn_cast<BranchInst>(from->getTerminator()) : nullptr;
        if (!branch)
            return std::nullopt;
        if (const Loop *inner = analyses.loops.getLoopFor(from); inner != &loop) {
            if (inner->getParentLoop() != &loop || inner->getExitingBlock() != from ||
                !(from = inner->getLoopPreheader()))
                return std::nullopt;
        } else if (branch->isConditional()) {
            if (!loop.isLoopInvariant(branch->getCondition()))
                return std::nullopt;
            guards.push_back({branch->getCondition(), branch->getSuccessor(0) == block});
        }
        block = from;
    }
    return analyses.loops.getLoopFor(block) == &loop ? std::optional(guards) : std::nullopt;
}

// Where operations may be reordered, even a count that costs nothing can change their order, and so the
// result. And ThinLTO vectorises in the linker, where nothing can hide a count.
static bool must_have_no_counts(const Loop &loop, const Catalog &catalog) {
    return !catalog.is_exact && loop.isInnermost() &&
           (catalog.link_time == LinkTime::thin || any_of(loop.blocks(), [](const BasicBlock *block) {
                return any_of(*block, [](const Instruction &each) {
                    return isa<FPMathOperator>(each) && each.hasAllowReassoc();
                });
            }));
}

static void estimate_counts(Loop &loop, IRBuilderBase &builder, Value *trips, Catalog &catalog) {
    SmallVector<WeakTrackingVH> unused;
    for (BasicBlock *block : loop.blocks())
        for (const auto &[amount, shares] : take_counts(*block)) {
            add_estimate(builder, trips, shares, catalog);
            unused.push_back(amount);
        }
    RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
}

bool promote_marks(Loop &loop, LoopAnalyses &analyses, Catalog &catalog) {
    Contents contents = inspect(loop, analyses);
    const bool changed = count_instead_of_timing(loop, contents, analyses);
    BasicBlock *exit = loop.getExitBlock();
    if (contents.has_calls || !exit || !loop.getLoopLatch() ||
        exit->getSinglePredecessor() != loop.getLoopLatch())
        return changed;
    Instruction *after = &*exit->getFirstInsertionPt();
    Value *trips = nullptr;
    DenseMap<std::pair<BasicBlock *, Value *>, Value *> products; // so that counts go on sharing a slot
    for (const Mark &mark : contents.counts) {
        const auto guards = guards_of(mark.call->getParent(), loop, analyses);
        if (!guards || !loop.isLoopInvariant(mark.operand()))
            continue;
        if (!trips && !(trips = compute_trips(loop, analyses, after)))
            break;
        IRBuilder<> builder(after);
        builder.SetCurrentDebugLocation(mark.call->getDebugLoc());
        Amounts amounts;
        add_amount(amounts, mark);
        for (const auto &[amount, shares] : amounts) {
            Value *&product = products[{mark.call->getParent(), amount}], *none = builder.getInt64(0);
            if (!product) {
                product = amount == builder.getInt64(1) ? trips : builder.CreateMul(amount, trips);
                for (const Guard &guard : *guards)
                    product = builder.CreateSelect(guard.condition, guard.is_taken ? product : none,
                                                   guard.is_taken ? none : product);
            }
            add_counts(builder, product, shares);
        }
        mark.erase();
    }
    if (!contents.counts.empty() && must_have_no_counts(loop, catalog) &&
        (trips || (trips = compute_trips(loop, analyses, after)))) {
        IRBuilder<> builder(after);
        estimate_counts(loop, builder, trips, catalog);
    }
    if (changed || trips)
        analyses.evolution.forgetLoop(&loop); // it remembers whether a loop has side effects
    return changed || trips;
}

bool promote_marks(Function &function, FunctionAnalysisManager &manager, Catalog &catalog) {
    if (!has_movable_marks(function))
        return false;
    LoopAnalyses analyses(function, manager);
    bool changed = false;
    const auto outer_first = analyses.loops.getLoopsInPreorder();
    for (Loop *loop : reverse(outer_first))
        changed |= promote_marks(*loop, analyses, catalog);
    return changed;
}

} // namespace tare
