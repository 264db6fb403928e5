// Measures what probes cost beyond the visits that Tare times itself. Each thread does so again and again as
// it runs, since the cost changes with the core's clock rate and with what its neighbour does.
#pragma once

#include "record/counters.h"
#include "record/thread.h"

static inline size_t tare_costs_size(void) {
    return offsetof(struct tare_costs, counters) + tare_counter_count * sizeof(uint64_t);
}

// Call in a visit, with signals blocked. Also sets the thread's costs of counting and of a spot check.
struct tare_costs tare_calibrate(struct tare_thread *thread);
