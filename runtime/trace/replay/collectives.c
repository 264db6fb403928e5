// The members of a collective merge their stamps up a tree and pass the result down, so that no worker does
// work in proportion to the number of ranks.
#include "trace/replay/state.h"

#include <otf2/otf2.h>

// A few members all tell each other instead, which takes one step and not two.
enum { FEW = 4, FAN = 16, LARGEST_PROMPT_PART = 256 };

struct member {
    uint32_t index;
    uint64_t collectives; // that it has joined
};

struct gathering {
    uint32_t count;
    struct tare_stamp latest, root;
};

// NULL if the walker's rank is none. One pass finds all the members that this worker has.
static struct member *member_of(struct walker *walker, uint32_t scope) {
    struct replay *replay = walker->replay;
    const struct tare_channel key = {MEMBERS, scope, 0, walker->location->rank, 0};
    struct member *member = tare_table_at(&replay->table, key, 0);
    const struct tare_scope *all = member ? NULL : tare_scope_members(replay->definitions, scope);
    for (uint32_t i = 0; all && all->kind != TARE_SCOPE_TEAM && i < all->size; i++) {
        const struct tare_channel other = {MEMBERS, scope, 0, all->members[i], 0};
        if (other.to % replay->team->size == replay->team->rank)
            ((struct member *)tare_table_at(&replay->table, other, sizeof *member))->index = i;
    }
    return member ? member : tare_table_at(&replay->table, key, 0);
}

uint32_t tare_member_index(struct walker *walker, uint32_t scope) {
    const struct member *member = member_of(walker, scope);
    return member ? member->index : TARE_NONE;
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

// Keeps the stamps of a note. True for the last of `count`, which gets those of all.
static bool gather(struct replay *replay, struct note *note, uint32_t count) {
    struct gathering *gathering = tare_table_at(&replay->table, note->key, sizeof *gathering);
    tare_merge_stamps(&gathering->latest, &note->stamp);
    tare_merge_stamps(&gathering->root, &note->root);
    if (++gathering->count < count)
        return false;
    note->stamp = gathering->latest;
    note->root = gathering->root;
    return tare_table_remove(&replay->table, note->key);
}

// In a note's key, `from` is the index of the member that it is for.
static void pass_to(struct replay *replay, struct note *note, enum note_type type, uint32_t index) {
    note->type = type;
    note->key.from = index;
    note->rank = tare_scope_members(replay->definitions, note->key.scope)->members[index];
    tare_send_note(replay, note);
}

void tare_pass_collective(struct replay *replay, const struct note *note) {
    const uint32_t size = tare_scope_members(replay->definitions, note->key.scope)->size,
                   index = note->key.from;
    const uint64_t first_child = (uint64_t)index * FAN + 1;
    const uint32_t children = first_child < size ? (uint32_t)MIN(FAN, size - first_child) : 0;
    struct note next = *note;
    if (size <= FEW && !gather(replay, &next, size))
        return;
    if (note->type == SCATTER || size <= FEW) {
        for (uint32_t i = 0; size > FEW && i < children; i++)
            pass_to(replay, &next, SCATTER, (uint32_t)first_child + i);
        next.type = STAMP;
        next.key = (struct tare_channel){TARE_COLLECTIVES, note->key.scope, 0, note->rank, note->key.id};
        tare_channel_join(replay, &next);
    } else if (!children || gather(replay, &next, children + 1)) {
        pass_to(replay, &next, index ? GATHER : SCATTER, index ? (index - 1) / FAN : 0);
    }
}

// Returns the collective's place in the series of its scope; 0 if no other rank takes part, or if it is among
// neighbours, who signal to each other.
uint64_t tare_join_collective(struct walker *walker, const struct tare_operation *operation,
                              struct tare_stamp arrival) {
    const struct tare_scope *all = tare_scope_members(walker->replay->definitions, operation->scope);
    struct member *member = member_of(walker, operation->scope);
    if (!member || all->size < 2 ||
        (operation->kind != TARE_WINDOW_COLLECTIVE_END && operation->level == TARE_AMONG_NEIGHBOURS))
        return 0;
    struct note note = {.key = {GATHERINGS, operation->scope, 0, 0, ++member->collectives}, .stamp = arrival};
    if (operation->peer == (all->first_group < all->size ? OTF2_COLLECTIVE_ROOT_SELF : member->index))
        note.root = arrival;
    for (uint32_t i = 0; i < (all->size <= FEW ? all->size : 1); i++)
        pass_to(walker->replay, &note, GATHER, all->size <= FEW ? i : member->index);
    return member->collectives;
}

void tare_await_collective(struct walker *walker, const struct tare_operation *operation, uint64_t sequence) {
    const struct tare_channel channel = {TARE_COLLECTIVES, operation->scope, 0, walker->location->rank,
                                         sequence};
    if (sequence)
        tare_await(walker, TARE_ON_ALL_TO_ALL, operation, &(struct tare_receive){.channel = channel});
}

// Many collectives need not synchronise. Those bind only if the partner did come before they ended.
void tare_classify_collective(struct walker *walker, struct tare_dependency *dependency,
                              const struct tare_stamp *root) {
    const struct tare_operation *operation = &dependency->operation;
    const struct tare_scope *all = tare_scope_members(walker->replay->definitions, operation->scope);
    const bool is_root = root->rank == walker->location->rank;
    bool is_certain = false;
    switch (operation->detail) {
    case OTF2_COLLECTIVE_OP_BARRIER:
        dependency->kind = TARE_ON_BARRIER;
        is_certain = true;
        break;
    case OTF2_COLLECTIVE_OP_ALLGATHER:
    case OTF2_COLLECTIVE_OP_ALLTOALL:
    case OTF2_COLLECTIVE_OP_ALLREDUCE:
        is_certain = operation->received;
        break;
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV:
        if (root->known)
            dependency->kind = is_root ? TARE_ON_RECEIVER : TARE_ON_ROOT;
        is_certain = dependency->kind == TARE_ON_ROOT && operation->received;
        break;
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
    case OTF2_COLLECTIVE_OP_REDUCE:
        if (root->known)
            dependency->kind = is_root ? TARE_ON_LAST_SENDER : TARE_ON_RECEIVER;
        break;
    default:
        break;
    }
    if (!is_root && (dependency->kind == TARE_ON_ROOT || dependency->kind == TARE_ON_RECEIVER))
        dependency->partner = *root;
    is_certain &= operation->kind != TARE_WINDOW_COLLECTIVE_END && all->first_group == all->size;
    dependency->binding = is_certain || dependency->partner.raw <= walker->position;
    if (dependency->kind == TARE_ON_RECEIVER)
        dependency->binding &= dependency->partner.raw > tare_waiting_since(walker) &&
                               operation->bytes / (is_root ? all->size : 1) > LARGEST_PROMPT_PART;
}

// No thread can reach the next barrier before all have reached this one, so counting arrivals is enough.
void tare_await_threads(struct walker *walker, const struct tare_operation *operation) {
    const uint32_t rank = walker->location->rank, size = operation->peer;
    if (size < 2 || size == TARE_NONE)
        return;
    const struct tare_channel channel = tare_channel_of(walker->replay->definitions, rank, operation);
    tare_await(walker, TARE_ON_BARRIER, operation, &(struct tare_receive){.channel = channel});
    struct note note = {STAMP, .key = {GATHERINGS, channel.scope, TARE_NONE, rank, channel.id},
                        .stamp = tare_call_stamp(walker)};
    if (!gather(walker->replay, &note, size))
        return;
    note.key = channel;
    for (uint32_t i = 0; i < size; i++)
        tare_channel_join(walker->replay, &note);
}
