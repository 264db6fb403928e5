// The events of a cut, with the samples between them.
#pragma once

#include "common/cut.h"

struct timeline_sample {
    uint64_t start, end;
    const uint32_t *regions; // the archive's, from the outermost
    uint32_t count, timed;   // the first so many are open in the events
};

struct sample_walk {
    Cut *cut;
    event_sink *take_event;
    void (*take_sample)(void *context, const struct timeline_sample *sample);
    void *context;
    const Summary *whole; // NULL if there are no samples
    uint32_t *in_archive; // for each of its regions, plus 1
};

// Both add to the archive's definitions. Without the first, the walk is that of walk_cut.
void prepare_samples(struct sample_walk *walk);
void walk_cut_with_samples(struct sample_walk *walk, uint32_t location);
