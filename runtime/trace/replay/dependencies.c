// What each operation lets other locations do, and what it had to wait for.
#include "trace/replay/state.h"

// Smaller messages leave at once. Asking more ranks than this about a value or a lock would not scale.
enum { LARGEST_PROMPT_SEND = 256, MOST_ASKED = 256 };

struct tare_stamp tare_call_stamp(const struct walker *walker) {
    return (struct tare_stamp){.raw = walker->since_raw,
                               .time = walker->since_time,
                               .after = walker->last_time,
                               .rank = walker->location->rank,
                               .thread = walker->location->thread,
                               .context = walker->location->context,
                               .known = true};
}

uint32_t tare_replay_peer(struct tare_replay_location *location, const struct tare_operation *operation) {
    return tare_rank_of_peer(location->walker->replay->definitions, location->rank, operation);
}

static struct tare_channel channel_of(const struct walker *walker, const struct tare_operation *operation) {
    return tare_channel_of(walker->replay->definitions, walker->location->rank, operation);
}

static bool is_ignored(const struct walker *walker, struct tare_channel channel) {
    return walker->replay->client->within_ranks && channel.from != channel.to;
}

static void post(struct walker *walker, struct tare_channel channel, struct tare_stamp stamp) {
    if (channel.to != TARE_NONE && !is_ignored(walker, channel))
        tare_send_note(walker->replay,
                       &(struct note){.type = STAMP, .rank = channel.to, .key = channel, .stamp = stamp});
}

static void await(struct walker *walker, enum tare_dependency_kind kind,
                  const struct tare_operation *operation, struct tare_channel channel, uint64_t posted) {
    if (is_ignored(walker, channel))
        return;
    const struct waiter waiter = tare_add_dependency(walker, kind, operation);
    if (channel.from != TARE_NONE)
        tare_channel_take(walker, channel, waiter, posted);
}

static struct tare_channel request_key(const struct walker *walker, uint64_t id) {
    return (struct tare_channel){REQUESTS, 0, 0, walker->location->rank, id};
}

static void keep_request(struct walker *walker, struct request request) {
    struct request *kept =
        tare_table_at(walker->replay, request_key(walker, request.operation.id), sizeof *kept);
    *kept = request;
}

static bool take_request(struct walker *walker, uint64_t id, uint8_t kind, struct request *request) {
    const struct request *found = tare_table_at(walker->replay, request_key(walker, id), 0);
    if (!found)
        return false;
    *request = *found;
    tare_table_remove(walker->replay, request_key(walker, id));
    return request->operation.kind == kind;
}

static void announce_send(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_channel channel = channel_of(walker, operation);
    struct tare_stamp stamp = tare_call_stamp(walker);
    walker->replay->totals.unmatched_sends += channel.to == TARE_NONE;
    if (operation->bytes > LARGEST_PROMPT_SEND || operation->level == TARE_SYNCHRONOUS) {
        stamp.message = ++walker->process->last_message & INT32_MAX;
        const struct request send = {*operation, stamp.message};
        if (operation->kind == TARE_ISEND) {
            keep_request(walker, send);
        } else {
            walker->is_sending = true;
            walker->send = send;
        }
    }
    post(walker, channel, stamp);
}

// Some operations are in no call, so the time since them is what counts.
static struct tare_stamp restart_call(struct walker *walker, const struct tare_event *event) {
    walker->since_raw = event->raw_time;
    walker->since_time = MIN(event->time, walker->last_time);
    return tare_call_stamp(walker);
}

void tare_announce(struct walker *walker, const struct tare_event *event) {
    const struct tare_operation *operation = &event->operation;
    switch (operation->kind) {
    case TARE_SEND:
    case TARE_ISEND:
        announce_send(walker, operation);
        break;
    case TARE_COLLECTIVE_BEGIN:
        walker->collective = tare_call_stamp(walker);
        break;
    case TARE_COLLECTIVE_REQUEST:
        keep_request(walker, (struct request){*operation, tare_join_collective(walker, operation,
                                                                               tare_call_stamp(walker))});
        break;
    case TARE_POLLED:
        if (!walker->polling_since) {
            const double ticks = (double)operation->id * 1e-9 * walker->replay->ticks_per_second;
            walker->polling_since = event->raw_time - MIN((uint64_t)MIN(ticks, 9e18), event->raw_time);
        }
        break;
    case TARE_PUT:
    case TARE_ATOMIC:
        tare_remember(walker, (struct tare_channel){WRITES, 0, walker->location->rank,
                                                    tare_replay_peer(walker->location, operation), 0});
        break;
    case TARE_FORK:
        walker->fork = restart_call(walker, event);
        break;
    case TARE_TEAM_END:
        walker->team_count -= walker->team_count > 0;
        restart_call(walker, event);
        break;
    case TARE_TEAM_BEGIN:
    case TARE_THREAD_BEGIN:
    case TARE_TASK_SWITCH:
        restart_call(walker, event);
        break;
    case TARE_LOCK_RELEASE:
    case TARE_THREAD_CREATE:
    case TARE_THREAD_END:
    case TARE_SIGNAL:
        post(walker, channel_of(walker, operation), restart_call(walker, event));
        break;
    default:
        break;
    }
}

// No record says whether a send waited. The receiver is asked when it last turned to this sender.
void tare_require_receiver(struct walker *walker, const struct request *send) {
    const struct tare_channel channel = channel_of(walker, &send->operation);
    const bool took_long = walker->position - tare_waiting_since(walker) > walker->replay->long_call;
    if (channel.to != TARE_NONE && (send->operation.level == TARE_SYNCHRONOUS || took_long))
        tare_ask(walker, tare_add_dependency(walker, TARE_ON_RECEIVER, &send->operation),
                 (struct tare_channel){RECEIVES, channel.scope, channel.to, channel.from, 0}, send);
}

// Nor does any say who wrote a value or released a remote lock.
static void ask_members(struct walker *walker, enum tare_dependency_kind kind,
                        const struct tare_operation *operation, struct tare_channel key) {
    const struct tare_scope *members = tare_scope_members(walker->replay->definitions, operation->scope);
    const uint32_t own = tare_member_index(walker->replay, operation->scope, walker->location->rank);
    if (own == TARE_NONE)
        return;
    const struct waiter waiter = tare_add_dependency(walker, kind, operation);
    const uint32_t count = MIN(members->size, MOST_ASKED);
    for (uint32_t i = 0; i < count; i++) {
        key.from = members->members[(own + members->size - count / 2 + i) % members->size];
        if (key.from != walker->location->rank)
            tare_ask(walker, waiter, key, NULL);
    }
}

static void require_message(struct walker *walker, const struct tare_operation *operation) {
    struct process *process = walker->process;
    const struct tare_channel channel = channel_of(walker, operation);
    struct tare_receive receive = {operation->id, walker->since_raw, channel, false};
    if (operation->kind != TARE_PROBE)
        tare_remember(walker, (struct tare_channel){RECEIVES, channel.scope, channel.to, channel.from, 0});
    if (operation->kind == TARE_IRECV_REQUEST) {
        tare_post_receive(&process->receives, receive);
        process->last_poster = walker;
        return;
    }
    if (operation->kind == TARE_IRECV)
        receive = tare_complete_receive(&process->receives, &walker->input, channel, operation->id);
    else
        tare_claim_messages(&process->receives, &walker->input, channel);
    await(walker, TARE_ON_MESSAGE, operation, receive.is_claimed ? tare_claimed_channel(&receive) : channel,
          receive.posted);
}

static void require_collective(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_stamp arrival = walker->collective.known ? walker->collective : tare_call_stamp(walker);
    // The program's own reduction operator may have been entered and left since.
    walker->since_raw = arrival.raw;
    walker->since_time = MIN(arrival.time, walker->last_time);
    walker->collective.known = false;
    // MPI makes progress in here for the receives that are pending.
    if (tare_has_pending_receives(&walker->process->receives))
        tare_remember(walker,
                      (struct tare_channel){RECEIVES, TARE_NONE, walker->location->rank, TARE_NONE, 0});
    tare_await_collective(walker, operation, tare_join_collective(walker, operation, arrival));
}

static void require_team(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_scope *team = tare_scope_members(walker->replay->definitions, operation->scope);
    walker->teams[MIN(walker->team_count, DEEPEST_TEAMS - 1)] = operation->scope;
    walker->team_count++;
    if (!walker->fork.known)
        await(walker, TARE_ON_START, operation, channel_of(walker, operation), 0);
    for (uint32_t i = 1; walker->fork.known && team && i < team->size; i++)
        post(walker, channel_of(walker, operation), walker->fork);
    walker->fork.known = false;
}

// A lock that its holder takes again keeps its turn.
static void require_lock(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_channel key = {LOCK_TURNS, operation->detail, 0, walker->location->rank,
                                     operation->peer};
    uint32_t *turn = tare_table_at(walker->replay, key, sizeof *turn);
    if (operation->tag > 1 && operation->tag != *turn)
        await(walker, TARE_ON_LOCK, operation, channel_of(walker, operation), 0);
    *turn = operation->tag;
}

void tare_require(struct walker *walker, const struct tare_operation *operation) {
    const uint32_t rank = walker->location->rank;
    struct request request;
    switch (operation->kind) {
    case TARE_IRECV_REQUEST:
    case TARE_RECV:
    case TARE_IRECV:
    case TARE_PROBE:
        require_message(walker, operation);
        break;
    case TARE_ISEND_COMPLETE:
        if (take_request(walker, operation->id, TARE_ISEND, &request))
            tare_require_receiver(walker, &request);
        break;
    case TARE_CANCELLED:
        if (!take_request(walker, operation->id, TARE_ISEND, &request))
            tare_cancel_receive(&walker->process->receives, operation->id);
        break;
    case TARE_COLLECTIVE_END:
    case TARE_WINDOW_COLLECTIVE_END:
        require_collective(walker, operation);
        break;
    case TARE_COLLECTIVE_COMPLETE:
        if (take_request(walker, operation->id, TARE_COLLECTIVE_REQUEST, &request) &&
            request.operation.scope == operation->scope)
            tare_await_collective(walker, operation, request.number);
        break;
    case TARE_WAIT_ON_VALUE:
        ask_members(walker, TARE_ON_SIGNAL, operation, (struct tare_channel){WRITES, 0, 0, rank, 0});
        break;
    case TARE_REMOTE_LOCK_ACQUIRE:
        ask_members(walker, TARE_ON_LOCK, operation, (struct tare_channel){RELEASES, 0, 0, 0, operation->id});
        break;
    case TARE_REMOTE_LOCK_RELEASE:
        tare_remember(walker, (struct tare_channel){RELEASES, 0, rank, 0, operation->id});
        break;
    case TARE_TEAM_BEGIN:
        require_team(walker, operation);
        break;
    case TARE_THREAD_BARRIER:
        tare_await_threads(walker, operation);
        break;
    case TARE_LOCK_ACQUIRE:
        require_lock(walker, operation);
        break;
    case TARE_THREAD_BEGIN:
    case TARE_THREAD_WAIT:
        if (operation->id != UINT64_MAX)
            await(walker, operation->kind == TARE_THREAD_BEGIN ? TARE_ON_START : TARE_ON_SIGNAL, operation,
                  channel_of(walker, operation), 0);
        break;
    case TARE_AWAIT:
        await(walker, operation->scope == TARE_NONE ? TARE_ON_SIGNAL : TARE_ON_NEIGHBOUR, operation,
              channel_of(walker, operation), 0);
        break;
    default:
        break;
    }
}

void tare_take_stamp(struct walker *walker, uint32_t index, const struct note *note) {
    struct tare_dependency *dependency = &walker->dependencies[index];
    dependency->partner = note->stamp;
    dependency->binding = dependency->operation.kind != TARE_AWAIT || note->stamp.raw <= walker->position;
    if (note->key.family == TARE_COLLECTIVES)
        tare_classify_collective(walker, dependency, note);
}
