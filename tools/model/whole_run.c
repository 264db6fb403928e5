// The run's time is the sum of its call paths' times, and their laws know more than its own: a path that is
// still too small to show in the runtime may dominate at the target.
#include "model/forecast.h"

// A smaller term, both now and at the target, gets no place of its own in the sum.
static const double LEAST_SHARE = 0.01;

struct summand {
    Term term;
    double coefficient, share;
};

static double mean_at(const struct series *series, uint32_t point) {
    double sum = 0, count = 0;
    TARE_FOR_EACH (const struct sample, sample, series->samples) {
        sum += sample->point == point ? sample->value : 0;
        count += sample->point == point;
    }
    return count > 0 ? sum / count : 0;
}

// The law has the largest summands. Its constant and its first other term take up the rest, so that it gives
// the model's `now` and `prediction`.
static Law law_of_sum(const Forecast *forecast, GArray *summands, const struct model *sum) {
    const Point *now = &forecast->dataset->largest, *target = &forecast->target;
    TARE_FOR_EACH (struct summand, summand, summands)
        summand->share =
            fabs(summand->coefficient) * fmax(term_value(summand->term, now) / sum->now,
                                              term_value(summand->term, target) / sum->prediction);
    SORT_ROWS(summands, struct summand, share);
    Law law = {0};
    Term leading = {0};
    TARE_FOR_EACH (const struct summand, summand, summands)
        if (summand->term.key && summand->share >= LEAST_SHARE && law.count < MOST_TERMS - 1) {
            add_term(&law, summand->term, summand->coefficient);
            leading = leading.key ? leading : summand->term;
        }
    const double rise = term_value(leading, target) - term_value(leading, now),
                 missing_rise = sum->prediction - sum->now - (law_value(&law, target) - law_value(&law, now));
    if (rise != 0)
        add_term(&law, leading, missing_rise / rise);
    const double constant = sum->prediction - law_value(&law, target);
    if (fabs(constant) > 1e-9 * sum->prediction)
        add_term(&law, (Term){0}, constant);
    return law;
}

void reconcile_whole_run(Forecast *forecast, struct model *whole) {
    const uint32_t last_point = sample_at(whole->series, whole->series->samples->len - 1)->point;
    g_autoptr(GArray) summands = NEW_ROWS(struct summand);
    g_autoptr(GHashTable) index = new_row_index();
    struct model sum = {0};
    const struct model *largest = NULL;
    double measured = 0;
    TARE_FOR_EACH (const struct model, part, forecast->models) {
        if (!g_str_equal(part->series->metric, "time") || !part->candidate_count)
            continue;
        largest = !largest || part->prediction > largest->prediction ? part : largest;
        measured += mean_at(part->series, last_point);
        sum.now += part->now;
        sum.prediction += part->prediction;
        sum.low += part->low;
        sum.high += part->high;
        const Law *law = &part->candidates->law;
        for (uint32_t i = 0; i < law->count; i++) {
            struct summand *summand = obtain_row(summands, index, &(struct summand){.term = law->terms[i]},
                                                 "%u", law->terms[i].key);
            summand->coefficient += law->coefficients[i];
        }
    }
    // Paths on different threads overlap, and are taken to do so at the target as they do now.
    const double scale = fmin(mean_at(whole->series, last_point) / measured, 1);
    if (!largest || MAX(scale * sum.prediction, largest->prediction) <= whole->prediction)
        return;
    TARE_FOR_EACH (struct summand, summand, summands)
        summand->coefficient *= scale;
    whole->now = MAX(whole->now, scale * sum.now);
    whole->prediction = MAX(scale * sum.prediction, largest->prediction);
    whole->low = MAX(scale * sum.low, largest->low);
    whole->high = MAX(whole->high, MAX(scale * sum.high, largest->high));
    whole->candidates[0] = (struct candidate){law_of_sum(forecast, summands, whole), 1};
    whole->candidate_count = 1;
    whole->is_sum = true;
    whole->is_exact = false;
    whole->doubt = largest->doubt ? format("the law of its largest part, %s, is in doubt",
                                           shorten(largest->series->region, 60))
                                  : NULL;
    whole->has_next_run = largest->has_next_run;
    whole->next_run = largest->next_run;
}
