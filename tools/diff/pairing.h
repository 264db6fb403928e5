// Recognises a region or a loop in another build, where lines have shifted and files may have moved.
#pragma once

#include "diff/comparison.h"

// The set of names that stand for more than one place in some run.
GHashTable *find_shared_names(const Comparison *comparison);

// A number from 1, the same for equal texts.
uint32_t key_of_text(const char *interned);
// For each region a key, which it has in every run. The caller frees the array.
uint32_t *region_keys(GHashTable *shared_names, const struct tare_definitions *definitions);

struct loop_facts {
    uint32_t ordinal, number; // the first is to sort by
    int64_t offset;           // in lines, from the start of its function
    struct loop_totals totals;
};

// Both have the loops of one function, in source order. For each of `loops` this gives a number: its
// partner's index in `known`, or a larger one if it has none. The caller frees the array.
uint32_t *pair_loops(const GArray *known, const GArray *loops);
