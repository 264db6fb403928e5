// Gives the calls that were only counted their time and their place in the tree. Measured time is only ever
// moved from a timed caller to its untimed callees, so totals stay as they were measured.
#ifndef TARE_TRACE_PROFILE_ESTIMATE_H
#define TARE_TRACE_PROFILE_ESTIMATE_H

#include "trace/profile/builder.h"

// Samples of `ticks` were taken while `timed` was the innermost timed node, and fell in `node`.
struct tare_share {
    uint32_t timed, node;
    double ticks;
};

void tare_share_samples(GArray *calls, const GArray *shares);

// Spot checks only carry time for what samples did not see.
void tare_share_spots(GArray *calls);

// Spreads each region's exact count over its nodes. Returns the calls and the timed calls of each region.
GArray *tare_share_calls(GArray *calls, const struct tare_definitions *definitions, const GArray *tallies);

#endif
