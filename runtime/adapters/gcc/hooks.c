// The two calls that -finstrument-functions puts into each function. They do what the plugin's probes do in
// line. The exit hook is handed no token, so the thread keeps those of its timed calls.
#include "adapters/gcc/functions.h"
#include "record/probe.h"
#include "record/thread.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
TARE_EXPORT void __cyg_profile_func_enter(void *function, void *call_site);
TARE_EXPORT void __cyg_profile_func_exit(void *function, void *call_site);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// The stack pointer cannot tell the exits of a recursion apart: the exit hook may be tail-called.
static inline struct tare_hooked_call *timed_like(struct tare_thread *thread, const void *function,
                                                  const void *call_site) {
    struct tare_hooked_call *top = &thread->hooked[thread->hooked_count];
    return top->function == function && top->call_site == call_site ? top : NULL;
}

static inline void note_untimed(struct tare_thread *thread, const void *function, const void *call_site) {
    struct tare_hooked_call *timed = thread ? timed_like(thread, function, call_site) : NULL;
    if (timed && !thread->busy)
        timed->untimed_inside++;
}

static inline void leave_innermost(struct tare_thread *thread) {
    const uintptr_t token = thread->hooked[thread->hooked_count].token;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->hooked_count--;
    tare_leave(token);
}

// A long jump runs no exit hooks. Calls that share a stack pointer are alive only if one is inlined into the
// other: then they have the same call site, and hooks at different addresses.
static void leave_dead_calls(struct tare_thread *thread, const void *call_site,
                             const struct tare_stack *stack) {
    for (uint32_t i = thread->hooked_count; i && thread->hooked[i].stack_pointer <= stack->stack_pointer;
         i--) {
        const struct tare_hooked_call *call = &thread->hooked[i];
        if (call->stack_pointer < stack->stack_pointer || call->call_site != call_site ||
            call->hook == stack->address)
            while (thread->hooked_count >= i)
                leave_innermost(thread);
    }
}

// Nobody tells where a long jump lands. One has left a probe if the stack is back above that probe.
static void notice_jump(const struct tare_thread *thread, const struct tare_stack *stack) {
    stack_t alternate;
    if (thread->busy && thread->busy <= stack->stack_pointer && sigaltstack(NULL, &alternate) == 0 &&
        !(alternate.ss_flags & SS_ONSTACK))
        tare_unwound_to(stack->stack_pointer, stack->address);
}

static inline struct tare_probe *probe_of(const struct tare_module *module) {
    return (void *)((intptr_t)module->spare + tare_cells[module->number]);
}

// `known` has a probe that has run out, or is NULL if the cache did not hold the function.
__attribute__((noinline)) static void enter_slowly(const void *function, const void *call_site,
                                                   struct tare_hooked_function *known,
                                                   struct tare_probe *probe) {
    const struct tare_stack stack = TARE_CALLER_STACK();
    if (tare_self)
        notice_jump(tare_self, &stack);
    if (!known && (known = tare_meet_function(function)) &&
        --(probe = probe_of(&known->module))->countdown >= 0) {
        note_untimed(tare_self, function, call_site);
        return;
    }
    if (tare_self && !tare_self->busy)
        leave_dead_calls(tare_self, call_site, &stack);
    const uintptr_t token = known ? tare_enter_for(probe, &known->module, function, &stack) : 0;
    struct tare_thread *thread = tare_self;
    if (token && thread->hooked_count + 1 < TARE_MAX_DEPTH && tare_prepare_hooked_calls(thread) &&
        tare_claim(thread, stack.stack_pointer)) {
        thread->hooked[++thread->hooked_count] =
            (struct tare_hooked_call){function, call_site, stack.address, stack.stack_pointer, token, 0};
        tare_release(thread);
        return;
    }
    if (token)
        tare_leave(token);
    note_untimed(thread, function, call_site);
}

TARE_COUNTING_CODE void __cyg_profile_func_enter(void *function, void *call_site) {
    struct tare_hooked_function *_Atomic *line = tare_hook_cache_line(function), *known = line[0];
    if (__builtin_expect(known && known->address != function, 0) && (known = line[1]) &&
        known->address != function)
        known = NULL;
    struct tare_probe *probe = known ? probe_of(&known->module) : NULL;
    if (__builtin_expect(known && --probe->countdown >= 0, 1))
        note_untimed(tare_self, function, call_site);
    else
        enter_slowly(function, call_site, known, probe); // a tail call, so that it sees the function's stack
}

__attribute__((noinline)) static void exit_slowly(struct tare_thread *thread, const void *function,
                                                  const void *call_site, uintptr_t stack_pointer) {
    struct tare_hooked_call *timed;
    while (!(timed = timed_like(thread, function, call_site))) {
        if (!thread->hooked_count || thread->hooked[thread->hooked_count].stack_pointer >= stack_pointer)
            return;
        leave_innermost(thread);
    }
    if (timed->untimed_inside)
        timed->untimed_inside--;
    else
        leave_innermost(thread);
}

TARE_COUNTING_CODE void __cyg_profile_func_exit(void *function, void *call_site) {
    struct tare_thread *thread = tare_self;
    const uintptr_t stack_pointer = (uintptr_t)__builtin_dwarf_cfa();
    if (!thread)
        return;
    // The empty first entry has stack pointer 0, which wraps around and is never below.
    const struct tare_hooked_call *top = &thread->hooked[thread->hooked_count];
    if (__builtin_expect(top->function == function || top->stack_pointer - 1 < stack_pointer - 1, 0) &&
        !thread->busy)
        exit_slowly(thread, function, call_site, stack_pointer);
}
