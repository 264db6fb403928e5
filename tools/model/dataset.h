// Measurements over a few parameters: one series for each call path and metric. Its texts are interned.
#pragma once

#include "common/text.h"
#include "model/law.h"

#define PATH_SEPARATOR "->"
// A loop is the last level of a path that starts at its function.
#define LOOP_PREFIX "loop at "
#define WHOLE_RUN "(whole run)"
// What Extra-P calls a call path and a metric that have no name.
#define UNNAMED_CALLPATH "<root>"
#define UNNAMED_METRIC "<default>"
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

// The parameters of a point as they were given.
struct setting {
    GArray *parameters, *by_name;
    const char *source; // where it was first seen
};

typedef struct {
    GArray *series, *settings;
    GHashTable *index; // of both
    uint32_t runs;
    bool hides_arrows; // in the names of regions, from a reader that would split them

    // Set by settle_dataset.
    uint32_t parameter_count;
    const char *names[MOST_PARAMETERS + 1];
    GArray *points;
    Point smallest, largest;
} Dataset;

// Numbers the point at which the parameters have these values.
uint32_t obtain_point(Dataset *dataset, GArray *parameters, const char *source);
// If `region` is NULL, it is taken from the call path. Other series may move.
struct series *obtain_series(Dataset *dataset, const char *callpath, const char *metric, const char *region);
void add_sample(struct series *series, uint32_t point, double value);
// Keeps the parameters that are `chosen` (names between commas) or, if that is NULL, those that vary. Points
// that differ only in the others become repetitions.
void settle_dataset(Dataset *dataset, const char *chosen);

static inline const Point *point_at(const Dataset *dataset, uint32_t number) {
    return &g_array_index(dataset->points, Point, number);
}

static inline const struct sample *sample_at(const struct series *series, uint32_t index) {
    return &g_array_index(series->samples, struct sample, index);
}

// How many samples, from this one on, are of the same point.
uint32_t repetitions_at(const struct series *series, uint32_t index);
// "n=400,p=8"
const char *format_point(const Dataset *dataset, const Point *point);
// "n, p"
const char *format_names(const Dataset *dataset);

// input.c. Each input is a run, a folder of runs or a file; none means the runs here. The dataset is settled.
Dataset *read_inputs(char **inputs, const char *parameters, bool hides_arrows);
// The text of a file that a user wrote, as UTF-8 with line feeds. It becomes the one that `fail` names.
char *read_text_file(const char *path);
// Takes the next line that is not blank off `*rest`, without the space around it. NULL at the end.
char *next_line(char **rest);

void read_run(Dataset *dataset, const char *name);
// These two may overwrite the text.
void read_extrap_text(Dataset *dataset, char *text);
void read_extrap_json(Dataset *dataset, char *text);
