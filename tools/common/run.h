// Finds what the user means by RUN: a run directory, an archive's folder or anchor file, or nothing for the
// newest.
#ifndef TARE_TOOLS_RUN_H
#define TARE_TOOLS_RUN_H

#include "trace/profile/import.h"

typedef struct {
    char *directory;              // NULL for another tool's archive
    char *anchor;                 // NULL if there is no trace, or none yet
    struct tare_profile *profile; // if an analysis has made it already
    bool is_live;
} Run;

void clear_run(Run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, clear_run)

bool find_run(const char *name, Run *run, GError **error);
// The same, but a run whose job has died is recovered first, if that is possible.
bool find_finished_run(const char *name, Run *run, GError **error);
// The same, and it must have a trace.
bool find_trace(const char *name, Run *run, GError **error);

static inline const char *run_name(const Run *run) {
    return run->directory ? run->directory : run->anchor;
}

// The run directories in a folder, oldest first.
GPtrArray *list_runs(const char *folder);

// From the profile, the spool or the archive, whichever there is.
bool read_profile(const Run *run, struct tare_profile_sink sink, GError **error);

#endif
