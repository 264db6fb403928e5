#include "trace/replay/state.h"

// After this many failures in a row the other side is taken to be gone, until it is heard from.
enum { MOST_FAILURES = 3 };

struct entry {
    struct tare_channel key;
    max_align_t value[];
};

struct item {
    struct item *next;
    struct note note;
};

// Holds stamps or waiters, never both.
struct queue {
    struct item *first, *last;
    bool has_waiters;
};

void tare_table_open(struct replay *replay) {
    replay->table = g_hash_table_new_full(tare_hash_channel, tare_is_same_channel, g_free, NULL);
}

void *tare_table_at(struct replay *replay, struct tare_channel key, size_t size) {
    struct entry *entry = g_hash_table_lookup(replay->table, &key);
    if (!entry && size) {
        entry = g_malloc(sizeof *entry + size);
        entry->key = key;
        memset(entry->value, 0, size);
        g_hash_table_add(replay->table, entry);
    }
    return entry ? entry->value : NULL;
}

void tare_table_remove(struct replay *replay, struct tare_channel key) {
    g_hash_table_remove(replay->table, &key);
}

// A channel of messages is most likely needed again, unless the program never repeats a tag.
static void note_if_empty(struct replay *replay, struct tare_channel key, const struct queue *channel) {
    if (channel->first)
        return;
    if (key.family != TARE_MESSAGES || g_hash_table_size(replay->table) > 4096 + 16 * replay->process_count)
        tare_table_remove(replay, key);
}

static void push(struct replay *replay, struct queue *channel, const struct note *note) {
    struct item *item = replay->spare_items ? replay->spare_items : g_new0(struct item, 1);
    replay->spare_items = item->next;
    *item = (struct item){NULL, *note};
    if (channel->first)
        channel->last->next = item;
    else
        channel->first = item;
    channel->last = item;
}

static void pop(struct replay *replay, struct queue *channel) {
    struct item *item = channel->first;
    channel->first = item->next;
    item->next = replay->spare_items;
    replay->spare_items = item;
}

static struct tare_channel failures_of(struct tare_channel key) {
    return (struct tare_channel){FAILURES, key.scope, key.from, key.to, key.family};
}

void tare_channel_fail(struct replay *replay, struct tare_channel key) {
    uint32_t *failures = tare_table_at(replay, failures_of(key), sizeof *failures);
    replay->failing_families += ++*failures == 1;
}

struct tare_channel tare_claimed_channel(const struct tare_receive *receive) {
    struct tare_channel channel = receive->channel;
    channel.family = CLAIMS;
    channel.id = receive->request;
    return channel;
}

// Returns false if the stamp is still there: the waiter was stale, or was a probe.
static bool offer(struct replay *replay, const struct note *taker, const struct note *note) {
    struct walker *walker = taker->receive.is_claimed ? NULL : tare_waiting_walker(replay, taker->waiter);
    const bool takes = walker ? walker->dependencies[taker->waiter.dependency].operation.kind != TARE_PROBE
                              : taker->receive.is_claimed;
    if (takes && note->stamp.message && note->key.family == TARE_MESSAGES)
        tare_remember_post(replay, note, taker->receive.posted);
    if (walker) {
        tare_take_stamp(walker, taker->waiter.dependency, note);
        tare_dependency_is_met(walker);
    } else if (takes) {
        tare_channel_put(replay,
                         &(struct note){.key = tare_claimed_channel(&taker->receive), .stamp = note->stamp});
    }
    return takes;
}

void tare_channel_put(struct replay *replay, const struct note *note) {
    if (replay->failing_families && tare_table_at(replay, failures_of(note->key), 0)) {
        tare_table_remove(replay, failures_of(note->key));
        replay->failing_families--;
    }
    struct queue *channel = tare_table_at(replay, note->key, sizeof *channel);
    while (channel->has_waiters && channel->first) {
        const bool is_taken = offer(replay, &channel->first->note, note);
        pop(replay, channel);
        if (is_taken) {
            note_if_empty(replay, note->key, channel);
            return;
        }
    }
    channel->has_waiters = false;
    push(replay, channel, note);
}

static void join_queue(struct replay *replay, struct tare_channel key, const struct note *taker) {
    struct queue *channel = tare_table_at(replay, key, sizeof *channel);
    if (!channel->first || channel->has_waiters) {
        channel->has_waiters = true;
        push(replay, channel, taker);
    } else if (offer(replay, taker, &channel->first->note)) {
        pop(replay, channel);
        note_if_empty(replay, key, channel);
    }
}

static bool is_hopeless(struct replay *replay, struct tare_channel key) {
    const uint32_t *failures = replay->failing_families ? tare_table_at(replay, failures_of(key), 0) : NULL;
    if (!failures || *failures < MOST_FAILURES)
        return false;
    const struct queue *channel = tare_table_at(replay, key, 0);
    return !channel || !channel->first || channel->has_waiters;
}

void tare_channel_take(struct walker *walker, struct tare_channel key, struct waiter waiter,
                       uint64_t posted) {
    walker->channels[waiter.dependency] = key;
    if (is_hopeless(walker->replay, key))
        return;
    walker->missing++;
    struct note taker; // the rest of it is never read
    taker.waiter = waiter;
    taker.receive = (struct tare_receive){.posted = posted};
    join_queue(walker->replay, key, &taker);
}

void tare_channel_claim(void *context, struct tare_receive *receive) {
    join_queue(context, receive->channel, &(struct note){.receive = *receive});
}

void tare_table_close(struct replay *replay) {
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, replay->table);
    for (struct entry *entry; g_hash_table_iter_next(&entries, (void **)&entry, NULL);) {
        struct queue *channel = (void *)entry->value;
        while (entry->key.family <= CLAIMS && channel->first) {
            replay->totals.unmatched_sends += entry->key.family == TARE_MESSAGES && !channel->has_waiters;
            pop(replay, channel);
        }
    }
    g_hash_table_unref(replay->table);
    for (struct item *next; replay->spare_items; replay->spare_items = next) {
        next = replay->spare_items->next;
        g_free(replay->spare_items);
    }
}
