// Every region, call path, loop, message route and counter of a comparison, with its numbers in each run.
#pragma once

#include "diff/comparison.h"

enum subject { REGIONS, PATHS, LOOPS, MESSAGES, COUNTERS, SUBJECTS };

enum measure {
    EXCLUSIVE,
    INCLUSIVE,
    SAMPLED, // the part of the exclusive time that depends on samples
    WAITING, // the part that was spent before a partner came
    COUNT,   // calls, entries or messages
    AMOUNT,  // iterations (for a region, of all its loops), bytes or the counter's value
    MEASURES
};

// Its place is that in the last run that has it.
struct item {
    uint32_t number; // from 1, among the items of its subject
    struct place place;
    uint32_t kind, class;
    const struct item *parent; // of a path
    const char *counter;
    uint32_t from, to; // of a route; TARE_NONE for all ranks
    bool estimated;
    uint32_t run_count;
    double values[];
};

typedef struct {
    const Comparison *comparison;
    GPtrArray *items[SUBJECTS]; // a path comes after its parent
    GHashTable *by_key[SUBJECTS], *shared_names;
    GHashTable *known_loops, *loop_partners;
} Ledger;

void fill_ledger(Ledger *ledger, const Comparison *comparison);
// Fills in WAITING by a replay. False if a run has no trace that can be read.
bool measure_waiting(const Ledger *ledger);

// One number for each run.
static inline double *series(const struct item *item, enum measure measure) {
    return (double *)item->values + (size_t)measure * item->run_count;
}

static inline bool can_wait(const struct item *item) {
    const bool computes =
        item->class == TARE_CLASS_BODY || item->class == TARE_CLASS_KERNEL || item->class == TARE_CLASS_COPY;
    return item->kind >= TARE_REGION_MPI && item->kind < TARE_REGION_IO && !computes;
}

// These give NULL if there is none.
struct item *find_region(const Ledger *ledger, uint32_t key);
struct item *find_path(const Ledger *ledger, const struct item *parent, const struct item *region);
