// Where a run's program came from: its compilers and its source revision (docs/comparing.md).
#ifndef TARE_TRACE_PROFILE_ORIGIN_H
#define TARE_TRACE_PROFILE_ORIGIN_H

#include "trace/spool/spool.h"

// Sets the keys "compilers" and, if it can be told, "revision".
void tare_add_origin(json_t *line, const struct tare_spool *spool,
                     const struct tare_definitions *definitions);

#endif
