// A run's profile, added up over its ranks and threads.
#pragma once

#include "common/selection.h"
#include "common/text.h"
#include "trace/profile/profile.h"

struct region_totals {
    double counted_from;                     // INFINITY if it was always timed
    double most_on_a_thread, on_this_thread; // the latter while a thread is added
    uint32_t busiest_rank, busiest_thread;
    bool seen;
    struct tare_totals totals;
};

struct loop_totals {
    uint64_t entries, iterations;
    struct tare_amount time;
};

// All the traffic of one way from one rank to another.
struct route {
    uint32_t way, from, to;
    uint64_t count, bytes;
};

struct thread_totals {
    struct tare_thread_profile *facts;      // without its tree and its counts, which have gone into the sums
    double by_kind[TARE_REGION_KIND_COUNT]; // exclusive; all of the user's code is under TARE_REGION_USER
    GArray *stacks; // the number of the sampled stack for each of its rows, or 0; may be NULL
    // Only in a run with gaps (sums.h):
    GArray *waiting;
    double busy, idle, summed_useful, levelled;
};

typedef struct {
    Run source;
    const struct selection *selection;
    struct tare_definitions *shared_definitions; // if set before it is read, the run's are added to these
    struct tare_run_profile *run;
    struct tare_definitions definitions; // the run's
    struct tare_call_tree tree;
    GArray *regions; // see totals_of
    struct loop_totals *loops;
    GArray *threads, *values, *routes, *parameters;
    GPtrArray *processes;
    uint64_t incidents[TARE_INCIDENT_COUNT];
    double runtime, raw_runtime;
    double sample_time; // that one sample stands for
    GHashTable *index;  // of the values, routes and parameters
    GArray *lines, *library_calls;
    struct samples *samples;
    double sample_count;
    struct loop_index *loop_index;
    GArray *touched; // the regions of the thread that is being added
    GArray *summed_bytes;
    bool is_read, has_gaps;
} Summary;

// It is empty. `selection` may be NULL.
Summary *new_summary(Run run, const struct selection *selection);
// Each takes its record over. The run comes first.
void add_run(void *summary, struct tare_run_profile *run);
void add_thread(void *summary, struct tare_thread_profile *thread);
void add_process(void *summary, struct tare_process_profile *process);
// While a thread is added: it has spent so much more time in a path.
void add_to_thread(Summary *summary, struct thread_totals *thread, uint32_t path, double seconds);
// NULL if there is none. The summary must have been read.
const struct thread_totals *find_thread(const Summary *summary, uint32_t rank, uint32_t thread);
// Reads the run, unless its records have been added, and sums up. An outline has only the facts of the run,
// and the lives of its threads.
bool read_summary(Summary *summary, bool in_outline, GError **error);
// All that, for what the user named. The command fails if it cannot be read.
Summary *load_summary(const char *name, const struct selection *selection);
void free_summary(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, free_summary)

static inline struct tare_call_path *path_at(const Summary *summary, uint32_t index) {
    return tare_path(&summary->tree, index);
}

static inline struct region_totals *totals_of(const Summary *summary, uint32_t region) {
    const size_t size =
        sizeof(struct region_totals) + summary->tree.counter_count * sizeof(struct tare_amount);
    return (struct region_totals *)(summary->regions->data + region * size);
}

static inline const struct tare_thread_profile *thread_at(const Summary *summary, uint32_t index) {
    return g_array_index(summary->threads, struct thread_totals, index).facts;
}

static inline const struct tare_region *region_of(const Summary *summary, uint32_t path) {
    return tare_region(&summary->definitions, path_at(summary, path)->region);
}

// Of all regions, summed over threads.
static inline double total_time(const Summary *summary) {
    return path_at(summary, 0)->totals.time.inclusive;
}

// Nothing has counted its calls.
static inline bool is_only_sampled(const struct tare_region *region) {
    return region->kind == TARE_REGION_SAMPLED || region->kind == TARE_REGION_SYSTEM;
}

static inline bool is_users(const struct tare_region *region) {
    return region->kind <= TARE_REGION_USER || region->kind == TARE_REGION_CALLERS ||
           region->kind == TARE_REGION_SAMPLED;
}

// The file name of its program or library; empty if that is not known.
const char *module_of(const Summary *summary, const struct tare_region *region);

// A line of source, and the function that it is in. Its texts are interned.
struct place {
    const char *function, *file;
    uint32_t line;
};

static inline struct place place_of(const struct tare_region *region) {
    return (struct place){region->name, region->file, region->line};
}

struct finding {
    const char *text;
    double seconds;     // to be gained
    struct place place; // to be fixed
};

struct place place_of_loop(const struct tare_definitions *definitions, uint32_t loop);
// "grid.c:88"
#define format_source(place) format_place((place).file, (place).line)
// With "file" and "line", and the function under `key`.
json_t *describe_place(const char *key, struct place place);

// It has empty texts.
extern const struct tare_region no_region;

// The innermost of the user's regions above a path, or no_region.
const struct tare_region *caller_of(const Summary *summary, uint32_t path);
// The names of its regions from the outermost, joined.
char *path_name(const Summary *summary, uint32_t path, const char *separator);
// Device streams are not counted.
uint32_t count_threads(const Summary *summary);
// "auto", "full" or "profile"; for a trace alone, "archive" or "partial archive".
const char *mode_name(const struct tare_run_profile *run);
