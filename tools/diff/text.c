// A comparison for the terminal.
#include "diff/changes.h"

#include <math.h>

typedef const char *formatter(double value);

// A count, which need not be whole where it is a mean.
static const char *format_mean(double count) {
    return fabs(count) < 100 && count != round(count) ? format("%.3g", count) : format_count(count);
}

static const char *growth(struct change change) {
    if (change.a <= 0)
        return "";
    return change.b >= 10 * change.a ? format("%.3gx", change.b / change.a)
                                     : format("%+.1f%%", 100 * (change.b - change.a) / change.a);
}

static const char *from_to(formatter *show, double a, double b) {
    return g_str_equal(show(a), show(b)) ? show(a) : format("%s -> %s", show(a), show(b));
}

// More iterations are the reason if they account for most of the growth of a call's time.
static const char *reason_for(const struct difference *row) {
    const double iterations = row->iterations_per_call[B] / row->iterations_per_call[A],
                 time = row->change.b / row->counts[B] / (row->change.a / row->counts[A]);
    if (row->cause == BY_EACH_CALL && log(iterations) / log(time) > 0.5)
        return iterations > 1 ? "slower: more iterations" : "faster: fewer iterations";
    return cause_name(row);
}

static const char *short_name(const char *name) {
    return shorten(name, 40);
}

static const struct {
    const char *title, *headings;
    formatter *show;
} sections[SECTIONS] = {
    [OF_REGIONS] = {"Regions", "Change|By|Exclusive|<Why|*Region|<Source", format_seconds},
    [OF_PATHS] = {"Call paths", "Change|By|Time|<Why|*Path|<Source", format_seconds},
    [OF_CALLS] = {"Calls", "Change|By|Calls|*Region|<Source", format_mean},
    [OF_LOOPS] = {"Loops", "Change|By|Iterations|Entries|*Function|<Source", format_mean},
    [OF_MESSAGES] = {"Messages", "Change|By|Bytes|Messages|<Kind|<Ranks", format_bytes},
    [OF_COUNTERS] = {"Counters", "Change|By|Value|<Counter|*Region|<Source", format_mean},
};

static void add_difference(struct table *table, enum section section, const struct difference *row) {
    const struct item *item = row->item;
    formatter *show = sections[section].show;
    add_cells(table,
              format("%s%s%s%s", section <= OF_PATHS && item->estimated ? "~" : "", row->delta > 0 ? "+" : "",
                     show(row->delta), row->change.stands_out ? "" : "?"),
              growth(row->change), from_to(show, row->change.a, row->change.b));
    if (section <= OF_PATHS)
        add_cell(table, reason_for(row));
    else if (section == OF_COUNTERS)
        add_cell(table, item->counter);
    else if (section != OF_CALLS)
        add_cell(table, from_to(format_mean, row->counts[A], row->counts[B]));
    g_autoptr(GArray) names = names_on_path(item);
    add_cell(table, section != OF_PATHS ? item->name
                                        : format("%s%s", join_texts(names, " / ", short_name),
                                                 row->measure == INCLUSIVE ? " / *" : ""));
    if (section == OF_MESSAGES)
        add_cell(table, item->from == TARE_NONE ? "all" : format("%u to %u", item->from, item->to));
    else
        add_cell(table, format_place(row->file, row->line));
}

static void print_side(const Comparison *comparison, enum side side) {
    const struct repeat *first = first_repeat(comparison, side);
    const uint32_t more = end_of(comparison, side) - first_of(comparison, side) - 1;
    const char *selection = comparison->ranks[side];
    print_paragraph(side == A ? "A: " : "B: ",
                    format("%s%s%s", first->summary.name, more ? format(" and %u more", more) : "",
                           selection ? format(", rank%s %s", first->ranks > 1 ? "s" : "", selection) : ""));
}

static const char *joined(const json_t *names, const char *separator) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(names); i++)
        g_string_append_printf(text, "%s%s", i ? separator : "",
                               short_name(json_string_value(json_array_get(names, i))));
    return format("%s", text->str);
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

void print_changes(const Changes *changes, size_t most_rows) {
    const struct change runtime = changes->runtime;
    print_side(changes->comparison, A);
    print_side(changes->comparison, B);
    print_paragraph("Runtime: ", format("%s, %s%s", from_to(format_seconds, runtime.a, runtime.b),
                                        growth(runtime), runtime.stands_out ? "" : ", which may be noise"));
    struct table *table = new_table("<Setting|*A|*B");
    for (enum fact fact = 0; fact < FACTS; fact++)
        if (is_other_setting(changes, fact))
            add_cells(table, fact_headings[fact], changes->facts[A].texts[fact],
                      changes->facts[B].texts[fact]);
    print_table(table, "Settings");
    size_t count = 0;
    for (enum section section = 0; section < SECTIONS; section++) {
        const GArray *rows = changes->sections[section];
        table = new_table(sections[section].headings);
        FOR_EACH_SHOWN (struct difference, row, rows, most_rows)
            add_difference(table, section, row);
        print_table(table, title(sections[section].title, rows->len, most_rows));
        count += rows->len;
    }
    if (!count)
        print_heading("No region, loop or message changed by more than noise.");
    if (changes->alignment)
        print_alignment(changes->alignment, most_rows);
    print_sentences("Notes", changes->notes);
    if (changes->failures)
        print_sentences("Failed", changes->failures);
}
