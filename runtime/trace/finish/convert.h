// Turns a spool into an archive and a profile. No archive is written if its folder is NULL, or for a run in
// profile mode.
#pragma once

#include "trace/finish/unify.h"

// All ranks in one: unifies the definitions, aligns the clocks, and compensates across threads and ranks.
bool tare_convert(const char *spool_folder, const char *archive_folder, struct tare_profile_sink sink,
                  GError **error);

// One rank of a job that has done those things itself. Returns what the merge needs to know of this part.
GBytes *tare_convert_rank(const char *spool_folder, uint32_t rank, const char *archive_folder,
                          struct tare_profile_sink sink, GError **error);
