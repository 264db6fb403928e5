// A map from non-zero keys to non-zero values, without malloc. Anyone may read it at any time; writers hold
// the lock. Its memory is never freed, because a reader may still be in an outgrown table.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tare_map {
    struct tare_map_table *_Atomic table;
};

// 0 if the key is absent.
uint64_t tare_map_get(const struct tare_map *map, uint64_t key);
// Makes room for this many keys.
bool tare_map_reserve(struct tare_map *map, size_t count);
bool tare_map_put(struct tare_map *map, uint64_t key, uint64_t value);

// A key for a text, or for several texts by passing the earlier key as `seed`.
uint64_t tare_hash(uint64_t seed, const char *text, size_t length);
