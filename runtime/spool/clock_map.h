// From one process's ticks to rank 0's: a line through the two moments at which the clocks were compared,
// which takes out offset and drift.
#pragma once

#include "spool/format.h"

struct tare_clock_map {
    bool moves;
    struct tare_clock_match through;
    double rate;
};

// `nominal_rate` serves if the job died before the second comparison.
static inline struct tare_clock_map tare_clock_map_through(const struct tare_clock_match matches[2],
                                                           double nominal_rate) {
    const double rate = (double)(int64_t)(matches[1].reference - matches[0].reference) /
                        (double)(int64_t)(matches[1].ticks - matches[0].ticks);
    const bool plausible =
        matches[1].ticks > matches[0].ticks && rate > nominal_rate * 0.99 && rate < nominal_rate * 1.01;
    return (struct tare_clock_map){matches[0].ticks != matches[0].reference, matches[0],
                                   plausible ? rate : nominal_rate};
}

static inline uint64_t tare_clock_map(const struct tare_clock_map *map, uint64_t ticks) {
    if (!map->moves)
        return ticks;
    const double since = (double)(int64_t)(ticks - map->through.ticks) * map->rate;
    return map->through.reference + (uint64_t)(since > -9e18 && since < 9e18 ? (int64_t)since : 0);
}
