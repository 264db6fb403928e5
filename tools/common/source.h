// Reads the source files that a run names.
#pragma once

#include "common/summary.h"

// The file's lines, without their ends, for g_strfreev. NULL if it is neither there nor beside the run, or is
// no source. `has_changed` tells whether it is newer than the run.
char **read_source(const Summary *summary, const char *path, bool *has_changed);
