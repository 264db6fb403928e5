// Writes one table of the report as CSV (RFC 4180).
#include "common/command.h"
#include "export/export.h"
#include "report/report.h"
#include "waits/waits.h"

static void put_text(FILE *file, const char *text) {
    // A spreadsheet would run text that starts like a formula, and may split at a semicolon or a tab.
    const char first = text[strspn(text, " \t\r\n")];
    const bool is_formula = first && strchr("=+-@", first), is_quoted = strpbrk(text, "\",;\t\r\n");
    fprintf(file, "%s%s", is_quoted ? "\"" : "", is_formula ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            putc('"', file);
        putc(*text, file);
    }
    fputs(is_quoted ? "\"" : "", file);
}

static void put_cell(FILE *file, const json_t *value) {
    if (json_is_string(value))
        put_text(file, json_string_value(value));
    else if (value && !json_is_null(value))
        json_dumpf(value, file, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
}

// The members of an inner object become columns such as "counters.PAPI_TOT_INS". Lists have no cell. Takes
// the row.
static json_t *flatten(json_t *row) {
    json_t *cells = json_object(), *value, *inner;
    const char *key, *inner_key;
    json_object_foreach(row, key, value) {
        json_object_foreach(value, inner_key, inner)
            json_object_set(cells, format("%s.%s", key, inner_key), inner);
        if (!json_is_object(value) && !json_is_array(value))
            json_object_set(cells, key, value);
    }
    json_decref(row);
    return cells;
}

// Without `cells`, the headings.
static void put_line(FILE *file, json_t *columns, const json_t *cells) {
    for (void *first = json_object_iter(columns), *column = first; column;
         column = json_object_iter_next(columns, column)) {
        fputs(column == first ? "" : ",", file);
        if (cells)
            put_cell(file, json_object_get(cells, json_object_iter_key(column)));
        else
            put_text(file, json_object_iter_key(column));
    }
    fputs("\r\n", file);
}

static const struct listing *table_named(const Report *report, const char *name) {
    TARE_FOR_EACH (const struct listing, table, report->tables)
        if (g_str_equal(table->key, name))
            return table;
    return NULL;
}

// That takes another pass over the trace, which the other tables are spared.
static bool analyse_trace(Report *report, Waits *waits, Run *run, GError **error) {
    if (!analyse_waits(waits, run, report->summary->selection, TARE_ALONE, error))
        return false;
    add_waits(report, waits);
    return true;
}

static bool refuse_table(const Report *report, const char *name, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    TARE_FOR_EACH (const struct listing, table, report->tables)
        if (table->rows->len)
            g_ptr_array_add(names, (char *)table->key);
    g_ptr_array_add(names, NULL);
    return choose("--table", name, (const char *const *)names->pdata, error) >= 0;
}

bool export_csv(const struct export *request, GError **error) {
    g_auto(Run) run = {0};
    g_auto(Summary) summary = {0};
    if (!find_finished_run(request->runs[0], &run, error) ||
        !load_summary(&summary, &run, request->selection, error))
        return false;
    g_auto(Report) report;
    make_report(&report, &summary, run.anchor);
    const char *name = request->table ? request->table : "regions";
    const struct listing *table = table_named(&report, name);
    g_auto(Waits) waits = {0};
    if ((!table || table->rows == report.findings) && !analyse_trace(&report, &waits, &run, error))
        return false;
    if (!(table = table_named(&report, name)))
        return refuse_table(&report, name, error);
    g_autoptr(json_t) columns = json_object();
    for (uint32_t i = 0; i < table->rows->len; i++)
        json_object_update_new(columns, flatten(describe_row(table, i)));
    if (table->rows->len)
        put_line(request->file, columns, NULL);
    for (uint32_t i = 0; i < table->rows->len; i++) {
        g_autoptr(json_t) cells = flatten(describe_row(table, i));
        put_line(request->file, columns, cells);
    }
    return true;
}
