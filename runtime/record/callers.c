#include "record/callers.h"
#include "record/definitions.h"
#include "record/unwind.h"

#include <string.h>

enum { PLACES = 1024, PAGES = 64, PAGE = 4096, MOST_FRAMES = 512 };
enum { WALKS = 64, WALK_WORDS = 12, WALK_REGIONS = 8 };

// What is known about one address in the code.
struct place {
    uintptr_t address;
    struct tare_unwind_rule rule;
    const struct tare_inlined *inlined;
    uint32_t region, callee;
    uint32_t version;
};

// The words of the stack that a walk has read.
struct trail {
    uint32_t count;
    bool needs_frame_pointers;
    struct {
        const uintptr_t *address;
        uintptr_t value;
    } words[WALK_WORDS];
    uint32_t frame_pointers; // a bit for each word that is one
};

// All that a walk depends on but its trail.
struct start {
    uintptr_t address, stack_pointer, floor;
    uint32_t entering, version, region;
    uint16_t kind, depth;
};

// Calls of a programming model are all timed, and mostly come by the same few ways. Checking one is faster
// than walking it again.
struct known_walk {
    struct start start;
    uintptr_t frame_pointer;
    uint32_t length, regions[WALK_REGIONS];
    struct trail trail;
};

struct tare_caller_cache {
    struct known_walk walks[WALKS];
    uintptr_t readable_pages[PAGES];
    struct place places[PLACES];
};

__attribute__((noinline)) static void learn(struct place *place, uintptr_t address, bool is_return,
                                            uint32_t version) {
    const uintptr_t inside = address - is_return;
    uintptr_t start;
    *place = (struct place){inside, tare_unwind_rule(inside, &start), NULL, TARE_NONE, TARE_NONE, version};
    const struct tare_function *function = start ? tare_function_at(start) : NULL;
    if (function) {
        place->region = function->region;
        place->inlined = tare_inlined_at(function, start, inside);
    }
    const uintptr_t target = start && is_return && address - start >= 5 ? tare_call_target(address) : 0;
    if (target && (function = tare_function_at(target)))
        place->callee = function->region;
}

static bool has_cache(struct tare_thread *thread) {
    if (thread->caller_cache || tare_locked)
        return thread->caller_cache;
    sigset_t signals;
    tare_lock(&signals);
    thread->caller_cache = tare_arena_take(&thread->arena, sizeof *thread->caller_cache);
    tare_unlock(&signals);
    return thread->caller_cache;
}

static inline const struct place *look_up(struct tare_thread *thread, uintptr_t address, bool is_return) {
    const uintptr_t inside = address - is_return;
    const uint32_t version = tare_definitions_version + 1;
    struct place *place =
        &thread->caller_cache->places[(uint32_t)inside * 0x9e3779b1u / (UINT32_MAX / PLACES + 1)];
    if (__builtin_expect(place->address != inside || place->version != version, 0))
        learn(place, address, is_return, version);
    return place;
}

// Bad unwind tables or a fiber's last frame can lead anywhere.
static inline bool is_readable(struct tare_thread *thread, uintptr_t address) {
    uintptr_t *known = &thread->caller_cache->readable_pages[address / PAGE % PAGES];
    if (*known != address / PAGE + 1 && !tare_is_readable(address))
        return false;
    *known = address / PAGE + 1;
    return true;
}

__attribute__((always_inline)) static inline bool
read_word(struct tare_thread *thread, const struct tare_stack *first, uintptr_t address, uintptr_t *word) {
    const uintptr_t offset = address - first->stack_pointer;
    if (address % sizeof *word || address < first->stack_pointer ||
        (first->copy ? offset + sizeof *word > first->copy_size : !is_readable(thread, address)))
        return false;
    memcpy(word, first->copy ? first->copy + offset : (const char *)address, sizeof *word);
    return true;
}

static void note_word(struct trail *trail, uintptr_t address, uintptr_t value, bool is_frame_pointer) {
    if (trail->count++ >= WALK_WORDS)
        return;
    trail->words[trail->count - 1].address = (const uintptr_t *)address;
    trail->words[trail->count - 1].value = value;
    trail->frame_pointers |= (uint32_t)is_frame_pointer << (trail->count - 1);
}

static bool step(struct tare_thread *thread, const struct tare_stack *first, struct tare_unwind_rule rule,
                 uintptr_t caller, struct tare_stack *stack, struct trail *trail) {
    const uintptr_t saved_frame_pointer = caller + (uintptr_t)(intptr_t)rule.frame_pointer;
    // In an epilogue the frame pointer is back in its register, but the tables still name its old slot.
    if (rule.frame_pointer && saved_frame_pointer >= stack->stack_pointer) {
        if (!read_word(thread, first, saved_frame_pointer, &stack->frame_pointer))
            return false;
        note_word(trail, saved_frame_pointer, stack->frame_pointer, true);
    }
    stack->address = stack->link;
    if (rule.return_address) {
        const uintptr_t saved_address = caller + (uintptr_t)(intptr_t)rule.return_address;
        if (!read_word(thread, first, saved_address, &stack->address))
            return false;
        note_word(trail, saved_address, stack->address, false);
    }
#ifdef __aarch64__
    stack->address &= ((uintptr_t)1 << 48) - 1; // drops a pointer authentication code
#endif
    stack->link = 0;
    stack->stack_pointer = caller;
    return stack->address != 0;
}

// Innermost first, while walking. Repeats in a row add nothing.
struct found {
    uint32_t count, regions[TARE_MAX_PATH];
    bool overflowed;
    struct trail trail;
};

static void add(struct found *found, uint32_t region) {
    if (region == TARE_NONE || (found->count && found->regions[found->count - 1] == region))
        return;
    if (found->count < TARE_MAX_PATH - 2)
        found->regions[found->count++] = region;
    else
        found->overflowed = true;
}

// In the real frame that holds the timed region, only what is inlined below that region is news.
static void add_below(struct found *found, const struct place *place, const struct tare_frame *timed) {
    const struct tare_inlined *end = NULL;
    for (const struct tare_inlined *inlined = place->inlined; inlined; inlined = inlined->outer)
        if (inlined->region == timed->region)
            end = inlined;
    // A named region or a loop is in no chain. What is inlined around it was entered before it.
    if (!end && timed->kind >= TARE_FRAME_LOOP)
        for (end = place->inlined; end && !tare_frame_is_open_above(timed, end->region);)
            end = end->outer;
    for (const struct tare_inlined *inlined = place->inlined; inlined != end; inlined = inlined->outer)
        add(found, inlined->region);
    // A function that was reached by a tail call has taken over the timed one's frame.
    if (timed->kind == TARE_FRAME_TWIN && place->region != timed->region)
        add(found, place->region);
}

// False if the walk broke off before it reached the timed frame.
static bool walk(struct tare_thread *thread, const struct tare_stack *first, uint32_t entering,
                 struct found *found) {
    const struct tare_frame *timed = thread->top;
    struct tare_stack stack = *first;
    uint32_t callee = entering;
    for (unsigned count = 0; count < MOST_FRAMES && !found->overflowed; count++) {
        const struct place *place = look_up(thread, stack.address, count > 0 || !first->copy);
        struct tare_unwind_rule rule = place->rule;
        if (rule.base == TARE_BASE_UNKNOWN && count == 0 && first->copy) // most likely a stub of the linker's
            rule = stack.link ? (struct tare_unwind_rule){.base = TARE_BASE_STACK_POINTER}
                              : (struct tare_unwind_rule){8, -8, 0, TARE_BASE_STACK_POINTER};
        if (rule.base == TARE_BASE_UNKNOWN || rule.base == TARE_BASE_OUTERMOST)
            return true; // a signal handler, a fiber or the thread starts here

        // This call went to another function than the one that will return from it: that one made a tail
        // call.
        if (place->callee != TARE_NONE && place->callee != callee)
            add(found, callee = place->callee);
        const uintptr_t caller =
            (rule.base == TARE_BASE_FRAME_POINTER ? stack.frame_pointer : stack.stack_pointer) +
            (uintptr_t)(intptr_t)rule.offset;
        found->trail.needs_frame_pointers |= rule.base == TARE_BASE_FRAME_POINTER;
        const bool is_entering = count == 0 && place->region == entering;
        if (caller >= timed->floor) {
            if (!is_entering)
                add_below(found, place, timed);
            return true;
        }
        for (const struct tare_inlined *inlined = place->inlined; inlined; inlined = inlined->outer)
            add(found, inlined->region);
        if (!is_entering)
            add(found, place->region);
        callee = place->region != TARE_NONE ? place->region : callee;
        if (caller < stack.stack_pointer || !step(thread, first, rule, caller, &stack, &found->trail))
            return false;
    }
    return false;
}

static inline struct start start_of(const struct tare_thread *thread, const struct tare_stack *stack,
                                    uint32_t entering) {
    const struct tare_frame *timed = thread->top;
    return (struct start){
        stack->address, stack->stack_pointer, timed->floor, entering, tare_definitions_version + 1,
        timed->region,  timed->kind,          timed->depth};
}

static inline struct known_walk *known_walk_for(const struct tare_thread *thread,
                                                const struct tare_stack *stack) {
    return &thread->caller_cache->walks[(uint32_t)(stack->address ^ stack->stack_pointer << 8) * 0x9e3779b1u /
                                        (UINT32_MAX / WALKS + 1)];
}

bool tare_recall_callers(const struct tare_thread *thread, const struct tare_stack *stack, uint32_t entering,
                         struct tare_path *path) {
    if (!thread->caller_cache || stack->copy)
        return false;
    const struct known_walk *known = known_walk_for(thread, stack);
    const struct start start = start_of(thread, stack, entering), *old = &known->start;
    if (old->address != start.address || old->stack_pointer != start.stack_pointer ||
        old->floor != start.floor || old->entering != start.entering || old->version != start.version ||
        old->region != start.region || old->kind != start.kind || old->depth != start.depth ||
        (known->trail.needs_frame_pointers && known->frame_pointer != stack->frame_pointer))
        return false;
    // Elsewhere that register holds any value.
    const uint32_t ignored = known->trail.needs_frame_pointers ? 0 : known->trail.frame_pointers;
    for (uint32_t i = 0; i < known->trail.count; i++)
        if (!(ignored >> i & 1) && *known->trail.words[i].address != known->trail.words[i].value)
            return false;
    path->length = known->length;
    memcpy(path->regions, known->regions, sizeof known->regions);
    return true;
}

static void remember(struct tare_thread *thread, const struct tare_stack *stack, struct start start,
                     const struct trail *trail, const struct tare_path *path) {
    struct known_walk *known = known_walk_for(thread, stack);
    known->start.version = 0; // a signal handler may jump out of this
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    known->frame_pointer = stack->frame_pointer;
    known->length = path->length;
    memcpy(known->regions, path->regions, path->length * sizeof *path->regions);
    known->trail = *trail;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    known->start = start;
}

void tare_find_callers(struct tare_thread *thread, struct tare_stack stack, uint32_t entering,
                       struct tare_path *path) {
    if (tare_recall_callers(thread, &stack, entering, path))
        return;
    const struct start start = start_of(thread, &stack, entering);
    struct found found;
    found.count = found.trail.count = found.trail.frame_pointers = 0;
    found.overflowed = found.trail.needs_frame_pointers = false;
    const bool whole = has_cache(thread) && walk(thread, &stack, entering, &found);
    path->length = 0;
    // Below a construct the walk goes on to the last real frame, past callers that are already open.
    while (thread->top->kind >= TARE_FRAME_CONSTRUCT && found.count &&
           tare_frame_is_open_above(thread->top, found.regions[found.count - 1]))
        found.count--;
    // Direct recursion beyond the reach of the walk hides nobody.
    if (found.count && found.regions[found.count - 1] == thread->top->region)
        found.count--;
    else if (!whole && found.count)
        path->regions[path->length++] = TARE_UNKNOWN_CALLERS;
    while (found.count)
        path->regions[path->length++] = found.regions[--found.count];
    if (whole && !stack.copy && found.trail.count <= WALK_WORDS && path->length <= WALK_REGIONS)
        remember(thread, &stack, start, &found.trail, path);
}

bool tare_is_inside(struct tare_thread *thread, uintptr_t return_address, uint32_t region) {
    const struct place *place = has_cache(thread) ? look_up(thread, return_address, true) : NULL;
    if (!place || place->region == TARE_NONE || place->region == region)
        return true;
    for (const struct tare_inlined *inlined = place->inlined; inlined; inlined = inlined->outer)
        if (inlined->region == region)
            return true;
    return false;
}
