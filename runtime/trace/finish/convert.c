#include "trace/finish/convert.h"
#include "trace/otf2/relay.h"
#include "trace/replay/compensate.h"
#include "trace/spool/accounts.h"
#include "trace/spool/origin.h"
#include "trace/spool/stream.h"

enum { MOST_ABSENT = 1024 }; // ranks that died before they joined the spool

typedef struct {
    GArray *spools, *locations;
    struct tare_unified run;
    struct tare_counts shared; // none unless this is a part
    bool is_part;
    struct tare_writer *writer; // NULL without an archive
    struct tare_relay *relay;
    struct tare_profile_sink sink;
} Conversion;

struct thread {
    Conversion *conversion;
    struct tare_spool *spool;
    // While it is open:
    struct tare_builder *builder;
    struct tare_location_writer *writer;
    struct tare_message_times *times;
    uint64_t replayed_until;
};

static void init_conversion(Conversion *self, struct tare_profile_sink sink) {
    *self = (Conversion){.spools = g_array_new(false, true, sizeof(struct tare_spool)),
                         .locations = g_array_new(false, false, sizeof(struct tare_location_facts)),
                         .sink = sink};
    g_array_set_clear_func(self->spools, (GDestroyNotify)tare_spool_close);
    tare_unified_init(&self->run);
}

static void clear_conversion(Conversion *self) {
    g_array_unref(self->spools);
    g_array_unref(self->locations);
    tare_unified_clear(&self->run);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Conversion, clear_conversion)

static struct tare_spool *open_spool(Conversion *self, const char *folder, uint32_t rank, GError **error) {
    g_array_set_size(self->spools, self->spools->len + 1);
    struct tare_spool *spool = &g_array_index(self->spools, struct tare_spool, self->spools->len - 1);
    if (!tare_spool_open(spool, folder, rank, error))
        return NULL;
    tare_spool_define(spool, &self->run.definitions, true);
    return spool;
}

static struct tare_stream *open_thread(struct tare_replay_location *location) {
    struct thread *thread = location->data;
    const Conversion *self = thread->conversion;
    const struct tare_process_file *process = &thread->spool->process;
    const struct tare_thread_file *file = &thread->spool->threads[location->thread];
    thread->builder = tare_builder_new(&self->run.definitions, self->run.ticks_per_second, self->run.origin);
    thread->times = g_new0(struct tare_message_times, 1);
    thread->replayed_until = tare_spool_replayed_until(thread->spool, location->thread);
    tare_relay_drain(self->relay);
    if (self->writer)
        thread->writer = tare_location_open(
            self->writer,
            (struct tare_location_facts){
                .rank = location->rank,
                .thread = location->thread,
                .thread_count = tare_spool_thread_count(thread->spool),
                .name = tare_intern(file->name),
                .host = tare_intern(process->host),
                .is_device = file->is_device && location->thread,
                .lacks_events = !process->ended || file->folded_from != UINT64_MAX ||
                                process->incidents[TARE_LOST_EVENTS],
                .program = location->thread ? TARE_NONE : thread->spool->program,
                .status = process->ended && process->status >= 0 ? process->status : OTF2_UNDEFINED_INT64});
    return tare_spool_stream(thread->spool, location->thread, thread->builder);
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    const struct thread *thread = location->data;
    if (thread->writer)
        tare_relay_event(thread->conversion->relay, thread->writer, event);
    tare_builder_put(thread->builder, event, location);
}

static void take_steps(struct tare_replay_location *location, const struct tare_step *steps, uint32_t count) {
    const struct thread *thread = location->data;
    if (thread->writer)
        tare_relay_steps(thread->conversion->relay, thread->writer, steps, count);
    tare_fold_steps(&thread->builder->fold, &thread->builder->handle, steps, count);
}

static uint64_t compensate(struct tare_replay_location *location, const struct tare_sync *sync) {
    const struct thread *thread = location->data;
    if (sync->raw < thread->replayed_until) // the stream has the shift that the job found
        return sync->time;
    // Raw times only move to stay causal, and move back when they can.
    return thread->conversion->run.is_raw ? sync->raw : tare_compensate(thread->times, sync);
}

static void close_thread(struct tare_replay_location *location) {
    struct thread *thread = location->data;
    const Conversion *self = thread->conversion;
    const struct tare_thread_file *file = &thread->spool->threads[location->thread];
    struct tare_tallies tallies = tare_spool_tallies(thread->spool, location->thread);
    tare_relay_drain(self->relay);
    if (thread->writer)
        tare_location_close(thread->writer, &tallies);
    tare_builder_end_events(thread->builder);
    tare_spool_add_folded(thread->spool, location->thread, thread->builder);
    self->sink.take_thread(self->sink.context,
                           tare_builder_finish(thread->builder, &tallies, location->rank, location->thread,
                                               file->name, file->is_device));
    tare_builder_free(thread->builder);
    tare_tallies_clear(&tallies);
    g_free(thread->times);
}

static void replay(Conversion *self, uint32_t count) {
    g_autofree struct thread *threads = g_new(struct thread, count);
    g_autofree struct tare_replay_location *locations = g_new(struct tare_replay_location, count);
    uint32_t next = 0;
    TARE_FOR_EACH (struct tare_spool, spool, self->spools) {
        for (uint32_t i = 0; i < tare_spool_thread_count(spool); i++, next++) {
            threads[next] = (struct thread){.conversion = self, .spool = spool};
            locations[next] =
                (struct tare_replay_location){.rank = spool->rank, .thread = i, .data = &threads[next]};
        }
    }
    const struct tare_replay_client client = {.open = open_thread,
                                              .event = take_event,
                                              .sync = compensate,
                                              .close = close_thread,
                                              .steps = take_steps,
                                              .within_ranks = self->is_part};
    const struct tare_replay_totals totals = tare_replay(
        TARE_ALONE, &self->run.definitions, self->run.ticks_per_second, locations, count, &client);
    // Both replays of a part have seen the waits between its threads up to MPI_Finalize.
    struct tare_spool *first = threads->spool;
    const struct tare_replayed *earlier = &first->replayed;
    first->process.incidents[TARE_UNMATCHED_WAITS] = totals.unmatched_receives + earlier->unmatched_receives +
                                                     MAX(totals.other_unmatched, earlier->other_unmatched);
    first->process.incidents[TARE_CAUSAL_CLAMPS] = totals.clamps + earlier->clamps;
}

static bool convert(Conversion *self, const char *archive_folder, GError **error) {
    enum { FEWEST_RELAYED_WORDS = 1 << 17 };
    uint64_t thread_count = 0, words = 0;
    bool complete = true;
    TARE_FOR_EACH (const struct tare_spool, spool, self->spools) {
        thread_count += tare_spool_thread_count(spool);
        complete = complete && spool->process.ended;
        for (uint32_t i = 0; i < spool->process.thread_count; i++)
            words += spool->threads[i].written;
    }
    struct tare_writer writer = tare_writer_for(&self->run, self->shared, self->locations);
    writer.longest_list = thread_count;
    writer.is_part = self->is_part;
    self->writer = archive_folder && self->run.mode != TARE_MODE_PROFILE ? &writer : NULL;
    if (self->writer && !tare_writer_open(&writer, archive_folder, error))
        return false;
    const struct tare_spool *first = &g_array_index(self->spools, struct tare_spool, 0);
    struct tare_run_profile *profile = tare_describe_run(first, &self->run.definitions, complete);
    profile->ranks = self->run.ranks;
    profile->shared_regions = first->rank ? self->shared.regions : 0;
    profile->shared_loops = first->rank ? self->shared.loops : 0;
    self->sink.take_run(self->sink.context, profile);
    // Around a part, the other cores have ranks of their own.
    self->relay =
        self->writer && !self->is_part && words >= FEWEST_RELAYED_WORDS ? tare_relay_new(&writer) : NULL;
    replay(self, (uint32_t)thread_count);
    tare_relay_free(self->relay);
    TARE_FOR_EACH (const struct tare_spool, spool, self->spools)
        self->sink.take_process(self->sink.context, tare_describe_process(spool));
    return !g_steal_pointer(&self->writer) || tare_writer_close(&writer, error);
}

// Rank 0 notes the size of the job before any other rank joins its spool.
bool tare_convert(const char *spool_folder, const char *archive_folder, struct tare_profile_sink sink,
                  GError **error) {
    g_auto(Conversion) self;
    init_conversion(&self, sink);
    for (uint32_t rank = 0, absent = 0; rank < MAX(self.run.ranks, 1); rank++) {
        struct tare_spool *spool = open_spool(&self, spool_folder, rank, error);
        if (!spool)
            return false;
        tare_spool_map_clock(spool, rank ? self.run.ticks_per_second : tare_spool_ticks_per_second(spool));
        tare_unify_facts(&self.run, spool);
        if (!spool->process.version && ++absent > MOST_ABSENT)
            return tare_fail(error, "%s is of a job of %u ranks, of which over %d have left nothing",
                             spool_folder, self.run.ranks, MOST_ABSENT);
    }
    return convert(&self, archive_folder, error);
}

GBytes *tare_convert_rank(const char *spool_folder, uint32_t rank, const char *archive_folder,
                          struct tare_profile_sink sink, GError **error) {
    g_auto(Conversion) self;
    init_conversion(&self, sink);
    if (!tare_unpack_file(&self.run, spool_folder, TARE_UNIFIED_FILE, NULL, NULL, error))
        return NULL;
    self.is_part = true;
    self.shared = tare_count_definitions(&self.run.definitions);
    struct tare_spool *spool = open_spool(&self, spool_folder, rank, error);
    if (!spool)
        return NULL;
    tare_spool_load_replayed(spool, self.run.ticks_per_second);
    return convert(&self, archive_folder, error) ? tare_pack(&self.run, self.shared, self.locations) : NULL;
}

static bool merge_archive(struct tare_unified *run, const GPtrArray *parts, const char *folder,
                          GError **error) {
    g_autoptr(GArray) late = g_array_new(false, true, sizeof(struct tare_renumbering)),
                      locations = g_array_new(false, false, sizeof(struct tare_location_facts)),
                      adopted = g_array_new(false, false, sizeof(struct tare_location_facts));
    g_array_set_clear_func(late, (GDestroyNotify)tare_renumbering_clear);
    g_array_set_size(late, parts->len);
    struct tare_writer writer = tare_writer_for(run, tare_count_definitions(&run->definitions), adopted);
    for (uint32_t rank = 0; rank < parts->len; rank++) {
        struct tare_renumbering *own = &g_array_index(late, struct tare_renumbering, rank);
        const uint32_t first = locations->len;
        if (!tare_unpack_file(run, parts->pdata[rank], TARE_PART_FILE, own, locations, error))
            return false;
        for (uint32_t i = first; i < MAX(locations->len, first + 1); i++)
            if (i == locations->len || g_array_index(locations, struct tare_location_facts, i).rank != rank)
                return tare_fail(error, "%s is damaged", (const char *)parts->pdata[rank]);
        const uint64_t mapped =
            (uint64_t)own->counts.regions + 2 * (uint64_t)own->counts.loops + own->counts.scopes;
        writer.longest_list = MAX(writer.longest_list, MAX(locations->len, mapped));
    }
    if (!tare_writer_open(&writer, folder, error))
        return false;
    TARE_FOR_EACH (const struct tare_location_facts, location, locations)
        tare_writer_adopt(&writer, location, &g_array_index(late, struct tare_renumbering, location->rank));
    return tare_writer_close(&writer, error);
}

bool tare_merge_parts(struct tare_unified *run, const GPtrArray *parts, const char *archive_folder,
                      struct tare_profile_sink sink, GError **error) {
    g_auto(GStrv) profiles = g_new0(char *, parts->len + 1);
    for (uint32_t i = 0; i < parts->len; i++)
        profiles[i] = g_build_filename(parts->pdata[i], TARE_PROFILE_FILE, NULL);
    return (!archive_folder || run->mode == TARE_MODE_PROFILE ||
            merge_archive(run, parts, archive_folder, error)) &&
           tare_profile_read((const char *const *)profiles, sink, error);
}
