// Makes the ranks of MPI_COMM_WORLD one job with one run, and does inside MPI_Finalize what its finish needs
// all ranks for. Other models that are built on MPI use this too.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Before MPI starts.
void tare_mpi_job_prepare(void);

#pragma GCC visibility push(default)
// Collective, once MPI has started; later calls do nothing. False if the ranks stay apart.
bool tare_mpi_job_start(uint32_t paradigm);

// Calls `finalize`. In a job it calls `record` too, as soon as all ranks have come and before they replay.
int tare_mpi_job_finalize(int (*finalize)(void), void (*record)(void *context), void *context);
#pragma GCC visibility pop
