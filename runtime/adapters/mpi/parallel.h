// The module tare-parallel.so: a team of workers over MPI, for analyses under mpirun.
#pragma once

// Exported as `tare_parallel`.
struct tare_parallel {
    // Starts MPI, and ends it.
    const struct tare_team *(*start)(void);
    void (*stop)(void);
};
