// Two sides, A and B, each of one run or of several repeats, and what is made of them (docs/comparing.md).
#ifndef TARE_TOOLS_COMPARISON_H
#define TARE_TOOLS_COMPARISON_H

#include "common/summary.h"
#include "common/text.h"
#include "trace/otf2/reader.h"

enum side { A, B, SIDES };

struct repeat {
    Run run;
    Summary summary;
    uint32_t ranks; // that are selected
    double scale;   // of its times and counts
};

typedef struct {
    GArray *repeats; // A's, then B's
    uint32_t first_of_b;
    struct selection selections[SIDES];
    char *ranks[SIDES]; // the selections as text, or NULL
    bool across_ranks;  // the sides are different ranks
    bool per_rank, all_rows;
    double noise; // the share by which a time is taken to vary, as far as repeats do not tell
} Comparison;

void clear_comparison(Comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, clear_comparison)

// `ranks` and `against` are lists for A and for B, or NULL.
bool load_comparison(Comparison *comparison, char **operands, const char *ranks, const char *against,
                     GError **error);

static inline struct repeat *repeat_at(const Comparison *comparison, uint32_t index) {
    return &g_array_index(comparison->repeats, struct repeat, index);
}

static inline uint32_t first_of(const Comparison *comparison, enum side side) {
    return side == A ? 0 : comparison->first_of_b;
}

static inline uint32_t end_of(const Comparison *comparison, enum side side) {
    return side == A ? comparison->first_of_b : comparison->repeats->len;
}

static inline const struct repeat *first_repeat(const Comparison *comparison, enum side side) {
    return repeat_at(comparison, first_of(comparison, side));
}

// The JSON's key "alignment", from the traces of each side's first run. NULL after an error.
json_t *align_traces(const Comparison *comparison, GError **error);

#endif
