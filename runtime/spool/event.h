// One thing that happened on one thread, whether it was read from a spool or from an OTF2 archive.
#pragma once

#include "spool/operation.h"

#include <stdbool.h>
#include <stdint.h>

enum tare_event_kind {
    TARE_EVENT_ENTER,
    TARE_EVENT_LEAVE,
    TARE_EVENT_BRACKET, // enters a region whose own start was not timed; a LEAVE closes it
    TARE_EVENT_COUNTED,
    TARE_EVENT_TIMED_AGAIN,
    TARE_EVENT_VALUE, // `region` has its name
    TARE_EVENT_PARAMETER,
    TARE_EVENT_GAP, // the time from this one to the next is in the sums; an archive has `region` there
    TARE_EVENT_SKIP,
    TARE_EVENT_START,
    TARE_EVENT_STOP,
    TARE_EVENT_SAMPLE, // `ticks` were spent in `path`
    TARE_EVENT_SPOT,   // `calls` of `path` took about `ticks`
    TARE_EVENT_PAUSE,
    TARE_EVENT_RESUME,
    TARE_EVENT_OPERATION,
};

static inline bool tare_event_has_region(enum tare_event_kind kind) {
    return kind <= TARE_EVENT_SKIP;
}

// The pointers hold until the next event is read.
struct tare_event {
    enum tare_event_kind kind;
    uint32_t region;
    uint64_t time, raw_time;
    const uint64_t *counters; // running totals
    union {
        struct {
            uint64_t calls, ticks;
            const uint32_t *path; // outermost first
            uint32_t path_length;
        };
        double value;
        struct tare_operation operation;
    };
};

// An enter or a leave, without counters. Nearly all events are these, so they travel in batches.
struct tare_step {
    uint64_t time, raw_time;
    uint32_t region;
    enum tare_event_kind kind;
};

enum { TARE_STEP_BATCH = 128 };
