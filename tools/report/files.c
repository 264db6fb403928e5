// File I/O: bytes, time and bandwidth by file and by call path.
#include "report/report.h"

struct file_row {
    const char *name, *callpath; // the path is NULL in the table by file
    struct place place;
    struct tare_file_totals read, write, other;
    double seconds;
};

static void add_use(struct file_row *row, struct tare_file_totals *sum, const struct tare_file_totals *use) {
    sum->calls += use->calls;
    sum->bytes += use->bytes;
    sum->seconds += use->seconds;
    row->seconds += use->seconds;
}

static void add_access(struct file_row *row, const struct tare_file_access *access) {
    add_use(row, &row->read, &access->uses[TARE_READING]);
    add_use(row, &row->write, &access->uses[TARE_WRITING]);
    add_use(row, &row->other, &access->uses[TARE_OTHER_USE]);
}

static double bytes_of(const struct file_row *row) {
    return (double)row->read.bytes + (double)row->write.bytes;
}

static double bandwidth_of(const struct file_row *row) {
    const double seconds = row->read.seconds + row->write.seconds;
    return seconds > 0 ? bytes_of(row) / seconds : 0;
}

static json_t *describe_file(G_GNUC_UNUSED const void *report, const void *data) {
    const struct file_row *row = data;
    json_t *start = row->callpath
                        ? JSON_ADD(describe_place("function", row->place), MEMBER("callpath", row->callpath))
                        : json_object();
    return JSON_ADD(start, MEMBER("name", row->name), MEMBER("reads", row->read.calls),
                    MEMBER("read_bytes", row->read.bytes), MEMBER("read_s", row->read.seconds),
                    MEMBER("seconds", row->seconds), MEMBER("writes", row->write.calls),
                    MEMBER("written_bytes", row->write.bytes), MEMBER("write_s", row->write.seconds),
                    MEMBER("other_calls", row->other.calls), MEMBER("other_s", row->other.seconds),
                    MEMBER("bytes_per_s", bandwidth_of(row)));
}

static const char *advice_for(const struct file_row *row) {
    const double small_bytes = 1024, many_calls = 1000, calls = (double)(row->read.calls + row->write.calls);
    if (row->other.seconds > row->seconds / 2)
        return format(" Most of it went into %s opens, seeks and closes.", format_count(row->other.calls));
    if (calls >= many_calls && bytes_of(row) < small_bytes * calls)
        return format(" Its %s calls moved only %s each; gather them in a buffer.", format_count(calls),
                      format_bytes(bytes_of(row) / calls));
    return "";
}

static void find_costly_files(Report *report) {
    enum { MOST_FINDINGS = 3 };
    const double least_share = 0.05, least_seconds = 0.01, total = total_time(report->summary);
    FOR_EACH_SHOWN (struct file_row, row, report->file_paths, MOST_FINDINGS)
        if (row->seconds >= MAX(least_share * total, least_seconds))
            add_finding(report, row->place, row->seconds,
                        format("%s spent %s (%s) on %s of %s.%s",
                               *row->place.function ? shorten(row->place.function, 60) : "The program",
                               format_seconds(row->seconds),
                               format_percent(row->seconds, MAX(total, row->seconds)),
                               format_bytes(bytes_of(row)), shorten(row->name, 60), advice_for(row)));
}

void add_files(Report *report) {
    report->files = add_table(report, "files", sizeof(struct file_row), describe_file);
    report->file_paths = add_table(report, "file_callpaths", sizeof(struct file_row), describe_file);
    g_autoptr(GHashTable) files = new_row_index(), paths = new_row_index();
    TARE_FOR_EACH_POINTER (struct tare_process_profile, process, report->summary->processes)
        TARE_FOR_EACH (const struct tare_file_access, access, process->files) {
            struct file_row row = {.name = access->file};
            add_access(obtain_row(report->files, files, &row, "%s", row.name), access);
            row.callpath = name_callers(report->summary, access->path, &row.place);
            add_access(obtain_row(report->file_paths, paths, &row, "%p %p %p %u", row.name, row.callpath,
                                  row.place.file, row.place.line),
                       access);
        }
    SORT_ROWS(report->files, struct file_row, seconds);
    SORT_ROWS(report->file_paths, struct file_row, seconds);
    find_costly_files(report);
}

static void print_rows(const Report *report, const GArray *rows, const char *last_heading, const char *text) {
    struct table *table = new_table(format("Time|Read|Written|Calls|Bandwidth|*File%s", last_heading));
    FOR_EACH_SHOWN (struct file_row, row, rows, report->most_rows)
        add_cells(table, format_seconds(row->seconds), format_bytes(row->read.bytes),
                  format_bytes(row->write.bytes),
                  format_count(row->read.calls + row->write.calls + row->other.calls),
                  bytes_of(row) > 0 ? format("%s/s", format_bytes(bandwidth_of(row))) : "", row->name,
                  row->callpath);
    print_first_rows(table, text, rows, report->most_rows);
}

void print_files(const Report *report) {
    print_rows(report, report->files, "", "Files");
    print_rows(report, report->file_paths, "|*Call path", "Files by call path");
}
