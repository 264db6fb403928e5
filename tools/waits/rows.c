#include "waits/waits.h"

double seconds_of(const GArray *rows) {
    return SUM(i, rows->len, wait_row_at(rows, i)->seconds);
}

static void clear_row(void *row) {
    g_array_unref(((struct wait_row *)row)->parts);
}

GArray *merge_rows(const GArray *rows, unsigned by) {
    GArray *sums = NEW_ROWS(struct wait_row);
    g_array_set_clear_func(sums, clear_row);
    g_autoptr(GHashTable) index = new_row_index();
    TARE_FOR_EACH (const struct wait_row, row, rows) {
        struct wait_row *sum =
            OBTAIN(sums, index, struct wait_row, "%u %p %p %p %p", by & BY_PATTERN ? row->pattern : 0,
                   by & BY_THREAD ? tare_pair(row->rank, row->thread) : NULL,
                   by & BY_SITE ? (void *)row->site : NULL, by & BY_CALLERS ? row->callers : NULL,
                   by & BY_CAUSE ? (void *)row->main_cause : NULL);
        sum->parts = g_array_append_vals(sum->parts ? sum->parts : NEW_ROWS(struct wait_row), row, 1);
    }
    TARE_FOR_EACH (struct wait_row, sum, sums) {
        GArray *parts = sum->parts;
        SORT_ROWS(parts, struct wait_row, seconds);
        *sum = *wait_row_at(parts, 0);
        sum->parts = parts;
        sum->seconds = seconds_of(parts);
        sum->excess = SUM(i, parts->len, wait_row_at(parts, i)->excess);
        sum->out_of_order = SUM(i, parts->len, wait_row_at(parts, i)->out_of_order);
    }
    SORT_ROWS(sums, struct wait_row, seconds);
    return sums;
}

GArray *gather_causes(const GArray *waits, unsigned by) {
    g_autoptr(GArray) causes = NEW_ROWS(struct wait_row);
    TARE_FOR_EACH (const struct wait_row, wait, waits)
        g_array_append_vals(causes, wait->causes->data, wait->causes->len);
    return merge_rows(causes, by);
}

GArray *find_party(const GArray *rows) {
    GArray *party = merge_rows(rows, BY_THREAD);
    while (party->len && wait_row_at(party, party->len - 1)->seconds < wait_row_at(party, 0)->seconds / 10)
        g_array_set_size(party, party->len - 1);
    return party;
}
