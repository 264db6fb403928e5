#include "record/sampler.h"
#include "record/buffer.h"
#include "record/clock.h"
#include "record/interrupts.h"
#include "record/probe.h"
#include "record/run.h"
#include "record/sites.h"

#include <errno.h>
#include <sys/resource.h>

enum { STACK_WORDS = 512, PAGE = 4096, KEPT_SAMPLES = 64 };

struct tare_sample {
    uint64_t time;
    struct tare_stack stack;
    uintptr_t words[STACK_WORDS];
};

static void do_without_samples(struct tare_thread *thread) {
    thread->samples = NULL;
    thread->sample_count = 0;
    tare_count_incident(TARE_NO_SAMPLER, 1);
}

void tare_sampler_start(struct tare_thread *thread) {
    const uint64_t tick = tare_timer_resolution();
    const uint64_t period = tick > TARE_SAMPLE_NANOSECONDS ? tick : TARE_SAMPLE_NANOSECONDS;
    sigset_t signals;
    tare_lock(&signals);
    thread->samples = tare_arena_take(&thread->arena, KEPT_SAMPLES * sizeof *thread->samples);
    tare_unlock(&signals);
    thread->tried_sampling = true;
    if (!thread->samples || !tare_start_timer(thread, TARE_SAMPLE_NANOSECONDS)) {
        do_without_samples(thread);
        return;
    }
    thread->file->sampled = true;
    thread->file->sample_nanoseconds = (uint32_t)period;
    thread->samples_time = tare_now();
}

void tare_signal_stack_has_changed(void) {
    const int saved_errno = errno;
    struct tare_thread *thread = tare_self;
    if (thread && thread->timer_nanoseconds && !tare_start_timer(thread, thread->timer_nanoseconds) &&
        thread->samples)
        do_without_samples(thread);
    errno = saved_errno;
}

TARE_UNSANITIZED static void copy_state(struct tare_sample *sample, const mcontext_t *machine) {
#ifdef __x86_64__
    sample->stack.address = (uintptr_t)machine->gregs[REG_RIP];
    sample->stack.stack_pointer = (uintptr_t)machine->gregs[REG_RSP];
    sample->stack.frame_pointer = (uintptr_t)machine->gregs[REG_RBP];
#else
    sample->stack.address = machine->pc;
    sample->stack.stack_pointer = machine->sp;
    sample->stack.frame_pointer = machine->regs[29];
    sample->stack.link = machine->regs[30];
#endif
    const volatile uintptr_t *words = (void *)sample->stack.stack_pointer; // or the loop would become memcpy
    size_t count = 0;
    for (; count < STACK_WORDS && sample->stack.stack_pointer % sizeof *words == 0; count++) {
        const uintptr_t address = (uintptr_t)&words[count];
        if ((count == 0 || address % PAGE == 0) && !tare_is_readable(address))
            break;
        sample->words[count] = words[count];
    }
    sample->stack.copy = (const char *)sample->words;
    sample->stack.copy_size = count * sizeof *words;
}

// If no probe runs for long, a random choice of the samples stands for all of them.
TARE_UNSANITIZED void tare_sample(struct tare_thread *thread, const ucontext_t *context, uint64_t now) {
    if (!thread->samples || thread->busy || !thread->recording)
        return;
    const uint64_t count = ++thread->sample_count;
    const uint64_t slot = count <= KEPT_SAMPLES ? count - 1 : tare_random(thread) % count;
    if (slot < KEPT_SAMPLES) {
        thread->samples[slot].time = now;
        copy_state(&thread->samples[slot], &context->uc_mcontext);
    }
    tare_expire_quiet_sites(thread, now);
}

static void record_sample(struct tare_visit *visit, struct tare_stack stack, uint64_t ticks) {
    struct tare_path path;
    path.length = 0;
    const bool is_counting =
        stack.address >= (uintptr_t)tare_counting_start && stack.address < (uintptr_t)tare_counting_end;
    if (!is_counting)
        tare_find_callers(visit->thread, stack, TARE_NONE, &path);
    tare_record_path(visit, is_counting ? TARE_CODE_COUNTING : TARE_CODE_SAMPLE, &ticks, 1, &path);
}

void tare_take_samples(struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    const uint64_t count = thread->sample_count, kept = count < KEPT_SAMPLES ? count : KEPT_SAMPLES;
    thread->sample_count = 0;
    // Time in which the thread had to yield its core belongs to what it was doing. Sleep does not.
    struct rusage usage = {0};
    const bool slept = getrusage(RUSAGE_THREAD, &usage) != 0 || usage.ru_nvcsw != thread->sleeps;
    const uint64_t ticks =
        slept ? count * tare_ticks(thread->file->sample_nanoseconds) : visit->start - thread->samples_time;
    thread->sleeps = usage.ru_nvcsw;
    thread->samples_time = visit->start;
    for (const struct tare_sample *sample = thread->samples; sample < thread->samples + kept; sample++) {
        // One that came after the event of a backdated visit lies in the call that it starts, or in idle
        // time.
        if (thread->recording && (!visit->backdate || sample->time <= visit->backdate))
            record_sample(visit, sample->stack, ticks / kept);
    }
}
