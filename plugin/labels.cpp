#include "labels.h"
#include "marks.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

using namespace llvm;

namespace tare {

// A shorter block without calls takes no time worth telling apart, and the back end may want to merge it.
static constexpr unsigned shortest_labelled_block = 6;

// Assembly, because !pcsections metadata makes the back end print warnings. A function's labels share a
// section, which the linker keeps only with the code of the first. Gold needs the empty relocation for that.
static void add_label(Instruction *before, uint64_t key) {
    const Function &function = *before->getFunction();
    const std::string first = "${:private}tare.first." + utohexstr(function.getGUID());
    const std::string here = "${:private}tare${:uid}", entry = here + ".entry";
    const std::string text = ".ifndef " + first + "\n" + first + ": .reloc ., BFD_RELOC_NONE, " + entry +
                             "\n.endif\n" + here +
                             ": .pushsection " TARE_CHAIN_SECTION ",\"ao?\",%progbits," + first + "; " +
                             entry + ": .long " + here + "-.; .quad " + utostr(key) + "; .popsection";
    IRBuilder<> builder(before);
    CallInst *label =
        builder.CreateCall(InlineAsm::get(FunctionType::get(builder.getVoidTy(), false), text, "", true));
    label->setOnlyAccessesInaccessibleMemory();
    label->setDoesNotThrow();
    label->addFnAttr(Attribute::WillReturn);
    set_inline_cost(*label, 0);
}

// Copies of unknown length are calls too. Mathematical functions are not, since loops vectorise with them.
static bool is_call(const Instruction &instruction) {
    if (const auto *bulk = dyn_cast<MemIntrinsic>(&instruction))
        return !isa<Constant>(bulk->getLength());
    const auto *call = dyn_cast<CallBase>(&instruction);
    return call && !isa<IntrinsicInst>(call) && !call->isInlineAsm() &&
           !(call->doesNotAccessMemory() && call->willReturn());
}

// Link-time optimisation may still vectorise such a loop, which a label would prevent.
// It may also inline what the loop calls.
static bool is_tight(const Loop *loop, bool has_link_time) {
    return loop->isInnermost() && (has_link_time || none_of(loop->blocks(), [](const BasicBlock *block) {
                                       return any_of(*block, is_call);
                                   }));
}

void label_inlined_code(Function &function, Unit &unit, bool has_link_time) {
    const auto key_of = [&](const Instruction &instruction) {
        return unit.chain_key(instruction.getDebugLoc());
    };
    if (all_of(instructions(function),
               [&](const Instruction &each) { return key_of(each) == TARE_KEY_MARK; }))
        return;
    const LoopInfo loops{DominatorTree(function)};
    SmallPtrSet<const Loop *, 16> tight;
    for (const Loop *loop : loops.getLoopsInPreorder())
        if (is_tight(loop, has_link_time))
            tight.insert(loop);

    for (BasicBlock &block : function) {
        if (tight.contains(loops.getLoopFor(&block)) || block.getFirstInsertionPt() == block.end())
            continue;
        SmallVector<Instruction *> work;
        for (Instruction &instruction : make_range(block.getFirstNonPHIOrDbgOrAlloca(), block.end()))
            if (is_call(instruction) || (instruction.getDebugLoc() && instruction.getDebugLoc().getLine()))
                work.push_back(&instruction);
        std::optional<uint64_t> current;
        const auto label = [&](Instruction *before, uint64_t key) {
            if (std::exchange(current, key) != key)
                add_label(before, key);
        };
        if (work.size() >= shortest_labelled_block && !block.isEntryBlock())
            label(work.front(), key_of(*work[work.size() / 2]));
        for (Instruction *instruction : work)
            if (is_call(*instruction))
                label(instruction, key_of(*instruction));
        for (const BasicBlock *next : successors(&block))
            if (const Loop *loop = loops.getLoopFor(next); tight.contains(loop) && loop->getLoopLatch())
                label(block.getTerminator(), key_of(*loop->getLoopLatch()->getTerminator()));
    }
}

} // namespace tare
