// The default mode's choice between timing and counting, made on each thread for each probe.
// A probe is timed until it proves both short and frequent. After that one call in many, chosen at random, is
// timed as a spot check; two long ones in a row and it is timed again.
#pragma once

#include "record/events.h"

// The reserved words of a probe. The code is 0 unless the fast path may be used.
enum { TARE_PROBE_FAST_CODE, TARE_PROBE_SITE };

struct tare_site {
    struct tare_probe *probe;
    uint32_t region; // TARE_NONE if it is never timed
    bool is_loop, watched;
    bool counted;
    bool seen; // since the thread's timer last looked
    struct tare_site *next_watched;

    uint32_t window_calls, long_spots;
    uint64_t timed_calls, window_ticks, window_start;
    uint64_t short_ticks;       // what passed for short when it came to be counted
    uint64_t stride;            // the mean number of calls from one spot check to the next
    uint64_t passes, spot_time; // at the last one
};

// Lets this call pass, and `more` after it. A twin calls the function again, which passes the probe again.
void tare_grant(struct tare_probe *probe, uint64_t more, bool is_twin);

// A counted region that turns slow would take very long to use up its countdown. So the thread's timer ends
// the countdowns that have not run out for a while, and a long sleep those of its callers.
void tare_expire_quiet_sites(struct tare_thread *thread, uint64_t now);
void tare_expire_callers(struct tare_thread *thread, struct tare_stack stack);

// A counted site has run out. Returns the token of a spot check, or 0.
uintptr_t tare_site_check(struct tare_visit *visit, struct tare_site *site, uintptr_t key, bool is_twin);
void tare_site_end_check(struct tare_visit *visit, uintptr_t token, const struct tare_stack *stack);

// Returns how far the thread is then over its budget of events; 0 if it is not.
unsigned tare_spend(struct tare_thread *thread, uint64_t now, int64_t events);

// Call just before the innermost frame is left.
void tare_site_judge(struct tare_visit *visit);
