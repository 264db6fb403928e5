#include "trace/finish/in_job.h"
#include "trace/finish/survey.h"
#include "trace/finish/unify.h"
#include "trace/progress.h"
#include "trace/replay/compensate.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SHIFTS_AT_ONCE = 4096, BYTES_PER_WRITE = 4 << 20 };

struct rank {
    struct tare_spool spool;
    struct tare_unified run;
    uint64_t now; // on rank 0's clock; later events, such as those that close open regions, do not count
    struct tare_replayed *replayed;
    GByteArray *shifts; // that have yet to be written
    bool failed;
};

struct thread {
    struct rank *rank;
    struct tare_message_times times;
    uint64_t shift;
    GArray *shifts;
};

// Past the limit on file sizes, a write would send the program a signal.
static void append(struct rank *rank, const char *path, const void *bytes, size_t size) {
    const int file = rank->failed ? -1 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    struct rlimit limit;
    rank->failed = file < 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0 ||
                   (rlim_t)lseek(file, 0, SEEK_END) + size > limit.rlim_cur ||
                   TEMP_FAILURE_RETRY(write(file, bytes, size)) != (ssize_t)size;
    rank->failed |= file >= 0 && close(file) != 0;
}

static void write_shifts(struct rank *rank) {
    if (rank->shifts->len)
        append(rank, TARE_PATH("%s/shifts", rank->spool.folder), rank->shifts->data, rank->shifts->len);
    rank->shifts->len = 0;
}

static void store_shifts(const struct tare_replay_location *location) {
    struct thread *thread = location->data;
    GByteArray *bytes = thread->rank->shifts;
    if (!thread->shifts->len)
        return;
    g_byte_array_append(bytes, (void *)&(struct tare_shifts){location->thread, thread->shifts->len},
                        sizeof(struct tare_shifts));
    g_byte_array_append(bytes, (void *)thread->shifts->data, thread->shifts->len * sizeof(struct tare_shift));
    if (bytes->len >= BYTES_PER_WRITE)
        write_shifts(thread->rank);
    g_array_set_size(thread->shifts, 0);
}

static inline void note_shift(struct tare_replay_location *location, uint64_t time, uint64_t raw_time) {
    struct thread *thread = location->data;
    if (raw_time >= thread->rank->now)
        return;
    thread->rank->replayed->until[location->thread] = raw_time + 1;
    if (location->shift == thread->shift)
        return;
    thread->shift = location->shift;
    g_array_append_vals(thread->shifts, &(struct tare_shift){time - thread->shift, thread->shift}, 1);
    if (thread->shifts->len == SHIFTS_AT_ONCE)
        store_shifts(location);
}

static struct tare_stream *open_thread(struct tare_replay_location *location) {
    struct thread *thread = location->data;
    thread->shifts = g_array_new(false, false, sizeof(struct tare_shift));
    return tare_spool_stream(&thread->rank->spool, location->thread, NULL);
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    note_shift(location, event->time, event->raw_time);
}

static void take_steps(struct tare_replay_location *location, const struct tare_step *steps,
                       G_GNUC_UNUSED uint32_t count) {
    note_shift(location, steps->time, steps->raw_time);
}

static uint64_t compensate(struct tare_replay_location *location, const struct tare_sync *sync) {
    struct thread *thread = location->data;
    return thread->rank->run.facts.is_raw ? sync->raw : tare_compensate(&thread->times, sync);
}

static void close_thread(struct tare_replay_location *location) {
    store_shifts(location);
    g_array_unref(((struct thread *)location->data)->shifts);
}

static void replay(struct rank *rank, const struct tare_team *team) {
    static const struct tare_replay_client client = {open_thread, take_event, compensate, close_thread,
                                                     .steps = take_steps};
    struct tare_spool *spool = &rank->spool;
    const uint32_t count = spool->thread_count;
    g_autofree struct thread *threads = g_new0(struct thread, count);
    g_autofree struct tare_replay_location *locations = g_new(struct tare_replay_location, count);
    const size_t size = sizeof *rank->replayed + count * sizeof *rank->replayed->until;
    g_autofree struct tare_replayed *replayed = rank->replayed = g_malloc0(size);
    for (uint32_t i = 0; i < count; i++) {
        threads[i].rank = rank;
        locations[i] = (struct tare_replay_location){.rank = team->rank, .thread = i, .data = &threads[i]};
    }
    tare_survey(team, &rank->run.definitions, spool, 1);
    *replayed = (struct tare_replayed){spool->map, .lag = spool->lag, count};
    g_autoptr(GByteArray) bytes = rank->shifts = g_byte_array_new();
    if (team->rank == 0)
        tare_start_progress("replaying the trace", tare_spool_words(spool), true);
    replayed->totals = tare_replay(team, &rank->run.definitions, rank->run.facts.ticks_per_second, locations,
                                   count, &client);
    tare_end_progress();
    write_shifts(rank);
    g_byte_array_append(bytes, (void *)replayed, (guint)size);
    g_byte_array_append(bytes, (void *)spool->half_traced->data, spool->half_traced->len * sizeof(uint64_t));
    append(rank, TARE_PATH("%s/replayed", spool->folder), bytes->data, bytes->len);
    rank->failed |= spool->process.incidents[TARE_DAMAGED] > 0;
}

static GBytes *pack(void *run) {
    return tare_pack(run);
}

static void unpack(void *run, GBytes *packed) {
    tare_unpack(run, packed);
}

// Returns the unified definitions, packed. The rank's own teams and files follow them, and are not shared.
static GBytes *unify(struct rank *rank, const struct tare_team *team) {
    tare_unify_facts(&rank->run, &rank->spool);
    tare_spool_define(&rank->spool, &rank->run.definitions, false);
    GBytes *packed = tare_team_merge(team, pack, unpack, &rank->run);
    tare_unified_clear(&rank->run);
    tare_unified_init(&rank->run);
    unpack(&rank->run, packed);
    tare_spool_define(&rank->spool, &rank->run.definitions, true);
    return packed;
}

static bool all_succeeded(const struct rank *rank, const struct tare_team *team) {
    g_autoptr(GError) error = NULL;
    if (rank->failed)
        tare_set_error(&error, "rank %u cannot replay", team->rank);
    return tare_team_agree(team, &error);
}

void tare_replay_in_job(const struct tare_team *team, const char *directory, uint64_t now,
                        double ticks_per_second) {
    g_autofree char *folder = g_build_filename(directory, "spool", NULL),
                    *unified = g_build_filename(folder, TARE_UNIFIED_FILE, NULL),
                    *draft = g_strconcat(unified, ".new", NULL);
    g_autofree struct rank *rank = g_new0(struct rank, 1); // too large for the program's stack
    struct tare_spool *spool = &rank->spool;
    tare_unified_init(&rank->run);
    rank->failed = !tare_spool_open(spool, folder, team->rank, ticks_per_second, NULL) ||
                   spool->process.job_size != team->size;
    if (all_succeeded(rank, team)) {
        spool->last_alive = now + 1;
        rank->now = tare_clock_map(&spool->map, now);
        g_autoptr(GBytes) packed = unify(rank, team);
        replay(rank, team);
        if (team->rank == 0)
            append(rank, draft, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
        if (all_succeeded(rank, team) && team->rank == 0)
            rename(draft, unified);
        all_succeeded(rank, team); // no rank may exit before that
    }
    tare_spool_close(spool);
    tare_unified_clear(&rank->run);
}
