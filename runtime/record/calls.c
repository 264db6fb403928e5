// The regions of adapters.
#include "record/calls.h"
#include "record/run.h"
#include "record/sample/frames.h"
#include "record/sample/sampler.h"
#include "record/settings.h"
#include "record/slots.h"
#include "record/sums.h"

bool tare_is_measuring(void) {
    return tare_settings.mode != TARE_MODE_OFF;
}

void tare_note_incident(enum tare_incident incident, uint64_t count) {
    tare_count_incident(incident, count);
}

void tare_note_gap(enum tare_incident incident) {
    __atomic_store_n(&tare_process->incidents[incident], 1, __ATOMIC_RELAXED);
}

void tare_note_library(uint32_t kind, const void *address) {
    if (kind == TARE_REGION_OPENMP)
        tare_openmp_code = (uintptr_t)address;
    tare_library_of_kind[kind] = (uintptr_t)address;
}

bool tare_is_recording(void) {
    return is_free(tare_self) && !tare_paused;
}

bool tare_may_operate(void) {
    return is_free(tare_self);
}

uint64_t tare_call_time(void) {
    return tare_now();
}

uint64_t tare_ticks_in(uint64_t nanoseconds) {
    return tare_ticks(nanoseconds);
}

// `time` is the high bits of the event.
__attribute__((always_inline)) static inline uintptr_t push_entered(struct tare_thread *thread,
                                                                    struct tare_frame frame, uint32_t time) {
    tare_put_event(thread, time | (TARE_CODE_ENTER + frame.region));
    frame.start = thread->last_time - thread->own_ticks;
    thread->top[1] = frame;
    return tare_frame_token(++thread->top);
}

// For a thread that counts some calls, any of which may be open. Returns 0 if that takes a walk of the stack.
__attribute__((always_inline)) static inline uintptr_t
enter_under_known_callers(const struct tare_call *call, const struct tare_stack *stack, bool lasts) {
    struct tare_thread *thread = tare_self;
    if (!claim_to_hurry(thread, stack->stack_pointer))
        return 0;
    const uint32_t region = call->region - 1;
    struct tare_path callers;
    uintptr_t token = 0;
    if (is_plain_enter(thread, region, stack->stack_pointer) &&
        tare_recall_callers(thread, stack, TARE_NONE, &callers)) {
        struct tare_frame frame = frame_for(thread->top, region, stack->stack_pointer, lasts);
        if (callers.length) {
            tare_put_time(thread, tare_cycles());
            tare_record_callers(thread, frame.key, &callers);
            frame.depth += (uint16_t)callers.length;
        }
        token = push_entered(thread, frame, callers.length ? 0 : tare_step_time(thread));
    }
    tare_release(thread);
    return token;
}

uintptr_t tare_enter_in_visit(struct tare_call *call, const struct tare_stack *stack, bool lasts,
                              uint64_t since, bool must_sum) {
    const int saved_errno = errno;
    struct tare_thread *thread = tare_thread();
    uintptr_t token = 0;
    if (is_free(thread) && !tare_paused) {
        struct tare_visit visit;
        struct tare_path callers;
        callers.length = 0;
        tare_visit_begin_at(&visit, thread, since);
        const uint32_t region = region_of(call);
        tare_record_dead_frames(&visit, stack->stack_pointer);
        if (since)
            tare_claim_samples(since);
        if (thread->has_untimed_callers)
            tare_find_callers(thread, *stack, TARE_NONE, &callers);
        struct tare_frame frame = frame_for(thread->top, region, stack->stack_pointer, lasts);
        if (region != TARE_NONE && (must_sum || (call->may_be_summed && !lasts)))
            token = tare_sum_in_visit(&visit, frame, &callers, must_sum);
        frame.is_summed = must_sum; // for want of room, it is traced without its operations
        if (region != TARE_NONE && !token && tare_record_enter(&visit, frame, &callers))
            token = tare_frame_token(thread->top) | (must_sum ? SUMMED : 0);
        if (thread->sums.has_time)
            tare_visit_end(&visit);
        else
            tare_visit_close(&visit);
    }
    errno = saved_errno;
    return token;
}

__attribute__((noinline)) static uintptr_t enter_slowly(struct tare_call *call, uintptr_t address,
                                                        uintptr_t stack_pointer, uintptr_t frame_pointer,
                                                        bool lasts, uint64_t since) {
    const struct tare_stack stack = {
        .address = address, .stack_pointer = stack_pointer, .frame_pointer = frame_pointer};
    const uintptr_t token = since ? 0 : enter_under_known_callers(call, &stack, lasts);
    return token ? token : tare_enter_in_visit(call, &stack, lasts, since, false);
}

// The stack is only read where it is needed, and travels in registers.
#define ENTER_SLOWLY(call, lasts, since)                                                                     \
    enter_slowly(call, TARE_CALLER_STACK().address, TARE_CALLER_STACK().stack_pointer,                       \
                 TARE_CALLER_STACK().frame_pointer, lasts, since)

// Returns 0 if it takes more than the clock.
__attribute__((always_inline)) static inline uintptr_t
enter_quickly(const struct tare_call *call, uintptr_t stack_pointer, bool lasts, bool stamped) {
    struct tare_thread *thread = tare_self;
    if (!claim_to_hurry(thread, stack_pointer))
        return 0;
    const uint32_t region = call->region - 1;
    uintptr_t token = 0;
    if (__builtin_expect(!thread->has_untimed_callers && is_plain_enter(thread, region, stack_pointer), 1))
        token = push_entered(thread, frame_for(thread->top, region, stack_pointer, lasts),
                             stamped ? 0 : tare_step_time(thread));
    tare_release(thread);
    return token;
}

// Pays for an enter and a leave.
static inline bool has_credit(const struct tare_call *call) {
    return !call->may_be_summed || !tare_self || (tare_self->windows.credit -= 2) >= 0;
}

#define ENTER_ON_CREDIT(call, since)                                                                         \
    tare_enter_on_credit(call, TARE_CALLER_STACK().address, TARE_CALLER_STACK().stack_pointer,               \
                         TARE_CALLER_STACK().frame_pointer, since)

uintptr_t tare_call_enter(struct tare_call *call) {
    if (!has_credit(call))
        return ENTER_ON_CREDIT(call, 0);
    const uintptr_t token = enter_quickly(call, (uintptr_t)__builtin_dwarf_cfa(), false, false);
    return token ? token : ENTER_SLOWLY(call, false, 0);
}

uintptr_t tare_construct_enter(struct tare_call *call, bool stamped) {
    has_credit(call); // its team decides
    const uintptr_t token = enter_quickly(call, (uintptr_t)__builtin_dwarf_cfa(), true, stamped);
    return token ? token : ENTER_SLOWLY(call, true, 0);
}

uintptr_t tare_call_enter_since(struct tare_call *call, uint64_t time) {
    return has_credit(call) ? ENTER_SLOWLY(call, false, time) : ENTER_ON_CREDIT(call, time);
}

void tare_stamp_at(uint64_t time) {
    struct tare_thread *thread = tare_self;
    if (claim_to_sum(thread)) {
        tare_sum_time(thread, time ? time : tare_now(), time ? 0 : thread->sums.cost);
        tare_release(thread);
    } else if (claim_to_hurry(thread, (uintptr_t)__builtin_dwarf_cfa())) {
        tare_put_time(thread, time ? time : tare_cycles());
        tare_release(thread);
    } else if (is_free(thread)) {
        IN_VISIT_AT(thread, time, tare_record_time(&visit));
    }
}

__attribute__((noinline)) static void leave_slowly(uintptr_t token, bool stamped) {
    struct tare_thread *thread = tare_self;
    if (!is_free(thread))
        return;
    if (!stamped || tare_frame_token(thread->top) != token) {
        tare_leave(token);
        return;
    }
    make_room(thread);
    tare_claim(thread, (uintptr_t)&thread);
    tare_record_pop(thread, thread->last_time - thread->own_ticks);
    tare_release(thread);
}

// False if it takes more than the clock.
static inline bool leave_quickly(uintptr_t token, bool stamped) {
    struct tare_thread *thread = tare_self;
    if (!claim_to_hurry(thread, (uintptr_t)__builtin_dwarf_cfa()))
        return false;
    struct tare_frame *top = thread->top;
    const bool is_plain = tare_frame_token(top) == token;
    if (__builtin_expect(is_plain, 1)) {
        const uint32_t time = stamped ? 0 : tare_step_time(thread);
        thread->top = top - 1;
        tare_put_event(thread, time | TARE_CODE_LEAVE);
        top[-1].children += thread->last_time - thread->own_ticks - top->start;
        if (top[-1].kind == TARE_FRAME_BRACKET)
            tare_record_callers_left(thread);
    }
    tare_release(thread);
    return is_plain;
}

void tare_call_leave(uintptr_t token, bool stamped) {
    if (token && !(tare_is_summed(token) ? tare_leave_summed(token, stamped) : leave_quickly(token, stamped)))
        leave_slowly(token & ~SUMMED, stamped);
}

void tare_own_work_begin(void) {
    struct tare_thread *thread = tare_self;
    if (!is_free(thread))
        return;
    tare_visit_begin(&thread->own_work, thread);
    thread->busy = (uintptr_t)__builtin_frame_address(0);
    tare_visit_weigh(&thread->own_work);
}

void tare_own_work_end(void) {
    struct tare_thread *thread = tare_self;
    if (!thread || !thread->own_work.thread)
        return;
    tare_visit_end(&thread->own_work);
    thread->own_work.thread = NULL;
}

uint64_t tare_last_event_time(void) {
    return tare_self ? tare_self->last_time : 0;
}
