// GASP 1.5, the tool interface of UPC compilers. Each compiler numbers the events in its own gasp_upc.h.
#pragma once

#include "adapters/wrap/call.h"
#include "adapters/wrap/ranks.h"

// Identifier, name, role, and whether it is timed only until it proves frequent.
// operations.c relies on the order of the locks, the transfers and the collectives.
#define EVENTS(X)                                                                                            \
    X(C_FUNC, "function", FUNCTION, true)                                                                    \
    X(C_MALLOC, "malloc", ALLOCATE, true)                                                                    \
    X(C_REALLOC, "realloc", REALLOCATE, true)                                                                \
    X(C_FREE, "free", DEALLOCATE, true)                                                                      \
    X(UPC_COLLECTIVE_EXIT, "upc_exit", FUNCTION, false)                                                      \
    X(UPC_NONCOLLECTIVE_EXIT, "upc_global_exit", FUNCTION, false)                                            \
    X(UPC_NOTIFY, "upc_notify", BARRIER, false)                                                              \
    X(UPC_WAIT, "upc_wait", BARRIER, false)                                                                  \
    X(UPC_BARRIER, "upc_barrier", BARRIER, false)                                                            \
    X(UPC_FENCE, "upc_fence", FLUSH, true)                                                                   \
    X(UPC_FORALL, "upc_forall", LOOP, true)                                                                  \
    X(UPC_GLOBAL_ALLOC, "upc_global_alloc", ALLOCATE, false)                                                 \
    X(UPC_ALL_ALLOC, "upc_all_alloc", ALLOCATE, false)                                                       \
    X(UPC_ALLOC, "upc_alloc", ALLOCATE, false)                                                               \
    X(UPC_FREE, "upc_free", DEALLOCATE, false)                                                               \
    X(UPC_GLOBAL_LOCK_ALLOC, "upc_global_lock_alloc", ALLOCATE, false)                                       \
    X(UPC_ALL_LOCK_ALLOC, "upc_all_lock_alloc", ALLOCATE, false)                                             \
    X(UPC_LOCK_FREE, "upc_lock_free", DEALLOCATE, false)                                                     \
    X(UPC_LOCK, "upc_lock", RMA, false)                                                                      \
    X(UPC_LOCK_ATTEMPT, "upc_lock_attempt", RMA, false)                                                      \
    X(UPC_UNLOCK, "upc_unlock", RMA, false)                                                                  \
    X(UPC_MEMCPY, "upc_memcpy", RMA, false)                                                                  \
    X(UPC_MEMGET, "upc_memget", RMA, false)                                                                  \
    X(UPC_MEMPUT, "upc_memput", RMA, false)                                                                  \
    X(UPC_MEMSET, "upc_memset", RMA, false)                                                                  \
    X(UPC_GET, "upc_get", RMA, false)                                                                        \
    X(UPC_PUT, "upc_put", RMA, false)                                                                        \
    X(UPC_NB_GET_INIT, "upc_nb_get_init", RMA, false)                                                        \
    X(UPC_NB_GET_DATA, "upc_nb_get_data", RMA, true)                                                         \
    X(UPC_NB_PUT_INIT, "upc_nb_put_init", RMA, false)                                                        \
    X(UPC_NB_PUT_DATA, "upc_nb_put_data", RMA, true)                                                         \
    X(UPC_NB_SYNC, "upc_nb_sync", RMA, false)                                                                \
    X(UPC_CACHE_MISS, "upc_cache_miss", FUNCTION, true)                                                      \
    X(UPC_CACHE_HIT, "upc_cache_hit", FUNCTION, true)                                                        \
    X(UPC_CACHE_INVALIDATE, "upc_cache_invalidate", FUNCTION, true)                                          \
    X(UPC_ALL_BROADCAST, "upc_all_broadcast", COLL_ONE2ALL, false)                                           \
    X(UPC_ALL_SCATTER, "upc_all_scatter", COLL_ONE2ALL, false)                                               \
    X(UPC_ALL_GATHER, "upc_all_gather", COLL_ALL2ONE, false)                                                 \
    X(UPC_ALL_GATHER_ALL, "upc_all_gather_all", COLL_ALL2ALL, false)                                         \
    X(UPC_ALL_EXCHANGE, "upc_all_exchange", COLL_ALL2ALL, false)                                             \
    X(UPC_ALL_PERMUTE, "upc_all_permute", COLL_OTHER, false)                                                 \
    X(UPC_ALL_REDUCE, "upc_all_reduce", COLL_ALL2ONE, false)                                                 \
    X(UPC_ALL_PREFIX_REDUCE, "upc_all_prefix_reduce", COLL_OTHER, false)

// A compiler defines a macro for each event that it supports. These stand in for the others, and so must come
// before its header.
enum {
#define X(identifier, ...) GASP_##identifier = -1,
    EVENTS(X)
#undef X
};

#pragma GCC visibility push(default)
#include <gasp.h>
#pragma GCC visibility pop
#include <gasp_upc.h>

enum event {
#define X(identifier, ...) identifier,
    EVENTS(X)
#undef X
        USER_EVENT
};

// A UPC thread. Each process has `local` consecutive ones.
struct upc_thread {
    uint32_t number, count, local;
    struct ranks scopes; // of the processes, or of the threads if there is one process; or TARE_NONE
    uint64_t barriers;   // that it has notified
};

// Collective.
struct upc_thread join_threads(void);
// Both read the arguments of the event, and record its operations.
void start_event(struct upc_thread *thread, struct call *call, enum event event, va_list arguments);
void end_event(struct upc_thread *thread, struct call *call, enum event event, va_list arguments);
