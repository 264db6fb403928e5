// Narrows a summary to what the user asked for with --under and --no-startup.
#pragma once

#include "common/summary.h"

// By its name, with or without parameters, by its linker name, or by a pattern with * and ?.
bool is_named(const struct tare_region *region, const char *name);

// Keeps the paths from the outermost that match, and drops start-up and shut-down. The tree is not yet
// linked.
void narrow_summary(Summary *summary);
