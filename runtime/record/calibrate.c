#include "record/calibrate.h"
#include "record/clock.h"
#include "record/settings.h"
#include "record/sites.h"

#include <string.h>

enum { ROUNDS = 5, CALLS = 64, STEPS = 4 };

static TARE_THREAD_LOCAL struct tare_probe *cell;

// A little work without a branch. Whether one is predicted depends on where the code happens to lie, and that
// would move the result by a quarter.
static inline uint64_t work(uint64_t value) {
    static TARE_THREAD_LOCAL volatile uint32_t data[2][STEPS];
#pragma GCC unroll STEPS
    for (unsigned i = 0; i < STEPS; i++)
        data[1][i] = data[0][i] + (uint32_t)value;
    return value + 1;
}

__attribute__((noinline)) static uint64_t unprobed(uint64_t value) {
    return work(value);
}

// The same function with its probe, as the plugin makes it.
static uint64_t probed(uint64_t value);
static const struct tare_twinned twinned = {.function = (__typeof__(twinned.function))(void (*)(void))probed};
static __typeof__(tare_twin) *volatile twin = tare_twin;

__attribute__((noinline)) static uint64_t probed(uint64_t value) {
    return __builtin_expect(--cell->countdown < 0, 0) ? twin(value, 0, 0, 0, &twinned, (intptr_t *)&cell)
                                                      : work(value);
}

struct round {
    int64_t ticks;
    long long counts[TARE_MAX_COUNTERS];
};

static struct round run(struct tare_thread *thread, uint64_t (*function)(uint64_t), unsigned calls,
                        bool with_counters) {
    struct round round = {0};
    long long before[TARE_MAX_COUNTERS];
    thread->cursor = thread->scratch;
    with_counters =
        with_counters && thread->counters >= 0 && tare_counter_source->read(thread->counters, before) == 0;
    const uint64_t start = tare_now() - thread->own_ticks;
    for (uint64_t value = 0; value < calls;)
        value = function(value);
    round.ticks = (int64_t)(tare_now() - thread->own_ticks - start);
    if (with_counters && tare_counter_source->read(thread->counters, round.counts) == 0)
        for (uint32_t i = 0; i < tare_counter_count; i++)
            round.counts[i] -= before[i];
    return round;
}

// Sorts, and gives the median for each of `count` things, shifted.
static uint64_t median_cost(int64_t *values, unsigned count) {
    for (int i = 1; i < ROUNDS; i++)
        for (int j = i; j > 0 && values[j] < values[j - 1]; j--) {
            const int64_t swapped = values[j];
            values[j] = values[j - 1];
            values[j - 1] = swapped;
        }
    return values[ROUNDS / 2] > 0 ? ((uint64_t)values[ROUNDS / 2] << TARE_COST_SHIFT) / count : 0;
}

static struct tare_costs measure_events(struct tare_thread *thread) {
    const unsigned calls = thread->counters >= 0 ? CALLS / 8 : CALLS;
    int64_t ticks[ROUNDS], counts[TARE_MAX_COUNTERS][ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        const struct round with = run(thread, probed, calls, true),
                           without = run(thread, unprobed, calls, true);
        ticks[i] = with.ticks - without.ticks;
        for (uint32_t j = 0; j < tare_counter_count; j++)
            counts[j][i] = with.counts[j] - without.counts[j];
    }
    struct tare_costs costs = {.event = (uint32_t)median_cost(ticks, 2 * calls)};
    // The core runs some of the program's work while it reads the clock, and no timestamp can tell how much.
    costs.uncertainty = costs.event / 4;
    for (uint32_t j = 0; j < tare_counter_count; j++)
        costs.counters[j] = median_cost(counts[j], 2 * calls);
    return costs;
}

static void measure_counting(struct tare_thread *thread, struct tare_site *site) {
    // A countdown waits for nothing and nothing waits for it, so it costs its share of the core's width:
    // about one cycle, in a tight loop and in an interpreter alike. Each step of this chain takes two.
    enum { CHAIN = 512 };
    int64_t ticks[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        const uint64_t start = tare_now();
        uint64_t value = start;
#pragma GCC unroll 8
        for (int step = 0; step < CHAIN; step++) {
            value = (value ^ start) + start;
            __asm__ volatile("" : "+r"(value));
        }
        ticks[i] = (int64_t)(tare_now() - start);
    }
    thread->count_cost = (uint32_t)median_cost(ticks, 2 * CHAIN);

    site->counted = true;
    for (int i = 0; i < ROUNDS; i++) {
        site->window_ticks = 0;
        for (int call = 0; call < CALLS / 8; call++) {
            cell->countdown = 0;
            run(thread, probed, 1, false);
        }
        ticks[i] = (int64_t)site->window_ticks;
    }
    thread->spot_cost = (uint32_t)median_cost(ticks, CALLS / 8);
}

// The probes run on a copy of the thread's state, so that they leave no trace.
struct tare_costs tare_calibrate(struct tare_thread *thread) {
    const uint64_t start = tare_now();
    if (tare_settings.raw || thread->top->depth + 4 > TARE_MAX_DEPTH)
        return thread->costs;
    char saved[offsetof(struct tare_thread, next)];
    memcpy(saved, thread, sizeof saved);
    const struct tare_frame top = *thread->top;
    thread->top->key = TARE_ROOT_KEY; // this may run on another stack
    thread->limit = thread->scratch + sizeof thread->scratch / sizeof *thread->scratch;
    thread->fast_limit = thread->fast_limit ? thread->limit : NULL;
    thread->written = &thread->discarded_position;
    thread->deepest = thread->top + 1;
    thread->spot_count = 0;
    thread->calibrating = true;
    thread->busy = 0;

    struct tare_probe probe = {0};
    struct tare_site site = {.probe = &probe, .stride = 1};
    probe.reserved[TARE_PROBE_SITE] = (uintptr_t)&site;
    probe.reserved[TARE_PROBE_FAST_CODE] = tare_settings.mode == TARE_MODE_FULL ? TARE_CODE_ENTER : 0;
    cell = &probe;
    const struct tare_costs costs = measure_events(thread);
    if (tare_settings.mode != TARE_MODE_FULL || tare_settings.filter)
        measure_counting(thread, &site);
    cell = NULL;

    const uint32_t count_cost = thread->count_cost, spot_cost = thread->spot_cost;
    memcpy(thread, saved, sizeof saved);
    *thread->top = top;
    thread->count_cost = count_cost;
    thread->spot_cost = spot_cost;
    const uint64_t end = tare_now();
    thread->next_calibration = end + (end - start) * (tare_settings.mode == TARE_MODE_FULL ? 100 : 1000);
    return thread->costs = costs;
}
