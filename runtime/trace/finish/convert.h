// Turns a spool into an archive and the lines of a profile: unifies the definitions, aligns the clocks, and
// compensates across threads and ranks. Each worker handles the ranks that `rank % size` gives it.
#ifndef TARE_TRACE_FINISH_CONVERT_H
#define TARE_TRACE_FINISH_CONVERT_H

#include "trace/profile/builder.h"
#include "trace/team.h"

// Writes no archive if `archive_folder` is NULL, or for a run in profile mode. Only worker 0 is given lines.
bool tare_convert(const char *spool_folder, const struct tare_team *team, const char *archive_folder,
                  struct tare_profile_sink sink, GError **error);

#endif
