// Output for a terminal. Users' names pass through here, so control characters never reach it.
#ifndef TARE_TOOLS_TEXT_H
#define TARE_TOOLS_TEXT_H

#include "common/rows.h"
#include "trace/profile/parameters.h"

// The strings that these return last until the program ends.
G_GNUC_PRINTF(1, 2) const char *format(const char *pattern, ...);
const char *format_seconds(double seconds);
const char *format_count(double count);
const char *format_bytes(double bytes);
const char *format_percent(double part, double whole);
// With this many digits; or "NaN", "Infinity" or "-Infinity".
const char *format_real(double value, int digits);
const char *format_parameter(const struct tare_parameter *parameter);
// "n=400,solver=cg"
const char *format_parameters(const GArray *parameters);
// Each text passes through `show`.
const char *join_texts(const GArray *texts, const char *separator, const char *(*show)(const char *text));
// "grid.c:88", or "" if the place is unknown.
const char *format_place(const char *file, json_int_t line);
// Drops template arguments and parameters, and then the middle, until the name fits.
const char *shorten(const char *name, size_t width);

void print_heading(const char *text);
// Wrapped to the terminal; lines after the first are indented by as much as `lead`.
void print_paragraph(const char *lead, const char *text);

// `sentences` is an array of texts that last.
void add_sentence(GArray *sentences, const char *sentence);
// Prints nothing if there is none.
void print_sentences(const char *heading, const GArray *sentences);

// In `headings`, columns are separated by '|'. One that starts with '<' is aligned left; one that starts with
// '*' also holds names, which are shortened to fit. A last one that starts with '!' is printed whole.
struct table *new_table(const char *headings);
void add_cell(struct table *table, const char *text);
#define add_cells(table, ...) add_cell_list(table, (const char *[]){__VA_ARGS__, NULL})
void add_cell_list(struct table *table, const char *const *cells);
// Prints nothing for a table without rows. Frees it.
void print_table(struct table *table, const char *title);
// "Loops (15 of 40)"
const char *title(const char *text, size_t rows, size_t most_rows);

// For reading a report.
static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline json_int_t integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline void add_integer(json_t *row, const char *key, json_int_t amount) {
    json_int_t sum;
    if (__builtin_add_overflow(integer_at(row, key), amount, &sum)) // only in a damaged profile
        sum = INT64_MAX;
    json_object_set_new(row, key, json_integer(sum));
}

static inline const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool is_set(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static inline const char *place_of(const json_t *object) {
    return format_place(text_at(object, "file"), integer_at(object, "line"));
}

// Sorts the objects by falling magnitude of this number, and keeps the order of equals.
void sort_by(json_t *array, const char *key);

#endif
