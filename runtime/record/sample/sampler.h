// Samples each thread from a timer on its CPU time. The handler walks the whole stack and stores its
// addresses. It calls nothing that a sanitizer or another tool could intercept, and waits for no lock.
#pragma once

#include "record/sample/timeline.h"

#include <ucontext.h>

// For a thread whose file has just been opened. Keeps the samples that it has had before. Needs the lock.
void tare_sampler_attach(struct tare_thread *thread);
// For a thread that stops or ends; the second at the process's end, for all the others. That needs the lock.
void tare_sampler_stop(struct tare_thread *thread);
void tare_sampler_stop_others(void);
// In a forked child, which is sampled in memory until it has a run.
void tare_sampler_restart_in_child(void);

// The calling thread's file, or what stands in for it; NULL unless it is sampled.
extern TARE_THREAD_LOCAL struct tare_thread_file *tare_sampled;
// Whether the process was sampled before it had a run, and has had no probe since.
extern _Atomic bool tare_lacks_probes;

// For the signal's handler.
void tare_take_sample(const ucontext_t *context);

static inline bool tare_has_samples_since(uint64_t time) {
    struct tare_thread_file *file = tare_sampled;
    return file && file->samples_written && tare_sample_at(file, file->samples_written - 1)->time > time;
}

// For a call that is recorded only after it has begun at this time. The thread must be busy.
static inline void tare_claim_samples(uint64_t since) {
    if (tare_sampled)
        tare_cover_samples(tare_sampled, since);
}
