// What the files behind adapter.h share.
#pragma once

#include "record/adapter.h"
#include "record/buffer.h"
#include "record/definitions.h"
#include "record/events.h"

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
    if (thread->cursor >= thread->limit)
        IN_VISIT(thread, tare_visit_reserve(&visit));
}
