// The one pass over the events. Waits and useful time are summed exactly. For causes and the critical path,
// which would need every event again, each location notes what it was doing at the same many moments of the
// run.
#pragma once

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
    uint64_t ticks, out_of_order_ticks;
    uint64_t polled_ticks; // of `ticks`, those in failed polls before the call
    double weighted_ticks; // with those that they stand for in gaps
};

// In a trace with gaps, one location's calls of one region that may wait, from one function.
struct traced_calls {
    uint32_t function, call;
    uint64_t half_traced, half_traced_ticks;
    double weight, weighted_ticks; // of the others; without their waits
};

// The end of one, which stands for this many times its length.
struct window {
    uint64_t from, to;
    double weight;
};

// A sample in the user's code, the moments that it covers, and the timed region at its end; in a gap,
// TARE_NONE.
struct noted_sample {
    uint32_t first, end, doing, row;
};

struct track {
    GArray *waits, *paths, *stretches, *moments, *samples, *calls;
    struct track_totals {
        uint32_t first_moment, last_on_path;
        uint64_t end, useful, in_gaps;
        // Of the selected time between its model's start-up and shut-down; `to` is 0 if there is none.
        uint64_t from, to, ideal_from, ideal_to;
        uint64_t unmatched; // operations without their partner; a worker's first location has all its own
    } totals;
};

// The caller sets the first group of members.
struct walk {
    struct tare_archive *archive;
    const struct selection *selection;
    bool wants_causes;  // else there are no moments
    const char *anchor; // of the archive
    Summary *summary;   // if not NULL, the archive is imported into it

    struct track *tracks;                   // one for each location
    uint32_t moment_count, *first_location; // the latter by rank
    uint64_t *moment_times;
    GArray *windows;   // NULL without gaps
    uint32_t outside;  // a region for the time outside all others
    uint64_t from, to; // the selected time
    uint32_t progress; // the furthest moment
};

// On return worker 0 has all tracks.
void walk_archive(struct walk *walk, const struct tare_team *team);
void clear_walk(struct walk *walk);

static inline const struct tare_region *region_in(const struct walk *walk, uint32_t number) {
    static const struct tare_region none = {.name = "", .file = "", .class = TARE_CLASS_WORK};
    return number == TARE_NONE ? &none : tare_region(&walk->archive->definitions, number);
}

static inline const uint32_t *path_of(const struct track *track, const struct wait *wait) {
    return &g_array_index(track->paths, uint32_t, wait->first_region);
}

static inline uint64_t hash_in(uint64_t hash, uint64_t value) {
    return (hash + value + 1) * 0x9e3779b97f4a7c15u;
}

// From 0 to 1.
static inline double random_share(uint32_t number) {
    return (double)((number + 1) * 0x9e3779b97f4a7c15u * (number | 1) >> 40) / (1 << 24);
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

// waits.c. Its site is the region's number.
struct wait_row row_of_region(const struct walk *walk, uint32_t region, uint32_t location);

// walk.c: the first moment that is not before this time.
uint32_t moment_from(const struct walk *walk, uint64_t time);

// windows.c. The first moves the moments that fall in gaps into the windows.
void find_windows(struct walk *walk, const char *anchor);
double weight_at(const struct walk *walk, uint64_t time);
// Adds to a location's waits those of the calls that the trace lacks.
void estimate_waits(const struct walk *walk, const Summary *summary, uint32_t index);
// For the seconds of a wait that the windows do not explain. False if the profile does not either.
bool find_unseen_cause(const struct walk *walk, const Summary *summary, const struct wait_row *wait,
                       double seconds, struct wait_row *cause);

// samples.c: gives each moment in the user's code the function that samples saw there.
void refine_moments(const struct walk *walk, const Summary *summary);

// causes.c. The stretches are those of this wait.
void find_causes(const struct walk *walk, uint32_t location, const struct stretch *stretches, uint32_t count,
                 struct wait_row *wait);
// Only the regions with these names, unless that is NULL.
GArray *find_critical_path(const struct walk *walk, GHashTable *names);

// findings.c. Returns the waits that it has not told of.
GArray *make_findings(const struct walk *walk, const GArray *waits, unsigned by, GArray *findings);
