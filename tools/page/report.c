#include "page/page.h"

// The data leaves room for the scripts in a page of 5 MB. Rows are halved until it fits.
enum { LARGEST_DATA = 4800000, MOST_ROWS = 4096, LONGEST_TEXT = 600 };

// At most `most` members of each list and object, and no text longer than a few lines.
static json_t *limited(json_t *value, size_t most) {
    if (json_string_length(value) > LONGEST_TEXT)
        return tare_json_text(
            shorten(format("%.*s", 20 * LONGEST_TEXT, json_string_value(value)), LONGEST_TEXT));
    if (json_is_array(value))
        return JSON_LIST(i, MIN(json_array_size(value), most), limited(json_array_get(value, i), most));
    json_t *result = json_is_object(value) ? json_object() : json_incref(value);
    JSON_FOR_EACH_MEMBER (key, member, value)
        if (json_object_size(result) < MAX(most, 64) && strlen(key) <= LONGEST_TEXT)
            json_object_set_new(result, key, limited(member, most));
    return result;
}

// Whichever way the table is sorted, its first rows are right.
static GArray *largest_regions(const Report *report, size_t most) {
    GArray *largest = NEW_ROWS(uint32_t);
    for (enum region_order order = 0; order < REGION_ORDERS; order++) {
        g_autoptr(GArray) sorted = g_array_copy(report->regions);
        sort_regions(sorted, report->summary, order);
        g_array_append_vals(largest, sorted->data,
                            (guint)(sorted->len <= most ? sorted->len : most / REGION_ORDERS));
    }
    sort_unique(largest, by_rising_number);
    sort_regions(largest, report->summary, BY_EXCLUSIVE);
    return largest;
}

static json_t *describe_flame(const Summary *summary, uint32_t index) {
    const struct tare_totals *totals = &path_at(summary, index)->totals;
    const struct tare_region *region = region_of(summary, index);
    return JSON_OBJECT(
        MEMBER("name", region->name), MEMBER("kind", tare_region_kinds[region->kind]),
        MEMBER("depth", path_at(summary, index)->depth - 1),
        MEMBER("calls", describe_calls(region, totals->calls)), MEMBER("inclusive_s", totals->time.inclusive),
        MEMBER("exclusive_s", totals->time.exclusive), MEMBER("estimated", is_estimate(totals)));
}

// Threads are in a chart, and waits that differ only in who waits are one row.
static json_t *shown_rows(const Report *report, struct listing table, size_t most, json_t *row_counts) {
    table = group_waits(report, table);
    json_object_set_new(row_counts, table.key, tare_json_count(table.rows->len));
    if (table.rows == report->summary->threads)
        return NULL;
    if (table.rows == report->paths) {
        g_autoptr(GArray) paths = longest_paths(report, most);
        return JSON_ROWS(uint32_t, path, paths, describe_flame(report->summary, *path));
    }
    table.rows = table.rows == report->regions ? largest_regions(report, most) : table.rows;
    json_t *rows = JSON_LIST(i, MIN(table.rows->len, most), describe_row(&table, i));
    JSON_FOR_EACH (row, rows) {
        json_object_del(row, "linker_name");
        json_object_del(row, "inclusive_counters");
    }
    return rows;
}

void write_report_page(const char *path, const Report *report) {
    const Summary *summary = report->summary;
    json_t *tables = describe_report(report), *row_counts = JSON_OBJECT(MEMBER("notes", report->notes->len)),
           *charts =
               JSON_OBJECT(MEMBER("row_counts", row_counts), MEMBER("total_s", total_time(summary)),
                           MEMBER("timeline", summary->source.anchor ? make_timeline(summary) : json_null()),
                           MEMBER("balance", make_balance(summary)), MEMBER("matrix", make_matrix(summary)));
    for (size_t most = MOST_ROWS;; most /= 2) {
        TARE_FOR_EACH (const struct listing, table, report->tables)
            json_object_set_new(tables, table->key, shown_rows(report, *table, most, row_counts));
        g_autoptr(json_t) data = limited(tables, most);
        json_object_set_new(data, "sources", make_sources(data, summary));
        json_object_update(data, charts);
        g_autoptr(GString) text = embedded_json(data);
        if (text->len <= LARGEST_DATA || !most) {
            write_page(path, *summary->run->program ? basename(summary->run->program) : summary->source.name,
                       data, "page/report.css page/charts.js page/report.js");
            return;
        }
    }
}
