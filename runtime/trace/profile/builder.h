// Builds one thread's profile from its events and its counts.
#pragma once

#include "spool/clock_map.h"
#include "spool/fold.h"
#include "trace/profile/profile.h"

struct tare_builder {
    const struct tare_definitions *definitions;
    double ticks_per_second;
    uint64_t origin; // the run's first time
    struct tare_fold fold;
    struct tare_tree_handle handle;

    struct tare_thread_profile *thread;
    GArray *evidence;         // for each path of its tree
    GArray *open;             // the thread's
    GTree *traffic;           // by peer and way
    GHashTable *counted_from; // seconds, by region
    bool started, sampled;
    uint32_t sample_nanoseconds;
    uint64_t start, raw_start, length, raw_length, paused, clamped, uncertainty;
};

struct tare_builder *tare_builder_new(const struct tare_definitions *definitions, double ticks_per_second,
                                      uint64_t origin);
void tare_builder_free(struct tare_builder *builder);

// For an operation of `rank`. These change no time; all other events go to the fold.
void tare_builder_add_traffic(struct tare_builder *builder, const struct tare_operation *operation,
                              uint32_t rank);

// `peer` is a rank of the run, or TARE_NONE.
void tare_builder_count_traffic(struct tare_builder *builder, enum tare_way way, uint32_t peer,
                                uint64_t count, uint64_t bytes);

// After the last event.
void tare_builder_end_events(struct tare_builder *builder);
// A further stretch of the thread's life. `regions` and `map` translate its numbers and times.
void tare_builder_add_tree(struct tare_builder *builder, struct tare_tree *tree, const struct tare_fold *fold,
                           const uint32_t *regions, const struct tare_clock_map *map);

// Hands the profile over. Without `tallies`, the calls are those that were timed.
struct tare_thread_profile *tare_builder_finish(struct tare_builder *builder,
                                                const struct tare_tallies *tallies, uint32_t rank,
                                                uint32_t number, const char *name, bool is_device);

// estimate.c. `evidence` has what spot checks and samples saw of each call path.
struct tare_evidence {
    double spot_calls, spot_time, sampled_time;
};

// Samples of this `time` were taken while `timed` was the innermost timed path, and fell in `path`.
struct tare_share {
    uint32_t timed, path;
    double time;
};

void tare_share_samples(struct tare_call_tree *tree, struct tare_evidence *evidence, const GArray *shares);
// Spot checks only carry time for what samples did not see.
void tare_share_spots(struct tare_call_tree *tree, const struct tare_evidence *evidence);
// Spreads each region's exact count in `tallies`, which may be NULL, over its paths, and fills in `calls`.
void tare_share_calls(struct tare_thread_profile *thread, const struct tare_evidence *evidence,
                      const struct tare_definitions *definitions, const GArray *tallies);

// A tare_tree_resizer whose owner is the handle.
struct tare_tree *tare_resize_in_memory(void *handle, size_t old_size, size_t size);
