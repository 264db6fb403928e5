#include "marks.h"
#include "names.h"
#include "openmp.h"
#include "passes.h"
#include "source_loops.h"

#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

namespace tare {

// The one block through which the loop is entered; null if there is none or it is reached by computed goto.
static BasicBlock *make_entry_block(BasicBlock *header, DominatorTree &dominators, LoopInfo &loops) {
    SmallVector<BasicBlock *> outside;
    for (BasicBlock *from : predecessors(header)) {
        if (dominators.dominates(header, from))
            continue;
        if (isa<IndirectBrInst, CallBrInst>(from->getTerminator()))
            return nullptr;
        outside.push_back(from);
    }
    // With a jump into the body, the back edge counts as outside. Only the block above reaches the statement.
    if (outside.size() > 1 && header->getName().contains(".cond") &&
        is_contained(outside, header->getPrevNode()))
        outside = {header->getPrevNode()};
    if (outside.size() == 1 && outside.front()->getSingleSuccessor())
        return outside.front();
    return outside.empty() ? nullptr : SplitBlockPredecessors(header, outside, ".entry", &dominators, &loops);
}

static void time_loop(Loop &loop, BasicBlock &entry, unsigned region, DominatorTree &dominators,
                      LoopInfo &loops) {
    formDedicatedExitBlocks(&loop, &dominators, &loops, nullptr, false);
    IRBuilder<> builder(entry.getTerminator());
    CallInst *token = add_mark(builder, MarkKind::enter, region);
    SmallVector<BasicBlock *> exits;
    loop.getUniqueExitBlocks(exits);
    for (BasicBlock *exit : exits) {
        if (!dominators.dominates(token, exit))
            continue;
        builder.SetInsertPoint(exit, exit->getFirstInsertionPt());
        add_mark(builder, MarkKind::leave, region, token);
    }
}

static bool calls_itself(const Function &function) {
    return any_of(function.users(), [&](const User *user) {
        return isa<CallBase>(user) && cast<CallBase>(user)->getFunction() == &function;
    });
}

static void mark_holder(Function &function, unsigned region, Catalog &catalog) {
    if (const DISubprogram *source = function.getSubprogram())
        catalog.inlinable[source] = region;
    if (!calls_itself(function)) {
        mark_function(function, region);
        return;
    }
    // A mark after a recursive call would stop it from becoming a jump, on which the stack may depend.
    IRBuilder<> builder(function.getContext());
    move_to_start(builder, function);
    add_mark(builder, MarkKind::calls, region);
}

// Those of a function that is a region, with their numbers in the catalog.
static SmallVector<FoundLoop> register_loops(Function &function, const LoopInfo &loops, Catalog &catalog) {
    SmallVector<FoundLoop> found = find_source_loops(function, loops);
    const std::optional<unsigned> region =
        found.empty() ? std::nullopt : catalog.region_of(outlined_from(function));
    if (!region)
        return {};
    DenseMap<const DILocation *, unsigned> versions; // Flang copies a loop to specialise it for unit strides
    for (FoundLoop &source : found) {
        const auto [version, is_new] = versions.try_emplace(source.start);
        if (is_new || !catalog.is_fortran())
            version->second = catalog.add_loop(*region, source.start, source.end);
        source.number = version->second;
    }
    if (const DISubprogram *source = outlined_from(function).getSubprogram())
        catalog.inlinable[source] = *region;
    return found;
}

static void mark_loops(Function &function, Catalog &catalog, unsigned timed_levels, const NotedLoops *noted) {
    DominatorTree dominators(function);
    LoopInfo loops(dominators);
    for (const FoundLoop &source :
         noted ? noted->find_again(loops) : register_loops(function, loops, catalog)) {
        BasicBlock *entry = make_entry_block(source.header, dominators, loops);
        if (!entry)
            continue;
        const unsigned region = catalog.loops[source.number].region;
        catalog.loops[source.number].is_estimated |= source.is_changed;
        catalog.regions[region].is_estimated |= source.start && source.start->getInlinedAt();

        IRBuilder<> builder(entry->getTerminator());
        builder.SetCurrentDebugLocation(source.start);
        Value *once = shared_entry(builder, *source.header, dominators);
        add_mark(builder, MarkKind::entries, source.number, once);
        builder.SetInsertPoint(source.body, source.body->getFirstInsertionPt());
        builder.SetCurrentDebugLocation(source.start);
        add_mark(builder, MarkKind::iterations, source.number);
        if (!function.isPresplitCoroutine() && loops.isLoopHeader(source.header) &&
            loops.getLoopDepth(source.header) <= std::max(timed_levels, catalog.timed_loop_levels(region)))
            time_loop(*loops.getLoopFor(source.header), *entry, catalog.add_loop_region(source.number),
                      dominators, loops);
    }
}

NotedLoops note_loops(Module &module, Catalog &catalog) {
    NotedLoops noted;
    for (Function &function : module)
        if (catalog.may_hold_probes(function) && function.size() > 1) {
            const LoopInfo loops{DominatorTree(function)};
            for (const FoundLoop &loop : register_loops(function, loops, catalog))
                noted.note(loop, loops);
        }
    return noted;
}

void place_marks(Module &module, Catalog &catalog, unsigned timed_loop_levels, const NotedLoops *noted) {
    declare_worksharing(module);
    for (Function &function : module)
        if (catalog.may_hold_probes(function) && function.size() > 1)
            mark_loops(function, catalog, timed_loop_levels, noted);
    for (Function &function : module) {
        // Fortran's main program is inlined into a `main` that is no region. A coroutine is split later, and
        // each part becomes a region of its own.
        const std::optional<unsigned> region =
            function.getName() == "_QQmain" ? catalog.region_of(function) : catalog.holder_of(function);
        if (region && !function.isPresplitCoroutine())
            mark_holder(function, *region, catalog);
    }
}

} // namespace tare
