// What generated code calls.
#include "record/probe.h"
#include "record/buffer.h"
#include "record/clock.h"
#include "record/run.h"
#include "record/sample/sampler.h"
#include "record/settings.h"
#include "record/sites.h"
#include "record/slots.h"
#include "record/stack.h"

#include <errno.h>

#define FOREVER ((uint64_t)1 << 54)

struct call {
    struct tare_probe *probe;
    struct tare_module *module;
    uint32_t index;
    intptr_t *cell;
    const void *function;
    uintptr_t key; // of a twin; 0 for a probe in line
    struct tare_stack stack;
    uintptr_t token;
};

static struct tare_site *new_site(struct tare_thread *thread, const struct call *call,
                                  const struct tare_unit *unit) {
    struct tare_site *site = tare_arena_take(&thread->arena, sizeof *site);
    if (!site)
        return NULL;
    const struct tare_table_parts parts = tare_table_parts(unit->table);
    const uint32_t local = parts.probes[call->index];
    tare_lacks_probes = false;
    site->probe = call->probe;
    site->region = local == TARE_NONE ? TARE_NONE : unit->regions[local];
    site->is_loop = local != TARE_NONE && parts.regions[local].kind == TARE_REGION_LOOP;
    site->counted = site->region == TARE_NONE;
    site->stride = 1;
    const struct tare_function *known = call->function ? tare_function_at((uintptr_t)call->function) : NULL;
    if (call->function && (!known || known->unit != unit))
        tare_define_function(call->function, unit, site->region);
    call->probe->reserved[TARE_PROBE_SITE] = (uintptr_t)site;
    if (tare_settings.mode == TARE_MODE_FULL && site->region < TARE_NEAR_REGIONS && !site->is_loop)
        call->probe->reserved[TARE_PROBE_FAST_CODE] = TARE_CODE_ENTER + site->region;
    return site;
}

// The probe's first call on this thread. Moves `call->probe` out of the spare block, and lets the call pass
// itself if it returns NULL.
static struct tare_site *meet(struct tare_thread *thread, struct call *call) {
    static bool warned;
    if (call->module->version != TARE_ABI_VERSION) {
        if (!warned)
            tare_say("part of this program was compiled by another version of Tare and is not measured; "
                     "rebuild it");
        warned = true;
        tare_grant(call->probe, FOREVER, call->key);
        return NULL;
    }
    sigset_t signals;
    tare_lock(&signals);
    const struct tare_attachment *attachment = tare_slots_attach(thread, call->module, call->cell);
    struct tare_site *site = NULL;
    if (!attachment) {
        tare_report_loss(TARE_LOST_UNITS, 1);
        tare_grant(call->probe, 0, call->key);
    } else if (tare_paused || !attachment->is_saved) {
        tare_grant((tare_paused ? attachment->idle : attachment->block) + call->index, FOREVER, call->key);
    } else {
        call->probe = attachment->block + call->index;
        site = call->probe->reserved[TARE_PROBE_SITE] ? (void *)call->probe->reserved[TARE_PROBE_SITE]
                                                      : new_site(thread, call, attachment->unit);
        if (!site)
            tare_grant(call->probe, 0, call->key);
    }
    tare_unlock(&signals);
    return site;
}

static uintptr_t time_call(struct tare_visit *visit, const struct call *call, struct tare_site *site) {
    struct tare_thread *thread = visit->thread;
    const uintptr_t stack_pointer = call->stack.stack_pointer;
    tare_grant(call->probe, 0, call->key);
    if (thread->top >= thread->deepest && !thread->calibrating) {
        tare_count_incident(TARE_TOO_DEEP, 1);
        return 0;
    }
    struct tare_path callers;
    callers.length = 0;
    if (thread->has_counted && !thread->calibrating)
        tare_find_callers(thread, call->stack, call->function ? site->region : TARE_NONE, &callers);
    if (!call->function && callers.length && callers.regions[callers.length - 1] == site->region)
        callers.length--;
    const struct tare_frame frame = {.key = call->key ? call->key : stack_pointer,
                                     .floor = stack_pointer + !call->key,
                                     .region = site->region,
                                     .kind = call->key       ? TARE_FRAME_TWIN
                                             : site->is_loop ? TARE_FRAME_LOOP
                                                             : TARE_FRAME_INLINE,
                                     .site = thread->calibrating ? NULL : site};
    return tare_record_enter(visit, frame, &callers) ? tare_frame_token(thread->top) : 0;
}

static uintptr_t decide(struct call *call) {
    struct tare_site *site =
        tare_is_unnoticed_child() ? NULL : (void *)call->probe->reserved[TARE_PROBE_SITE];
    struct tare_thread *thread = tare_thread();
    if (!thread) {
        tare_grant(call->probe, 0, call->key);
        return 0;
    }
    if (thread->busy || !thread->recording) {
        if (site || meet(thread, call))
            tare_grant(call->probe, thread->recording ? 0 : FOREVER, call->key);
        tare_count_incident(TARE_REENTERED, thread->recording);
        return 0;
    }
    struct tare_visit visit;
    tare_visit_begin(&visit, thread);
    if (!site) {
        tare_visit_weigh(&visit);
        site = meet(thread, call);
    }
    const uintptr_t key = call->key ? call->key : call->stack.stack_pointer;
    if (!thread->calibrating)
        tare_record_dead_frames(&visit, key + (call->key != 0));
    const bool counted = !site || site->counted;
    const uintptr_t token = !site     ? 0
                            : counted ? tare_site_check(&visit, site, key, call->key)
                                      : time_call(&visit, call, site);
    if (counted || !token)
        tare_visit_end(&visit);
    else
        tare_visit_close(&visit);
    return token;
}

__attribute__((noinline)) static void decide_keeping_errno(void *call) {
    const int saved_errno = errno;
    ((struct call *)call)->token = decide(call);
    errno = saved_errno;
}

__attribute__((always_inline)) static inline uintptr_t enter(struct call *call) {
    tare_with_room(decide_keeping_errno, call);
    return call->token;
}

// The fast paths jump to these, so that they see the stack as generated code left it.
__attribute__((noinline)) static uintptr_t enter_slowly(struct tare_probe *probe, uintptr_t frame,
                                                        struct tare_module *module, uint32_t index,
                                                        intptr_t *cell, const void *function) {
    return enter(&(struct call){probe, module, index, cell, function, frame, TARE_CALLER_STACK(), 0});
}

__attribute__((noinline)) static uintptr_t enter_inline_slowly(struct tare_probe *probe,
                                                               struct tare_module *module, uint32_t index,
                                                               intptr_t *cell, const void *function) {
    return enter(&(struct call){probe, module, index, cell, function, 0, TARE_CALLER_STACK(), 0});
}

static void leave_frame(struct tare_visit *visit, uintptr_t token) {
    struct tare_thread *thread = visit->thread;
    const uintptr_t depth = token >> 48;
    // After a switch of fibers the frame may be long closed.
    if (depth > thread->top->depth || tare_frame_token(&thread->frames[depth]) != token ||
        thread->frames[depth].kind == TARE_FRAME_BRACKET)
        return;
    while (thread->top->depth > depth)
        tare_record_abandoned(visit);
    if (tare_settings.mode != TARE_MODE_FULL)
        tare_site_judge(visit);
    tare_record_leave(visit);
}

struct exit {
    uintptr_t token;
    struct tare_stack stack;
};

__attribute__((noinline)) static void leave_in_visit(void *argument) {
    const struct exit *exit = argument;
    const int saved_errno = errno;
    struct tare_thread *thread = tare_thread();
    if (thread && thread->recording && !thread->busy) {
        struct tare_visit visit;
        tare_visit_begin(&visit, thread);
        if (exit->token >> 48 >= TARE_MAX_DEPTH) {
            tare_site_end_check(&visit, exit->token, &exit->stack);
            tare_visit_end(&visit);
        } else {
            leave_frame(&visit, exit->token);
            tare_visit_close(&visit);
        }
    }
    errno = saved_errno;
}

__attribute__((noinline)) static void leave_slowly(uintptr_t token) {
    if (tare_self)
        tare_with_room(leave_in_visit, &(struct exit){token, TARE_CALLER_STACK()});
}

// Claims the thread if the answer is yes.
static inline bool may_enter_fast(struct tare_thread *thread, const struct tare_probe *probe, uintptr_t key,
                                  bool is_twin) {
    if (!probe->reserved[TARE_PROBE_FAST_CODE] || !thread || !tare_claim(thread, key))
        return false;
    if (__builtin_expect(thread->cursor < thread->fast_limit && thread->top->key >= key + is_twin &&
                             thread->top < thread->deepest,
                         1))
        return true;
    tare_release(thread);
    return false;
}

// Only `full` mode comes here, so frames need no more than is set below.
static inline uintptr_t enter_fast(struct tare_thread *thread, struct tare_probe *probe, uintptr_t key,
                                   bool is_twin) {
    const uint32_t code = (uint32_t)probe->reserved[TARE_PROBE_FAST_CODE];
    probe->countdown = is_twin;
    probe->granted++;
    tare_put_now(thread, code);
    struct tare_frame *top = thread->top + 1;
    top->key = key;
    top->region = code - TARE_CODE_ENTER;
    top->kind = is_twin ? TARE_FRAME_TWIN : TARE_FRAME_INLINE;
    top->depth = (uint16_t)(top[-1].depth + 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->top = top;
    const uintptr_t token = tare_frame_token(top);
    tare_release(thread);
    return token;
}

__attribute__((always_inline)) static inline uintptr_t enter_twin(struct tare_probe *probe, uintptr_t frame,
                                                                  struct tare_module *module, uint32_t index,
                                                                  intptr_t *cell, const void *function) {
    struct tare_thread *thread = tare_self;
    return may_enter_fast(thread, probe, frame, true)
               ? enter_fast(thread, probe, frame, true)
               : enter_slowly(probe, frame, module, index, cell, function);
}

uintptr_t tare_enter(struct tare_probe *probe, uintptr_t frame, struct tare_module *module, uint32_t index,
                     intptr_t *cell, const void *function) {
    return enter_twin(probe, frame, module, index, cell, function);
}

uintptr_t tare_enter_inline(struct tare_probe *probe, struct tare_module *module, uint32_t index,
                            intptr_t *cell, const void *function) {
    struct tare_thread *thread = tare_self;
    const uintptr_t key = (uintptr_t)__builtin_dwarf_cfa();
    return may_enter_fast(thread, probe, key, false)
               ? enter_fast(thread, probe, key, false)
               : enter_inline_slowly(probe, module, index, cell, function);
}

uintptr_t tare_enter_for(struct tare_probe *probe, struct tare_module *module, const void *function,
                         const struct tare_stack *stack) {
    struct tare_thread *thread = tare_self;
    return may_enter_fast(thread, probe, stack->stack_pointer, false)
               ? enter_fast(thread, probe, stack->stack_pointer, false)
               : enter(&(struct call){probe, module, 0, NULL, function, 0, *stack, 0});
}

__attribute__((always_inline)) static inline void leave(uintptr_t token) {
    struct tare_thread *thread = tare_self;
    if (thread && tare_claim(thread, token << 16 >> 16)) {
        struct tare_frame *top = thread->top;
        if (__builtin_expect(thread->cursor < thread->fast_limit && tare_frame_token(top) == token, 1)) {
            thread->top = top - 1;
            tare_put_now(thread, TARE_CODE_LEAVE);
            tare_release(thread);
            return;
        }
        tare_release(thread);
    }
    leave_slowly(token);
}

void tare_leave(uintptr_t token) {
    leave(token);
}

uint64_t tare_twin(uint64_t first, uint64_t second, uint64_t third, uint64_t fourth,
                   const struct tare_twinned *twinned, intptr_t *cell) {
    struct tare_module *module = twinned->module;
    const intptr_t block =
        cell ? __atomic_load_n(cell, __ATOMIC_RELAXED) : (intptr_t)module->spare + tare_distance_of(module);
    const uintptr_t token = enter_twin((struct tare_probe *)block + twinned->index,
                                       (uintptr_t)__builtin_dwarf_cfa() - sizeof token, module,
                                       (uint32_t)twinned->index, cell, twinned->function);
    if (!token)
        return twinned->function(first, second, third,
                                 fourth); // a jump, since a chain of tail calls may have no end
    const uint64_t result = twinned->function(first, second, third, fourth);
    leave(token);
    return result;
}

// A signal handler has jumped out of a probe. The stream keeps its whole records.
static void recover_from_interruption(struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    thread->cursor = (uint32_t *)((*thread->written - thread->bias) * sizeof *thread->cursor);
    tare_forget_operations(thread);
    while (thread->top->kind == TARE_FRAME_BRACKET)
        thread->top--;
    tare_record_note(visit, TARE_CODE_CLOSE_TO, &(uint32_t){thread->top->depth}, sizeof(uint32_t));
}

__attribute__((noinline)) static void close_unwound_frames(void *argument) {
    const struct tare_stack *landing = argument;
    const int saved_errno = errno;
    struct tare_thread *thread = tare_thread();
    if (thread && thread->recording) {
        const bool interrupted = thread->busy;
        struct tare_visit visit;
        tare_visit_begin(&visit, thread);
        if (interrupted)
            recover_from_interruption(&visit);
        tare_record_dead_frames(&visit, landing->stack_pointer);
        // Regions that were inlined into the function that we landed in share its stack pointer.
        while (thread->top->kind == TARE_FRAME_INLINE && thread->top->key == landing->stack_pointer &&
               !tare_is_inside(landing->address, thread->top->region))
            tare_record_abandoned(&visit);
        tare_visit_end(&visit);
    }
    errno = saved_errno;
}

void tare_unwound_to(uintptr_t stack_pointer, uintptr_t address) {
    const struct tare_thread *thread = tare_self;
    if (thread && (thread->busy ? thread->busy : thread->top->key) <= stack_pointer)
        tare_with_room(close_unwound_frames,
                       &(struct tare_stack){.address = address, .stack_pointer = stack_pointer});
}

void tare_unwound(void) {
    tare_unwound_to((uintptr_t)__builtin_dwarf_cfa(), (uintptr_t)__builtin_return_address(0));
}
