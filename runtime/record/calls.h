// What the files behind adapter.h share.
#pragma once

#include "record/adapter.h"
#include "record/buffer.h"
#include "record/definitions.h"
#include "record/events.h"
#include "record/slots.h"

#include <errno.h>

// Wakes the thread of a forked child, which may give it another record.
static inline bool is_free(const struct tare_thread *thread) {
    if (thread && __builtin_expect(thread->dormant || tare_is_unnoticed_child(), 0)) {
        tare_start_thread(TARE_NONE);
        if (thread != tare_self)
            return false;
    }
    return thread && thread->recording && !thread->busy && !tare_locked;
}

static inline uint32_t region_of(struct tare_call *call) {
    if (!call->region)
        call->region =
            tare_define_region(call->name, strlen(call->name), call->file, call->line, call->kind) + 1;
    return call->region - 1;
}

// Runs the statement in a visit that has no enter or leave of its own.
#define IN_VISIT(thread, statement) IN_VISIT_AT(thread, 0, statement)
#define IN_VISIT_AT(thread, time, statement)                                                                 \
    do {                                                                                                     \
        const int saved_errno = errno;                                                                       \
        struct tare_visit visit;                                                                             \
        tare_visit_begin_at(&visit, thread, time);                                                           \
        statement;                                                                                           \
        tare_visit_end(&visit);                                                                              \
        errno = saved_errno;                                                                                 \
    } while (0)

static inline void make_room(struct tare_thread *thread) {
    if (thread->cursor >= thread->limit || thread->sums.has_time)
        IN_VISIT_AT(thread, thread->sums.has_time ? thread->last_time : 0, tare_visit_reserve(&visit));
}

// Claims the thread if an event needs nothing but the clock.
__attribute__((always_inline)) static inline bool claim_to_hurry(struct tare_thread *thread,
                                                                 uintptr_t stack_address) {
    if (__builtin_expect(!thread || tare_locked || !tare_claim(thread, stack_address), 0))
        return false;
    if (__builtin_expect(thread->cursor < thread->call_limit, 1))
        return true;
    tare_release(thread);
    return false;
}

// The same if its sums have its time.
__attribute__((always_inline)) static inline bool claim_to_sum(struct tare_thread *thread) {
    return thread && thread->sums.has_time && !tare_locked &&
           tare_claim(thread, (uintptr_t)__builtin_dwarf_cfa());
}

static inline struct tare_frame frame_for(const struct tare_frame *top, uint32_t region,
                                          uintptr_t stack_pointer, bool lasts) {
    return (struct tare_frame){.key = lasts ? top->key : stack_pointer,
                               .floor = lasts ? top->floor : stack_pointer + 1,
                               .region = region,
                               .kind = lasts ? TARE_FRAME_CONSTRUCT : TARE_FRAME_INLINE,
                               .depth = (uint16_t)(top->depth + 1)};
}

static inline bool is_plain_enter(const struct tare_thread *thread, uint32_t region,
                                  uintptr_t stack_pointer) {
    return !tare_paused && region < TARE_NEAR_REGIONS && thread->top->key >= stack_pointer &&
           thread->top->depth + TARE_MAX_PATH + 2 < TARE_MAX_DEPTH;
}

#define SUMMED ((uintptr_t)1 << 63) // in a token

// calls.c: the slow way into a call.
uintptr_t tare_enter_in_visit(struct tare_call *call, const struct tare_stack *stack, bool lasts,
                              uint64_t since, bool must_sum);
// summed_calls.c. For a call that may be summed, once the thread's credit has run out.
uintptr_t tare_enter_on_credit(struct tare_call *call, uintptr_t address, uintptr_t stack_pointer,
                               uintptr_t frame_pointer, uint64_t since);
// Returns 0 if the call is to be traced.
uintptr_t tare_sum_in_visit(struct tare_visit *visit, struct tare_frame frame,
                            const struct tare_path *callers, bool must_sum);
// False if the stream has seen the call open.
bool tare_leave_summed(uintptr_t token, bool stamped);
