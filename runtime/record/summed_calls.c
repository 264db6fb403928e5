// The regions of adapters between windows.
#include "record/calls.h"
#include "record/sample/sampler.h"
#include "record/sums.h"

// The callers' frames are in place below `top`.
static inline uintptr_t push(struct tare_thread *thread, struct tare_frame *top, struct tare_frame frame,
                             uint32_t node) {
    frame.depth = (uint16_t)(top->depth + 1);
    frame.is_summed = true;
    frame.node = node;
    frame.start = thread->last_time - thread->own_ticks;
    tare_set_frame(top + 1, frame);
    tare_sum_at(thread, node)->calls++;
    tare_sum_under(thread, top + 1);
    return tare_frame_token(top + 1) | SUMMED;
}

// Returns the innermost. The node of one that is not in the tree is 0.
static inline struct tare_frame *place_callers(struct tare_thread *thread, const struct tare_path *callers,
                                               uintptr_t key) {
    struct tare_frame *top = thread->top;
    for (uint32_t i = 0; i < callers->length && (!i || top->node); i++, top++)
        tare_set_frame(top + 1,
                       (struct tare_frame){
                           .key = key,
                           .region = callers->regions[i],
                           .kind = TARE_FRAME_BRACKET,
                           .depth = (uint16_t)(top->depth + 1),
                           .node = tare_tree_callee(thread->sums.tree.tree, top->node, callers->regions[i])});
    return top;
}

// `time` is 0 for now. Returns 0 if it takes more than the clock and what the tree has already.
__attribute__((always_inline)) static inline uintptr_t
sum_quickly(const struct tare_call *call, const struct tare_stack *stack, bool lasts, uint64_t time) {
    struct tare_thread *thread = tare_self;
    if (!claim_to_sum(thread))
        return 0;
    const uint32_t region = call->region - 1;
    struct tare_path callers;
    callers.length = 0;
    uintptr_t token = 0;
    if (is_plain_enter(thread, region, stack->stack_pointer) &&
        (!thread->has_untimed_callers || tare_recall_callers(thread, stack, TARE_NONE, &callers))) {
        const struct tare_frame frame = frame_for(thread->top, region, stack->stack_pointer, lasts);
        struct tare_frame *top = callers.length ? place_callers(thread, &callers, frame.key) : thread->top;
        const uint32_t node =
            top->node || !callers.length ? tare_tree_callee(thread->sums.tree.tree, top->node, region) : 0;
        const uint64_t now = time ? time : tare_now();
        if (node && (lasts || (tare_sum_at(thread, node)->calls && now < thread->windows.next))) {
            tare_sum_time(thread, now, time && !lasts ? 0 : thread->sums.cost);
            token = push(thread, top, frame, node);
        }
    }
    tare_release(thread);
    return token;
}

uintptr_t tare_enter_on_credit(struct tare_call *call, uintptr_t address, uintptr_t stack_pointer,
                               uintptr_t frame_pointer, uint64_t since) {
    const struct tare_stack stack = {
        .address = address, .stack_pointer = stack_pointer, .frame_pointer = frame_pointer};
    const uintptr_t token =
        since && tare_has_samples_since(since) ? 0 : sum_quickly(call, &stack, false, since);
    return token ? token : tare_enter_in_visit(call, &stack, false, since, false);
}

uintptr_t tare_construct_sum(struct tare_call *call, bool stamped) {
    const uintptr_t token =
        sum_quickly(call, &TARE_CALLER_STACK(), true, stamped ? tare_last_event_time() : 0);
    return token ? token : tare_enter_in_visit(call, &TARE_CALLER_STACK(), true, 0, true);
}

static bool is_rare(struct tare_thread *thread, uint32_t node) {
    const uint32_t traced = thread->tree_state || tare_sum_at(thread, node)->calls
                                ? 0
                                : tare_sum_obtain(thread, TARE_NODE_TRACED, node, TARE_UNKNOWN_CALLERS);
    return traced && tare_sum_at(thread, traced)->calls++ < TARE_RARE_CALLS;
}

uintptr_t tare_sum_in_visit(struct tare_visit *visit, struct tare_frame frame,
                            const struct tare_path *callers, bool must_sum) {
    struct tare_thread *thread = visit->thread;
    if ((!must_sum && !tare_is_in_gap(thread, visit->start)) ||
        thread->top->depth + callers->length + 2 >= TARE_MAX_DEPTH)
        return 0;
    const uint32_t node = tare_sum_node(visit, callers, frame.region);
    if (!node || (!must_sum && is_rare(thread, node)) || !tare_start_sums(visit))
        return 0;
    tare_sum_time(thread, visit->backdate ?: visit->start, 0);
    return push(thread, place_callers(thread, callers, frame.key), frame, node);
}

bool tare_leave_summed(uintptr_t token, bool stamped) {
    struct tare_thread *thread = tare_self;
    if (!claim_to_sum(thread))
        return false;
    struct tare_frame *top = thread->top;
    const bool is_plain =
        (tare_frame_token(top) | SUMMED) == token && top->depth > thread->sums.written_depth;
    if (__builtin_expect(is_plain, 1)) {
        if (!stamped || top->kind == TARE_FRAME_CONSTRUCT) // which is left in a callback of its own
            tare_sum_time(thread, stamped ? 0 : tare_now(), thread->sums.cost);
        const uint64_t duration = thread->last_time - thread->own_ticks - top->start;
        for (top--; top->kind == TARE_FRAME_BRACKET;)
            top--;
        top->children += duration;
        tare_sum_under(thread, top);
    }
    tare_release(thread);
    return is_plain;
}

bool tare_should_team_sum(struct tare_call *parallel) {
    struct tare_thread *thread = tare_self;
    if (!is_free(thread) || thread->windows.credit >= 0)
        return false;
    const bool is_sure = thread->sums.has_time && thread->last_time < thread->windows.next;
    if (!is_sure && !tare_is_in_gap(thread, tare_now()))
        return false;
    if (!parallel || thread->tree_state || parallel->rare_starts >= TARE_RARE_CALLS)
        return true;
    parallel->rare_starts++;
    return false;
}

void tare_stamp_sums(unsigned callbacks) {
    struct tare_thread *thread = tare_self;
    if (claim_to_sum(thread)) {
        tare_sum_time(thread, tare_now(), (uint64_t)callbacks * thread->sums.cost);
        tare_release(thread);
    } else if (is_free(thread)) {
        IN_VISIT(thread, tare_start_sums(&visit));
    }
}
