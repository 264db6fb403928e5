// Passes a burst of references through a cache, and its misses through a table of streams.
#pragma once

#include "spool/streams.h"

#include <stdbool.h>
#include <stddef.h>

enum { TARE_CACHE_SETS = 1024, TARE_CACHE_WAYS = 8, TARE_INSTRUCTION_BITS = 11 };

struct tare_access {
    uintptr_t address, instruction; // the second only tells instructions apart
    struct tare_stream_tally *tally;
};

// A miss whose class depends on how its stream goes on.
struct tare_open_miss {
    struct tare_stream_tally *tally; // NULL if it is not to be counted
    uint32_t concurrency;
    enum tare_prefetch_class alone; // its class if no stream comes of it
};

// Starts as zeros.
struct tare_simulator {
    uintptr_t cache[TARE_CACHE_SETS][TARE_CACHE_WAYS]; // lines, the latest first
    uint64_t weight;
    struct tare_stride {
        uintptr_t address, step;
    } strides[1 << TARE_INSTRUCTION_BITS];
    struct tare_data_stream {
        uintptr_t line;
        uint32_t used, length;
        int direction;
        bool is_real; // and no stray miss
    } streams[TARE_MOST_STREAMS];
    struct tare_open_miss open[TARE_MOST_STREAMS][TARE_SHORTEST_STREAM];
};

// Adds to the tallies, which threads may share. Each access stands for `weight` of them.
void tare_simulate(struct tare_simulator *simulator, const struct tare_access *accesses, uint32_t count,
                   uint64_t weight);
