// Decides which operations of a cut trace keep their records: those whose partners are in the cut too.
//
// Operations that pair up form a series, such as the messages of one sender, receiver and tag, or the
// collectives of one communicator. Each member meets the series in the same order. A first pass finds the
// stretch of each series that all members have inside the cut, so no events are held in memory.
#ifndef TARE_TOOLS_PARTNERS_H
#define TARE_TOOLS_PARTNERS_H

#include "common/selection.h"
#include "trace/otf2/reader.h"

struct partners {
    const struct tare_definitions *definitions;
    const struct selection *selection;
    GHashTable *series, *members;
};

void init_partners(struct partners *partners, const struct tare_definitions *definitions,
                   const struct selection *selection);
void clear_partners(struct partners *partners);

// The first pass: every operation up to the end of the cut, and then `settle_partners`.
void count_operation(struct partners *partners, const struct tare_archive_location *location,
                     const struct tare_operation *operation, bool is_before_cut);
void settle_partners(struct partners *partners, bool has_end);

// The second pass, over the same operations. A send and its receive get the same `message`, which is not 0.
// The turns of a lock are counted anew.
bool has_partners(struct partners *partners, const struct tare_archive_location *location,
                  struct tare_operation *operation, uint64_t *message);

// Where the operation's peer or root stands among the members of its scope. TARE_NONE if it names no rank.
uint32_t place_of_peer(const struct tare_definitions *definitions, uint32_t rank,
                       const struct tare_operation *operation);
// The same as a rank of the whole run.
uint32_t rank_of_peer(const struct tare_definitions *definitions, uint32_t rank,
                      const struct tare_operation *operation);

#endif
