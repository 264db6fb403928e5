#include "record/map.h"
#include "record/system.h"

#include <stdatomic.h>

struct entry {
    _Atomic uint64_t key, value;
};

struct tare_map_table {
    size_t capacity, count;
    struct entry entries[];
};

static struct entry *place_of(struct tare_map_table *table, uint64_t key) {
    for (size_t i = key * 0x9e3779b97f4a7c15u >> 32;; i++) {
        struct entry *entry = &table->entries[i & (table->capacity - 1)];
        const uint64_t found = entry->key;
        if (found == key || found == 0)
            return entry;
    }
}

uint64_t tare_map_get(const struct tare_map *map, uint64_t key) {
    struct tare_map_table *table = map->table;
    const struct entry *entry = table ? place_of(table, key) : NULL;
    return entry && entry->key == key ? entry->value : 0;
}

static void insert(struct tare_map_table *table, uint64_t key, uint64_t value) {
    struct entry *entry = place_of(table, key);
    table->count += entry->key == 0;
    atomic_store_explicit(&entry->value, value, memory_order_release);
    atomic_store_explicit(&entry->key, key, memory_order_release);
}

bool tare_map_reserve(struct tare_map *map, size_t count) {
    struct tare_map_table *old = map->table;
    if (old && 2 * count <= old->capacity)
        return true;
    size_t capacity = 128;
    while (capacity < 2 * count)
        capacity *= 2;
    struct tare_map_table *table = tare_memory(sizeof *table + capacity * sizeof(struct entry));
    if (!table)
        return false;
    table->capacity = capacity;
    for (size_t i = 0; old && i < old->capacity; i++)
        if (old->entries[i].key)
            insert(table, old->entries[i].key, old->entries[i].value);
    map->table = table;
    return true;
}

bool tare_map_put(struct tare_map *map, uint64_t key, uint64_t value) {
    if (!tare_map_reserve(map, map->table ? map->table->count + 1 : 1))
        return false;
    insert(map->table, key, value);
    return true;
}

// FNV-1a
uint64_t tare_hash(uint64_t seed, const char *text, size_t length) {
    uint64_t hash = (seed ^ 0xcbf29ce484222325u) * 0x100000001b3u;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3u;
    return hash ? hash : 1;
}
