#include "model/dataset.h"
#include "common/text.h"

#include <math.h>

static const double LARGEST_VALUE = 1e100;

struct setting {
    GArray *parameters, *by_name;
    const char *source; // where it was first seen
};

static guint hash_series(const void *key) {
    const struct series *series = key;
    return g_str_hash(series->callpath) * 31 + g_str_hash(series->metric);
}

static gboolean is_same_series(const void *a, const void *b) {
    const struct series *left = a, *right = b;
    return g_str_equal(left->callpath, right->callpath) && g_str_equal(left->metric, right->metric);
}

static void free_series(void *series) {
    g_array_unref(((struct series *)series)->samples);
    g_free(series);
}

void init_dataset(Dataset *dataset) {
    *dataset = (Dataset){.series = g_ptr_array_new_with_free_func(free_series),
                         .points = g_array_new(false, false, sizeof(Point)),
                         .settings = NEW_ROWS(struct setting),
                         .setting_numbers = new_row_index(),
                         .series_by_name = g_hash_table_new(hash_series, is_same_series)};
}

void clear_dataset(Dataset *dataset) {
    if (!dataset->series)
        return;
    g_hash_table_unref(dataset->setting_numbers);
    g_hash_table_unref(dataset->series_by_name);
    g_array_unref(dataset->points);
    TARE_FOR_EACH (struct setting, setting, dataset->settings) {
        g_array_unref(setting->parameters);
        g_array_unref(setting->by_name);
    }
    g_array_unref(dataset->settings);
    g_clear_pointer(&dataset->series, g_ptr_array_unref);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct tare_parameter *)a)->name, ((const struct tare_parameter *)b)->name);
}

bool obtain_point(Dataset *dataset, GArray *parameters, const char *source, uint32_t *point, GError **error) {
    g_autoptr(GArray) sorted = g_array_copy(parameters);
    g_array_sort(sorted, by_name);
    g_autoptr(GString) key = g_string_new(NULL);
    TARE_FOR_EACH (const struct tare_parameter, parameter, sorted)
        g_string_append_printf(key, "%p %p %a ", parameter->name, parameter->text, parameter->number);
    struct setting *setting =
        obtain_row(dataset->settings, dataset->setting_numbers, &(struct setting){0}, "%s", key->str);
    if (!setting->parameters)
        *setting = (struct setting){g_array_ref(parameters), g_array_ref(sorted), tare_intern(source)};
    *point = (uint32_t)(setting - (struct setting *)dataset->settings->data);
    return *point < MOST_POINTS || tare_fail(error, "there are more than %d different points", MOST_POINTS);
}

static const char *innermost_function(const char *callpath) {
    const char *loop = g_strrstr(callpath, PATH_SEPARATOR LOOP_PREFIX);
    const gssize length = loop ? loop - callpath : (gssize)strlen(callpath);
    // An arrow at the very end belongs to `operator->`.
    const char *arrow = g_strrstr_len(callpath, MAX(length - 1, 0), PATH_SEPARATOR),
               *start = arrow ? arrow + strlen(PATH_SEPARATOR) : callpath;
    return format("%.*s", (int)(callpath + length - start), start);
}

struct series *obtain_series(Dataset *dataset, const char *callpath, const char *metric, const char *region) {
    struct series *series = g_hash_table_lookup(dataset->series_by_name,
                                                &(struct series){.callpath = callpath, .metric = metric});
    if (series)
        return series;
    series = g_new(struct series, 1);
    *series = (struct series){.callpath = tare_intern(callpath),
                              .metric = tare_intern(metric),
                              .region = region ? tare_intern(region) : innermost_function(callpath),
                              .place = "",
                              .samples = g_array_new(false, false, sizeof(struct sample))};
    g_hash_table_add(dataset->series_by_name, series);
    g_ptr_array_add(dataset->series, series);
    return series;
}

bool add_sample(struct series *series, uint32_t point, double value, GError **error) {
    if (fabs(value) > LARGEST_VALUE)
        return tare_fail(error, "the value %g is beyond the limit of %g", value, LARGEST_VALUE);
    g_array_append_val(series->samples, ((struct sample){point, value}));
    return true;
}

// NULL if that point was given without it.
static const struct tare_parameter *given_at(const Dataset *dataset, uint32_t point, const char *name) {
    GArray *sorted = g_array_index(dataset->settings, struct setting, point).by_name;
    guint index;
    const bool found = g_array_binary_search(sorted, &(struct tare_parameter){.name = name}, by_name, &index);
    return found ? &g_array_index(sorted, struct tare_parameter, index) : NULL;
}

static bool varies(const Dataset *dataset, const char *name) {
    const struct tare_parameter *first = given_at(dataset, 0, name);
    for (uint32_t i = 1; i < dataset->settings->len; i++) {
        const struct tare_parameter *other = given_at(dataset, i, name);
        if (first && other ? first->text != other->text || first->number != other->number : first != other)
            return true;
    }
    return false;
}

static bool keep_parameter(Dataset *dataset, const char *name, GError **error) {
    if (g_strv_contains(dataset->names, name))
        return true;
    if (dataset->parameter_count == MOST_PARAMETERS) {
        g_autofree char *others = g_strjoinv(", ", (char **)dataset->names);
        return tare_fail(error, "more than %d parameters vary (%s, %s); choose among them with --parameters",
                         MOST_PARAMETERS, others, name);
    }
    for (uint32_t i = 0; i < dataset->settings->len; i++) {
        const struct tare_parameter *given = given_at(dataset, i, name);
        if (!given || given->text || !isfinite(given->number))
            return tare_fail(
                error, "%s has %s; leave it out, or name the parameters with --parameters",
                g_array_index(dataset->settings, struct setting, i).source,
                given ? format("no number for the parameter %s, but \"%s\"", name, format_parameter(given))
                      : format("no parameter %s", name));
    }
    dataset->names[dataset->parameter_count++] = tare_intern(name);
    return true;
}

static bool choose_parameters(Dataset *dataset, const char *chosen, GError **error) {
    g_auto(GStrv) words = g_strsplit_set(chosen ? chosen : "", ",;", -1);
    for (char **word = words; *word; word++)
        if (!varies(dataset, g_strstrip(*word)))
            return tare_fail(error, "--parameters names \"%s\", which does not vary in the input", *word);
    for (char **word = words; *word; word++)
        if (!keep_parameter(dataset, *word, error))
            return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    FOR_EACH_SHOWN (struct setting, setting, dataset->settings, chosen ? 0 : SIZE_MAX)
        TARE_FOR_EACH (const struct tare_parameter, parameter, setting->parameters)
            if (g_hash_table_add(seen, (char *)parameter->name) && varies(dataset, parameter->name) &&
                !keep_parameter(dataset, parameter->name, error))
                return false;
    return true;
}

static int by_coordinates(const void *a, const void *b) {
    const Point *left = a, *right = b;
    for (int i = 0; i < MOST_PARAMETERS; i++)
        if (left->at[i] != right->at[i])
            return left->at[i] < right->at[i] ? -1 : 1;
    return 0;
}

static int by_point_and_value(const void *a, const void *b) {
    const struct sample *left = a, *right = b;
    return left->point != right->point ? (left->point < right->point ? -1 : 1)
                                       : (left->value > right->value) - (left->value < right->value);
}

bool settle_dataset(Dataset *dataset, const char *chosen, GError **error) {
    if (!dataset->series->len)
        return tare_fail(error, "the input has no measurements");
    if (!choose_parameters(dataset, chosen, error))
        return false;
    if (!dataset->parameter_count)
        return tare_fail(error, "no parameter varies in the input%s",
                         dataset->runs ? "; run with TARE_PARAMS=n=400 and so on, or use `tare sweep`" : "");
    const uint32_t count = dataset->settings->len;
    g_autofree Point *given = g_new0(Point, count);
    for (uint32_t i = 0; i < count; i++)
        for (int j = 0; j < dataset->parameter_count; j++) {
            const double value = given[i].at[j] = given_at(dataset, i, dataset->names[j])->number;
            dataset->smallest.at[j] = i ? MIN(dataset->smallest.at[j], value) : value;
            dataset->largest.at[j] = i ? MAX(dataset->largest.at[j], value) : value;
        }
    g_autofree Point *sorted = g_memdup2(given, count * sizeof *given);
    qsort(sorted, count, sizeof *sorted, by_coordinates);
    for (uint32_t i = 0; i < count; i++)
        if (i == 0 || by_coordinates(&sorted[i - 1], &sorted[i]))
            g_array_append_val(dataset->points, sorted[i]);
    g_autofree guint *numbers = g_new(guint, count);
    for (uint32_t i = 0; i < count; i++)
        g_array_binary_search(dataset->points, &given[i], by_coordinates, &numbers[i]);
    for (uint32_t i = 0; i < dataset->series->len; i++) {
        GArray *samples = ((struct series *)dataset->series->pdata[i])->samples;
        for (uint32_t j = 0; j < samples->len; j++) {
            struct sample *sample = &g_array_index(samples, struct sample, j);
            sample->point = numbers[sample->point];
        }
        g_array_sort(samples, by_point_and_value);
    }
    return true;
}

uint32_t repetitions_at(const struct series *series, uint32_t index) {
    uint32_t end = index;
    while (end < series->samples->len && sample_at(series, end)->point == sample_at(series, index)->point)
        end++;
    return end - index;
}

int find_parameter(const Dataset *dataset, const char *name, GError **error) {
    for (int i = 0; i < dataset->parameter_count; i++)
        if (g_str_equal(dataset->names[i], name))
            return i;
    g_autofree char *names = g_strjoinv(", ", (char **)dataset->names);
    tare_set_error(error, "\"%s\" is not among the parameters that vary in the input: %s", name, names);
    return -1;
}

const char *format_point(const Dataset *dataset, const Point *point) {
    const char *text = "";
    for (int i = 0; i < dataset->parameter_count; i++)
        text = format("%s%s%s=%.12g", text, i ? "," : "", dataset->names[i], point->at[i]);
    return text;
}

json_t *names_to_json(const Dataset *dataset) {
    json_t *names = json_array();
    for (int i = 0; i < dataset->parameter_count; i++)
        json_array_append_new(names, json_string(dataset->names[i]));
    return names;
}

json_t *repetitions_to_json(const struct series *series, uint32_t index) {
    json_t *values = json_array();
    for (const uint32_t end = index + repetitions_at(series, index); index < end; index++)
        json_array_append_new(values, json_real(sample_at(series, index)->value));
    return values;
}
