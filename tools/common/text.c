#include "common/text.h"
#include "common/names.h"

#include <sys/ioctl.h>

enum { USUAL_WIDTH = 120, NARROWEST_NAMES = 16, GAP = 2 };

// The text of a function's `pattern` and further arguments. The caller frees it.
#define FORMATTED(pattern)                                                                                   \
    ({                                                                                                       \
        va_list arguments;                                                                                   \
        va_start(arguments, pattern);                                                                        \
        char *formatted = g_strdup_vprintf(pattern, arguments);                                              \
        va_end(arguments);                                                                                   \
        formatted;                                                                                           \
    })

const char *format(const char *pattern, ...) {
    g_autofree char *text = FORMATTED(pattern);
    return tare_intern(text);
}

const char *take_text(GString *text) {
    g_autofree char *characters = g_string_free(text, false);
    return tare_intern(characters);
}

static const char *with_unit(double value, double step, const char *const *units) {
    while (fabs(value) >= 999.5 && units[1]) {
        value /= step;
        units++;
    }
    return format("%.*f %s", fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2, value, *units);
}

const char *format_seconds(double seconds) {
    return fabs(seconds) < 5e-12
               ? "0"
               : with_unit(seconds * 1e9, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
}

const char *(format_bytes)(double bytes) {
    return fabs(bytes) < 1000 ? format("%.0f B", bytes)
                              : with_unit(bytes / 1000, 1000, (const char *[]){"kB", "MB", "GB", "TB", NULL});
}

const char *(format_count)(double count) {
    g_autoptr(GString) digits = g_string_new(format("%.0f", count));
    for (gssize at = (gssize)digits->len - 3; at > (count < 0); at -= 3)
        g_string_insert_c(digits, at, ',');
    return format("%s", digits->str);
}

const char *format_percent(double part, double whole) {
    return format("%.1f%%", whole > 0 ? 100 * part / whole : 0);
}

const char *format_real(double value, int digits) {
    if (isfinite(value))
        return format("%.*g", digits, value);
    return isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

const char *format_parameter(const struct tare_parameter *parameter) {
    return parameter->text ? parameter->text
                           : format_real(parameter->number, 15 + (parameter->number >= 1e15));
}

const char *join_texts(const GArray *texts, const char *separator, const char *(*show)(const char *text)) {
    return JOIN(i, texts->len, separator, show(g_array_index(texts, const char *, i)));
}

const char *format_place(const char *file, uint32_t line) {
    return *file && line ? format("%s:%u", basename(file), line) : "";
}

const char *format_ranges(GArray *numbers, const char *separator, uint32_t most) {
    sort_unique(numbers, by_rising_number);
    const uint32_t *sorted = (const uint32_t *)numbers->data;
    GString *text = g_string_new(NULL);
    uint32_t i = 0;
    for (; i < numbers->len && most--; i++) {
        g_string_append_printf(text, "%s%u", i ? separator : "", sorted[i]);
        const uint32_t first = i;
        while (i + 1 < numbers->len && sorted[i + 1] == sorted[i] + 1)
            i++;
        if (i > first)
            g_string_append_printf(text, "-%u", sorted[i]);
    }
    return format(i < numbers->len ? "%s, ... (%u in all)" : "%s", take_text(text), numbers->len);
}

static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += g_unichar_iswide(g_utf8_get_char(text)) ? 2 : !g_unichar_iszerowidth(g_utf8_get_char(text));
    return width;
}

static char *printable(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        const gunichar character = g_utf8_get_char(at);
        if (g_unichar_iscntrl(character))
            g_string_append_printf(result, character == '\n' ? "\\n" : "\\x%02x", character);
        else
            g_string_append_unichar(result, character);
    }
    return g_string_free(result, false);
}

const char *shorten(const char *name, size_t width) {
    g_autofree char *safe = printable(name);
    g_autoptr(GString) text = g_string_new(safe);
    for (unsigned step = 0; width_of(text->str) > width && abridge_name(text, step);)
        step++;
    const long length = g_utf8_strlen(text->str, -1);
    for (long keep = MIN(length, (long)width) - 3; width_of(text->str) > width && keep > 0; keep--) {
        const char *head_end = g_utf8_offset_to_pointer(text->str, keep / 3),
                   *tail = g_utf8_offset_to_pointer(text->str, length - (keep - keep / 3));
        const char *cut = format("%.*s...%s", (int)(head_end - text->str), text->str, tail);
        if (width_of(cut) <= width)
            return cut;
    }
    return format("%s", text->str);
}

static size_t terminal_width(void) {
    struct winsize window;
    guint64 columns;
    if (g_getenv("COLUMNS") && g_ascii_string_to_unsigned(g_getenv("COLUMNS"), 10, 20, 10000, &columns, NULL))
        return columns;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col >= 20 ? window.ws_col
                                                                                 : USUAL_WIDTH;
}

void print_heading(const char *text) {
    const char *no_color = g_getenv("NO_COLOR");
    const bool bold =
        isatty(STDOUT_FILENO) && !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    g_autofree char *safe = printable(text);
    printf(bold ? "\n\033[1m%s\033[0m\n" : "\n%s\n", safe);
}

void print_paragraph(const char *lead, const char *pattern, ...) {
    g_autofree char *text = FORMATTED(pattern), *safe = printable(text);
    g_auto(GStrv) words = g_strsplit(safe, " ", -1);
    const size_t indent = strlen(lead), width = terminal_width();
    size_t column = indent;
    fputs(lead, stdout);
    for (char **word = words; *word; word++) {
        if (column > indent && column + 1 + width_of(*word) > width)
            column = (size_t)printf("\n%*s", (int)indent, "") - 1;
        else if (word != words)
            column += (size_t)printf(" ");
        fputs(*word, stdout);
        column += width_of(*word);
    }
    putchar('\n');
}

void add_sentence(GArray *sentences, const char *pattern, ...) {
    g_autofree char *text = FORMATTED(pattern);
    APPEND(sentences, const char *, tare_intern(text));
}

void print_sentences(const char *heading, const GArray *sentences) {
    if (sentences->len)
        print_heading(heading);
    TARE_FOR_EACH (const char *, sentence, sentences)
        print_paragraph("  - ", "%s", *sentence);
}

struct table {
    char **headings;
    uint32_t columns;
    GPtrArray *cells;
};

struct table *new_table(const char *headings) {
    struct table *table =
        NEW(struct table, g_strsplit(headings, "|", -1), 0, g_ptr_array_new_with_free_func(g_free));
    for (char **heading = table->headings; *heading; heading++, table->columns++)
        add_cell(table, *heading + strspn(*heading, "<*!"));
    return table;
}

void add_cell(struct table *table, const char *text) {
    g_ptr_array_add(table->cells, printable(text));
}

void add_cell_list(struct table *table, const char *const *cells) {
    for (; *cells; cells++)
        add_cell(table, *cells);
}

// Names give way first. If that is not enough, the columns before them go, from the last.
static void fit(const struct table *table, size_t *widths) {
    size_t total = 0;
    for (uint32_t i = 0; i < table->columns; i++)
        total += widths[i] + GAP;
    for (uint32_t i = 0; i < table->columns && total > terminal_width(); i++) {
        const size_t least = MAX(NARROWEST_NAMES, terminal_width() / 4);
        const size_t spare = table->headings[i][0] == '*' && widths[i] > least
                                 ? MIN(widths[i] - least, total - terminal_width())
                                 : 0;
        widths[i] -= spare;
        total -= spare;
    }
    const bool may_overflow = table->headings[table->columns - 1][0] == '!';
    for (uint32_t i = table->columns - 1; i > 0 && !may_overflow && total > terminal_width(); i--) {
        if (table->headings[i][0] == '*')
            continue;
        total -= widths[i] + GAP;
        widths[i] = 0;
    }
}

static void print_row(const struct table *table, char **cells, const size_t *widths) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (uint32_t i = 0; i < table->columns; i++) {
        const char style = table->headings[i][0];
        if (!widths[i])
            continue;
        const int indent = style == '*' ? (int)MIN(strspn(cells[i], " "), widths[i] / 2) : 0;
        const char *cell = style == '*'
                               ? format("%*s%s", indent, "",
                                        shorten(cells[i] + strspn(cells[i], " "), widths[i] - (size_t)indent))
                               : cells[i];
        const int padding = (int)(widths[i] - MIN(widths[i], width_of(cell)));
        const bool left = style == '<' || style == '*' || style == '!';
        g_string_append_printf(line, "%*s%s%*s", GAP + (left ? 0 : padding), "", cell, left ? padding : 0,
                               "");
    }
    puts(g_strchomp(line->str));
}

void print_table(struct table *table, const char *title) {
    g_autofree size_t *widths = g_new0(size_t, table->columns);
    for (uint32_t i = 0; i < table->cells->len; i++)
        widths[i % table->columns] = MAX(widths[i % table->columns], width_of(table->cells->pdata[i]));
    fit(table, widths);
    if (table->cells->len > table->columns && title)
        print_heading(title);
    for (uint32_t i = 0; table->cells->len > table->columns && i < table->cells->len; i += table->columns)
        print_row(table, (char **)table->cells->pdata + i, widths);
    g_strfreev(table->headings);
    g_ptr_array_unref(table->cells);
    g_free(table);
}

void print_first_rows(struct table *table, const char *title, const GArray *rows, size_t most) {
    print_table(table, rows->len > most ? format("%s (%zu of %u)", title, most, rows->len) : title);
}
