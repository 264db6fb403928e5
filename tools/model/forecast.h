// A model for each series: its law, what that predicts at a target, and how far the data supports it.
#pragma once

#include "model/dataset.h"

struct candidate {
    Law law;
    double probability;
};

struct model {
    const struct series *series;
    // Most probable first. There is none if the data is too thin, and then `doubt` says so.
    struct candidate *candidates;
    uint32_t candidate_count, points, outliers;
    bool is_exact, is_guided;
    bool is_sum; // the whole run's law is the sum of its parts' laws
    double misfit;
    double now, prediction, low, high; // at the largest values measured, and at the target
    const char *doubt;                 // NULL if the data can tell
    bool has_next_run;
    Point next_run;
};

// The term of a model that is largest at some point.
struct leading_term {
    const struct model *model; // NULL if there is no such term
    Law term;
    double share_now; // of its metric's total
};

enum verdict { HOLDS, UNCLEAR, VIOLATED };
extern const char *const verdict_names[];

struct expectation {
    const char *text;
    uint32_t line;
    enum verdict verdict;
    const struct model *worst; // of those that it covers
};

typedef struct {
    const Dataset *dataset;
    Point target;
    GArray *models; // by metric, and then by falling prediction
    GArray *notes, *expectations;
    struct leading_term bottleneck, successor;
    double total, share; // of the bottleneck's metric at the target, and the bottleneck's part in it
    Point overtaken_by;
} Forecast;

// `target` is "p=1024,n=1e6". Parameters that it leaves out stay at their largest value. If it is NULL, all
// are 16 times that.
Forecast make_forecast(const Dataset *dataset, const char *target);
// Adds an expectation for each line of the file.
void check_expectations(Forecast *forecast, const char *path);
// What --json prints. `with_plots` adds each model's terms and measurements.
json_t *describe_forecast(const Forecast *forecast, bool with_plots);
void print_forecast(const Forecast *forecast, size_t top);

static inline struct model *model_at(const Forecast *forecast, uint32_t index) {
    return &g_array_index(forecast->models, struct model, index);
}

// The models from `first` up to this one have the same metric.
uint32_t end_of_metric(const Forecast *forecast, uint32_t first);

// Steps of make_forecast. The first raises the whole run's prediction to that of its parts. `whole_run` is
// NULL in the second if there is no such law.
void reconcile_whole_run(Forecast *forecast, struct model *whole_run);
void find_bottleneck(Forecast *forecast, const struct model *whole_run);

// Whether the metric counts events, and so has no noise.
bool is_count(const char *metric);
