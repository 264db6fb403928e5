// The life of the job, and what its PEs do together. Each active set is a window.
#include "adapters/mpi/job.h"
#include "adapters/shmem/shmem_adapter.h"
#include "adapters/wrap/heap.h"
#include "adapters/wrap/ranks.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct known_set {
    struct active_set set;
    uint32_t window;
    struct known_set *next;
};

struct active_set all_pes;
uint32_t all_window = TARE_NONE;
static struct known_set *_Atomic known_sets;

static uint32_t define_window(struct active_set set, const char *name) {
    return define_ranks(OTF2_PARADIGM_SHMEM,
                        (struct tare_range){(uint32_t)set.start, (uint32_t)set.size, set.stride}, name)
        .window;
}

static uint32_t window_of_part(struct active_set set) {
    for (const struct known_set *known = known_sets; known; known = known->next)
        if (memcmp(&known->set, &set, sizeof set) == 0)
            return known->window;
    char name[64];
    snprintf(name, sizeof name, "Active set %d:%d:%d", set.start, set.stride, set.size);
    const uint32_t window = define_window(set, name);
    struct known_set *known = heap_allocate(sizeof *known);
    if (known) {
        *known = (struct known_set){set, window, known_sets};
        while (!atomic_compare_exchange_weak(&known_sets, &known->next, known)) {
        }
    }
    return window;
}

static inline struct tare_operation end_of(struct active_set set, struct tare_operation operation) {
    operation.kind = TARE_WINDOW_COLLECTIVE_END;
    operation.level |= OTF2_RMA_SYNC_LEVEL_PROCESS;
    operation.scope = set.size == all_pes.size ? all_window : window_of_part(set);
    return operation;
}

static inline void end(struct call *call, struct active_set set, struct tare_operation operation) {
    if (all_window != TARE_NONE)
        after(call, end_of(set, operation));
}

void met(struct call *call, struct active_set set, bool completes_transfers) {
    if (completes_transfers && has_transfers())
        quieted(call, NULL);
    end(call, set,
        (struct tare_operation){.detail = OTF2_COLLECTIVE_OP_BARRIER,
                                .level = completes_transfers ? OTF2_RMA_SYNC_LEVEL_MEMORY : 0,
                                .peer = TARE_NONE});
}

// The root's own target is not written.
void broadcast(struct call *call, struct active_set set, int root, size_t block) {
    const bool is_root = pshmem_my_pe() == set.start + root * set.stride;
    end(call, set,
        (struct tare_operation){.detail = OTF2_COLLECTIVE_OP_BCAST,
                                .peer = (uint32_t)root,
                                .bytes = is_root ? block * (size_t)(set.size - 1) : 0,
                                .received = is_root ? 0 : block});
}

// A collect does not say how much the others gave.
void exchanged(struct call *call, struct active_set set, OTF2_CollectiveOp kind, size_t block) {
    const size_t total = block * (size_t)set.size;
    end(call, set,
        (struct tare_operation){.detail = kind,
                                .peer = TARE_NONE,
                                .bytes = total,
                                .received = kind == OTF2_COLLECTIVE_OP_ALLGATHERV ? 0 : total});
}

void reallocated(struct call *call, OTF2_CollectiveOp kind, const void *old, const void *new, size_t bytes) {
    if (all_window == TARE_NONE)
        return;
    if (old)
        before(call, (struct tare_operation){.kind = TARE_FREE, .scope = TARE_NONE, .id = (uintptr_t)old});
    after(call, end_of(all_pes, (struct tare_operation){.detail = kind, .peer = TARE_NONE}));
    if (new)
        after(call, (struct tare_operation){
                        .kind = TARE_ALLOCATE, .scope = TARE_NONE, .bytes = bytes, .id = (uintptr_t)new});
}

void start_shmem(struct call *call) {
    if (all_window != TARE_NONE || !tare_mpi_job_start(OTF2_PARADIGM_SHMEM))
        return;
    all_pes = (struct active_set){0, 1, pshmem_n_pes()};
    all_window = define_window(all_pes, "All PEs");
    before(call, (struct tare_operation){.kind = TARE_WINDOW_COLLECTIVE_BEGIN, .scope = TARE_NONE});
    exchanged(call, all_pes, OTF2_COLLECTIVE_OP_CREATE_HANDLE, 0);
}

static int finalize(void) {
    pshmem_finalize();
    return 0;
}

static void record_end(void *context) {
    struct call *call = context;
    if (all_window == TARE_NONE)
        return;
    before(call, (struct tare_operation){.kind = TARE_WINDOW_COLLECTIVE_BEGIN, .scope = TARE_NONE});
    after(call, end_of(all_pes, (struct tare_operation){.detail = OTF2_COLLECTIVE_OP_DESTROY_HANDLE,
                                                        .peer = TARE_NONE}));
    call->stamped = false; // the call goes on
    all_window = TARE_NONE;
}

void end_shmem(struct call *call) {
    tare_mpi_job_finalize(finalize, record_end, call);
}

__attribute__((constructor)) static void load(void) {
    bind_wrappers(TARE_SHMEM_LIBRARY);
}
