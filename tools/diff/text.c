// A comparison for the terminal.
#include "diff/changes.h"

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

static void add_difference(struct table *table, enum section section, const struct difference *row) {
    const struct item *item = row->item;
    formatter *show = section <= OF_PATHS      ? format_seconds
                      : section == OF_MESSAGES ? format_bytes
                                               : format_mean;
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
    add_cell(table, section != OF_PATHS ? row->place.function
                                        : format("%s%s", join_texts(names, " / ", short_name),
                                                 row->measure == INCLUSIVE ? " / *" : ""));
    if (section == OF_MESSAGES)
        add_cell(table, item->from == TARE_NONE ? "all" : format("%u to %u", item->from, item->to));
    else
        add_cell(table, format_source(row->place));
}

static void print_side(const Comparison *comparison, enum side side) {
    const struct repeat *first = first_repeat(comparison, side);
    const uint32_t more = count_on(comparison, side) - 1;
    const char *selection = comparison->ranks[side];
    print_paragraph(side == A ? "A: " : "B: ", "%s%s%s", first->summary->source.name,
                    more ? format(" and %u more", more) : "",
                    selection ? format(", rank%s %s", first->ranks > 1 ? "s" : "", selection) : "");
}

static void print_parting(const struct parting_group *group) {
    const char *region = group->region->name, *place = format_source(*group->region);
    putchar('\n');
    print_paragraph("  ", "%s%s%s%s:", *region ? format("In %s", shorten(region, 60)) : "At the top",
                    *place ? format(" (%s)", place) : "",
                    group->count > 1 ? format(", %s times, first", format_count(group->count)) : ",",
                    *group->after ? format(" after %s", shorten(group->after, 60)) : " at the start");
    for (const struct parting_side *side = group->sides; side < group->sides + SIDES; side++) {
        const uint32_t more = side->length - side->only->len;
        print_paragraph(format("    %c, rank %u, thread %u, at %s: ", "AB"[side - group->sides], side -> rank,
                               side -> thread, format_seconds(side->time)),
                        "%s%s", side->length ? join_texts(side->only, ", ", short_name) : "nothing",
                        more ? format(" and %s more", format_count(more)) : "");
    }
}

static void print_alignment(const struct alignment *alignment, size_t most_rows) {
    const uint32_t count = alignment->groups->len;
    print_heading(count > most_rows ? format("Where the traces part (%zu of %u)", most_rows, count)
                                    : "Where the traces part");
    print_paragraph("  ", "%s", alignment->summary);
    FOR_EACH_SHOWN (struct parting_group, group, alignment->groups, most_rows)
        print_parting(group);
}

void print_changes(const Changes *changes, size_t most_rows) {
    const struct change runtime = changes->runtime;
    print_side(changes->comparison, A);
    print_side(changes->comparison, B);
    print_paragraph("Runtime: ", "%s, %s%s", from_to(format_seconds, runtime.a, runtime.b), growth(runtime),
                    runtime.stands_out ? "" : ", which may be noise");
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
        print_first_rows(table, sections[section].title, rows, most_rows);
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
