#include "trace/spool/spool.h"
#include "trace/spool/scopes.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_THREADS = 1 << 24 };
#define MOST_DEFINITION_BYTES ((uint64_t)4 << 30)

GBytes *tare_spool_read(const struct tare_spool *spool, const char *name, uint32_t thread, uint64_t offset,
                        uint64_t size) {
    g_autofree char *path = thread == TARE_NONE ? g_build_filename(spool->folder, name, NULL)
                                                : g_strdup_printf("%s/%s-%u", spool->folder, name, thread);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    size = descriptor >= 0 && fstat(descriptor, &status) == 0 && offset < (uint64_t)status.st_size
               ? MIN(size, (uint64_t)status.st_size - offset)
               : 0;
    char *bytes = g_malloc(size);
    size_t done = 0;
    for (ssize_t count;
         done < size && (count = pread(descriptor, bytes + done, size - done, (off_t)(offset + done))) > 0;)
        done += (size_t)count;
    if (descriptor >= 0)
        close(descriptor);
    return g_bytes_new_take(bytes, done);
}

bool tare_spool_read_whole(const struct tare_spool *spool, const char *name, uint32_t thread, void *into,
                           size_t size) {
    g_autoptr(GBytes) bytes = tare_spool_read(spool, name, thread, 0, size);
    if (g_bytes_get_size(bytes) == size)
        memcpy(into, g_bytes_get_data(bytes, NULL), size);
    return g_bytes_get_size(bytes) == size;
}

// Lustre and NFS can be mounted so that a lock is unknown on other hosts.
static bool hides_locks(int descriptor) {
    static const char *const options[] = {"localflock", "local_lock=flock", "local_lock=all", "nolock"};
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct stat file, root;
    bool hides = false;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
            hides |= hasmntopt(mount, options[i]) && stat(mount->mnt_dir, &root) == 0 &&
                     fstat(descriptor, &file) == 0 && root.st_dev == file.st_dev;
    if (mounts)
        endmntent(mounts);
    return hides;
}

// Where nothing tells, the process is taken to live: to finish its run would take its spool away.
static bool may_live(int descriptor, const struct tare_process_file *process) {
    const bool is_here = strncmp(process->host, g_get_host_name(), sizeof process->host) == 0;
    if (flock(descriptor, LOCK_SH | LOCK_NB) == 0)
        return !is_here && hides_locks(descriptor);
    return errno == EWOULDBLOCK || !is_here || kill((pid_t)process->pid, 0) == 0 || errno == EPERM;
}

bool tare_spool_is_live(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "process", NULL);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct tare_process_file process = {0};
    if (descriptor < 0)
        return false;
    const bool ended = read(descriptor, &process, sizeof process) == sizeof process && process.ended;
    const bool lives = !ended && may_live(descriptor, &process);
    close(descriptor);
    return lives;
}

static bool is_sound(const struct tare_table *table, uint64_t room, uint32_t *region_count) {
    if (room < sizeof *table || table->size % 8 ||
        table->size + (uint64_t)table->region_count * sizeof(uint32_t) > room)
        return false;
    const uint64_t entries = sizeof *table + (uint64_t)table->term_count * sizeof(struct tare_term) +
                             (uint64_t)table->chain_count * sizeof(struct tare_chain) +
                             (uint64_t)table->region_count * sizeof(struct tare_region_entry) +
                             (uint64_t)table->loop_count * sizeof(struct tare_loop_entry) +
                             (uint64_t)table->probe_count * sizeof(uint32_t);
    if (entries >= table->size || ((const char *)table)[table->size - 1] != '\0')
        return false;
    const uint64_t strings = table->size - entries;
    const struct tare_table_parts parts = tare_table_parts(table);
    const uint32_t *numbers = (const void *)((const char *)table + table->size);
    bool sound = true;
    for (uint32_t i = 0; i < table->region_count; i++) {
        const struct tare_region_entry *region = &parts.regions[i];
        sound &= region->name < strings && region->linker_name < strings && region->file < strings &&
                 (region->kind & 0xff) < TARE_REGION_KIND_COUNT &&
                 (numbers[i] == TARE_NONE || numbers[i] <= *region_count);
        *region_count += numbers[i] == *region_count;
    }
    for (uint32_t i = 0; i < table->loop_count; i++)
        sound &= parts.loops[i].region < table->region_count && parts.loops[i].file < strings;
    for (uint32_t i = 0; i < table->term_count; i++) {
        const struct tare_term *term = &parts.terms[i];
        sound &= term->slot < (uint64_t)table->probe_count + table->counter_count &&
                 term->quantity <= TARE_ITERATIONS &&
                 term->subject < (term->quantity == TARE_CALLS ? table->region_count : table->loop_count);
    }
    return sound;
}

// A record that death cut short is no damage: nothing refers to it yet.
static void read_units(struct tare_spool *spool) {
    spool->definitions = tare_spool_read(spool, "definitions", TARE_NONE, 0, MOST_DEFINITION_BYTES);
    size_t size;
    const char *bytes = g_bytes_get_data(spool->definitions, &size);
    uint32_t region_count = 0;
    for (size_t offset = 0; size - offset >= sizeof(struct tare_definition);) {
        const struct tare_definition *record = (const void *)(bytes + offset);
        if (record->size > size - offset)
            break;
        const struct tare_table *table = (const void *)(record + 1);
        if (record->size % 8 || record->size <= sizeof *record ||
            !(record->type == TARE_DEFINES_UNIT
                  ? is_sound(table, record->size - sizeof *record, &region_count)
                  : tare_scope_record_is_sound(record, spool->process.job_size))) {
            spool->process.incidents[TARE_DAMAGED]++;
            break;
        }
        if (record->type == TARE_DEFINES_UNIT) {
            const struct tare_spool_unit unit = {table, (const void *)((const char *)table + table->size),
                                                 g_new(uint32_t, table->loop_count)};
            g_array_append_val(spool->units, unit);
        } else {
            g_ptr_array_add(spool->scope_records, (void *)record);
        }
        offset += record->size;
    }
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static void read_threads(struct tare_spool *spool) {
    struct tare_process_file *process = &spool->process;
    for (struct tare_thread_file last;
         process->thread_count &&
         !tare_spool_read_whole(spool, "thread", process->thread_count - 1, &last, sizeof last);) {
        process->incidents[TARE_DAMAGED]++;
        process->thread_count =
            process->thread_count > 4096 ? process->thread_count / 2 : process->thread_count - 1;
    }
    spool->threads = g_new(struct tare_thread_file, tare_spool_thread_count(spool));
    for (uint32_t i = 0; i < tare_spool_thread_count(spool); i++) {
        struct tare_thread_file *file = &spool->threads[i];
        if (i == process->thread_count || !tare_spool_read_whole(spool, "thread", i, file, sizeof *file) ||
            file->written - file->drained > TARE_RING_WORDS) {
            *file = (struct tare_thread_file){.folded_from = UINT64_MAX};
            process->incidents[TARE_DAMAGED] += i < process->thread_count;
        }
        TERMINATE(file->name);
    }
}

// The file `texts` exists if the process file had no room for one of them.
static void read_texts(struct tare_spool *spool) {
    const struct tare_process_file *process = &spool->process;
    g_autoptr(GBytes) file = tare_spool_read(spool, "texts", TARE_NONE, 0, TARE_MOST_TEXTS);
    GString *texts = spool->texts =
        g_string_new_len(g_bytes_get_data(file, NULL), (gssize)g_bytes_get_size(file));
    if (strlen(texts->str) >= texts->len) {
        g_string_printf(texts, "%s%c%s%c", process->parameters, '\0', process->note, '\0');
        g_string_append_len(texts, process->command, process->command_size);
    }
    spool->parameters = texts->str;
    spool->note = strchr(spool->parameters, '\0') + 1;
    for (char *word = strchr(spool->note, '\0') + 1; word < texts->str + texts->len; word += strlen(word) + 1)
        g_ptr_array_add(spool->command, word);
}

bool tare_spool_open(struct tare_spool *spool, const char *spool_folder, uint32_t rank, GError **error) {
    char *folder = g_strdup_printf("%s/%u", spool_folder, rank);
    *spool = (struct tare_spool){.folder = folder,
                                 .rank = rank,
                                 .command = g_ptr_array_new(),
                                 .scope_records = g_ptr_array_new(),
                                 .scopes = g_array_new(false, false, sizeof(uint32_t)),
                                 .units = g_array_new(false, false, sizeof(struct tare_spool_unit)),
                                 .regions = g_array_new(false, false, sizeof(uint32_t))};
    struct tare_process_file *process = &spool->process;
    if (!tare_spool_read_whole(spool, "process", TARE_NONE, process, sizeof *process) || !process->magic[0]) {
        *process = (struct tare_process_file){0}; // it died before it recorded anything
        read_texts(spool);
        read_threads(spool);
        return true;
    }
    if (memcmp(process->magic, TARE_SPOOL_MAGIC, sizeof process->magic) != 0)
        return tare_fail(error, "%s/process is not a file of Tare's", folder);
    if (process->version != TARE_SPOOL_VERSION)
        return tare_fail(error, "%s has spool format %u, and this Tare reads format %u", folder,
                         process->version, TARE_SPOOL_VERSION);
    if (process->mode >= TARE_MODE_OFF || process->counter_count > TARE_MAX_COUNTERS ||
        process->latest_index > 1 || process->command_size >= sizeof process->command ||
        process->thread_count > MOST_THREADS || process->job_size > TARE_MOST_RANKS)
        return tare_fail(error, "%s/process is damaged, or has more than %d threads or ranks", folder,
                         MOST_THREADS);
    TERMINATE(process->host);
    TERMINATE(process->program);
    TERMINATE(process->parameters);
    TERMINATE(process->note);
    process->command[process->command_size] = '\0';
    for (int i = 0; i < TARE_MAX_COUNTERS; i++)
        TERMINATE(process->counters[i]);
    read_texts(spool);
    read_threads(spool);
    read_units(spool);
    return true;
}

void tare_spool_close(struct tare_spool *spool) {
    for (uint32_t i = 0; i < spool->units->len; i++)
        g_free(g_array_index(spool->units, struct tare_spool_unit, i).loops);
    g_array_unref(spool->units);
    g_array_unref(spool->regions);
    g_array_unref(spool->scopes);
    g_ptr_array_unref(spool->scope_records);
    g_clear_pointer(&spool->definitions, g_bytes_unref);
    g_clear_pointer(&spool->replayed_until, g_bytes_unref);
    g_ptr_array_unref(spool->command);
    if (spool->texts)
        g_string_free(spool->texts, true);
    g_free(spool->threads);
    g_free(spool->folder);
}

static uint32_t run_region(const struct tare_spool *spool, const struct tare_spool_unit *unit,
                           uint32_t local) {
    return unit->regions[local] == TARE_NONE ? TARE_NONE
                                             : g_array_index(spool->regions, uint32_t, unit->regions[local]);
}

char *tare_shell_word(const char *word) {
    const bool is_plain = *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-./_=:,@")];
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}

// Its linker name is the whole command, as a shell would take it.
static uint32_t define_program(const struct tare_spool *spool, struct tare_definitions *definitions) {
    const struct tare_process_file *process = &spool->process;
    g_autofree char *path = tare_shell_word(process->program);
    g_autoptr(GString) command = g_string_new(path);
    for (uint32_t i = 1; i < spool->command->len; i++) {
        g_autofree char *argument = tare_shell_word(spool->command->pdata[i]);
        g_string_append_printf(command, " %s", argument);
    }
    g_autofree char *name = g_path_get_basename(process->program);
    return tare_add_region(definitions, (struct tare_region){.name = name,
                                                             .linker_name = command->str,
                                                             .file = process->program,
                                                             .kind = TARE_REGION_PROGRAM});
}

void tare_spool_define(struct tare_spool *spool, struct tare_definitions *definitions, bool with_own_scopes) {
    tare_add_unknown_callers(definitions);
    g_array_set_size(spool->regions, 0);
    for (uint32_t u = 0; u < spool->units->len; u++) {
        const struct tare_spool_unit *unit = &g_array_index(spool->units, struct tare_spool_unit, u);
        const struct tare_table_parts parts = tare_table_parts(unit->table);
        for (uint32_t i = 0; i < unit->table->region_count; i++) {
            const struct tare_region_entry *entry = &parts.regions[i];
            if (unit->regions[i] != spool->regions->len)
                continue;
            const uint32_t number = tare_add_region(
                definitions,
                (struct tare_region){parts.strings + entry->name, parts.strings + entry->linker_name,
                                     parts.strings + entry->file, entry->line, entry->kind & 0xff,
                                     entry->kind >> 8 & 0xff, entry->kind >> 16});
            g_array_append_val(spool->regions, number);
        }
        for (uint32_t i = 0; i < unit->table->loop_count; i++) {
            const struct tare_loop_entry *entry = &parts.loops[i];
            const struct tare_loop loop = {run_region(spool, unit, entry->region),
                                           parts.strings + entry->file, entry->line, entry->ordinal};
            unit->loops[i] = loop.region == TARE_NONE ? TARE_NONE : tare_add_loop(definitions, loop);
        }
    }
    tare_spool_define_scopes(spool, definitions, with_own_scopes);
    spool->program = define_program(spool, definitions);
}

double tare_spool_ticks_per_second(const struct tare_spool *spool) {
    const struct tare_clock_pair first = spool->process.first,
                                 last = spool->process.latest[spool->process.latest_index];
    return last.ticks > first.ticks && last.nanoseconds > first.nanoseconds
               ? CLAMP(1e9 * (double)(last.ticks - first.ticks) /
                           (double)(last.nanoseconds - first.nanoseconds),
                       1e6, 1e12)
               : 1e9;
}

void tare_spool_map_clock(struct tare_spool *spool, double ticks_per_second) {
    spool->map =
        tare_clock_map_through(spool->process.matches, ticks_per_second / tare_spool_ticks_per_second(spool));
}

// The shifts are found by the times of their events, so the clock must be mapped exactly as it was.
void tare_spool_load_replayed(struct tare_spool *spool, double ticks_per_second) {
    tare_spool_map_clock(spool, ticks_per_second);
    if (!tare_spool_read_whole(spool, "replayed", TARE_NONE, &spool->replayed, sizeof spool->replayed)) {
        spool->process.incidents[TARE_DAMAGED]++;
        return;
    }
    spool->map = spool->replayed.map;
    spool->replayed_until = tare_spool_read(spool, "replayed", TARE_NONE, sizeof spool->replayed, UINT32_MAX);
}

uint64_t tare_spool_replayed_until(const struct tare_spool *spool, uint32_t thread) {
    size_t size = 0;
    const uint64_t *times = spool->replayed_until ? g_bytes_get_data(spool->replayed_until, &size) : NULL;
    return thread < size / sizeof *times ? times[thread] : 0;
}

static void tally_block(const struct tare_spool *spool, const struct tare_spool_unit *unit,
                        const struct tare_probe *probes, struct tare_tallies *tallies) {
    const struct tare_table *table = unit->table;
    const uint64_t *counters = (const void *)(probes + table->probe_count);
    for (const struct tare_term *term = tare_table_parts(table).terms, *end = term + table->term_count;
         term < end; term++) {
        const uint64_t value = term->slot < table->probe_count ? tare_probe_passes(&probes[term->slot])
                                                               : counters[term->slot - table->probe_count];
        struct tare_tally tally = {.subject = term->quantity == TARE_CALLS
                                                  ? run_region(spool, unit, term->subject)
                                                  : unit->loops[term->subject]};
        tally.counts[term->quantity == TARE_ITERATIONS] = value * term->factor;
        if (value && tally.subject != TARE_NONE)
            g_array_append_val(term->quantity == TARE_CALLS ? tallies->regions : tallies->loops, tally);
    }
}

static int by_subject(const void *a, const void *b) {
    const uint32_t left = ((const struct tare_tally *)a)->subject,
                   right = ((const struct tare_tally *)b)->subject;
    return (left > right) - (left < right);
}

static void add_up(GArray *array) {
    g_array_sort(array, by_subject);
    struct tare_tally *tallies = (void *)array->data;
    uint32_t count = 0;
    for (uint32_t i = 0; i < array->len; i++) {
        if (count == 0 || tallies[count - 1].subject != tallies[i].subject) {
            tallies[count++] = tallies[i];
        } else {
            tallies[count - 1].counts[0] += tallies[i].counts[0];
            tallies[count - 1].counts[1] += tallies[i].counts[1];
        }
    }
    g_array_set_size(array, count);
}

struct tare_tallies tare_spool_tallies(struct tare_spool *spool, uint32_t thread) {
    struct tare_tallies tallies = {g_array_new(false, false, sizeof(struct tare_tally)),
                                   g_array_new(false, false, sizeof(struct tare_tally))};
    const uint64_t expected = spool->threads[thread].blocks_size;
    g_autoptr(GBytes) blocks = tare_spool_read(spool, "thread", thread, TARE_BLOCKS_OFFSET, expected);
    size_t size, offset = 0;
    const char *bytes = g_bytes_get_data(blocks, &size);
    while (size - offset >= sizeof(struct tare_block)) {
        const struct tare_block *block = (const void *)(bytes + offset);
        if (block->unit >= spool->units->len || block->size > size - offset || block->size % sizeof *block)
            break;
        const struct tare_spool_unit *unit =
            &g_array_index(spool->units, struct tare_spool_unit, block->unit);
        if (block->size < sizeof *block + tare_slots_size(unit->table))
            break;
        tally_block(spool, unit, (const void *)(block + 1), &tallies);
        offset += block->size;
    }
    spool->process.incidents[TARE_DAMAGED] += offset != expected;
    add_up(tallies.regions);
    add_up(tallies.loops);
    return tallies;
}

void tare_tallies_clear(struct tare_tallies *tallies) {
    g_clear_pointer(&tallies->regions, g_array_unref);
    g_clear_pointer(&tallies->loops, g_array_unref);
}
