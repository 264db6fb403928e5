// A team of workers over MPI. It calls MPI through a table, since inside a program it runs in a link
// namespace that has no MPI.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

// With this tag, a worker that gives up tells all the others.
enum { TARE_TAG_GIVE_UP = 100 };

struct tare_transport {
    MPI_Comm workers;
    int rank, size;
    // Does not return. `was_told` says that another worker has given up.
    void (*give_up)(bool was_told);
    MPI_Datatype byte;
    __typeof__(MPI_Isend) *isend;
    __typeof__(MPI_Test) *test;
    __typeof__(MPI_Improbe) *improbe;
    __typeof__(MPI_Get_count) *get_count;
    __typeof__(MPI_Mrecv) *mrecv;
};

#define TARE_TRANSPORT_CALLS                                                                                 \
    .byte = MPI_BYTE, .isend = PMPI_Isend, .test = PMPI_Test, .improbe = PMPI_Improbe,                       \
    .get_count = PMPI_Get_count, .mrecv = PMPI_Mrecv

const struct tare_team *tare_team_over(const struct tare_transport *transport);
// Waits until all that was sent has gone.
void tare_transport_flush(void);

// What tare-replay.so exports as `tare_replayer`.
struct tare_replayer {
    // As tare_replay_in_job.
    void (*replay)(const struct tare_transport *transport, const char *directory, uint64_t now,
                   double ticks_per_second);
    // Frees its memory. After a worker has given up, MPI may read from that until it has ended.
    void (*release)(void);
};
