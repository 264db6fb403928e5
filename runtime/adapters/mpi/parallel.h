// The module tare-parallel.so: a team of workers over MPI, for analyses under mpirun.
#ifndef TARE_ADAPTERS_MPI_PARALLEL_H
#define TARE_ADAPTERS_MPI_PARALLEL_H

// Exported as `tare_parallel`.
struct tare_parallel {
    // Starts MPI, and ends it.
    const struct tare_team *(*start)(void);
    void (*stop)(void);
};

#endif
