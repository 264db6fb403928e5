#include "marks.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace tare {

void Mark::erase() const {
    call->replaceAllUsesWith(ConstantInt::get(call->getType(), 0));
    call->eraseFromParent();
}

void set_inline_cost(CallBase &call, int cost) {
    call.addFnAttr(Attribute::get(call.getContext(), "call-inline-cost", std::to_string(cost)));
}

CallInst *add_mark(IRBuilderBase &builder, MarkKind kind, unsigned subject, Value *operand, uint32_t factor) {
    // The annotations that users write always have a text; ours have none.
    Value *no_text = ConstantPointerNull::get(builder.getPtrTy());
    Value *as_file = builder.CreateIntToPtr(builder.getInt64(factor), builder.getPtrTy());
    CallInst *call =
        builder.CreateIntrinsic(Intrinsic::annotation, {builder.getInt64Ty(), builder.getPtrTy()},
                                {operand ? operand : builder.getInt64(1), no_text, as_file,
                                 builder.getInt32(Mark{nullptr, kind, subject}.key())});
    call->setCannotMerge(); // merging two marks would turn their keys into a variable
    set_inline_cost(*call, 0);
    return call;
}

std::optional<Mark> as_mark(Instruction &instruction) {
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    if (!call || call->getIntrinsicID() != Intrinsic::annotation ||
        !isa<ConstantPointerNull>(call->getArgOperand(1)))
        return std::nullopt;
    const unsigned key = cast<ConstantInt>(call->getArgOperand(3))->getZExtValue();
    const auto *factor = cast<ConstantInt>(cast<ConstantExpr>(call->getArgOperand(2))->getOperand(0));
    return Mark{call, static_cast<MarkKind>(key & 7), key >> 3,
                static_cast<uint32_t>(factor->getZExtValue())};
}

SmallVector<Mark> marks_in(Function &function) {
    SmallVector<Mark> marks;
    for (Instruction &instruction : instructions(function))
        if (const auto mark = as_mark(instruction))
            marks.push_back(*mark);
    return marks;
}

void add_amount(Amounts &amounts, const Mark &count) {
    Value *amount = count.operand();
    uint64_t factor = count.factor;
    if (const auto *constant = dyn_cast<ConstantInt>(amount); constant && constant->isZero())
        return;
    else if (constant && constant->getValue().ule(UINT16_MAX / factor)) {
        factor *= constant->getZExtValue();
        amount = ConstantInt::get(amount->getType(), 1);
    }
    while (amounts[amount][count.key()] + factor > UINT32_MAX) { // a copy has shares of its own
        amount = new FreezeInst(amount, "", count.call->getIterator());
    }
    amounts[amount][count.key()] += factor;
}

Amounts take_counts(BasicBlock &block) {
    Amounts amounts;
    for (Instruction &instruction : make_early_inc_range(block))
        if (const auto mark = as_mark(instruction); mark && mark->is_count()) {
            add_amount(amounts, *mark);
            mark->erase();
        }
    return amounts;
}

void add_counts(IRBuilderBase &builder, Value *amount, const Shares &shares) {
    amount = builder.CreateZExt(amount, builder.getInt64Ty());
    for (const auto &[key, factor] : shares)
        add_mark(builder, static_cast<MarkKind>(key & 7), key >> 3, amount, factor);
}

void move_to_start(IRBuilderBase &builder, Function &function) {
    BasicBlock &entry = function.getEntryBlock();
    const BasicBlock::iterator start = entry.getFirstNonPHIOrDbgOrAlloca();
    // A fixed stack slot that ended up behind a probe's branch would become a dynamic allocation.
    for (Instruction &instruction : make_early_inc_range(make_range(start, entry.end())))
        if (auto *slot = dyn_cast<AllocaInst>(&instruction);
            slot && slot->isStaticAlloca() && slot != &*start)
            slot->moveBefore(entry, start);
    builder.SetInsertPoint(&*start);
    if (DISubprogram *source = function.getSubprogram())
        builder.SetCurrentDebugLocation(DILocation::get(function.getContext(), source->getLine(), 0, source));
}

CallInst *mark_function(Function &function, unsigned region) {
    IRBuilder<> builder(function.getContext());
    move_to_start(builder, function);
    CallInst *token = add_mark(builder, MarkKind::enter, region);
    for (BasicBlock &block : function) {
        if (!isa<ReturnInst>(block.getTerminator()))
            continue;
        Instruction *tail_call = block.getTerminatingMustTailCall();
        builder.SetInsertPoint(tail_call ? tail_call : block.getTerminator());
        builder.SetCurrentDebugLocation(token->getDebugLoc());
        add_mark(builder, MarkKind::leave, region, token);
    }
    return token;
}

} // namespace tare
