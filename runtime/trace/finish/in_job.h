// The part of the finish that needs all ranks, which they do inside MPI_Finalize. They unify their
// definitions, and replay their events together to find how compensation shifts the time of each thread. From
// then on each can convert its own spool alone, with whatever it has recorded since.
#pragma once

#include "trace/team.h"

// Each worker is the rank whose spool it reads. `now` is on its clock, and the rate is that of rank 0's. If
// any fails, the spool stays as one that has not been replayed.
void tare_replay_in_job(const struct tare_team *team, const char *directory, uint64_t now,
                        double ticks_per_second);
