// Walks the locations of a run in causal order, and shows a client what each call had to wait for.
// It runs in one process, or on a team in which worker `rank % size` has each rank's locations.
//
// Events have two times. `raw_time` is what was measured, and tells who waited for whom. `time` is the
// client's: at each meeting the client says when it ends, and all later events of the location move by as
// much. The replay always ends. If all locations wait, the earliest goes on without its partners.
#ifndef TARE_TRACE_REPLAY_REPLAY_H
#define TARE_TRACE_REPLAY_REPLAY_H

#include "trace/stream.h"
#include "trace/team.h"

// A moment on one location, such as the start of a send.
struct tare_stamp {
    uint64_t raw, time;
    uint64_t after; // on the client's clock: what depends on this moment comes later
    uint32_t rank, thread, context;
    uint32_t known; // else there is no such moment
};

enum tare_need_kind {
    TARE_NEED_MESSAGE,
    TARE_NEED_RECEIVER,    // a send that went on until its receiver came
    TARE_NEED_BARRIER,     // for these three, `raw` and `time` are each the latest of all members
    TARE_NEED_ALL_TO_ALL,  //
    TARE_NEED_LAST_SENDER, //
    TARE_NEED_ROOT,
    TARE_NEED_LOCK,
    TARE_NEED_START,  // of a thread or of its part in a team
    TARE_NEED_SIGNAL, // the end of a thread, a value in memory, or the like
};

struct tare_need {
    enum tare_need_kind kind;
    bool binding;      // the partner is known, and the call could not have ended without it
    bool out_of_order; // the rank had already taken a message that was sent later
    struct tare_operation operation;
    struct tare_stamp partner;
};

// The part of a call in which it may have waited.
struct tare_meeting {
    struct tare_stamp since;
    uint64_t raw, time; // its end; `time` as if nothing changed
    const struct tare_need *needs;
    uint32_t need_count;
};

// The caller sets `rank`, `thread` and `data`. The client may keep `context` up to date, for the stamps.
struct tare_replay_location {
    uint32_t rank, thread, context;
    void *data;
    struct walker *walker;
};

struct tare_replay_client {
    // Locations are opened as late as possible.
    struct tare_stream *(*open)(struct tare_replay_location *location);
    void (*event)(struct tare_replay_location *location, const struct tare_event *event);
    // Called if any need is binding. Returns when the meeting ends; the replay keeps that causal.
    uint64_t (*meet)(struct tare_replay_location *location, const struct tare_meeting *meeting);
    void (*close)(struct tare_replay_location *location);
    // May be NULL, and then `event` gets these too.
    void (*steps)(struct tare_replay_location *location, const struct tare_step *steps, uint32_t count);
};

// Of this worker's locations.
struct tare_replay_totals {
    uint64_t messages, unmatched_receives, unmatched_sends, other_unmatched;
    uint64_t clamps; // meetings that would have ended before their partner's moment
};

// `locations` are this worker's, by rank and then thread.
struct tare_replay_totals tare_replay(const struct tare_team *team,
                                      const struct tare_definitions *definitions, double ticks_per_second,
                                      struct tare_replay_location *locations, uint32_t count,
                                      const struct tare_replay_client *client);

// While the client is shown an event: on its clock, that event and all later ones come this much earlier.
void tare_replay_skip(struct tare_replay_location *location, uint64_t ticks);

// The rank in the whole run of the operation's peer, as `rank` sees it. TARE_NONE if it has none.
uint32_t tare_replay_peer(struct tare_replay_location *location, const struct tare_operation *operation);

#endif
