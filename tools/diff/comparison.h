// Two sides, A and B, each of one run or of several repeats, and what is made of them (docs/comparing.md).
#pragma once

#include "common/facts.h"

enum side { A, B, SIDES };

struct repeat {
    Summary *summary;
    uint32_t ranks; // that are selected
    double scale;   // of its times and counts
};

typedef struct {
    bool per_rank, all_rows;
    double noise;           // the share by which a time is taken to vary, as far as repeats do not tell
    struct repeat *repeats; // A's, then B's
    uint32_t count, first[SIDES + 1]; // of all; of each side, and the end
    const char *ranks[SIDES];         // the selections as text, or NULL
    bool across_ranks;                // the sides are different ranks
} Comparison;

// The caller sets the first three members. `ranks` and `against` are lists for A and for B, or NULL.
void load_comparison(Comparison *comparison, char **operands, const char *ranks, const char *against);

#define FOR_EACH_RUN(run, comparison, side)                                                                  \
    for (uint32_t run = (comparison)->first[side]; run < (comparison)->first[(side) + 1]; run++)

static inline uint32_t count_on(const Comparison *comparison, enum side side) {
    return comparison->first[side + 1] - comparison->first[side];
}

static inline const struct repeat *first_repeat(const Comparison *comparison, enum side side) {
    return &comparison->repeats[comparison->first[side]];
}
