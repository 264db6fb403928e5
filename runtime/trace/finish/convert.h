// Turns a spool into an archive and a profile. No archive is written if its folder is NULL, or for a run in
// profile mode.
#ifndef TARE_TRACE_FINISH_CONVERT_H
#define TARE_TRACE_FINISH_CONVERT_H

#include "trace/finish/unify.h"
#include "trace/profile/profile.h"

// All ranks in one: unifies the definitions, aligns the clocks, and compensates across threads and ranks.
bool tare_convert(const char *spool_folder, const char *archive_folder, struct tare_profile_sink sink,
                  GError **error);

// One rank of a job that has done those things itself. Returns what the merge needs to know of this part.
GBytes *tare_convert_rank(const char *spool_folder, uint32_t rank, const char *archive_folder,
                          struct tare_profile_sink sink, GError **error);

// In the folder of a part, beside its profile. It is written last.
#define TARE_PART_FILE "definitions"

// `run` is as the job unified it, and `parts` has a folder for each rank. The archive gets only definitions.
bool tare_merge_parts(struct tare_unified *run, const GPtrArray *parts, const char *archive_folder,
                      struct tare_profile_sink sink, GError **error);

#endif
