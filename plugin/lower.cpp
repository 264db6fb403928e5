#include "allocations.h"
#include "call_sites.h"
#include "labels.h"
#include "marks.h"
#include "openmp.h"
#include "passes.h"
#include "tail_calls.h"
#include "twin.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace tare {
namespace {

// Marks with no call between them. They all run or none does, so they can share slots.
struct Stretch {
    SmallVector<Mark> enters;
    Amounts amounts;
    Instruction *start = nullptr, *end; // an update in the middle would keep a load from being folded
};

struct Addition {
    Instruction *before;
    Value *amount;
    Shares shares;
};

// A loop with many ways out tends to be short, and its tests hide the wait for an update in memory.
bool is_worth_a_sum(const Loop &loop) {
    constexpr unsigned most_exits = 2;
    SmallVector<BasicBlock *> exiting;
    loop.getExitingBlocks(exiting);
    return !loop.isInnermost() || exiting.size() <= most_exits;
}

class Lowering {
public:
    Lowering(Module &module, Catalog &catalog, FunctionAnalysisManager &analyses)
        : catalog(catalog), analyses(analyses), unit(module, catalog),
          one(ConstantInt::get(Type::getInt64Ty(module.getContext()), 1)) {}

    void run(ArrayRef<Function *> functions) {
        for (Function *function : functions)
            add_probes(*function);
        unit.close_probes();
        DenseMap<Instruction *, Value *> blocks;
        for (const Addition &addition : additions) {
            IRBuilder<> builder(addition.before);
            Value *&block = blocks[addition.before];
            block = block ?: unit.block_address(builder);
            unit.add_to_counter(builder, block, unit.add_counter(addition.shares), addition.amount);
        }
        for (Function *function : functions) {
            for (const Mark &mark : marks_in(*function))
                mark.erase();
            // A sum's mask, or a trip count, may have lost its only use.
            for (BasicBlock &block : *function)
                for (Instruction &instruction : make_early_inc_range(reverse(block)))
                    if (!function->hasOptNone() && isInstructionTriviallyDead(&instruction))
                        instruction.eraseFromParent();
            label_inlined_code(*function, unit, catalog.link_time != LinkTime::none);
        }
        unit.finish();
    }

private:
    static SmallVector<Stretch> stretches(Function &function) {
        SmallVector<Stretch> found(1);
        for (Instruction &instruction : instructions(function)) {
            Stretch &stretch = found.back();
            const auto mark = as_mark(instruction);
            if (!stretch.start && !isa<PHINode, AllocaInst>(instruction) && !instruction.isEHPad())
                stretch.start = &instruction;
            if (mark && mark->kind == MarkKind::enter) {
                stretch.enters.push_back(*mark);
            } else if (mark && mark->is_count()) {
                add_amount(stretch.amounts, *mark);
            } else if (instruction.isTerminator() ||
                       (isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction))) {
                stretch.end = &instruction;
                found.emplace_back();
            }
        }
        found.pop_back();
        return found;
    }

    // The probe takes over the stretch's constant counts.
    unsigned add_probe(uint32_t region, Stretch &stretch) {
        if (region != TARE_NONE)
            ++stretch.amounts[one][Mark{nullptr, MarkKind::calls, region}.key()];
        return unit.add_probe(region, std::exchange(stretch.amounts[one], {}));
    }

    void lower_enter(const Mark &mark, unsigned probe, Constant *function) {
        IRBuilder<> builder(mark.call);
        BasicBlock *usual = mark.call->getParent();
        branch_on_countdown(builder, unit, probe);
        SmallVector<Value *> arguments{unit.probe_address(builder, probe)};
        append_range(arguments, unit.enter_arguments(builder, probe, function));
        CallInst *token = unit.call_runtime(builder, "tare_enter_inline", builder.getInt64Ty(), arguments);

        builder.SetInsertPoint(mark.call);
        PHINode *either = builder.CreatePHI(token->getType(), 2);
        either->addIncoming(builder.getInt64(0), usual);
        either->addIncoming(token, token->getParent());
        mark.call->replaceAllUsesWith(either);
    }

    void call_if_not_zero(Value *value, Instruction *before, StringRef name, ArrayRef<Value *> arguments) {
        IRBuilder<> builder(before);
        const DebugLoc location = before->getDebugLoc();
        builder.SetInsertPoint(
            SplitBlockAndInsertIfThen(builder.CreateIsNotNull(value), before, false,
                                      MDBuilder(before->getContext()).createBranchWeights(1, 1 << 20)));
        builder.SetCurrentDebugLocation(location);
        unit.call_runtime(builder, name, builder.getVoidTy(), arguments);
    }

    void report_unwinding(Function &function) {
        SmallVector<CallInst *> landings;
        for (Instruction &instruction : instructions(function))
            if (auto *call = dyn_cast<CallInst>(&instruction))
                if ((call->canReturnTwice() && call->getType()->isIntegerTy()) ||
                    call->getCalledOperand()->getName() == "__cxa_begin_catch")
                    landings.push_back(call);
        for (CallInst *call : landings) {
            IRBuilder<> builder(call->getNextNode());
            builder.SetCurrentDebugLocation(call->getDebugLoc());
            if (call->canReturnTwice())
                call_if_not_zero(call, call->getNextNode(), "tare_unwound", {});
            else
                unit.call_runtime(builder, "tare_unwound", builder.getVoidTy(), {});
        }
    }

    // A function that stayed out of line gets a probe of its own instead of the marks meant for inlining.
    static void erase_own_marks(Function &function, unsigned region) {
        for (const Mark &mark : marks_in(function)) {
            const DebugLoc &location = mark.call->getDebugLoc();
            if ((mark.kind == MarkKind::enter || mark.kind == MarkKind::calls) && mark.subject == region &&
                !(location && location.getInlinedAt()))
                mark.erase();
        }
    }

    // The linker may inline it into another file's loop, which a probe would keep from being vectorised.
    bool must_stay_bare(Function &function) {
        if (catalog.link_time == LinkTime::none || catalog.is_exact || function.hasLocalLinkage() ||
            function.isInterposable() || function.hasFnAttribute(Attribute::NoInline) ||
            function.getName() == "main")
            return false;
        const TargetLibraryInfo &library = analyses.getResult<TargetLibraryAnalysis>(function);
        return analyses.getResult<LoopAnalysis>(function).empty() &&
               none_of(instructions(function), [&](const Instruction &instruction) {
                   return is_real_call(instruction, library) || isa<MemIntrinsic>(instruction);
               });
    }

    void add_probes(Function &function) {
        if (must_stay_bare(function)) {
            for (const Mark &mark : marks_in(function)) {
                if (mark.kind != MarkKind::leave)
                    catalog.estimate(
                        {{Mark{nullptr, mark.is_count() ? mark.kind : MarkKind::calls, mark.subject}.key(),
                          1}});
                mark.erase();
            }
            return;
        }
        merge_counts(function, analyses);
        sum_marks(function, analyses, catalog, is_worth_a_sum);
        merge_counts(function, analyses);

        const std::optional<unsigned> region = catalog.region_of(function);
        // Unoptimised code has no tail calls to keep, and compiles much faster without twins.
        const bool has_twin = region && !function.hasOptNone() && can_have_twin(function);
        if (region)
            erase_own_marks(function, *region);
        CallInst *own_mark = nullptr;
        if (region && !has_twin) {
            own_mark = mark_function(function, *region);
        } else if (!region && any_of(marks_in(function), [](const Mark &mark) { return mark.is_count(); })) {
            // Counts need the thread's slots, which only a probe can ask for.
            IRBuilder<> builder(function.getContext());
            move_to_start(builder, function);
            own_mark = add_mark(builder, MarkKind::enter, 0);
        }
        for (const Mark &mark : marks_in(function))
            if (mark.kind == MarkKind::leave && isa<Constant>(mark.operand()))
                mark.erase();
        keep_tail_calls(function);

        SmallVector<Stretch> all = stretches(function);
        const unsigned twin_probe = has_twin ? add_probe(*region, all.front()) : 0;
        for (Stretch &stretch : all) {
            for (const Mark &mark : stretch.enters) {
                const bool is_own = mark.call == own_mark;
                lower_enter(mark, add_probe(is_own ? region.value_or(TARE_NONE) : mark.subject, stretch),
                            is_own && region ? own_address(function) : nullptr);
            }
            for (const auto &[amount, shares] : stretch.amounts)
                if (!shares.empty())
                    additions.push_back(
                        {amount == one && stretch.amounts.size() == 1 ? stretch.start : stretch.end, amount,
                         shares});
        }
        bool has_probes = has_twin || own_mark;
        for (const Mark &mark : marks_in(function)) {
            if (mark.kind == MarkKind::leave)
                call_if_not_zero(mark.operand(), mark.call, "tare_leave", mark.operand());
            has_probes = true;
        }
        report_unwinding(function);
        note_openmp_places(function, catalog.is_fortran());
        note_call_sites(function);
        note_allocation_places(function, catalog.is_fortran());
        if (has_twin)
            add_twin_probe(function, unit, twin_probe);
        if (has_probes) // link-time optimisation must not move a twin's call past its enter
            for (const auto promise : {Attribute::Memory, Attribute::Speculatable, Attribute::NoRecurse})
                function.removeFnAttr(promise);
    }

    Catalog &catalog;
    FunctionAnalysisManager &analyses;
    Unit unit;
    Value *one;
    std::vector<Addition> additions;
};

} // namespace

void lower_marks(Module &module, Catalog &catalog, FunctionAnalysisManager &analyses) {
    SmallVector<Function *> functions;
    for (Function &function : module) {
        if (catalog.may_hold_probes(function) && !function.hasAvailableExternallyLinkage())
            functions.push_back(&function);
        else
            for (const Mark &mark : marks_in(function))
                mark.erase();
    }
    Lowering(module, catalog, analyses).run(functions);
}

} // namespace tare
