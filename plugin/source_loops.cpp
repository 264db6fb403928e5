#include "source_loops.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>

using namespace llvm;

namespace tare {

// Only the block names tell `while (a) {` from `for (;;) { if (!a) break;`, in macros too. The flag keeps
// them.
static StringRef role(const BasicBlock &block) {
    return block.getName().rtrim("0123456789");
}

static const DILocation *first_location(const BasicBlock &block) {
    for (const Instruction &instruction : block)
        if (instruction.getDebugLoc() && instruction.getDebugLoc().getLine())
            return instruction.getDebugLoc();
    return nullptr;
}

static const DILocation *clang_start(const BasicBlock &header) {
    for (const BasicBlock *from : predecessors(&header))
        if (const MDNode *loop = from->getTerminator()->getMetadata(LLVMContext::MD_loop))
            for (const MDOperand &operand : loop->operands())
                if (const auto *start = dyn_cast<DILocation>(operand))
                    return start;
    return first_location(header);
}

// Flang gives the head of an OpenMP loop no location. Its body first stores the counter, with the
// directive's.
static const DILocation *directive_of(const BasicBlock &body) {
    if (const BasicBlock *region = body.getSingleSuccessor())
        for (const Instruction &instruction : *region)
            if (isa<StoreInst>(instruction) && instruction.getDebugLoc())
                return instruction.getDebugLoc();
    return first_location(body);
}

// The body follows its condition. `for (;;)` has no block for it.
static BasicBlock *clang_body(BasicBlock &header) {
    const std::string body = role(header).rsplit('.').first.str() + ".body";
    for (BasicBlock *block = header.getNextNode(); block && role(*block) != role(header);
         block = block->getNextNode())
        if (role(*block) == body)
            return block;
    return &header;
}

// Flang also makes loops for array expressions, and more of them when it optimises. Only a DO statement
// stores its counter in a variable.
static bool stores_counter(const BasicBlock &header, const BasicBlock &body) {
    return any_of(body, [&](const Instruction &instruction) {
        const auto *store = dyn_cast<StoreInst>(&instruction);
        if (!store || isa<GetElementPtrInst>(store->getPointerOperand()))
            return false;
        const Value *value = store->getValueOperand();
        if (const auto *narrowed = dyn_cast<TruncInst>(value))
            value = narrowed->getOperand(0);
        return isa<PHINode>(value) && cast<PHINode>(value)->getParent() == &header;
    });
}

// Flang names no blocks outside OpenMP. It gives the test of a DO statement the location of the jump that
// enters the loop.
static std::optional<FoundLoop> flang_loop(const Loop &loop, const LoopInfo &natural_loops) {
    BasicBlock *header = loop.getHeader();
    const BasicBlock *before = loop.getLoopPredecessor();
    const DILocation *statement = before ? before->getTerminator()->getDebugLoc().get() : nullptr;
    for (BasicBlock *block : loop.blocks()) {
        const auto *test = dyn_cast<BranchInst>(block->getTerminator());
        if (!statement || !test || test->getDebugLoc().get() != statement || !loop.isLoopExiting(block) ||
            natural_loops.getLoopFor(block) != &loop)
            continue;
        BasicBlock *body = test->getSuccessor(loop.contains(test->getSuccessor(0)) ? 0 : 1);
        if (isa<PHINode>(header->front()) && !stores_counter(*header, *body))
            return std::nullopt;
        return FoundLoop{header, body, statement};
    }
    if (isa<PHINode>(header->front()))
        return std::nullopt;
    // A DO without a test jumps back with the location of its first line; a GOTO does so from below.
    const DILocation *start = first_location(*header);
    for (const BasicBlock *from : predecessors(header))
        if (const DILocation *jump = from->getTerminator()->getDebugLoc();
            start && jump && loop.contains(from) && jump->getLine() && jump->getLine() < start->getLine())
            start = jump;
    return FoundLoop{header, header, start};
}

// The names of Clang's own blocks have a dot, except for these.
static bool is_user_label(StringRef name) {
    return !name.contains('.') && name != "indirectgoto" && !name.starts_with("atomic_");
}

// Clang gives the end of the statement. Otherwise it is the last place that any of the loop's code has.
static std::pair<unsigned, unsigned> end_of(const FoundLoop &found, const LoopInfo &natural_loops) {
    std::pair<unsigned, unsigned> end;
    const auto extend = [&](const DILocation *location) {
        if (location && found.start && location->getFile() == found.start->getFile())
            end = std::max(end, {location->getLine(), location->getColumn()});
    };
    extend(found.start);
    bool is_given = false;
    for (const BasicBlock *from : predecessors(found.header))
        if (const MDNode *loop = from->getTerminator()->getMetadata(LLVMContext::MD_loop);
            loop && loop->getNumOperands() > 2 && isa_and_nonnull<DILocation>(loop->getOperand(2))) {
            extend(cast<DILocation>(loop->getOperand(2)));
            is_given = role(*found.header) != "omp.inner.for.cond"; // which has the directive's
        }
    if (!is_given && natural_loops.isLoopHeader(found.header))
        for (const BasicBlock *block : natural_loops.getLoopFor(found.header)->blocks())
            for (const Instruction &instruction : *block)
                extend(instruction.getDebugLoc());
    return end;
}

SmallVector<FoundLoop> find_source_loops(Function &function, const LoopInfo &natural_loops) {
    SmallVector<FoundLoop> found;
    SmallPtrSet<const BasicBlock *, 8> bodies;
    for (BasicBlock &block : function) {
        const StringRef name = role(block);
        const bool is_natural = natural_loops.isLoopHeader(&block);
        if (name == "for.cond" || name == "while.cond" || name == "omp.inner.for.cond" ||
            name == "omp_loop.header") {
            BasicBlock *body = clang_body(block);
            found.push_back({&block, body, clang_start(block) ?: directive_of(*body)});
            bodies.insert(found.back().body);
        } else if (!block.hasName() || (name.starts_with("omp.") && name.ends_with(".region"))) {
            if (const auto loop =
                    is_natural ? flang_loop(*natural_loops.getLoopFor(&block), natural_loops) : std::nullopt)
                found.push_back(*loop);
        } else if ((name == "while.body" && !bodies.contains(&block)) ||
                   (name == "do.body" && block.hasNPredecessorsOrMore(2)) ||
                   (is_natural && is_user_label(name))) {
            found.push_back({&block, &block, clang_start(block)});
        }
    }
    for (FoundLoop &loop : found)
        loop.end = end_of(loop, natural_loops);
    return found;
}

} // namespace tare
