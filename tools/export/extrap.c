// Extra-P's JSON, from the same series that `tare model` fits.
#include "export/export.h"
#include "model/dataset.h"

// Extra-P rejects a series that lacks a point, so a call path that did not run there gets 0.
static json_t *describe_series(const Dataset *dataset, const struct series *series) {
    json_t *rows = json_array();
    for (uint32_t point = 0, next = 0; point < dataset->points->len; point++) {
        json_t *coordinates = JSON_LIST(i, dataset->parameter_count, point_at(dataset, point)->at[i]),
               *values = json_array();
        for (; next < series->samples->len && sample_at(series, next)->point == point; next++)
            json_array_append_new(values, json_real(sample_at(series, next)->value));
        if (!json_array_size(values))
            json_array_append_new(values, json_integer(0));
        json_array_append_new(rows, JSON_OBJECT(MEMBER("point", coordinates), MEMBER("values", values)));
    }
    return rows;
}

void export_extrap(const struct export *request) {
    require(!request->selection->ranks && !request->selection->has_window,
            "--format extrap takes whole runs, without --ranks and --time");
    const Dataset *dataset = read_inputs(request->runs, NULL, true);
    json_t *names = JSON_LIST(i, dataset->parameter_count, dataset->names[i]), *callpaths = json_object();
    TARE_FOR_EACH (const struct series, series, dataset->series)
        json_object_set_new(tare_json_inner(callpaths, series->callpath), series->metric,
                            describe_series(dataset, series));
    // Extra-P reads in the locale's encoding.
    json_dumpf(JSON_OBJECT(MEMBER("parameters", names), MEMBER("measurements", callpaths)), request->file,
               JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fputc('\n', request->file);
}
