// What the parts of the replay share.
#ifndef TARE_TRACE_REPLAY_STATE_H
#define TARE_TRACE_REPLAY_STATE_H

#include "trace/replay/receives.h"
#include "trace/replay/replay.h"

// The replay's one table has the keys of channels. These are its further families.
enum {
    CLAIMS =
        TARE_FAMILY_COUNT, // the last of the channels: where a message waits for the request that claimed it
    // What a process remembers.
    REQUESTS,
    SEQUENCES,
    MEMBERS,
    INDEXED_SCOPES,
    GATHERINGS,
    BARRIER_STATES,
    LOCK_TURNS,
    FAILURES,
    // What it can be asked about.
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

enum note_type { STAMP, QUERY, ANSWER, GATHER, SCATTER };

// What locations tell each other, within a worker or between two.
struct note {
    enum note_type type;
    uint32_t rank; // that it is for
    struct tare_channel key;
    struct waiter waiter;
    struct tare_stamp stamp;
    union {
        struct tare_stamp root;      // of a collective
        struct tare_receive receive; // that waits in a channel, or that an answer is about
        struct {
            uint64_t since; // raw: the start of the call
            uint32_t tag;
        } send; // that a query is about
    };
};

struct process {
    GQueue active; // its walkers that have been scheduled and have not ended
    GSequence *queries;
    GArray *history;
    uint64_t history_count;
    struct tare_receives receives;
    struct walker *last_poster;
    uint32_t last_message;
    uint64_t latest_send; // among the messages that it has received
};

enum { DEEPEST_TEAMS = 32 };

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
    bool blocked, in_sync, has_next;
    struct tare_event next;
    struct tare_event *batch;
    struct tare_dependency *dependencies;
    struct tare_channel *channels; // of each dependency
    uint32_t batch_count, batch_capacity, dependency_count, dependency_capacity;
    uint64_t sync; // counts them
    uint32_t missing;
    bool is_sending;
    struct request send;
    struct tare_stamp fork, collective; // known while they are under way
    uint32_t team_count, teams[DEEPEST_TEAMS];
};

struct replay {
    const struct tare_team *team;
    const struct tare_definitions *definitions;
    const struct tare_replay_client *client;
    uint8_t timings[TARE_OPERATION_END];
    double ticks_per_second;
    uint64_t long_call; // in ticks: a send that took less did not wait
    struct walker *walkers;
    uint32_t walker_count;
    GHashTable *processes; // by rank
    GHashTable *table;
    struct item *spare_items;
    struct process *process_list;
    struct walker **runnable;
    uint32_t process_count, runnable_count;
    uint32_t failing_families;
    struct exchange *exchange;
    struct tare_replay_totals totals;
};

static inline uint64_t tare_waiting_since(const struct walker *walker) {
    return walker->polling_since ? walker->polling_since : walker->since_raw;
}

// channels.c
void tare_table_open(struct replay *replay);
void tare_table_close(struct replay *replay);
// What is kept under this key; zeroed at first. NULL if there is nothing and `size` is 0.
void *tare_table_at(struct replay *replay, struct tare_channel key, size_t size);
void tare_table_remove(struct replay *replay, struct tare_channel key);
void tare_channel_put(struct replay *replay, const struct note *note);
// `posted` is when a receive was.
void tare_channel_take(struct walker *walker, struct tare_channel key, struct waiter waiter, uint64_t posted);
// For tare_receives; the context is the replay.
void tare_channel_claim(void *context, struct tare_receive *receive);
struct tare_channel tare_claimed_channel(const struct tare_receive *receive);
// The walker has given up on this channel.
void tare_channel_fail(struct replay *replay, struct tare_channel key);

// replay.c
void tare_send_note(struct replay *replay, const struct note *note);
struct waiter tare_add_dependency(struct walker *walker, enum tare_dependency_kind kind,
                                  const struct tare_operation *operation);
// NULL if the waiter is stale.
struct walker *tare_waiting_walker(struct replay *replay, struct waiter waiter);
void tare_dependency_is_met(struct walker *walker);

// dependencies.c
struct tare_stamp tare_call_stamp(const struct walker *walker);
// Tells others what this operation lets them do.
void tare_announce(struct walker *walker, const struct tare_event *event);
// Adds what the operation had to wait for.
void tare_require(struct walker *walker, const struct tare_operation *operation);
void tare_require_receiver(struct walker *walker, const struct request *send);
void tare_take_stamp(struct walker *walker, uint32_t dependency, const struct note *note);

// collectives.c
uint32_t tare_member_index(struct replay *replay, uint32_t scope, uint32_t rank);
uint64_t tare_join_collective(struct walker *walker, const struct tare_operation *operation,
                              struct tare_stamp stamp);
void tare_await_collective(struct walker *walker, const struct tare_operation *operation, uint64_t sequence);
void tare_pass_collective(struct replay *replay, const struct note *note);
void tare_classify_collective(struct walker *walker, struct tare_dependency *dependency,
                              const struct note *note);
void tare_await_threads(struct walker *walker, const struct tare_operation *operation);
// Keeps the later `raw` with its place, and each of the other times.
void tare_merge_stamps(struct tare_stamp *into, const struct tare_stamp *other);

// queries.c
void tare_remember(struct walker *walker, struct tare_channel key);
void tare_remember_post(struct replay *replay, const struct note *message, uint64_t posted);
// `send` may be NULL.
void tare_ask(struct walker *walker, struct waiter waiter, struct tare_channel key,
              const struct request *send);
void tare_take_query(struct replay *replay, const struct note *note);
void tare_answer_first_query(struct replay *replay, struct process *process);
void tare_answer_queries(struct replay *replay, struct process *process);
void tare_take_answer(struct replay *replay, const struct note *note);

// exchange.c
enum verdict { GO_ON, GIVE_UP_EARLIEST, DONE };
struct exchange *tare_exchange_new(const struct tare_team *team);
void tare_exchange_free(struct exchange *exchange);
void tare_exchange_post(struct exchange *exchange, uint32_t worker, const struct note *note);
// Sends what was posted, and passes on what has come.
void tare_exchange_progress(struct exchange *exchange, struct replay *replay);
// For a worker with nothing to run. `earliest` is its earliest blocked walker's position, or UINT64_MAX.
enum verdict tare_exchange_idle(struct exchange *exchange, uint64_t earliest);

#endif
