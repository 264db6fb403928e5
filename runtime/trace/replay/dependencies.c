// What each operation lets other locations do, and what it had to wait for.
#include "trace/replay/state.h"

// Smaller messages leave at once. Asking more ranks than this about a value or a lock would not scale.
enum { LARGEST_PROMPT_SEND = 256, MOST_ASKED = 256 };

struct tare_stamp tare_call_stamp(const struct walker *walker) {
    const struct tare_replay_location *location = walker->location;
    return (struct tare_stamp){walker->since_raw, walker->since_time, walker->last_time, location->rank,
                               location->thread,  location->context,  .known = true};
}

static struct tare_channel channel_of(const struct walker *walker, const struct tare_operation *operation) {
    return tare_channel_of(walker->replay->definitions, walker->location->rank, operation);
}

static void post(struct walker *walker, const struct tare_operation *operation, struct tare_stamp stamp) {
    const struct tare_channel channel = channel_of(walker, operation);
    if (channel.to == TARE_NONE)
        walker->replay->totals.unmatched_sends += channel.family == TARE_MESSAGES;
    else if (!walker->replay->client->within_ranks || channel.from == channel.to)
        tare_send_note(walker->replay, &(struct note){STAMP, channel.to, channel, .stamp = stamp});
}

static void await(struct walker *walker, enum tare_dependency_kind kind,
                  const struct tare_operation *operation) {
    tare_await(walker, kind, operation, &(struct tare_receive){.channel = channel_of(walker, operation)});
}

static void remember(struct walker *walker, uint32_t family, uint32_t scope, uint32_t to, uint64_t id) {
    const struct tare_channel key = {family, scope, walker->location->rank, to, id};
    tare_remember(walker->process, key, tare_call_stamp(walker));
}

static void keep_request(struct walker *walker, struct request request) {
    const struct tare_channel key = {REQUESTS, 0, 0, walker->location->rank, request.operation.id};
    *(struct request *)tare_table_at(&walker->replay->table, key, sizeof request) = request;
}

static bool take_request(struct walker *walker, uint64_t id, uint8_t kind, struct request *request) {
    const struct tare_channel key = {REQUESTS, 0, 0, walker->location->rank, id};
    const struct request *found = tare_table_remove(&walker->replay->table, key);
    *request = found ? *found : (struct request){0};
    return found && request->operation.kind == kind;
}

static void announce_send(struct walker *walker, const struct tare_operation *operation) {
    struct tare_stamp stamp = tare_call_stamp(walker);
    if (operation->bytes > LARGEST_PROMPT_SEND || operation->level == TARE_SYNCHRONOUS) {
        stamp.message = ++walker->process->last_message & INT32_MAX;
        walker->send = (struct request){*operation, stamp.message};
        walker->is_sending = operation->kind == TARE_SEND;
        if (!walker->is_sending)
            keep_request(walker, walker->send);
    }
    post(walker, operation, stamp);
}

static struct tare_stamp restart_call(struct walker *walker, uint64_t raw, uint64_t time) {
    walker->since_raw = raw;
    walker->since_time = MIN(time, walker->last_time);
    return tare_call_stamp(walker);
}

// The operations of threads are in no call, so the time since them is what counts.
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
        remember(walker, WRITES, 0,
                 tare_rank_of_peer(walker->replay->definitions, walker->location->rank, operation), 0);
        break;
    case TARE_FORK:
        walker->fork = restart_call(walker, event->raw_time, event->time);
        break;
    case TARE_TEAM_END:
        walker->teams = g_slist_delete_link(walker->teams, walker->teams);
        G_GNUC_FALLTHROUGH;
    case TARE_TEAM_BEGIN:
    case TARE_THREAD_BEGIN:
    case TARE_TASK_SWITCH:
        restart_call(walker, event->raw_time, event->time);
        break;
    case TARE_LOCK_RELEASE:
    case TARE_THREAD_CREATE:
    case TARE_THREAD_END:
    case TARE_SIGNAL:
        post(walker, operation, restart_call(walker, event->raw_time, event->time));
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
    const uint32_t own = tare_member_index(walker, operation->scope);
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
    const uint8_t kind = operation->kind;
    struct tare_receive receive = {operation->id, kind == TARE_IRECV ? 0 : walker->since_raw,
                                   channel_of(walker, operation), false};
    if (kind != TARE_PROBE && kind != TARE_CANCELLED)
        remember(walker, RECEIVES, receive.channel.scope, receive.channel.from, 0);
    tare_match_receive(&walker->process->receives, &walker->input, kind, &receive);
    if (kind == TARE_IRECV_REQUEST)
        walker->process->last_poster = walker;
    else if (kind != TARE_CANCELLED)
        tare_await(walker, TARE_ON_MESSAGE, operation, &receive);
}

static void require_collective(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_receives *receives = &walker->process->receives;
    const struct tare_stamp arrival = walker->collective.known ? walker->collective : tare_call_stamp(walker);
    restart_call(walker, arrival.raw, arrival.time); // the program's own operator may have run since
    walker->collective.known = false;
    // MPI makes progress in here for the receives that are pending.
    if (receives->pending.length || (receives->overtaken && g_hash_table_size(receives->overtaken)))
        remember(walker, RECEIVES, TARE_NONE, TARE_NONE, 0);
    tare_await_collective(walker, operation, tare_join_collective(walker, operation, arrival));
}

static void require_team(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_scope *team = tare_scope_members(walker->replay->definitions, operation->scope);
    walker->teams = g_slist_prepend(walker->teams, GUINT_TO_POINTER(operation->scope));
    if (!walker->fork.known)
        await(walker, TARE_ON_START, operation);
    for (uint32_t i = 1; walker->fork.known && team && i < team->size; i++)
        post(walker, operation, walker->fork);
    walker->fork.known = false;
}

// A lock that its holder takes again keeps its turn.
static void require_lock(struct walker *walker, const struct tare_operation *operation) {
    const struct tare_channel key = {LOCK_TURNS, operation->detail, 0, walker->location->rank,
                                     operation->peer};
    uint32_t *turn = tare_table_at(&walker->replay->table, key, sizeof *turn);
    if (operation->tag > 1 && operation->tag != *turn)
        await(walker, TARE_ON_LOCK, operation);
    *turn = operation->tag;
}

void tare_require(struct walker *walker, const struct tare_operation *operation) {
    struct request request;
    switch (operation->kind) {
    case TARE_CANCELLED:
        if (take_request(walker, operation->id, TARE_ISEND, &request))
            break;
        G_GNUC_FALLTHROUGH;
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
        ask_members(walker, TARE_ON_SIGNAL, operation,
                    (struct tare_channel){WRITES, .to = walker->location->rank});
        break;
    case TARE_REMOTE_LOCK_ACQUIRE:
        ask_members(walker, TARE_ON_LOCK, operation, (struct tare_channel){RELEASES, .id = operation->id});
        break;
    case TARE_REMOTE_LOCK_RELEASE:
        remember(walker, RELEASES, 0, 0, operation->id);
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
            await(walker, operation->kind == TARE_THREAD_BEGIN ? TARE_ON_START : TARE_ON_SIGNAL, operation);
        break;
    case TARE_AWAIT:
        await(walker, operation->scope == TARE_NONE ? TARE_ON_SIGNAL : TARE_ON_NEIGHBOUR, operation);
        break;
    default:
        break;
    }
}
