// Gives each location turns, the earliest first, so that none runs far ahead and the queues stay short.
#include "trace/replay/state.h"

#include <otf2/otf2.h>

enum { OPERATIONS_PER_TURN = 32, LARGEST_BATCH = 1 << 20 };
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

void tare_send_note(struct replay *replay, const struct note *note) {
    const uint32_t worker = note->rank % replay->team->size;
    if (worker != replay->team->rank)
        tare_exchange_post(replay->exchange, worker, note);
    else if (note->type == STAMP)
        tare_channel_put(replay, note);
    else if (note->type == QUERY)
        tare_take_query(replay, note);
    else if (note->type == ANSWER)
        tare_take_answer(replay, note);
    else
        tare_pass_collective(replay, note);
}

// A binary heap of walkers by position.
static void schedule(struct walker *walker) {
    struct replay *replay = walker->replay;
    uint32_t at = replay->runnable_count++;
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
    if (walker->dependency_count == walker->dependency_capacity) {
        walker->dependency_capacity = 2 * walker->dependency_capacity + 4;
        walker->dependencies =
            g_renew(struct tare_dependency, walker->dependencies, walker->dependency_capacity);
        walker->channels = g_renew(struct tare_channel, walker->channels, walker->dependency_capacity);
    }
    walker->dependencies[walker->dependency_count] =
        (struct tare_dependency){.kind = kind, .operation = *operation};
    walker->channels[walker->dependency_count].family = TARE_UNPAIRED;
    return (struct waiter){(uint32_t)(walker - walker->replay->walkers), walker->dependency_count++,
                           walker->sync};
}

struct walker *tare_waiting_walker(struct replay *replay, struct waiter waiter) {
    struct walker *walker = &replay->walkers[waiter.walker];
    return walker->sync == waiter.sync ? walker : NULL;
}

void tare_dependency_is_met(struct walker *walker) {
    if (--walker->missing == 0 && walker->blocked) {
        walker->blocked = false;
        schedule(walker);
    }
}

static inline void emit(struct walker *walker, struct tare_event *event) {
    walker->last_time = event->time += walker->location->shift;
    if (event->kind <= TARE_EVENT_BRACKET || event->kind == TARE_EVENT_START) {
        walker->since_raw = event->raw_time;
        walker->since_time = event->time;
    }
    if (walker->location->follower)
        tare_follow(&walker->follower, event);
    else
        walker->replay->client->event(walker->location, event);
}

void tare_replay_skip(struct tare_replay_location *location, uint64_t ticks) {
    struct walker *walker = location->walker;
    location->shift -= ticks;
    walker->last_time -= ticks;
    walker->since_time = MIN(walker->since_time, walker->last_time);
}

static void emit_any(struct walker *walker, struct tare_event *event) {
    emit(walker, event);
    if (event->kind == TARE_EVENT_OPERATION && walker->replay->timings[event->operation.kind] != IGNORED)
        tare_announce(walker, event);
}

static void count_dependency(struct walker *walker, struct tare_dependency *dependency,
                             const struct tare_channel *key) {
    struct tare_replay_totals *totals = &walker->replay->totals;
    if (dependency->kind != TARE_ON_MESSAGE || dependency->operation.kind == TARE_PROBE) {
        totals->other_unmatched += key->family != TARE_UNPAIRED && !dependency->partner.known;
    } else if (!dependency->partner.known) {
        totals->unmatched_receives++;
    } else {
        totals->messages++;
        dependency->out_of_order = dependency->partner.raw < walker->process->latest_send;
        walker->process->latest_send = MAX(walker->process->latest_send, dependency->partner.raw);
    }
}

static void end_sync(struct walker *walker) {
    struct tare_event *first = walker->batch_count ? walker->batch : &walker->next;
    const bool is_start = first->kind == TARE_EVENT_START;
    struct tare_sync sync = {tare_call_stamp(walker), first->raw_time, first->time + walker->location->shift,
                             walker->dependencies, walker->dependency_count};
    uint64_t causal = 0;
    for (uint32_t i = 0; i < walker->dependency_count; i++) {
        count_dependency(walker, &walker->dependencies[i], &walker->channels[i]);
        causal =
            walker->dependencies[i].binding ? MAX(causal, walker->dependencies[i].partner.after + 1) : causal;
    }
    if (causal && walker->replay->client->sync) {
        const uint64_t wanted = walker->replay->client->sync(walker->location, &sync);
        walker->replay->totals.clamps += wanted + walker->replay->long_call / 10 < causal; // less is rounding
        walker->location->shift =
            MAX(MAX(wanted, causal), is_start ? 0 : walker->last_time + 1) - first->time;
    }
    walker->sync++;
    walker->in_sync = false;
    if (walker->dependency_count)
        walker->polling_since = 0;
    walker->dependency_count = walker->missing = 0;
    for (uint32_t i = 0; i < walker->batch_count; i++)
        emit_any(walker, &walker->batch[i]);
    walker->batch_count = 0;
    // The leave that ends the synchronisation point has been dealt with.
    if (walker->has_next && walker->next.kind == TARE_EVENT_LEAVE) {
        walker->has_next = false;
        emit(walker, &walker->next);
    }
}

// OpenMP's barriers have no record but their region.
static bool ends_team_barrier(const struct walker *walker, const struct tare_event *event) {
    if (!walker->team_count || event->kind != TARE_EVENT_LEAVE)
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
    walker->position = walker->next.raw_time;
    walker->in_sync = walker->has_next = true;
    for (bool opens = walker->next.kind == TARE_EVENT_START;
         walker->has_next && (opens || is_late(walker, &walker->next)) && walker->batch_count < LARGEST_BATCH;
         opens = false) {
        if (walker->batch_count == walker->batch_capacity) {
            walker->batch_capacity = 2 * walker->batch_capacity + 4;
            walker->batch = g_renew(struct tare_event, walker->batch, walker->batch_capacity);
        }
        walker->batch[walker->batch_count++] = walker->next;
        if (!opens)
            tare_require(walker, &walker->next.operation);
        walker->has_next = tare_read(&walker->input, &walker->next);
    }
    if (walker->is_sending)
        tare_require_receiver(walker, &walker->send);
    walker->is_sending = false;
    if (walker->has_next && ends_team_barrier(walker, &walker->next)) {
        const uint32_t scope = walker->teams[MIN(walker->team_count, DEEPEST_TEAMS) - 1];
        const struct tare_scope *team = tare_scope_members(walker->replay->definitions, scope);
        tare_await_threads(walker, &(struct tare_operation){.kind = TARE_THREAD_BARRIER,
                                                            .scope = scope,
                                                            .peer = team ? team->size : 0});
    }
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
    walker->has_next = tare_read(&walker->input, &walker->next);
    if (walker->has_next) {
        walker->position = walker->since_raw = walker->next.raw_time;
        walker->last_time = walker->since_time = walker->next.time;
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
    g_free(walker->batch);
    g_free(walker->dependencies);
    g_free(walker->channels);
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
    struct tare_event *event = &walker->next;
    const bool has_steps = walker->input.stream->next_steps && walker->replay->client->steps;
    if (walker->in_sync)
        end_sync(walker);
    for (uint32_t operations = 0; operations < OPERATIONS_PER_TURN;) {
        if (has_steps && !walker->has_next && !walker->is_sending && !walker->team_count &&
            !walker->input.held.length)
            take_steps(walker);
        if (!walker->has_next && !tare_read(&walker->input, event)) {
            close_walker(walker);
            return;
        }
        walker->has_next = false;
        if (event->kind <= TARE_EVENT_BRACKET && !(walker->is_sending | walker->team_count)) {
            emit(walker, event);
        } else if (is_ahead_of_its_threads(walker, event)) {
            walker->has_next = true;
            break;
        } else if (is_late(walker, event) || event->kind == TARE_EVENT_START ||
                   ends_team_barrier(walker, event) ||
                   (event->kind == TARE_EVENT_LEAVE && walker->is_sending)) {
            operations++;
            start_sync(walker);
            if ((walker->blocked = walker->missing > 0))
                return;
            end_sync(walker);
        } else {
            operations += event->kind == TARE_EVENT_OPERATION;
            emit_any(walker, event);
        }
    }
    walker->position = MAX(walker->position, walker->since_raw);
    schedule(walker);
}

// A rank may have left a collective, such as a broadcast, while another was still in an earlier send to it.
// Here the first waits for all members, and the second for the first to get as far as the end of that send.
static bool holds_up_a_query(const struct walker *walker) {
    for (uint32_t i = 0; !g_sequence_is_empty(walker->process->queries) && i < walker->dependency_count; i++)
        if (walker->channels[i].family == TARE_COLLECTIVES && !walker->dependencies[i].partner.known)
            return true;
    return false;
}

// Who has to yield when all wait: the lowest. An early answer loses less than giving up a partner.
static uint64_t yielding_order(const struct walker *walker) {
    const uint64_t end = (uint64_t)1 << 62;
    return walker ? MIN(walker->position, end - 1) + (holds_up_a_query(walker) ? 0 : end) : UINT64_MAX;
}

static struct walker *earliest_blocked(const struct replay *replay) {
    struct walker *earliest = NULL;
    for (uint32_t i = 0; i < replay->process_count; i++)
        for (const GList *link = replay->process_list[i].active.head; link; link = link->next)
            if (yielding_order(link->data) < yielding_order(earliest))
                earliest = link->data;
    return earliest;
}

static void give_up(struct walker *walker) {
    if (holds_up_a_query(walker)) {
        tare_answer_first_query(walker->replay, walker->process);
        return;
    }
    for (uint32_t i = 0; i < walker->dependency_count; i++)
        if (walker->channels[i].family != TARE_UNPAIRED && !walker->dependencies[i].partner.known)
            tare_channel_fail(walker->replay, walker->channels[i]);
    walker->sync++;
    walker->blocked = false;
    schedule(walker);
}

static void run(struct replay *replay) {
    for (enum verdict verdict = GO_ON; verdict != DONE;) {
        if (replay->runnable_count) {
            struct walker *walker = take_earliest(replay);
            take_turn(walker);
            tare_answer_queries(replay, walker->process);
        }
        tare_exchange_progress(replay->exchange, replay);
        if (replay->runnable_count)
            continue;
        struct walker *earliest = earliest_blocked(replay);
        verdict = tare_exchange_idle(replay->exchange, yielding_order(earliest));
        if (verdict == GIVE_UP_EARLIEST && earliest)
            give_up(earliest);
    }
}

struct tare_replay_totals tare_replay(const struct tare_team *team,
                                      const struct tare_definitions *definitions, double ticks_per_second,
                                      struct tare_replay_location *locations, uint32_t count,
                                      const struct tare_replay_client *client) {
    g_autofree struct walker *walkers = g_new0(struct walker, count),
                             **runnable = g_new(struct walker *, count + 1);
    g_autofree struct process *processes = g_new0(struct process, count);
    g_autoptr(GHashTable) by_rank = g_hash_table_new(NULL, NULL);
    struct replay replay = {.team = team,
                            .definitions = definitions,
                            .client = client,
                            .walkers = walkers,
                            .walker_count = count,
                            .ticks_per_second = ticks_per_second,
                            .long_call = (uint64_t)(long_call_seconds * ticks_per_second),
                            .processes = by_rank,
                            .process_list = processes,
                            .runnable = runnable,
                            .exchange = tare_exchange_new(team)};
    for (unsigned kind = 0; kind < TARE_OPERATION_END; kind++) {
        const bool is_between_ranks = kind < TARE_FORK || kind == TARE_PROBE;
        replay.timings[kind] = client->within_ranks && is_between_ranks ? IGNORED : timings[kind];
    }
    tare_table_open(&replay);
    for (uint32_t i = 0; i < count; i++) {
        const bool is_first = i == 0 || locations[i].rank != locations[i - 1].rank;
        replay.process_count += is_first;
        struct process *process = &processes[replay.process_count - 1];
        walkers[i] = (struct walker){.location = &locations[i], .replay = &replay, .process = process};
        locations[i].walker = &walkers[i];
        if (is_first) {
            process->receives = (struct tare_receives){.definitions = definitions,
                                                       .rank = locations[i].rank,
                                                       .open_locations = count,
                                                       .claim = tare_channel_claim,
                                                       .context = &replay};
            process->queries = g_sequence_new(g_free);
            g_hash_table_insert(by_rank, GUINT_TO_POINTER(locations[i].rank), process);
            activate(&walkers[i], 0);
        }
    }
    run(&replay);
    for (uint32_t i = 0; i < replay.process_count; i++) {
        g_sequence_free(processes[i].queries);
        tare_receives_clear(&processes[i].receives);
        g_clear_pointer(&processes[i].history, g_array_unref);
    }
    tare_table_close(&replay);
    tare_exchange_free(replay.exchange);
    return replay.totals;
}
