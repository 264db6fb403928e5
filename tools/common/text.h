// Output for a terminal. Users' names pass through here, so control characters never reach it.
#pragma once

#include "common/rows.h"
#include "trace/profile/parameters.h"

// The strings that these return last until the program ends.
G_GNUC_PRINTF(1, 2) const char *format(const char *pattern, ...);
const char *format_seconds(double seconds);
const char *format_count(double count), *format_bytes(double bytes);
#define format_count(count) format_count((double)(count))
#define format_bytes(bytes) format_bytes((double)(bytes))
const char *format_percent(double part, double whole);
// With this many digits; or "NaN", "Infinity" or "-Infinity".
const char *format_real(double value, int digits);
const char *format_parameter(const struct tare_parameter *parameter);
// A text for each `index` below `count`, joined.
#define JOIN(index, count, separator, text)                                                                  \
    take_text(TARE_GATHER(GString *, index, count, g_string_new(NULL),                                       \
                          g_string_append(g_string_append(index##_result, index ? (separator) : ""), text)))
const char *take_text(GString *text);
// Each text passes through `show`.
const char *join_texts(const GArray *texts, const char *separator, const char *(*show)(const char *text));
// "grid.c:88", or "" if the place is unknown.
const char *format_place(const char *file, uint32_t line);
// "0-3, 8". These sort the numbers and drop repeats. Past `most` ranges, or a few, the text ends in "...".
const char *format_ranges(GArray *numbers, const char *separator, uint32_t most);
#define format_ranks(numbers) format_ranges(numbers, ", ", 4)
// Abridges a C++ name, and then drops the middle, until the name fits.
const char *shorten(const char *name, size_t width);

void print_heading(const char *text);
// Wrapped to the terminal; lines after the first are indented by as much as `lead`.
G_GNUC_PRINTF(2, 3) void print_paragraph(const char *lead, const char *pattern, ...);

// `sentences` is an array of texts.
G_GNUC_PRINTF(2, 3) void add_sentence(GArray *sentences, const char *pattern, ...);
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
// The same, for the first `most` of some rows. The title is then like "Loops (15 of 40)".
void print_first_rows(struct table *table, const char *title, const GArray *rows, size_t most);
