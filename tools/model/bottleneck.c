// The call path that is largest at the target, by the first metric, and the term that makes it so.
#include "model/forecast.h"

enum { FURTHER_DOUBLINGS = 10 };

static struct leading_term leading_term(const struct model *model, const Point *point) {
    struct leading_term leading = {.model = model};
    for (uint32_t i = 0; model->candidate_count && i < model->candidates->law.count; i++) {
        const Law one = {1, {model->candidates->law.terms[i]}, {model->candidates->law.coefficients[i]}};
        if (law_value(&one, point) > law_value(&leading.term, point))
            leading.term = one;
    }
    return leading;
}

// The first term that overtakes the bottleneck as the target's raised parameters go on doubling.
static void find_successor(Forecast *forecast, uint32_t count) {
    const Dataset *dataset = forecast->dataset;
    const Law *bottleneck = &forecast->bottleneck.term;
    Point point = forecast->target;
    for (int step = 0; step < FURTHER_DOUBLINGS; step++) {
        for (uint32_t i = 0; i < dataset->parameter_count; i++)
            point.at[i] *= point.at[i] > dataset->largest.at[i] ? 2 : 1;
        const double to_beat = law_value(bottleneck, &point);
        for (uint32_t i = 0; i < count && isfinite(to_beat); i++) {
            const struct model *model = model_at(forecast, i);
            const struct leading_term rival = leading_term(model, &point);
            if ((model->is_guided || !model->doubt) && law_value(&rival.term, &point) > to_beat &&
                rival.term.terms->key != bottleneck->terms->key) {
                forecast->successor = rival;
                forecast->overtaken_by = point;
                return;
            }
        }
    }
}

static double share_of(const struct leading_term *leading, const Point *point, double of_model,
                       double total) {
    return MIN(MIN(law_value(&leading->term, point), of_model) / total, 1);
}

void find_bottleneck(Forecast *forecast, const struct model *whole_run) {
    const struct model *first = model_at(forecast, 0);
    const uint32_t count = end_of_metric(forecast, 0);
    const bool is_timed = whole_run && g_str_equal(first->series->metric, "time");
    const double now = is_timed ? whole_run->now : SUM(i, count, first[i].now),
                 total = is_timed ? whole_run->prediction : SUM(i, count, first[i].prediction);
    const struct leading_term worst = leading_term(first, &forecast->target);
    if (!worst.term.count || now <= 0 || total <= 0 || (count < 2 && first->candidates->law.count < 2))
        return;
    forecast->bottleneck = worst;
    forecast->total = total;
    forecast->share = share_of(&worst, &forecast->target, first->prediction, total);
    find_successor(forecast, count);
    const Point *largest = &forecast->dataset->largest;
    forecast->bottleneck.share_now = share_of(&worst, largest, first->now, now);
    if (forecast->successor.model)
        forecast->successor.share_now =
            share_of(&forecast->successor, largest, forecast->successor.model->now, now);
}
