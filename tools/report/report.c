#include "report/report.h"

GArray *add_table(Report *report, const char *key, size_t row_size, row_describer *describe) {
    const struct listing table = {key, g_array_new(false, true, (guint)row_size), describe, report};
    g_ptr_array_add(report->owned, table.rows);
    if (key)
        g_array_append_val(report->tables, table);
    return table.rows;
}

void add_finding(Report *report, struct place place, double seconds, const char *text) {
    APPEND(report->findings, struct finding, text, seconds, place);
}

static bool is_system_header(const char *path) {
    return g_str_has_prefix(path, "/usr/include/") || strstr(path, "/include/c++/");
}

const char *name_callers(const Summary *summary, const GArray *path, struct place *place) {
    const struct tare_region *own = &no_region;
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; i < path->len; i++) {
        const uint32_t number = g_array_index(path, uint32_t, i);
        const struct tare_region *region =
            number == TARE_NONE ? NULL : tare_region(&summary->definitions, number);
        g_string_append_printf(names, "%s%s", i ? " > " : "", region ? region->name : "...");
        if (region && is_users(region) && !is_system_header(region->file))
            own = region;
    }
    *place = place_of(own);
    return tare_intern(names->str);
}

struct sorting {
    const Summary *summary;
    enum region_order order;
};

static int by_region_order(const void *a, const void *b, void *context) {
    const struct sorting *sorting = context;
    const struct tare_totals *left = &totals_of(sorting->summary, *(const uint32_t *)a)->totals,
                             *right = &totals_of(sorting->summary, *(const uint32_t *)b)->totals;
    if (sorting->order == BY_CALLS)
        return TARE_COMPARE(right->calls, left->calls);
    return sorting->order == BY_INCLUSIVE ? TARE_COMPARE(right->time.inclusive, left->time.inclusive)
                                          : TARE_COMPARE(right->time.exclusive, left->time.exclusive);
}

void sort_regions(GArray *regions, const Summary *summary, enum region_order order) {
    g_array_sort_with_data(regions, by_region_order, &(struct sorting){summary, order});
}

static int by_loop_time(const void *a, const void *b, void *loops) {
    const struct loop_totals *left = (const struct loop_totals *)loops + *(const uint32_t *)a,
                             *right = (const struct loop_totals *)loops + *(const uint32_t *)b;
    return TARE_COMPARE(right->time.exclusive, left->time.exclusive)
               ?: TARE_COMPARE(right->time.inclusive, left->time.inclusive) ?: TARE_COMPARE(right->iterations, left->iterations);
}

static void list_regions_and_loops(Report *report) {
    const Summary *summary = report->summary;
    report->regions = add_table(report, "regions", sizeof(uint32_t), describe_region);
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++)
        if (totals_of(summary, i)->seen)
            g_array_append_val(report->regions, i);
    sort_regions(report->regions, summary, BY_EXCLUSIVE);
    report->loops = add_table(report, "loops", sizeof(uint32_t), describe_loop);
    for (uint32_t i = 0; i < summary->definitions.loops->len; i++)
        if (totals_of(summary, tare_loop(&summary->definitions, i)->region)->seen ||
            summary->loops[i].entries || summary->loops[i].time.inclusive > 0)
            g_array_append_val(report->loops, i);
    g_array_sort_with_data(report->loops, by_loop_time, summary->loops);
}

static void list_paths(Report *report) {
    const struct tare_call_tree *tree = &report->summary->tree;
    report->paths = add_table(report, "callpaths", sizeof(uint32_t), describe_path);
    report->path_rows = g_new(uint32_t, tree->paths->len);
    for (uint32_t index = 0; (index = tare_next_path(tree, index));) {
        report->path_rows[index] = report->paths->len;
        g_array_append_val(report->paths, index);
    }
}

static int by_inclusive_time(const void *a, const void *b, void *summary) {
    return TARE_COMPARE(path_at(summary, *(const uint32_t *)b)->totals.time.inclusive,
                        path_at(summary, *(const uint32_t *)a)->totals.time.inclusive);
}

static int by_row(const void *a, const void *b, void *rows) {
    return TARE_COMPARE(((uint32_t *)rows)[*(const uint32_t *)a], ((uint32_t *)rows)[*(const uint32_t *)b]);
}

GArray *longest_paths(const Report *report, size_t most) {
    GArray *paths = g_array_copy(report->paths);
    g_array_sort_with_data(paths, by_inclusive_time, (void *)report->summary);
    g_array_set_size(paths, (guint)MIN(paths->len, most));
    g_array_sort_with_data(paths, by_row, report->path_rows);
    return paths;
}

static void list_call_sites(Report *report) {
    const Summary *summary = report->summary;
    report->call_sites = add_table(report, "call_sites", sizeof(struct call_site), describe_call_site);
    g_autoptr(GHashTable) index = new_row_index();
    for (uint32_t path = 1; path < summary->tree.paths->len; path++) {
        const struct tare_region *call = region_of(summary, path);
        if (call->kind < TARE_REGION_MPI || call->kind == TARE_REGION_OTHER || tare_is_work(call))
            continue;
        const struct call_site first = {.call = call, .caller = caller_of(summary, path)};
        struct call_site *site = obtain_row(report->call_sites, index, &first, "%p %p", call, first.caller);
        site->calls += path_at(summary, path)->totals.calls;
        site->seconds += path_at(summary, path)->totals.time.exclusive;
    }
    SORT_ROWS(report->call_sites, struct call_site, seconds);
}

Report *make_report(const Summary *summary) {
    Report *report = NEW(Report, summary, .tables = NEW_ROWS(struct listing),
                         g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref), SIZE_MAX);
    report->findings = add_table(report, "findings", sizeof(struct finding), describe_finding);
    list_regions_and_loops(report);
    list_paths(report);
    add_lines(report);
    APPEND(report->tables, struct listing, "threads", summary->threads, describe_thread, report);
    list_call_sites(report);
    APPEND(report->tables, struct listing, "traffic", summary->routes, describe_route, report);
    APPEND(report->tables, struct listing, "values", summary->values, describe_value, report);
    add_streams(report);
    add_files(report);
    add_heap(report);
    add_gpu(report);
    add_notes(report);
    SORT_ROWS(report->findings, struct finding, seconds);
    return report;
}

void free_report(Report *report) {
    g_ptr_array_unref(report->owned);
    g_array_unref(report->tables);
    g_free(report->path_rows);
    g_free(report->heap);
    g_free(report->gpu);
    g_free(report);
}
