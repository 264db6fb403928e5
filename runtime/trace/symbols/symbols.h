// Finds the functions and lines of the addresses that samples have seen. The last process of a job does so
// for all, and the profile keeps the result, so the run needs no binary afterwards.
#pragma once

#include "trace/profile/profile.h"

// Turns the run's `addresses` into its `frames`. Adds regions for the functions that have none, and names
// each region that stands for callers after the innermost of them.
void tare_find_frames(struct tare_run_profile *run);
