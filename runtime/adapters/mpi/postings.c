// The receives that are pending, in the order of their posting. Messages are numbered as their receives
// complete, which is not their true place if one has overtaken another that could have had its message.
#include "adapters/mpi/mpi_adapter.h"

#include <pthread.h>

enum { MOST_PASSED = 256 };

static struct posting *oldest, *newest;
static uint64_t count, overtaken_before; // the latter are too many to look at
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static inline void hold(bool is_held) {
    if (has_threads)
        (is_held ? pthread_mutex_lock : pthread_mutex_unlock)(&mutex);
}

struct posting *post_receive(uint32_t scope, uint32_t peer, uint32_t tag) {
    struct posting *posting = heap_allocate(sizeof *posting);
    if (!posting)
        return NULL;
    hold(true);
    *posting = (struct posting){newest, NULL, ++count, scope, peer, tag, false};
    *(newest ? &newest->later : &oldest) = posting;
    newest = posting;
    hold(false);
    return posting;
}

static bool overtakes(const struct posting *own, uint32_t scope, uint32_t peer, uint32_t tag) {
    bool does = false;
    uint32_t passed = 0;
    for (struct posting *earlier = oldest; earlier != own; earlier = earlier->later) {
        if (++passed > MOST_PASSED) {
            const uint64_t number = own ? own->number : count + 1;
            overtaken_before = number > overtaken_before ? number : overtaken_before;
            return true;
        }
        if (earlier->scope == scope && (earlier->peer == peer || earlier->peer == TARE_NONE) &&
            (earlier->tag == tag || earlier->tag == TARE_NONE))
            does = earlier->is_overtaken = true;
    }
    return does;
}

bool end_posting(struct posting *own, uint32_t scope, const MPI_Status *status) {
    hold(true);
    bool is_in_turn =
        !status || !overtakes(own, scope, (uint32_t)status->MPI_SOURCE, (uint32_t)status->MPI_TAG);
    if (own) {
        is_in_turn &= !own->is_overtaken && own->number >= overtaken_before;
        *(own->earlier ? &own->earlier->later : &oldest) = own->later;
        *(own->later ? &own->later->earlier : &newest) = own->earlier;
    }
    hold(false);
    heap_free(own);
    return is_in_turn;
}
