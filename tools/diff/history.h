// What tells one run from another: how it was built and started.
#ifndef TARE_TOOLS_HISTORY_H
#define TARE_TOOLS_HISTORY_H

#include "common/summary.h"

// Appends the name of a run or an archive, or those of the runs in a folder.
bool gather_runs(GPtrArray *names, const char *operand, GError **error);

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

#endif
