#include "adapters/mpi/parallel.h"
#include "adapters/mpi/transport.h"

static void abort_all(bool was_told) {
    (void)was_told;
    PMPI_Abort(MPI_COMM_WORLD, 1);
}

static const struct tare_team *start(void) {
    PMPI_Init(NULL, NULL);
    struct tare_transport transport = {.workers = MPI_COMM_WORLD, .give_up = abort_all, TARE_TRANSPORT_CALLS};
    PMPI_Comm_rank(MPI_COMM_WORLD, &transport.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &transport.size);
    return tare_team_over(&transport);
}

static void stop(void) {
    tare_transport_flush();
    PMPI_Finalize();
}

__attribute__((visibility("default"))) const struct tare_parallel tare_parallel = {start, stop};
