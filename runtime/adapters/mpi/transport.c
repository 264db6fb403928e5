#include "adapters/mpi/transport.h"
#include "trace/team.h"

enum { POLLS_PER_LOOK = 256 };

struct sending {
    MPI_Request request;
    GBytes *bytes;
};

static struct tare_transport mpi;
static GQueue sendings;

static void check(int result) {
    if (result != MPI_SUCCESS)
        mpi.give_up(false);
}

// What a worker waits for may never come.
static void look_for_quitters(void) {
    static unsigned polls;
    MPI_Message message;
    int found = false;
    if (++polls % POLLS_PER_LOOK == 0)
        check(
            mpi.improbe(MPI_ANY_SOURCE, TARE_TAG_GIVE_UP, mpi.workers, &found, &message, MPI_STATUS_IGNORE));
    if (found) {
        mpi.mrecv(NULL, 0, mpi.byte, &message, MPI_STATUS_IGNORE);
        mpi.give_up(true);
    }
}

static void reap(void) {
    for (struct sending *oldest; (oldest = g_queue_peek_head(&sendings));) {
        int done;
        check(mpi.test(&oldest->request, &done, MPI_STATUS_IGNORE));
        if (!done)
            return;
        g_bytes_unref(oldest->bytes);
        g_free(g_queue_pop_head(&sendings));
    }
}

void tare_transport_flush(void) {
    for (reap(); sendings.length; reap())
        look_for_quitters();
}

static void send_bytes(uint32_t to, enum tare_team_tag tag, GBytes *bytes) {
    struct sending *sending = g_new(struct sending, 1);
    sending->bytes = bytes;
    g_queue_push_tail(&sendings, sending);
    check(g_bytes_get_size(bytes) > INT_MAX
              ? MPI_ERR_COUNT
              : mpi.isend(g_bytes_get_data(bytes, NULL), (int)g_bytes_get_size(bytes), mpi.byte, (int)to,
                          (int)tag, mpi.workers, &sending->request));
    reap();
}

static GBytes *receive_bytes(uint32_t from, enum tare_team_tag tag) {
    MPI_Message message;
    MPI_Status status;
    int found, size;
    for (;;) {
        check(mpi.improbe(from == TARE_NONE ? MPI_ANY_SOURCE : (int)from, (int)tag, mpi.workers, &found,
                          &message, &status));
        if (found)
            break;
        look_for_quitters();
        if (from == TARE_NONE)
            return NULL;
    }
    check(mpi.get_count(&status, mpi.byte, &size));
    void *bytes = g_malloc((size_t)size);
    check(mpi.mrecv(bytes, size, mpi.byte, &message, MPI_STATUS_IGNORE));
    return g_bytes_new_take(bytes, (size_t)size);
}

const struct tare_team *tare_team_over(const struct tare_transport *transport) {
    static struct tare_team team = {.send = send_bytes, .receive = receive_bytes};
    mpi = *transport;
    team.rank = (uint32_t)mpi.rank;
    team.size = (uint32_t)mpi.size;
    return &team;
}
