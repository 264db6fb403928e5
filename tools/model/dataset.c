#include "model/dataset.h"

static const double LARGEST_VALUE = 1e100;

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct tare_parameter *)a)->name, ((const struct tare_parameter *)b)->name);
}

uint32_t obtain_point(Dataset *dataset, GArray *parameters, const char *source) {
    g_autoptr(GArray) sorted = g_array_copy(parameters);
    g_array_sort(sorted, by_name);
    g_autoptr(GString) key = g_string_new(NULL);
    TARE_FOR_EACH (const struct tare_parameter, parameter, sorted)
        g_string_append_printf(key, "%p %p %a,", parameter->name, parameter->text, parameter->number);
    struct setting *setting = OBTAIN(dataset->settings, dataset->index, struct setting, "%s", key->str);
    if (!setting->parameters)
        *setting = (struct setting){g_array_ref(parameters), g_array_ref(sorted), tare_intern(source)};
    require(dataset->settings->len <= MOST_POINTS, "there are more than %d different points", MOST_POINTS);
    return (uint32_t)(setting - (struct setting *)dataset->settings->data);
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
    callpath = tare_intern(callpath);
    metric = tare_intern(metric);
    struct series *series = OBTAIN(dataset->series, dataset->index, struct series, "%p %p", callpath, metric);
    if (!series->samples)
        *series = (struct series){callpath, metric, region ? region : innermost_function(callpath), "",
                                  .samples = NEW_ROWS(struct sample)};
    return series;
}

void add_sample(struct series *series, uint32_t point, double value) {
    require(fabs(value) <= LARGEST_VALUE, "the value %g is beyond the limit of %g", value, LARGEST_VALUE);
    APPEND(series->samples, struct sample, point, value);
}

// NULL if the setting lacks it.
static const struct tare_parameter *given(const struct setting *setting, const char *name) {
    return bsearch(&(struct tare_parameter){.name = name}, setting->by_name->data, setting->by_name->len,
                   sizeof(struct tare_parameter), by_name);
}

static bool varies(const Dataset *dataset, const char *name) {
    const struct tare_parameter *first = given((struct setting *)dataset->settings->data, name);
    TARE_FOR_EACH (const struct setting, setting, dataset->settings) {
        const struct tare_parameter *other = given(setting, name);
        if (first != other &&
            (!first || !other || first->text != other->text || first->number != other->number))
            return true;
    }
    return false;
}

static void keep_parameter(Dataset *dataset, const char *name) {
    if (g_strv_contains(dataset->names, name))
        return;
    require(dataset->parameter_count < MOST_PARAMETERS,
            "more than %d parameters vary (%s, %s); choose among them with --parameters", MOST_PARAMETERS,
            format_names(dataset), name);
    TARE_FOR_EACH (const struct setting, setting, dataset->settings) {
        const struct tare_parameter *value = given(setting, name);
        require(value && !value->text && isfinite(value->number),
                "%s has %s; leave it out, or name the parameters with --parameters", setting->source,
                value ? format("no number for the parameter %s, but \"%s\"", name, format_parameter(value))
                      : format("no parameter %s", name));
    }
    dataset->names[dataset->parameter_count++] = tare_intern(name);
}

static void choose_parameters(Dataset *dataset, const char *chosen) {
    for (char **word = g_strsplit_set(chosen ? chosen : "", ",;", -1); *word; word++) {
        require(varies(dataset, g_strstrip(*word)),
                "--parameters names \"%s\", which does not vary in the input", *word);
        keep_parameter(dataset, *word);
    }
    GHashTable *seen = g_hash_table_new(NULL, NULL);
    FOR_EACH_SHOWN (struct setting, setting, dataset->settings, chosen ? 0 : SIZE_MAX)
        TARE_FOR_EACH (const struct tare_parameter, parameter, setting->parameters)
            if (g_hash_table_add(seen, (char *)parameter->name) && varies(dataset, parameter->name))
                keep_parameter(dataset, parameter->name);
    require(dataset->parameter_count, "no parameter varies in the input%s",
            dataset->runs ? "; run with TARE_PARAMS=n=400 and so on, or use `tare sweep`" : "");
}

static int by_coordinates(const void *a, const void *b) {
    return compare_points(a, b, TARE_NONE);
}

static int by_point_and_value(const void *a, const void *b) {
    const struct sample *left = a, *right = b;
    return TARE_COMPARE(left->point, right->point) ?: TARE_COMPARE(left->value, right->value);
}

void settle_dataset(Dataset *dataset, const char *chosen) {
    require(dataset->series->len, "the input has no measurements");
    choose_parameters(dataset, chosen);
    const uint32_t count = dataset->settings->len;
    Point *points = g_new0(Point, count);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < dataset->parameter_count; j++) {
            const double value = points[i].at[j] =
                given(&g_array_index(dataset->settings, struct setting, i), dataset->names[j])->number;
            dataset->smallest.at[j] = i ? MIN(dataset->smallest.at[j], value) : value;
            dataset->largest.at[j] = i ? MAX(dataset->largest.at[j], value) : value;
        }
    dataset->points = g_array_append_vals(NEW_ROWS(Point), points, count);
    sort_unique(dataset->points, by_coordinates);
    uint32_t *numbers = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        g_array_binary_search(dataset->points, &points[i], by_coordinates, &numbers[i]);
    TARE_FOR_EACH (struct series, series, dataset->series) {
        TARE_FOR_EACH (struct sample, sample, series->samples)
            sample->point = numbers[sample->point];
        g_array_sort(series->samples, by_point_and_value);
    }
}

uint32_t repetitions_at(const struct series *series, uint32_t index) {
    uint32_t end = index;
    while (end < series->samples->len && sample_at(series, end)->point == sample_at(series, index)->point)
        end++;
    return end - index;
}

const char *format_point(const Dataset *dataset, const Point *point) {
    return JOIN(i, dataset->parameter_count, ",", format("%s=%.12g", dataset->names[i], point->at[i]));
}

const char *format_names(const Dataset *dataset) {
    return JOIN(i, dataset->parameter_count, ", ", dataset->names[i]);
}
