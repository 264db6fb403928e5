// Finds what the user means by RUN: a run directory, an archive's folder or anchor file, or nothing for the
// newest.
#pragma once

#include "common/rows.h"
#include "trace/otf2/reader.h"

typedef struct {
    const char *name;      // one of the next two
    const char *directory; // NULL for another tool's archive
    const char *anchor;    // NULL if there is no trace, or none yet
    bool is_live;
} Run;

bool look_for_run(const char *name, Run *run, GError **error);
// A run whose job has died is recovered first, if that is possible.
bool look_for_finished_run(const char *name, Run *run, GError **error);
Run find_traced_run(const char *name);

// The names of the run directories in a folder, oldest first.
GArray *list_runs(const char *folder);
// Appends the name of a run or an archive, or those of the runs in a folder.
void gather_runs(GArray *names, const char *operand);

// The command fails if the archive cannot be opened, or when it is closed after showing damage.
struct tare_archive *open_archive(const char *anchor);
void close_archive(struct tare_archive *archive);

// workers.c. Under mpirun, the ranks share an analysis; otherwise this process is alone.
const struct tare_team *start_workers(void);
