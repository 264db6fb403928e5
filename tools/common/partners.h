// Decides which operations of a cut trace keep their records: those whose partners are in the cut too.
//
// The operations of one channel form a series, which each member goes through in the same order. A first pass
// finds the stretch of each series that all members have inside the cut, so no events are held in memory.
#pragma once

#include "common/selection.h"
#include "trace/otf2/reader.h"
#include "trace/replay/receives.h"

// The caller sets the first two members, and zeroes the rest.
struct partners {
    const struct tare_definitions *definitions;
    const struct selection *selection;
    GHashTable *series;
    // Of the location that is being read.
    const struct tare_archive_location *location;
    struct tare_lookahead input;
    struct tare_receives receives;
};

// Both passes go through the locations in order, and read the events of each from `input`.
void begin_location(struct partners *partners, struct tare_archive *archive, uint32_t location);
void end_location(struct partners *partners);

// The first pass: every operation up to the end of the cut, and then `settle_partners`.
void count_operation(struct partners *partners, const struct tare_operation *operation, bool is_before_cut);
void settle_partners(struct partners *partners, bool has_end);

// The second pass, over the same operations. A send and its receive get the same `message`, which is not 0.
// The turns of a lock are counted anew.
bool has_partners(struct partners *partners, struct tare_operation *operation, uint64_t *message);
