// Reads what one process has left in the spool. The files may be cut short or damaged in any way.
#ifndef TARE_TRACE_SPOOL_SPOOL_H
#define TARE_TRACE_SPOOL_SPOOL_H

#include "spool/clock_map.h"
#include "trace/definitions.h"

enum { TARE_MOST_RANKS = 1 << 24 };

struct tare_spool_unit {
    const struct tare_table *table;
    const uint32_t *regions; // the process's numbers
    uint32_t *loops;         // the run's numbers
};

struct tare_spool {
    char *folder;
    uint32_t rank;
    struct tare_process_file process; // its strings end in a zero
    GBytes *definitions;
    GArray *units;
    GPtrArray *scope_records;
    GArray *regions, *scopes; // the run's number for each of the process's
    struct tare_clock_map map;
    uint32_t program; // the region that stands for the program
};

// What the slots of one thread add up to. Both arrays are sorted by `subject`, a region or a loop of the run.
struct tare_tally {
    uint32_t subject;
    uint64_t counts[2]; // calls; or entries and iterations
};

struct tare_tallies {
    GArray *regions, *loops;
};

// Whether the process that writes this folder is still running.
bool tare_spool_is_live(const char *folder);

bool tare_spool_open(struct tare_spool *spool, const char *folder, uint32_t rank, GError **error);
void tare_spool_close(struct tare_spool *spool);

// Adds the process's regions and loops to the run's, and notes their numbers. May be repeated with others.
void tare_spool_define(struct tare_spool *spool, struct tare_definitions *definitions);

double tare_spool_ticks_per_second(const struct tare_spool *spool);

// At most `size` bytes of a thread's file from `offset`; fewer, or none, if the file ends or is missing.
GBytes *tare_spool_read(const struct tare_spool *spool, const char *name, uint32_t thread, uint64_t offset,
                        uint64_t size);
struct tare_thread_file tare_spool_thread(struct tare_spool *spool, uint32_t thread);

struct tare_tallies tare_spool_tallies(struct tare_spool *spool, uint32_t thread);
void tare_tallies_clear(struct tare_tallies *tallies);

#endif
