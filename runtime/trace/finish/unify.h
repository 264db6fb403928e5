// What the ranks of a run have in common: its facts and its unified definitions. Packed, they pass between
// workers, and from each part of a finish to the merge.
#ifndef TARE_TRACE_FINISH_UNIFY_H
#define TARE_TRACE_FINISH_UNIFY_H

#include "trace/otf2/writer.h"

// In the spool, once the job has replayed itself.
#define TARE_UNIFIED_FILE "unified"

// Rank 0 decides on the clock and the mode. Counters are those that every rank has, or none.
struct tare_unified {
    uint32_t ranks, mode, paradigm; // no ranks until one has been added
    gboolean is_raw;
    double ticks_per_second;
    uint64_t origin, date;
    struct tare_definitions definitions;
};

void tare_unified_init(struct tare_unified *run);
void tare_unified_clear(struct tare_unified *run);
typedef struct tare_unified TareUnified;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TareUnified, tare_unified_clear)

// The spool's clock must have been mapped. Rank 0 comes first.
void tare_unify_facts(struct tare_unified *run, const struct tare_spool *spool);

// With the definitions that follow the `shared` ones. `locations` may be NULL.
GBytes *tare_pack(const struct tare_unified *run, struct tare_counts shared, const GArray *locations);
// Adds what was packed, and tells in `late` which numbers its definitions got. False if it is damaged.
bool tare_unpack(struct tare_unified *run, GBytes *packed, struct tare_renumbering *late, GArray *locations);
// The same from a file. `late` and `locations` may be NULL in both.
bool tare_unpack_file(struct tare_unified *run, const char *folder, const char *name,
                      struct tare_renumbering *late, GArray *locations, GError **error);

// A writer for the run, yet to be opened.
struct tare_writer tare_writer_for(struct tare_unified *run, struct tare_counts shared, GArray *locations);

#endif
