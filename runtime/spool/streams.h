// The spool's file `streams`: an array of tallies, one for each source line of each loop that was sampled.
#pragma once

#include <assert.h>
#include <stdint.h>

// The prefetcher that is simulated. Lengths and strides are in cache lines.
enum {
    TARE_LINE_BYTES = 64,
    TARE_TRACKED_STREAMS = 32,
    TARE_SHORTEST_STREAM = 8,
    TARE_LONGEST_STRIDE = 16,
    TARE_MOST_STREAMS = 128, // that can be told apart
};

// What became of a cache miss: identifier, and key in the profile and the report.
#define TARE_PREFETCH_CLASSES(X)                                                                             \
    X(WELL_PREFETCHED, "well_prefetched")                                                                    \
    X(TOO_MANY_STREAMS, "too_many_streams")                                                                  \
    X(STREAMS_TOO_SHORT, "streams_too_short")                                                                \
    X(STRIDE_TOO_LARGE, "stride_too_large")                                                                  \
    X(IRREGULAR, "irregular")

enum tare_prefetch_class {
#define X(identifier, key) TARE_##identifier,
    TARE_PREFETCH_CLASSES(X)
#undef X
        TARE_PREFETCH_CLASS_COUNT
};

// A tally without samples is unused. `references` and `misses` are scaled up to the whole run.
struct tare_stream_tally {
    uint64_t samples, references, misses[TARE_PREFETCH_CLASS_COUNT];
    uint32_t loop_line, line;
    uint64_t concurrency[TARE_MOST_STREAMS]; // sampled misses, by the number of live streams less 1
    char function[960], loop_file[1024], file[1024];
};

static_assert(sizeof(struct tare_stream_tally) == 4096, "part of the spool format");
