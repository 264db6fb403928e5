// A channel is a queue of stamps that nobody has taken yet, or of takers that wait for one; never of both.
#include "trace/replay/state.h"

// After this many failures in a row the other side is taken to be gone, until it is heard from.
enum { MOST_FAILURES = 3 };

struct queue {
    struct entry *first, *last;
};

static const struct note *first_in(const struct queue *queue) {
    return queue && queue->first ? &queue->first->note : NULL;
}

static struct tare_channel failures_of(struct tare_channel key) {
    return (struct tare_channel){FAILURES, key.scope, key.from, key.to, key.family};
}

void tare_channel_fail(struct replay *replay, struct tare_channel key) {
    uint32_t *failures = tare_table_at(&replay->table, failures_of(key), sizeof *failures);
    replay->failing_families += ++*failures == 1;
}

static bool is_hopeless(struct replay *replay, struct tare_channel key) {
    const uint32_t *failures =
        replay->failing_families ? tare_table_at(&replay->table, failures_of(key), 0) : NULL;
    if (!failures || *failures < MOST_FAILURES)
        return false;
    const struct note *first = first_in(tare_table_at(&replay->table, key, 0));
    return !first || first->type != STAMP;
}

static struct tare_channel claimed_channel(const struct tare_receive *receive) {
    const struct tare_channel *channel = &receive->channel;
    return (struct tare_channel){CLAIMS, channel->scope, channel->from, channel->to, receive->request};
}

// Returns false if the stamp is still there: the waiter was stale, or was a probe.
static bool offer(struct replay *replay, const struct note *taker, const struct note *note) {
    const bool is_claim = taker->receive.is_claimed;
    struct tare_dependency *dependency = is_claim ? NULL : tare_meet_dependency(replay, taker->waiter);
    if (is_claim) {
        tare_channel_join(
            replay, &(struct note){STAMP, .key = claimed_channel(&taker->receive), .stamp = note->stamp});
    } else if (dependency) {
        struct walker *walker = &replay->walkers[taker->waiter.walker];
        dependency->partner = note->stamp;
        dependency->binding = dependency->operation.kind != TARE_AWAIT || note->stamp.raw <= walker->position;
        if (note->key.family == TARE_COLLECTIVES)
            tare_classify_collective(walker, dependency, &note->root);
    }
    const bool takes = is_claim || (dependency && dependency->operation.kind != TARE_PROBE);
    if (takes && note->stamp.message && note->key.family == TARE_MESSAGES)
        tare_remember_post(replay, note, taker->receive.posted);
    return takes;
}

void tare_channel_join(struct replay *replay, const struct note *note) {
    struct table *table = &replay->table;
    const bool is_stamp = note->type == STAMP;
    if (is_stamp && replay->failing_families && tare_table_remove(table, failures_of(note->key)))
        replay->failing_families--;
    struct queue *queue = tare_table_at(table, note->key, sizeof *queue);
    bool is_served = false;
    for (const struct note *first; !is_served && (first = first_in(queue)) && first->type != note->type;) {
        const bool is_taken = offer(replay, is_stamp ? first : note, is_stamp ? note : first);
        is_served = is_taken || !is_stamp;
        if (is_taken || is_stamp)
            tare_drop_entry(table, &queue->first);
    }
    // A channel of messages is most likely needed again, unless the program never repeats a tag.
    const bool stays = note->key.family == TARE_MESSAGES && table->count < 4096 + 16 * replay->process_count;
    if (!is_served) {
        struct entry **end = queue->first ? &queue->last->next : &queue->first;
        queue->last = *end = tare_new_entry(table);
        queue->last->note = *note;
    } else if (!queue->first && !stays) {
        tare_table_remove(table, note->key);
    }
}

void tare_await(struct walker *walker, enum tare_dependency_kind kind, const struct tare_operation *operation,
                const struct tare_receive *receive) {
    const struct tare_channel key = receive->is_claimed ? claimed_channel(receive) : receive->channel;
    if (walker->replay->client->within_ranks && key.from != key.to)
        return;
    const struct waiter waiter = tare_add_dependency(walker, kind, operation);
    if (key.from == TARE_NONE)
        return;
    walker->dependencies[waiter.dependency].channel = key;
    if (is_hopeless(walker->replay, key))
        return;
    walker->missing++;
    tare_channel_join(walker->replay,
                      &(struct note){TAKER, .key = key, .waiter = waiter, .receive.posted = receive->posted});
}

void tare_channel_claim(void *replay, struct tare_receive *receive) {
    tare_channel_join(replay, &(struct note){TAKER, .key = receive->channel, .receive = *receive});
}

void tare_close_channels(struct replay *replay) {
    struct table *table = &replay->table;
    for (struct entry **bucket = table->buckets; bucket < table->buckets + table->size; bucket++) {
        for (; *bucket; tare_drop_entry(table, bucket)) {
            const uint32_t family = (*bucket)->key.family;
            struct queue *queue = family <= CLAIMS ? (struct queue *)(*bucket)->value : NULL;
            for (; first_in(queue); tare_drop_entry(table, &queue->first))
                replay->totals.unmatched_sends += family == TARE_MESSAGES && first_in(queue)->type == STAMP;
        }
    }
    while (table->spare)
        g_free(tare_new_entry(table));
    g_free(table->buckets);
}
