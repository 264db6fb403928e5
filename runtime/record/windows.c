#include "record/windows.h"
#include "record/adapter.h"
#include "record/clock.h"
#include "record/counters.h"
#include "record/run.h"
#include "record/settings.h"
#include "record/thread.h"

#include <time.h>

enum {
    BURST_RECORDS = 100000,
    NANOSECONDS_PER_RECORD = 40000, // the finish then takes under 1% of the run
    LOAN = 256,
    LEAST_RECORDS = 4096, // of a window
    LEAST_NANOSECONDS = 500000,
    RECORD_BYTES = 13,
    MOST_HALVINGS = 24,
};

static uint64_t origin;

// Time servers keep this clock's pace the same on all hosts, to a millionth or better.
static uint64_t job_time(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - origin;
}

void tare_align_windows(void) {
    origin += job_time();
}

static uint64_t ticks_in(uint64_t nanoseconds) {
    return (uint64_t)((__uint128_t)nanoseconds * tare_ticks_per_second / 1000000000);
}

// The budget halves after each stretch, so the trace grows with the logarithm of the run's length.
static uint64_t records_in_stretch(void) {
    enum { USUAL = 1000000, IN_A_SMALL_LIMIT = 24, IN_A_LARGE_LIMIT = 400 };
    const uint64_t all = tare_settings.trace_limit / RECORD_BYTES / (tare_process->thread_count ?: 1);
    return all / IN_A_SMALL_LIMIT < USUAL   ? all / IN_A_SMALL_LIMIT + 1
           : all / IN_A_LARGE_LIMIT > USUAL ? all / IN_A_LARGE_LIMIT
                                            : USUAL;
}

static void open_window(struct tare_windows *own, uint64_t now, int64_t balance) {
    own->earlier_records += own->records;
    own->start = own->paid_until = now;
    own->next = own->records = 0;
    own->balance = balance;
    own->credit = LOAN;
}

// The period is a power of two, so a thread with a longer one finds all the others in a window too.
static void open_gap(struct tare_windows *own, uint64_t now, uint64_t price) {
    const uint64_t debt = -own->balance > LEAST_RECORDS ? (uint64_t)-own->balance : LEAST_RECORDS,
                   period = (uint64_t)2 << (63 - __builtin_clzll(debt * price));
    own->next = now + ticks_in(period - job_time() % period);
    own->credit = -1;
}

static void settle(struct tare_windows *own, uint64_t now) {
    const uint64_t stretch = records_in_stretch(), halvings = (own->earlier_records + own->records) / stretch;
    own->halvings = halvings < MOST_HALVINGS ? (uint32_t)halvings : MOST_HALVINGS;
    const uint64_t price = (uint64_t)NANOSECONDS_PER_RECORD << own->halvings,
                   earned = now > own->paid_until ? (now - own->paid_until) / ticks_in(price) : 0;
    const int64_t used = LOAN - own->credit,
                  most = 2 * stretch < BURST_RECORDS ? 2 * (int64_t)stretch : BURST_RECORDS;
    own->paid_until += earned * ticks_in(price);
    own->balance = (own->balance + (int64_t)earned < most ? own->balance + (int64_t)earned : most) - used;
    own->records += (uint64_t)used;
    own->credit = LOAN;
    // A window also outlasts the drift of the hosts' clocks.
    if (own->balance < 0 && own->records >= LEAST_RECORDS &&
        now - own->start > ticks_in(LEAST_NANOSECONDS) + ((now - tare_process->first.ticks) >> 20))
        open_gap(own, now, price);
}

// Only the replay of a whole trace can take the cost of reading counters out of the others' waits.
bool tare_is_in_gap(struct tare_thread *thread, uint64_t now) {
    struct tare_windows *own = &thread->windows;
    if (tare_settings.mode == TARE_MODE_FULL || tare_counter_count) {
        own->credit = INT64_MAX;
    } else if (thread->tree_state) {
        own->next = UINT64_MAX;
        own->credit = -1;
    } else if (!own->start || (own->next && now >= own->next)) {
        open_window(own, now, own->start ? 0 : BURST_RECORDS);
    } else if (!own->next && own->credit < 0) {
        settle(own, now);
    }
    return own->next;
}
