// The events of one thread in order, from whatever source. Regions have the run's numbers.
#pragma once

#include "spool/event.h"

#include <stdbool.h>

struct tare_stream {
    // False at the end, however often it is asked.
    bool (*next)(struct tare_stream *stream, struct tare_event *event);
    void (*close)(struct tare_stream *stream); // frees it too
    // May be NULL. The next events, as far as they are steps; it may always give none.
    uint32_t (*next_steps)(struct tare_stream *stream, struct tare_step steps[TARE_STEP_BATCH]);
    bool interleaves_tasks; // as other tools have it, a task does not run inside the one that it interrupts
};
