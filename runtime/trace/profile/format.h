// The layouts of the stored profile (docs/formats.md), for its reader and its writer.
#ifndef TARE_TRACE_PROFILE_FORMAT_H
#define TARE_TRACE_PROFILE_FORMAT_H

#include "trace/profile/layout.h"
#include "trace/profile/profile.h"

// Definitions as one file has them. A loop's region is a number of that file.
struct tare_stored_definitions {
    GArray *regions, *loops, *counters;
};

extern const struct tare_type tare_run_type, tare_definitions_type, tare_thread_type, tare_process_type;

// The rows of "tree" depend on the run's counters and on each other, so no layout describes them.
json_t *tare_store_path(const struct tare_call_tree *tree, uint32_t index);
bool tare_load_path(struct tare_call_tree *tree, json_t *row, const struct tare_numbering *numbering);

#endif
