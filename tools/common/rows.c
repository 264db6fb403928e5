#include "common/rows.h"

GHashTable *new_row_index(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void *row_at(GArray *rows, size_t index) {
    return rows->data + index * g_array_get_element_size(rows);
}

void *obtain_row(GArray *rows, GHashTable *index, const void *first, const char *key, ...) {
    va_list arguments;
    va_start(arguments, key);
    g_autofree char *text = g_strdup_vprintf(key, arguments);
    va_end(arguments);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(index, text));
    if (!number) {
        number = g_array_append_vals(rows, first, 1)->len;
        g_hash_table_insert(index, g_steal_pointer(&text), GUINT_TO_POINTER(number));
    }
    return row_at(rows, number - 1);
}

int by_real_member(const void *a, const void *b, void *offset) {
    return TARE_COMPARE(fabs(G_STRUCT_MEMBER(double, b, offset)), fabs(G_STRUCT_MEMBER(double, a, offset)));
}

int by_count_member(const void *a, const void *b, void *offset) {
    return TARE_COMPARE(G_STRUCT_MEMBER(uint64_t, b, offset), G_STRUCT_MEMBER(uint64_t, a, offset));
}

int by_rising_real(const void *a, const void *b) {
    return TARE_COMPARE(*(const double *)a, *(const double *)b);
}

int by_rising_number(const void *a, const void *b) {
    return TARE_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void sort_unique(GArray *rows, GCompareFunc compare) {
    g_array_sort(rows, compare);
    uint32_t count = 0;
    for (uint32_t i = 0; i < rows->len; i++)
        if (!count || compare(row_at(rows, count - 1), row_at(rows, i)) != 0)
            memmove(row_at(rows, count++), row_at(rows, i), g_array_get_element_size(rows));
    g_array_set_size(rows, count);
}

json_t *describe_row(const struct listing *listing, uint32_t index) {
    return listing->describe(listing->context, row_at(listing->rows, index));
}

// Takes the value.
static void print_value(const char *before, json_t *value, size_t flags) {
    g_autofree char *text = json_dumps(value, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    printf("%s%s", before, g_strchomp(text));
    json_decref(value);
}

void print_json(json_t *head, const GArray *listings) {
    print_value("{", head, JSON_INDENT(1) | JSON_EMBED);
    for (uint32_t i = 0; listings && i < listings->len; i++) {
        const struct listing *listing = &g_array_index(listings, struct listing, i);
        printf(",\n \"%s\": [", listing->key);
        for (uint32_t row = 0; row < listing->rows->len; row++)
            print_value(row ? ",\n  " : "\n  ", describe_row(listing, row), 0);
        fputs(listing->rows->len ? "\n ]" : "]", stdout);
    }
    puts("\n}");
}
