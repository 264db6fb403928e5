// Extra-P's JSON, from the same series that `tare model` fits.
#include "common/text.h"
#include "export/export.h"
#include "model/input.h"

// Extra-P rejects a series that lacks a point, so a call path that did not run there gets 0.
static json_t *describe_series(const Dataset *dataset, const struct series *series) {
    json_t *rows = json_array();
    for (uint32_t point = 0, next = 0; point < dataset->points->len; point++) {
        json_t *coordinates = json_array();
        for (int i = 0; i < dataset->parameter_count; i++)
            json_array_append_new(coordinates, json_real(point_at(dataset, point)->at[i]));
        const bool has_point = next < series->samples->len && sample_at(series, next)->point == point;
        json_array_append_new(rows, JSON_OBJECT(MEMBER("point", coordinates),
                                                MEMBER("values", has_point ? repetitions_to_json(series, next)
                                                                           : JSON_ARRAY(json_integer(0)))));
        next += has_point ? repetitions_at(series, next) : 0;
    }
    return rows;
}

bool export_extrap(const struct export *request, GError **error) {
    if (request->selection->ranks || request->selection->has_window)
        return tare_fail(error, "--format extrap takes whole runs, without --ranks and --time");
    g_auto(Dataset) dataset;
    init_dataset(&dataset);
    dataset.hides_arrows = true;
    if (!read_inputs(&dataset, request->runs, NULL, error))
        return false;
    json_t *callpaths = json_object();
    g_autoptr(json_t) document =
        JSON_OBJECT(MEMBER("parameters", names_to_json(&dataset)), MEMBER("measurements", callpaths));
    for (uint32_t i = 0; i < dataset.series->len; i++) {
        const struct series *series = dataset.series->pdata[i];
        if (!json_object_get(callpaths, series->callpath))
            json_object_set_new(callpaths, series->callpath, json_object());
        json_object_set_new(json_object_get(callpaths, series->callpath), series->metric,
                            describe_series(&dataset, series));
    }
    // Extra-P reads in the locale's encoding.
    json_dumpf(document, request->file, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fputc('\n', request->file);
    return true;
}
