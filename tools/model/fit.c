#include "model/fit.h"

// What a law is charged, in units of the score.
static const double FACTOR_COSTS[] = {[COMMON] = 4, [KNOWN] = 6, [RARE] = 9};
static const double CONSTANT_COST = 1, TERM_COST = 3, SECOND_FACTOR_COST = 5;
static const double NEGATIVE_CONSTANT_COST = 4, NEGATIVE_TERM_COST = 8, ENDS_NEGATIVE_COST = 16;
static const double UNCOUNTED_FACTOR_COST = 8, BELOW_COUNTS_COST = 10;
static const double UNEXPLAINED_NOISE_COST = 7, HOPELESS = 14;

// Relative errors. Files round their numbers; caches and clocks bend real times in a way that repeating a run
// does not show.
static const double ROUNDING = 1e-8, SYSTEMATIC = 0.04;
// Shorter times are weighted as if they were this long, since one interrupt outweighs them.
static const double SHORT_SECONDS = 5e-5;
// A repetition is dropped if it is this many times further from its median than is usual in the series.
static const double OUTLYING = 8;
// Other work on a machine only ever slows a run, so times this far above their fastest repetition are
// dropped.
static const double DISTURBED = 1.15;

Fitter *new_fitter(const Dataset *dataset) {
    const size_t count = dataset->points->len;
    Fitter *fitter =
        NEW(Fitter, dataset, .columns = g_new(double, count *(MOST_TERMS + 1)),
            .points = g_new(uint32_t, count), .means = g_new(double, count), .weights = g_new(double, count));
    for (uint32_t parameter = 0; parameter < dataset->parameter_count; parameter++)
        for (int factor = FIRST_FACTOR; factor <= LAST_FACTOR; factor++) {
            double *values = fitter->factor_values[parameter][factor - FIRST_FACTOR] = g_new(double, count);
            bool is_usable = !factor_at(factor)->logarithms || dataset->smallest.at[parameter] >= 1;
            for (uint32_t i = 0; i < count; i++) {
                values[i] = factor_value(factor, point_at(dataset, i)->at[parameter]);
                is_usable &= isfinite(values[i]) != 0;
            }
            fitter->is_usable[parameter][factor - FIRST_FACTOR] = is_usable;
        }
    return fitter;
}

static double relative_deviation(const struct sample *sorted, uint32_t count, uint32_t index) {
    const double median = sorted[(count - 1) / 2].value;
    return median != 0 ? fabs(sorted[index].value / median - 1) : 0;
}

static double outlier_limit(const struct series *series) {
    g_autofree double *deviations = g_new(double, series->samples->len);
    size_t found = 0;
    for (uint32_t first = 0, count; (count = repetitions_at(series, first)); first += count)
        for (uint32_t i = 0; count >= 3 && i < count; i++)
            if (i != (count - 1) / 2)
                deviations[found++] = relative_deviation(sample_at(series, first), count, i);
    qsort(deviations, found, sizeof *deviations, by_rising_real);
    return found ? MAX(OUTLYING * deviations[found / 2], SYSTEMATIC) : INFINITY;
}

// Weights make errors relative. A point that is zero is weighted like the smallest of the others.
static void average_repetitions(Fitter *fitter, const struct series *series, bool is_real_time) {
    const double limit = outlier_limit(series), least_scale = is_real_time ? SHORT_SECONDS : 0;
    double scatter = 0, heaviest = 0, total = 0;
    for (uint32_t first = 0, count; (count = repetitions_at(series, first)); first += count) {
        const struct sample *samples = sample_at(series, first);
        double kept = 0, mean = 0, squares = 0;
        for (uint32_t i = 0; i < count; i++) {
            if (is_real_time ? samples[i].value > DISTURBED * samples->value + SHORT_SECONDS
                             : count >= 3 && relative_deviation(samples, count, i) > limit)
                continue;
            const double step = samples[i].value - mean;
            mean += step / ++kept;
            squares += step * (samples[i].value - mean);
        }
        const double scale = mean * mean + squares / kept + least_scale * least_scale;
        fitter->points[fitter->count] = samples->point;
        fitter->means[fitter->count] = mean;
        fitter->weights[fitter->count] = isnormal(scale) ? sqrt(kept / scale) : 0;
        fitter->is_never_negative &= samples->value >= 0;
        heaviest = MAX(heaviest, fitter->weights[fitter->count]);
        scatter += isnormal(scale) ? squares / scale : 0;
        total += kept;
        fitter->count++;
    }
    for (uint32_t i = 0; i < fitter->count; i++)
        if (fitter->weights[i] == 0)
            fitter->weights[i] = heaviest > 0 ? heaviest : 1;
    fitter->outliers = series->samples->len - (uint32_t)total;
    fitter->repetitions = total / fitter->count;
    fitter->freedom = scatter > 0 ? total - fitter->count : 0;
    fitter->variance = (scatter > 0 ? scatter / fitter->freedom : 0) + ROUNDING * ROUNDING;
}

static void set_costs(Fitter *fitter, const Law *work) {
    for (uint32_t parameter = 0; parameter < fitter->dataset->parameter_count; parameter++) {
        const bool is_counted = work && ANY(i, work->count, work->terms[i].factors[parameter]);
        double *costs = fitter->costs[parameter];
        for (int i = 0; i < FACTORS; i++)
            costs[i] = FACTOR_COSTS[factor_at(FIRST_FACTOR + i)->rarity] + is_counted * UNCOUNTED_FACTOR_COST;
        for (uint32_t i = 0; is_counted && i < work->count; i++)
            costs[work->terms[i].factors[parameter] - FIRST_FACTOR] = 0;
        fitter->counted_growth.factors[parameter] = (int8_t)(work ? leading_factor(work, parameter) : 0);
    }
}

void start_series(Fitter *fitter, const struct series *series, const Law *work) {
    const bool is_real_time = fitter->dataset->runs && g_str_has_suffix(series->metric, "time");
    fitter->count = 0;
    fitter->rival_count = 0;
    fitter->is_never_negative = true;
    average_repetitions(fitter, series, is_real_time);
    if (is_real_time || (work && fitter->freedom > 0)) {
        fitter->variance += SYSTEMATIC * SYSTEMATIC * fitter->repetitions;
        fitter->freedom = MAX(fitter->freedom, 4);
    }
    set_costs(fitter, work);
}

static double cost_of_factors(const Fitter *fitter, const Law *law) {
    double cost = 0;
    for (uint32_t parameter = 0; parameter < fitter->dataset->parameter_count; parameter++) {
        uint64_t seen = 0;
        int fastest = 0;
        for (uint32_t i = 0; i < law->count; i++) {
            const int factor = (int)law->terms[i].factors[parameter], index = factor - FIRST_FACTOR;
            if (!factor || seen >> index & 1)
                continue;
            if (!fitter->is_usable[parameter][index])
                return INFINITY;
            const double own = fitter->costs[parameter][index];
            cost += own + (seen && own > 0 ? SECOND_FACTOR_COST : 0);
            seen |= UINT64_C(1) << index;
            fastest = MAX(fastest, factor);
        }
        cost += fastest < fitter->counted_growth.factors[parameter] ? BELOW_COUNTS_COST : 0;
    }
    return cost;
}

static double cost_of_signs(const Fitter *fitter, const Law *law) {
    double cost = 0;
    for (uint32_t i = 0; fitter->is_never_negative && i < law->count; i++) {
        if (law->coefficients[i] >= 0)
            continue;
        cost += law->terms[i].key ? NEGATIVE_TERM_COST : NEGATIVE_CONSTANT_COST;
        for (uint32_t parameter = 0; parameter < fitter->dataset->parameter_count; parameter++)
            if (law->terms[i].factors[parameter] > leading_factor(law, parameter))
                cost += ENDS_NEGATIVE_COST;
    }
    return cost;
}

// The weighted least-squares problem after modified Gram-Schmidt. Normal equations would lose the digits that
// tell an exact law from a close one.
struct solution {
    uint32_t size;
    double squares[MOST_TERMS + 1];           // of the orthogonal columns; the last is the residual's
    double upper[MOST_TERMS][MOST_TERMS + 1]; // a triangle with ones on its diagonal, and the right-hand side
};

static uint32_t column_of(const Law *law, bool is_tied, uint32_t term) {
    return is_tied ? term > 0 && !law->terms[0].key : term;
}

static void fill_columns(const Fitter *fitter, const Law *law, bool is_tied, uint32_t size) {
    const size_t count = fitter->count;
    memset(fitter->columns, 0, size * count * sizeof(double));
    for (uint32_t term = 0; term < law->count; term++) {
        double *column = fitter->columns + column_of(law, is_tied, term) * count;
        const double *factors[MOST_PARAMETERS];
        int used = 0;
        for (uint32_t parameter = 0; parameter < fitter->dataset->parameter_count; parameter++)
            if (law->terms[term].factors[parameter])
                factors[used++] = values_of(fitter, parameter, law->terms[term].factors[parameter]);
        for (size_t i = 0; i < count; i++) {
            double value = fitter->weights[i] * (is_tied ? law->coefficients[term] : 1);
            for (int j = 0; j < used; j++)
                value *= factors[j][fitter->points[i]];
            column[i] += value;
        }
    }
    for (size_t i = 0; i < count; i++)
        fitter->columns[size * count + i] = fitter->weights[i] * fitter->means[i];
}

static double dot(const double *a, const double *b, size_t count) {
    return SUM(i, count, a[i] * b[i]);
}

// False if the columns depend on each other.
static bool orthogonalise(const Fitter *fitter, struct solution *solution) {
    const size_t count = fitter->count;
    for (uint32_t k = 0;; k++) {
        double *column = fitter->columns + k * count, removed = 0;
        for (uint32_t j = 0; j < k; j++) {
            const double *earlier = fitter->columns + j * count,
                         share = solution->upper[j][k] = dot(earlier, column, count) / solution->squares[j];
            for (size_t i = 0; i < count; i++)
                column[i] -= share * earlier[i];
            removed += share * share * solution->squares[j];
        }
        solution->squares[k] = dot(column, column, count);
        if (k == solution->size)
            return isfinite(solution->squares[k]);
        if (!isnormal(solution->squares[k]) || solution->squares[k] < 1e-18 * removed)
            return false;
    }
}

// Turns the weights of the orthogonal columns into those of the original ones.
static void substitute_back(const struct solution *solution, double *values) {
    for (uint32_t k = solution->size; k-- > 0;)
        for (uint32_t j = k + 1; j < solution->size; j++)
            values[k] -= solution->upper[k][j] * values[j];
}

static void expand(const Law *law, bool is_tied, const double *fitted, double *coefficients) {
    for (uint32_t i = 0; i < law->count; i++)
        coefficients[i] = fitted[column_of(law, is_tied, i)] * (is_tied ? law->coefficients[i] : 1);
}

// Either the repetitions show all of the noise, or there is more that only the misfit shows.
static double score_of_misfit(const Fitter *fitter, double residual, uint32_t size, double *variance) {
    const double count = fitter->count, freedom = fitter->freedom;
    *variance = MAX(fitter->variance, residual / (count - size));
    const double unexplained = count * log(*variance / fitter->variance) + residual / *variance;
    if (freedom == 0)
        return unexplained;
    const double explained = (freedom + count) * log1p(residual / (freedom * fitter->variance));
    if (explained > unexplained + UNEXPLAINED_NOISE_COST)
        return unexplained + UNEXPLAINED_NOISE_COST;
    *variance = (freedom * fitter->variance + residual) / (freedom + count - size);
    return explained;
}

static double score_to_beat(const Fitter *fitter) {
    return fitter->rival_count == MOST_RIVALS ? fitter->rivals[MOST_RIVALS - 1].score
           : fitter->rival_count              ? fitter->rivals[0].score + HOPELESS
                                              : INFINITY;
}

static void enlist(Fitter *fitter, const struct rival *rival) {
    uint32_t place = MIN(fitter->rival_count, MOST_RIVALS - 1);
    fitter->rival_count = place + 1;
    for (; place > 0 && fitter->rivals[place - 1].score > rival->score; place--)
        fitter->rivals[place] = fitter->rivals[place - 1];
    fitter->rivals[place] = *rival;
    while (fitter->rivals[fitter->rival_count - 1].score > fitter->rivals[0].score + HOPELESS)
        fitter->rival_count--;
}

static bool is_enlisted(const Fitter *fitter, const Law *law, bool is_tied) {
    for (uint32_t i = 0; i < fitter->rival_count; i++) {
        const struct rival *rival = &fitter->rivals[i];
        if (rival->is_tied == is_tied && rival->law.count == law->count &&
            memcmp(rival->law.terms, law->terms, law->count * sizeof(Term)) == 0)
            return true;
    }
    return false;
}

void try_law(Fitter *fitter, const Law *law, bool is_tied) {
    if (!law->count)
        return;
    struct solution solution;
    const uint32_t size = solution.size = column_of(law, is_tied, law->count - 1) + 1;
    const bool has_constant = !law->terms[0].key;
    double score =
        cost_of_factors(fitter, law) + has_constant * CONSTANT_COST + (size - has_constant) * TERM_COST;
    if (size >= fitter->count || score >= score_to_beat(fitter))
        return;
    fill_columns(fitter, law, is_tied, size);
    if (!orthogonalise(fitter, &solution))
        return;
    double variance, fitted[MOST_TERMS] = {0}, sharpness = 1;
    score += score_of_misfit(fitter, solution.squares[size], size, &variance);
    if (score >= score_to_beat(fitter) || is_enlisted(fitter, law, is_tied))
        return;
    for (uint32_t k = 0; k < size; k++)
        fitted[k] = solution.upper[k][size];
    substitute_back(&solution, fitted);
    struct rival rival = {*law, is_tied,
                          .misfit = sqrt(solution.squares[size] / fitter->count / fitter->repetitions)};
    expand(law, is_tied, fitted, rival.law.coefficients);
    double uncertainties[MOST_TERMS] = {0};
    for (uint32_t k = 0; k < size; k++) {
        double error[MOST_TERMS] = {0};
        error[k] = sqrt(variance / solution.squares[k]);
        substitute_back(&solution, error);
        expand(law, is_tied, error, rival.errors[k]);
        for (uint32_t j = 0; j <= k; j++)
            uncertainties[j] += error[j] * error[j];
    }
    // Any order of magnitude is equally likely beforehand, so a coefficient costs as much as it is precise.
    for (uint32_t k = 0; k < size; k++)
        sharpness *= (fitted[k] * fitted[k] + uncertainties[k]) * solution.squares[k] / variance;
    // The negative terms within a count's law are no fault of the fit.
    const double signs = is_tied && fitted[size - 1] > 0 ? (fitted[0] < 0) * NEGATIVE_CONSTANT_COST
                                                         : cost_of_signs(fitter, &rival.law);
    rival.score = score + log(sharpness) + signs;
    if (rival.score < score_to_beat(fitter))
        enlist(fitter, &rival);
}

bool fits_within_noise(const Fitter *fitter) {
    const double misfit = fitter->rivals[0].misfit;
    return fitter->rival_count && misfit * misfit * fitter->repetitions <= 1.5 * fitter->variance;
}

bool is_exact(const struct rival *rival) {
    return rival->misfit <= ROUNDING;
}

double standard_error(const struct rival *rival, const Point *point) {
    const size_t count = rival->law.count;
    double values[MOST_TERMS];
    for (size_t i = 0; i < count; i++)
        values[i] = term_value(rival->law.terms[i], point);
    return sqrt(SUM(i, count, pow(dot(rival->errors[i], values, count), 2)));
}
