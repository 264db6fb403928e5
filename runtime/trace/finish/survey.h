// Where ranks have traced in windows, some messages and collectives have only one end in the trace. Every
// reader pairs them by their order, so these must go. The survey finds them by their serial numbers.
#pragma once

#include "trace/spool/spool.h"
#include "trace/team.h"

// All workers call this with the spools of their ranks, and it sets their `lag` and `half_traced`.
void tare_survey(const struct tare_team *team, const struct tare_definitions *definitions,
                 struct tare_spool *spools, uint32_t count);
