#include "trace/finish/finish.h"
#include "trace/finish/convert.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

static bool exists(const char *directory, const char *name) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return access(path, F_OK) == 0;
}

bool tare_run_is_finished(const char *directory) {
    return exists(directory, TARE_PROFILE_FILE);
}

bool tare_run_has_spool(const char *directory) {
    return exists(directory, "spool/0");
}

static bool any_rank(const char *directory, bool (*test)(const char *folder)) {
    g_autofree char *spool = g_build_filename(directory, "spool", NULL);
    g_autoptr(GDir) folders = g_dir_open(spool, 0, NULL);
    for (const char *name; folders && (name = g_dir_read_name(folders));) {
        g_autofree char *folder = g_build_filename(spool, name, NULL);
        if (g_ascii_isdigit(name[0]) && test(folder))
            return true;
    }
    return false;
}

bool tare_run_is_live(const char *directory) {
    return any_rank(directory, tare_spool_is_live);
}

static bool is_elsewhere(const char *folder) {
    return g_file_test(folder, G_FILE_TEST_IS_SYMLINK) && !g_file_test(folder, G_FILE_TEST_IS_DIR);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position) {
    (void)status, (void)type, (void)position;
    remove(path);
    return 0;
}

static void remove_tree(const char *directory, const char *name) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

// A rank's folder may be a link to storage of its host. Only the spool's own files go from there.
static bool remove_rank(const char *folder) {
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));)
        if (g_str_equal(name, "process") || g_str_equal(name, "definitions") ||
            g_str_equal(name, "accounts") || g_str_equal(name, "heap") ||
            g_pattern_match_simple("thread-*", name) || g_pattern_match_simple("events-*", name) ||
            g_pattern_match_simple("tree-*", name) || g_str_equal(name, "streams"))
            remove_tree(folder, name);
    g_autofree char *target = g_file_read_link(folder, NULL);
    if (target)
        rmdir(target);
    remove(folder);
    return false;
}

static bool move_results(const char *staging, const char *directory, GError **error) {
    static const char *const names[] = {"traces", "traces.def", "traces.otf2", TARE_PROFILE_FILE};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *from = g_build_filename(staging, names[i], NULL),
                        *to = g_build_filename(directory, names[i], NULL);
        if (!exists(staging, names[i]))
            continue;
        remove_tree(directory, names[i]); // from an interrupted finish
        if (rename(from, to) != 0)
            return tare_fail(error, "cannot write %s: %s", to, g_strerror(errno));
    }
    return true;
}

// A limit on file sizes must give an error and not a signal.
static void ignore_signals(void) {
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

static bool write_results(const char *directory, const struct tare_team *team, GError **error) {
    g_autofree char *spool = g_build_filename(directory, "spool", NULL),
                    *staging = g_build_filename(spool, "results", NULL),
                    *profile = g_build_filename(staging, TARE_PROFILE_FILE, NULL);
    FILE *file = NULL;
    if (team->rank == 0) {
        remove_tree(spool, "results");
        if (mkdir(staging, 0777) != 0 || !(file = fopen(profile, "we")))
            tare_set_error(error, "cannot write %s: %s", profile, g_strerror(errno));
    }
    const bool converted =
        tare_team_agree(team, error) && tare_convert(spool, team, staging, tare_profile_writer(file), error);
    if (file && (ferror(file) | fclose(file)))
        tare_set_error(error, "cannot write %s: %s", profile, g_strerror(errno));
    if (team->rank == 0 && converted && !*error)
        move_results(staging, directory, error);
    if (team->rank == 0)
        remove_tree(spool, "results");
    return tare_team_agree(team, error);
}

static bool finish_locked(const char *directory, const struct tare_team *team, GError **error) {
    // On a team the workers are the job itself.
    if (team->size > 1 || !tare_run_is_finished(directory)) {
        if (team->size == 1 && tare_run_is_live(directory))
            return tare_fail(
                error,
                "%s is still running. If it is not, its file system hides the locks of other hosts: "
                "recover a copy on a local disk",
                directory);
        if (team->size == 1 && any_rank(directory, is_elsewhere))
            return tare_fail(error,
                             "part of the spool of %s is on other hosts; copy the folders that the links in "
                             "%s/spool name to this one",
                             directory, directory);
        if (!write_results(directory, team, error))
            return false;
    }
    g_autofree char *own = g_strdup_printf("%s/spool/%u", directory, team->rank);
    if (team->size > 1)
        remove_rank(own);
    else
        any_rank(directory, remove_rank);
    return tare_team_agree(team, error);
}

bool tare_finish(const char *directory, const struct tare_team *team, GError **error) {
    if (team->size == 1 && !tare_run_has_spool(directory) && !tare_run_is_finished(directory))
        return tare_fail(error, "%s holds no run", directory);
    ignore_signals();
    g_autofree char *lock_path = g_build_filename(directory, "spool", "lock", NULL);
    const int lock = team->rank == 0 ? open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (lock >= 0)
        flock(lock, LOCK_EX);
    const bool finished = finish_locked(directory, team, error);
    if (lock >= 0)
        close(lock);
    if (finished && team->rank == 0)
        remove_tree(directory, "spool");
    return finished;
}

bool tare_finish_and_tell(const char *directory, const char *name, const struct tare_team *team) {
    g_autoptr(GError) error = NULL;
    const bool finished = tare_finish(directory, team, &error);
    const bool is_plain = name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-./_=:,@")] == '\0';
    g_autofree char *quoted = is_plain ? g_strdup(name) : g_shell_quote(name);
    if (team->rank == 0 && finished)
        fprintf(stderr, "tare: wrote the run %s\n", quoted);
    else if (team->rank == 0)
        fprintf(stderr, "tare: %s. What was recorded is kept; when that is put right, run: tare recover %s\n",
                error->message, quoted);
    return finished;
}
