// The state of one wrapped call, and the macros that generated wrappers use.
#pragma once

#include "record/adapter.h"

#include <stdatomic.h>
#include <string.h>

// An operation must stay in registers. If it is stored field by field and copied whole, the core stalls until
// all earlier stores are done, and those of a message take as long as another core needs to answer.
#define IN_WRAPPER __attribute__((always_inline)) static inline

struct call {
    struct tare_call *region;
    uintptr_t token; // 0 if it is not recorded
    bool stamped;
    uint64_t poll_start;
    uint64_t site;               // as tare_call_site
    _Atomic uint64_t *last_site; // of this region
};

// A site is recorded only if it is not that of the thread's last call of the region.
IN_WRAPPER void note_call_site(const struct call *call) {
    if (tare_is_summed(call->token))
        return;
    const uint64_t site_and_thread = call->site ? call->site + (uintptr_t)&tare_call_site : 0;
    if (atomic_load_explicit(call->last_site, memory_order_relaxed) == site_and_thread || !call->token)
        return;
    atomic_store_explicit(call->last_site, site_and_thread, memory_order_relaxed);
    tare_operate(&(struct tare_operation){.kind = TARE_CALL_SITE, .scope = TARE_NONE, .id = call->site});
}

IN_WRAPPER void take_call_site(struct call *call, _Atomic uint64_t *last_site) {
    call->site = tare_call_site;
    call->last_site = last_site;
    tare_call_site = 0; // the next call may come from code without the flag
    if (call->token)
        note_call_site(call);
}

// polls.c. A failed poll is only counted; the time that the thread is idle is recorded in sums.
extern bool has_polled;
extern TARE_THREAD_LOCAL uint32_t untimed_polls; // so many more may fail without reading the clock
void begin_timed_poll(struct call *call);
void end_timed_poll(struct call *call, bool succeeded);

IN_WRAPPER void begin_poll(struct call *call) {
    if (!untimed_polls)
        begin_timed_poll(call);
}

IN_WRAPPER void end_poll(struct call *call, bool succeeded) {
    if (succeeded || call->poll_start || !untimed_polls) {
        end_timed_poll(call, succeeded);
        return;
    }
    untimed_polls--;
    tare_call_count(call->region);
}

// The thread turns to something else.
void end_polling(void);

IN_WRAPPER uintptr_t enter_plainly(struct tare_call *region) {
    if (__builtin_expect(has_polled, false))
        end_polling();
    return tare_call_enter(region);
}

// A plain call is always timed, and a cheap one until it proves frequent. A poll is recorded once it
// succeeds. A brief one is entered by enter_with. A kept one makes or frees something, and is never summed
// up.
#define WRAP_TOKEN_plain enter_plainly(&region)
#define WRAP_TOKEN_cheap (tare_call_is_worth_timing(&region) ? tare_call_enter(&region) : 0)
#define WRAP_TOKEN_kept WRAP_TOKEN_plain
#define WRAP_TOKEN_starts WRAP_TOKEN_plain
#define WRAP_TOKEN_ends WRAP_TOKEN_plain
#define WRAP_TOKEN_polls 0
#define WRAP_TOKEN_brief 0

// The includer defines WRAP_KIND and WRAP_FILE, the region's kind and what Score-P gives as its file.
#define WRAP_REGION(name, kind, role, class, ...)                                                            \
    TARE_CALL_OF_CLASS(name, WRAP_FILE, kind, role, class, __VA_ARGS__)
#define WRAP_ENTER(name, role, class, manner, is_frequent)                                                   \
    static struct tare_call region =                                                                         \
        WRAP_REGION(name, WRAP_KIND, role, TARE_CLASS_##class, .may_be_summed = (is_frequent));              \
    static _Atomic uint64_t last_site;                                                                       \
    struct call call = {.region = &region, .token = WRAP_TOKEN_##manner};                                    \
    if (strcmp(#manner, "cheap") != 0)                                                                       \
    take_call_site(&call, &last_site)
// For a group of a rule's pattern, as a string.
#define IS_GIVEN(part) (sizeof(part) > 1)
#define WRAP_LEAVE() (call.token ? tare_call_leave(call.token, call.stamped) : (void)0)

// A call that is summed up needs only the operations that have a serial number or move data.
IN_WRAPPER bool is_wanted(const struct call *call, uint8_t kind) {
    const bool is_only_traced = kind == TARE_ISEND_COMPLETE || kind == TARE_IRECV_REQUEST ||
                                kind == TARE_COLLECTIVE_BEGIN || kind == TARE_WINDOW_COLLECTIVE_BEGIN ||
                                (kind >= TARE_GROUP_SYNC && kind <= TARE_WAIT_ON_VALUE) ||
                                (kind >= TARE_TRANSFER_DONE && kind <= TARE_TRANSFER_DONE_REMOTELY);
    return call->token && !(is_only_traced && tare_is_summed(call->token));
}

IN_WRAPPER void before(const struct call *call, struct tare_operation operation) {
    if (is_wanted(call, operation.kind))
        tare_operate(&operation);
}

// The first of these dates the end of the call.
IN_WRAPPER void after(struct call *call, struct tare_operation operation) {
    if (!is_wanted(call, operation.kind))
        return;
    const bool is_first = !call->stamped;
    call->stamped = true;
    tare_operate_in_parts(TARE_PARTS_OF(operation), is_first);
}

// For a signal, which is sent before the call and awaited after it.
static inline void at_its_time(struct call *call, struct tare_operation signal) {
    if (signal.kind == TARE_SIGNAL)
        before(call, signal);
    else
        after(call, signal);
}

IN_WRAPPER void enter_with(struct call *call, struct tare_operation operation) {
    const bool may_wait = operation.kind == TARE_WINDOW_COLLECTIVE_BEGIN;
    if (may_wait && has_polled)
        end_polling();
    call->token = tare_call_enter(call->region);
    before(call, operation);
    if (may_wait)
        note_call_site(call);
}

// Whether the call's operations reach the trace.
static inline bool is_traced(const struct call *call) {
    return (intptr_t)call->token > 0;
}

extern struct tare_binding wrappers[];
extern const size_t wrapper_count;

// Another tool that has taken the first names keeps them, and reaches the wrappers by the second.
void bind_wrappers(const char *library);
