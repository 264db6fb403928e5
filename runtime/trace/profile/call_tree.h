// The call tree of a thread, or the sum of several. Whatever reads a run sees calls and times in this form.
#pragma once

#include "trace/definitions.h"

struct tare_amount {
    double exclusive, inclusive;
};

// Of a call path or a region. It has room for as many counters as the run has, so it cannot be assigned.
struct tare_totals {
    uint64_t calls, timed_calls;
    struct tare_amount time, raw_time, counters[];
};

struct tare_call_path {
    uint32_t parent, region, depth;
    uint32_t first_child, next_sibling; // by falling inclusive time; 0 ends the list
    bool recursive;                     // see spool/tree.h
    struct tare_totals totals;
};

// Path 0 is the root, which has no region. A parent comes before its children.
struct tare_call_tree {
    GArray *paths;
    uint32_t counter_count;
    GHashTable *by_caller; // of a sum
};

void tare_call_tree_init(struct tare_call_tree *tree, uint32_t counter_count);
void tare_call_tree_clear(struct tare_call_tree *tree);

static inline struct tare_call_path *tare_path(const struct tare_call_tree *tree, uint32_t index) {
    const size_t size = sizeof(struct tare_call_path) + tree->counter_count * sizeof(struct tare_amount);
    return (struct tare_call_path *)(tree->paths->data + index * size);
}

// Returns its index. The other paths may move.
uint32_t tare_add_path(struct tare_call_tree *tree, uint32_t parent, uint32_t region, bool recursive);
// These three are for a sum, in which paths with the same regions are one. They may add a path.
uint32_t tare_obtain_path(struct tare_call_tree *sum, uint32_t parent, uint32_t region, bool recursive);
// The path that a call from `caller` belongs to, with recursion folded as in spool/tree.h.
uint32_t tare_descend(struct tare_call_tree *sum, uint32_t caller, uint32_t region);
// Its counts and exclusive amounts.
void tare_add_path_totals(struct tare_call_tree *sum, uint32_t index, const struct tare_totals *part);
bool tare_is_on_path(const struct tare_call_tree *tree, uint32_t index, uint32_t region);
// Once the tree is whole, this fills in the inclusive amounts and the lists of children.
void tare_link_call_tree(struct tare_call_tree *tree);
// The path after this one in a walk of a linked tree that visits parents first; 0 at the end.
uint32_t tare_next_path(const struct tare_call_tree *tree, uint32_t index);

void tare_add_exclusive(struct tare_totals *sum, const struct tare_totals *part, uint32_t counter_count);
void tare_add_inclusive(struct tare_totals *sum, const struct tare_totals *part, uint32_t counter_count);
