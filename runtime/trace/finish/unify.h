// Unifies what the ranks of a run have in common. Packed, it passes between workers, and from each part of a
// finish to the merge.
#pragma once

#include "trace/otf2/writer.h"
#include "trace/spool/spool.h"

// In the spool, once the job has replayed itself.
#define TARE_UNIFIED_FILE "unified"

void tare_unified_init(struct tare_unified *run);
void tare_unified_clear(struct tare_unified *run);
typedef struct tare_unified TareUnified;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TareUnified, tare_unified_clear)

// Rank 0 comes first, and decides on the clock and the mode.
void tare_unify_facts(struct tare_unified *run, const struct tare_spool *spool);

// All but the shared definitions.
GBytes *tare_pack(const struct tare_unified *run);
// Adds what was packed, as a further part. False if it is damaged.
bool tare_unpack(struct tare_unified *run, GBytes *packed);
bool tare_unpack_file(struct tare_unified *run, const char *path, GError **error);
