// Reads Extra-P's JSON, its older form with numbered tables, and JSON Lines.
#include "model/dataset.h"

// A key that comes twice would silently lose measurements.
enum { FLAGS = JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES };

// `values` is a number or a list of them.
static void take_values(Dataset *dataset, const char *callpath, const char *metric, json_t *setting,
                        json_t *values) {
    g_autoptr(GArray) parameters = NEW_ROWS(struct tare_parameter);
    tare_parameters_from_json(parameters, setting);
    const uint32_t point = obtain_point(dataset, parameters, reading.path);
    const size_t count = json_is_array(values) ? json_array_size(values) : 1;
    struct series *series = count ? obtain_series(dataset, callpath, metric, NULL) : NULL;
    for (size_t i = 0; i < count; i++) {
        json_t *value = json_is_array(values) ? json_array_get(values, i) : values;
        require(json_is_number(value), "a value of %.80s is missing or not a number", callpath);
        add_sample(series, point, json_number_value(value));
    }
}

static void take_line(Dataset *dataset, const char *line) {
    const char *callpath = UNNAMED_CALLPATH, *metric = UNNAMED_METRIC;
    json_t *setting, *values;
    json_error_t problem;
    g_autoptr(json_t) object = json_loads(line, FLAGS, &problem);
    if (!object || json_unpack_ex(object, &problem, 0, "{so so s?s s?s}", "params", &setting, "value",
                                  &values, "callpath", &callpath, "metric", &metric) != 0)
        fail("%s", problem.text);
    require(json_is_object(setting), "\"params\" must be an object");
    take_values(dataset, callpath, metric, setting, values);
}

static void take_metrics(Dataset *dataset, const char *callpath, json_t *names, json_t *metrics) {
    require(json_is_object(metrics), "%.80s must be an object of metrics", callpath);
    JSON_FOR_EACH_MEMBER (metric, rows, metrics) {
        require(json_is_array(rows), "%.80s of %.80s must be a list of points", metric, callpath);
        JSON_FOR_EACH (row, rows) {
            json_t *point = json_object_get(row, "point");
            g_autoptr(json_t) setting = json_object();
            for (size_t i = 0; i < json_array_size(names); i++)
                json_object_set(setting, json_string_value(json_array_get(names, i)),
                                json_array_get(point, i));
            if (json_array_size(point) != json_array_size(names) ||
                json_object_size(setting) != json_array_size(names))
                fail("a \"point\" of %.80s must list one value for each of \"parameters\"", callpath);
            take_values(dataset, callpath, metric, setting, json_object_get(row, "values"));
        }
    }
}

// The member `key` of the row of the table KINDs whose "id" is the "KIND_id" of `user`.
static json_t *linked(json_t *index, const char *kind, json_t *user, const char *key) {
    json_t *id = json_object_get(user, format("%s_id", kind));
    const char *name = json_is_number(id) ? format("%ss %.17g", kind, json_number_value(id)) : "";
    return json_object_get(json_object_get(index, name), key);
}

static void take_tables(Dataset *dataset, json_t *document) {
    g_autoptr(json_t) index = json_object();
    JSON_FOR_EACH_MEMBER (table, rows, document)
        JSON_FOR_EACH (row, g_str_equal(table, "measurements") ? NULL : rows)
            json_object_set(index, format("%s %.17g", table, json_number_value(json_object_get(row, "id"))),
                            row);
    size_t number = 0;
    JSON_FOR_EACH (row, json_object_get(document, "measurements")) {
        const char *callpath = json_string_value(linked(index, "callpath", row, "name")),
                   *metric = json_string_value(linked(index, "metric", row, "name"));
        json_t *pairs = linked(index, "coordinate", row, "parameter_value_pairs");
        g_autoptr(json_t) setting = json_object();
        JSON_FOR_EACH (pair, pairs)
            json_object_set(setting, json_string_value(linked(index, "parameter", pair, "name")) ?: "",
                            json_object_get(pair, "parameter_value"));
        number++;
        require(callpath && metric && pairs && !json_object_get(setting, ""),
                "measurement %zu refers to an id that is not defined", number);
        take_values(dataset, callpath, metric, setting, json_object_get(row, "value"));
    }
}

void read_extrap_json(Dataset *dataset, char *text) {
    json_error_t problem;
    g_autoptr(json_t) document = json_loads(text, FLAGS | JSON_DISABLE_EOF_CHECK, &problem);
    reading.line = document ? 0 : (uint32_t)problem.line;
    require(document, "%s", problem.text);
    if (json_object_get(document, "params")) {
        for (char *line; (line = next_line(&text));)
            take_line(dataset, line);
        return;
    }
    json_t *measurements = json_object_get(document, "measurements");
    require(measurements, "it has neither \"measurements\" nor lines with \"params\"");
    require(!*g_strchug(text + problem.position), "it goes on after the end of its JSON object");
    if (json_is_array(measurements))
        take_tables(dataset, document);
    JSON_FOR_EACH_MEMBER (callpath, metrics, measurements)
        take_metrics(dataset, callpath, json_object_get(document, "parameters"), metrics);
}
