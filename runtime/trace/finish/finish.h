// Finishes a run: the same code serves a normal exit and `tare recover`. It may be interrupted at any point
// and repeated, because the spool goes only after the results are in place, and the profile, which comes
// last, says so.
#ifndef TARE_TRACE_FINISH_FINISH_H
#define TARE_TRACE_FINISH_FINISH_H

#include "trace/team.h"

bool tare_run_is_finished(const char *directory);
bool tare_run_has_spool(const char *directory);
bool tare_run_is_live(const char *directory);

// Does nothing to a finished run, and refuses a live one.
bool tare_finish(const char *directory, const struct tare_team *team, GError **error);

// The same, with the one line that tells the user about the run. `name` is the directory as they would type
// it.
bool tare_finish_and_tell(const char *directory, const char *name, const struct tare_team *team);

#endif
