// The part of a run that the user asked for, and how to show it.
#pragma once

#include "common/run.h"

struct selection {
    GArray *ranks; // pairs of first and last; NULL for all
    bool has_window;
    double from, to;   // seconds since the start of the run
    const char *under; // a region's name, or NULL
    gboolean skips_startup, folds_libraries;
};

// As the user has typed it.
struct selection_options {
    const char *ranks, *time, *under;
    gboolean skips_startup, folds_libraries;
};

#define SELECTION_OPTIONS(options)                                                                           \
    TEXT("ranks", (options).ranks, "LIST", "Only these ranks, such as 0,4-7"),                               \
        TEXT("time", (options).time, "FROM:TO", "Only these seconds of the run, such as 1.5:2 or 10:"),      \
        TEXT("under", (options).under, "REGION",                                                             \
             "Only this region and what it calls; * and ? are wildcards"),                                   \
        FLAG("no-startup", (options).skips_startup, "Leave out MPI_Init, MPI_Finalize and the like"),        \
        FLAG("fold-libraries", (options).folds_libraries,                                                    \
             "Give the time of libraries and the kernel to their callers")

const struct selection *parse_selection(const struct selection_options *options);
bool selects_rank(const struct selection *selection, uint32_t rank);
// The numbers of an archive's locations that are selected.
GArray *select_locations(const struct selection *selection, const struct tare_archive *archive);
// The window on an archive's clock. An open end is 0 or UINT64_MAX.
void select_ticks(const struct selection *selection, const struct tare_archive *archive, uint64_t *from,
                  uint64_t *to);
