// Finishes a run: the same code serves a normal exit and `tare recover`. It may be interrupted at any point
// and repeated, because a spool goes only after its results are in place, and the profile, which comes last,
// says so. If the job has replayed itself (in_job.h), each rank makes a part, and the last merges them.
#pragma once

#include "trace/profile/profile.h"

bool tare_run_is_finished(const char *directory);
bool tare_run_has_spool(const char *directory);
bool tare_run_is_live(const char *directory);

// Does nothing to a finished run, and refuses a live one.
bool tare_finish(const char *directory, GError **error);

// For a process that exits. The last of a run finishes it, and tells the user in one line. `name` is the
// directory as they would type it.
bool tare_finish_rank(const char *directory, const char *name, uint32_t rank, uint32_t ranks);

// The profile of a run, finished or not. Changes nothing.
bool tare_run_read_profile(const char *directory, struct tare_profile_sink sink, GError **error);
