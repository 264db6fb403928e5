// tare runs
#include "common/facts.h"

static gboolean as_json, in_full;
static int last;

struct row {
    const char *name, *start, *time;
    struct facts facts;
};

static struct row row_of(const Summary *summary) {
    const double date = summary->run->date;
    g_autoptr(GDateTime) moment =
        date > 0 && date < 1e11 ? g_date_time_new_from_unix_local((gint64)date) : NULL;
    g_autofree char *start = moment ? g_date_time_format(moment, "%F %T") : NULL;
    const char *state = summary->source.is_live ? " so far" : summary->run->is_complete ? "" : ", died";
    return (struct row){summary->source.name, tare_intern(start),
                        format("%s%s", format_seconds(summary->runtime), state), facts_of(summary)};
}

static void print_fact(const char *heading, const char *text) {
    if (*text)
        print_paragraph(format("  %-12s", heading), "%s", text);
}

static void print_in_full(const GArray *rows) {
    TARE_FOR_EACH (const struct row, row, rows) {
        print_heading(row->name);
        print_fact("Started", row->start);
        print_fact("Time", row->time);
        for (enum fact fact = 0; fact < FACTS; fact++)
            print_fact(fact_headings[fact], row->facts.texts[fact]);
    }
}

// What all runs share is said once, which leaves room for what sets them apart.
static void print_briefly(const GArray *rows) {
    g_autoptr(GString) headings = g_string_new("<Run|<Started|Time");
    bool varies[FACTS] = {0};
    for (enum fact fact = 0; fact < FACTS; fact++) {
        const char *first = g_array_index(rows, struct row, 0).facts.texts[fact];
        TARE_FOR_EACH (const struct row, row, rows)
            varies[fact] |= row->facts.texts[fact] != first;
        if (varies[fact])
            g_string_append_printf(headings, "|*%s", fact_headings[fact]);
        else
            print_fact(fact_headings[fact], first);
    }
    struct table *table = new_table(headings->str);
    TARE_FOR_EACH (const struct row, row, rows) {
        add_cells(table, row->name, row->start, row->time);
        for (enum fact fact = 0; fact < FACTS; fact++)
            if (varies[fact])
                add_cell(table, row->facts.texts[fact]);
    }
    print_table(table, "Runs");
}

static enum status list(char **operands) {
    GArray *names = NEW_ROWS(char *), *rows = NEW_ROWS(struct row);
    for (char **operand = *operands ? operands : (char *[]){".", NULL}; *operand; operand++)
        gather_runs(names, *operand);
    if (last > 0 && (uint32_t)last < names->len)
        g_array_remove_range(names, 0, names->len - (uint32_t)last);
    json_t *descriptions = json_array();
    TARE_FOR_EACH (const char *, name, names) {
        Run run = {0};
        g_autoptr(GError) problem = NULL;
        g_autoptr(Summary) summary = look_for_run(*name, &run, &problem) ? new_summary(run, NULL) : NULL;
        if (summary && read_summary(summary, true, &problem)) {
            g_array_append_vals(rows, (struct row[]){row_of(summary)}, 1);
            json_array_append_new(descriptions, as_json ? describe_run(summary) : NULL);
        } else { // one damaged run must not hide the others
            fprintf(stderr, "tare: %s\n", problem->message);
        }
    }
    if (as_json)
        print_json(JSON_OBJECT(MEMBER("format", 1u), MEMBER("runs", descriptions)), NULL);
    else if (rows->len)
        (in_full ? print_in_full : print_briefly)(rows);
    return rows->len == names->len ? SUCCEEDED : BAD_INPUT;
}

COMMAND(runs, list, "[FOLDER | RUN...]", "List runs, with how each was built and started",
        "  TARE_NOTE='tiles of 64' ./app\n"
        "  tare runs                    those in this directory\n"
        "  tare runs --long --last 2 experiments/\n",
        FLAG("json", as_json, "Print all of it as JSON"),
        FLAG("long", in_full, "Show every fact of each run, with nothing shortened"),
        NUMBER("last", last, "N", "Show only the last N runs"));
