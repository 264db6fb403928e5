// Reads what one process has left in the spool. The files may be cut short or damaged in any way.
#pragma once

#include "trace/path.h"
#include "trace/profile/builder.h"
#include "trace/replay/replay.h"

enum { TARE_MOST_RANKS = 1 << 24 };

struct tare_spool_unit {
    const struct tare_table *table;
    uint32_t first_loop; // among the process's
};

// The file `replayed`. The spool's `half_traced` follow.
struct tare_replayed {
    struct tare_clock_map map;
    struct tare_replay_totals totals;
    uint64_t lag, thread_count;
    // For each thread the raw time, on rank 0's clock, before which the job has compensated its events. One
    // time for all would not do, since some events are recorded long after they happen.
    uint64_t until[];
};

// From the event at this time on, that replay added so much to a thread's times.
struct tare_shift {
    uint64_t time, shift;
};

// The file `shifts` is a series of these.
struct tare_shifts {
    uint64_t thread, count;
    struct tare_shift shifts[];
};

struct tare_spool {
    char *folder;
    uint32_t rank, thread_count;      // every rank has a thread, even if it recorded nothing
    struct tare_process_file process; // its strings end in a zero
    struct tare_thread_file *threads; // as they were before the definitions were read; a live process goes on
    const char *parameters, *note;
    GArray *command; // these texts are interned
    GBytes *definitions;
    GBytes *stacks;
    GHashTable *last_leaves; // by sampler
    GArray *units;
    GArray *regions, *loops, *scopes; // the run's number for each of the process's
    uint32_t program;                 // the region that stands for the program
    double ticks_per_second;
    struct tare_clock_map map;
    struct tare_replayed *replayed; // NULL unless the job has replayed itself
    GMappedFile *shifts;
    GSList **shifts_of; // each thread's tare_shifts in that, in order; NULL without
    GBytes **sums;      // of each thread, or NULL
    // After a gap, all threads' times are this far behind their raw ones, so that they agree again. With
    // UINT64_MAX each keeps its own.
    uint64_t lag;
    GArray *half_traced; // the places of the operations that its streams show as TARE_HALF_TRACED, in order
    uint64_t last_alive; // on its own clock: threads that did not stop go on until then
};

// Of a thread's operation, by how many it has had before.
static inline uint64_t tare_place_in_spool(uint32_t thread, uint64_t count) {
    return (uint64_t)thread << 40 | count;
}

static inline uint32_t tare_run_number(const GArray *numbers, uint32_t own) {
    return own < numbers->len ? g_array_index(numbers, uint32_t, own) : TARE_NONE;
}

// The rate is that of rank 0's clock, or 0 for rank 0 itself. Close the spool even after a failure.
bool tare_spool_open(struct tare_spool *spool, const char *spool_folder, uint32_t rank,
                     double ticks_per_second, GError **error);
void tare_spool_close(struct tare_spool *spool);
// For a job that has replayed itself; the streams will have its shifts.
void tare_spool_load_replayed(struct tare_spool *spool);

// At most `size` bytes of a thread's file from `offset`; fewer, or none, if the file ends or is missing.
GBytes *tare_spool_read(const struct tare_spool *spool, const char *name, uint32_t thread, uint64_t offset,
                        uint64_t size);
// The two steps of that. The descriptor may be negative.
int tare_spool_open_file(const struct tare_spool *spool, const char *name, uint32_t thread);
GBytes *tare_read_range(int descriptor, uint64_t offset, uint64_t size);
// What all its streams will read. They add it to the progress.
uint64_t tare_spool_words(const struct tare_spool *spool);
bool tare_spool_read_whole(const struct tare_spool *spool, const char *name, uint32_t thread, void *into,
                           size_t size);

// life.c: whether the process that writes this folder is still running.
bool tare_spool_is_live(const char *folder);
// On its own clock: now, or when it died. 0 if it has ended by exit.
uint64_t tare_spool_last_alive(const struct tare_spool *spool);

// units.c: adds the process's definitions to the run's, and notes their numbers. May be repeated with others.
// Its events can be read only if its own scopes, which no other rank has, were included.
void tare_spool_define(struct tare_spool *spool, struct tare_definitions *definitions, bool with_own_scopes);
// Adds the thread's counts to the empty arrays.
void tare_spool_tally(struct tare_spool *spool, uint32_t thread, const struct tare_tallies *tallies);
// The region that stands for a program. `command` may be NULL.
uint32_t tare_add_program(struct tare_definitions *definitions, const char *path, const GArray *command);
// Quoted for a shell, if it needs that.
char *tare_shell_word(const char *word);
// scopes.c: the same for a record of a scope or a member. False if it is damaged.
bool tare_spool_define_scope(struct tare_spool *spool, const struct tare_definition *record,
                             struct tare_definitions *definitions, bool with_own);

// stream.c: times are on rank 0's clock, compensated for this thread's own probes, and shifted if the spool
// has shifts. At its end the stream leaves in `builder`, unless that is NULL, what compensation did and, if
// the thread died, where it was.
struct tare_stream *tare_spool_stream(struct tare_spool *spool, uint32_t thread,
                                      struct tare_builder *builder);
// Adds the part that was recorded as a profile, if there is one.
void tare_spool_add_folded(struct tare_spool *spool, uint32_t thread, struct tare_builder *builder);

// sums.c: the same for the calls between windows.
void tare_spool_add_sums(struct tare_spool *spool, uint32_t thread, struct tare_builder *builder);

// stacks.c. They are read before the definitions, which they refer to.
void tare_spool_read_stacks(struct tare_spool *spool);
void tare_spool_note_addresses(const struct tare_spool *spool, struct tare_run_profile *run);
// Gives the profile the thread's CPU times and stacks. Returns when it was in which; NULL without samples.
struct tare_timeline *tare_spool_samples(const struct tare_spool *spool, uint32_t thread,
                                         struct tare_thread_profile *profile);
// Its time is raw and on rank 0's clock, and its leaf is a row of the profile's stacks. False at the end.
bool tare_next_sample(struct tare_timeline *timeline, struct tare_sample *sample);
void tare_timeline_free(struct tare_timeline *timeline);

// accounts.c: how the process ended, and its running totals.
struct tare_process_profile *tare_describe_process(const struct tare_spool *spool);
// origin.c: what rank 0 says of the run, and the program's compilers and source revision.
struct tare_run_profile *tare_describe_run(const struct tare_spool *first,
                                           const struct tare_definitions *definitions);
