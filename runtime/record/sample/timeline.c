#include "record/sample/timeline.h"
#include "record/run.h"
#include "record/sample/stacks.h"

// Each further stretch of stored samples stands for twice the time, so that the file stays small.
enum { DRAINED_AT_ONCE = 60, STRETCH = 1 << 18 };

// A sample that is left out gives its time to the next.
static void drain(struct tare_thread_file *file, struct tare_thread *thread) {
    struct tare_sample kept[DRAINED_AT_ONCE];
    const uint64_t least = (uint64_t)file->sample_nanoseconds / 2000 << file->samples_stored / STRETCH;
    uint64_t count = 0, microseconds = thread ? thread->unstored_microseconds : 0;
    for (uint64_t i = 0; i < DRAINED_AT_ONCE; i++) {
        kept[count] = *tare_sample_at(file, file->samples_drained + i);
        microseconds += kept[count].microseconds;
        if (microseconds >= least) {
            kept[count++].microseconds = microseconds < UINT32_MAX ? (uint32_t)microseconds : UINT32_MAX;
            microseconds = 0;
        }
    }
    if (thread)
        thread->unstored_microseconds = microseconds;
    if (thread && count && thread->recording && !thread->tree_state &&
        tare_write_at(tare_spool_path(thread->path, "samples", thread->number),
                      file->samples_stored * sizeof *kept, kept, count * sizeof *kept))
        file->samples_stored += count;
    file->samples_drained += DRAINED_AT_ONCE;
}

void tare_add_sample(struct tare_thread_file *file, struct tare_thread *thread, uint32_t leaf, uint64_t time,
                     uint64_t nanoseconds) {
    const uint64_t microseconds = nanoseconds / 1000 < UINT32_MAX ? nanoseconds / 1000 : UINT32_MAX;
    tare_stack_node(leaf)->nanoseconds += nanoseconds;
    if (file->samples_written - file->samples_drained == TARE_RING_SAMPLES)
        drain(file, thread);
    *tare_sample_at(file, file->samples_written) = (struct tare_sample){time, leaf, (uint32_t)microseconds};
    __atomic_store_n(&file->samples_written, file->samples_written + 1, __ATOMIC_RELEASE);
}

void tare_cover_samples(struct tare_thread_file *file, uint64_t since) {
    for (uint64_t i = file->samples_written;
         i > file->samples_drained && tare_sample_at(file, i - 1)->time > since; i--) {
        struct tare_sample *sample = tare_sample_at(file, i - 1);
        struct tare_stack_node *old = tare_stack_node(sample->leaf);
        const uint32_t leaf = tare_store_node(old->parent, TARE_STACK_IN_CALL, old->value);
        if (!leaf)
            continue;
        old->nanoseconds -= sample->microseconds * (uint64_t)1000;
        tare_stack_node(sample->leaf = leaf)->nanoseconds += sample->microseconds * (uint64_t)1000;
    }
}
