#include "adapters/mpi/clocks.h"
#include "record/adapter.h"
#include "spool/clock_map.h"

enum { ROUND_TRIPS = 20 };

static MPI_Comm sharers = MPI_COMM_NULL, leaders = MPI_COMM_NULL;

void tare_prepare_clocks(MPI_Comm ranks) {
    int all_use_cycles = (int)tare_job_process()->cycle_clock, rank;
    PMPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &sharers);
    PMPI_Allreduce(MPI_IN_PLACE, &all_use_cycles, 1, MPI_INT, MPI_MIN, sharers);
    sharers = all_use_cycles ? sharers : MPI_COMM_SELF; // the system's clock may differ between containers
    PMPI_Comm_rank(sharers, &rank);
    PMPI_Comm_split(ranks, rank == 0 ? 0 : MPI_UNDEFINED, 0, &leaders);
}

int tare_count_sharers(void) {
    int count = 1;
    PMPI_Comm_size(sharers, &count);
    return count;
}

void tare_revoke_clocks(int (*revoke)(MPI_Comm communicator)) {
    if (sharers != MPI_COMM_NULL && sharers != MPI_COMM_SELF)
        revoke(sharers);
    if (leaders != MPI_COMM_NULL)
        revoke(leaders);
}

// The answer to the quickest question was given halfway through it, as nearly as can be known.
static struct tare_clock_match ask(int parent) {
    struct tare_clock_match best = {0};
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < ROUND_TRIPS; i++) {
        uint64_t reference = 0;
        const uint64_t start = tare_call_time();
        PMPI_Sendrecv(NULL, 0, MPI_BYTE, parent, 0, &reference, 1, MPI_UINT64_T, parent, 0, leaders,
                      MPI_STATUS_IGNORE);
        const uint64_t duration = tare_call_time() - start;
        if (duration < quickest) {
            quickest = duration;
            best = (struct tare_clock_match){start + duration / 2, reference};
        }
    }
    return best;
}

static void answer(int child, const struct tare_clock_map *map) {
    for (int i = 0; i < ROUND_TRIPS; i++) {
        PMPI_Recv(NULL, 0, MPI_BYTE, child, 0, leaders, MPI_STATUS_IGNORE);
        const uint64_t reference = tare_clock_map(map, tare_call_time());
        PMPI_Send(&reference, 1, MPI_UINT64_T, child, 0, leaders);
    }
}

void tare_match_clocks(int which, double reference_ticks_per_second) {
    struct tare_clock_match *matches = tare_job_process()->matches;
    if (leaders != MPI_COMM_NULL) {
        int rank, size;
        PMPI_Comm_rank(leaders, &rank);
        PMPI_Comm_size(leaders, &size);
        const int reach = rank ? rank & -rank : 1 << 30;
        if (rank)
            matches[which] = ask(rank - reach);
        const struct tare_clock_map map =
            tare_clock_map_through(matches, reference_ticks_per_second / (double)tare_ticks_in(1000000000));
        for (int step = reach / 2; step; step /= 2)
            if (step < size - rank)
                answer(rank + step, &map);
    }
    PMPI_Bcast(&matches[which], sizeof *matches, MPI_BYTE, 0, sharers);
}
