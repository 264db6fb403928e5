// The source of a function, with the time and the counts of each line.
#include "common/focus.h"
#include "common/lines.h"
#include "common/source.h"
#include "report/report.h"

enum { TAB_WIDTH = 8 };

struct listed_line {
    struct tare_amount time;
    uint64_t iterations, entries;
};

static size_t indentation(const char *line) {
    return strspn(line, " \t");
}

// The first line from `last` on that closes something no deeper than the function starts.
static uint32_t find_end(char **lines, uint32_t first, uint32_t last) {
    enum { FURTHEST = 200 };
    const char *closing = "^\\s*(}|end(\\s*(subroutine|function|program|procedure)\\b|\\s*$)|contains\\b)";
    if (first == last && g_str_has_suffix(lines[first - 1], "}"))
        return last;
    for (uint32_t number = last; lines[number - 1] && number < last + FURTHEST; number++)
        if (indentation(lines[number - 1]) <= indentation(lines[first - 1]) &&
            g_regex_match_simple(closing, lines[number - 1], G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return number;
    return last;
}

static const char *without_tabs(const char *line) {
    GString *text = g_string_new(NULL);
    for (; *line; line++)
        if (*line == '\t')
            g_string_append_printf(text, "%*s", (int)(TAB_WIDTH - text->len % TAB_WIDTH), "");
        else
            g_string_append_c(text, *line);
    return take_text(text);
}

static struct listed_line *line_in(GArray *listed, uint32_t number) {
    enum { LAST_LINE = 1 << 22 };
    number = number < LAST_LINE ? number : 0;
    g_array_set_size(listed, MAX(listed->len, number + 1));
    return &g_array_index(listed, struct listed_line, number);
}

// By line number, up to the last that is known to be the function's.
static GArray *gather(const Summary *summary, uint32_t number) {
    const struct tare_region *function = tare_region(&summary->definitions, number);
    GArray *listed = NEW_ROWS(struct listed_line);
    line_in(listed, function->line);
    TARE_FOR_EACH (const struct line_totals, line, summary->lines)
        if (line->function == number)
            line_in(listed, line->file == function->file && line->line >= function->line ? line->line : 0)
                ->time = line->time;
    for (uint32_t i = 0; i < summary->definitions.loops->len; i++) {
        const struct tare_loop *loop = tare_loop(&summary->definitions, i);
        if (loop->region != number || loop->file != function->file)
            continue;
        line_in(listed, loop->extent.end_line);
        line_in(listed, loop->line)->iterations += summary->loops[i].iterations;
        line_in(listed, loop->line)->entries += summary->loops[i].entries;
    }
    // Lambdas that are no regions have their lines in it too.
    TARE_FOR_EACH (const struct line_totals, line, summary->lines) {
        if (line->function == number || line->file != function->file || line->line < function->line ||
            line->line >= listed->len || totals_of(summary, line->function)->seen)
            continue;
        struct tare_amount *time = &line_in(listed, line->line)->time;
        time->exclusive += line->time.exclusive;
        time->inclusive = MAX(time->inclusive, MAX(line->time.inclusive, time->exclusive));
    }
    return listed;
}

static void add_line(struct table *table, const Summary *summary, const struct listed_line *line,
                     const char *counts, const char *number, const char *text) {
    add_cells(
        table, line->time.exclusive > 0 ? format_percent(line->time.exclusive, total_time(summary)) : "",
        format_estimate(line->time.exclusive), format_estimate(line->time.inclusive), counts, number, text);
}

static void print_function(const Summary *summary, uint32_t number) {
    const struct tare_region *function = tare_region(&summary->definitions, number);
    bool has_changed;
    g_auto(GStrv) lines = read_source(summary, function->file, &has_changed);
    g_autoptr(GArray) listed = gather(summary, number);
    const uint32_t count = lines ? g_strv_length(lines) : 0, last = listed->len - 1,
                   end = last && last <= count ? find_end(lines, MIN(function->line, last), last) : last;
    const uint64_t calls = totals_of(summary, number)->totals.calls;
    struct table *table = new_table("Share|Exclusive|Inclusive|Counts|Line|!Source");
    for (uint32_t i = function->line; i <= end; i++) {
        const struct listed_line *line = line_in(listed, i);
        const char *counts =
            line->entries
                ? format("%s iterations in %s", format_count(line->iterations), format_count(line->entries))
            : i == function->line && calls ? format("%s call%s", format_count(calls), calls > 1 ? "s" : "")
                                           : "";
        if (i <= count || *counts || line->time.inclusive > 0)
            add_line(table, summary, line, counts, format("%u", i),
                     i <= count ? without_tabs(lines[i - 1]) : "");
    }
    if (line_in(listed, 0)->time.inclusive > 0)
        add_line(table, summary, line_in(listed, 0), "", "", "(code without a line of its own)");
    print_table(table, format("%s (%s)", shorten(function->name, 100), format_source(*function)));
    if (!lines)
        print_paragraph("  ", "%s cannot be read. To see its text, copy it into the run's folder.",
                        function->file);
    else if (has_changed)
        print_paragraph("  ", "%s has changed since the run.", function->file);
}

void print_source(const Summary *summary, const char *name) {
    g_autofree bool *has_lines = g_new0(bool, summary->definitions.regions->len);
    TARE_FOR_EACH (const struct line_totals, line, summary->lines)
        has_lines[line->function] = true;
    const struct tare_region *without_source = NULL;
    bool has_printed = false;
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        const struct tare_region *region = tare_region(&summary->definitions, i);
        if (!(totals_of(summary, i)->seen || has_lines[i]) || !is_named(region, name))
            continue;
        if (region->line)
            print_function(summary, i);
        else
            without_source = region;
        has_printed |= region->line > 0;
    }
    require(has_printed || without_source,
            "--source: %s has no function named %s; `tare report --all` lists them", summary->source.name,
            name);
    require(has_printed, "--source: the source of %s is not known; compile %s with the flag or with -g", name,
            module_of(summary, without_source));
}
