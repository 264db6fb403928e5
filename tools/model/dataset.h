// Measurements over a few parameters: one series for each call path and metric. Its texts are interned.
#ifndef TARE_TOOLS_MODEL_DATASET_H
#define TARE_TOOLS_MODEL_DATASET_H

#include "common/rows.h"
#include "model/law.h"
#include "trace/profile/parameters.h"

#define PATH_SEPARATOR "->"
// A loop is the last level of a path that starts at its function.
#define LOOP_PREFIX "loop at "
#define WHOLE_RUN "(whole run)"
enum { MOST_POINTS = 10000 };

struct sample {
    uint32_t point;
    double value;
};

struct series {
    const char *callpath, *metric;
    const char *region; // the innermost function
    const char *place;  // "" if unknown
    GArray *samples;    // once settled, by point and then by value
    uint32_t last_run;  // the newest sample's run, counted from 1
};

typedef struct {
    GPtrArray *series;
    uint32_t runs;
    bool hides_arrows; // in the names of regions, from a reader that would split them

    // Set by settle_dataset.
    int parameter_count;
    const char *names[MOST_PARAMETERS + 1];
    GArray *points;
    Point smallest, largest;

    GArray *settings; // the parameters of each point as it was given
    GHashTable *setting_numbers, *series_by_name;
} Dataset;

void init_dataset(Dataset *dataset);
void clear_dataset(Dataset *dataset);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dataset, clear_dataset)

// Numbers the point at which the parameters have the values in `parameters`.
bool obtain_point(Dataset *dataset, GArray *parameters, const char *source, uint32_t *point, GError **error);
// If `region` is NULL, it is taken from the call path.
struct series *obtain_series(Dataset *dataset, const char *callpath, const char *metric, const char *region);
bool add_sample(struct series *series, uint32_t point, double value, GError **error);

// Keeps the parameters that are `chosen` (names between commas) or, if that is NULL, those that vary. Points
// that differ only in the others become repetitions.
bool settle_dataset(Dataset *dataset, const char *chosen, GError **error);

static inline const Point *point_at(const Dataset *dataset, uint32_t number) {
    return &g_array_index(dataset->points, Point, number);
}

static inline const struct sample *sample_at(const struct series *series, uint32_t index) {
    return &g_array_index(series->samples, struct sample, index);
}

// How many samples, from this one on, are of the same point.
uint32_t repetitions_at(const struct series *series, uint32_t index);
// -1 with an error that lists the parameters, if there is none of this name.
int find_parameter(const Dataset *dataset, const char *name, GError **error);
// "n=400,p=8"
const char *format_point(const Dataset *dataset, const Point *point);
json_t *names_to_json(const Dataset *dataset);
json_t *repetitions_to_json(const struct series *series, uint32_t index);

#endif
