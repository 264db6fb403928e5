// Reads what one process has left in the spool. The files may be cut short or damaged in any way.
#ifndef TARE_TRACE_SPOOL_SPOOL_H
#define TARE_TRACE_SPOOL_SPOOL_H

#include "spool/clock_map.h"
#include "trace/profile/profile.h"

enum { TARE_MOST_RANKS = 1 << 24 };

struct tare_spool_unit {
    const struct tare_table *table;
    const uint32_t *regions; // the process's numbers
    uint32_t *loops;         // the run's numbers
};

// The start of the file `replayed`. For each thread follows the raw time, on rank 0's clock, before which the
// job has compensated its events. One time for all would not do, since some events are recorded long after
// they happen.
struct tare_replayed {
    struct tare_clock_map map;
    uint64_t unmatched_receives, other_unmatched, clamps;
};

// An entry of `shifts-N`: from the event that has this time on, that replay added so much to a thread's
// times.
struct tare_shift {
    uint64_t time, shift;
};

struct tare_spool {
    char *folder;
    uint32_t rank;
    struct tare_process_file process; // its strings end in a zero
    struct tare_thread_file *threads; // as they were before the definitions were read; a live process goes on
    GString *texts;                   // holds the next three
    const char *parameters, *note;
    GPtrArray *command;
    GBytes *definitions;
    GArray *units;
    GPtrArray *scope_records;
    GArray *regions, *scopes; // the run's number for each of the process's
    struct tare_clock_map map;
    struct tare_replayed replayed;
    GBytes *replayed_until; // NULL unless the job has replayed itself
    uint64_t last_alive;    // on its own clock: threads that did not stop go on until then
    uint32_t program;       // the region that stands for the program
};

// Whether the process that writes this folder is still running.
bool tare_spool_is_live(const char *folder);

// Close it even after a failure.
bool tare_spool_open(struct tare_spool *spool, const char *spool_folder, uint32_t rank, GError **error);
void tare_spool_close(struct tare_spool *spool);

// Every rank has a location, even if it recorded nothing.
static inline uint32_t tare_spool_thread_count(const struct tare_spool *spool) {
    return MAX(spool->process.thread_count, 1);
}

// Adds the process's definitions to the run's, and notes their numbers. May be repeated with others. Its
// events can be read only if its own scopes, which no other rank has, were included.
void tare_spool_define(struct tare_spool *spool, struct tare_definitions *definitions, bool with_own_scopes);

double tare_spool_ticks_per_second(const struct tare_spool *spool);
// The rate is that of rank 0's clock.
void tare_spool_map_clock(struct tare_spool *spool, double ticks_per_second);
// The same for a job that has replayed itself; the streams will have its shifts.
void tare_spool_load_replayed(struct tare_spool *spool, double ticks_per_second);
uint64_t tare_spool_replayed_until(const struct tare_spool *spool, uint32_t thread);

// Quoted for a shell, if it needs that.
char *tare_shell_word(const char *word);

// At most `size` bytes of a thread's file from `offset`; fewer, or none, if the file ends or is missing.
GBytes *tare_spool_read(const struct tare_spool *spool, const char *name, uint32_t thread, uint64_t offset,
                        uint64_t size);
bool tare_spool_read_whole(const struct tare_spool *spool, const char *name, uint32_t thread, void *into,
                           size_t size);

struct tare_tallies tare_spool_tallies(struct tare_spool *spool, uint32_t thread);
void tare_tallies_clear(struct tare_tallies *tallies);

#endif
