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

// In a tight loop the clock would cost more than the poll, so few are timed once they prove frequent. A long
// stretch among the others may have been a poll or work. It counts as work, and then all are timed for so
// many times its length. Among failures, one that an interrupt could have made is no such surprise.
enum { PATIENCE_POLLS = 100000, UNTIMED_POLLS = 31, TIMED_AFTER_SURPRISE = 30 };

struct usage {
    uint64_t time, cpu_nanoseconds;
    long sleeps, preemptions;
    uint32_t awake; // readings in a row that have found no new sleep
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
    uint64_t gap, length;               // before the last timed poll, and of it
    uint64_t timed_polls, timed_until;
    bool has_untimed;
} streak;

TARE_THREAD_LOCAL uint32_t untimed_polls;

bool has_polled;

static uint64_t less(uint64_t from, uint64_t amount) {
    return from > amount ? from - amount : 0;
}

static struct usage read_usage(const struct usage *last, uint64_t now) {
    struct timespec cpu = {0};
    struct rusage usage = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    getrusage(RUSAGE_THREAD, &usage);
    return (struct usage){now, (uint64_t)cpu.tv_sec * 1000000000 + (uint64_t)cpu.tv_nsec, usage.ru_nvcsw,
                          usage.ru_nivcsw, usage.ru_nvcsw == last->sleeps ? last->awake + 1 : 0};
}

// Then a short pause is taken for work without asking.
static bool never_sleeps(const struct streak *own) {
    enum { AWAKE_READINGS = 200 };
    return own->usage.awake > AWAKE_READINGS;
}

// Decides how much of the long gaps was work. Interrupts make some, so they may add up to an eighth.
static void judge_pauses(struct streak *own, uint64_t now, bool reads_usage) {
    uint64_t busy = own->paused, allowed = own->spinning / 8, asleep = 0;
    if (reads_usage) {
        const struct usage last = own->usage;
        own->usage = read_usage(&last, now);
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

// Moves the streak's end past them. They are taken to have been like the last timed one.
static void add_untimed_polls(struct streak *own, uint64_t now) {
    const uint64_t count = UNTIMED_POLLS - untimed_polls, pace = own->gap + own->length + 1;
    uint64_t ticks = less(now, own->end);
    if (ticks > count * pace + 4 * own->tight) {
        if (untimed_polls || ticks > 2 * own->stall)
            own->timed_until = now + TIMED_AFTER_SURPRISE * (ticks - count * pace);
        ticks = count * pace;
    }
    own->end += ticks;
    own->spinning += ticks;
    own->in_polls += ticks * own->length / pace;
    own->failures += count;
    own->has_untimed = false;
    untimed_polls = 0;
}

void begin_timed_poll(struct call *call) {
    struct streak *own = &streak;
    const uint64_t now = call->poll_start = tare_call_time();
    if (own->has_untimed)
        add_untimed_polls(own, now);
    else
        own->gap = now - own->end;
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
        if (now - own->usage.time > (never_sleeps(own) ? own->window : RECENT / TIGHT * own->tight))
            own->usage = read_usage(&own->usage, now);
    }
    own->region = call->region;
    own->end = now;
    own->in_polls += ticks;
    own->spinning += ticks;
    own->stalled += ticks > own->stall ? ticks : 0;
    own->failures++;
    own->length = ticks;
    tare_call_count(call->region);
    if (own->gap + ticks <= own->tight && ++own->timed_polls > PATIENCE_POLLS && now > own->timed_until &&
        !tare_times_every_call()) {
        own->has_untimed = true;
        untimed_polls = UNTIMED_POLLS;
    }
}

// Returns when the call that succeeded is to begin.
static uint64_t end_streak(struct streak *own, uint64_t now) {
    judge_pauses(own, now, own->paused > (never_sleeps(own) ? own->window : 2 * own->stall));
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

void end_timed_poll(struct call *call, bool succeeded) {
    if (!call->poll_start)
        begin_timed_poll(call);
    if (succeeded)
        note_success(&streak, call);
    else
        note_failure(&streak, call);
}

void end_polling(void) {
    struct streak *own = &streak;
    if (!own->end)
        return;
    if (own->has_untimed) {
        const uint64_t timed_until = own->timed_until; // what follows the last poll is no poll
        add_untimed_polls(own, tare_call_time());
        own->timed_until = timed_until;
    }
    judge_pauses(own, own->end, false);
    report(own, own->end, tare_last_event_time() <= own->start);
    own->end = 0;
}
