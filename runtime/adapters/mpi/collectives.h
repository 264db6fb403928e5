// Bytes are counted as Score-P counts them: what a rank sends to itself counts, unless it is in place.
// Arguments that MPI ignores on this rank are not read. A `buffer` is the one that may be MPI_IN_PLACE.
#pragma once

#include "adapters/mpi/mpi_adapter.h"

struct blocks {
    int count;
    const int *counts;
    MPI_Datatype type;
    const MPI_Datatype *types;
};
#define EACH(count, type) ((struct blocks){count, NULL, type, NULL})
#define VARIOUS(counts, type) ((struct blocks){0, counts, type, NULL})
#define TYPED(counts, types) ((struct blocks){0, counts, MPI_DATATYPE_NULL, types})
// `handle` is NULL for the blocking kind.
#define COLLECTIVE(description, handle)                                                                      \
    struct request collective = begin_collective(                                                            \
        &call, call.token ? description : (struct tare_operation){.scope = TARE_NONE}, handle)
#define END_COLLECTIVE(handle) end_collective(&call, result, &collective, handle)

// neighbours.c
#define AMONG_NEIGHBOURS(...) struct request collective = begin_among_neighbours(&call, __VA_ARGS__)
struct request begin_among_neighbours(struct call *call, OTF2_CollectiveOp kind, MPI_Comm handle,
                                      struct blocks sent, struct blocks got, const MPI_Request *request);
// `kind` is TARE_SIGNAL or TARE_AWAIT. Does nothing for other collectives.
void signal_neighbours(struct call *call, const struct request *collective, uint8_t kind);

IN_WRAPPER uint64_t block(struct blocks blocks, int index) {
    return size_of(blocks.counts ? blocks.counts[index] : blocks.count,
                   blocks.types ? blocks.types[index] : blocks.type);
}

IN_WRAPPER uint64_t all_blocks(struct blocks blocks, int count) {
    if (!blocks.counts)
        return (uint64_t)count * block(blocks, 0);
    const uint64_t unit = blocks.types ? 0 : size_of(1, blocks.type);
    uint64_t total = 0;
    for (int i = 0; i < count; i++)
        total += blocks.types ? block(blocks, i) : unit * (uint64_t)blocks.counts[i];
    return total;
}

IN_WRAPPER struct tare_operation rootless(OTF2_CollectiveOp kind, MPI_Comm handle) {
    return (struct tare_operation){
        .detail = kind, .scope = communicator_of(handle)->scope, .peer = OTF2_COLLECTIVE_ROOT_NONE};
}

// The root has `many` blocks, and each rank has `one`.
IN_WRAPPER struct tare_operation rooted(OTF2_CollectiveOp kind, MPI_Comm handle, int root, struct blocks many,
                                        struct blocks one, const void *buffer) {
    const struct communicator *communicator = communicator_of(handle);
    struct tare_operation operation = rootless(kind, handle);
    operation.peer = root == MPI_ROOT        ? OTF2_COLLECTIVE_ROOT_SELF
                     : root == MPI_PROC_NULL ? OTF2_COLLECTIVE_ROOT_THIS_GROUP
                                             : (uint32_t)root;
    const bool is_root = communicator->is_inter ? root == MPI_ROOT : root == communicator->rank;
    const bool in_place = is_root && !communicator->is_inter && buffer == MPI_IN_PLACE;
    if (is_root && communicator->peers)
        operation.bytes = all_blocks(many, communicator->peers) - (in_place ? block(many, root) : 0);
    if (root >= 0 && !in_place)
        operation.received = block(one, 0);
    return operation;
}

IN_WRAPPER struct tare_operation from_root(OTF2_CollectiveOp kind, MPI_Comm handle, int root,
                                           struct blocks sent, struct blocks got, const void *buffer) {
    return rooted(kind, handle, root, sent, got, buffer);
}

IN_WRAPPER struct tare_operation to_root(OTF2_CollectiveOp kind, MPI_Comm handle, int root,
                                         struct blocks sent, struct blocks got, const void *buffer) {
    struct tare_operation operation = rooted(kind, handle, root, got, sent, buffer);
    const uint64_t by_root = operation.bytes;
    operation.bytes = operation.received;
    operation.received = by_root;
    return operation;
}

IN_WRAPPER struct tare_operation among_all(OTF2_CollectiveOp kind, MPI_Comm handle, struct blocks sent,
                                           struct blocks got, const void *buffer) {
    const struct communicator *communicator = communicator_of(handle);
    struct tare_operation operation = rootless(kind, handle);
    if (!communicator->peers)
        return operation;
    const uint64_t own = buffer == MPI_IN_PLACE ? block(got, communicator->rank) : 0;
    operation.received = all_blocks(got, communicator->peers) - own;
    operation.bytes = buffer != MPI_IN_PLACE                  ? all_blocks(sent, communicator->peers)
                      : kind == OTF2_COLLECTIVE_OP_ALLGATHERV ? own * (uint64_t)(communicator->peers - 1)
                                                              : operation.received;
    return operation;
}

IN_WRAPPER struct tare_operation reduce_scatter(OTF2_CollectiveOp kind, MPI_Comm handle, struct blocks got,
                                                const void *buffer) {
    const struct communicator *communicator = communicator_of(handle);
    struct tare_operation operation = rootless(kind, handle);
    const uint64_t own = communicator->size ? block(got, communicator->rank) : 0,
                   in_place = buffer == MPI_IN_PLACE;
    operation.bytes = all_blocks(got, communicator->size) - in_place * own;
    operation.received = ((uint64_t)communicator->peers - in_place) * own;
    return operation;
}

IN_WRAPPER struct tare_operation scan(OTF2_CollectiveOp kind, MPI_Comm handle, struct blocks each,
                                      const void *buffer) {
    const struct communicator *communicator = communicator_of(handle);
    struct tare_operation operation = rootless(kind, handle);
    const int own = buffer != MPI_IN_PLACE;
    operation.bytes = all_blocks(each, communicator->size - communicator->rank - 1 + own);
    operation.received = all_blocks(each, communicator->rank + own);
    return operation;
}

IN_WRAPPER struct request begin_collective(struct call *call, struct tare_operation operation,
                                           const MPI_Request *handle) {
    operation.kind = handle ? TARE_COLLECTIVE_REQUEST : TARE_COLLECTIVE_BEGIN;
    operation.id = handle ? request_id(call) : 0;
    if (operation.scope != TARE_NONE && !handle)
        before(call, operation);
    return (struct request){.operation = operation, .active = operation.scope != TARE_NONE};
}

IN_WRAPPER void end_collective(struct call *call, int result, const struct request *collective,
                               const MPI_Request *handle) {
    if (!collective->active || (handle && result != MPI_SUCCESS))
        return;
    struct tare_operation operation = collective->operation;
    if (handle) {
        before(call, operation);
        signal_neighbours(call, collective, TARE_SIGNAL);
        keep_request(result, handle, collective);
        return;
    }
    if (!took_place(result)) { // the others know nothing of it
        operation = rootless(operation.detail, MPI_COMM_SELF);
    } else if (collective->neighbours) {
        if (!collective->has_signalled)
            signal_neighbours(call, collective, TARE_SIGNAL);
        signal_neighbours(call, collective, TARE_AWAIT);
    }
    operation.kind = TARE_COLLECTIVE_END;
    after(call, operation);
}
