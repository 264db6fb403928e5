// Which operations belong together. Those that do have the same channel, and pair up in the order in which
// they come to it: the first send with the first receive that was posted, the first collective of one member
// with the first of the others.
#pragma once

#include "trace/definitions.h"
#include "trace/stream.h"

enum tare_channel_family {
    TARE_UNPAIRED,
    TARE_MESSAGES, // `id` is the tag
    TARE_COLLECTIVES,
    TARE_TEAMS,
    TARE_BARRIERS,
    TARE_LOCKS, // `id` is the lock and, in its low half, the turn
    TARE_THREAD_STARTS,
    TARE_THREAD_ENDS,
    TARE_SIGNALS,
    TARE_FAMILY_COUNT
};

// `from` and `to` are ranks of the whole run; TARE_NONE if the operation names none that exists.
struct tare_channel {
    uint32_t family, scope, from, to;
    uint64_t id;
};

// Of an operation of `rank`. That of a receive that is posted has TARE_NONE for what it leaves open.
struct tare_channel tare_channel_of(const struct tare_definitions *definitions, uint32_t rank,
                                    const struct tare_operation *operation);

// For a GHashTable whose keys start with a channel.
static inline guint tare_hash_channel(const void *channel) {
    const struct tare_channel *key = channel;
    uint64_t hash = ((uint64_t)key->scope << 8 | key->family) * 0x9e3779b97f4a7c15u;
    hash = (hash + ((uint64_t)key->from << 32 | key->to)) * 0xc2b2ae3d27d4eb4fu;
    return (guint)((hash + key->id) * 0x9e3779b97f4a7c15u >> 32);
}

static inline gboolean tare_is_same_channel(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct tare_channel)) == 0;
}

static inline bool tare_is_collective(uint8_t kind) {
    return kind == TARE_COLLECTIVE_END || kind == TARE_WINDOW_COLLECTIVE_END ||
           kind == TARE_COLLECTIVE_REQUEST || kind == TARE_COLLECTIVE_COMPLETE;
}

// Where the operation's peer or root stands among the members of its scope. TARE_NONE if it names no rank.
uint32_t tare_place_of_peer(const struct tare_definitions *definitions, uint32_t rank,
                            const struct tare_operation *operation);
// The same as a rank of the whole run.
uint32_t tare_rank_of_peer(const struct tare_definitions *definitions, uint32_t rank,
                           const struct tare_operation *operation);
