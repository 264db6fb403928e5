// When a call would have ended if no rank had had any probes. Subtracting on each rank alone is not enough: a
// rank with few probes waits for one with many, and inherits its delay. docs/compensation.md states the
// rules.
#pragma once

#include "trace/replay/replay.h"

enum { TARE_SIZE_CLASSES = 32 };

// What one location has learnt from its messages so far, by the bit length of their size. In ticks; 0 is
// unknown.
struct tare_message_times {
    uint64_t transfer[TARE_SIZE_CLASSES]; // from those that it waited for
    uint64_t copy[TARE_SIZE_CLASSES];     // from those that were already there
};

uint64_t tare_compensate(struct tare_message_times *times, const struct tare_sync *sync);
