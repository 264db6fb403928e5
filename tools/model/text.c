// A forecast for a terminal.
#include "model/forecast.h"

enum { WIDEST_NAME = 70 };

static const char *format_value(const Dataset *dataset, const struct model *model, double value) {
    const char *metric = model->series->metric;
    // The unit of a file's numbers is unknown.
    if (dataset->runs && g_str_has_suffix(metric, "time") && value < 1e9)
        return format_seconds(value);
    if (g_str_equal(metric, "bytes") && value < 1e18)
        return format_bytes(value);
    return is_count(metric) && fabs(value) < 1e12 && fabs(value) >= 100 ? format_count(value)
                                                                        : format("%.4g", value);
}

static const char *path_of(const struct model *model) {
    return shorten(model->series->callpath, WIDEST_NAME);
}

static void add_model(struct table *table, const Dataset *dataset, const struct model *model) {
    if (!model->candidate_count) {
        add_cells(table, "", "", "", model->series->callpath, "none");
        return;
    }
    add_cells(table, format_value(dataset, model, model->now),
              format_value(dataset, model, model->prediction),
              model->is_exact && model->low == model->high
                  ? "exact"
                  : format("%s to %s", format_value(dataset, model, model->low),
                           format_value(dataset, model, model->high)),
              model->series->callpath, format_law(&model->candidates->law, dataset->names));
}

static void print_metric(const Dataset *dataset, const struct model *first, size_t count, size_t top) {
    const char *metric = first->series->metric;
    const struct model *end = first + MIN(count, top);
    struct table *table = new_table("Now|Predicted|Interval|*Call path|!Law");
    for (const struct model *model = first; model < end; model++)
        add_model(table, dataset, model);
    print_table(table, top < count ? format("%s (the largest %zu of %zu)", metric, top, count) : metric);
    for (const struct model *model = first; model < end; model++)
        if (model->doubt && (!model->candidate_count || model->high >= 0.01 * first->prediction))
            print_paragraph("  ? ", "%s: %s.", path_of(model), model->doubt);
}

static const char *format_leader(const Dataset *dataset, const struct leading_term *leading) {
    const struct series *series = leading->model->series;
    return format("%s%s. Its term %s is %s of %s now", path_of(leading->model),
                  *series->place ? format(" (%s)", series->place) : "",
                  format_law(&leading->term, dataset->names), format_percent(leading->share_now, 1),
                  series->metric);
}

static void print_bottleneck(const Forecast *forecast) {
    const Dataset *dataset = forecast->dataset;
    print_heading("Bottleneck at the target");
    print_paragraph("  ", "%s, and %s of the predicted total of %s.",
                    format_leader(dataset, &forecast->bottleneck), format_percent(forecast->share, 1),
                    format_value(dataset, forecast->bottleneck.model, forecast->total));
    if (forecast->successor.model)
        print_paragraph("  ", "By %s the bottleneck is %s.", format_point(dataset, &forecast->overtaken_by),
                        format_leader(dataset, &forecast->successor));
}

static void print_expectation(const Dataset *dataset, const struct expectation *expectation) {
    const struct model *model = expectation->worst;
    const char *finding = "";
    if (expectation->verdict != HOLDS)
        finding =
            format(", but %s has %s%s", path_of(model),
                   model->candidate_count ? format_law(&model->candidates->law, dataset->names) : "no law",
                   model->doubt ? format("; %s", model->doubt) : "");
    print_paragraph(format("  %-9s ", verdict_names[expectation->verdict]), "%s%s", expectation->text,
                    finding);
}

void print_forecast(const Forecast *forecast, size_t top) {
    const Dataset *dataset = forecast->dataset;
    print_paragraph("", "%u series at %u points%s. Now is %s, and the target %s.", forecast->models->len,
                    dataset->points->len, dataset->runs ? format(", from %u runs", dataset->runs) : "",
                    format_point(dataset, &dataset->largest), format_point(dataset, &forecast->target));
    TARE_FOR_EACH (const char *, note, forecast->notes)
        print_paragraph("", "%s", *note);
    if (forecast->bottleneck.model)
        print_bottleneck(forecast);
    for (uint32_t first = 0, end; first < forecast->models->len; first = end) {
        end = end_of_metric(forecast, first);
        print_metric(dataset, model_at(forecast, first), end - first, top);
    }
    if (forecast->expectations->len)
        print_heading("Expectations");
    TARE_FOR_EACH (const struct expectation, expectation, forecast->expectations)
        print_expectation(dataset, expectation);
}
