// Gives the calls that were only counted their time and their place in the tree. Measured time is only ever
// moved from a timed caller to its untimed callees, so totals stay as they were measured.
#ifndef TARE_TRACE_PROFILE_ESTIMATE_H
#define TARE_TRACE_PROFILE_ESTIMATE_H

#include "trace/profile/profile.h"

// What spot checks and samples saw of one call path.
struct tare_evidence {
    double spot_calls, spot_time, sampled_time;
};

// Samples of this `time` were taken while `timed` was the innermost timed path, and fell in `path`.
struct tare_share {
    uint32_t timed, path;
    double time;
};

// In these three, `evidence` has an element for each path.
void tare_share_samples(struct tare_call_tree *tree, struct tare_evidence *evidence, const GArray *shares);

// Spot checks only carry time for what samples did not see.
void tare_share_spots(struct tare_call_tree *tree, const struct tare_evidence *evidence);

// Spreads each region's exact count in `tallies`, which may be NULL, over its paths. Fills in
// `thread->calls`.
void tare_share_calls(struct tare_thread_profile *thread, const struct tare_evidence *evidence,
                      const struct tare_definitions *definitions, const GArray *tallies);

#endif
