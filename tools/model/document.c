// A forecast as JSON.
#include "model/model.h"

static json_t *point_to_json(const Dataset *dataset, const Point *point) {
    json_t *object = json_object();
    for (int i = 0; i < dataset->parameter_count; i++)
        json_object_set_new(object, dataset->names[i], json_real(point->at[i]));
    return object;
}

static json_t *formula_of(const Dataset *dataset, const struct model *model) {
    return model->candidate_count ? JSON_VALUE(format_law(&model->candidates->law, dataset->names))
                                  : json_null();
}

// A term is [coefficient, [[power, logarithms] for each parameter]], and a measurement [point, [values]].
static json_t *with_plot(json_t *row, const Dataset *dataset, const struct model *model) {
    json_t *terms = json_array(), *measurements = json_array();
    for (int i = 0; model->candidate_count && i < model->candidates->law.count; i++) {
        json_t *factors = json_array();
        for (int j = 0; j < dataset->parameter_count; j++) {
            const struct factor *factor = factor_at(model->candidates->law.terms[i].factors[j]);
            json_array_append_new(factors,
                                  JSON_ARRAY(json_real((double)factor->numerator / factor->denominator),
                                             json_integer(factor->logarithms)));
        }
        json_array_append_new(terms, JSON_ARRAY(JSON_VALUE(model->candidates->law.coefficients[i]), factors));
    }
    const struct series *series = model->series;
    for (uint32_t first = 0; first < series->samples->len; first += repetitions_at(series, first))
        json_array_append_new(measurements, JSON_ARRAY(JSON_VALUE(sample_at(series, first)->point),
                                                       repetitions_to_json(series, first)));
    return JSON_ADD(row, MEMBER("terms", terms), MEMBER("measurements", measurements));
}

static json_t *describe_model(const Dataset *dataset, const struct model *model) {
    const struct series *series = model->series;
    json_t *row = JSON_OBJECT(
        MEMBER("callpath", series->callpath), MEMBER("metric", series->metric),
        MEMBER("formula", formula_of(dataset, model)), MEMBER("prediction", json_null()),
        MEMBER("points", model->points), MEMBER("place", *series->place ? series->place : NULL),
        MEMBER("doubt", model->doubt), MEMBER("sum_of_parts", model->is_sum ? json_true() : NULL),
        MEMBER("next_run", model->has_next_run ? point_to_json(dataset, &model->next_run) : NULL));
    if (model->candidate_count)
        JSON_ADD(row, MEMBER("growth", format_growth(&model->candidates->law, dataset->names)),
                 MEMBER("prediction", model->prediction), MEMBER("low", model->low),
                 MEMBER("high", model->high), MEMBER("now", model->now),
                 MEMBER("misfit", model->is_exact ? 0 : model->misfit), MEMBER("exact", model->is_exact),
                 MEMBER("guided", model->is_guided));
    return row;
}

static json_t *describe_term(const Dataset *dataset, const struct leading_term *leading) {
    const struct series *series = leading->model->series;
    return JSON_OBJECT(MEMBER("callpath", series->callpath), MEMBER("metric", series->metric),
                       MEMBER("place", series->place),
                       MEMBER("term", format_law(&leading->term, dataset->names)),
                       MEMBER("share_now", leading->share_now));
}

static json_t *describe_bottleneck(const Forecast *forecast) {
    const Dataset *dataset = forecast->dataset;
    json_t *successor = NULL;
    if (forecast->successor.model)
        successor = JSON_ADD(describe_term(dataset, &forecast->successor),
                             MEMBER("by", point_to_json(dataset, &forecast->overtaken_by)));
    return JSON_ADD(describe_term(dataset, &forecast->bottleneck), MEMBER("share", forecast->share),
                    MEMBER("total", forecast->total), MEMBER("successor", successor));
}

static json_t *describe_expectation(const void *dataset, const void *row) {
    const struct expectation *expectation = row;
    const struct model *model = expectation->worst;
    return JSON_OBJECT(MEMBER("verdict", verdict_names[expectation->verdict]),
                       MEMBER("callpath", model->series->callpath), MEMBER("metric", model->series->metric),
                       MEMBER("formula", formula_of(dataset, model)), MEMBER("doubt", model->doubt),
                       MEMBER("expectation", expectation->text), MEMBER("line", expectation->line));
}

json_t *describe_forecast(const Forecast *forecast, GArray *expectations, bool with_plots) {
    const Dataset *dataset = forecast->dataset;
    json_t *models = json_array(), *points = json_array();
    TARE_FOR_EACH (const struct model, model, forecast->models) {
        json_t *row = describe_model(dataset, model);
        json_array_append_new(models, with_plots ? with_plot(row, dataset, model) : row);
    }
    TARE_FOR_EACH (const Point, point, dataset->points)
        json_array_append_new(points, point_to_json(dataset, point));
    const struct listing checks = {NULL, expectations, describe_expectation, dataset};
    return JSON_OBJECT(
        MEMBER("format", 1u), MEMBER("parameters", names_to_json(dataset)), MEMBER("runs", dataset->runs),
        MEMBER("points", points), MEMBER("largest", point_to_json(dataset, &dataset->largest)),
        MEMBER("target", point_to_json(dataset, &forecast->target)),
        MEMBER("bottleneck", forecast->bottleneck.model ? describe_bottleneck(forecast) : json_null()),
        MEMBER("notes", tare_json_texts(forecast->notes)), MEMBER("models", models),
        MEMBER("expectations", expectations->len ? describe_rows(&checks) : NULL));
}
