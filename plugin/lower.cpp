#include "allocations.h"
#include "call_sites.h"
#include "labels.h"
#include "marks.h"
#include "openmp.h"
#include "passes.h"
#include "tail_calls.h"
#include "twin.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

namespace tare {
namespace {

// Marks with no call between them. They all run or none does, so they can share slots.
struct Stretch {
    SmallVector<Mark> enters;
    Shares constant;
    MapVector<Value *, Shares> variable; // by amount
    Instruction *end;
};

struct Addition {
    Instruction *before;
    Value *amount;
    Shares shares;
};

class Lowering {
public:
    Lowering(Module &module, Catalog &catalog) : catalog(catalog), unit(module, catalog) {}

    void run(ArrayRef<Function *> functions) {
        for (Function *function : functions)
            add_probes(*function);
        unit.close_probes();
        for (const Addition &addition : additions) {
            IRBuilder<> builder(addition.before);
            unit.add_to_counter(builder, unit.add_counter(addition.shares), addition.amount);
        }
        for (Function *function : functions) {
            for (const Mark &mark : marks_in(*function))
                mark.erase();
            label_inlined_code(*function, unit);
        }
        unit.finish();
    }

private:
    static SmallVector<Stretch> stretches(Function &function) {
        SmallVector<Stretch> found(1);
        for (Instruction &instruction : instructions(function)) {
            Stretch &stretch = found.back();
            const auto mark = as_mark(instruction);
            if (mark && mark->kind == MarkKind::enter) {
                stretch.enters.push_back(*mark);
            } else if (mark && mark->is_count()) {
                const auto *amount = dyn_cast<ConstantInt>(mark->operand());
                if (!amount || amount->getValue().ugt(UINT16_MAX))
                    ++stretch.variable[mark->operand()][mark->key()];
                else if (!amount->isZero())
                    stretch.constant[mark->key()] += amount->getZExtValue();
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
            ++stretch.constant[Mark{nullptr, MarkKind::calls, region}.key()];
        return unit.add_probe(region, std::exchange(stretch.constant, {}));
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

    void add_probes(Function &function) {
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
            if (!stretch.constant.empty())
                stretch.variable[ConstantInt::get(Type::getInt64Ty(function.getContext()), 1)] =
                    stretch.constant;
            for (const auto &[amount, shares] : stretch.variable)
                additions.push_back({stretch.end, amount, shares});
        }
        bool has_probes = has_twin || own_mark;
        for (const Mark &mark : marks_in(function)) {
            if (mark.kind == MarkKind::leave)
                call_if_not_zero(mark.operand(), mark.call, "tare_leave", mark.operand());
            has_probes = true;
        }
        report_unwinding(function);
        note_openmp_places(function);
        note_call_sites(function);
        note_allocation_places(function, catalog.is_fortran());
        if (has_twin)
            add_twin_probe(function, unit, twin_probe);
        if (has_probes) // link-time optimisation must not move a twin's call past its enter
            for (const auto promise : {Attribute::Memory, Attribute::Speculatable, Attribute::NoRecurse})
                function.removeFnAttr(promise);
    }

    Catalog &catalog;
    Unit unit;
    std::vector<Addition> additions;
};

} // namespace

void lower_marks(Module &module, Catalog &catalog) {
    SmallVector<Function *> functions;
    for (Function &function : module) {
        if (catalog.may_hold_probes(function) && !function.hasAvailableExternallyLinkage())
            functions.push_back(&function);
        else
            for (const Mark &mark : marks_in(function))
                mark.erase();
    }
    Lowering(module, catalog).run(functions);
}

} // namespace tare
