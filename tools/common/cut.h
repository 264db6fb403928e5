// The events of the selected ranks and seconds of a trace, as a trace that holds together.
// Regions that are open at an edge begin or end there. An operation with a partner outside the cut loses its
// records, and its call stays.
#pragma once

#include "common/partners.h"
#include "common/summary.h"

typedef struct {
    Run source;
    struct tare_archive *archive;
    const struct selection *selection;
    GArray *locations; // the numbers of those that are selected
    uint64_t from, to;
    bool is_for_otf2; // the caller sets this, if switches of tasks need no enters and leaves
    bool has_samples;
    bool *uses_scope; // by its number
    struct partners partners;
} Cut;

// Reads the trace once, up to the end of the cut.
Cut *open_cut(const char *name, const struct selection *selection);

// `message` is the same for a send and its receive, and otherwise 0.
typedef void event_sink(void *context, const struct tare_event *event, uint64_t message);

// Each selected location can be walked once, and in order.
void walk_cut(Cut *cut, uint32_t location, event_sink *sink, void *context);

// Adds the calls that the trace has in the summary's selection.
void import_cut(Summary *summary);
