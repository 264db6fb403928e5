// Walks the locations of a run in causal order, and shows a client what each call had to wait for.
// It runs in one process, or on several workers, of which `rank % size` has each rank's locations.
//
// Events have two times. `raw_time` is what was measured, and tells who waited for whom. `time` is the
// client's: at each synchronisation point the client says when it ends, and all later events of the location
// move by as much. The replay always ends. If all locations wait, the earliest goes on without its partners.
#pragma once

#include "trace/replay/follower.h"
#include "trace/replay/matching.h"
#include "trace/team.h"

// A moment on one location, such as the start of a send.
struct tare_stamp {
    uint64_t raw, time;
    uint64_t after; // on the client's clock: what depends on this moment comes later
    uint32_t rank, thread, context;
    uint32_t known : 1;    // else there is no such moment
    uint32_t message : 31; // tells apart the sends of a rank that may wait for their receivers; else 0
};

enum tare_dependency_kind {
    TARE_ON_MESSAGE,
    TARE_ON_RECEIVER,    // a send that went on until its receiver turned to it
    TARE_ON_BARRIER,     // for these three, `raw` and `time` are each the latest of all members
    TARE_ON_ALL_TO_ALL,  //
    TARE_ON_LAST_SENDER, //
    TARE_ON_ROOT,
    TARE_ON_NEIGHBOUR,
    TARE_ON_LOCK,
    TARE_ON_START,  // of a thread or of its part in a team
    TARE_ON_SIGNAL, // the end of a thread, a value in memory, or the like
};

struct tare_dependency {
    enum tare_dependency_kind kind;
    bool binding;      // the partner is known, and the call could not have ended without it
    bool out_of_order; // the rank had already taken a message that was sent later
    struct tare_operation operation;
    struct tare_channel channel; // where it waits; TARE_UNPAIRED if it asks its partner
    struct tare_stamp partner;
    uint64_t posted; // raw: when a send's receive was posted, if that was during the call
};

// A synchronisation point: the part of a call in which it may have waited.
struct tare_sync {
    struct tare_stamp since;
    uint64_t raw, time; // its end; `time` as if nothing changed
    const struct tare_dependency *dependencies;
    uint32_t count;
};

// The caller sets `rank`, `thread` and `data`. The client may keep `context` up to date, for the stamps.
struct tare_replay_location {
    uint32_t rank, thread, context;
    void *data;
    uint64_t shift;                       // what is added to the stream's `time` of the event that is shown
    const struct tare_follower *follower; // has the call stack, unless the client takes steps
    struct walker *walker;
};

// All but the first two may be NULL.
struct tare_replay_client {
    // Locations are opened as late as possible.
    struct tare_stream *(*open)(struct tare_replay_location *location);
    void (*event)(struct tare_replay_location *location, const struct tare_event *event);
    // Called if any dependency is binding. Returns when the point ends; the replay keeps that causal.
    uint64_t (*sync)(struct tare_replay_location *location, const struct tare_sync *sync);
    void (*close)(struct tare_replay_location *location);
    // For streams that are known to nest: takes most enters and leaves instead of `event`.
    void (*steps)(struct tare_replay_location *location, const struct tare_step *steps, uint32_t count);
    // As a tare_misnesting_sink.
    void (*misnested)(struct tare_replay_location *location, uint32_t left, uint32_t open);
    bool within_ranks; // operations between ranks are shown, but not matched
};

// Of this worker's locations.
struct tare_replay_totals {
    uint64_t messages, unmatched_receives, unmatched_sends, other_unmatched;
    uint64_t clamps; // synchronisation points that would have ended before their partner's moment
};

// `locations` are this worker's, by rank and then thread.
struct tare_replay_totals tare_replay(const struct tare_team *team,
                                      const struct tare_definitions *definitions, double ticks_per_second,
                                      struct tare_replay_location *locations, uint32_t count,
                                      const struct tare_replay_client *client);

// While the client is shown an event: on its clock, that event and all later ones come this much earlier.
void tare_replay_skip(struct tare_replay_location *location, uint64_t ticks);
