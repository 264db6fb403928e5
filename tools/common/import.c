#include "common/import.h"

void describe_archive(Summary *summary, const struct tare_archive *archive) {
    if (!summary->run)
        add_run(summary, tare_run_profile_new(&archive->definitions));
    struct tare_run_profile *run = summary->run;
    run->is_archive = run->is_complete = true;
    run->lacks_counted_calls = archive->has_counted || tare_has_gaps(&archive->definitions);
    run->ranks = archive->rank_count;
    run->program = tare_intern(archive->program);
}

struct import begin_import(Summary *summary, const struct tare_archive *archive, uint32_t location) {
    return (struct import){
        summary, tare_archive_location(archive, location),
        .builder = tare_builder_new(&archive->definitions, archive->ticks_per_second, archive->origin)};
}

void import_event(void *import, const struct tare_event *event) {
    const struct import *self = import;
    struct tare_builder *builder = self->builder;
    if (event->kind <= TARE_EVENT_LEAVE && !builder->fold.counter_count) {
        const struct tare_step step = {event->raw_time, event->raw_time, event->region, event->kind};
        tare_fold_steps(&builder->fold, &builder->handle, &step, 1);
    } else if (event->kind == TARE_EVENT_OPERATION) {
        tare_builder_add_traffic(builder, &event->operation, self->location->rank);
    } else {
        if (event->kind == TARE_EVENT_START) // what was counted before belongs to no region
            memcpy(builder->fold.counters, event->counters, builder->fold.counter_count * sizeof(uint64_t));
        struct tare_event measured = *event;
        measured.time = event->raw_time;
        tare_fold(&builder->fold, &builder->handle, &measured);
    }
}

// The CPU times are known only for the thread's whole life.
static void take_over_samples(struct tare_thread_profile *thread, const struct tare_thread_profile *whole) {
    const double part = whole->raw_length > 0 ? thread->raw_length / whole->raw_length : 0;
    g_array_append_vals(thread->stacks, whole->stacks->data, whole->stacks->len);
    thread->sampled = whole->sampled;
    thread->sample_time = whole->sample_time;
    thread->cpu = part * whole->cpu;
    thread->system = part * whole->system;
    thread->preempted = part * whole->preempted;
}

void end_import(const struct import *import) {
    const struct tare_archive_location *location = import->location;
    tare_builder_end_events(import->builder);
    struct tare_thread_profile *thread = tare_builder_finish(
        import->builder, NULL, location->rank, location->thread, location->name, location->is_device);
    if (import->sampled)
        take_over_samples(thread, import->sampled);
    add_thread(import->summary, thread);
    tare_builder_free(import->builder);
    if (location->thread == 0) {
        struct tare_process_profile *process = tare_process_profile_new();
        process->rank = location->rank;
        process->host = tare_intern(location->host);
        process->ended = true;
        add_process(import->summary, process);
    }
}

bool import_archive(Summary *summary, GError **error) {
    __attribute__((cleanup(tare_archive_close))) struct tare_archive archive;
    if (!tare_archive_open(&archive, summary->source.anchor, NULL, NULL, error))
        return false;
    describe_archive(summary, &archive);
    for (uint32_t i = 0; i < archive.locations->len; i++) {
        struct import import = begin_import(summary, &archive, i);
        struct tare_follower follower = {.sink = import_event, .context = &import};
        tare_follow_stream(&follower, tare_archive_stream(&archive, i), &(bool){false});
        end_import(&import);
    }
    describe_archive(summary, &archive);
    return !archive.damage || tare_fail(error, "%s", archive.damage->message);
}
