#include "adapters/mpi/parallel.h"
#include "trace/finish/finish.h"

#include <mpi.h>

struct sending {
    MPI_Request request;
    GBytes *bytes;
};

static MPI_Comm workers;
static GQueue sendings;

static void reap(bool all) {
    for (struct sending *oldest; (oldest = g_queue_peek_head(&sendings));) {
        int done = 1;
        if (all)
            PMPI_Wait(&oldest->request, MPI_STATUS_IGNORE);
        else
            PMPI_Test(&oldest->request, &done, MPI_STATUS_IGNORE);
        if (!done)
            return;
        g_bytes_unref(oldest->bytes);
        g_free(g_queue_pop_head(&sendings));
    }
}

static void send_bytes(uint32_t to, enum tare_team_tag tag, GBytes *bytes) {
    struct sending *sending = g_new(struct sending, 1);
    sending->bytes = bytes;
    PMPI_Isend(g_bytes_get_data(bytes, NULL), (int)g_bytes_get_size(bytes), MPI_BYTE, (int)to, (int)tag,
               workers, &sending->request);
    g_queue_push_tail(&sendings, sending);
    reap(false);
}

static GBytes *receive_bytes(uint32_t from, enum tare_team_tag tag) {
    MPI_Message message;
    MPI_Status status;
    int found = 1, size;
    if (from == TARE_NONE)
        PMPI_Improbe(MPI_ANY_SOURCE, (int)tag, workers, &found, &message, &status);
    else
        PMPI_Mprobe((int)from, (int)tag, workers, &message, &status);
    if (!found)
        return NULL;
    PMPI_Get_count(&status, MPI_BYTE, &size);
    void *bytes = g_malloc((size_t)size);
    PMPI_Mrecv(bytes, size, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    return g_bytes_new_take(bytes, (size_t)size);
}

static const struct tare_team *team_of(MPI_Comm communicator) {
    static struct tare_team team = {.send = send_bytes, .receive = receive_bytes};
    workers = communicator;
    PMPI_Comm_rank(workers, (int *)&team.rank);
    PMPI_Comm_size(workers, (int *)&team.size);
    return &team;
}

static const struct tare_team *start(void) {
    PMPI_Init(NULL, NULL);
    return team_of(MPI_COMM_WORLD);
}

static void stop(void) {
    reap(true);
    PMPI_Finalize();
}

static void finish(const void *communicator, const char *directory, const char *name) {
    tare_finish_and_tell(directory, name, team_of(*(const MPI_Comm *)communicator));
    reap(true);
}

__attribute__((visibility("default"))) const struct tare_parallel tare_parallel = {start, stop, finish};
