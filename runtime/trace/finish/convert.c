#include "trace/finish/convert.h"
#include "trace/otf2/relay.h"
#include "trace/profile/origin.h"
#include "trace/replay/compensate.h"
#include "trace/spool/accounts.h"
#include "trace/spool/stream.h"

#include <sys/resource.h>

enum { MOST_ABSENT = 1024 }; // ranks that died before they joined the spool

struct job {
    const struct tare_team *team;
    GArray *spools; // this worker's
    struct tare_definitions definitions;
    json_t *facts; // of the whole job
    double ticks_per_second;
    uint64_t origin;
    bool is_raw, has_archive;
    struct tare_writer *writer;
    struct tare_relay *relay;
    struct tare_profile_sink sink;
};

// While it is open.
struct thread {
    struct tare_builder *builder;
    struct tare_location_writer writer;
    struct tare_message_times times;
    struct tare_thread_file file;
};

struct place {
    struct job *job;
    struct tare_spool *spool;
    struct thread *thread;
};

static struct tare_spool *spool_at(const struct job *job, uint32_t index) {
    return &g_array_index(job->spools, struct tare_spool, index);
}

static bool open_spool(struct job *job, const char *spool_folder, uint32_t rank, GError **error) {
    g_autofree char *folder = g_strdup_printf("%s/%u", spool_folder, rank);
    g_array_set_size(job->spools, job->spools->len + 1);
    return tare_spool_open(spool_at(job, job->spools->len - 1), folder, rank, error);
}

// Rank 0 notes the size of the job before any other rank joins its spool.
static bool open_spools(struct job *job, const char *spool_folder, GError **error) {
    if (open_spool(job, spool_folder, job->team->rank, error)) {
        const uint32_t size = spool_at(job, 0)->process.job_size;
        uint32_t absent = 0;
        for (uint32_t rank = job->team->rank + job->team->size; rank < size; rank += job->team->size) {
            if (!open_spool(job, spool_folder, rank, error))
                break;
            absent += !spool_at(job, job->spools->len - 1)->process.version;
            if (absent > MOST_ABSENT) {
                tare_set_error(error, "%s is of a job of %u ranks, of which over %d have left nothing",
                               spool_folder, size, MOST_ABSENT);
                break;
            }
        }
    }
    return tare_team_agree(job->team, error);
}

static json_int_t fact(const struct job *job, const char *key) {
    return json_integer_value(json_object_get(job->facts, key));
}

static void merge_facts(json_t *into, json_t *other) {
    static const char *const sums[] = {"threads", "unended", "uncounted"};
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        json_integer_set(json_object_get(into, sums[i]),
                         json_integer_value(json_object_get(into, sums[i])) +
                             json_integer_value(json_object_get(other, sums[i])));
    if (json_integer_value(json_object_get(other, "origin")) <
        json_integer_value(json_object_get(into, "origin")))
        json_object_set(into, "origin", json_object_get(other, "origin"));
}

static bool has_counters(const struct tare_process_file *process, json_t *names) {
    bool same = process->counter_count == json_array_size(names) && !process->incidents[TARE_LOST_COUNTERS];
    for (uint32_t i = 0; same && i < process->counter_count; i++)
        same = strcmp(process->counters[i], json_string_value(json_array_get(names, i))) == 0;
    return same;
}

// Rank 0 decides on the clock, the mode and the counters.
static void share_facts(struct job *job) {
    const struct tare_process_file *first = &spool_at(job, 0)->process;
    json_t *counters = json_array();
    for (uint32_t i = 0; i < first->counter_count; i++)
        json_array_append_new(counters, tare_json_text(first->counters[i]));
    job->facts = tare_team_broadcast(
        job->team,
        json_pack("{sf si si si si so sI si si si}", "rate", tare_spool_ticks_per_second(spool_at(job, 0)),
                  "mode", first->mode, "raw", first->raw, "ranks", MAX(first->job_size, 1), "paradigm",
                  first->paradigm, "counters", counters, "origin", (json_int_t)INT64_MAX, "threads", 0,
                  "unended", 0, "uncounted", 0));
    job->ticks_per_second = json_real_value(json_object_get(job->facts, "rate"));
    for (uint32_t i = 0; i < job->spools->len; i++) {
        struct tare_spool *spool = spool_at(job, i);
        const struct tare_process_file *process = &spool->process;
        spool->map = tare_clock_map_through(process->matches,
                                            job->ticks_per_second / tare_spool_ticks_per_second(spool));
        const uint64_t start =
            process->version ? tare_clock_map(&spool->map, process->first.ticks) & INT64_MAX : INT64_MAX;
        g_autoptr(json_t) own =
            json_pack("{sI sI si si}", "origin", (json_int_t)start, "threads",
                      (json_int_t)MAX(process->thread_count, 1), "unended", !process->ended, "uncounted",
                      process->version && !has_counters(process, json_object_get(job->facts, "counters")));
        merge_facts(job->facts, own);
    }
    job->facts = tare_team_merge(job->team, job->facts, merge_facts);
    job->origin = fact(job, "origin") == INT64_MAX ? 0 : (uint64_t)fact(job, "origin");
    job->is_raw = fact(job, "raw");
}

static void load_definitions(struct tare_definitions *definitions, json_t *object) {
    tare_definitions_from_json(definitions, object, NULL);
    tare_scopes_from_json(definitions, object);
}

static void store_definitions(struct tare_definitions *definitions, json_t *object) {
    tare_definitions_to_json(definitions, object);
    tare_scopes_to_json(definitions, object);
    tare_definitions_clear(definitions);
}

static void merge_definitions(json_t *into, json_t *other) {
    struct tare_definitions merged;
    tare_definitions_init(&merged);
    load_definitions(&merged, into);
    load_definitions(&merged, other);
    store_definitions(&merged, into);
}

static void unify(struct job *job) {
    for (uint32_t i = 0; i < job->spools->len; i++)
        tare_spool_define(spool_at(job, i), &job->definitions);
    if (job->team->size > 1) {
        json_t *own = json_object();
        store_definitions(&job->definitions, own);
        g_autoptr(json_t) all = tare_team_merge(job->team, own, merge_definitions);
        tare_definitions_init(&job->definitions);
        load_definitions(&job->definitions, all);
        for (uint32_t i = 0; i < job->spools->len; i++)
            tare_spool_define(spool_at(job, i), &job->definitions);
    }
    // A counter that some thread lacks would be a wrong total.
    json_t *counters = json_object_get(job->facts, "counters");
    for (size_t i = 0; !fact(job, "uncounted") && i < json_array_size(counters); i++)
        tare_add_counter(&job->definitions, json_string_value(json_array_get(counters, i)));
}

static struct tare_stream *open_thread(struct tare_replay_location *location) {
    struct place *place = location->data;
    struct job *job = place->job;
    const struct tare_process_file *process = &place->spool->process;
    struct thread *thread = place->thread = g_new0(struct thread, 1);
    thread->builder = tare_builder_new(&job->definitions, job->ticks_per_second, job->origin);
    thread->file = tare_spool_thread(place->spool, location->thread);
    tare_relay_drain(job->relay);
    if (job->has_archive)
        tare_location_open(
            &thread->writer, job->writer,
            (struct tare_location_facts){
                .rank = location->rank,
                .thread = location->thread,
                .name = thread->file.name,
                .host = process->host,
                .is_device = thread->file.is_device,
                .is_cut_short = !process->ended || thread->file.folded_from != UINT64_MAX ||
                                process->incidents[TARE_LOST_EVENTS],
                .program = location->thread ? TARE_NONE : place->spool->program,
                .status = process->ended && process->status >= 0 ? process->status : OTF2_UNDEFINED_INT64});
    return tare_spool_stream(place->spool, location->thread, thread->builder);
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    const struct place *place = location->data;
    if (place->job->has_archive)
        tare_relay_event(place->job->relay, &place->thread->writer, event);
    tare_builder_put(place->thread->builder, event, location);
}

static void take_steps(struct tare_replay_location *location, const struct tare_step *steps, uint32_t count) {
    const struct place *place = location->data;
    if (place->job->has_archive)
        tare_relay_steps(place->job->relay, &place->thread->writer, steps, count);
    tare_fold_steps(&place->thread->builder->fold, &place->thread->builder->handle, steps, count);
}

static uint64_t meet(struct tare_replay_location *location, const struct tare_sync *meeting) {
    const struct place *place = location->data;
    // Raw times only move to stay causal, and move back when they can.
    return place->job->is_raw ? meeting->raw : tare_compensate(&place->thread->times, meeting);
}

static void add_line(const struct tare_replay_location *location, const struct tare_tallies *tallies) {
    const struct place *place = location->data;
    const struct thread *thread = place->thread;
    tare_builder_end_events(thread->builder);
    tare_spool_add_folded(place->spool, location->thread, thread->builder);
    place->job->sink.take_thread(place->job->sink.context,
                                 tare_builder_finish(thread->builder, tallies, location->rank,
                                                     location->thread, thread->file.name,
                                                     thread->file.is_device));
}

static void close_thread(struct tare_replay_location *location) {
    struct place *place = location->data;
    struct tare_tallies tallies = tare_spool_tallies(place->spool, location->thread);
    tare_relay_drain(place->job->relay);
    if (place->job->has_archive)
        tare_location_close(&place->thread->writer, &tallies, place->job->origin);
    add_line(location, &tallies);
    tare_builder_free(place->thread->builder);
    tare_tallies_clear(&tallies);
    g_clear_pointer(&place->thread, g_free);
}

static void replay(struct job *job) {
    g_autoptr(GArray) locations = g_array_new(false, false, sizeof(struct tare_replay_location));
    for (uint32_t i = 0; i < job->spools->len; i++) {
        struct tare_spool *spool = spool_at(job, i);
        for (uint32_t thread = 0; thread < MAX(spool->process.thread_count, 1); thread++) {
            const struct tare_replay_location location = {
                .rank = spool->rank,
                .thread = thread,
                .data = g_memdup2(&(struct place){job, spool, NULL}, sizeof(struct place))};
            g_array_append_val(locations, location);
        }
    }
    struct rlimit files; // each open location takes a descriptor
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    static const struct tare_replay_client client = {
        .open = open_thread, .event = take_event, .sync = meet, .close = close_thread, .steps = take_steps};
    const struct tare_replay_totals totals = tare_replay(job->team, &job->definitions, job->ticks_per_second,
                                                         (void *)locations->data, locations->len, &client);
    for (uint32_t i = 0; i < locations->len; i++)
        g_free(g_array_index(locations, struct tare_replay_location, i).data);
    uint64_t *incidents = spool_at(job, 0)->process.incidents;
    incidents[TARE_UNMATCHED_WAITS] = totals.unmatched_receives + totals.other_unmatched;
    incidents[TARE_CAUSAL_CLAMPS] = totals.clamps;
    for (uint32_t i = 0; i < job->spools->len; i++)
        job->sink.take_process(job->sink.context, tare_describe_process(spool_at(job, i)));
}

// In a team the other cores are at work already.
static bool is_worth_a_relay(const struct job *job) {
    enum { FEWEST_WORDS = 1 << 17 };
    uint64_t words = 0;
    for (uint32_t i = 0; job->has_archive && job->team->size == 1 && i < job->spools->len; i++)
        for (uint32_t thread = 0; words < FEWEST_WORDS && thread < spool_at(job, i)->process.thread_count;
             thread++)
            words += tare_spool_thread(spool_at(job, i), thread).written;
    return words >= FEWEST_WORDS;
}

static void pass_lines(void *file, json_t *lines) {
    fputs(json_string_value(json_array_get(lines, 0)), file);
}

static bool convert(struct job *job, const char *archive_folder, GError **error) {
    share_facts(job);
    unify(job);
    job->has_archive = archive_folder && fact(job, "mode") != TARE_MODE_PROFILE;
    struct tare_writer writer = {.team = job->team,
                                 .definitions = &job->definitions,
                                 .rank_count = (uint32_t)fact(job, "ranks"),
                                 .location_count = (uint64_t)fact(job, "threads"),
                                 .date = spool_at(job, 0)->process.start_date};
    job->writer = &writer;
    if (job->has_archive && !tare_writer_open(&writer, archive_folder, error))
        return false;
    g_autofree char *lines = NULL;
    size_t size;
    FILE *own = job->team->rank ? open_memstream(&lines, &size) : NULL;
    if (own)
        job->sink = tare_profile_writer(own);
    else
        job->sink.take_run(job->sink.context,
                           tare_describe_run(spool_at(job, 0), &job->definitions, !fact(job, "unended")));
    job->relay = is_worth_a_relay(job) ? tare_relay_new(&writer) : NULL;
    replay(job);
    tare_relay_free(job->relay);
    if (own)
        fclose(own);
    if (job->team->size > 1) // then the sink is a writer
        tare_team_gather(job->team, JSON_ARRAY(json_string(lines ? lines : "")), pass_lines,
                         job->sink.context);
    return !job->has_archive ||
           tare_writer_close(&writer, job->ticks_per_second, (uint32_t)fact(job, "paradigm"), error);
}

bool tare_convert(const char *spool_folder, const struct tare_team *team, const char *archive_folder,
                  struct tare_profile_sink sink, GError **error) {
    struct job job = {
        .team = team, .sink = sink, .spools = g_array_new(false, true, sizeof(struct tare_spool))};
    tare_definitions_init(&job.definitions);
    const bool converted = open_spools(&job, spool_folder, error) && convert(&job, archive_folder, error);
    for (uint32_t i = 0; i < job.spools->len; i++)
        tare_spool_close(spool_at(&job, i));
    g_array_unref(job.spools);
    tare_definitions_clear(&job.definitions);
    json_decref(job.facts);
    return converted;
}
