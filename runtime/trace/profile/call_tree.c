#include "trace/profile/call_tree.h"

void tare_call_tree_init(struct tare_call_tree *tree, uint32_t counter_count) {
    const guint size = (guint)(sizeof(struct tare_call_path) + counter_count * sizeof(struct tare_amount));
    *tree = (struct tare_call_tree){g_array_set_size(g_array_new(false, true, size), 1), counter_count, NULL};
}

void tare_call_tree_clear(struct tare_call_tree *tree) {
    g_clear_pointer(&tree->paths, g_array_unref);
    g_clear_pointer(&tree->by_caller, g_hash_table_unref);
}

uint32_t tare_add_path(struct tare_call_tree *tree, uint32_t parent, uint32_t region, bool recursive) {
    const uint32_t index = tree->paths->len, depth = tare_path(tree, parent)->depth + 1;
    g_array_set_size(tree->paths, index + 1);
    *tare_path(tree, index) = (struct tare_call_path){parent, region, depth, .recursive = recursive};
    return index;
}

void tare_add_exclusive(struct tare_totals *sum, const struct tare_totals *part, uint32_t counter_count) {
    sum->time.exclusive += part->time.exclusive;
    sum->raw_time.exclusive += part->raw_time.exclusive;
    for (uint32_t i = 0; i < counter_count; i++)
        sum->counters[i].exclusive += part->counters[i].exclusive;
}

void tare_add_inclusive(struct tare_totals *sum, const struct tare_totals *part, uint32_t counter_count) {
    sum->time.inclusive += part->time.inclusive;
    sum->raw_time.inclusive += part->raw_time.inclusive;
    for (uint32_t i = 0; i < counter_count; i++)
        sum->counters[i].inclusive += part->counters[i].inclusive;
}

static uint32_t find_path(const struct tare_call_tree *sum, uint32_t parent, uint32_t region) {
    return sum->by_caller ? GPOINTER_TO_UINT(g_hash_table_lookup(sum->by_caller, tare_pair(parent, region)))
                          : 0;
}

uint32_t tare_obtain_path(struct tare_call_tree *sum, uint32_t parent, uint32_t region, bool recursive) {
    if (!sum->by_caller)
        sum->by_caller = tare_pair_table_new(NULL);
    uint32_t index = find_path(sum, parent, region);
    if (!index)
        g_hash_table_insert(sum->by_caller, tare_pair(parent, region),
                            GUINT_TO_POINTER(index = tare_add_path(sum, parent, region, recursive)));
    return index;
}

bool tare_is_on_path(const struct tare_call_tree *tree, uint32_t index, uint32_t region) {
    while (index && tare_path(tree, index)->region != region)
        index = tare_path(tree, index)->parent;
    return index != 0;
}

uint32_t tare_descend(struct tare_call_tree *sum, uint32_t caller, uint32_t region) {
    const struct tare_call_path *from = tare_path(sum, caller);
    const uint32_t known = caller && from->region == region ? caller : find_path(sum, caller, region);
    if (known)
        return known;
    const bool recursive = tare_is_on_path(sum, caller, region);
    return tare_obtain_path(sum, recursive && from->recursive ? from->parent : caller, region, recursive);
}

void tare_add_path_totals(struct tare_call_tree *sum, uint32_t index, const struct tare_totals *part) {
    struct tare_totals *totals = &tare_path(sum, index)->totals;
    totals->calls += part->calls;
    totals->timed_calls += part->timed_calls;
    tare_add_exclusive(totals, part, sum->counter_count);
}

static int by_rising_time(const void *a, const void *b, void *tree) {
    const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    const int order = TARE_COMPARE(tare_path(tree, left)->totals.time.inclusive,
                                   tare_path(tree, right)->totals.time.inclusive);
    return order ? order : TARE_COMPARE(right, left);
}

void tare_link_call_tree(struct tare_call_tree *tree) {
    g_autofree uint32_t *order = g_new(uint32_t, tree->paths->len);
    for (uint32_t i = tree->paths->len - 1; i > 0; i--) {
        struct tare_totals *totals = &tare_path(tree, i)->totals;
        totals->time.inclusive += totals->time.exclusive;
        totals->raw_time.inclusive += totals->raw_time.exclusive;
        for (uint32_t j = 0; j < tree->counter_count; j++)
            totals->counters[j].inclusive += totals->counters[j].exclusive;
        tare_add_inclusive(&tare_path(tree, tare_path(tree, i)->parent)->totals, totals, tree->counter_count);
        order[i] = i;
    }
    qsort_r(order + 1, tree->paths->len - 1, sizeof *order, by_rising_time, tree);
    for (uint32_t i = 1; i < tree->paths->len; i++) {
        struct tare_call_path *path = tare_path(tree, order[i]), *parent = tare_path(tree, path->parent);
        path->next_sibling = parent->first_child;
        parent->first_child = order[i];
    }
}

uint32_t tare_next_path(const struct tare_call_tree *tree, uint32_t index) {
    if (tare_path(tree, index)->first_child)
        return tare_path(tree, index)->first_child;
    while (index && !tare_path(tree, index)->next_sibling)
        index = tare_path(tree, index)->parent;
    return tare_path(tree, index)->next_sibling;
}
