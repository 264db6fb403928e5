// A stream that can be read ahead, to find how a request will end.
#ifndef TARE_TRACE_REPLAY_LOOKAHEAD_H
#define TARE_TRACE_REPLAY_LOOKAHEAD_H

#include "trace/definitions.h"
#include "trace/stream.h"

// The caller sets `stream` and `counter_count`, and zeroes the rest.
struct tare_lookahead {
    struct tare_stream *stream;
    uint32_t counter_count;
    GQueue held;             // events that were read ahead
    GHashTable *completions; // the queue of those among them for each request
    // Reading ahead would overwrite the stream's own copies of these.
    uint64_t counters[TARE_MAX_COUNTERS];
    uint32_t path[TARE_MAX_PATH];
};

// Closes the stream too.
void tare_lookahead_close(struct tare_lookahead *lookahead);
// The IRECV or CANCELLED of a request; NULL if it is not among the next `most_events`. Holds until it is
// read.
const struct tare_operation *tare_look_ahead(struct tare_lookahead *lookahead, uint64_t request,
                                             uint32_t most_events);

void tare_read_held(struct tare_lookahead *lookahead, struct tare_event *event);
void tare_keep_pointers(struct tare_lookahead *lookahead, struct tare_event *event);

static inline bool tare_has_path(const struct tare_event *event) {
    return event->kind == TARE_EVENT_SAMPLE || event->kind == TARE_EVENT_SPOT;
}

// As the stream's `next`.
static inline bool tare_read(struct tare_lookahead *lookahead, struct tare_event *event) {
    if (G_UNLIKELY(lookahead->held.length))
        tare_read_held(lookahead, event);
    else if (!lookahead->stream->next(lookahead->stream, event))
        return false;
    else if (G_UNLIKELY(lookahead->counter_count || tare_has_path(event)))
        tare_keep_pointers(lookahead, event);
    return true;
}

#endif
