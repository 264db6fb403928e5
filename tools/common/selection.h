// The part of a run that the user asked for with --ranks and --time.
#pragma once

#include "common/run.h"

struct selection {
    GArray *ranks; // pairs of first and last; NULL for all
    bool has_window;
    double from, to; // seconds since the start of the run
};

#define SELECTION_OPTIONS(ranks, time)                                                                       \
    TEXT("ranks", ranks, "LIST", "Only these ranks, such as 0,4-7"),                                         \
        TEXT("time", time, "FROM:TO", "Only these seconds of the run, such as 1.5:2 or 10:")

// Either text may be NULL.
const struct selection *parse_selection(const char *ranks, const char *time);
bool selects_rank(const struct selection *selection, uint32_t rank);
// The numbers of an archive's locations that are selected.
GArray *select_locations(const struct selection *selection, const struct tare_archive *archive);
// The window on an archive's clock. An open end is 0 or UINT64_MAX.
void select_ticks(const struct selection *selection, const struct tare_archive *archive, uint64_t *from,
                  uint64_t *to);
