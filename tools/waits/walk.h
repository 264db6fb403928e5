// The one pass over the events. Waits and useful time are summed exactly. For causes and the critical path,
// which would need every event again, each location notes what it was doing at the same many moments of the
// run.
#ifndef TARE_TOOLS_WAITS_WALK_H
#define TARE_TOOLS_WAITS_WALK_H

#include "trace/otf2/reader.h"
#include "waits/waits.h"

#define WAITS_FOR 0x80000000u

struct moment {
    uint32_t doing;  // a region; WAITS_FOR plus the location that it waits for; or TARE_NONE
    uint32_t before; // the location that the critical path to here is on one moment earlier
};

// The moments from when two locations last met until the partner came.
struct stretch {
    uint32_t wait, partner, first, end;
};

// All that one location waited in one pattern at one line and call path.
struct wait {
    uint32_t pattern, function, call; // the innermost region of the user's, and the innermost of all
    uint32_t in_file_of, line;        // a region, or TARE_NONE
    uint32_t first_region, depth;     // of its call path, in the track's `paths`
    uint32_t main_cause, finding;     // a region, or TARE_NONE; for findings.c
    uint64_t path_hash, ticks, out_of_order_ticks;
    uint64_t polled_ticks; // of `ticks`, those in failed polls before the call
};

struct track {
    GArray *waits, *paths, *stretches, *moments;
    struct track_totals {
        uint32_t first_moment, last_on_path;
        uint64_t end, useful;
        uint64_t from, to, ideal_from, ideal_to; // of the selected time between its model's start-up and
                                                 // shut-down; `to` is 0 if there is none
        uint64_t unmatched; // operations without their partner; a worker's first location has all its own
    } totals;
};

struct walk {
    struct tare_archive *archive;
    const struct selection *selection;
    bool wants_causes;            // else there are no moments
    struct tare_profile *profile; // if not NULL, it gets each thread
    uint32_t moment_count;
    struct track *tracks; // one for each location
};

// On return worker 0 has all tracks.
void walk_archive(struct walk *walk, const struct tare_team *team);
void clear_walk(struct walk *walk);

static inline const struct tare_region *region_in(const struct walk *walk, uint32_t number) {
    static const struct tare_region none = {.name = "", .file = "", .class = TARE_CLASS_WORK};
    return number == TARE_NONE ? &none : tare_region(&walk->archive->definitions, number);
}

static inline struct wait *wait_at(const struct walk *walk, uint32_t location, uint32_t index) {
    return &g_array_index(walk->tracks[location].waits, struct wait, index);
}

static inline const uint32_t *path_of(const struct track *track, const struct wait *wait) {
    return &g_array_index(track->paths, uint32_t, wait->first_region);
}

static inline double seconds_in(const struct walk *walk, uint64_t ticks) {
    return (double)ticks / walk->archive->ticks_per_second;
}

// NULL outside the location's life.
static inline struct moment *moment_at(const struct walk *walk, uint32_t location, uint32_t index) {
    const struct track *track = &walk->tracks[location];
    index -= track->totals.first_moment;
    return index < track->moments->len ? &g_array_index(track->moments, struct moment, index) : NULL;
}

// waits.c
struct place place_of_region(const struct walk *walk, uint32_t region);
struct place place_of_wait(const struct walk *walk, const struct wait *wait);
// The nearest few of the user's functions around the wait's own; "" if there are none.
const char *callers_of_wait(const struct walk *walk, uint32_t location, const struct wait *wait);

// causes.c
struct cause {
    uint32_t location, wait;  // who waited
    uint32_t culprit, region; // a location
    double seconds, excess;   // the wait that is charged to it, and how much longer the culprit took there
};
GArray *find_causes(const struct walk *walk);
void find_critical_path(const struct walk *walk, GArray *rows);

// findings.c
void make_findings(const struct walk *walk, const GArray *causes, double runtime, GArray *findings);

#endif
