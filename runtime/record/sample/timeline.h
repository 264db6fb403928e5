// When a thread's samples were taken. All of this may run in the handler of Tare's signal.
#pragma once

#include "record/thread.h"
#include "spool/stacks.h"

// Gives the time to the leaf, and notes when it ended. `thread` may be NULL; then older notes are dropped.
void tare_add_sample(struct tare_thread_file *file, struct tare_thread *thread, uint32_t leaf, uint64_t time,
                     uint64_t nanoseconds);
// Moves the samples after this time to leaves of the kind TARE_STACK_IN_CALL.
void tare_cover_samples(struct tare_thread_file *file, uint64_t since);

static inline struct tare_sample *tare_sample_at(struct tare_thread_file *file, uint64_t index) {
    return (struct tare_sample *)((char *)file + TARE_SAMPLES_OFFSET) + index % TARE_RING_SAMPLES;
}
