// MPI gives a message to the first receive that was posted for it, whichever is completed first. But only the
// completion says which message a receive got. So before a receive takes one from its channel, the earlier
// receives that will complete on that channel claim theirs.
#pragma once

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
    uint32_t open_locations;                                    // they share the memory for reading ahead
    void (*claim)(void *context, struct tare_receive *receive); // its channel's next message is its
    void *context;

    GQueue pending;        // in the order of posting
    GHashTable *overtaken; // by request: those that have claimed a message, or whose end is out of sight
};

void tare_receives_clear(struct tare_receives *receives);
// Takes an IRECV_REQUEST, IRECV, CANCELLED, RECV or PROBE. A request that ends gets back what it was posted
// with. Unless `receive` is then claimed, the next message of the channel is its.
void tare_match_receive(struct tare_receives *receives, struct tare_lookahead *input, uint8_t kind,
                        struct tare_receive *receive);
