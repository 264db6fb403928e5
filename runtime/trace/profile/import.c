#include "trace/profile/import.h"
#include "trace/otf2/reader.h"

struct tare_profile *tare_profile_new(void) {
    struct tare_profile *profile = g_new0(struct tare_profile, 1);
    profile->threads = g_ptr_array_new_with_free_func((GDestroyNotify)tare_thread_profile_free);
    profile->processes = g_ptr_array_new_with_free_func((GDestroyNotify)tare_process_profile_free);
    return profile;
}

void tare_profile_free(struct tare_profile *profile) {
    g_clear_pointer(&profile->run, tare_run_profile_free);
    g_ptr_array_unref(profile->threads);
    g_ptr_array_unref(profile->processes);
    g_free(profile);
}

void tare_profile_send(struct tare_profile *profile, struct tare_profile_sink sink) {
    size_t thread_count, process_count;
    g_autofree void **threads = g_ptr_array_steal(profile->threads, &thread_count),
                    **processes = g_ptr_array_steal(profile->processes, &process_count);
    sink.take_run(sink.context, g_steal_pointer(&profile->run));
    for (size_t i = 0; i < thread_count; i++)
        sink.take_thread(sink.context, threads[i]);
    for (size_t i = 0; i < process_count; i++)
        sink.take_process(sink.context, processes[i]);
}

struct tare_stream *tare_import_open(struct tare_import *self) {
    if (self->profile)
        self->builder = tare_builder_new(&self->archive->definitions, self->archive->ticks_per_second,
                                         self->archive->origin);
    return tare_archive_stream(self->archive, self->index);
}

void tare_import_event(struct tare_import *self, struct tare_replay_location *location,
                       const struct tare_event *event) {
    if (event->kind <= TARE_EVENT_LEAVE && !self->builder->fold.counter_count) {
        tare_fold_steps(&self->builder->fold, &self->builder->handle,
                        &(struct tare_step){event->raw_time, event->raw_time, event->region, event->kind}, 1);
    } else if (event->kind == TARE_EVENT_OPERATION) { // these change no time
        tare_builder_add_traffic(self->builder, &event->operation,
                                 tare_replay_peer(location, &event->operation));
    } else {
        struct tare_event measured = *event;
        measured.time = event->raw_time;
        tare_builder_put(self->builder, &measured, location);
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

static struct tare_stream *open_location(struct tare_replay_location *location) {
    return tare_import_open(location->data);
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    tare_import_event(location->data, location, event);
}

static uint64_t meet(struct tare_replay_location *location, const struct tare_sync *meeting) {
    (void)location;
    return meeting->raw;
}

static void close_location(struct tare_replay_location *location) {
    tare_import_close(location->data);
}

struct tare_run_profile *tare_describe_archive(const struct tare_archive *archive) {
    struct tare_run_profile *run = tare_run_profile_new(&archive->definitions);
    run->is_archive = run->is_complete = true;
    run->lacks_counted_calls = archive->has_counted;
    run->ranks = archive->rank_count;
    run->program = tare_intern(archive->program);
    return run;
}

static bool import(struct tare_archive *archive, struct tare_profile_sink sink, GError **error) {
    const uint32_t count = archive->locations->len;
    struct tare_profile *profile = tare_profile_new();
    g_autofree struct tare_import *states = g_new(struct tare_import, count);
    for (uint32_t i = 0; i < count; i++)
        states[i] = (struct tare_import){archive, NULL, profile, i};
    static const struct tare_replay_client client = {
        .open = open_location, .event = take_event, .sync = meet, .close = close_location};
    tare_replay_archive(archive, TARE_ALONE, &client, states, sizeof *states);
    profile->run = tare_describe_archive(archive);
    if (!archive->damage)
        tare_profile_send(profile, sink);
    tare_profile_free(profile);
    return !archive->damage || tare_fail(error, "%s", archive->damage->message);
}

bool tare_profile_from_archive(const char *anchor, struct tare_profile_sink sink, GError **error) {
    struct tare_archive archive;
    const bool imported =
        tare_archive_open(&archive, anchor, NULL, NULL, error) && import(&archive, sink, error);
    tare_archive_close(&archive);
    return imported;
}
