// Compares each rank's clock with rank 0's, at the start of the job and at its end. Ranks that share a cycle
// counter are compared once, and the comparisons form a tree, so they take time in the logarithm of the
// hosts.
#pragma once

#include <mpi.h>

// Both are collective.
void tare_prepare_clocks(MPI_Comm ranks);
void tare_match_clocks(int which, double reference_ticks_per_second);

// How many ranks read the same clock as this one, and so are on its host.
int tare_count_sharers(void);

// Ends what any rank waits for in these, after an error.
void tare_revoke_clocks(int (*revoke)(MPI_Comm communicator));
