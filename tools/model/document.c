// A forecast as JSON.
#include "model/forecast.h"

static json_t *describe_point(const Dataset *dataset, const Point *point) {
    return JSON_MAP(i, dataset->parameter_count, dataset->names[i], point->at[i]);
}

static json_t *formula_of(const Dataset *dataset, const struct model *model) {
    return model->candidate_count ? JSON_VALUE(format_law(&model->candidates->law, dataset->names))
                                  : json_null();
}

static json_t *describe_factor(const struct factor *factor) {
    return json_pack("[f i]", (double)factor->numerator / factor->denominator, factor->logarithms);
}

// A term is [coefficient, [[power, logarithms] for each parameter]], and a measurement [point, [values]].
static void add_plot(json_t *row, const Dataset *dataset, const struct model *model) {
    json_t *terms = json_array(), *measurements = json_array();
    for (uint32_t i = 0; model->candidate_count && i < model->candidates->law.count; i++) {
        const Law *law = &model->candidates->law;
        json_t *factors =
            JSON_LIST(j, dataset->parameter_count, describe_factor(factor_at(law->terms[i].factors[j])));
        json_array_append_new(terms, JSON_PAIR(law->coefficients[i], factors));
    }
    const struct series *series = model->series;
    for (uint32_t first = 0, count; (count = repetitions_at(series, first)); first += count) {
        json_t *values = JSON_LIST(i, count, sample_at(series, first + i)->value);
        json_array_append_new(measurements, JSON_PAIR(sample_at(series, first)->point, values));
    }
    JSON_ADD(row, MEMBER("terms", terms), MEMBER("measurements", measurements));
}

static json_t *name_model(const struct model *model) {
    return JSON_OBJECT(MEMBER("callpath", model->series->callpath), MEMBER("metric", model->series->metric));
}

static json_t *describe_model(const Dataset *dataset, const struct model *model, bool with_plot) {
    json_t *row = JSON_ADD(
        name_model(model), MEMBER("formula", formula_of(dataset, model)), MEMBER("prediction", json_null()),
        MEMBER("points", model->points), MEMBER("place", *model->series->place ? model->series->place : NULL),
        MEMBER("doubt", model->doubt), MEMBER("sum_of_parts", model->is_sum ? json_true() : NULL),
        MEMBER("next_run", model->has_next_run ? describe_point(dataset, &model->next_run) : NULL));
    if (model->candidate_count)
        JSON_ADD(row, MEMBER("growth", format_growth(&model->candidates->law, dataset->names)),
                 MEMBER("prediction", model->prediction), MEMBER("low", model->low),
                 MEMBER("high", model->high), MEMBER("now", model->now),
                 MEMBER("misfit", model->is_exact ? 0 : model->misfit), MEMBER("exact", model->is_exact),
                 MEMBER("guided", model->is_guided));
    if (with_plot)
        add_plot(row, dataset, model);
    return row;
}

static json_t *describe_term(const Dataset *dataset, const struct leading_term *leading) {
    return JSON_ADD(name_model(leading->model), MEMBER("place", leading->model->series->place),
                    MEMBER("term", format_law(&leading->term, dataset->names)),
                    MEMBER("share_now", leading->share_now));
}

static json_t *describe_bottleneck(const Forecast *forecast) {
    const Dataset *dataset = forecast->dataset;
    json_t *successor = forecast->successor.model ? describe_term(dataset, &forecast->successor) : NULL;
    JSON_ADD(successor, MEMBER("by", describe_point(dataset, &forecast->overtaken_by)));
    return JSON_ADD(describe_term(dataset, &forecast->bottleneck), MEMBER("share", forecast->share),
                    MEMBER("total", forecast->total), MEMBER("successor", successor));
}

static json_t *describe_expectation(const Dataset *dataset, const struct expectation *expectation) {
    const struct model *model = expectation->worst;
    return JSON_ADD(name_model(model), MEMBER("verdict", verdict_names[expectation->verdict]),
                    MEMBER("formula", formula_of(dataset, model)), MEMBER("doubt", model->doubt),
                    MEMBER("expectation", expectation->text), MEMBER("line", expectation->line));
}

json_t *describe_forecast(const Forecast *forecast, bool with_plots) {
    const Dataset *dataset = forecast->dataset;
    json_t *checks =
        JSON_ROWS(struct expectation, row, forecast->expectations, describe_expectation(dataset, row));
    return JSON_OBJECT(
        MEMBER("format", 1u), MEMBER("parameters", JSON_LIST(i, dataset->parameter_count, dataset->names[i])),
        MEMBER("runs", dataset->runs),
        MEMBER("points", JSON_ROWS(Point, point, dataset->points, describe_point(dataset, point))),
        MEMBER("largest", describe_point(dataset, &dataset->largest)),
        MEMBER("target", describe_point(dataset, &forecast->target)),
        MEMBER("bottleneck", forecast->bottleneck.model ? describe_bottleneck(forecast) : json_null()),
        MEMBER("notes", tare_json_texts(forecast->notes)),
        MEMBER("models",
               JSON_ROWS(struct model, model, forecast->models, describe_model(dataset, model, with_plots))),
        MEMBER("expectations", forecast->expectations->len ? checks : NULL));
}
