#include "record/sites.h"
#include "record/clock.h"
#include "record/counters.h"
#include "record/sample/sampler.h"

enum {
    WINDOW_CALLS = 16,
    PATIENCE_CALLS = 1000,     // are timed in any case, while the budget lasts
    EVENTS_PER_SECOND = 15000, // for each thread: about 0.2 MB of trace and 0.3% of its time
    BURST_EVENTS = 20000,
    OVERDRAFT_STEP = 500, // each doubles what passes for short, up to 4 ms
    OVERDRAFT_STEPS = 12,
    FREQUENT = 64, // a site is frequent if it is called once in this many short times
};

enum { SHORT_NANOSECONDS = 1000, LEAST_LONG_NANOSECONDS = 20000 };
// Between two spot checks of a thread. Where samples give the times, the checks only share out the calls.
enum { SPOT_NANOSECONDS = 250000, SAMPLED_SPOT_NANOSECONDS = 1000000 };

void tare_grant(struct tare_probe *probe, uint64_t more, bool is_twin) {
    // A probe that was expired had not run out, so its countdown has already counted this call.
    const bool stopped = probe->countdown < 0 && tare_probe_remaining(probe) >= 0;
    const uint64_t passes = tare_probe_passes(probe) + !stopped;
    // One store, so that the count is right whenever the process dies.
    typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    *(volatile pair *)probe = (pair){more + is_twin, passes + more};
}

// Aims at a steady rate of checks, but follows a change of pace only step by step.
static uint64_t next_stride(const struct tare_thread *thread, uint64_t stride, uint64_t calls,
                            uint64_t period) {
    const uint64_t interval = tare_ticks(tare_sampled ? SAMPLED_SPOT_NANOSECONDS : SPOT_NANOSECONDS) *
                              (thread->counted_sites < 8 ? 8 : thread->counted_sites);
    const __uint128_t wanted = (__uint128_t)calls * interval / (period + 1);
    const uint64_t least = (stride + 1) / 2, most = stride < 1u << 24 ? 4 * stride : stride;
    return wanted < least ? least : wanted > most ? most : (uint64_t)wanted;
}

static uintptr_t spot_token(const struct tare_thread *thread, const struct tare_spot *spot) {
    return spot->key ^ (uintptr_t)(TARE_MAX_DEPTH + (spot - thread->spots)) << 48;
}

uintptr_t tare_site_check(struct tare_visit *visit, struct tare_site *site, uintptr_t key, bool is_twin) {
    struct tare_thread *thread = visit->thread;
    struct tare_spot spot = {
        .key = key, .site = site, .start = visit->time, .children = thread->top->children};
    const int64_t remaining = tare_probe_remaining(site->probe);
    site->seen = true;
    if (remaining >= 0) {
        // An early end is not a random choice, so this call stands for no others.
        tare_grant(site->probe, (uint64_t)remaining, is_twin);
    } else {
        spot.calls = tare_probe_passes(site->probe) + 1 - site->passes;
        spot.period = visit->time - site->spot_time;
        site->passes += spot.calls;
        site->spot_time = visit->time;
        site->stride = next_stride(thread, site->stride, spot.calls, spot.period);
        thread->counted_calls += spot.calls;
        tare_grant(site->probe, tare_random(thread) % (2 * site->stride - 1), is_twin);
    }
    while (thread->spot_count && thread->spots[thread->spot_count - 1].key < key + is_twin)
        thread->spot_count--;
    if (site->region == TARE_NONE || thread->spot_count == TARE_MAX_SPOTS)
        return 0;
    thread->spots[thread->spot_count] = spot;
    return spot_token(thread, &thread->spots[thread->spot_count++]);
}

// Makes the probe run out at its next call, and leaves the count alone. Not the sign bit only: a countdown of
// zero would then turn positive. If this has interrupted the probe, nothing is lost but this store.
static void expire(struct tare_probe *probe) {
    __atomic_store_n((uint8_t *)&probe->countdown + sizeof probe->countdown - 1, 0xc0, __ATOMIC_RELAXED);
}

void tare_expire_quiet_sites(struct tare_thread *thread, uint64_t now) {
    enum { WATCHES_PER_SECOND = 100, SITES_PER_SECOND = 50000 };
    if (now < thread->next_watch)
        return;
    uint64_t count = 0;
    for (struct tare_site *site = thread->watched_sites; site; site = site->next_watched, count++) {
        if (site->counted && !site->seen)
            expire(site->probe);
        site->seen = false;
    }
    thread->next_watch =
        now + tare_ticks_per_second / WATCHES_PER_SECOND + count * tare_ticks_per_second / SITES_PER_SECOND;
}

void tare_expire_callers(struct tare_thread *thread, struct tare_stack stack) {
    struct tare_path path;
    tare_find_callers(thread, stack, TARE_NONE, &path);
    for (struct tare_site *site = thread->watched_sites; site; site = site->next_watched)
        for (uint32_t i = 0; site->counted && i < path.length; i++)
            if (site->region == path.regions[i])
                expire(site->probe);
}

static void time_again(struct tare_visit *visit, struct tare_site *site) {
    struct tare_thread *thread = visit->thread;
    site->counted = false;
    site->window_calls = site->long_spots = 0;
    thread->counted_sites--;
    thread->counted_calls += tare_probe_passes(site->probe) - site->passes;
    tare_record_note(visit, TARE_CODE_TIMED_AGAIN, &site->region, sizeof site->region);
}

static void record_spot(struct tare_visit *visit, const struct tare_spot *spot, uint64_t duration,
                        const struct tare_stack *stack) {
    struct tare_thread *thread = visit->thread;
    const struct tare_site *site = spot->site;
    const uint64_t children = thread->top->children - spot->children,
                   cost = thread->spot_cost >> TARE_COST_SHIFT;
    const uint64_t untimed = duration > children + cost ? duration - children - cost : 0;
    // However long this call was, the others fitted into the time since the last check.
    const __uint128_t others = spot->calls ? (__uint128_t)(spot->calls - 1) * untimed : 0;
    const uint64_t ticks = untimed + (others < spot->period ? (uint64_t)others : spot->period);
    struct tare_path path;
    tare_find_callers(thread, *stack, site->region, &path);
    if (!path.length || path.regions[path.length - 1] != site->region)
        path.regions[path.length++] = site->region;
    tare_record_spot(visit, spot->calls, tare_sampled ? 0 : ticks, &path); // samples know better
}

void tare_site_end_check(struct tare_visit *visit, uintptr_t token, const struct tare_stack *stack) {
    struct tare_thread *thread = visit->thread;
    const uintptr_t index = (token >> 48) - TARE_MAX_DEPTH;
    if (index >= thread->spot_count || spot_token(thread, &thread->spots[index]) != token)
        return;
    thread->spot_count = (uint32_t)index;
    const struct tare_spot spot = thread->spots[index];
    struct tare_site *site = spot.site;
    const uint64_t duration = visit->time - spot.start;
    if (thread->calibrating) {
        site->window_ticks += duration;
        return;
    }
    const bool is_long = duration > 4 * site->short_ticks && duration > tare_ticks(LEAST_LONG_NANOSECONDS);
    tare_record_dead_frames(visit, spot.key);
    if (spot.calls || is_long)
        record_spot(visit, &spot, duration, stack);
    site->long_spots = is_long && site->counted ? site->long_spots + 1 : 0;
    if (site->long_spots)
        expire(site->probe);
    if (site->long_spots == 2)
        time_again(visit, site);
}

static void count_only(struct tare_visit *visit, struct tare_site *site, uint64_t short_ticks) {
    struct tare_thread *thread = visit->thread;
    tare_visit_weigh(visit);
    site->short_ticks = short_ticks;
    site->stride = 1;
    site->passes = tare_probe_passes(site->probe);
    site->spot_time = visit->time;
    site->counted = true;
    thread->counted_sites++;
    thread->has_counted = thread->has_untimed_callers = true;
    if (!site->watched) {
        site->watched = true;
        site->next_watched = thread->watched_sites;
        thread->watched_sites = site;
    }
    tare_record_note(visit, TARE_CODE_COUNTED, &site->region, sizeof site->region);
}

unsigned tare_spend(struct tare_thread *thread, uint64_t now, int64_t events) {
    // Beside windows, the rest of the trace must thin out too.
    const unsigned halvings = thread->windows.earlier_records ? thread->windows.halvings : 0;
    const uint64_t price = tare_ticks(1000000000 / EVENTS_PER_SECOND) << halvings,
                   earned = (now - thread->budget_time) / price;
    thread->budget_time += earned * price;
    // Reading counters is a system call, or else makes each event larger.
    thread->budget += (int64_t)earned - events * (tare_counter_count ? 4 + tare_counter_count / 2 : 1);
    if (thread->budget > BURST_EVENTS)
        thread->budget = BURST_EVENTS;
    if (thread->budget < -OVERDRAFT_STEP * OVERDRAFT_STEPS)
        thread->budget = -OVERDRAFT_STEP * OVERDRAFT_STEPS;
    return thread->budget < 0 ? (unsigned)((OVERDRAFT_STEP - 1 - thread->budget) / OVERDRAFT_STEP) : 0;
}

void tare_site_judge(struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    const struct tare_frame *frame = thread->top;
    struct tare_site *site = frame->site;
    if (!site)
        return;
    int64_t events = 2;
    for (const struct tare_frame *caller = frame - 1; caller->kind == TARE_FRAME_BRACKET; caller--)
        events += 2;
    const unsigned overdraft = tare_spend(thread, visit->time, events);
    if (site->counted)
        return;
    if (site->window_calls++ == 0) {
        site->window_start = visit->time;
        site->window_ticks = 0;
    }
    site->timed_calls++;
    site->window_ticks += visit->time - frame->start;
    if (site->window_calls < WINDOW_CALLS)
        return;
    site->window_calls = 0;
    const uint64_t short_ticks = tare_ticks(SHORT_NANOSECONDS) << overdraft;
    // In a recursion the calls overlap, and none can have taken more than its share of the window.
    const uint64_t window = visit->time - site->window_start;
    if ((overdraft || site->timed_calls >= PATIENCE_CALLS) &&
        window < WINDOW_CALLS * FREQUENT * short_ticks &&
        (site->window_ticks < window ? site->window_ticks : window) < WINDOW_CALLS * short_ticks)
        count_only(visit, site, short_ticks);
}
