// Aligns two traces thread by thread, and groups the places where their calls and messages part.
#pragma once

#include "diff/comparison.h"

// Partings that start with the same calls, or the same sorts of message. It shows the first of them.
struct parting_group {
    const struct tare_region *region;
    const char *after; // the last step that both sides share; "" at the start
    uint32_t step;
    uint64_t count;
    struct parting_side {
        uint32_t rank, thread, length;
        double time;
        GArray *only; // the first few steps that the other side lacks, as texts
    } sides[SIDES];
};

struct alignment {
    const char *summary;
    uint64_t steps[SIDES], unmatched[SIDES], places;
    GArray *groups; // by time
};

// From the traces of each side's first run.
const struct alignment *align_traces(const Comparison *comparison);

// From `start` up to `end`, each sequence has what the other lacks there.
struct parting {
    uint32_t start[SIDES], end[SIDES];
};

// sequence.c. Finds where two sequences of uint32_t below `symbol_count` part and meet again, in linear time.
// The first parting starts at the first difference. The rest are as short as can be if one sequence is the
// other with insertions; otherwise they are short, but not the shortest.
void find_partings(GArray *const sequences[SIDES], uint32_t symbol_count,
                   void (*take)(void *context, const struct parting *parting), void *context);
