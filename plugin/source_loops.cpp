#include "source_loops.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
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

static const DILocation *clang_start(const BasicBlock &header, const Loop *within = nullptr) {
    for (const BasicBlock *from : predecessors(&header))
        if (const MDNode *loop = from->getTerminator()->getMetadata(LLVMContext::MD_loop);
            loop && (!within || within->contains(from)))
            for (const MDOperand &operand : loop->operands())
                if (const auto *start = dyn_cast<DILocation>(operand))
                    return start;
    return first_location(header);
}

// Flang gives the head of an OpenMP loop no location. The call that ends the sharing has the directive's.
static const DILocation *directive_of(const BasicBlock &header) {
    const BasicBlock *test = header.getSingleSuccessor();
    return test && succ_size(test) == 2 ? first_location(*test->getTerminator()->getSuccessor(1)) : nullptr;
}

// In a `simd` loop, the body first stores the counter with that location.
static const DILocation *first_store_of(const BasicBlock &body) {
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

// Only a DO statement stores its counter in a variable.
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
    // An array's loop may follow straight on the test of another.
    if (before && !before->getSingleSuccessor() && isa<PHINode>(header->front()))
        statement = header->getTerminator()->getDebugLoc();
    for (BasicBlock *block : loop.blocks()) {
        const auto *test = dyn_cast<BranchInst>(block->getTerminator());
        if (!statement || !test || test->getDebugLoc().get() != statement || !loop.isLoopExiting(block) ||
            natural_loops.getLoopFor(block) != &loop)
            continue;
        BasicBlock *body = test->getSuccessor(loop.contains(test->getSuccessor(0)) ? 0 : 1);
        return FoundLoop{
            header, body, statement, {}, isa<PHINode>(header->front()) && !stores_counter(*header, *body)};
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

// The outer loop of `distribute parallel for` runs over chunks. The user's is in the team that it forks.
static bool only_distributes(BasicBlock &header) {
    return any_of(*clang_body(header), [&](const Instruction &instruction) {
        const auto *call = dyn_cast<CallBase>(&instruction);
        const DILocation *place = instruction.getDebugLoc(), *start = clang_start(header);
        return call && call->getCalledOperand()->getName() == "__kmpc_fork_call" && place && start &&
               place->getLine() == start->getLine();
    });
}

// An array statement is one loop over its elements, however many dimensions and passes Flang needs for it.
static void join_array_loops(SmallVector<FoundLoop> &found, const LoopInfo &natural_loops) {
    if (none_of(found, [](const FoundLoop &loop) { return loop.is_of_array; }))
        return;
    const DominatorTree dominators(*found.front().header->getParent());
    SmallVector<FoundLoop> joined;
    DenseMap<unsigned, SmallVector<size_t, 1>> by_line;
    for (const FoundLoop &loop : found) {
        const auto is_same_statement = [&](size_t index) {
            return joined[index].start == loop.start &&
                   dominators.dominates(joined[index].header, loop.header);
        };
        SmallVector<size_t, 1> &earlier = by_line[loop.is_of_array ? loop.start->getLine() : 0];
        const size_t *first = find_if(earlier, is_same_statement);
        if (first == earlier.end()) {
            if (loop.is_of_array)
                earlier.push_back(joined.size());
            joined.push_back(loop);
        } else if (natural_loops.getLoopFor(joined[*first].body)->contains(loop.header)) {
            joined[*first].body = loop.body;
        }
    }
    found = joined;
}

SmallVector<FoundLoop> find_source_loops(Function &function, const LoopInfo &natural_loops) {
    SmallVector<FoundLoop> found;
    SmallPtrSet<const BasicBlock *, 8> bodies;
    for (BasicBlock &block : function) {
        const StringRef name = role(block);
        const bool is_natural = natural_loops.isLoopHeader(&block);
        if (name == "omp.inner.for.cond" && only_distributes(block))
            continue;
        if (name == "for.cond" || name == "while.cond" || name == "omp.inner.for.cond" ||
            name == "omp_loop.header") {
            // Flang's blocks are in no order.
            const BasicBlock *test = name == "omp_loop.header" ? block.getSingleSuccessor() : nullptr;
            BasicBlock *body = test ? test->getTerminator()->getSuccessor(0) : clang_body(block);
            found.push_back({&block, body, clang_start(block) ?: directive_of(block) ?: first_store_of(*body)});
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
    join_array_loops(found, natural_loops);
    for (FoundLoop &loop : found)
        loop.end = end_of(loop, natural_loops);
    return found;
}

static SmallVector<BasicBlock *> exiting_blocks(const Loop &loop) {
    SmallVector<BasicBlock *> blocks;
    loop.getExitingBlocks(blocks);
    return blocks;
}

void NotedLoops::note(const FoundLoop &loop, const LoopInfo &natural_loops) {
    if (loop.start && natural_loops.isLoopHeader(loop.header))
        loops.try_emplace({loop.start->getScope(), loop.start->getLine(), loop.start->getColumn()},
                          Noted{loop, exiting_blocks(*natural_loops.getLoopFor(loop.header)).size()});
}

const NotedLoops::Noted *NotedLoops::at(const DILocation *location) const {
    const auto found = location
                           ? loops.find({location->getScope(), location->getLine(), location->getColumn()})
                           : loops.end();
    return found == loops.end() ? nullptr : &found->second;
}

SmallVector<FoundLoop> NotedLoops::find_again(const LoopInfo &natural_loops) const {
    SmallVector<FoundLoop> found;
    for (const Loop *loop : natural_loops.getLoopsInPreorder()) {
        const SmallVector<BasicBlock *> exiting = exiting_blocks(*loop);
        const DILocation *start = clang_start(*loop->getHeader(), loop);
        if (!at(start))
            start = loop->getHeader()->getTerminator()->getDebugLoc();
        const Noted *noted = at(start);
        if (!noted)
            continue;
        FoundLoop &again = found.emplace_back(noted->loop);
        again.start = start;
        again.body = again.header = loop->getHeader();
        again.is_changed = exiting.size() != noted->exits;
        if (noted->loop.body == noted->loop.header)
            continue;
        BasicBlock *const *test = find_if(exiting, [&](const BasicBlock *block) {
            return natural_loops.getLoopFor(block) == loop &&
                   at(block->getTerminator()->getDebugLoc()) == noted;
        });
        BasicBlock *body =
            test == exiting.end()
                ? nullptr
                : *find_if(successors(*test), [&](BasicBlock *next) { return loop->contains(next); });
        if (body && body->getSinglePredecessor())
            again.body = body;
        else
            again.is_changed = true;
    }
    join_array_loops(found, natural_loops);
    return found;
}

} // namespace tare
