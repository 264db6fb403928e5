#include "record/callers.h"
#include "record/sample/frames.h"
#include "record/sample/sampler.h"

#include <string.h>

enum { WALKS = 128, WAYS = 8, WALK_REGIONS = 8 };

// All that a walk depends on but its trail.
struct start {
    uintptr_t address, stack_pointer, floor;
    uint64_t version, frame; // with the region that is entered; the innermost one's region, kind and depth
};

// Calls of a programming model are all timed, and mostly come by the same few ways. Checking one is faster
// than walking it again.
struct known_walk {
    struct start start;
    uintptr_t frame_pointer;
    uint32_t length, regions[WALK_REGIONS];
    struct tare_trail trail;
};

struct tare_caller_cache {
    uint32_t replaced;
    struct known_walk walks[WALKS + WAYS];
};

static bool has_cache(struct tare_thread *thread) {
    if (thread->caller_cache || tare_locked)
        return thread->caller_cache;
    sigset_t signals;
    tare_lock(&signals);
    thread->caller_cache = tare_arena_take(&thread->arena, sizeof *thread->caller_cache);
    tare_unlock(&signals);
    return thread->caller_cache;
}

// Innermost first, while walking. Repeats in a row add nothing.
struct found {
    uint32_t count, regions[TARE_MAX_PATH];
    bool overflowed;
    struct tare_trail trail;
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
static void add_below(struct found *found, const struct tare_place *place, const struct tare_frame *timed) {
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
static bool walk(const struct tare_frame *timed, struct tare_stack first, uint32_t entering,
                 struct found *found) {
    struct tare_walker walker = {first, .trail = &found->trail};
    uint32_t callee = entering;
    for (unsigned count = 0; count < TARE_MOST_FRAMES && !found->overflowed; count++) {
        const struct tare_place *place = tare_place_of(&walker, 0);
        const uintptr_t top = place ? tare_frame_top(&walker, place->rule) : 0;
        if (!top)
            return place; // a signal handler, a fiber or the thread starts here

        // This call went to another function than the one that will return from it: that one made a tail
        // call.
        if (place->callee != TARE_NONE && place->callee != callee)
            add(found, callee = place->callee);
        const bool is_entering = count == 0 && place->region == entering;
        if (top >= timed->floor) {
            if (!is_entering)
                add_below(found, place, timed);
            return true;
        }
        for (const struct tare_inlined *inlined = place->inlined; inlined; inlined = inlined->outer)
            add(found, inlined->region);
        if (!is_entering)
            add(found, place->region);
        callee = place->region != TARE_NONE ? place->region : callee;
        if (!tare_step_out(&walker, place->rule, top))
            return false;
    }
    return false;
}

static inline struct start start_of(const struct tare_thread *thread, const struct tare_stack *stack,
                                    uint32_t entering) {
    const struct tare_frame *timed = thread->top;
    return (struct start){stack->address, stack->stack_pointer, timed->floor,
                          (uint64_t)(tare_definitions_version + 1) << 32 | entering,
                          (uint64_t)timed->region << 32 | (uint64_t)timed->kind << 24 | timed->depth};
}

// The first of several: the calls of one function from one frame differ only in their trails.
static inline struct known_walk *known_walks_for(const struct tare_thread *thread,
                                                 const struct tare_stack *stack) {
    return &thread->caller_cache->walks[(uint32_t)(stack->address ^ stack->stack_pointer << 8) * 0x9e3779b1u /
                                        (UINT32_MAX / WALKS + 1)];
}

static inline bool has_start(const struct known_walk *known, struct start start) {
    const struct start *old = &known->start;
    return old->address == start.address && old->stack_pointer == start.stack_pointer &&
           old->floor == start.floor && old->version == start.version && old->frame == start.frame;
}

static inline bool has_trail(const struct known_walk *known, const struct tare_stack *stack) {
    for (uint32_t i = 0; i < known->trail.count; i++)
        if (*known->trail.words[i].address != known->trail.words[i].value)
            return false;
    return !known->trail.needs_frame_pointer || known->frame_pointer == stack->frame_pointer;
}

bool tare_recall_callers(const struct tare_thread *thread, const struct tare_stack *stack, uint32_t entering,
                         struct tare_path *path) {
    if (!thread->caller_cache)
        return false;
    const struct start start = start_of(thread, stack, entering);
    for (const struct known_walk *known = known_walks_for(thread, stack), *end = known + WAYS; known < end;
         known++)
        if (has_start(known, start) && has_trail(known, stack)) {
            path->length = known->length;
            memcpy(path->regions, known->regions, sizeof known->regions);
            return true;
        }
    return false;
}

static void remember(struct tare_thread *thread, const struct tare_stack *stack, struct start start,
                     const struct tare_trail *trail, const struct tare_path *path) {
    struct known_walk *known = known_walks_for(thread, stack);
    uint32_t way = 0;
    while (way < WAYS && known[way].start.version >> 32 == start.version >> 32)
        way++;
    known += way < WAYS ? way : thread->caller_cache->replaced++ % WAYS;
    known->start.version = 0; // a signal handler may jump out of this
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    known->frame_pointer = stack->frame_pointer;
    known->length = path->length;
    memcpy(known->regions, path->regions, path->length * sizeof *path->regions);
    memcpy(&known->trail, trail, offsetof(struct tare_trail, words) + trail->count * sizeof *trail->words);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    known->start = start;
}

void tare_find_callers(struct tare_thread *thread, struct tare_stack stack, uint32_t entering,
                       struct tare_path *path) {
    if (tare_recall_callers(thread, &stack, entering, path))
        return;
    const struct start start = start_of(thread, &stack, entering);
    struct found found;
    found.count = found.trail.count = 0;
    found.overflowed = found.trail.needs_frame_pointer = false;
    if (tare_lacks_probes)
        add(&found, tare_region_of_callers((struct tare_walker){stack, .trail = &found.trail}));
    const bool whole = tare_lacks_probes || walk(thread->top, stack, entering, &found);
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
    if (whole && found.trail.count <= TARE_TRAIL_WORDS && path->length <= WALK_REGIONS && has_cache(thread))
        remember(thread, &stack, start, &found.trail, path);
}

bool tare_is_inside(uintptr_t return_address, uint32_t region) {
    const struct tare_place *place = tare_place_of(&(struct tare_walker){.stack.address = return_address}, 0);
    if (!place || place->region == TARE_NONE || place->region == region)
        return true;
    for (const struct tare_inlined *inlined = place->inlined; inlined; inlined = inlined->outer)
        if (inlined->region == region)
            return true;
    return false;
}
