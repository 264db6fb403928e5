// Tells a change from noise. docs/comparing.md gives the rules.
#pragma once

#include "diff/ledger.h"

struct change {
    double a, b;
    double noise; // the least difference that would stand out
    bool stands_out;
};

typedef struct {
    const Comparison *comparison;
    double total_time, least_time; // of all regions; that is worth telling
    double *paces;         // how long the machine took in each run, as a factor; NULL if that cannot be told
    double pace_variance;  // that sampling gives to each of them
    double spread_at_pace; // the share by which regions vary when the pace is taken out
    double common_factor;  // B's pace over A's; 1 if it is not known
} Judge;

void prepare_judge(Judge *judge, const Ledger *ledger);

// Each series has one number for each run.
double mean_of(const Comparison *comparison, enum side side, const double *values);
struct change judge_runtime(const Judge *judge, const double *seconds);
struct change judge_time(const Judge *judge, const struct item *item, enum measure measure);
// `tests` is the number of series that are judged along with this one.
struct change judge_counter(const Judge *judge, const double *values, uint32_t tests);
struct change judge_count(const Judge *judge, const double *counts, uint32_t tests);
