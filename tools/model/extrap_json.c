// Reads Extra-P's JSON, its older form with numbered tables, and JSON Lines.
#include "common/text.h"
#include "model/input.h"

// A key that comes twice would silently lose measurements.
enum { FLAGS = JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES };

struct reader {
    Dataset *dataset;
    const char *path;
    GError **error;
};

// `values` is a number or a list of them.
static bool take_values(const struct reader *reader, const char *callpath, const char *metric,
                        json_t *setting, json_t *values) {
    uint32_t point;
    g_autoptr(GArray) parameters = NEW_ROWS(struct tare_parameter);
    tare_parameters_from_json(parameters, setting);
    if (!obtain_point(reader->dataset, parameters, reader->path, &point, reader->error))
        return false;
    const bool is_list = json_is_array(values);
    struct series *series = NULL;
    for (size_t i = 0; i < (is_list ? json_array_size(values) : 1); i++) {
        json_t *value = is_list ? json_array_get(values, i) : values;
        if (!json_is_number(value))
            return tare_fail(reader->error, "a value of %.80s is missing or not a number", callpath);
        series = series ? series : obtain_series(reader->dataset, callpath, metric, NULL);
        if (!add_sample(series, point, json_number_value(value), reader->error))
            return false;
    }
    return true;
}

static bool take_line(const struct reader *reader, json_t *line) {
    const char *callpath = UNNAMED_CALLPATH, *metric = UNNAMED_METRIC;
    json_t *setting, *values;
    json_error_t problem;
    if (json_unpack_ex(line, &problem, 0, "{so so s?s s?s}", "params", &setting, "value", &values, "callpath",
                       &callpath, "metric", &metric) != 0)
        return tare_fail(reader->error, "%s", problem.text);
    return json_is_object(setting) ? take_values(reader, callpath, metric, setting, values)
                                   : tare_fail(reader->error, "\"params\" must be an object");
}

static bool read_lines(const struct reader *reader, char *text) {
    size_t number = 1;
    for (char *line; (line = next_line(&text)); number++) {
        if (!*line)
            continue;
        json_error_t problem;
        g_autoptr(json_t) object = json_loads(line, FLAGS, &problem);
        if (!(object ? take_line(reader, object) : tare_fail(reader->error, "%s", problem.text))) {
            g_prefix_error(reader->error, "%s:%zu: ", reader->path, number);
            return false;
        }
    }
    return true;
}

static bool take_series(const struct reader *reader, const char *callpath, const char *metric, json_t *names,
                        json_t *rows) {
    if (!json_is_array(rows))
        return tare_fail(reader->error, "%.80s of %.80s must be a list of points", metric, callpath);
    json_t *row, *name;
    size_t i, j;
    json_array_foreach(rows, i, row) {
        json_t *point = json_object_get(row, "point");
        g_autoptr(json_t) setting = json_object();
        json_array_foreach(names, j, name)
            json_object_set(setting, json_string_value(name), json_array_get(point, j));
        if (json_array_size(point) != json_array_size(names) ||
            json_object_size(setting) != json_array_size(names))
            return tare_fail(reader->error,
                             "a \"point\" of %.80s must list one value for each of \"parameters\"", callpath);
        if (!take_values(reader, callpath, metric, setting, json_object_get(row, "values")))
            return false;
    }
    return true;
}

static bool take_nested(const struct reader *reader, json_t *document) {
    const char *callpath, *metric;
    json_t *metrics, *rows;
    json_object_foreach(json_object_get(document, "measurements"), callpath, metrics) {
        if (!json_is_object(metrics))
            return tare_fail(reader->error, "%.80s must be an object of metrics", callpath);
        json_object_foreach(metrics, metric, rows) if (!take_series(reader, callpath, metric,
                                                                    json_object_get(document, "parameters"),
                                                                    rows)) return false;
    }
    return true;
}

// The row of the table KINDs whose "id" is the "KIND_id" of `user`. `index` remembers each table's rows.
static json_t *linked(json_t *document, json_t *index, const char *kind, json_t *user) {
    json_t *rows = json_object_get(index, kind), *row, *id = json_object_get(user, format("%s_id", kind));
    size_t i;
    if (!rows) {
        json_object_set_new(index, kind, rows = json_object());
        json_array_foreach(json_object_get(document, format("%ss", kind)), i, row)
            json_object_set(rows, format("%.17g", number_at(row, "id")), row);
    }
    return json_is_number(id) ? json_object_get(rows, format("%.17g", json_number_value(id))) : NULL;
}

static bool take_tables(const struct reader *reader, json_t *document) {
    g_autoptr(json_t) index = json_object();
    json_t *row, *pair;
    size_t i, j;
    json_array_foreach(json_object_get(document, "measurements"), i, row) {
        const char *callpath = text_at(linked(document, index, "callpath", row), "name"),
                   *metric = text_at(linked(document, index, "metric", row), "name");
        json_t *pairs = json_object_get(linked(document, index, "coordinate", row), "parameter_value_pairs");
        g_autoptr(json_t) setting = json_object();
        json_array_foreach(pairs, j, pair)
            json_object_set(setting, text_at(linked(document, index, "parameter", pair), "name"),
                            json_object_get(pair, "parameter_value"));
        if (!*callpath || !*metric || !pairs || json_object_get(setting, ""))
            return tare_fail(reader->error, "measurement %zu refers to an id that is not defined", i + 1);
        if (!take_values(reader, callpath, metric, setting, json_object_get(row, "value")))
            return false;
    }
    return true;
}

bool read_extrap_json(Dataset *dataset, const char *path, char *text, GError **error) {
    const struct reader reader = {dataset, path, error};
    json_error_t problem;
    g_autoptr(json_t) document = json_loads(text, FLAGS | JSON_DISABLE_EOF_CHECK, &problem);
    if (!document)
        return tare_fail(error, "%s:%d: %s", path, problem.line, problem.text);
    if (json_object_get(document, "params"))
        return read_lines(&reader, text);
    json_t *measurements = json_object_get(document, "measurements");
    if (!measurements)
        return tare_fail(error, "%s has neither \"measurements\" nor lines with \"params\"", path);
    if (*g_strchug(text + problem.position))
        return tare_fail(error, "%s goes on after the end of its JSON object", path);
    const bool taken = (json_is_array(measurements) ? take_tables : take_nested)(&reader, document);
    g_prefix_error(error, "%s: ", path);
    return taken;
}
