// Dependencies that no record states. A waiting location asks a rank: "when did you last do this, before my
// call ended?" The rank answers once it has got that far. The earliest waiting call always gets its answers,
// so asking cannot deadlock.
#include "trace/replay/state.h"

enum { HISTORY = 1024 };

// In its key, `from` is the rank that remembers. TARE_NONE as `scope` or `to` stands for any.
struct memory {
    struct tare_channel key;
    struct tare_stamp stamp;
};

static void remember(struct process *process, struct memory memory) {
    if (!process->history)
        process->history = g_array_new(false, false, sizeof(struct memory));
    if (process->history->len < HISTORY)
        g_array_set_size(process->history, process->history->len + 1);
    g_array_index(process->history, struct memory, process->history_count++ % HISTORY) = memory;
}

void tare_remember(struct walker *walker, struct tare_channel key) {
    remember(walker->process, (struct memory){key, tare_call_stamp(walker)});
}

static struct process *process_of(const struct replay *replay, uint32_t rank) {
    return g_hash_table_lookup(replay->processes, GUINT_TO_POINTER(rank));
}

void tare_remember_post(struct replay *replay, const struct note *message, uint64_t posted) {
    const struct tare_channel key = {POSTS, message->key.scope, message->key.to, message->key.from,
                                     message->stamp.message};
    if (posted > message->stamp.raw) // else the sender has not waited for it
        remember(process_of(replay, key.from), (struct memory){key, {.raw = posted, .known = true}});
}

void tare_ask(struct walker *walker, struct waiter waiter, struct tare_channel key,
              const struct request *send) {
    walker->missing++;
    const struct note query = {.type = QUERY,
                               .rank = key.from,
                               .key = key,
                               .waiter = waiter,
                               .stamp = {.raw = walker->position,
                                         .rank = walker->location->rank,
                                         .message = (send ? send->number : 0) & INT32_MAX},
                               .send = {tare_waiting_since(walker), send ? send->operation.tag : 0}};
    tare_send_note(walker->replay, &query);
}

static struct tare_stamp recall(const struct process *process, const struct tare_channel *wanted,
                                uint64_t deadline) {
    for (uint32_t age = 1; process && age <= MIN(process->history_count, HISTORY); age++) {
        const struct memory *memory =
            &g_array_index(process->history, struct memory, (process->history_count - age) % HISTORY);
        const struct tare_channel *key = &memory->key;
        if (key->family == wanted->family && key->id == wanted->id && memory->stamp.raw < deadline &&
            (key->scope == wanted->scope || key->scope == TARE_NONE) &&
            (key->to == wanted->to || key->to == TARE_NONE))
            return memory->stamp;
    }
    return (struct tare_stamp){0};
}

// The message's receive may still be pending.
static uint64_t time_of_post(struct process *process, const struct note *query) {
    const struct tare_channel *key = &query->key;
    if (process->last_poster)
        tare_claim_messages(
            &process->receives, &process->last_poster->input,
            (struct tare_channel){TARE_MESSAGES, key->scope, key->to, key->from, query->send.tag});
    const struct tare_channel post = {POSTS, key->scope, key->from, key->to, query->stamp.message};
    return recall(process, &post, UINT64_MAX).raw;
}

static void answer(struct replay *replay, struct process *process, const struct note *query) {
    struct note note = {.type = ANSWER,
                        .rank = query->stamp.rank,
                        .waiter = query->waiter,
                        .stamp = recall(process, &query->key, query->stamp.raw)};
    if (query->stamp.message && note.stamp.raw > query->send.since)
        note.receive.posted = time_of_post(process, query);
    tare_send_note(replay, &note);
}

static int by_deadline(const void *a, const void *b, void *unused) {
    (void)unused;
    const uint64_t left = ((const struct note *)a)->stamp.raw, right = ((const struct note *)b)->stamp.raw;
    return (left > right) - (left < right);
}

static uint64_t position_of(const struct process *process) {
    uint64_t position = UINT64_MAX;
    for (const GList *link = process ? process->active.head : NULL; link; link = link->next)
        position = MIN(position, ((const struct walker *)link->data)->position);
    return position;
}

void tare_take_query(struct replay *replay, const struct note *note) {
    struct process *process = process_of(replay, note->rank);
    if (position_of(process) >= note->stamp.raw)
        answer(replay, process, note);
    else
        g_sequence_insert_sorted(process->queries, g_memdup2(note, sizeof *note), by_deadline, NULL);
}

void tare_answer_first_query(struct replay *replay, struct process *process) {
    GSequenceIter *first = g_sequence_get_begin_iter(process->queries);
    answer(replay, process, g_sequence_get(first));
    g_sequence_remove(first);
}

void tare_answer_queries(struct replay *replay, struct process *process) {
    if (g_sequence_is_empty(process->queries))
        return;
    const uint64_t position = position_of(process);
    while (!g_sequence_is_empty(process->queries)) {
        const struct note *query = g_sequence_get(g_sequence_get_begin_iter(process->queries));
        if (query->stamp.raw > position)
            break;
        tare_answer_first_query(replay, process);
    }
}

void tare_take_answer(struct replay *replay, const struct note *note) {
    struct walker *walker = tare_waiting_walker(replay, note->waiter);
    if (!walker)
        return;
    struct tare_dependency *dependency = &walker->dependencies[note->waiter.dependency];
    tare_merge_stamps(&dependency->partner, &note->stamp);
    dependency->posted = note->receive.posted;
    dependency->binding = dependency->partner.known && (dependency->kind != TARE_ON_RECEIVER ||
                                                        dependency->operation.level == TARE_SYNCHRONOUS ||
                                                        dependency->partner.raw > tare_waiting_since(walker));
    tare_dependency_is_met(walker);
}
