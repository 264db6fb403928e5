// The module tare-replay.so, which MPI_Finalize loads into a link namespace of its own. There it has its own
// C library and GLib, and so its own locale and errno. It comes first in that namespace, and takes the
// functions through which those two could still harm the program: these, and the heap.
#include "adapters/mpi/replay_heap.h"
#include "adapters/mpi/transport.h"
#include "trace/finish/in_job.h"

#include <errno.h>
#include <pthread.h>

// Each C library numbers its keys from 0, but all keep a thread's values in the same place. Only one thread
// ever runs here.
static const void *values[PTHREAD_KEYS_MAX];
static pthread_key_t key_count;

static void replay(const struct tare_transport *transport, const char *directory, uint64_t now,
                   double ticks_per_second) {
    open_heap(transport->give_up);
    tare_replay_in_job(tare_team_over(transport), directory, now, ticks_per_second);
    tare_transport_flush();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
const struct tare_replayer tare_replayer = {replay, close_heap};

int pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    (void)destructor;
    *key = key_count++;
    return *key < PTHREAD_KEYS_MAX ? 0 : EAGAIN;
}

void *pthread_getspecific(pthread_key_t key) {
    return (void *)values[key];
}

int pthread_setspecific(pthread_key_t key, const void *value) {
    values[key] = value;
    return 0;
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
