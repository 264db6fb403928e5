// What the statements of calls.def use. Nothing here adds a transfer to the program's.
#pragma once

#define WRAP_KIND SHMEM
#define WRAP_FILE "SHMEM"
#define WRAP_SUCCEEDED(result) true
// With nothing to complete, a quiet is a cheap call.
#define WRAP_TOKEN_completes (has_transfers() ? WRAP_TOKEN_plain : WRAP_TOKEN_cheap)

#include "adapters/wrap/call.h"

#include <pshmem.h>

#pragma GCC visibility push(hidden)

// For the parts of a call's name.
#define KIND_put TARE_PUT
#define KIND_get TARE_GET
#define COMPLETES_barrier true
#define COMPLETES_sync false

// collectives.c
struct active_set {
    int start, stride, size;
};
#define ACTIVE_SET(start, log_stride, size)                                                                  \
    ((struct active_set){start, (size) > 1 ? 1 << (log_stride) : 1, size})
extern struct active_set all_pes;
extern uint32_t all_window; // TARE_NONE while the PEs are not one job
void start_shmem(struct call *call);
void end_shmem(struct call *call);
void reallocated(struct call *call, OTF2_CollectiveOp kind, const void *old, const void *new, size_t bytes);
void met(struct call *call, struct active_set set, bool completes_transfers);
void broadcast(struct call *call, struct active_set set, int root, size_t block);
void exchanged(struct call *call, struct active_set set, OTF2_CollectiveOp kind, size_t block);

// transfers.c: a null context is the default one.
extern _Thread_local uint64_t blocking_id;
extern _Thread_local unsigned pending_count;
// 0 if the transfer will not be recorded.
uint64_t new_transfer_id(void);
uint64_t pending_id(shmem_ctx_t context);
void quieted(struct call *call, shmem_ctx_t context);
void waited(struct call *call);
void changed_lock(struct call *call, uint8_t kind, const volatile long *lock);

IN_WRAPPER uint64_t kept_or_new(uint64_t *id) {
    return *id ? *id : (*id = new_transfer_id());
}

IN_WRAPPER void open_call(struct call *call, struct tare_operation operation) {
    if (__builtin_expect(all_window != TARE_NONE, 1))
        enter_with(call, operation);
    else
        call->token = tare_call_enter(call->region);
}

IN_WRAPPER void transfer(struct call *call, shmem_ctx_t context, uint8_t kind, size_t bytes, int pe,
                         bool goes_on) {
    open_call(call, (struct tare_operation){.kind = kind,
                                            .scope = all_window,
                                            .peer = (uint32_t)pe,
                                            .bytes = bytes,
                                            .id = goes_on ? pending_id(context) : kept_or_new(&blocking_id)});
}

IN_WRAPPER void atomic(struct call *call, OTF2_RmaAtomicType type, size_t sent, size_t received, int pe) {
    open_call(call, (struct tare_operation){.kind = TARE_ATOMIC,
                                            .detail = type,
                                            .scope = all_window,
                                            .peer = (uint32_t)pe,
                                            .bytes = sent,
                                            .received = received,
                                            .id = kept_or_new(&blocking_id)});
}

IN_WRAPPER void transferred(struct call *call, bool goes_on) {
    if (!goes_on && blocking_id)
        after(call,
              (struct tare_operation){.kind = TARE_TRANSFER_DONE, .scope = all_window, .id = blocking_id});
}

IN_WRAPPER void begin_collective(struct call *call) {
    open_call(call, (struct tare_operation){.kind = TARE_WINDOW_COLLECTIVE_BEGIN, .scope = TARE_NONE});
}

IN_WRAPPER bool has_transfers(void) {
    return blocking_id || pending_count;
}

#pragma GCC visibility pop
