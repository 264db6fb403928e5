// Moves counts from the places where they would keep the optimiser from doing what it does without them. In
// the arm of a branch they keep it from becoming a select, before a branch they keep stores apart, and
// between two loads they change the order of a sum. So they go as far down as they can.
#include "loops.h"
#include "passes.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace tare {

static constexpr unsigned longest_flat_arm = 16; // instructions; longer ones stay behind their branch
static constexpr unsigned farthest = 32;         // blocks, to keep the work linear

static bool is_count(Instruction &instruction) {
    const auto mark = as_mark(instruction);
    return mark && mark->is_count();
}

// The arm may have given its counts away a moment ago.
static bool only_skips_counts(BranchInst &branch) {
    return branch.isConditional() && any_of(branch.successors(), [&](BasicBlock *arm) {
               BasicBlock *join = arm->getSingleSuccessor();
               return join && is_contained(branch.successors(), join) &&
                      all_of(*arm, [](Instruction &each) { return each.isTerminator() || is_count(each); }) &&
                      all_of(join->phis(), [&](const PHINode &phi) {
                          return phi.getIncomingValueForBlock(arm) ==
                                 phi.getIncomingValueForBlock(branch.getParent());
                      });
           });
}

static bool serves_only_counts(Instruction &instruction, unsigned depth = 8) {
    if (auto *branch = dyn_cast<BranchInst>(&instruction))
        return only_skips_counts(*branch);
    return is_count(instruction) ||
           (depth && !instruction.isTerminator() && !instruction.mayHaveSideEffects() &&
            all_of(instruction.users(),
                   [&](User *user) { return serves_only_counts(*cast<Instruction>(user), depth - 1); }));
}

static bool could_be_flattened(BasicBlock &arm) {
    unsigned length = 0;
    for (Instruction &instruction : arm)
        if (!instruction.isTerminator() && !instruction.isDebugOrPseudoInst() &&
            !instruction.isLifetimeStartOrEnd() && !isa<CastInst, GetElementPtrInst, PHINode>(instruction) &&
            !serves_only_counts(instruction) &&
            (++length > longest_flat_arm ||
             !(isa<StoreInst, LoadInst>(instruction) || isSafeToSpeculativelyExecute(&instruction))))
            return false;
    return true;
}

namespace {

// Computes again, where the ways from `start` have joined, what a block between has counted. A phi would be
// simpler, but it keeps the ways apart as a mark does.
class Recount {
public:
    Recount(const BasicBlock &start, BasicBlock &join, const DominatorTree &dominators, bool may_guess)
        : builder(&join, join.getFirstInsertionPt()), start(start), dominators(dominators),
          may_guess(may_guess) {}

    // Null if it cannot be told there.
    Value *of(BasicBlock &block, Value *amount) {
        has_guessed = false;
        Value *is_reached = reaches(block), *again = is_reached ? copy(amount, 12) : nullptr;
        return again ? builder.CreateSelect(is_reached, again, builder.getInt64(0)) : nullptr;
    }

    IRBuilder<> builder;
    bool has_guessed = false;

private:
    Value *copy(Value *value, unsigned depth) {
        auto *computed = dyn_cast<Instruction>(value);
        if (!computed || dominators.dominates(computed->getParent(), &start))
            return value;
        // The plain program would not load it, and a load under a condition can stop the vectoriser.
        if (isa<CmpInst>(computed) && may_guess && any_of(computed->operands(), [&](Value *operand) {
                auto *load = dyn_cast<LoadInst>(operand);
                return load && !dominators.dominates(load->getParent(), &start) && serves_only_counts(*load);
            })) {
            has_guessed = true;
            return ConstantInt::getTrue(value->getType());
        }
        if (!depth || ++work > 64 || isa<PHINode>(computed) || computed->mayReadOrWriteMemory() ||
            !isSafeToSpeculativelyExecute(computed))
            return nullptr;
        SmallVector<Value *> operands;
        for (Value *operand : computed->operands())
            if (!operands.emplace_back(copy(operand, depth - 1)))
                return nullptr;
        Instruction *again = builder.Insert(computed->clone());
        for (const auto &[index, operand] : enumerate(operands))
            again->setOperand(index, operand);
        return again;
    }

    Value *reaches(BasicBlock &block) {
        if (&block == &start)
            return builder.getTrue();
        Value *any = nullptr;
        for (BasicBlock *from : predecessors(&block)) {
            const auto *branch = dyn_cast<BranchInst>(from->getTerminator());
            Value *way = branch && ++work <= 64 ? reaches(*from) : nullptr;
            if (way && branch->isConditional()) {
                Value *test = copy(branch->getCondition(), 12);
                if (test && branch->getSuccessor(0) != &block)
                    test = builder.CreateNot(test);
                way = test && way != builder.getTrue() ? builder.CreateLogicalAnd(way, test) : test;
            }
            if (!way)
                return nullptr;
            any = any ? builder.CreateLogicalOr(any, way) : way;
        }
        return any;
    }

    const BasicBlock &start;
    const DominatorTree &dominators;
    const bool may_guess;
    unsigned work = 0;
};

class Mover {
public:
    Mover(Function &function, FunctionAnalysisManager &manager, Catalog &catalog)
        : analyses(function, manager), catalog(catalog) {}

    bool move_counts(BasicBlock &block) {
        if (none_of(block, is_count))
            return false;
        Instruction *end = block.getTerminator();
        SmallVector<Instruction *> last; // the counts after the last call, with what computes them
        bool is_last = true;
        for (Instruction &instruction : make_early_inc_range(reverse(block))) {
            if (is_count(instruction) ||
                (!isa<PHINode>(instruction) && !instruction.mayReadOrWriteMemory() &&
                 !instruction.use_empty() && isSafeToSpeculativelyExecute(&instruction) && is_last &&
                 all_of(instruction.users(), [&](User *user) { return is_contained(last, user); }))) {
                instruction.moveBeforePreserving(block, end->getIterator());
                end = &instruction;
                if (is_last)
                    last.push_back(end);
            } else if (isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction)) {
                end = &instruction;
                is_last = false;
            }
        }
        if (BasicBlock *next = last.empty() ? nullptr : next_equal(block))
            for (Instruction *instruction : last)
                instruction->moveBeforePreserving(*next, next->getFirstInsertionPt());
        else if (is_last && could_be_flattened(block))
            leave_arm(block);
        return true;
    }

private:
    bool is_beside(const BasicBlock &block, const BasicBlock &other) const {
        return loops.getLoopFor(&block) == loops.getLoopFor(&other) && !loops.isLoopHeader(&other) &&
               !other.isEHPad();
    }

    // The block in which all ways from this one meet again, if none has a call, a loop or another start.
    BasicBlock *next_equal(BasicBlock &block) const {
        SmallMapVector<BasicBlock *, unsigned, 8> open; // how many edges have reached each
        BasicBlock *current = &block;
        for (unsigned step = 0; step < farthest && !succ_empty(current); step++) {
            for (BasicBlock *next : successors(current))
                open[next]++;
            const auto ready =
                find_if(open, [](const auto &each) { return each.first->hasNPredecessors(each.second); });
            if (ready == open.end() || !is_beside(block, *ready->first))
                return nullptr;
            current = ready->first;
            open.erase(ready);
            if (open.empty())
                return current;
            if (any_of(*current,
                       [](Instruction &each) { return isa<CallBase>(each) && !isa<IntrinsicInst>(each); }))
                return nullptr;
        }
        return nullptr;
    }

    void leave_arm(BasicBlock &arm) {
        const DomTreeNode *start = dominators.getNode(&arm);
        BasicBlock *join = nullptr;
        for (unsigned step = 0; !join && step < 4 && (start = start->getIDom()); step++)
            join = next_equal(*start->getBlock());
        if (!join || dominators.dominates(join, &arm))
            return;
        SmallVector<WeakTrackingVH> unused;
        Loop *loop = loops.getLoopFor(&arm);
        const bool may_guess = !catalog.is_exact && loop && loop->isInnermost() && loop->getExitingBlock() &&
                               !inspect(*loop, analyses).has_calls;
        IRBuilder<> in_arm(arm.getTerminator());
        for (const auto &[amount, shares] : take_counts(arm)) {
            Recount recount(*start->getBlock(), *join, dominators, may_guess);
            if (Value *again = recount.of(arm, amount)) {
                add_counts(recount.builder, again, shares);
                if (recount.has_guessed)
                    catalog.estimate(shares);
            } else {
                add_counts(in_arm, amount, shares);
            }
            unused.push_back(amount);
        }
        for (Instruction &instruction : *join)
            unused.push_back(&instruction);
        RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
    }

    const LoopAnalyses analyses;
    const DominatorTree &dominators = analyses.dominators;
    const LoopInfo &loops = analyses.loops;
    Catalog &catalog;
};

} // namespace

bool step_aside(Function &function, FunctionAnalysisManager &analyses, Catalog &catalog) {
    if (!has_movable_marks(function))
        return false;
    Mover mover(function, analyses, catalog);
    bool changed = false;
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function))
        changed |= mover.move_counts(*block);
    return changed;
}

} // namespace tare
