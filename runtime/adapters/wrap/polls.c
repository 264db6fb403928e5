// Failed polls are too many to record, so this adds up the time that the thread is idle in them and between
// them: where it comes straight back, or sleeps. A loop that does nothing else becomes one long call, which
// begins with the first failure. Otherwise TARE_POLLED tells the idle time about once a millisecond.
#include "adapters/wrap/call.h"

#include <sys/resource.h>
#include <time.h>

enum {               // nanoseconds
    TIGHT = 1000,    // between two polls: a loop or a wrapper, and no work
    SWITCH = 20000,  // of CPU time, to leave the CPU and come back
    RECENT = 200000, // a reading of the thread's usage, which takes two system calls
    WINDOW = 1000000,
    LONGEST = 1000000000, // that goes unreported, in case the program hangs
};

struct usage {
    uint64_t time, cpu_nanoseconds;
    long sleeps, preemptions;
};

static _Thread_local struct streak {
    struct tare_call *region;
    uint64_t tight, stall, window; // in ticks, like all that follows
    uint64_t start, end;           // of what has not been reported; `end` is 0 outside a streak
    uint64_t idle, in_polls;
    bool has_worked;
    struct usage usage;
    uint64_t spinning, paused, stalled; // since `usage`: polls and short gaps; long gaps; long polls
    uint64_t failures, unplaced;        // that the profile has not been told of
} streak;

bool has_polled;

static uint64_t less(uint64_t from, uint64_t amount) {
    return from > amount ? from - amount : 0;
}

static struct usage read_usage(uint64_t now) {
    struct timespec cpu = {0};
    struct rusage usage = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    getrusage(RUSAGE_THREAD, &usage);
    return (struct usage){now, (uint64_t)cpu.tv_sec * 1000000000 + (uint64_t)cpu.tv_nsec, usage.ru_nvcsw,
                          usage.ru_nivcsw};
}

// Decides how much of the long gaps was work. Interrupts make some, so they may add up to an eighth.
static void judge_pauses(struct streak *own, uint64_t now, bool reads_usage) {
    uint64_t busy = own->paused, allowed = own->spinning / 8, asleep = 0;
    if (reads_usage) {
        const struct usage last = own->usage;
        own->usage = read_usage(now);
        const uint64_t cpu = own->usage.cpu_nanoseconds - last.cpu_nanoseconds,
                       on_cpu = cpu / WINDOW * own->window + tare_ticks_in(cpu % WINDOW),
                       sleeps = (uint64_t)(own->usage.sleeps - last.sleeps);
        busy = less(own->paused, less(now - last.time, on_cpu + own->stalled));
        allowed += (sleeps + (own->usage.preemptions != last.preemptions)) * tare_ticks_in(SWITCH);
        allowed += sleeps ? own->paused / 8 : 0; // a long nap leaves the caches cold
        // In a call that was recorded, it may have slept for another reason.
        if (sleeps && tare_last_event_time() <= last.time)
            asleep = own->paused - busy;
    }
    own->has_worked |= busy > allowed;
    own->idle += own->spinning + (busy > allowed ? asleep : own->paused);
    own->spinning = own->paused = own->stalled = 0;
}

static bool has_only_polled(const struct streak *own) {
    return !own->has_worked && tare_last_event_time() <= own->start;
}

// The profile puts these calls under the present call path.
static void estimate(struct streak *own, uint64_t time) {
    tare_call_estimate(own->region, own->failures, own->unplaced, time);
    own->failures = own->unplaced = 0;
}

static void report(struct streak *own, uint64_t time, bool is_where_it_polled) {
    own->unplaced += own->in_polls;
    if (own->idle > own->tight && tare_is_recording()) {
        const uint64_t nanoseconds =
            own->idle / own->window * WINDOW + own->idle % own->window * WINDOW / own->window;
        tare_stamp_at(time);
        tare_operate(&(struct tare_operation){.kind = TARE_POLLED, .scope = TARE_NONE, .id = nanoseconds});
    }
    if (own->unplaced > own->window / 2 && is_where_it_polled)
        estimate(own, time);
    own->start = time > tare_last_event_time() ? time : tare_last_event_time();
    own->idle = own->in_polls = 0;
    own->has_worked = false;
}

void begin_poll(struct call *call) {
    struct streak *own = &streak;
    const uint64_t now = call->poll_start = tare_call_time();
    if (!own->end)
        return;
    if (now - own->end <= own->tight)
        own->spinning += now - own->end;
    else
        own->paused += less(now, own->end);
    if (now - own->usage.time < own->window)
        return;
    judge_pauses(own, now, true);
    if (!has_only_polled(own) || now - own->start > LONGEST / WINDOW * own->window)
        report(own, now, true);
}

static void note_failure(struct streak *own, const struct call *call) {
    const uint64_t now = tare_call_time(), ticks = less(now, call->poll_start);
    if (!own->end) {
        if (!has_polled)
            has_polled = true;
        own->tight = tare_ticks_in(TIGHT);
        own->stall = tare_ticks_in(SWITCH);
        own->window = tare_ticks_in(WINDOW);
        own->start = call->poll_start;
        if (now - own->usage.time > RECENT / TIGHT * own->tight)
            own->usage = read_usage(now);
    }
    own->region = call->region;
    own->end = now;
    own->in_polls += ticks;
    own->spinning += ticks;
    own->stalled += ticks > own->stall ? ticks : 0;
    own->failures++;
    tare_call_count(call->region);
}

// Returns when the call that succeeded is to begin.
static uint64_t end_streak(struct streak *own, uint64_t now) {
    judge_pauses(own, now, own->paused > tare_ticks_in(2 * SWITCH));
    if (!has_only_polled(own))
        report(own, now, true);
    else if (own->in_polls > own->window / 2)
        estimate(own, own->start);
    own->end = own->idle = own->in_polls = 0;
    return own->start;
}

__attribute__((noinline)) static void note_success(struct streak *own, struct call *call) {
    call->token =
        tare_call_enter_since(call->region, own->end ? end_streak(own, call->poll_start) : call->poll_start);
    note_call_site(call);
}

void end_poll(struct call *call, bool succeeded) {
    if (succeeded)
        note_success(&streak, call);
    else
        note_failure(&streak, call);
}

void end_polling(void) {
    struct streak *own = &streak;
    if (!own->end)
        return;
    judge_pauses(own, own->end, false);
    report(own, own->end, tare_last_event_time() <= own->start);
    own->end = 0;
}
