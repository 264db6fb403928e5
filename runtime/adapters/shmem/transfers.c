// Transfers, waits and locks. The transfers of a thread share an id until a quiet or a barrier completes
// them: one for the blocking ones, and one for the others of each context.
#include "adapters/shmem/shmem_adapter.h"

#include <stdatomic.h>
#include <sys/auxv.h>

enum { CONTEXTS = 16 }; // further ones with transfers under way share the last id

struct pending {
    shmem_ctx_t context;
    uint64_t id; // 0 if there is none
};

_Thread_local uint64_t blocking_id;
static _Thread_local struct pending pending[CONTEXTS];
_Thread_local unsigned pending_count;

uint64_t new_transfer_id(void) {
    static _Atomic uint64_t last;
    return all_window != TARE_NONE && tare_is_recording() ? ++last : 0;
}

// The context's place, or else the first free one.
static inline struct pending *pending_of(shmem_ctx_t context) {
    context = context ? context : SHMEM_CTX_DEFAULT;
    struct pending *place = pending;
    while (place < pending + pending_count && place->context != context)
        place++;
    if (place == pending + CONTEXTS)
        return place - 1;
    if (place == pending + pending_count)
        *place = (struct pending){context, 0};
    return place;
}

uint64_t pending_id(shmem_ctx_t context) {
    struct pending *own = pending_of(context);
    if (!own->id)
        pending_count += kept_or_new(&own->id) != 0;
    return own->id;
}

static void complete(struct call *call, uint8_t kind, uint64_t id) {
    if (id)
        after(call, (struct tare_operation){.kind = kind, .scope = all_window, .id = id});
}

void quieted(struct call *call, shmem_ctx_t context) {
    struct pending *own = pending_of(context);
    complete(call, TARE_TRANSFER_DONE_LOCALLY, own->id);
    complete(call, TARE_TRANSFER_DONE_REMOTELY, own->id);
    complete(call, TARE_TRANSFER_DONE_REMOTELY, blocking_id);
    if (own->id)
        *own = pending[--pending_count];
    blocking_id = 0;
}

void waited(struct call *call) {
    if (all_window != TARE_NONE)
        after(call, (struct tare_operation){.kind = TARE_WAIT_ON_VALUE, .scope = all_window});
}

// The symmetric heap has one address in all PEs, but the executable with its variables need not.
static uint64_t lock_id(const volatile long *lock) {
    const uint64_t offset = (uintptr_t)lock - getauxval(AT_PHDR);
    return offset <= UINT32_MAX ? offset : (uintptr_t)lock;
}

void changed_lock(struct call *call, uint8_t kind, const volatile long *lock) {
    if (all_window != TARE_NONE)
        after(call, (struct tare_operation){.kind = kind,
                                            .detail = OTF2_LOCK_EXCLUSIVE,
                                            .scope = all_window,
                                            .peer = TARE_NONE,
                                            .id = lock_id(lock)});
}
