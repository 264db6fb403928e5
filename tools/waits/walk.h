// The one pass over the events. Waits and useful time are summed exactly. For causes and the critical path,
// which would need every event again, each location notes what it was doing at the same many moments of the
// run.
#ifndef TARE_TOOLS_WAITS_WALK_H
#define TARE_TOOLS_WAITS_WALK_H

#include "common/selection.h"
#include "trace/otf2/reader.h"

// clang-format off
#define PATTERNS(X) \
    X(LATE_SENDER, "late_sender") \
    X(LATE_RECEIVER, "late_receiver") \
    X(AT_BARRIER, "wait_at_barrier") \
    X(AT_NXN, "wait_at_nxn") \
    X(LATE_BROADCAST, "late_broadcast") \
    X(EARLY_REDUCE, "early_reduce") \
    X(CONTENTION, "lock_contention") \
    X(ON_VALUE, "wait_on_value") \
    X(LATE_PARTNER, "late_partner") \
    X(AT_JOIN, "wait_at_join") \
    X(ON_CONDITION, "wait_on_condition")
// clang-format on

enum pattern {
#define X(identifier, name) identifier,
    PATTERNS(X)
#undef X
        NO_PATTERN
};

#define WAITING 0x80000000u

struct moment {
    uint32_t doing;  // a region; WAITING plus the location that it waits for; or TARE_NONE
    uint32_t before; // the location that the critical path to here is on one moment earlier
};

// The moments from when two locations last met until the partner came.
struct stretch {
    uint32_t wait, partner, first, end;
};

// All that one location waited in one pattern at one call path.
struct wait {
    uint32_t pattern, region, call; // the innermost function of the user's, and the innermost region
    uint64_t ticks, out_of_order_ticks;
};

struct track {
    GArray *waits, *stretches, *moments;
    GPtrArray *paths; // of the waits, as text
    struct track_totals {
        uint32_t first_moment, last_on_path;
        uint64_t end, useful;
        uint64_t from, to, ideal_from, ideal_to; // of the selected time between its model's start-up and
                                                 // shut-down; `to` is 0 if there is none
    } totals;
};

struct walk {
    struct tare_archive *archive;
    const struct selection *selection;
    uint32_t moment_count;
    struct tare_profile *profile; // if not NULL, it gets each thread
    uint64_t unmatched;           // operations without their partner
    struct track *tracks;         // one for each location
};

// On return worker 0 has all tracks.
void walk_archive(struct walk *walk, const struct tare_team *team);
void clear_walk(struct walk *walk);

static inline double seconds_per_moment(const struct walk *walk) {
    return (double)walk->archive->length / walk->archive->ticks_per_second / walk->moment_count;
}

// NULL outside the location's life.
static inline const struct moment *moment_at(const struct walk *walk, uint32_t location, uint32_t index) {
    const struct track *track = &walk->tracks[location];
    index -= track->totals.first_moment;
    return index < track->moments->len ? &g_array_index(track->moments, struct moment, index) : NULL;
}

// causes.c
struct cause {
    uint32_t location, wait;  // who waited
    uint32_t culprit, region; // a location
    double seconds, excess;   // the wait that is charged to it, and how much longer the culprit took there
};
GArray *find_causes(const struct walk *walk);
json_t *find_critical_path(const struct walk *walk);

// findings.c
json_t *make_findings(const struct walk *walk, const GArray *causes, double runtime);

#endif
