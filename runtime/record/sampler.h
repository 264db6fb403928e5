// Samples of where the thread is, for the time of regions that are only counted. The timer's handler copies
// the registers and the top of the stack, and the thread's next visit to the runtime finds the regions in
// them.
#pragma once

#include "record/events.h"

#include <ucontext.h>

// Tries once for each thread. Where that fails, spot checks stand in.
void tare_sampler_start(struct tare_thread *thread);

// For the signal's handler.
void tare_sample(struct tare_thread *thread, const ucontext_t *context, uint64_t now);

static inline bool tare_has_samples(const struct tare_thread *thread) {
    return thread->sample_count != 0;
}

// Each visit does this first, so all waiting samples were taken under the innermost timed frame.
void tare_take_samples(struct tare_visit *visit);
