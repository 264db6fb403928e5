// Writes one table of the report as CSV (RFC 4180).
#include "export/export.h"
#include "report/report.h"

static void put_text(FILE *file, const char *text) {
    // A spreadsheet would run text that starts like a formula, and may split at a semicolon or a tab.
    const char first = text[strspn(text, " \t\r\n")], *quote = strpbrk(text, "\",;\t\r\n") ? "\"" : "";
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\"", "\"\"", 0);
    fprintf(file, "%s%s%s%s", quote, first && strchr("=+-@", first) ? "'" : "", escaped->str, quote);
}

// The members of an inner object become columns such as "counters.PAPI_TOT_INS". Lists have no cell.
static json_t *cells_of(const struct listing *table, uint32_t index) {
    g_autoptr(json_t) row = describe_row(table, index);
    json_t *cells = json_object();
    JSON_FOR_EACH_MEMBER (key, value, row) {
        JSON_FOR_EACH_MEMBER (inner_key, inner, value)
            json_object_set(cells, format("%s.%s", key, inner_key), inner);
        if (!json_is_object(value) && !json_is_array(value))
            json_object_set(cells, key, value);
    }
    return cells;
}

// Without `cells`, the headings.
static void put_line(FILE *file, json_t *columns, const json_t *cells) {
    for (void *column = json_object_iter(columns); column;) {
        const json_t *value = json_object_get(cells, json_object_iter_key(column));
        if (!cells || json_is_string(value))
            put_text(file, cells ? json_string_value(value) : json_object_iter_key(column));
        else if (value && !json_is_null(value))
            json_dumpf(value, file, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
        column = json_object_iter_next(columns, column);
        fputs(column ? "," : "\r\n", file);
    }
}

static const struct listing *table_named(const Report *report, const char *name) {
    TARE_FOR_EACH (const struct listing, table, report->tables)
        if (g_ascii_strcasecmp(table->key, name) == 0)
            return table;
    return NULL;
}

void export_csv(const struct export *request) {
    Summary *summary = load_summary(request->runs[0], request->selection);
    Report *report = make_report(summary);
    const char *name = request->table ? request->table : "regions";
    const struct listing *table = table_named(report, name);
    Waits waits = {0};
    if (!table || table->rows == report->findings) { // the other tables are spared this pass over the trace
        MUST(analyse_waits(&waits, summary, TARE_ALONE, &failure));
        add_waits(report, waits);
        table = table_named(report, name);
    }
    const struct listing *all = (const struct listing *)report->tables->data;
    require(table, "--table is \"%s\", but must be one of: %s", name,
            JOIN(i, report->tables->len, ", ", all[i].key));
    json_t *columns = json_object();
    for (uint32_t i = 0; i < table->rows->len; i++)
        json_object_update_new(columns, cells_of(table, i));
    put_line(request->file, columns, NULL);
    for (uint32_t i = 0; i < table->rows->len; i++) {
        g_autoptr(json_t) cells = cells_of(table, i);
        put_line(request->file, columns, cells);
    }
}
