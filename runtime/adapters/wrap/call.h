// The state of one wrapped call, and the macros that generated wrappers use.
#ifndef TARE_ADAPTERS_WRAP_CALL_H
#define TARE_ADAPTERS_WRAP_CALL_H

#include "record/adapter.h"

struct call {
    struct tare_call *region;
    uintptr_t token; // 0 if it is not recorded
    bool stamped;
    uint64_t poll_start;
};

// A plain call is always timed, and a cheap one until it proves frequent. A poll is recorded once it
// succeeds. A brief one is entered by enter_with.
#define WRAP_TOKEN_plain tare_call_enter(&region)
#define WRAP_TOKEN_cheap (tare_call_is_worth_timing(&region) ? tare_call_enter(&region) : 0)
#define WRAP_TOKEN_starts WRAP_TOKEN_plain
#define WRAP_TOKEN_ends WRAP_TOKEN_plain
#define WRAP_TOKEN_polls 0
#define WRAP_TOKEN_brief 0

// The includer defines WRAP_KIND and WRAP_FILE, the region's kind and what Score-P gives as its file.
#define WRAP_REGION(name, kind, role, class) TARE_CALL_OF_CLASS(name, WRAP_FILE, kind, role, class)
#define WRAP_ENTER(name, role, class, manner)                                                                \
    static struct tare_call region = WRAP_REGION(name, WRAP_KIND, role, TARE_CLASS_##class);                 \
    struct call call = {.region = &region, .token = WRAP_TOKEN_##manner}
#define WRAP_LEAVE() (call.token ? tare_call_leave(call.token, call.stamped) : (void)0)

static inline void before(const struct call *call, struct tare_operation operation) {
    if (call->token)
        tare_operate(&operation);
}

// The first of these dates the end of the call.
static inline void after(struct call *call, struct tare_operation operation) {
    if (!call->token)
        return;
    const bool is_first = !call->stamped;
    call->stamped = true;
    tare_operate_in_parts(TARE_PARTS_OF(operation), is_first);
}

// These two save a call into the runtime each.
static inline __attribute__((always_inline)) void enter_with(struct call *call,
                                                             struct tare_operation operation) {
    call->token = tare_call_enter_in_parts(call->region, TARE_PARTS_OF(operation));
}

static inline void leave_with(struct call *call, struct tare_operation operation) {
    if (call->stamped || !call->token) {
        before(call, operation);
        return;
    }
    tare_call_leave_in_parts(call->token, TARE_PARTS_OF(operation));
    call->token = 0;
}

void begin_poll(struct call *call);
// A failed poll is only counted, and its time goes to the profile alone. One that succeeds is entered where
// the tight loop of failures began, so that the whole wait is in it.
void end_poll(struct call *call, bool succeeded);

extern struct tare_binding wrappers[];
extern const size_t wrapper_count;

// Another tool that has taken the first names keeps them, and reaches the wrappers by the second.
void bind_wrappers(const char *library);

#endif
