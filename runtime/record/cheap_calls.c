// The part of adapter.h that is about calls which are counted or estimated instead of timed.
#include "record/calls.h"
#include "record/settings.h"
#include "record/sites.h"
#include "record/slots.h"

enum {
    PATIENCE_CALLS = 1000, // of a cheap call are timed on each thread
    COUNTING_CYCLES = 40,  // with its wrapper; a function's probe takes one
};

bool tare_times_every_call(void) {
    return tare_settings.mode == TARE_MODE_FULL;
}

__attribute__((noinline)) static const struct tare_module *attach(struct tare_thread *thread,
                                                                  struct tare_call *call) {
    sigset_t signals;
    const int saved_errno = errno;
    tare_lock(&signals);
    if (!call->counter)
        call->counter = tare_define_counter(call->name, call->file, call->line, call->kind);
    const bool is_attached = call->counter && tare_slots_attach(thread, call->counter, NULL);
    tare_unlock(&signals);
    errno = saved_errno;
    return is_attached ? call->counter : NULL;
}

// The slots of a call: how often it was only counted, and how often it was asked whether to time it.
static inline uint64_t *slots_of(struct tare_thread *thread, struct tare_call *call) {
    const struct tare_module *counter = call->counter;
    if (__builtin_expect(!counter || !tare_distance_of(counter), 0))
        counter = attach(thread, call);
    return counter ? (uint64_t *)((intptr_t)counter->spare + tare_distance_of(counter)) : NULL;
}

void tare_call_count(struct tare_call *call) {
    struct tare_thread *thread = tare_self;
    uint64_t *slots = thread && !tare_locked ? slots_of(thread, call) : NULL;
    if (slots)
        slots[0]++;
}

bool tare_call_is_worth_timing(struct tare_call *call) {
    struct tare_thread *thread = tare_self;
    uint64_t *slots = thread && !tare_locked && !tare_times_every_call() ? slots_of(thread, call) : NULL;
    if (!slots || slots[1]++ < PATIENCE_CALLS)
        return true;
    if (slots[1] == PATIENCE_CALLS + 1 && tare_is_recording())
        IN_VISIT(thread,
                 tare_record_note(&visit, TARE_CODE_COUNTED, &(uint32_t){region_of(call)}, sizeof(uint32_t)));
    slots[0]++;
    thread->counted_calls += COUNTING_CYCLES;
    return false;
}

bool tare_may_spend(unsigned events) {
    struct tare_thread *thread = tare_self;
    if (!tare_is_recording())
        return false;
    if (tare_times_every_call())
        return true;
    const uint64_t now = tare_now() - thread->own_ticks;
    return tare_spend(thread, now, 0) == 0 && (tare_spend(thread, now, events), true);
}

bool tare_call_is_affordable(struct tare_call *call, unsigned events) {
    enum { STRIDE = 16 }; // of the calls that read the clock to see whether a spent budget has grown again
    uint64_t *slots = tare_is_recording() ? slots_of(tare_self, call) : NULL;
    if (!slots || (tare_self->budget < 0 && slots[1] % STRIDE) || !tare_may_spend(events))
        return false;
    slots[0]--;
    return true;
}

static void record_estimate(struct tare_visit *visit, uint32_t region, uint64_t calls, uint64_t ticks,
                            struct tare_stack stack) {
    struct tare_path path;
    path.length = 0;
    if (visit->thread->has_untimed_callers)
        tare_find_callers(visit->thread, stack, TARE_NONE, &path);
    path.regions[path.length++] = region;
    if (region != TARE_NONE)
        tare_record_spot(visit, calls, ticks, &path);
}

void tare_call_estimate(struct tare_call *call, uint64_t calls, uint64_t ticks, uint64_t time) {
    if (tare_is_recording())
        IN_VISIT_AT(tare_self, time,
                    record_estimate(&visit, region_of(call), calls, ticks, TARE_CALLER_STACK()));
}
