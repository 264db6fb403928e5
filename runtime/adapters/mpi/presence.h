// Whether all ranks have Tare. One without it would never answer, and might take the question for a message
// of the program's. So each leaves a file before MPI starts, and speaks only to those whose file it sees.
#pragma once

#include <stdbool.h>

void announce_presence(void);
// Once MPI has started. All ranks that have Tare get the same answer: true where the launcher does not let it
// be known.
bool all_are_present(int rank, int size);
void withdraw_presence(void);
