// What tells one run from another: how it was built and started.
#pragma once

#include "common/summary.h"

// One row of `tare runs --json`.
json_t *describe_run(const Summary *summary);

// The facts of a run that a user chooses.
enum fact { COMMAND, PARAMETERS, RANKS, THREADS, HOSTS, COMPILERS, REVISION, MODE, NOTE, FACTS };
extern const char *const fact_headings[FACTS];

// Interned texts; "" for one that the run lacks.
struct facts {
    const char *texts[FACTS];
};

struct facts facts_of(const Summary *summary);
