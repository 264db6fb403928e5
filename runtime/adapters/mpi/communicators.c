// A communicator's key follows from its parent, its members and how many such there have been, all of which
// each member knows. So they agree on it without a word.
#include "adapters/mpi/mpi_adapter.h"

static const struct communicator unknown = {.scope = TARE_NONE};
struct communicator world = {.scope = TARE_NONE};
static MPI_Group world_group;
static bool started;

static uint64_t next_of_its_kind(uint64_t key) {
    uint64_t *count = recall(CREATIONS, key);
    count = count ? count : remember(CREATIONS, key, &(uint64_t){0}, sizeof *count);
    return mix(key, count ? ++*count : 0);
}

int world_ranks(MPI_Group group, int **ranks) {
    int count = 0, likeness;
    PMPI_Group_size(group, &count);
    *ranks = heap_allocate(2 * (size_t)count * sizeof **ranks);
    for (int i = 0; *ranks && i < count; i++)
        (*ranks)[i] = (*ranks)[count + i] = i;
    // Translating can take time in proportion to the product of the sizes.
    if (*ranks && count &&
        !(count == world.size && PMPI_Group_compare(group, world_group, &likeness) == MPI_SUCCESS &&
          likeness == MPI_IDENT))
        PMPI_Group_translate_ranks(group, count, *ranks + count, world_group, *ranks);
    return *ranks ? count : 0;
}

// Fills in the entry's ranges, and mixes them into its key.
static struct tare_range *compress(const int *ranks, struct tare_scope_entry *entry) {
    struct tare_range *ranges = heap_allocate(entry->size * sizeof *ranges), *last = NULL;
    for (uint32_t i = 0; ranges && i < entry->size; i++) {
        if (ranks[i] == MPI_UNDEFINED) {
            tare_note_incident(TARE_OTHER_JOBS, 1);
            heap_free(ranges);
            return NULL;
        }
        if (last && last->count == 1)
            last->stride = ranks[i] - ranks[i - 1];
        if (last && ranks[i] - ranks[i - 1] == last->stride)
            last->count++;
        else
            ranges[entry->range_count++] = (struct tare_range){(uint32_t)ranks[i], 1, 0};
        last = &ranges[entry->range_count - 1];
        entry->key = mix(entry->key, (uint64_t)ranks[i]);
    }
    return ranges;
}

uint32_t define_group(const int *ranks, int count) {
    struct tare_scope_entry entry = {.key = TARE_SCOPE_GROUP,
                                     .kind = TARE_SCOPE_GROUP,
                                     .paradigm = OTF2_PARADIGM_MPI,
                                     .parent = TARE_NONE,
                                     .size = (uint32_t)count,
                                     .first_group = (uint32_t)count};
    struct tare_range *ranges = compress(ranks, &entry);
    const uint32_t *known = recall(GROUPS, entry.key);
    if (!known && ranges)
        known =
            remember(GROUPS, entry.key, &(uint32_t){tare_define_scope(&entry, ranges, "")}, sizeof *known);
    heap_free(ranges);
    return known ? *known : TARE_NONE;
}

static int ranks_of(MPI_Comm handle, int (*get_group)(MPI_Comm, MPI_Group *), int **ranks) {
    MPI_Group group;
    get_group(handle, &group);
    const int count = world_ranks(group, ranks);
    PMPI_Group_free(&group);
    return count;
}

// Both sides of an intercommunicator list the same group first.
static struct communicator describe(MPI_Comm like, const struct communicator *parent, const char *name) {
    struct communicator result = unknown;
    int is_inter, *groups[2] = {NULL, NULL}, sizes[2] = {0, 0};
    PMPI_Comm_test_inter(like, &is_inter);
    PMPI_Comm_rank(like, &result.rank);
    result.is_inter = is_inter;
    result.size = sizes[0] = ranks_of(like, PMPI_Comm_group, &groups[0]);
    result.peers = is_inter ? sizes[1] = ranks_of(like, PMPI_Comm_remote_group, &groups[1]) : result.size;
    const int first = sizes[0] && sizes[1] && groups[1][0] < groups[0][0];
    int *ranks = heap_allocate((size_t)(sizes[0] + sizes[1]) * sizeof *ranks);
    for (int i = 0; ranks && i < sizes[0] + sizes[1]; i++)
        ranks[i] = i < sizes[first] ? groups[first][i] : groups[!first][i - sizes[first]];
    struct tare_scope_entry entry = {.key = mix(parent->key, (uint64_t)sizes[first]),
                                     .kind = TARE_SCOPE_COMMUNICATOR,
                                     .paradigm = OTF2_PARADIGM_MPI,
                                     .parent = parent->scope,
                                     .size = (uint32_t)(sizes[0] + sizes[1]),
                                     .first_group = (uint32_t)sizes[first]};
    struct tare_range *ranges = ranks && sizes[0] ? compress(ranks, &entry) : NULL;
    result.key = entry.key = next_of_its_kind(entry.key);
    result.scope = ranges ? tare_define_scope(&entry, ranges, name) : TARE_NONE;
    heap_free(ranges);
    heap_free(ranks);
    heap_free(groups[0]);
    heap_free(groups[1]);
    return result;
}

// MPI uses its handles again.
static const struct communicator *keep(MPI_Comm handle, struct communicator communicator) {
    struct communicator *kept = recall(COMMUNICATORS, HANDLE(handle));
    if (kept)
        *kept = communicator;
    else
        kept = remember(COMMUNICATORS, HANDLE(handle), &communicator, sizeof communicator);
    return kept ? kept : &unknown;
}

void start_communicators(void) {
    PMPI_Comm_group(MPI_COMM_WORLD, &world_group);
    PMPI_Comm_size(MPI_COMM_WORLD, &world.size);
    world = describe(MPI_COMM_WORLD, &unknown, "MPI_COMM_WORLD");
    const struct tare_scope_entry self = {
        .key = TARE_SCOPE_SELF, .kind = TARE_SCOPE_SELF, .paradigm = OTF2_PARADIGM_MPI, .parent = TARE_NONE};
    keep(MPI_COMM_SELF, (struct communicator){.scope = tare_define_scope(&self, NULL, "MPI_COMM_SELF"),
                                              mix(self.key, (uint64_t)world.rank),
                                              0,
                                              1,
                                              1,
                                              false});
    started = true;
}

const struct communicator *find_communicator(MPI_Comm handle) {
    if (!started || !handle || handle == MPI_COMM_NULL)
        return &unknown;
    const struct communicator *known = recall(COMMUNICATORS, HANDLE(handle));
    if (known && known->freed_key != known->key)
        return known;
    return keep(handle, describe(handle, &unknown, "")); // made where no wrapper saw it
}

uint32_t duplicated(MPI_Comm parent, MPI_Comm handle) {
    return started ? keep(handle, describe(parent, communicator_of(parent), ""))->scope + 1 : 0;
}

// These are known to be collective only once they have returned.
// Scalasca 2.6 aborts on a blocking collective of these kinds, and OTF2 allows CommDestroy only inside one.
void record_handle_change(struct call *call, uint32_t among, OTF2_CollectiveOp kind, uint32_t created) {
    if (among == TARE_NONE)
        return;
    struct tare_operation collective = {
        .kind = TARE_COLLECTIVE_REQUEST, .detail = kind, .scope = among, .peer = TARE_NONE, .id = new_id()};
    before(call, collective);
    if (created != TARE_NONE)
        after(call, (struct tare_operation){.kind = TARE_COMMUNICATOR_CREATE, .scope = created});
    collective.kind = TARE_COLLECTIVE_COMPLETE;
    after(call, collective);
}

void created(struct call *call, MPI_Comm parent, MPI_Comm handle, MPI_Comm among) {
    if (!started)
        return;
    tare_own_work_begin();
    const uint32_t scope = handle == MPI_COMM_NULL
                               ? TARE_NONE
                               : keep(handle, describe(handle, communicator_of(parent), ""))->scope;
    tare_own_work_end();
    record_handle_change(call, communicator_of(among)->scope, OTF2_COLLECTIVE_OP_CREATE_HANDLE, scope);
}

void forget_communicator(MPI_Comm handle, uint64_t key) {
    struct communicator *communicator = recall(COMMUNICATORS, HANDLE(handle));
    if (communicator) // another thread may have been given the handle already, with another key
        communicator->freed_key = key;
}

void destroyed(struct call *call, uint32_t scope) {
    record_handle_change(call, scope, OTF2_COLLECTIVE_OP_DESTROY_HANDLE, TARE_NONE);
}

uint32_t define_over(const struct communicator *parent, enum tare_scope_kind kind, const char *name,
                     uint64_t *key) {
    *key = next_of_its_kind(mix(parent->key, kind));
    const struct tare_scope_entry entry = {
        .key = *key, .kind = kind, .paradigm = OTF2_PARADIGM_MPI, .parent = parent->scope};
    return parent->scope == TARE_NONE ? TARE_NONE : tare_define_scope(&entry, NULL, name);
}
