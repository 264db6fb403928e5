// Decides which laws are worth trying on a series.
#include "model/fit.h"

enum { MOST_ROUNDS = 12 };

static void try_with_and_without_constant(Fitter *fitter, const Law *law, bool is_tied) {
    Law varying = {0};
    for (uint32_t i = 0; i < law->count; i++)
        if (law->terms[i].key)
            add_term(&varying, law->terms[i], law->coefficients[i]);
    try_law(fitter, &varying, is_tied);
    if (add_term(&varying, (Term){0}, 1))
        try_law(fitter, &varying, is_tied);
}

// Tries `law` with each choice of at most `more` terms from the pool.
static void try_sums(Fitter *fitter, const Law *law, const Term *pool, uint32_t count, uint32_t more) {
    for (uint32_t i = 0; i < count; i++) {
        Law longer = *law;
        if (!add_term(&longer, pool[i], 1))
            continue;
        try_with_and_without_constant(fitter, &longer, false);
        if (more > 1)
            try_sums(fitter, &longer, pool + i + 1, count - i - 1, more - 1);
    }
}

// The same, from the factors of one parameter that are no rarer than this or that the counts have.
static void try_factors(Fitter *fitter, const Law *law, uint32_t parameter, enum rarity rarest,
                        uint32_t more) {
    Term pool[FACTORS] = {0};
    uint32_t count = 0;
    for (int factor = FIRST_FACTOR; factor <= LAST_FACTOR; factor++)
        if (factor &&
            (factor_at(factor)->rarity <= rarest || fitter->costs[parameter][factor - FIRST_FACTOR] == 0))
            pool[count++].factors[parameter] = (int8_t)factor;
    try_sums(fitter, law, pool, count, more);
}

// Tries sums of products of these factors, one for each parameter.
static void try_products(Fitter *fitter, const Law *law, Term factors, uint32_t more) {
    Term pool[1 << MOST_PARAMETERS] = {0};
    uint32_t count = 1;
    for (uint32_t parameter = 0; parameter < fitter->dataset->parameter_count; parameter++)
        for (uint32_t i = 0, known = count; factors.factors[parameter] && i < known; i++) {
            pool[count] = pool[i];
            pool[count++].factors[parameter] = factors.factors[parameter];
        }
    try_sums(fitter, law, pool + 1, count - 1, more);
}

struct direction {
    const Fitter *fitter;
    uint32_t parameter;
};

static int by_other_parameters(const void *a, const void *b, void *context) {
    const struct direction *along = context;
    const Fitter *fitter = along->fitter;
    return compare_points(point_at(fitter->dataset, fitter->points[*(const uint32_t *)a]),
                          point_at(fitter->dataset, fitter->points[*(const uint32_t *)b]), along->parameter);
}

// What a constant and a multiple of `values` leave unexplained at these points.
static double line_residual(const Fitter *fitter, const double *values, const uint32_t *line,
                            uint32_t count) {
    double total = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (uint32_t i = 0; i < count; i++) {
        const double weight = fitter->weights[line[i]] * fitter->weights[line[i]],
                     dx = values[fitter->points[line[i]]] - x, dy = fitter->means[line[i]] - y,
                     share = weight * total / (total + weight);
        total += weight;
        x += dx * weight / total;
        y += dy * weight / total;
        xx += share * dx * dx;
        xy += share * dx * dy;
        yy += share * dy * dy;
    }
    return xx > 0 ? MAX(yy - xy / xx * xy, 0) : yy;
}

// The best factor on the lines along which only this parameter varies. It does not depend on how the
// parameters combine, so it is where the search starts.
static int factor_along_lines(const Fitter *fitter, uint32_t parameter) {
    struct direction along = {fitter, parameter};
    g_autofree uint32_t *order = g_new(uint32_t, fitter->count);
    for (uint32_t i = 0; i < fitter->count; i++)
        order[i] = i;
    qsort_r(order, fitter->count, sizeof *order, by_other_parameters, &along);
    double residuals[FACTORS] = {0}, freedom = 0, least = INFINITY;
    for (uint32_t first = 0, end = 0; first < fitter->count; first = end) {
        while (end < fitter->count && by_other_parameters(&order[first], &order[end], &along) == 0)
            end++;
        if (end - first < 3)
            continue;
        freedom += end - first - 2;
        for (int i = 0; i < FACTORS; i++)
            residuals[i] += line_residual(fitter, values_of(fitter, parameter, FIRST_FACTOR + i),
                                          order + first, end - first);
    }
    int best = LINEAR_FACTOR;
    for (int i = 0; freedom > 0 && i < FACTORS; i++) {
        const double score =
            (freedom + fitter->freedom) * log(residuals[i] + MAX(fitter->freedom, 1) * fitter->variance) +
            fitter->costs[parameter][i];
        if (FIRST_FACTOR + i && fitter->is_usable[parameter][i] && score < least) {
            least = score;
            best = FIRST_FACTOR + i;
        }
    }
    return best;
}

// Tries every other factor of this parameter in the terms whose bits are set.
static void try_replacing(Fitter *fitter, const Law *law, unsigned terms, uint32_t parameter) {
    for (int factor = FIRST_FACTOR; factor <= LAST_FACTOR; factor++) {
        Law changed = {0};
        for (uint32_t i = 0; i < law->count; i++) {
            Term term = law->terms[i];
            if (terms >> i & 1)
                term.factors[parameter] = (int8_t)factor;
            add_term(&changed, term, 1);
        }
        try_with_and_without_constant(fitter, &changed, false);
    }
}

static void try_neighbours(Fitter *fitter, const Law *law, bool may_grow) {
    for (uint32_t i = !law->terms[0].key; i < law->count; i++) {
        Law others = {0};
        for (uint32_t j = 0; j < law->count; j++)
            if (j != i)
                add_term(&others, law->terms[j], 1);
        try_with_and_without_constant(fitter, &others, false);
        try_products(fitter, law, law->terms[i], 1);
        for (uint32_t parameter = 0; parameter < fitter->dataset->parameter_count; parameter++) {
            const int8_t factor = law->terms[i].factors[parameter];
            unsigned alike = 0;
            for (uint32_t j = 0; factor && j < law->count; j++)
                alike |= (unsigned)(law->terms[j].factors[parameter] == factor) << j;
            try_replacing(fitter, law, 1u << i, parameter);
            if (alike > 1u << i && alike % (1u << i) == 0)
                try_replacing(fitter, law, alike, parameter);
            // A companion of this term, as n * p is of n^2 * p in n * (n - 1) * p.
            for (int other = FIRST_FACTOR; may_grow && other <= LAST_FACTOR; other++) {
                Term companion = law->terms[i];
                companion.factors[parameter] = (int8_t)other;
                if (factor_at(other)->rarity < RARE)
                    try_sums(fitter, law, &companion, 1, 1);
            }
        }
    }
    for (uint32_t parameter = 0; may_grow && parameter < fitter->dataset->parameter_count; parameter++)
        try_factors(fitter, law, parameter, KNOWN, 1);
}

static void search_several_parameters(Fitter *fitter) {
    const uint32_t count = fitter->dataset->parameter_count;
    Term factors = {0};
    for (uint32_t parameter = 0; parameter < count; parameter++)
        factors.factors[parameter] = (int8_t)factor_along_lines(fitter, parameter);
    try_products(fitter, &(Law){0}, factors, MAX(count, 3));
    for (int round = 0; round < MOST_ROUNDS && fitter->rival_count; round++) {
        const struct rival best = fitter->rivals[0];
        try_neighbours(fitter, &best.law, !fits_within_noise(fitter));
        if (fitter->rivals[0].score >= best.score)
            break;
    }
}

void search_laws(Fitter *fitter, const struct series *series, const Law *work) {
    const Law none = {0};
    start_series(fitter, series, work);
    try_with_and_without_constant(fitter, &none, false);
    if (fitter->rival_count && is_exact(&fitter->rivals[0]))
        return;
    if (work) {
        try_with_and_without_constant(fitter, work, true);
        try_sums(fitter, &none, work->terms, work->count, work->count);
    }
    for (uint32_t parameter = 0; parameter < fitter->dataset->parameter_count; parameter++)
        try_factors(fitter, &none, parameter, RARE, 1);
    if (fitter->dataset->parameter_count > 1) {
        search_several_parameters(fitter);
    } else if (!fits_within_noise(fitter)) {
        try_factors(fitter, &none, 0, KNOWN, 2);
        if (fitter->freedom == 0)
            try_factors(fitter, &none, 0, COMMON, 3);
    }
}
