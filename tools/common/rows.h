// Tables of typed rows: gathering like rows into one, sorting them, and printing them as JSON.
#pragma once

#include "common/command.h"

// For obtain_row.
GHashTable *new_row_index(void);
// The row whose key is this text. The first time, it is appended as a copy of `first`, or by OBTAIN as zeros.
// Other rows may move. Interned texts can go into the key as "%p".
G_GNUC_PRINTF(4, 5)
void *obtain_row(GArray *rows, GHashTable *index, const void *first, const char *key, ...);
#define OBTAIN(rows, index, type, ...) ((type *)obtain_row(rows, index, &(type){0}, __VA_ARGS__))

// By the falling magnitude of a member, which is a double or a uint64_t. Equal rows keep their order.
#define SORT_ROWS(rows, type, member)                                                                        \
    g_array_sort_with_data(rows,                                                                             \
                           _Generic(((type *)0)->member, double: by_real_member, uint64_t: by_count_member), \
                           GSIZE_TO_POINTER(offsetof(type, member)))
int by_real_member(const void *a, const void *b, void *offset);
int by_count_member(const void *a, const void *b, void *offset);
// For rows that start with a double or a uint32_t.
int by_rising_real(const void *a, const void *b);
int by_rising_number(const void *a, const void *b);
// Of equal rows, one stays.
void sort_unique(GArray *rows, GCompareFunc compare);

// Like TARE_FOR_EACH, for the first `most` rows.
#define FOR_EACH_SHOWN(type, row, rows, most)                                                                \
    for (const type *row = (const type *)(rows)->data;                                                       \
         row && row < (const type *)(rows)->data + MIN((rows)->len, most); row++)

// Rows are turned into JSON one at a time, which would take ten times their size if it were kept.
typedef json_t *row_describer(const void *context, const void *row);
struct listing {
    const char *key;
    GArray *rows;
    row_describer *describe;
    const void *context;
};

json_t *describe_row(const struct listing *listing, uint32_t index);
// Prints one object, with the members of `head` and then the listings, which may be NULL. Takes `head`.
void print_json(json_t *head, const GArray *listings);
