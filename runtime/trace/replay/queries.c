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

void tare_remember(struct process *process, struct tare_channel key, struct tare_stamp stamp) {
    process->history = process->history ? process->history : g_new(struct memory, HISTORY);
    process->history[process->history_count++ % HISTORY] = (struct memory){key, stamp};
}

static struct process *process_of(const struct replay *replay, uint32_t rank) {
    return g_hash_table_lookup(replay->processes_by_rank, GUINT_TO_POINTER(rank));
}

void tare_remember_post(struct replay *replay, const struct note *message, uint64_t posted) {
    const struct tare_channel key = {POSTS, message->key.scope, message->key.to, message->key.from,
                                     message->stamp.message};
    if (posted > message->stamp.raw) // else the sender has not waited for it
        tare_remember(process_of(replay, key.from), key, (struct tare_stamp){.raw = posted});
}

// The query's stamp is the end of the call. That of a send also has its start, as `posted`, and its channel.
void tare_ask(struct walker *walker, struct waiter waiter, struct tare_channel key,
              const struct request *send) {
    struct note query = {QUERY, key.from, key, waiter,
                         .stamp = {.raw = walker->position, .rank = walker->location->rank}};
    if (send) {
        query.stamp.message = send->number & INT32_MAX;
        query.receive.posted = tare_waiting_since(walker);
        query.receive.channel =
            (struct tare_channel){TARE_MESSAGES, key.scope, key.to, key.from, send->operation.tag};
    }
    walker->missing++;
    tare_send_note(walker->replay, &query);
}

static struct tare_stamp recall(const struct process *process, struct tare_channel wanted,
                                uint64_t deadline) {
    for (uint32_t age = 1; process && age <= MIN(process->history_count, HISTORY); age++) {
        const struct memory *memory = &process->history[(process->history_count - age) % HISTORY];
        const struct tare_channel *key = &memory->key;
        if (key->family == wanted.family && key->id == wanted.id && memory->stamp.raw < deadline &&
            (key->scope == wanted.scope || key->scope == TARE_NONE) &&
            (key->to == wanted.to || key->to == TARE_NONE))
            return memory->stamp;
    }
    return (struct tare_stamp){0};
}

static void answer(struct replay *replay, struct process *process, const struct note *query) {
    const struct tare_channel key = query->key,
                              post = {POSTS, key.scope, key.from, key.to, query->stamp.message};
    struct note note = {ANSWER, query->stamp.rank, .waiter = query->waiter,
                        .stamp = recall(process, key, query->stamp.raw)};
    if (query->stamp.message && note.stamp.raw > query->receive.posted) {
        struct tare_receive probe = query->receive; // the message's receive may still be pending
        if (process->last_poster)
            tare_match_receive(&process->receives, &process->last_poster->input, TARE_PROBE, &probe);
        note.receive.posted = recall(process, post, UINT64_MAX).raw;
    }
    tare_send_note(replay, &note);
}

static int by_deadline(const void *a, const void *b, G_GNUC_UNUSED void *unused) {
    return TARE_COMPARE(((const struct note *)a)->stamp.raw, ((const struct note *)b)->stamp.raw);
}

static bool has_reached(const struct process *process, const struct note *query) {
    for (const GList *link = process ? process->active.head : NULL; link; link = link->next)
        if (((const struct walker *)link->data)->position < query->stamp.raw)
            return false;
    return true;
}

void tare_take_query(struct replay *replay, const struct note *note) {
    struct process *process = process_of(replay, note->rank);
    if (has_reached(process, note))
        answer(replay, process, note);
    else
        g_sequence_insert_sorted(process->queries, g_memdup2(note, sizeof *note), by_deadline, NULL);
}

void tare_answer_queries(struct replay *replay, struct process *process, bool must) {
    for (; !g_sequence_is_empty(process->queries); must = false) {
        GSequenceIter *first = g_sequence_get_begin_iter(process->queries);
        if (!must && !has_reached(process, g_sequence_get(first)))
            return;
        answer(replay, process, g_sequence_get(first));
        g_sequence_remove(first);
    }
}

void tare_take_answer(struct replay *replay, const struct note *note) {
    struct tare_dependency *dependency = tare_meet_dependency(replay, note->waiter);
    if (!dependency)
        return;
    tare_merge_stamps(&dependency->partner, &note->stamp);
    dependency->posted = note->receive.posted;
    const bool may_be_eager =
        dependency->kind == TARE_ON_RECEIVER && dependency->operation.level != TARE_SYNCHRONOUS;
    const uint64_t since = tare_waiting_since(&replay->walkers[note->waiter.walker]);
    dependency->binding = dependency->partner.known && (!may_be_eager || dependency->partner.raw > since);
}
