// Builds one thread's line of the profile (docs/formats.md) from its events and its counts.
#ifndef TARE_TRACE_PROFILE_BUILDER_H
#define TARE_TRACE_PROFILE_BUILDER_H

#include "spool/fold.h"
#include "trace/replay/replay.h"
#include "trace/spool/spool.h"

// A node of the finished tree. Times are in ticks.
struct tare_call {
    uint32_t parent, region; // node 0 is the root
    bool recursive;
    uint64_t timed_calls;
    double calls, self, raw_self;
    double spot_calls, spot_ticks, sampled_ticks;
    uint64_t counters[TARE_MAX_COUNTERS];
};

struct tare_builder {
    const struct tare_definitions *definitions;
    double ticks_per_second;
    uint64_t origin; // the run's first time
    struct tare_fold fold;
    struct tare_tree_handle handle;

    GArray *calls;
    GArray *open; // the regions that the thread was in when it died
    json_t *values, *parameters;
    GTree *traffic;           // by way and peer
    GHashTable *counted_from; // seconds, by region
    bool started, sampled;
    uint64_t start, raw_start, length, raw_length, paused, clamped, uncertainty, folded_paths;
};

struct tare_builder *tare_builder_new(const struct tare_definitions *definitions, double ticks_per_second,
                                      uint64_t origin);
void tare_builder_free(struct tare_builder *builder);

void tare_builder_put(struct tare_builder *builder, const struct tare_event *event,
                      struct tare_replay_location *location);
// The part of that which needs the rank of the operation's peer in the whole run.
void tare_builder_add_traffic(struct tare_builder *builder, const struct tare_operation *operation,
                              uint32_t peer);

// After the last event.
void tare_builder_end_events(struct tare_builder *builder);
// A further stretch of the thread's life. `regions` and `map` translate its numbers and times.
void tare_builder_add_tree(struct tare_builder *builder, struct tare_tree *tree, const struct tare_fold *fold,
                           const uint32_t *regions, const struct tare_clock_map *map);

// Without `tallies`, the calls are those that were timed.
json_t *tare_builder_to_json(struct tare_builder *builder, const struct tare_tallies *tallies);

// A tare_tree_resizer whose owner is the handle.
struct tare_tree *tare_resize_in_memory(void *handle, size_t old_size, size_t size);

#endif
