// The members of a collective merge their stamps up a tree and pass the result down, so that no worker does
// work in proportion to the number of ranks.
#include "trace/replay/state.h"

#include <otf2/otf2.h>

enum { FAN = 16, LARGEST_PROMPT_PART = 256 };

struct gathering {
    uint32_t count;
    struct tare_stamp latest, root;
};

uint32_t tare_member_index(struct replay *replay, uint32_t scope, uint32_t rank) {
    const struct tare_scope *members = tare_scope_members(replay->definitions, scope);
    if (!members || members->kind == TARE_SCOPE_TEAM)
        return TARE_NONE;
    if (rank < members->size && members->members[rank] == rank)
        return rank;
    bool *indexed =
        tare_table_at(replay, (struct tare_channel){INDEXED_SCOPES, scope, 0, 0, 0}, sizeof *indexed);
    for (uint32_t i = 0; !*indexed && i < members->size; i++)
        if (members->members[i] % replay->team->size == replay->team->rank)
            *(uint32_t *)tare_table_at(
                replay, (struct tare_channel){MEMBERS, scope, 0, members->members[i], 0}, sizeof i) = i;
    *indexed = true;
    const uint32_t *index = tare_table_at(replay, (struct tare_channel){MEMBERS, scope, 0, rank, 0}, 0);
    return index ? *index : TARE_NONE;
}

void tare_merge_stamps(struct tare_stamp *into, const struct tare_stamp *other) {
    const uint64_t time = MAX(into->time, other->time), after = MAX(into->after, other->after);
    // A tie goes to the lower rank, whatever the order of arrival.
    if (other->known &&
        (!into->known || other->raw > into->raw || (other->raw == into->raw && other->rank < into->rank)))
        *into = *other;
    into->time = time;
    into->after = after;
}

// In a note's key, `from` is the index of the member that it is for.
static void pass_to(struct replay *replay, const struct tare_scope *members, struct note note,
                    enum note_type type, uint32_t index) {
    note.type = type;
    note.key.from = index;
    note.rank = members->members[index];
    tare_send_note(replay, &note);
}

void tare_pass_collective(struct replay *replay, const struct note *note) {
    const struct tare_scope *members = tare_scope_members(replay->definitions, note->key.scope);
    const uint32_t index = note->key.from;
    const uint64_t first_child = (uint64_t)index * FAN + 1;
    const uint32_t children =
        first_child < members->size ? (uint32_t)MIN(FAN, members->size - first_child) : 0;
    struct note next = *note;
    if (note->type == SCATTER) {
        for (uint32_t i = 0; i < children; i++)
            pass_to(replay, members, next, SCATTER, (uint32_t)first_child + i);
        next.key = (struct tare_channel){TARE_COLLECTIVES, note->key.scope, 0, note->rank, note->key.id};
        tare_channel_put(replay, &next);
        return;
    }
    if (children) {
        struct gathering *gathering = tare_table_at(replay, note->key, sizeof *gathering);
        tare_merge_stamps(&gathering->latest, &note->stamp);
        tare_merge_stamps(&gathering->root, &note->root);
        if (++gathering->count <= children)
            return;
        next.stamp = gathering->latest;
        next.root = gathering->root;
        tare_table_remove(replay, note->key);
    }
    pass_to(replay, members, next, index ? GATHER : SCATTER, index ? (index - 1) / FAN : 0);
}

static bool is_root(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_scope *members = tare_scope_members(walker->replay->definitions, operation->scope);
    return members->first_group < members->size
               ? operation->peer == OTF2_COLLECTIVE_ROOT_SELF
               : operation->peer ==
                     tare_member_index(walker->replay, operation->scope, walker->location->rank);
}

// Returns the collective's place in the series of its scope; 0 if no other rank takes part, or if it is among
// neighbours, who signal to each other.
uint64_t tare_join_collective(struct walker *walker, const struct tare_operation *operation,
                              struct tare_stamp stamp) {
    struct replay *replay = walker->replay;
    const struct tare_scope *members = tare_scope_members(replay->definitions, operation->scope);
    const uint32_t rank = walker->location->rank, index = tare_member_index(replay, operation->scope, rank);
    const bool among_neighbours =
        operation->kind != TARE_WINDOW_COLLECTIVE_END && operation->level == TARE_AMONG_NEIGHBOURS;
    if (index == TARE_NONE || members->size < 2 || among_neighbours)
        return 0;
    uint64_t *sequence = tare_table_at(replay, (struct tare_channel){SEQUENCES, operation->scope, 0, rank, 0},
                                       sizeof *sequence);
    const uint64_t own = ++*sequence;
    pass_to(replay, members,
            (struct note){.key = {GATHERINGS, operation->scope, 0, 0, own},
                          .stamp = stamp,
                          .root = is_root(walker, operation) ? stamp : (struct tare_stamp){0}},
            GATHER, index);
    return own;
}

void tare_await_collective(struct walker *walker, const struct tare_operation *operation, uint64_t sequence) {
    if (sequence)
        tare_channel_take(
            walker,
            (struct tare_channel){TARE_COLLECTIVES, operation->scope, 0, walker->location->rank, sequence},
            tare_add_dependency(walker, TARE_ON_ALL_TO_ALL, operation), 0);
}

// Many collectives need not synchronise. Those bind only if the partner did come before they ended.
void tare_classify_collective(struct walker *walker, struct tare_dependency *dependency,
                              const struct note *note) {
    const struct tare_operation *operation = &dependency->operation;
    const struct tare_scope *members = tare_scope_members(walker->replay->definitions, operation->scope);
    const bool has_root = note->root.known, root = has_root && is_root(walker, operation);
    const bool is_whole =
        operation->kind != TARE_WINDOW_COLLECTIVE_END && members->first_group == members->size;
    bool certain = false;
    switch (operation->detail) {
    case OTF2_COLLECTIVE_OP_BARRIER:
        dependency->kind = TARE_ON_BARRIER;
        certain = is_whole;
        break;
    case OTF2_COLLECTIVE_OP_ALLGATHER:
    case OTF2_COLLECTIVE_OP_ALLTOALL:
    case OTF2_COLLECTIVE_OP_ALLREDUCE:
        certain = is_whole && operation->received;
        break;
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV:
        if (has_root)
            dependency->kind = root ? TARE_ON_RECEIVER : TARE_ON_ROOT;
        certain = has_root && !root && is_whole && operation->received;
        break;
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
    case OTF2_COLLECTIVE_OP_REDUCE:
        if (has_root)
            dependency->kind = root ? TARE_ON_LAST_SENDER : TARE_ON_RECEIVER;
        break;
    default:
        break;
    }
    if (!root && (dependency->kind == TARE_ON_ROOT || dependency->kind == TARE_ON_RECEIVER))
        dependency->partner = note->root;
    dependency->binding = certain || dependency->partner.raw <= walker->position;
    if (dependency->kind == TARE_ON_RECEIVER)
        dependency->binding &= dependency->partner.raw > tare_waiting_since(walker) &&
                               operation->bytes / (root ? members->size : 1) > LARGEST_PROMPT_PART;
}

// No thread can reach the next barrier before all have reached this one, so counting arrivals is enough.
void tare_await_threads(struct walker *walker, const struct tare_operation *operation) {
    struct replay *replay = walker->replay;
    const uint32_t rank = walker->location->rank;
    const struct tare_channel key = tare_channel_of(replay->definitions, rank, operation);
    const struct tare_channel state_key = {BARRIER_STATES, operation->scope, rank, rank, operation->id};
    if (operation->peer < 2 || operation->peer == TARE_NONE)
        return;
    struct gathering *state = tare_table_at(replay, state_key, sizeof *state);
    const struct tare_stamp own = tare_call_stamp(walker);
    tare_merge_stamps(&state->latest, &own);
    tare_channel_take(walker, key, tare_add_dependency(walker, TARE_ON_BARRIER, operation), 0);
    if (++state->count < operation->peer)
        return;
    const struct gathering all = *state;
    tare_table_remove(replay, state_key);
    for (uint32_t i = 0; i < all.count; i++)
        tare_channel_put(replay, &(struct note){.key = key, .stamp = all.latest});
}
