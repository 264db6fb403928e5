// A collective among neighbours waits for them alone. Each rank signals to its own as it enters, and awaits
// theirs.
#include "adapters/mpi/collectives.h"

// More non-blocking ones than this are never under way on one communicator.
enum { MOST_UNDER_WAY = 4096 };

struct neighbours {
    int sources, targets;
    int count, ranks[]; // both sorts: a large message also waits for its target
};

static struct neighbours *allocate(int sources, int targets, int count) {
    // With room for the weights of a distributed graph.
    struct neighbours *found = heap_allocate(sizeof *found + 2 * (size_t)count * sizeof *found->ranks);
    if (found)
        *found = (struct neighbours){sources, targets, count};
    return found;
}

static struct neighbours *ask_for_neighbours(MPI_Comm handle, int rank) {
    int topology = MPI_UNDEFINED, in = 0, out = 0, weighted = 0;
    struct neighbours *found = NULL;
    PMPI_Topo_test(handle, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(handle, &in);
        found = allocate(2 * in, 2 * in, 2 * in);
        for (int dimension = 0; found && dimension < in; dimension++)
            PMPI_Cart_shift(handle, dimension, 1, &found->ranks[dimension], &found->ranks[in + dimension]);
    } else if (topology == MPI_GRAPH) {
        PMPI_Graph_neighbors_count(handle, rank, &in);
        if ((found = allocate(in, in, in)))
            PMPI_Graph_neighbors(handle, rank, in, found->ranks);
    } else if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(handle, &in, &out, &weighted);
        if ((found = allocate(in, out, in + out)))
            PMPI_Dist_graph_neighbors(handle, in, found->ranks, found->ranks + in + out, out,
                                      found->ranks + in, found->ranks + 2 * in + out);
    }
    return found;
}

// A request may outlive its communicator, so the lists stay for good. Equal ones are shared.
static const struct neighbours *find_neighbours(MPI_Comm handle, int rank) {
    struct neighbours *found = ask_for_neighbours(handle, rank);
    if (!found)
        return NULL;
    uint64_t key = mix(mix(0, (uint64_t)found->sources), (uint64_t)found->targets);
    for (int i = 0; i < found->count; i++) {
        found->ranks[i] = found->ranks[i] == rank ? MPI_PROC_NULL : found->ranks[i];
        key = mix(key, (uint64_t)found->ranks[i]);
    }
    const struct neighbours *kept = recall(NEIGHBOURS, key);
    if (!kept)
        kept = remember(NEIGHBOURS, key, found, sizeof *found + (size_t)found->count * sizeof *found->ranks);
    heap_free(found);
    return kept;
}

struct request begin_among_neighbours(struct call *call, OTF2_CollectiveOp kind, MPI_Comm handle,
                                      struct blocks sent, struct blocks got, const MPI_Request *request) {
    struct communicator *communicator = call->token && communicator_of(handle)->scope != TARE_NONE
                                            ? recall(COMMUNICATORS, HANDLE(handle))
                                            : NULL;
    if (communicator && !communicator->neighbours)
        communicator->neighbours = find_neighbours(handle, communicator->rank);
    if (!communicator || !communicator->neighbours)
        return (struct request){.active = false};
    struct tare_operation operation = rootless(kind, handle);
    operation.level = TARE_AMONG_NEIGHBOURS;
    operation.bytes = all_blocks(sent, communicator->neighbours->targets);
    operation.received = all_blocks(got, communicator->neighbours->sources);
    struct request collective = begin_collective(call, operation, request);
    collective.neighbours = communicator->neighbours;
    // Requests may be completed in any order, so each has signals of its own.
    collective.signal = request ? 1 + communicator->neighbour_requests++ % MOST_UNDER_WAY : 0;
    collective.has_signalled = !request && !errors_may_return;
    if (collective.has_signalled)
        signal_neighbours(call, &collective, TARE_SIGNAL);
    return collective;
}

void signal_neighbours(struct call *call, const struct request *collective, uint8_t kind) {
    const struct neighbours *neighbours = collective->neighbours;
    for (int i = 0; neighbours && i < neighbours->count; i++) {
        const struct tare_operation signal = {.kind = kind,
                                              .scope = collective->operation.scope,
                                              .peer = (uint32_t)neighbours->ranks[i],
                                              .id = collective->signal};
        if (neighbours->ranks[i] != MPI_PROC_NULL)
            at_its_time(call, signal);
    }
}
