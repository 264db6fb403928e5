// MPI gives a message to the first receive that was posted for it, whichever is completed first. But only the
// completion says which message a receive got. So before a receive takes one from its channel, the earlier
// receives that will complete on that channel claim theirs.
#ifndef TARE_TRACE_REPLAY_RECEIVES_H
#define TARE_TRACE_REPLAY_RECEIVES_H

#include "trace/replay/lookahead.h"
#include "trace/replay/matching.h"

struct tare_receive {
    uint64_t request;
    uint64_t posted; // a time, or whatever else the caller wants back at its completion
    struct tare_channel channel;
    bool is_claimed;
};

// The pending receives of one rank. The caller sets the first group of members, and zeroes the rest.
struct tare_receives {
    const struct tare_definitions *definitions;
    uint32_t rank;
    uint32_t open_locations; // they share the memory for reading ahead
    void (*claim)(void *context,
                  struct tare_receive *receive); // the next message of its channel is its
    void *context;

    GArray *pending; // from `first` on, in the order of posting
    uint32_t first;
    GHashTable *overtaken; // by request: those that have claimed a message, or whose end is out of sight
};

static inline bool tare_has_pending_receives(const struct tare_receives *receives) {
    return receives->pending &&
           (receives->first < receives->pending->len || g_hash_table_size(receives->overtaken));
}

void tare_receives_clear(struct tare_receives *receives);
void tare_post_receive(struct tare_receives *receives, struct tare_receive receive);
void tare_cancel_receive(struct tare_receives *receives, uint64_t request);
// All pending receives that will complete on this channel claim their messages, as a RECV or a PROBE needs.
void tare_claim_messages(struct tare_receives *receives, struct tare_lookahead *lookahead,
                         struct tare_channel channel);
// For an IRECV. Unless the result is claimed, the next message of the channel is its.
struct tare_receive tare_complete_receive(struct tare_receives *receives, struct tare_lookahead *lookahead,
                                          struct tare_channel channel, uint64_t request);

#endif
