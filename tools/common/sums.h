// What a run's threads have summed up between the windows of their traces.
#pragma once

#include "common/summary.h"

// One thread's calls on a path that may wait.
struct waiting_path {
    uint32_t path;
    bool is_summed;
    double calls, seconds;
};

struct summed_bytes {
    uint32_t path;
    uint64_t bytes;
};

// While the thread still has its tree. `in_sum` gives the summary's path for each of its own.
void take_sums(Summary *summary, struct thread_totals *thread, const uint32_t *in_sum);
// Between windows each thread is compensated alone, so one that waits for a slowed partner keeps that delay.
// This takes it out of its waits.
void level_threads(Summary *summary);
