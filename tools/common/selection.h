// The part of a run that the user asked for with --ranks and --time.
#ifndef TARE_TOOLS_SELECTION_H
#define TARE_TOOLS_SELECTION_H

#include "trace/otf2/reader.h"

struct selection {
    GArray *ranks; // pairs of first and last; NULL for all
    bool has_window;
    double from, to; // seconds since the start of the run
};

#define SELECTION_OPTIONS(ranks, time)                                                                       \
    TEXT("ranks", ranks, "LIST", "Only these ranks, such as 0,4-7"),                                         \
        TEXT("time", time, "FROM:TO", "Only these seconds of the run, such as 1.5:2 or 10:")

// Either text may be NULL.
bool parse_selection(struct selection *selection, const char *ranks, const char *time, GError **error);
void clear_selection(struct selection *selection);
bool selects_rank(const struct selection *selection, uint32_t rank);
// The window on an archive's clock. An open end is 0 or UINT64_MAX.
bool select_ticks(const struct selection *selection, const struct tare_archive *archive, uint64_t *from,
                  uint64_t *to, GError **error);

// "0-3, 8", for sorted ranks; it ends in "..." past a few ranges.
char *format_ranks(const uint32_t *ranks, uint32_t count);

#endif
