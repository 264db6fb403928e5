// Carries the tallies of `tare flags --streams` from the spool into the profile.
#ifndef TARE_TRACE_SPOOL_PREFETCH_H
#define TARE_TRACE_SPOOL_PREFETCH_H

#include "trace/spool/spool.h"

// Adds "streams" to the process's line if it has any tallies. Returns the line.
json_t *tare_with_streams(json_t *line, const struct tare_spool *spool);

#endif
