// Fits given terms to a series, and keeps the most probable of the laws that were tried.
//
// A score is -2 log of a law's posterior probability, so lower is better and 2 is a factor of e. It charges
// for relative misfit against the noise of the repetitions, for each coefficient, and for unusual factors.
#pragma once

#include "model/dataset.h"

enum { MOST_RIVALS = 24 };

struct rival {
    Law law;
    bool is_tied; // the terms other than the constant share one fitted multiple
    double score;
    double misfit; // the relative error, as a root mean square
    // Independent standard errors, each as coefficients of the law's terms.
    double errors[MOST_TERMS][MOST_TERMS];
};

// The value of every factor at every point of a dataset, and room for one series.
typedef struct {
    const Dataset *dataset;
    double *factor_values[MOST_PARAMETERS][FACTORS];
    bool is_usable[MOST_PARAMETERS][FACTORS];
    double *columns;

    uint32_t count, outliers;
    uint32_t *points;
    double *means, *weights;
    double variance, freedom; // of a mean times its weight; no freedom means that it is only a lower bound
    double repetitions;
    bool is_never_negative;

    double costs[MOST_PARAMETERS][FACTORS];
    Term counted_growth;

    uint32_t rival_count;
    struct rival rivals[MOST_RIVALS]; // best first
} Fitter;

Fitter *new_fitter(const Dataset *dataset);

// `work` may be NULL. It is the law of the exact counts behind this series, whose factors are then preferred.
void start_series(Fitter *fitter, const struct series *series, const Law *work);
// The coefficients matter only if the law is tied.
void try_law(Fitter *fitter, const Law *law, bool is_tied);

// search.c. Tries the laws that are worth it on a series, and leaves the most probable in the rivals.
void search_laws(Fitter *fitter, const struct series *series, const Law *work);

// Whether the best law so far misses by no more than the noise.
bool fits_within_noise(const Fitter *fitter);
bool is_exact(const struct rival *rival);
double standard_error(const struct rival *rival, const Point *point);

static inline const double *values_of(const Fitter *fitter, uint32_t parameter, int factor) {
    return fitter->factor_values[parameter][factor - FIRST_FACTOR];
}
