// The functions that call GCC's hooks. Each gets what the plugin would have made for it: a unit with one
// probe.
#pragma once

#include "tare/abi.h"

struct tare_hooked_function {
    const void *address; // NULL once it has been unloaded
    struct tare_module module;
    struct tare_hooked_function *next;
    struct tare_probe spare;
    struct tare_table table; // its parts follow
};

// The two functions that were last looked up among those of like address. Anyone may read and write it.
enum { TARE_HOOK_CACHE_SIZE = 1 << 14 };
extern __attribute__((
    visibility("hidden"))) struct tare_hooked_function *_Atomic tare_hook_cache[TARE_HOOK_CACHE_SIZE][2];

static inline struct tare_hooked_function *_Atomic *tare_hook_cache_line(const void *address) {
    return tare_hook_cache[(uintptr_t)address / 16 % TARE_HOOK_CACHE_SIZE];
}

// Defines the function if need be, and puts it into the cache. NULL if it is not to be counted. Keeps errno.
struct tare_hooked_function *tare_meet_function(const void *address);

// Call outside of probes, when objects have been loaded and bound.
void tare_load_symbols_if_wanted(void);
