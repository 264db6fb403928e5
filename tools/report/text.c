#include "report/accounts.h"
#include "waits/waits.h"

static const char *marked(const json_t *row, const char *text) {
    return is_set(row, "estimated") ? format("~%s", text) : text;
}

static const char *seconds_at(const json_t *row, const char *key) {
    return format_seconds(number_at(row, key));
}

static const char *count_at(const json_t *row, const char *key) {
    return format_count(number_at(row, key));
}

static double total_time(const json_t *report) {
    double total = 0;
    json_t *row;
    size_t i;
    json_array_foreach(json_object_get(report, "regions"), i, row) total += number_at(row, "exclusive_s");
    return total;
}

const char *title(const json_t *report, const char *key, const char *text, size_t most_rows) {
    const size_t count = json_array_size(json_object_get(report, key));
    return count > most_rows ? format("%s (%zu of %zu)", text, most_rows, count) : text;
}

static void print_header(const json_t *report) {
    const char *program = text_at(report, "program"),
               *name = strrchr(program, '/') ? strrchr(program, '/') + 1 : program;
    const json_int_t ranks = integer_at(report, "ranks");
    size_t threads = 0, i;
    const json_t *thread;
    json_array_foreach(json_object_get(report, "threads"), i, thread) threads += !is_set(thread, "device");
    print_paragraph("", format("%s: %s%s%s%s%s%s", text_at(report, "run"), name, *name ? " ran " : "",
                               seconds_at(report, "runtime_s"),
                               is_set(report, "compensated")
                                   ? format(" (%s with Tare's overhead)", seconds_at(report, "raw_runtime_s"))
                                   : "",
                               ranks > 1 ? format(" on %lld ranks", ranks) : "",
                               threads > (size_t)ranks ? format(" with %zu threads", threads) : ""));
}

static void print_regions(const json_t *report, size_t most_rows) {
    struct table *table = new_table("Share|Exclusive|Calls|Inclusive|Raw excl.|*Region|<Source");
    const double total = total_time(report);
    const json_t *row;
    FOR_EACH_ROW(report, "regions", row)
    add_cells(table, format_percent(number_at(row, "exclusive_s"), total),
              marked(row, seconds_at(row, "exclusive_s")), count_at(row, "calls"),
              marked(row, seconds_at(row, "inclusive_s")), seconds_at(row, "raw_exclusive_s"),
              text_at(row, "name"), place_of(row));
    print_table(table, title(report, "regions", "Regions", most_rows));

    table = new_table("From|Timed calls|All calls|*Region");
    FOR_EACH_ROW(report, "regions", row)
    if (json_object_get(row, "counted_from_s"))
        add_cells(table, seconds_at(row, "counted_from_s"), count_at(row, "timed_calls"),
                  count_at(row, "calls"), text_at(row, "name"));
    print_table(table, "Of these, only counted");
}

static int falling(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

// A path takes no longer than its parent, so the longest paths form a tree.
static void print_tree(const json_t *report, size_t most_rows) {
    const json_t *paths = json_object_get(report, "callpaths");
    const size_t count = json_array_size(paths);
    g_autofree double *times = g_new(double, count + 1);
    for (size_t i = 0; i < count; i++)
        times[i] = number_at(json_array_get(paths, i), "inclusive_s");
    qsort(times, count, sizeof *times, falling);
    const double total = total_time(report);
    struct table *table = new_table("Share|Inclusive|Exclusive|Calls|*Path");
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(paths, i);
        if (count <= most_rows || number_at(row, "inclusive_s") > times[most_rows])
            add_cells(table, format_percent(number_at(row, "inclusive_s"), total),
                      marked(row, seconds_at(row, "inclusive_s")),
                      marked(row, seconds_at(row, "exclusive_s")), marked(row, count_at(row, "calls")),
                      format("%*s%s%s", (int)integer_at(row, "depth"), "", text_at(row, "name"),
                             is_set(row, "recursive") ? " (again)" : ""));
    }
    print_table(table, title(report, "callpaths", "Call tree", most_rows));
}

static void print_loops(const json_t *report, size_t most_rows) {
    struct table *table = new_table("Iterations|Entries|Per entry|*Function|<Source");
    const json_t *row;
    FOR_EACH_ROW(report, "loops", row)
    if (integer_at(row, "entries"))
        add_cells(table, count_at(row, "iterations"), count_at(row, "entries"),
                  format("%.1f", number_at(row, "iterations") / number_at(row, "entries")),
                  text_at(row, "function"), place_of(row));
    print_table(table, title(report, "loops", "Loops", most_rows));
}

static void print_counters(const json_t *report, size_t most_rows) {
    const json_t *row = json_array_get(json_object_get(report, "regions"), 0);
    g_autoptr(GString) headings = g_string_new(NULL);
    const char *name;
    json_t *value;
    for (int part = 0; part < 2; part++)
        json_object_foreach(json_object_get(row, part ? "derived" : "counters"), name, value) {
            g_autofree char *plain = g_strdelimit(g_strdup(name), "|<*", '_');
            g_string_append_printf(headings, "%s|", plain);
        }
    if (!headings->len)
        return;
    struct table *table = new_table(g_string_append(headings, "*Region")->str);
    FOR_EACH_ROW(report, "regions", row) {
        json_object_foreach(json_object_get(row, "counters"), name, value) add_cell(
            table, integer_at(row, "timed_calls") ? marked(row, format_count(json_number_value(value)))
                                                  : "not measured");
        json_object_foreach(json_object_get(row, "derived"), name, value)
            add_cell(table, json_is_null(value) ? "" : format("%.3g", json_number_value(value)));
        add_cell(table, text_at(row, "name"));
    }
    print_table(table, "Counters, exclusive");
}

static void print_values(const json_t *report, size_t most_rows) {
    struct table *table = new_table("Count|Mean|Least|Most|Last|*Name");
    const json_t *row;
    FOR_EACH_ROW(report, "values", row)
    add_cells(table, count_at(row, "count"), format("%.6g", number_at(row, "sum") / number_at(row, "count")),
              format("%.6g", number_at(row, "min")), format("%.6g", number_at(row, "max")),
              format("%.6g", number_at(row, "last")), text_at(row, "name"));
    print_table(table, "Values");
    table = new_table("*Name|<Value");
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(report, "parameters"), name, value) add_cells(
        table, name,
        json_is_string(value) ? json_string_value(value) : format("%.15g", json_number_value(value)));
    print_table(table, "Parameters");
}

static const char *const models[] = {"user", "mpi", "openmp", "pthread", "shmem", "upc", "cuda", "io"};

// Threads of the same number are alike if no kind of time differs by more than a twentieth of the whole.
static bool are_alike(const json_t *a, const json_t *b) {
    bool alike = integer_at(a, "thread") == integer_at(b, "thread");
    for (size_t i = 0; alike && i < G_N_ELEMENTS(models); i++)
        alike =
            ABS(number_at(json_object_get(a, "seconds_by_kind"), models[i]) -
                number_at(json_object_get(b, "seconds_by_kind"), models[i])) <= 0.05 * number_at(a, "time_s");
    return alike;
}

static void print_threads(const json_t *report, size_t most_rows) {
    const json_t *threads = json_object_get(report, "threads");
    const size_t count = json_array_size(threads);
    if (count < 2)
        return;
    bool used[G_N_ELEMENTS(models)] = {0};
    g_autoptr(GString) headings = g_string_new("<Ranks|<Thread|Time|Raw time");
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        for (size_t j = 0; j < count; j++)
            used[i] |= json_object_get(json_object_get(json_array_get(threads, j), "seconds_by_kind"),
                                       models[i]) != NULL;
        g_string_append(headings, used[i] ? format("|In %s", i ? models[i] : "own code") : "");
    }
    struct table *table = new_table(headings->str);
    g_autofree bool *shown = g_new0(bool, count);
    g_autofree uint32_t *ranks = g_new(uint32_t, count);
    size_t left = count;
    for (size_t i = 0, rows = 0; i < count && rows < most_rows; i++) {
        const json_t *row = json_array_get(threads, i);
        uint32_t members = 0;
        for (size_t j = i; !shown[i] || members; j++) {
            if (j == count)
                break;
            if (!shown[j] && (j == i || (count > 8 && are_alike(row, json_array_get(threads, j))))) {
                ranks[members++] = (uint32_t)integer_at(json_array_get(threads, j), "rank");
                shown[j] = true;
            }
        }
        if (!members)
            continue;
        g_autofree char *who = format_ranks(ranks, members);
        add_cells(table, who, *text_at(row, "name") ? text_at(row, "name") : count_at(row, "thread"),
                  seconds_at(row, "time_s"), seconds_at(row, "raw_time_s"));
        for (size_t j = 0; j < G_N_ELEMENTS(models); j++)
            if (used[j])
                add_cell(table, seconds_at(json_object_get(row, "seconds_by_kind"), models[j]));
        left -= members;
        rows++;
    }
    print_table(table, left ? format("Time by rank and thread (%zu more are not shown)", left)
                            : "Time by rank and thread");
}

static void print_communication(const json_t *report, size_t most_rows) {
    struct table *table = new_table("Time|Calls|<Call|*Caller|<Source");
    const json_t *row;
    FOR_EACH_ROW(report, "call_sites", row)
    add_cells(table, seconds_at(row, "seconds"), count_at(row, "calls"), shorten(text_at(row, "call"), 44),
              text_at(row, "caller"), place_of(row));
    print_table(table, title(report, "call_sites", "Library calls by call site", most_rows));

    table = new_table("From|To|<By|Count|Bytes");
    FOR_EACH_ROW(report, "traffic", row)
    add_cells(table, format("%lld", integer_at(row, "from")), format("%lld", integer_at(row, "to")),
              text_at(row, "kind"), count_at(row, "count"), format_bytes(number_at(row, "bytes")));
    print_table(table, title(report, "traffic", "Communication matrix", most_rows));
}

void print_last_places(const json_t *report) {
    enum { SHOWN_FRAMES = 6, SHOWN_PLACES = 20 };
    g_autoptr(json_t) places = json_object();
    json_t *row, *ranks;
    size_t i;
    json_array_foreach(is_set(report, "complete") ? NULL : json_object_get(report, "threads"), i, row) {
        const json_t *stack = json_object_get(row, "last_place");
        g_autoptr(GString) place = g_string_new(format("thread %lld: ", integer_at(row, "thread")));
        const size_t depth = json_array_size(stack);
        for (size_t j = depth > SHOWN_FRAMES ? depth - SHOWN_FRAMES : 0; j < depth; j++)
            g_string_append_printf(place, "%s%s", j ? " > " : "",
                                   shorten(text_at(json_array_get(stack, j), "name"), 40));
        g_string_append(place, !depth ? "in no region"
                               : *place_of(json_array_get(stack, depth - 1))
                                   ? format(" (%s)", place_of(json_array_get(stack, depth - 1)))
                                   : "");
        if (!json_object_get(places, place->str))
            json_object_set_new(places, place->str, json_array());
        json_array_append(json_object_get(places, place->str), json_object_get(row, "rank"));
    }
    if (json_object_size(places))
        print_heading("The run is incomplete. Its threads were last in");
    const char *place;
    size_t shown = 0;
    json_object_foreach(places, place, ranks) {
        g_autofree uint32_t *numbers = g_new(uint32_t, json_array_size(ranks));
        json_array_foreach(ranks, i, row) numbers[i] = (uint32_t)json_integer_value(row);
        g_autofree char *who = format_ranks(numbers, (uint32_t)json_array_size(ranks));
        if (shown++ < SHOWN_PLACES)
            print_paragraph("  ", format("rank%s %s, %s", json_array_size(ranks) > 1 ? "s" : "", who, place));
    }
    if (shown > SHOWN_PLACES)
        printf("  and %zu more; `tare report --json` has them all\n", shown - SHOWN_PLACES);
}

static void print_findings(const json_t *report) {
    enum { FEW = 5 };
    const json_t *findings = json_object_get(report, "findings");
    if (json_array_size(findings))
        print_heading("Findings");
    for (size_t i = 0; i < MIN(json_array_size(findings), FEW); i++)
        print_paragraph(format("  %zu. ", i + 1), text_at(json_array_get(findings, i), "text"));
}

void print_report(const json_t *report, size_t most_rows) {
    print_header(report);
    print_last_places(report);
    print_findings(report);
    print_regions(report, most_rows);
    print_tree(report, most_rows);
    print_loops(report, most_rows);
    print_streams(report, most_rows);
    print_gpu(report, most_rows);
    print_counters(report, most_rows);
    print_values(report, most_rows);
    print_waits(report, most_rows);
    print_threads(report, most_rows);
    print_communication(report, most_rows);
    print_files(report, most_rows);
    print_memory(report, most_rows);
    print_heading("Notes");
    json_t *note;
    size_t i;
    json_array_foreach(json_object_get(report, "notes"), i, note)
        print_paragraph("  - ", json_string_value(note));
}
