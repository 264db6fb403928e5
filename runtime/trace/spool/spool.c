#include "trace/spool/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_THREADS = 1 << 24 };

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

int tare_spool_open_file(const struct tare_spool *spool, const char *name, uint32_t thread) {
    g_autofree char *path = thread == TARE_NONE ? g_build_filename(spool->folder, name, NULL)
                                                : g_strdup_printf("%s/%s-%u", spool->folder, name, thread);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

GBytes *tare_read_range(int descriptor, uint64_t offset, uint64_t size) {
    struct stat status;
    size = descriptor >= 0 && fstat(descriptor, &status) == 0 && offset < (uint64_t)status.st_size
               ? MIN(size, (uint64_t)status.st_size - offset)
               : 0;
    char *bytes = g_malloc(size);
    size_t done = 0;
    for (ssize_t count;
         done < size && (count = pread(descriptor, bytes + done, size - done, (off_t)(offset + done))) > 0;)
        done += (size_t)count;
    return g_bytes_new_take(bytes, done);
}

GBytes *tare_spool_read(const struct tare_spool *spool, const char *name, uint32_t thread, uint64_t offset,
                        uint64_t size) {
    const int descriptor = size ? tare_spool_open_file(spool, name, thread) : -1;
    GBytes *bytes = tare_read_range(descriptor, offset, size);
    if (descriptor >= 0)
        close(descriptor);
    return bytes;
}

uint64_t tare_spool_words(const struct tare_spool *spool) {
    uint64_t words = 0;
    for (uint32_t i = 0; i < spool->thread_count; i++)
        words += MIN(spool->threads[i].written, spool->threads[i].folded_from);
    return words;
}

bool tare_spool_read_whole(const struct tare_spool *spool, const char *name, uint32_t thread, void *into,
                           size_t size) {
    g_autoptr(GBytes) bytes = tare_spool_read(spool, name, thread, 0, size);
    if (g_bytes_get_size(bytes) == size)
        memcpy(into, g_bytes_get_data(bytes, NULL), size);
    return g_bytes_get_size(bytes) == size;
}

static bool read_process(struct tare_spool *spool, GError **error) {
    struct tare_process_file *process = &spool->process;
    if (!tare_spool_read_whole(spool, "process", TARE_NONE, process, sizeof *process) || !process->magic[0]) {
        *process = (struct tare_process_file){0}; // it died before it recorded anything
        return true;
    }
    if (memcmp(process->magic, TARE_SPOOL_MAGIC, sizeof process->magic) != 0)
        return tare_fail(error, "%s/process is not a file of Tare's", spool->folder);
    if (process->version < 2 || process->version > TARE_SPOOL_VERSION)
        return tare_fail(error, "%s has spool format %u, and this Tare reads formats 2 to %u", spool->folder,
                         process->version, TARE_SPOOL_VERSION);
    if (process->mode >= TARE_MODE_OFF || process->counter_count > TARE_MAX_COUNTERS ||
        process->latest_index > 1 || process->command_size >= sizeof process->command ||
        process->thread_count > MOST_THREADS || process->job_size > TARE_MOST_RANKS)
        return tare_fail(error, "%s/process is damaged, or has more than %d threads or ranks", spool->folder,
                         MOST_THREADS);
    TERMINATE(process->host);
    TERMINATE(process->program);
    TERMINATE(process->parameters);
    TERMINATE(process->note);
    process->command[process->command_size] = '\0';
    for (int i = 0; i < TARE_MAX_COUNTERS; i++)
        TERMINATE(process->counters[i]);
    return true;
}

// A thread that was never started has only this much of a file, which in spool 2 was shorter.
static bool read_thread(const struct tare_spool *spool, uint32_t thread, struct tare_thread_file *file) {
    *file = (struct tare_thread_file){0};
    return tare_spool_read_whole(spool, "thread", thread, file,
                                 spool->process.version < 3 ? offsetof(struct tare_thread_file, sampler)
                                                            : sizeof *file);
}

static void read_threads(struct tare_spool *spool) {
    struct tare_process_file *process = &spool->process;
    for (struct tare_thread_file last;
         process->thread_count && !read_thread(spool, process->thread_count - 1, &last);) {
        process->incidents[TARE_DAMAGED]++;
        process->thread_count =
            process->thread_count > 4096 ? process->thread_count / 2 : process->thread_count - 1;
    }
    spool->thread_count = MAX(process->thread_count, 1);
    spool->threads = g_new(struct tare_thread_file, spool->thread_count);
    spool->sums = g_new(GBytes *, spool->thread_count);
    for (uint32_t i = 0; i < spool->thread_count; i++) {
        struct tare_thread_file *file = &spool->threads[i];
        if (i == process->thread_count || !read_thread(spool, i, file) ||
            file->written - file->drained > TARE_RING_WORDS) {
            *file = (struct tare_thread_file){.folded_from = UINT64_MAX};
            process->incidents[TARE_DAMAGED] += i < process->thread_count;
        }
        TERMINATE(file->name);
        spool->sums[i] = file->gap_region ? tare_spool_read(spool, "sums", i, 0, UINT32_MAX) : NULL;
    }
}

// The file `texts` exists if the process file had no room for one of them.
static void read_texts(struct tare_spool *spool) {
    const struct tare_process_file *process = &spool->process;
    g_autoptr(GBytes) file = tare_spool_read(spool, "texts", TARE_NONE, 0, TARE_MOST_TEXTS);
    g_autoptr(GString) texts = g_string_new_len(g_bytes_get_data(file, NULL), (gssize)g_bytes_get_size(file));
    if (strlen(texts->str) >= texts->len) {
        g_string_printf(texts, "%s%c%s%c", process->parameters, '\0', process->note, '\0');
        g_string_append_len(texts, process->command, process->command_size);
    }
    const char *note = strchr(texts->str, '\0') + 1;
    spool->parameters = tare_intern(texts->str);
    spool->note = tare_intern(note);
    for (const char *word = strchr(note, '\0') + 1; word < texts->str + texts->len; word += strlen(word) + 1)
        g_array_append_vals(spool->command, &(const char *){tare_intern(word)}, 1);
}

static double rate_between(struct tare_clock_pair first, struct tare_clock_pair last) {
    if (last.ticks <= first.ticks || last.nanoseconds <= first.nanoseconds)
        return 1e9;
    const double rate = (double)(last.ticks - first.ticks) / (double)(last.nanoseconds - first.nanoseconds);
    return CLAMP(1e9 * rate, 1e6, 1e12);
}

bool tare_spool_open(struct tare_spool *spool, const char *spool_folder, uint32_t rank,
                     double ticks_per_second, GError **error) {
    *spool = (struct tare_spool){.folder = g_strdup_printf("%s/%u", spool_folder, rank),
                                 .rank = rank,
                                 .command = g_array_new(false, false, sizeof(const char *)),
                                 .last_leaves = g_hash_table_new(NULL, NULL),
                                 .units = g_array_new(false, false, sizeof(struct tare_spool_unit)),
                                 .regions = g_array_new(false, false, sizeof(uint32_t)),
                                 .loops = g_array_new(false, false, sizeof(uint32_t)),
                                 .scopes = g_array_new(false, false, sizeof(uint32_t)),
                                 .lag = UINT64_MAX,
                                 .half_traced = NEW_ROWS(uint64_t)};
    if (!read_process(spool, error))
        return false;
    read_texts(spool);
    read_threads(spool);
    tare_spool_read_stacks(spool);
    const struct tare_process_file *process = &spool->process;
    spool->definitions =
        tare_spool_read(spool, "definitions", TARE_NONE, 0, process->version ? UINT32_MAX : 0);
    spool->ticks_per_second = rate_between(process->first, process->latest[process->latest_index]);
    spool->map = tare_clock_map_through(
        process->matches, ticks_per_second > 0 ? ticks_per_second / spool->ticks_per_second : 1);
    return true;
}

void tare_spool_close(struct tare_spool *spool) {
    g_array_unref(spool->command);
    g_array_unref(spool->units);
    g_array_unref(spool->regions);
    g_array_unref(spool->loops);
    g_array_unref(spool->scopes);
    g_bytes_unref(spool->definitions);
    g_bytes_unref(spool->stacks);
    g_hash_table_unref(spool->last_leaves);
    for (uint32_t i = 0; i < spool->thread_count; i++)
        g_bytes_unref(spool->sums[i]);
    for (uint32_t i = 0; spool->shifts_of && i < spool->thread_count; i++)
        g_slist_free(spool->shifts_of[i]);
    g_free(spool->shifts_of);
    g_clear_pointer(&spool->shifts, g_mapped_file_unref);
    g_free(spool->sums);
    g_array_unref(spool->half_traced);
    g_free(spool->replayed);
    g_free(spool->threads);
    g_free(spool->folder);
}

static void load_shifts(struct tare_spool *spool) {
    if (!(spool->shifts = g_mapped_file_new(TARE_PATH("%s/shifts", spool->folder), false, NULL)))
        return;
    spool->shifts_of = g_new0(GSList *, spool->thread_count);
    struct tare_shifts *next = (void *)g_mapped_file_get_contents(spool->shifts);
    for (size_t left = g_mapped_file_get_length(spool->shifts) / sizeof *next;
         left && next->count && next->count < left && next->thread < spool->thread_count;
         left -= 1 + next->count, next += 1 + next->count)
        spool->shifts_of[next->thread] = g_slist_prepend(spool->shifts_of[next->thread], next);
    for (uint32_t i = 0; i < spool->thread_count; i++)
        spool->shifts_of[i] = g_slist_reverse(spool->shifts_of[i]);
}

void tare_spool_load_replayed(struct tare_spool *spool) {
    const size_t each = sizeof *spool->replayed->until,
                 room = sizeof *spool->replayed + spool->thread_count * each;
    g_autoptr(GBytes) file = tare_spool_read(spool, "replayed", TARE_NONE, 0, UINT32_MAX);
    size_t size;
    const struct tare_replayed *stored = g_bytes_get_data(file, &size);
    if (size < sizeof *stored ||
        stored->thread_count > MIN(spool->thread_count, (size - sizeof *stored) / each)) {
        spool->process.incidents[TARE_DAMAGED]++;
        return;
    }
    spool->replayed = memcpy(g_malloc0(room), stored, sizeof *stored + stored->thread_count * each);
    spool->lag = stored->lag;
    load_shifts(spool);
    g_array_append_vals(spool->half_traced, stored->until + stored->thread_count,
                        (guint)((size - sizeof *stored) / each - stored->thread_count));
    // The shifts are found by the times of their events, so the clock must be mapped exactly as it was.
    spool->map = spool->replayed->map;
}
