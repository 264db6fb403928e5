// The part of adapter.h that is about threads: their numbers, their teams, and whose regions they continue.
#include "record/calls.h"
#include "record/sums.h"

void tare_start_thread(uint32_t reserved_number) {
    const int saved_errno = errno;
    tare_numbered_thread(reserved_number);
    errno = saved_errno;
}

int tare_thread_id(void) {
    return tare_self && tare_self->file ? (int)tare_self->file->tid : 0;
}

uint32_t tare_reserve_thread(void) {
    struct tare_thread *thread = tare_self;
    uint32_t number = TARE_NONE;
    sigset_t signals;
    if (is_free(thread))
        IN_VISIT(thread, (tare_visit_weigh(&visit), tare_lock(&signals), number = tare_buffer_reserve(thread),
                          tare_unlock(&signals)));
    return number;
}

void tare_give_back_thread(uint32_t number) {
    sigset_t signals;
    tare_lock(&signals);
    tare_buffer_give_back(number);
    tare_unlock(&signals);
}

uint32_t tare_open_regions(uint32_t *regions, uint32_t room) {
    struct tare_thread *thread = tare_self;
    if (!is_free(thread))
        return 0;
    struct tare_path callers;
    callers.length = 0;
    tare_claim(thread, (uintptr_t)&thread);
    const bool is_known = !thread->has_untimed_callers ||
                          tare_recall_callers(thread, &TARE_CALLER_STACK(), TARE_NONE, &callers);
    tare_release(thread);
    if (!is_known)
        IN_VISIT(thread, tare_find_callers(thread, TARE_CALLER_STACK(), TARE_NONE, &callers));
    const uint32_t total = thread->top->depth + callers.length, count = total < room ? total : room;
    const uint32_t untimed = callers.length < count ? callers.length : count;
    for (const struct tare_frame *frame = thread->top + 1 - (count - untimed); frame <= thread->top; frame++)
        *regions++ = frame->region;
    memcpy(regions, callers.regions + callers.length - untimed, untimed * sizeof *regions);
    return count;
}

static inline struct tare_frame continued(const struct tare_frame *top, uint32_t region, uint32_t node) {
    return (struct tare_frame){.key = top->key,
                               .floor = top->floor,
                               .region = region,
                               .kind = TARE_FRAME_CONTINUED,
                               .depth = (uint16_t)(top->depth + 1),
                               .node = node};
}

static bool continue_in_sums(struct tare_thread *thread, const uint32_t *regions, uint32_t count) {
    struct tare_frame *top = thread->top;
    tare_claim(thread, (uintptr_t)&thread);
    bool has_room = top->depth + count + 2 < TARE_MAX_DEPTH;
    for (uint32_t i = 0; has_room && i < count; i++, top++) {
        const uint32_t node = tare_tree_callee(thread->sums.tree.tree, top->node, regions[i])
                                  ?: tare_sum_obtain(thread, TARE_NODE_CALL, top->node, regions[i]);
        tare_set_frame(top + 1, continued(top, regions[i], node));
        has_room = node;
    }
    if (has_room)
        tare_sum_under(thread, top);
    tare_release(thread);
    return has_room;
}

uintptr_t tare_continue_under(const uint32_t *regions, uint32_t count) {
    struct tare_thread *thread = tare_self;
    if (!is_free(thread))
        return 0;
    const uintptr_t token = tare_frame_token(thread->top);
    if (thread->sums.has_time && continue_in_sums(thread, regions, count))
        return token;
    make_room(thread);
    tare_claim(thread, (uintptr_t)&thread);
    for (uint32_t i = 0; i < count && thread->top->depth + 2 < TARE_MAX_DEPTH &&
                         thread->cursor < thread->limit + TARE_BUFFER_SLACK / 2;
         i++)
        tare_record_untimed_frame(thread, continued(thread->top, regions[i], 0));
    tare_release(thread);
    return token;
}

void tare_discontinue(uintptr_t token) {
    struct tare_thread *thread = tare_self;
    while (token && is_free(thread) && thread->top->kind == TARE_FRAME_CONTINUED &&
           tare_frame_token(thread->top) != token) {
        if (thread->sums.has_time && thread->top->depth > thread->sums.written_depth) {
            tare_sum_under(thread, thread->top - 1);
            continue;
        }
        make_room(thread);
        tare_claim(thread, (uintptr_t)&thread);
        tare_record_pop(thread, 0);
        tare_release(thread);
    }
}

void tare_define_member(uint32_t scope, uint32_t index) {
    if (tare_self && tare_self->recording)
        tare_define_record(TARE_DEFINES_MEMBER,
                           &(struct tare_member_entry){scope, index, tare_self->number, 0},
                           sizeof(struct tare_member_entry), NULL, 0, NULL);
}

uint32_t tare_define_scope(const struct tare_scope_entry *entry, const struct tare_range *ranges,
                           const char *name) {
    return tare_define_record(TARE_DEFINES_SCOPE, entry, sizeof *entry, ranges,
                              entry->range_count * sizeof *ranges, name);
}

void tare_operate_at_thread_end(const struct tare_operation *operation) {
    if (tare_self) {
        tare_self->last_operation = *operation;
        tare_self->has_last_operation = true;
    }
}
