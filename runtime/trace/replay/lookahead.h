// A stream that can be read ahead, to the end of a call or to find how a request will end.
#pragma once

#include "trace/definitions.h"
#include "trace/stream.h"

// It stays in place, with its counters and path, until it is dropped.
struct tare_held_event {
    struct tare_event event;
    struct tare_held_event *next;
    uint64_t number;  // 0 until it has been searched
    uint64_t *copies; // of its counters and path, once the stream has read on
};

// The caller sets `stream` and `counter_count`, and zeroes the rest.
struct tare_lookahead {
    struct tare_stream *stream;
    uint32_t counter_count;
    struct tare_held_event *first, *searched, *spare;
    GTree *completions; // among the events up to `searched`, by request
};

// Closes the stream too.
void tare_lookahead_close(struct tare_lookahead *input);
// The IRECV or CANCELLED of a request; NULL if it is not among the next `most_events`.
const struct tare_operation *tare_look_ahead(struct tare_lookahead *input, uint64_t request,
                                             uint32_t most_events);

// The rare parts of the next two.
void tare_copy_pointers(struct tare_held_event *held, uint32_t counter_count);
void tare_forget_first(struct tare_lookahead *input);

// The event after this one, or the first after NULL. NULL at the end.
static inline struct tare_held_event *tare_peek(struct tare_lookahead *input,
                                                struct tare_held_event *previous) {
    struct tare_held_event **link = previous ? &previous->next : &input->first;
    if (*link)
        return *link;
    if (previous && (input->counter_count || previous->event.kind != TARE_EVENT_OPERATION))
        tare_copy_pointers(previous, input->counter_count);
    struct tare_held_event *held = input->spare =
        input->spare ? input->spare : g_new0(struct tare_held_event, 1);
    if (!input->stream->next(input->stream, &held->event))
        return NULL;
    input->spare = g_steal_pointer(&held->next);
    return *link = held;
}

static inline void tare_drop_first(struct tare_lookahead *input) {
    struct tare_held_event *held = input->first;
    if (held->number || held->copies)
        tare_forget_first(input);
    input->first = held->next;
    held->next = input->spare;
    input->spare = held;
}
