#include "page/report.h"
#include "page/page.h"

// The data leaves room for the scripts in a page of 5 MB. Rows are halved until it fits.
enum { LARGEST_DATA = 4800000, MOST_ROWS = 4096, LONGEST_TEXT = 600 };

// At most `most` members of each list and object, and no text longer than a few lines.
static json_t *limited(json_t *value, size_t most) {
    if (json_string_length(value) > LONGEST_TEXT) {
        g_autofree char *head = g_strndup(json_string_value(value), 20 * LONGEST_TEXT);
        return tare_json_text(shorten(head, LONGEST_TEXT));
    }
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_t *result = json_is_array(value) ? json_array() : json_object(), *member;
    for (size_t i = 0; i < MIN(json_array_size(value), most); i++)
        json_array_append_new(result, limited(json_array_get(value, i), most));
    const char *key;
    json_object_foreach(value, key,
                        member) if (json_object_size(result) < MAX(most, 64) && strlen(key) <= LONGEST_TEXT)
        json_object_set_new(result, key, limited(member, most));
    return result;
}

// Whichever way the table is sorted, its first rows are right.
static json_t *largest_regions(const Report *report, size_t most) {
    static const enum region_order orders[] = {BY_EXCLUSIVE, BY_INCLUSIVE, BY_CALLS};
    g_autofree bool *is_large = g_new0(bool, report->summary->definitions.regions->len);
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        g_autoptr(GArray) sorted = g_array_copy(report->regions);
        sort_regions(sorted, report->summary, orders[i]);
        FOR_EACH_SHOWN (uint32_t, region, sorted, sorted->len <= most ? most : most / G_N_ELEMENTS(orders))
            is_large[*region] = true;
    }
    json_t *rows = json_array();
    TARE_FOR_EACH (const uint32_t, region, report->regions) {
        json_t *row = is_large[*region] ? describe_region(report, region) : NULL;
        json_object_del(row, "linker_name");
        json_object_del(row, "inclusive_counters");
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *widest_paths(const Report *report, size_t most) {
    g_autoptr(GArray) paths = longest_paths(report, most);
    json_t *rows = json_array();
    TARE_FOR_EACH (const uint32_t, index, paths) {
        const struct tare_call_path *path = path_at(report->summary, *index);
        const struct tare_region *region = region_of(report->summary, *index);
        json_array_append_new(rows, JSON_OBJECT(MEMBER("name", region->name),
                                                MEMBER("kind", tare_region_kind_name(region->kind)),
                                                MEMBER("depth", path->depth - 1),
                                                MEMBER("calls", path->totals.calls),
                                                MEMBER("inclusive_s", path->totals.time.inclusive),
                                                MEMBER("exclusive_s", path->totals.time.exclusive),
                                                MEMBER("estimated", is_estimate(&path->totals))));
    }
    return rows;
}

static bool is_by_rank(const json_t *rows) {
    const json_t *first = json_array_get(rows, 0);
    return json_object_get(first, "rank") && json_object_get(first, "seconds");
}

static int by_rising_rank(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

// Rows with the same texts and line become one. It has "ranks", the sum of "seconds", and the largest part as
// "most_s" of "rank".
static json_t *merge_ranks(const json_t *rows) {
    g_autoptr(json_t) merged = json_object();
    g_autoptr(GHashTable) ranks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    json_t *result = json_array(), *row, *value;
    const char *key;
    size_t i;
    json_array_foreach(rows, i, row) {
        g_autoptr(GString) identity = g_string_new(NULL);
        json_object_foreach(row, key, value) if (json_is_string(value))
            g_string_append_printf(identity, "%zu %s", json_string_length(value), json_string_value(value));
        g_string_append_printf(identity, " %lld", integer_at(row, "line"));
        json_t *sum = json_object_get(merged, identity->str);
        const double seconds = number_at(row, "seconds"), before = number_at(sum, "seconds");
        if (!sum) {
            json_object_set_new(merged, identity->str, sum = json_copy(row));
            json_array_append(result, sum);
            g_hash_table_insert(ranks, sum, g_array_new(false, false, sizeof(uint32_t)));
        }
        json_object_set_new(sum, "seconds", json_real(before + seconds));
        if (seconds > number_at(sum, "most_s"))
            json_object_update_new(sum,
                                   json_pack("{sf sI}", "most_s", seconds, "rank", integer_at(row, "rank")));
        g_array_append_vals(g_hash_table_lookup(ranks, sum), &(uint32_t){(uint32_t)integer_at(row, "rank")},
                            1);
    }
    json_array_foreach(result, i, row) {
        GArray *list = g_hash_table_lookup(ranks, row);
        g_array_sort(list, by_rising_rank);
        uint32_t *numbers = (uint32_t *)list->data, count = 1;
        for (uint32_t j = 1; j < list->len; j++)
            if (numbers[j] != numbers[count - 1])
                numbers[count++] = numbers[j];
        g_autofree char *text = format_ranks(numbers, count);
        json_object_set_new(row, "ranks", json_string(text));
    }
    sort_by(result, "seconds");
    return result;
}

// "row_counts" says how long each table was. Regions and paths are chosen later, and threads are in a chart.
static json_t *gather_tables(const Report *report, json_t *row_counts) {
    json_t *tables = describe_report(report);
    json_object_set_new(row_counts, "notes", json_integer(report->notes->len));
    TARE_FOR_EACH (const struct listing, table, report->tables) {
        const bool is_apart = table->rows == report->regions || table->rows == report->paths ||
                              table->rows == report->summary->threads;
        g_autoptr(json_t) rows = is_apart ? NULL : describe_rows(table);
        json_t *merged = is_by_rank(rows) ? merge_ranks(rows) : json_incref(rows);
        json_object_set_new(row_counts, table->key,
                            tare_json_count(is_apart ? table->rows->len : json_array_size(merged)));
        json_object_set_new(tables, table->key, merged);
    }
    return tables;
}

bool write_report_page(const char *path, const Report *report, const Run *run, GError **error) {
    const Summary *summary = report->summary;
    json_t *timeline = run->anchor ? make_timeline(run->anchor, summary->selection, error) : json_null();
    if (!timeline)
        return false;
    json_t *row_counts = json_object();
    g_autoptr(json_t)
        tables = gather_tables(report, row_counts),
        charts = JSON_OBJECT(MEMBER("row_counts", row_counts), MEMBER("total_s", total_time(summary)),
                             MEMBER("timeline", timeline), MEMBER("balance", make_balance(summary)),
                             MEMBER("matrix", make_matrix(summary)));
    for (size_t most = MOST_ROWS;; most /= 2) {
        JSON_ADD(tables, MEMBER("regions", largest_regions(report, most)),
                 MEMBER("callpaths", widest_paths(report, most)));
        g_autoptr(json_t) data = limited(tables, most);
        json_object_set_new(data, "sources", make_sources(data, run));
        json_object_update(data, charts);
        g_autoptr(GString) text = embedded_json(data);
        if (text->len > LARGEST_DATA && most)
            continue;
        g_autofree char *name =
            *summary->run->program ? g_path_get_basename(summary->run->program) : g_strdup(summary->name);
        return write_page(
            path, name, data,
            (const char *[]){"page/report.css", "page/charts.js", "page/plot.js", "page/report.js", NULL},
            error);
    }
}
