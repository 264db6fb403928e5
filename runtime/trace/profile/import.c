#include "trace/profile/import.h"
#include "trace/otf2/reader.h"
#include "trace/replay/matching.h"

struct tare_profile *tare_profile_new(void) {
    return NEW(struct tare_profile, NULL, g_ptr_array_new(), g_ptr_array_new());
}

void tare_profile_send(struct tare_profile *profile, struct tare_profile_sink sink) {
    sink.take_run(sink.context, profile->run);
    TARE_FOR_EACH_POINTER (struct tare_thread_profile, thread, profile->threads)
        sink.take_thread(sink.context, thread);
    TARE_FOR_EACH_POINTER (struct tare_process_profile, process, profile->processes)
        sink.take_process(sink.context, process);
    g_ptr_array_unref(profile->threads);
    g_ptr_array_unref(profile->processes);
    g_free(profile);
}

void tare_import_open(struct tare_import *self) {
    self->builder =
        tare_builder_new(&self->archive->definitions, self->archive->ticks_per_second, self->archive->origin);
}

void tare_import_event(void *import, const struct tare_event *event) {
    const struct tare_import *self = import;
    struct tare_builder *builder = self->builder;
    if (event->kind <= TARE_EVENT_LEAVE && !builder->fold.counter_count) {
        tare_fold_steps(&builder->fold, &builder->handle,
                        &(struct tare_step){event->raw_time, event->raw_time, event->region, event->kind}, 1);
    } else if (event->kind == TARE_EVENT_OPERATION) {
        tare_builder_add_traffic(builder, &event->operation,
                                 tare_archive_location(self->archive, self->index)->rank);
    } else {
        if (event->kind == TARE_EVENT_START) // what was counted before belongs to no region
            memcpy(builder->fold.counters, event->counters, builder->fold.counter_count * sizeof(uint64_t));
        struct tare_event measured = *event;
        measured.time = event->raw_time;
        tare_fold(&builder->fold, &builder->handle, &measured);
    }
}

void tare_import_close(struct tare_import *self) {
    const struct tare_archive_location *facts = tare_archive_location(self->archive, self->index);
    tare_builder_end_events(self->builder);
    g_ptr_array_add(
        self->profile->threads,
        tare_builder_finish(self->builder, NULL, facts->rank, facts->thread, facts->name, facts->is_device));
    if (facts->thread == 0) {
        struct tare_process_profile *process = tare_process_profile_new();
        process->rank = facts->rank;
        process->host = tare_intern(facts->host);
        process->ended = true;
        g_ptr_array_add(self->profile->processes, process);
    }
    tare_builder_free(self->builder);
}

struct tare_run_profile *tare_describe_archive(const struct tare_archive *archive) {
    struct tare_run_profile *run = tare_run_profile_new(&archive->definitions);
    run->is_archive = run->is_complete = true;
    run->lacks_counted_calls = archive->has_counted;
    run->ranks = archive->rank_count;
    run->program = tare_intern(archive->program);
    return run;
}

bool tare_profile_from_archive(const char *anchor, struct tare_profile_sink sink, GError **error) {
    __attribute__((cleanup(tare_archive_close))) struct tare_archive archive;
    if (!tare_archive_open(&archive, anchor, NULL, NULL, error))
        return false;
    struct tare_import import = {&archive, .profile = tare_profile_new()};
    for (; import.index < archive.locations->len; import.index++) {
        tare_import_open(&import);
        struct tare_follower follower = {.sink = tare_import_event, .context = &import};
        tare_follow_stream(&follower, tare_archive_stream(&archive, import.index), &(bool){false});
        tare_import_close(&import);
    }
    import.profile->run = tare_describe_archive(&archive);
    tare_profile_send(import.profile, sink);
    return !archive.damage || tare_fail(error, "%s", archive.damage->message);
}
