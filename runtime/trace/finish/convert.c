#include "trace/finish/convert.h"
#include "trace/finish/survey.h"
#include "trace/progress.h"
#include "trace/replay/compensate.h"
#include "trace/symbols/symbols.h"

enum { MOST_ABSENT = 1024 }; // ranks that died before they joined the spool

struct conversion {
    struct tare_unified *run;
    struct tare_writer *writer; // NULL without an archive
    struct tare_profile_sink sink;
};

struct thread {
    const struct conversion *conversion;
    struct tare_spool *spool;
    // While it is open:
    struct tare_builder *builder;
    struct tare_location_writer *writer;
    struct tare_message_times *times;
    struct tare_timeline *timeline;
    struct tare_sample sample; // the next for the archive; at UINT64_MAX if there is none
    uint64_t time, raw_time;   // of the last event that was written
};

static void read_sample(struct thread *thread) {
    if (!thread->timeline || !thread->writer || !tare_next_sample(thread->timeline, &thread->sample))
        thread->sample.time = UINT64_MAX;
}

// Those before the event at these times get their share of the way to it. Without a tick to spare, a sample
// waits for the next gap.
static void write_samples(struct thread *thread, uint64_t time, uint64_t raw_time) {
    for (; thread->sample.time < raw_time && thread->time && thread->time + 1 < time; read_sample(thread)) {
        const double share =
            thread->sample.time > thread->raw_time
                ? (double)(thread->sample.time - thread->raw_time) / (double)(raw_time - thread->raw_time)
                : 0;
        thread->time += CLAMP((uint64_t)(share * (double)(time - thread->time)), 1, time - thread->time - 1);
        thread->raw_time = MAX(thread->raw_time, thread->sample.time);
        const struct tare_operation sample = {TARE_SAMPLE, .id = (uint64_t)thread->sample.microseconds << 32 |
                                                                 thread->sample.leaf};
        tare_location_write(thread->writer, &(struct tare_event){TARE_EVENT_OPERATION, .time = thread->time,
                                                                 .counters = thread->builder->fold.counters,
                                                                 .operation = sample});
    }
    thread->time = time;
    thread->raw_time = raw_time;
}

static void write_steps(struct thread *thread, const struct tare_step *steps, uint32_t count) {
    for (uint32_t length; count; steps += length, count -= length) {
        write_samples(thread, steps->time, steps->raw_time);
        length = thread->sample.time >= steps[count - 1].raw_time ? count : 1;
        while (length < count && steps[length].raw_time <= thread->sample.time)
            length++;
        tare_location_write_steps(thread->writer, steps, length);
        thread->time = steps[length - 1].time;
        thread->raw_time = steps[length - 1].raw_time;
    }
}

static struct tare_stream *open_thread(struct tare_replay_location *location) {
    struct thread *thread = location->data;
    const struct tare_unified *run = thread->conversion->run;
    const struct tare_process_file *process = &thread->spool->process;
    const struct tare_thread_file *file = &thread->spool->threads[location->thread];
    thread->builder = tare_builder_new(&run->definitions, run->facts.ticks_per_second, run->facts.origin);
    thread->times = g_new0(struct tare_message_times, 1);
    const struct tare_location_facts facts = {
        .rank = location->rank,
        .thread = location->thread,
        .name = tare_intern(file->name),
        .host = tare_intern(process->host),
        .is_device = file->is_device && location->thread,
        .lacks_events =
            !process->ended || file->folded_from != UINT64_MAX || process->incidents[TARE_LOST_EVENTS],
        .thread_count = thread->spool->thread_count,
        .program = thread->spool->program,
        .status = process->ended && process->status >= 0 ? process->status : OTF2_UNDEFINED_INT64};
    if (thread->conversion->writer)
        thread->writer = tare_location_open(thread->conversion->writer, facts);
    thread->timeline = tare_spool_samples(thread->spool, location->thread, thread->builder->thread);
    read_sample(thread);
    return tare_spool_stream(thread->spool, location->thread, thread->builder);
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    struct thread *thread = location->data;
    if (thread->writer) {
        write_samples(thread, event->time, event->raw_time);
        tare_location_write(thread->writer, event);
    }
    if (event->kind == TARE_EVENT_OPERATION)
        tare_builder_add_traffic(thread->builder, &event->operation, location->rank);
    else
        tare_fold(&thread->builder->fold, &thread->builder->handle, event);
}

static void take_steps(struct tare_replay_location *location, const struct tare_step *steps, uint32_t count) {
    struct thread *thread = location->data;
    if (thread->writer)
        write_steps(thread, steps, count);
    tare_fold_steps(&thread->builder->fold, &thread->builder->handle, steps, count);
}

static uint64_t compensate(struct tare_replay_location *location, const struct tare_sync *sync) {
    const struct thread *thread = location->data;
    const struct tare_replayed *replayed = thread->spool->replayed;
    if (replayed && sync->raw < replayed->until[location->thread]) // the stream has the job's shift
        return sync->time;
    // Raw times only move to stay causal, and move back when they can.
    return thread->conversion->run->facts.is_raw ? sync->raw : tare_compensate(thread->times, sync);
}

static void close_thread(struct tare_replay_location *location) {
    struct thread *thread = location->data;
    const struct tare_profile_sink sink = thread->conversion->sink;
    const struct tare_thread_file *file = &thread->spool->threads[location->thread];
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct tare_tally)),
                      loops = g_array_copy(calls);
    const struct tare_tallies tallies = {calls, loops};
    tare_spool_tally(thread->spool, location->thread, &tallies);
    if (thread->writer)
        tare_location_close(thread->writer, &tallies);
    tare_builder_end_events(thread->builder);
    tare_spool_add_folded(thread->spool, location->thread, thread->builder);
    tare_spool_add_sums(thread->spool, location->thread, thread->builder);
    sink.take_thread(sink.context, tare_builder_finish(thread->builder, &tallies, location->rank,
                                                       location->thread, file->name, file->is_device));
    tare_builder_free(thread->builder);
    g_free(thread->times);
    g_clear_pointer(&thread->timeline, tare_timeline_free);
}

// A part has one spool, and leaves alone what the job has matched between ranks.
static bool convert(struct conversion self, struct tare_spool *spools, bool is_part,
                    const char *archive_folder, GError **error) {
    const struct tare_spool *end = spools + (is_part ? 1 : self.run->facts.ranks);
    uint32_t count = 0;
    uint64_t words = 0;
    for (const struct tare_spool *spool = spools; spool < end; spool++) {
        count += spool->thread_count;
        words += tare_spool_words(spool);
    }
    if (archive_folder && self.run->facts.mode != TARE_MODE_PROFILE &&
        !(self.writer = tare_writer_open(self.run, archive_folder, count, is_part, error)))
        return false;
    struct tare_run_profile *profile = tare_describe_run(spools, &self.run->definitions);
    profile->ranks = self.run->facts.ranks;
    profile->shared_regions = spools->rank ? self.run->shared.regions : 0;
    profile->shared_loops = spools->rank ? self.run->shared.loops : 0;
    profile->is_complete = true;
    g_autofree struct thread *threads = g_new(struct thread, count);
    g_autofree struct tare_replay_location *locations = g_new(struct tare_replay_location, count);
    uint32_t next = 0;
    for (struct tare_spool *spool = spools; spool < end; spool++) {
        profile->is_complete &= spool->process.ended != 0;
        spool->last_alive = tare_spool_last_alive(spool);
        tare_spool_note_addresses(spool, profile);
        for (uint32_t i = 0; i < spool->thread_count; i++, next++) {
            threads[next] = (struct thread){.conversion = &self, .spool = spool};
            locations[next] = (struct tare_replay_location){spool->rank, i, .data = &threads[next]};
        }
    }
    if (!is_part) {
        tare_survey(TARE_ALONE, &self.run->definitions, spools, self.run->facts.ranks);
        tare_find_frames(profile);
    }
    self.sink.take_run(self.sink.context, profile);

    const struct tare_replay_client client = {open_thread,  take_event, compensate,
                                              close_thread, take_steps, .within_ranks = is_part};
    if (spools->rank == 0)
        tare_start_progress(archive_folder ? "writing the trace" : "reading the spool", words, is_part);
    const struct tare_replay_totals totals = tare_replay(
        TARE_ALONE, &self.run->definitions, self.run->facts.ticks_per_second, locations, count, &client);
    tare_end_progress();
    const struct tare_replay_totals earlier =
        spools->replayed ? spools->replayed->totals : (struct tare_replay_totals){0};
    // Both replays of a part have seen the waits between its threads up to MPI_Finalize.
    spools->process.incidents[TARE_UNMATCHED_WAITS] = totals.unmatched_receives + earlier.unmatched_receives +
                                                      MAX(totals.other_unmatched, earlier.other_unmatched);
    spools->process.incidents[TARE_CAUSAL_CLAMPS] = totals.clamps + earlier.clamps;
    for (const struct tare_spool *spool = spools; spool < end; spool++)
        self.sink.take_process(self.sink.context, tare_describe_process(spool));
    return !self.writer || tare_writer_close(self.writer, error);
}

// Rank 0 notes the size of the job before any other rank joins its spool.
bool tare_convert(const char *spool_folder, const char *archive_folder, struct tare_profile_sink sink,
                  GError **error) {
    g_auto(TareUnified) run;
    tare_unified_init(&run);
    g_autoptr(GArray) spools = g_array_new(false, true, sizeof(struct tare_spool));
    g_array_set_clear_func(spools, (GDestroyNotify)tare_spool_close);
    for (uint32_t rank = 0, absent = 0; rank < MAX(run.facts.ranks, 1); rank++) {
        struct tare_spool *spool =
            &g_array_index(g_array_set_size(spools, rank + 1), struct tare_spool, rank);
        if (!tare_spool_open(spool, spool_folder, rank, run.facts.ticks_per_second, error))
            return false;
        tare_spool_define(spool, &run.definitions, true);
        tare_unify_facts(&run, spool);
        if (!spool->process.version && ++absent > MOST_ABSENT)
            return tare_fail(error, "%s is of a job of %u ranks, of which over %d have left nothing",
                             spool_folder, run.facts.ranks, MOST_ABSENT);
    }
    return convert((struct conversion){&run, .sink = sink}, (void *)spools->data, false, archive_folder,
                   error);
}

GBytes *tare_convert_rank(const char *spool_folder, uint32_t rank, const char *archive_folder,
                          struct tare_profile_sink sink, GError **error) {
    g_auto(TareUnified) run;
    tare_unified_init(&run);
    if (!tare_unpack_file(&run, TARE_PATH("%s/" TARE_UNIFIED_FILE, spool_folder), error))
        return NULL;
    run.shared = tare_count_definitions(&run.definitions);
    __attribute__((cleanup(tare_spool_close))) struct tare_spool spool;
    if (!tare_spool_open(&spool, spool_folder, rank, run.facts.ticks_per_second, error))
        return NULL;
    tare_spool_define(&spool, &run.definitions, true);
    tare_spool_load_replayed(&spool);
    return convert((struct conversion){&run, .sink = sink}, &spool, true, archive_folder, error)
               ? tare_pack(&run)
               : NULL;
}
