#include "common/run.h"
#include "trace/finish/finish.h"

#include <sys/stat.h>

static bool is_run(const char *directory) {
    return tare_run_is_finished(directory) || tare_run_has_spool(directory);
}

static double written_at(const char *directory) {
    for (const char **name = (const char *[]){TARE_PROFILE_FILE, "spool/0/process", "spool", NULL}; *name;
         name++) {
        g_autofree char *path = g_build_filename(directory, *name, NULL);
        struct stat status;
        if (stat(path, &status) == 0)
            return (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
    }
    return 0;
}

static int by_age(const void *a, const void *b) {
    const char *left = *(char *const *)a, *right = *(char *const *)b;
    const double difference = written_at(left) - written_at(right);
    return TARE_COMPARE(difference, 0) ?: strverscmp(left, right);
}

GArray *list_runs(const char *folder) {
    GArray *runs = NEW_ROWS(char *);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        char *path = g_build_filename(g_str_equal(folder, ".") ? "" : folder, name, NULL);
        if (is_run(path))
            g_array_append_val(runs, path);
    }
    g_array_sort(runs, by_age);
    return runs;
}

void gather_runs(GArray *names, const char *operand) {
    g_autoptr(GError) no_run = NULL;
    const GArray *runs = look_for_run(operand, &(Run){0}, &no_run)
                             ? APPEND(NEW_ROWS(char *), const char *, operand)
                             : list_runs(operand);
    if (!runs->len && g_file_test(operand, G_FILE_TEST_IS_DIR))
        fail("%s holds no run", g_str_equal(operand, ".") ? "this directory" : operand);
    require(runs->len || !no_run, "%s", no_run->message);
    g_array_append_vals(names, runs->data, runs->len);
}

static char *anchor_in(const char *folder) {
    char *anchor = g_build_filename(folder, "traces.otf2", NULL);
    if (g_file_test(anchor, G_FILE_TEST_EXISTS))
        return anchor;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_suffix(name, ".otf2"))
            return g_build_filename(folder, name, NULL);
    return NULL;
}

bool look_for_run(const char *name, Run *run, GError **error) {
    const GArray *runs = name || is_run(".") ? NULL : list_runs(".");
    if (runs && runs->len == 0)
        return tare_fail(
            error, "there is no run in this directory; name one, or run a program built with `tare flags`");
    name = runs ? g_array_index(runs, char *, runs->len - 1) : name ? name : ".";
    struct stat status;
    if (stat(name, &status) != 0)
        return tare_fail(error, "cannot read %s: %s", name, g_strerror(errno));
    const bool is_folder = S_ISDIR(status.st_mode);
    const char *folder = is_folder ? name : g_path_get_dirname(name), *base = basename(name);
    if ((is_folder || g_str_equal(base, "traces.otf2") || g_str_equal(base, TARE_PROFILE_FILE)) &&
        is_run(folder)) {
        const bool is_finished = tare_run_is_finished(folder);
        *run = (Run){folder, folder, is_finished ? anchor_in(folder) : NULL,
                     !is_finished && tare_run_is_live(folder)};
        return true;
    }
    run->name = run->anchor = is_folder ? anchor_in(name) : g_str_has_suffix(name, ".otf2") ? name : NULL;
    return run->anchor || tare_fail(error, "%s is neither a run of Tare's nor an OTF2 archive", name);
}

bool look_for_finished_run(const char *name, Run *run, GError **error) {
    if (!look_for_run(name, run, error))
        return false;
    g_autoptr(GError) ignored = NULL; // the spool still gives a profile
    if (run->directory && !run->is_live && !tare_run_is_finished(run->directory) &&
        tare_finish(run->directory, &ignored))
        run->anchor = anchor_in(run->directory);
    return true;
}

Run find_traced_run(const char *name) {
    Run run = {0};
    MUST(look_for_run(name, &run, &failure) && (run.anchor || tare_finish(run.directory, &failure)));
    run.anchor = run.anchor ?: anchor_in(run.directory);
    require(run.anchor, "%s has a profile but no trace; run without TARE_MODE=profile", run.directory);
    return run;
}

struct tare_archive *open_archive(const char *anchor) {
    struct tare_archive *archive = g_new(struct tare_archive, 1);
    MUST(tare_archive_open(archive, anchor, NULL, NULL, &failure));
    return archive;
}

void close_archive(struct tare_archive *archive) {
    require(!archive->damage, "%s", archive->damage->message);
    tare_archive_close(archive);
    g_free(archive);
}
