#include "trace/replay/matching.h"

static bool names_a_rank(uint8_t kind) {
    return kind <= TARE_IRECV || kind == TARE_PROBE || kind == TARE_SIGNAL || kind == TARE_AWAIT ||
           tare_is_collective(kind) || (kind >= TARE_PUT && kind <= TARE_ATOMIC) ||
           (kind >= TARE_REMOTE_LOCK_REQUEST && kind <= TARE_REMOTE_LOCK_RELEASE);
}

// Searches the smaller of an intercommunicator's groups.
static bool is_in_first_group(const struct tare_scope *scope, uint32_t rank) {
    const bool searches_first = scope->first_group <= scope->size / 2;
    const uint32_t end = searches_first ? scope->first_group : scope->size;
    for (uint32_t i = searches_first ? 0 : scope->first_group; i < end; i++)
        if (scope->members[i] == rank)
            return searches_first;
    return !searches_first;
}

static uint32_t place_in(const struct tare_scope *scope, uint32_t rank, uint32_t peer) {
    // On an intercommunicator the peer is in the other group.
    if (scope->first_group < scope->size && is_in_first_group(scope, rank))
        return peer < scope->size - scope->first_group ? scope->first_group + peer : TARE_NONE;
    return peer < scope->first_group ? peer : TARE_NONE;
}

uint32_t tare_place_of_peer(const struct tare_definitions *definitions, uint32_t rank,
                            const struct tare_operation *operation) {
    const struct tare_scope *scope = tare_scope_members(definitions, operation->scope);
    const bool has_place = scope && scope->kind == TARE_SCOPE_COMMUNICATOR && names_a_rank(operation->kind);
    return has_place ? place_in(scope, rank, operation->peer) : TARE_NONE;
}

uint32_t tare_rank_of_peer(const struct tare_definitions *definitions, uint32_t rank,
                           const struct tare_operation *operation) {
    if ((operation->kind == TARE_SIGNAL || operation->kind == TARE_AWAIT) && operation->scope == TARE_NONE)
        return operation->peer == TARE_NONE ? rank : operation->peer;
    const bool has_peer = operation->peer != TARE_NONE && names_a_rank(operation->kind);
    const struct tare_scope *scope = has_peer ? tare_scope_members(definitions, operation->scope) : NULL;
    if (scope && (scope->kind == TARE_SCOPE_SELF || scope->kind == TARE_SCOPE_TEAM))
        return rank;
    const uint32_t place = scope ? place_in(scope, rank, operation->peer) : TARE_NONE;
    return place == TARE_NONE ? TARE_NONE : scope->members[place];
}

struct tare_channel tare_channel_of(const struct tare_definitions *definitions, uint32_t rank,
                                    const struct tare_operation *operation) {
    const uint32_t scope = operation->scope, peer = tare_rank_of_peer(definitions, rank, operation);
    const uint64_t lock = (uint64_t)operation->peer << 32;
    switch (operation->kind) {
    case TARE_SEND:
    case TARE_ISEND:
        return (struct tare_channel){TARE_MESSAGES, scope, rank, peer, operation->tag};
    case TARE_IRECV_REQUEST:
    case TARE_RECV:
    case TARE_IRECV:
        return (struct tare_channel){TARE_MESSAGES, scope, peer, rank, operation->tag};
    case TARE_PROBE:
        return (struct tare_channel){TARE_MESSAGES, scope, peer, rank, operation->id};
    case TARE_COLLECTIVE_END:
    case TARE_WINDOW_COLLECTIVE_END:
    case TARE_COLLECTIVE_REQUEST:
        return (struct tare_channel){.family = TARE_COLLECTIVES, scope};
    case TARE_TEAM_BEGIN:
    case TARE_TEAM_END:
        return (struct tare_channel){TARE_TEAMS, scope, rank, rank, 0};
    case TARE_THREAD_BARRIER:
        return (struct tare_channel){TARE_BARRIERS, scope, rank, rank, operation->id};
    case TARE_LOCK_RELEASE:
        return (struct tare_channel){TARE_LOCKS, operation->detail, rank, rank, lock | operation->tag};
    case TARE_LOCK_ACQUIRE:
        return (struct tare_channel){TARE_LOCKS, operation->detail, rank, rank, lock | (operation->tag - 1)};
    case TARE_THREAD_CREATE:
    case TARE_THREAD_BEGIN:
        return (struct tare_channel){TARE_THREAD_STARTS, 0, rank, rank, operation->id};
    case TARE_THREAD_END:
    case TARE_THREAD_WAIT:
        return (struct tare_channel){TARE_THREAD_ENDS, 0, rank, rank, operation->id};
    case TARE_SIGNAL:
        return (struct tare_channel){TARE_SIGNALS, scope, rank, peer, operation->id};
    case TARE_AWAIT:
        return (struct tare_channel){TARE_SIGNALS, scope, peer, rank, operation->id};
    default:
        return (struct tare_channel){.family = TARE_UNPAIRED};
    }
}
