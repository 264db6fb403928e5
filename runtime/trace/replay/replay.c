// Gives each location turns, the earliest first, so that none runs far ahead and the queues stay short.
#include "trace/replay/state.h"

#include <otf2/otf2.h>

enum { OPERATIONS_PER_TURN = 32, LONGEST_SYNC = 1 << 20 };
static const double long_call_seconds = 5e-6;

enum timing { EARLY, LATE, IGNORED };
static const uint8_t timings[TARE_OPERATION_END] = {
#define X(identifier, record, fields, timing) [TARE_##identifier] = (timing),
    TARE_OPERATIONS(X)
#undef X
#define X(identifier, name, timing) [TARE_##identifier] = (timing),
        TARE_OWN_OPERATIONS(X)
#undef X
};

// A binary heap of walkers by position.
static void schedule(struct walker *walker) {
    struct replay *replay = walker->replay;
    uint32_t at = replay->runnable_count++;
    walker->is_blocked = false;
    for (; at && replay->runnable[(at - 1) / 2]->position > walker->position; at = (at - 1) / 2)
        replay->runnable[at] = replay->runnable[(at - 1) / 2];
    replay->runnable[at] = walker;
}

static struct walker *take_earliest(struct replay *replay) {
    struct walker **heap = replay->runnable, *earliest = heap[0], *last = heap[--replay->runnable_count];
    uint32_t at = 0;
    for (uint32_t child; (child = 2 * at + 1) < replay->runnable_count; at = child) {
        child += child + 1 < replay->runnable_count && heap[child + 1]->position < heap[child]->position;
        if (heap[child]->position >= last->position)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return earliest;
}

struct waiter tare_add_dependency(struct walker *walker, enum tare_dependency_kind kind,
                                  const struct tare_operation *operation) {
    const uint32_t index = walker->dependency_count++;
    if (index == walker->dependency_capacity)
        walker->dependencies = g_renew(struct tare_dependency, walker->dependencies,
                                       walker->dependency_capacity = 2 * index + 4);
    walker->dependencies[index] = (struct tare_dependency){.kind = kind, .operation = *operation};
    return (struct waiter){(uint32_t)(walker - walker->replay->walkers), index, walker->sync};
}

struct tare_dependency *tare_meet_dependency(struct replay *replay, struct waiter waiter) {
    struct walker *walker = &replay->walkers[waiter.walker];
    if (walker->sync != waiter.sync)
        return NULL;
    if (--walker->missing == 0 && walker->is_blocked)
        schedule(walker);
    return &walker->dependencies[waiter.dependency];
}

// Shows the first event, and goes on to the next.
static inline __attribute__((always_inline)) void emit(struct walker *walker) {
    struct tare_event *event = &walker->input.first->event;
    if (event->kind == TARE_EVENT_SKIP) // its time is that of all locations
        walker->location->shift = MAX(event->time, walker->last_time + 1) - event->time;
    walker->last_time = event->time += walker->location->shift;
    walker->is_half_traced = event->kind == TARE_EVENT_OPERATION && event->operation.kind == TARE_HALF_TRACED;
    if (event->kind <= TARE_EVENT_BRACKET || event->kind == TARE_EVENT_START ||
        event->kind == TARE_EVENT_SKIP) {
        walker->since_raw = event->raw_time;
        walker->since_time = event->time;
    }
    if (walker->location->follower)
        tare_follow(&walker->follower, event);
    else
        walker->replay->client->event(walker->location, event);
    if (event->kind == TARE_EVENT_OPERATION && walker->replay->timings[event->operation.kind] != IGNORED)
        tare_announce(walker, event);
    tare_drop_first(&walker->input);
}

void tare_replay_skip(struct tare_replay_location *location, uint64_t ticks) {
    struct walker *walker = location->walker;
    location->shift -= ticks;
    walker->last_time -= ticks;
    walker->since_time = MIN(walker->since_time, walker->last_time);
}

static void count_dependency(struct walker *walker, struct tare_dependency *dependency) {
    struct tare_replay_totals *totals = &walker->replay->totals;
    if (dependency->kind != TARE_ON_MESSAGE || dependency->operation.kind == TARE_PROBE) {
        totals->other_unmatched += dependency->channel.family != TARE_UNPAIRED && !dependency->partner.known;
    } else if (!dependency->partner.known) {
        totals->unmatched_receives++;
    } else {
        totals->messages++;
        dependency->out_of_order = dependency->partner.raw < walker->process->latest_send;
        walker->process->latest_send = MAX(walker->process->latest_send, dependency->partner.raw);
    }
}

static void end_sync(struct walker *walker) {
    const struct tare_event *first = &walker->input.first->event;
    const struct tare_sync sync = {tare_call_stamp(walker), first->raw_time,
                                   first->time + walker->location->shift, walker->dependencies,
                                   walker->dependency_count};
    uint64_t causal = 0;
    for (uint32_t i = 0; i < sync.count; i++) {
        count_dependency(walker, &walker->dependencies[i]);
        if (sync.dependencies[i].binding)
            causal = MAX(causal, sync.dependencies[i].partner.after + 1);
    }
    if (causal && walker->replay->client->sync) {
        const uint64_t wanted = walker->replay->client->sync(walker->location, &sync),
                       earliest = first->kind == TARE_EVENT_START ? 0 : walker->last_time + 1;
        walker->replay->totals.clamps += wanted + walker->replay->long_call / 10 < causal; // less is rounding
        walker->location->shift = MAX(MAX(wanted, causal), earliest) - first->time;
    }
    walker->sync++;
    walker->polling_since = sync.count ? 0 : walker->polling_since;
    walker->dependency_count = walker->missing = 0;
    for (; walker->sync_length; walker->sync_length--)
        emit(walker);
}

// OpenMP's barriers have no record but their region.
static bool ends_team_barrier(const struct walker *walker, const struct tare_event *event) {
    if (!walker->teams || event->kind != TARE_EVENT_LEAVE || walker->is_half_traced)
        return false;
    const struct tare_region *region = tare_region(walker->replay->definitions, event->region);
    return region->kind == TARE_REGION_OPENMP &&
           (region->role == OTF2_REGION_ROLE_BARRIER || region->role == OTF2_REGION_ROLE_IMPLICIT_BARRIER);
}

static bool is_late(const struct walker *walker, const struct tare_event *event) {
    return event->kind == TARE_EVENT_OPERATION && walker->replay->timings[event->operation.kind] == LATE;
}

// A call may complete many things at once, and none of their times is known before all partners are.
static void start_sync(struct walker *walker) {
    struct tare_held_event *held = walker->input.first;
    walker->position = held->event.raw_time;
    if (held->event.kind == TARE_EVENT_START) {
        walker->sync_length++;
        held = tare_peek(&walker->input, held);
    }
    for (; held && is_late(walker, &held->event) && walker->sync_length < LONGEST_SYNC;
         walker->sync_length++) {
        tare_require(walker, &held->event.operation);
        held = tare_peek(&walker->input, held);
    }
    if (walker->is_sending)
        tare_require_receiver(walker, &walker->send);
    walker->is_sending = false;
    if (held && ends_team_barrier(walker, &held->event)) {
        const uint32_t scope = GPOINTER_TO_UINT(walker->teams->data);
        const struct tare_scope *team = tare_scope_members(walker->replay->definitions, scope);
        tare_await_threads(walker, &(struct tare_operation){TARE_THREAD_BARRIER, .scope = scope,
                                                            .peer = team ? team->size : 0});
    }
    walker->sync_length += held && held->event.kind == TARE_EVENT_LEAVE;
}

static void activate(struct walker *walker, uint64_t position) {
    walker->position = position;
    walker->link.data = walker;
    g_queue_push_tail_link(&walker->process->active, &walker->link);
    schedule(walker);
}

static void show_event(void *context, const struct tare_event *event) {
    const struct walker *walker = context;
    walker->replay->client->event(walker->location, event);
}

static void show_misnesting(void *context, uint32_t left, uint32_t open) {
    const struct walker *walker = context;
    if (walker->replay->client->misnested)
        walker->replay->client->misnested(walker->location, left, open);
}

// Threads are numbered in the order of their creation, so each needs a turn only after the one before it.
static void open_walker(struct walker *walker) {
    struct replay *replay = walker->replay;
    walker->input.stream = replay->client->open(walker->location);
    walker->input.counter_count = replay->definitions->counters->len;
    if (!replay->client->steps) {
        walker->follower =
            (struct tare_follower){.sink = show_event, .misnested = show_misnesting, .context = walker};
        tare_follower_start(&walker->follower, walker->input.stream);
        walker->location->follower = &walker->follower;
    }
    const struct tare_held_event *first = tare_peek(&walker->input, NULL);
    if (first) {
        walker->position = walker->since_raw = first->event.raw_time;
        walker->last_time = walker->since_time = first->event.time;
    }
    if (walker + 1 < replay->walkers + replay->walker_count && walker[1].process == walker->process)
        activate(walker + 1, walker->position);
}

static void close_walker(struct walker *walker) {
    g_queue_unlink(&walker->process->active, &walker->link);
    tare_lookahead_close(&walker->input);
    if (walker->replay->client->close)
        walker->replay->client->close(walker->location);
    if (walker->location->follower)
        tare_follower_clear(&walker->follower);
    g_free(walker->dependencies);
    g_slist_free(walker->teams);
}

static void take_steps(struct walker *walker) {
    struct tare_stream *stream = walker->input.stream;
    struct tare_step steps[TARE_STEP_BATCH];
    for (uint32_t count = TARE_STEP_BATCH;
         count == TARE_STEP_BATCH && (count = stream->next_steps(stream, steps));) {
        for (uint32_t i = 0; walker->location->shift && i < count; i++)
            steps[i].time += walker->location->shift;
        walker->since_raw = steps[count - 1].raw_time;
        walker->since_time = walker->last_time = steps[count - 1].time;
        walker->replay->client->steps(walker->location, steps, count);
    }
}

// The threads of a rank share its channels, so they must come to them in the order of time.
static bool is_ahead_of_its_threads(const struct walker *walker, const struct tare_event *event) {
    const struct replay *replay = walker->replay;
    return walker->process->active.length > 1 && event->kind == TARE_EVENT_OPERATION &&
           event->operation.kind <= TARE_COLLECTIVE_REQUEST &&
           replay->timings[event->operation.kind] != IGNORED && replay->runnable_count &&
           replay->runnable[0]->position < walker->since_raw;
}

static void take_turn(struct walker *walker) {
    if (!walker->input.stream)
        open_walker(walker);
    const bool has_steps = walker->input.stream->next_steps && walker->replay->client->steps;
    if (walker->sync_length)
        end_sync(walker);
    for (uint32_t operations = 0; operations < OPERATIONS_PER_TURN;) {
        if (has_steps && !walker->input.first && !walker->is_sending && !walker->teams)
            take_steps(walker);
        if (!tare_peek(&walker->input, NULL)) {
            close_walker(walker);
            return;
        }
        const struct tare_event *event = &walker->input.first->event;
        if (is_ahead_of_its_threads(walker, event))
            break;
        if (is_late(walker, event) || event->kind == TARE_EVENT_START || ends_team_barrier(walker, event) ||
            (event->kind == TARE_EVENT_LEAVE && walker->is_sending)) {
            operations++;
            start_sync(walker);
            if ((walker->is_blocked = walker->missing > 0))
                return;
            end_sync(walker);
        } else {
            operations += event->kind == TARE_EVENT_OPERATION;
            emit(walker);
        }
    }
    walker->position = MAX(walker->position, walker->since_raw);
    schedule(walker);
}

// A rank may have left a collective, such as a broadcast, while another was still in an earlier send to it.
// Here the first waits for all members, and the second for the first to get as far as the end of that send.
static bool holds_up_a_query(const struct walker *walker) {
    for (uint32_t i = 0; !g_sequence_is_empty(walker->process->queries) && i < walker->dependency_count; i++)
        if (walker->dependencies[i].channel.family == TARE_COLLECTIVES &&
            !walker->dependencies[i].partner.known)
            return true;
    return false;
}

// An early answer loses less than giving up a partner, and then the earliest goes first.
uint64_t tare_lowest_order(struct replay *replay) {
    const uint64_t end = (uint64_t)1 << 62;
    uint64_t lowest = UINT64_MAX;
    for (uint32_t i = 0; i < replay->process_count; i++) {
        for (const GList *link = replay->processes[i].active.head; link; link = link->next) {
            struct walker *walker = link->data;
            const uint64_t order = MIN(walker->position, end - 1) + (holds_up_a_query(walker) ? 0 : end);
            replay->lowest = order < lowest ? walker : replay->lowest;
            lowest = MIN(lowest, order);
        }
    }
    return lowest;
}

void tare_give_up(struct walker *walker) {
    if (holds_up_a_query(walker)) {
        tare_answer_queries(walker->replay, walker->process, true);
        return;
    }
    for (uint32_t i = 0; i < walker->dependency_count; i++)
        if (walker->dependencies[i].channel.family != TARE_UNPAIRED && !walker->dependencies[i].partner.known)
            tare_channel_fail(walker->replay, walker->dependencies[i].channel);
    walker->sync++;
    schedule(walker);
}

static void add_walker(struct replay *replay, struct walker *walker, struct tare_replay_location *location) {
    const bool is_first = walker == replay->walkers || location->rank != location[-1].rank;
    replay->process_count += is_first;
    struct process *process = &replay->processes[replay->process_count - 1];
    *walker = (struct walker){.location = location, .replay = replay, .process = process};
    location->walker = walker;
    if (!is_first)
        return;
    *process = (struct process){.queries = g_sequence_new(g_free),
                                .receives = {replay->definitions, location->rank, replay->walker_count,
                                             tare_channel_claim, .context = replay}};
    g_hash_table_insert(replay->processes_by_rank, GUINT_TO_POINTER(location->rank), process);
    activate(walker, 0);
}

static void clear_process(void *pointer) {
    struct process *process = pointer;
    g_sequence_free(process->queries);
    tare_receives_clear(&process->receives);
    g_free(process->history);
}

struct tare_replay_totals tare_replay(const struct tare_team *team,
                                      const struct tare_definitions *definitions, double ticks_per_second,
                                      struct tare_replay_location *locations, uint32_t count,
                                      const struct tare_replay_client *client) {
    g_autofree struct walker *walkers = g_new(struct walker, count),
                             **runnable = g_new(struct walker *, count + 1);
    g_autofree struct process *processes = g_new(struct process, count);
    g_autoptr(GHashTable) by_rank = g_hash_table_new_full(NULL, NULL, NULL, clear_process),
                          outboxes = g_hash_table_new(NULL, NULL);
    struct replay replay = {.team = team,
                            .definitions = definitions,
                            .client = client,
                            .ticks_per_second = ticks_per_second,
                            .long_call = (uint64_t)(long_call_seconds * ticks_per_second),
                            .walkers = walkers,
                            .runnable = runnable,
                            .processes = processes,
                            .walker_count = count,
                            .table = {g_new0(struct entry *, 64), .size = 64},
                            .processes_by_rank = by_rank,
                            .outboxes = outboxes};
    for (unsigned kind = 0; kind < TARE_OPERATION_END; kind++) {
        const bool is_between_ranks = kind < TARE_FORK || kind == TARE_PROBE;
        replay.timings[kind] = client->within_ranks && is_between_ranks ? IGNORED : timings[kind];
    }
    for (uint32_t i = 0; i < count; i++)
        add_walker(&replay, &walkers[i], &locations[i]);
    for (; !replay.is_done; tare_exchange(&replay)) {
        if (replay.runnable_count) {
            struct walker *walker = take_earliest(&replay);
            take_turn(walker);
            tare_answer_queries(&replay, walker->process, false);
        }
    }
    tare_close_channels(&replay);
    return replay.totals;
}
