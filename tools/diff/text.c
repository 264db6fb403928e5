// A comparison for the terminal.
#include "diff/comparison.h"

#include <math.h>

typedef const char *formatter(double value);

// A count, which need not be whole where it is a mean.
static const char *format_mean(double count) {
    return fabs(count) < 100 && count != round(count) ? format("%.3g", count) : format_count(count);
}

static const char *with_sign(formatter *show, double value) {
    return format("%s%s", value > 0 ? "+" : "", show(value));
}

static const char *growth(const json_t *row, const char *key) {
    const double a = side_at(row, key, A), b = side_at(row, key, B);
    return a <= 0 ? "" : b >= 10 * a ? format("%.3gx", b / a) : format("%+.1f%%", 100 * (b - a) / a);
}

static const char *from_to(formatter *show, const json_t *row, const char *key) {
    const char *a = show(side_at(row, key, A)), *b = show(side_at(row, key, B));
    return g_str_equal(a, b) ? a : format("%s -> %s", a, b);
}

static const char *change_of(formatter *show, const json_t *row, const char *key) {
    return format("%s%s%s", is_set(row, "estimated") ? "~" : "", with_sign(show, number_at(row, key)),
                  is_set(row, "significant") ? "" : "?");
}

// More iterations are the reason if they account for most of the growth of a call's time.
static const char *cause_of(const json_t *row) {
    const double iterations = side_at(row, "iterations_per_call", B) / side_at(row, "iterations_per_call", A),
                 time = side_at(row, "seconds", B) / side_at(row, "calls", B) /
                        (side_at(row, "seconds", A) / side_at(row, "calls", A));
    const char *cause = text_at(row, "cause");
    return g_str_has_suffix(cause, "each call") && log(iterations) / log(time) > 0.5
               ? iterations > 1 ? "slower: more iterations" : "faster: fewer iterations"
               : cause;
}

static void add_time(struct table *table, const json_t *row, const char *name) {
    add_cells(table, change_of(format_seconds, row, "delta_s"), growth(row, "seconds"),
              from_to(format_seconds, row, "seconds"), cause_of(row), name, place_of(row));
}

static void add_region(struct table *table, const json_t *row) {
    add_time(table, row, text_at(row, "name"));
}

static const char *joined(const json_t *names, const char *separator) {
    enum { LONGEST_NAME = 40 };
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(names); i++)
        g_string_append_printf(text, "%s%s", i ? separator : "",
                               shorten(json_string_value(json_array_get(names, i)), LONGEST_NAME));
    return format("%s", text->str);
}

static void add_path(struct table *table, const json_t *row) {
    add_time(
        table, row,
        format("%s%s", joined(json_object_get(row, "path"), " / "), is_set(row, "inclusive") ? " / *" : ""));
}

static void add_calls(struct table *table, const json_t *row) {
    add_cells(table, change_of(format_mean, row, "delta"), growth(row, "calls"),
              from_to(format_mean, row, "calls"), text_at(row, "name"), place_of(row));
}

static void add_loop(struct table *table, const json_t *row) {
    add_cells(table, change_of(format_mean, row, "delta"), growth(row, "iterations"),
              from_to(format_mean, row, "iterations"), from_to(format_mean, row, "entries"),
              text_at(row, "function"), place_of(row));
}

static void add_route(struct table *table, const json_t *row) {
    add_cells(table, change_of(format_bytes, row, "delta"), growth(row, "bytes"),
              from_to(format_bytes, row, "bytes"), from_to(format_mean, row, "count"), text_at(row, "kind"),
              json_is_null(json_object_get(row, "from"))
                  ? "all"
                  : format("%lld to %lld", integer_at(row, "from"), integer_at(row, "to")));
}

static void add_counter(struct table *table, const json_t *row) {
    add_cells(table, change_of(format_mean, row, "delta"), growth(row, "values"),
              from_to(format_mean, row, "values"), text_at(row, "counter"), text_at(row, "name"),
              place_of(row));
}

static void add_setting(struct table *table, const json_t *row) {
    const json_t *values = json_object_get(row, "values");
    add_cells(table, text_at(row, "name"), json_string_value(json_array_get(values, A)),
              json_string_value(json_array_get(values, B)));
}

static const struct {
    const char *key, *title, *headings;
    void (*add)(struct table *table, const json_t *row);
} sections[] = {
    {"settings", "Settings", "<Setting|*A|*B", add_setting},
    {"regions", "Regions", "Change|By|Exclusive|<Why|*Region|<Source", add_region},
    {"callpaths", "Call paths", "Change|By|Time|<Why|*Path|<Source", add_path},
    {"calls", "Calls", "Change|By|Calls|*Region|<Source", add_calls},
    {"loops", "Loops", "Change|By|Iterations|Entries|*Function|<Source", add_loop},
    {"messages", "Messages", "Change|By|Bytes|Messages|<Kind|<Ranks", add_route},
    {"counters", "Counters", "Change|By|Value|<Counter|*Region|<Source", add_counter},
};

static void print_side(const json_t *document, enum side side) {
    const json_t *facts = json_array_get(json_object_get(document, "sides"), side),
                 *runs = json_object_get(facts, "runs");
    const char *selection = text_at(facts, "selection");
    print_paragraph(
        side == A ? "A: " : "B: ",
        format("%s%s%s", text_at(json_array_get(runs, 0), "run"),
               json_array_size(runs) > 1 ? format(" and %zu more", json_array_size(runs) - 1) : "",
               *selection ? format(", rank%s %s", integer_at(facts, "ranks") > 1 ? "s" : "", selection)
                          : ""));
}

static void print_parting(const json_t *parting) {
    const json_t *sides = json_object_get(parting, "sides");
    const char *region = text_at(parting, "region"), *after = text_at(parting, "after"),
               *place = place_of(parting);
    putchar('\n');
    print_paragraph("  ", format("%s%s%s%s:", *region ? format("In %s", shorten(region, 60)) : "At the top",
                                 *place ? format(" (%s)", place) : "",
                                 integer_at(parting, "count") > 1
                                     ? format(", %s times, first", format_count(number_at(parting, "count")))
                                     : ",",
                                 *after ? format(" after %s", shorten(after, 60)) : " at the start"));
    for (enum side side = A; side < SIDES; side++) {
        const json_t *facts = json_array_get(sides, side), *only = json_object_get(facts, "only");
        const double more = number_at(facts, "length") - (double)json_array_size(only);
        print_paragraph(format("    %c, rank %lld, thread %lld, at %s: ", "AB"[side],
                               integer_at(facts, "rank"), integer_at(facts, "thread"),
                               format_seconds(number_at(facts, "time_s"))),
                        format("%s%s", json_array_size(only) ? joined(only, ", ") : "nothing",
                               more > 0 ? format(" and %s more", format_count(more)) : ""));
    }
}

static void print_alignment(const json_t *alignment, size_t most_rows) {
    const json_t *partings = json_object_get(alignment, "partings");
    print_heading(title("Where the traces part", json_array_size(partings), most_rows));
    print_paragraph("  ", text_at(alignment, "summary"));
    for (size_t i = 0; i < MIN(json_array_size(partings), most_rows); i++)
        print_parting(json_array_get(partings, i));
}

static void print_list(const json_t *sentences, const char *heading) {
    for (size_t i = 0; i < json_array_size(sentences); i++) {
        if (i == 0)
            print_heading(heading);
        print_paragraph("  - ", json_string_value(json_array_get(sentences, i)));
    }
}

void print_comparison(const json_t *document, size_t most_rows) {
    const json_t *runtime = json_object_get(document, "runtime");
    print_side(document, A);
    print_side(document, B);
    print_paragraph("Runtime: ", format("%s, %s%s", from_to(format_seconds, runtime, "seconds"),
                                        growth(runtime, "seconds"),
                                        is_set(runtime, "significant") ? "" : ", which may be noise"));
    size_t changes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const json_t *rows = json_object_get(document, sections[i].key);
        struct table *table = new_table(sections[i].headings);
        for (size_t j = 0; j < MIN(json_array_size(rows), most_rows); j++)
            sections[i].add(table, json_array_get(rows, j));
        print_table(table, title(sections[i].title, json_array_size(rows), most_rows));
        changes += sections[i].add == add_setting ? 0 : json_array_size(rows);
    }
    if (!changes)
        print_heading("No region, loop or message changed by more than noise.");
    if (json_object_get(document, "alignment"))
        print_alignment(json_object_get(document, "alignment"), most_rows);
    print_list(json_object_get(document, "notes"), "Notes");
    print_list(json_object_get(document, "failures"), "Failed");
}
