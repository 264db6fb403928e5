// Nearly every operation adds an entry or removes one. So the table chains them and uses them again, which
// takes a quarter of the time of GLib's.
#include "trace/replay/state.h"

struct entry *tare_new_entry(struct table *table) {
    struct entry *entry = table->spare ? table->spare : g_new0(struct entry, 1);
    table->spare = g_steal_pointer(&entry->next);
    return entry;
}

void tare_drop_entry(struct table *table, struct entry **link) {
    struct entry *entry = *link;
    *link = entry->next;
    entry->next = table->spare;
    table->spare = entry;
}

// Where the entry is linked, or would be.
static inline struct entry **link_to(const struct table *table, const struct tare_channel *key) {
    struct entry **link = &table->buckets[tare_hash_channel(key) & (table->size - 1)];
    while (*link && !tare_is_same_channel(&(*link)->key, key))
        link = &(*link)->next;
    return link;
}

static void grow(struct table *table) {
    g_autofree struct entry **old = table->buckets;
    table->buckets = g_new0(struct entry *, table->size *= 2);
    for (size_t i = 0; i < table->size / 2; i++)
        for (struct entry *entry; (entry = old[i]); *link_to(table, &entry->key) = entry)
            old[i] = g_steal_pointer(&entry->next);
}

void *tare_table_at(struct table *table, struct tare_channel key, size_t size) {
    struct entry **link = link_to(table, &key), *entry = *link;
    if (entry || !size)
        return entry ? entry->value : NULL;
    entry = *link = tare_new_entry(table);
    entry->key = key;
    if (++table->count > table->size / 2)
        grow(table);
    return memset(entry->value, 0, size);
}

void *tare_table_remove(struct table *table, struct tare_channel key) {
    struct entry **link = link_to(table, &key);
    if (!*link)
        return NULL;
    table->count--;
    tare_drop_entry(table, link);
    return table->spare->value;
}
