#include "trace/finish/finish.h"
#include "trace/finish/convert.h"
#include "trace/symbols/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

// In the folder of a part, beside its profile. It is written last.
#define PART_FILE "definitions"

static bool exists(const char *directory, const char *name) {
    return access(TARE_PATH("%s/%s", directory, name), F_OK) == 0;
}

bool tare_run_is_finished(const char *directory) {
    return exists(directory, TARE_PROFILE_FILE);
}

static bool is_in_parts(const char *directory) {
    return exists(directory, "spool/" TARE_UNIFIED_FILE);
}

bool tare_run_has_spool(const char *directory) {
    return exists(directory, "spool/0") || is_in_parts(directory);
}

static bool any_rank(const char *directory, bool (*test)(const char *folder)) {
    g_autoptr(GDir) folders = g_dir_open(TARE_PATH("%s/spool", directory), 0, NULL);
    for (const char *name; folders && (name = g_dir_read_name(folders));)
        if (g_ascii_isdigit(name[0]) && test(TARE_PATH("%s/spool/%s", directory, name)))
            return true;
    return false;
}

bool tare_run_is_live(const char *directory) {
    return any_rank(directory, tare_spool_is_live);
}

static bool is_elsewhere(const char *folder) {
    return g_file_test(folder, G_FILE_TEST_IS_SYMLINK) && !g_file_test(folder, G_FILE_TEST_IS_DIR);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                        G_GNUC_UNUSED struct FTW *position) {
    remove(path);
    return 0;
}

static void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

// A rank's folder may be a link to storage of its host. Only the spool's own files go from there.
static bool remove_rank(const char *folder) {
    static const char own[] = "@(process|definitions|accounts|heap|streams|stacks|texts|born|died|replayed|"
                              "shifts|thread-*|events-*|samples-*|tree-*|sums-*)";
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));)
        if (fnmatch(own, name, FNM_EXTMATCH) == 0)
            remove(TARE_PATH("%s/%s", folder, name));
    g_autofree char *target = g_file_read_link(folder, NULL);
    if (target)
        rmdir(target);
    remove(folder);
    return false;
}

// Ranks that make their parts share the lock. Whoever reads or merges the whole spool has it alone.
typedef int Lock;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Lock, close, -1)

static Lock lock_spool(const char *directory, int how) {
    const Lock lock = open(TARE_PATH("%s/spool/lock", directory), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock >= 0)
        flock(lock, how);
    return lock;
}

// What is not there stays so. A folder joins the one that other parts have begun.
static bool move(const char *from_folder, const char *to_folder, const char *name, GError **error) {
    const char *from = TARE_PATH("%s/%s", from_folder, name), *to = TARE_PATH("%s/%s", to_folder, name);
    if (!exists(from_folder, name) || rename(from, to) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return tare_fail(error, "cannot write %s: %s", to, g_strerror(errno));
    g_autoptr(GDir) files = g_dir_open(from, 0, error);
    for (const char *file; files && (file = g_dir_read_name(files));)
        if (!move(from, to, file, error))
            return false;
    return files;
}

// Makes the folder anew.
static FILE *open_profile(const char *folder, GError **error) {
    const char *path = TARE_PATH("%s/" TARE_PROFILE_FILE, folder);
    remove_tree(folder);
    FILE *file = mkdir(folder, 0777) == 0 ? fopen(path, "we") : NULL;
    if (!file)
        tare_set_error(error, "cannot write %s: %s", path, g_strerror(errno));
    return file;
}

static bool close_profile(FILE *file, const char *folder, GError **error) {
    const bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        tare_set_error(error, "cannot write %s/%s: %s", folder, TARE_PROFILE_FILE, g_strerror(errno));
    return !*error;
}

// With its trace, unless `folder` is only scratch.
static bool make_part(const char *directory, uint32_t rank, const char *folder, bool is_scratch,
                      GError **error) {
    FILE *file = open_profile(folder, error);
    if (!file)
        return false;
    g_autoptr(GBytes) packed = tare_convert_rank(
        TARE_PATH("%s/spool", directory), rank, is_scratch ? NULL : folder, tare_profile_writer(file), error);
    if (close_profile(file, folder, error) && move(folder, directory, "traces", error) &&
        g_file_set_contents(TARE_PATH("%s/" PART_FILE, folder), g_bytes_get_data(packed, NULL),
                            (gssize)g_bytes_get_size(packed), error))
        return true;
    remove_tree(folder);
    return false;
}

// Adds the rank's part to the run, and returns the path of its profile. A part that is missing is made first.
static char *add_part(struct tare_unified *run, const char *directory, uint32_t rank, const char *scratch,
                      GError **error) {
    const char *kept = TARE_PATH("%s/spool/part-%u", directory, rank);
    const bool is_made = exists(kept, PART_FILE);
    const char *folder = is_made || !scratch ? kept : TARE_PATH("%s/part-%u", scratch, rank);
    if ((is_made || make_part(directory, rank, folder, scratch, error)) &&
        tare_unpack_file(run, TARE_PATH("%s/" PART_FILE, folder), error))
        return g_build_filename(folder, TARE_PROFILE_FILE, NULL);
    return NULL;
}

// Passes the merged profile on, once its addresses have names.
struct merge {
    struct tare_profile_sink sink;
    struct tare_definitions *archived;
};

static void name_and_pass_run(void *context, struct tare_run_profile *run) {
    const struct merge *merge = context;
    tare_find_frames(run);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    TARE_FOR_EACH (struct tare_region, region, run->definitions.regions)
        if (region->kind == TARE_REGION_CALLERS)
            g_hash_table_insert(named, (char *)region->linker_name, region);
    TARE_FOR_EACH (struct tare_region, region, merge->archived->regions)
        if (region->kind == TARE_REGION_CALLERS && g_hash_table_contains(named, region->linker_name))
            *region = *(struct tare_region *)g_hash_table_lookup(named, region->linker_name);
    merge->sink.take_run(merge->sink.context, run);
}

static void pass_thread(void *merge, struct tare_thread_profile *thread) {
    ((struct merge *)merge)->sink.take_thread(((struct merge *)merge)->sink.context, thread);
}

static void pass_process(void *merge, struct tare_process_profile *process) {
    ((struct merge *)merge)->sink.take_process(((struct merge *)merge)->sink.context, process);
}

// Without a folder for the archive, missing parts are made in `scratch`.
static bool merge_parts(const char *directory, const char *archive_folder, const char *scratch,
                        struct tare_profile_sink sink, GError **error) {
    g_auto(TareUnified) run;
    tare_unified_init(&run);
    if (!tare_unpack_file(&run, TARE_PATH("%s/spool/" TARE_UNIFIED_FILE, directory), error))
        return false;
    run.shared = tare_count_definitions(&run.definitions);
    g_array_set_size(run.parts, 0);
    g_auto(GStrv) profiles = g_new0(char *, run.facts.ranks + 1);
    for (uint32_t rank = 0; rank < run.facts.ranks; rank++)
        if (!(profiles[rank] = add_part(&run, directory, rank, scratch, error)))
            return false;
    const struct tare_profile_sink naming = {name_and_pass_run, pass_thread, pass_process,
                                             &(struct merge){sink, &run.definitions},
                                             .wants_outline = sink.wants_outline};
    return tare_profile_read((const char *const *)profiles, naming, error) &&
           (!archive_folder || run.facts.mode == TARE_MODE_PROFILE ||
            tare_join_parts(&run, archive_folder, error));
}

bool tare_run_read_profile(const char *directory, struct tare_profile_sink sink, GError **error) {
    g_auto(Lock) lock = tare_run_is_finished(directory) ? -1 : lock_spool(directory, LOCK_EX);
    if (tare_run_is_finished(directory))
        return tare_profile_read((const char *[]){TARE_PATH("%s/" TARE_PROFILE_FILE, directory), NULL}, sink,
                                 error);
    if (!is_in_parts(directory))
        return tare_convert(TARE_PATH("%s/spool", directory), NULL, sink, error);
    g_autofree char *scratch = g_dir_make_tmp("tare-XXXXXX", error);
    const bool read = scratch && merge_parts(directory, NULL, scratch, sink, error);
    if (scratch)
        remove_tree(scratch);
    return read;
}

static bool write_results(const char *directory, GError **error) {
    static const char *const names[] = {"traces", "traces.def", "traces.otf2", TARE_PROFILE_FILE};
    if (tare_run_is_live(directory))
        return tare_fail(error,
                         "%s is still running. If it is not, its file system hides the locks of other hosts: "
                         "recover a copy on a local disk",
                         directory);
    if (any_rank(directory, is_elsewhere))
        return tare_fail(error,
                         "part of the spool of %s is on other hosts; copy the folders that the links in "
                         "%s/spool name to this one",
                         directory, directory);
    const char *staging = TARE_PATH("%s/spool/results", directory);
    FILE *file = open_profile(staging, error);
    if (!file)
        return false;
    if (is_in_parts(directory))
        merge_parts(directory, staging, NULL, tare_profile_writer(file), error);
    else
        tare_convert(TARE_PATH("%s/spool", directory), staging, tare_profile_writer(file), error);
    close_profile(file, staging, error);
    for (size_t i = 0; !*error && i < G_N_ELEMENTS(names); i++)
        move(staging, directory, names[i], error);
    remove_tree(staging);
    return !*error;
}

// A limit on file sizes must give an error and not a signal.
static void ignore_signals(void) {
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

// Returns whether it was this call that wrote the results.
static bool finish(const char *directory, GError **error) {
    g_auto(Lock) lock = lock_spool(directory, LOCK_EX);
    const bool is_due = !tare_run_is_finished(directory);
    if (is_due && !tare_run_has_spool(directory))
        return tare_fail(error, "%s holds no run", directory);
    if (is_due && !write_results(directory, error))
        return false;
    any_rank(directory, remove_rank);
    remove_tree(TARE_PATH("%s/spool", directory));
    return is_due;
}

bool tare_finish(const char *directory, GError **error) {
    ignore_signals();
    finish(directory, error);
    return !*error;
}

// If it fails, the merge tries again, and says why.
static void make_own_part(const char *directory, uint32_t rank) {
    g_auto(Lock) lock = lock_spool(directory, LOCK_SH);
    g_autoptr(GError) ignored = NULL;
    const char *folder = TARE_PATH("%s/spool/part-%u", directory, rank);
    if (!tare_run_is_finished(directory) &&
        (exists(folder, PART_FILE) || make_part(directory, rank, folder, false, &ignored)))
        remove_rank(TARE_PATH("%s/spool/%u", directory, rank));
}

// A knock-out of pairs, in which the second to arrive goes on. So no rank waits, or looks at all the others.
static bool is_last(const char *directory, uint32_t rank, uint32_t ranks) {
    for (uint32_t width = 1; width < ranks; width *= 2) {
        const uint32_t middle = (rank & ~(2 * width - 1)) + width;
        if (middle >= ranks)
            continue;
        const int file = open(TARE_PATH("%s/spool/met-%u", directory, middle),
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file >= 0) {
            close(file);
            return false;
        }
        if (errno != EEXIST) // on a full disk, someone must still say so
            return !tare_run_is_live(directory);
    }
    return true;
}

bool tare_finish_rank(const char *directory, const char *name, uint32_t rank, uint32_t ranks) {
    ignore_signals();
    if (is_in_parts(directory))
        make_own_part(directory, rank);
    if (is_in_parts(directory) ? !is_last(directory, rank, ranks) : tare_run_is_live(directory))
        return true;
    g_autoptr(GError) error = NULL;
    g_autofree char *quoted = tare_shell_word(name);
    if (finish(directory, &error))
        fprintf(stderr, "tare: wrote the run %s\n", quoted);
    else if (error)
        fprintf(stderr, "tare: %s. What was recorded is kept; when that is put right, run: tare recover %s\n",
                error->message, quoted);
    return !error;
}
