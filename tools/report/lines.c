// The report's tables of source lines, of library calls by line, and of modules.
#include "common/lines.h"
#include "report/report.h"

struct module_row {
    const char *name;
    double seconds;
};

static struct place place_of_line(const Summary *summary, const struct line_totals *line) {
    return (struct place){tare_region(&summary->definitions, line->function)->name, line->file, line->line};
}

static json_t *describe_line(const void *report, const void *row) {
    const struct line_totals *line = row;
    return JSON_ADD(describe_place("function", place_of_line(((const Report *)report)->summary, line)),
                    MEMBER("exclusive_s", line->time.exclusive), MEMBER("inclusive_s", line->time.inclusive));
}

static json_t *describe_library_call(const void *report, const void *row) {
    const Summary *summary = ((const Report *)report)->summary;
    const struct library_call *call = row;
    const struct tare_region *called = tare_region(&summary->definitions, call->region);
    return JSON_ADD(describe_place("function", place_of_line(summary, line_at(summary, call->line))),
                    MEMBER("call", called->name), MEMBER("module", called->module),
                    MEMBER("seconds", call->seconds));
}

static json_t *describe_module(G_GNUC_UNUSED const void *report, const void *row) {
    const struct module_row *module = row;
    return JSON_OBJECT(MEMBER("module", module->name), MEMBER("exclusive_s", module->seconds));
}

void add_lines(Report *report) {
    const Summary *summary = report->summary;
    report->lines = add_table(report, "lines", sizeof(struct line_totals), describe_line);
    g_array_append_vals(report->lines, summary->lines->data, summary->lines->len);
    SORT_ROWS(report->lines, struct line_totals, time.inclusive);
    SORT_ROWS(report->lines, struct line_totals, time.exclusive);
    report->library_calls =
        add_table(report, "library_calls", sizeof(struct library_call), describe_library_call);
    g_array_append_vals(report->library_calls, summary->library_calls->data, summary->library_calls->len);
    SORT_ROWS(report->library_calls, struct library_call, seconds);
    report->modules = add_table(report, "modules", sizeof(struct module_row), describe_module);
    g_autoptr(GHashTable) index = new_row_index();
    struct module_row *row = NULL;
    TARE_FOR_EACH (const uint32_t, region, report->regions) {
        const char *name = module_of(summary, tare_region(&summary->definitions, *region));
        if (!row || row->name != name)
            row = obtain_row(report->modules, index, &(struct module_row){name, 0}, "%p", name);
        row->seconds += totals_of(summary, *region)->totals.time.exclusive;
    }
    SORT_ROWS(report->modules, struct module_row, seconds);
}

static const char *format_line(const struct line_totals *line) {
    return line->line ? format_source(*line) : format("%s (no line)", basename(line->file));
}

// Less is a sample or two.
static bool is_shown(const Report *report, double seconds) {
    return seconds > (report->most_rows == SIZE_MAX ? 0 : total_time(report->summary) / 200);
}

void print_lines(const Report *report) {
    const Summary *summary = report->summary;
    struct table *table = new_table("Share|Exclusive|Inclusive|*Function|<Source");
    FOR_EACH_SHOWN (struct line_totals, line, report->lines, report->most_rows)
        if (is_shown(report, report->most_rows == SIZE_MAX ? line->time.inclusive : line->time.exclusive))
            add_cells(table, format_percent(line->time.exclusive, total_time(summary)),
                      format_estimate(line->time.exclusive), format_estimate(line->time.inclusive),
                      place_of_line(summary, line).function, format_line(line));
    print_table(table, "Lines");
}

void print_libraries(const Report *report) {
    const Summary *summary = report->summary;
    struct table *table = new_table("Share|Time|<In|<Module|*Called from|<Source");
    FOR_EACH_SHOWN (struct library_call, call, report->library_calls, report->most_rows) {
        const struct tare_region *called = tare_region(&summary->definitions, call->region);
        if (is_shown(report, call->seconds))
            add_cells(table, format_percent(call->seconds, total_time(summary)),
                      format_estimate(call->seconds), shorten(called->name, 32), called->module,
                      place_of_line(summary, line_at(summary, call->line)).function,
                      format_line(line_at(summary, call->line)));
    }
    print_table(table, "Libraries and the kernel, by the line that calls them");
    const struct module_row *modules = (const void *)report->modules->data;
    table = new_table("Share|Exclusive|*Module");
    FOR_EACH_SHOWN (struct module_row, module, report->modules, report->most_rows)
        if (report->modules->len > 1 && is_shown(report, modules[1].seconds) &&
            is_shown(report, module->seconds) && summary->sample_count > 0)
            add_cells(table, format_percent(module->seconds, total_time(summary)),
                      format_seconds(module->seconds), *module->name ? module->name : "(not known)");
    print_table(table, "Modules");
}
