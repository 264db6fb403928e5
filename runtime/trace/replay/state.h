// What the parts of the replay share.
#pragma once

#include "trace/replay/receives.h"
#include "trace/replay/replay.h"

// The replay's one table has the keys of channels. These are its further families.
enum {
    CLAIMS = TARE_FAMILY_COUNT, // the last that is a queue: of a message for the request that claimed it
    REQUESTS,
    MEMBERS,
    GATHERINGS,
    LOCK_TURNS,
    FAILURES,
    // What a process can be asked about.
    RECEIVES,
    POSTS,
    WRITES,
    RELEASES,
};

// One dependency of one synchronisation point. It goes stale if the point ends without it.
struct waiter {
    uint32_t walker, dependency;
    uint64_t sync;
};

// Of some workers: the notes that they have exchanged, and which of them is the first to give up.
struct wave {
    uint64_t sent, received, order, worker;
};

// What locations tell each other, within a worker or between two.
struct note {
    enum note_type { STAMP, TAKER, QUERY, ANSWER, GATHER, SCATTER, WAVE_UP, WAVE_DOWN } type;
    uint32_t rank; // that it is for
    struct tare_channel key;
    struct waiter waiter;
    struct tare_stamp stamp;
    union {
        struct tare_stamp root;      // of a collective
        struct tare_receive receive; // that a taker, a query or an answer is about
        struct wave wave;
    };
};

struct entry {
    struct entry *next;
    union {
        struct note note; // in the queue of a channel
        struct {
            struct tare_channel key;
            uint64_t value[14];
        };
    };
};

struct table {
    struct entry **buckets, *spare;
    size_t size, count; // of buckets, a power of 2; of entries
};

struct process {
    GQueue active; // its walkers that have been scheduled and have not ended
    GSequence *queries;
    struct memory *history; // a ring
    uint64_t history_count;
    struct tare_receives receives;
    struct walker *last_poster;
    uint32_t last_message;
    uint64_t latest_send; // among the messages that it has received
};

struct request {
    struct tare_operation operation;
    uint64_t number; // of a send, that of its stamp; of a collective, its place in the series
};

struct walker {
    struct tare_replay_location *location;
    struct replay *replay;
    struct process *process;
    GList link;
    struct tare_lookahead input;
    struct tare_follower follower;
    uint64_t position; // raw; it will enter no call before this
    uint64_t last_time, since_raw, since_time;
    uint64_t polling_since; // raw; 0 if no poll has failed since its last dependency
    uint64_t sync;          // counts the synchronisation points
    uint32_t sync_length;   // in events; 0 if it is in none
    struct tare_dependency *dependencies;
    uint32_t dependency_count, dependency_capacity, missing;
    bool is_blocked, is_sending;
    bool is_half_traced; // its last event said so
    struct request send;
    struct tare_stamp fork, collective; // known while they are under way
    GSList *teams;                      // their scopes, innermost first
};

struct replay {
    const struct tare_team *team;
    const struct tare_definitions *definitions;
    const struct tare_replay_client *client;
    uint8_t timings[TARE_OPERATION_END];
    double ticks_per_second;
    uint64_t long_call; // in ticks: a send that took less did not wait
    struct walker *walkers, **runnable, *lowest;
    struct process *processes;
    uint32_t walker_count, runnable_count, process_count, failing_families;
    struct table table;
    GHashTable *processes_by_rank, *outboxes;
    struct tare_replay_totals totals;
    // For exchange.c.
    struct wave own, children, last_wave;
    uint32_t reports; // in this wave: of the children, and then its own
    int64_t last_arrival;
    bool is_done;
};

static inline uint64_t tare_waiting_since(const struct walker *walker) {
    return walker->polling_since ? walker->polling_since : walker->since_raw;
}

// replay.c
struct waiter tare_add_dependency(struct walker *walker, enum tare_dependency_kind kind,
                                  const struct tare_operation *operation);
// The dependency gets a stamp or an answer. NULL if the waiter is stale.
struct tare_dependency *tare_meet_dependency(struct replay *replay, struct waiter waiter);
// When all wait, the walker with the lowest order gives up. Sets `lowest`; UINT64_MAX if all have ended.
uint64_t tare_lowest_order(struct replay *replay);
void tare_give_up(struct walker *walker);

// table.c
// What is kept under this key; zeroed at first. NULL if there is nothing and `size` is 0.
void *tare_table_at(struct table *table, struct tare_channel key, size_t size);
// Returns the value, which holds until the table is next changed; NULL if there is none.
void *tare_table_remove(struct table *table, struct tare_channel key);
// For lists outside the table.
struct entry *tare_new_entry(struct table *table);
void tare_drop_entry(struct table *table, struct entry **link);

// channels.c
// Counts the messages that nobody took, and frees the table.
void tare_close_channels(struct replay *replay);
// For a STAMP or a TAKER.
void tare_channel_join(struct replay *replay, const struct note *note);
// Adds a dependency on the next stamp of the receive's channel, or on the one that it has claimed.
void tare_await(struct walker *walker, enum tare_dependency_kind kind, const struct tare_operation *operation,
                const struct tare_receive *receive);
void tare_channel_claim(void *replay, struct tare_receive *receive);
// A walker has given up on this channel.
void tare_channel_fail(struct replay *replay, struct tare_channel key);

// dependencies.c
struct tare_stamp tare_call_stamp(const struct walker *walker);
// Tells others what this operation lets them do.
void tare_announce(struct walker *walker, const struct tare_event *event);
// Adds what the operation had to wait for.
void tare_require(struct walker *walker, const struct tare_operation *operation);
void tare_require_receiver(struct walker *walker, const struct request *send);

// collectives.c
// TARE_NONE if the walker's rank is no member.
uint32_t tare_member_index(struct walker *walker, uint32_t scope);
uint64_t tare_join_collective(struct walker *walker, const struct tare_operation *operation,
                              struct tare_stamp arrival);
void tare_await_collective(struct walker *walker, const struct tare_operation *operation, uint64_t sequence);
void tare_pass_collective(struct replay *replay, const struct note *note);
void tare_classify_collective(struct walker *walker, struct tare_dependency *dependency,
                              const struct tare_stamp *root);
void tare_await_threads(struct walker *walker, const struct tare_operation *operation);
// Keeps the later `raw` with its place, and each of the other times.
void tare_merge_stamps(struct tare_stamp *into, const struct tare_stamp *other);

// queries.c
void tare_remember(struct process *process, struct tare_channel key, struct tare_stamp stamp);
void tare_remember_post(struct replay *replay, const struct note *message, uint64_t posted);
// `send` may be NULL.
void tare_ask(struct walker *walker, struct waiter waiter, struct tare_channel key,
              const struct request *send);
void tare_take_query(struct replay *replay, const struct note *note);
// Those that the process has got far enough for; if it `must`, at least one.
void tare_answer_queries(struct replay *replay, struct process *process, bool must);
void tare_take_answer(struct replay *replay, const struct note *note);

// exchange.c
void tare_send_note(struct replay *replay, const struct note *note);
// Sends the notes for other workers, and takes theirs. If nothing can run, helps to find out if that is so
// everywhere.
void tare_exchange(struct replay *replay);
