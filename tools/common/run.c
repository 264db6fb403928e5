#include "common/run.h"
#include "trace/finish/finish.h"

#include <errno.h>
#include <sys/stat.h>

void clear_run(Run *run) {
    g_clear_pointer(&run->profile, tare_profile_free);
    g_clear_pointer(&run->directory, g_free);
    g_clear_pointer(&run->anchor, g_free);
}

static bool is_run(const char *directory) {
    return tare_run_is_finished(directory) || tare_run_has_spool(directory);
}

static double written_at(const char *directory) {
    for (const char *const *name = (const char *[]){TARE_PROFILE_FILE, "spool/0/process", "spool", NULL};
         *name; name++) {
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
    return difference != 0 ? (difference > 0) - (difference < 0) : strverscmp(left, right);
}

GPtrArray *list_runs(const char *folder) {
    GPtrArray *runs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path =
            g_str_equal(folder, ".") ? g_strdup(name) : g_build_filename(folder, name, NULL);
        if (is_run(path))
            g_ptr_array_add(runs, g_steal_pointer(&path));
    }
    g_ptr_array_sort(runs, by_age);
    return runs;
}

static char *anchor_in(const char *folder) {
    g_autofree char *anchor = g_build_filename(folder, "traces.otf2", NULL);
    if (g_file_test(anchor, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&anchor);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_suffix(name, ".otf2"))
            return g_build_filename(folder, name, NULL);
    return NULL;
}

bool find_run(const char *name, Run *run, GError **error) {
    g_autoptr(GPtrArray) runs = name || is_run(".") ? NULL : list_runs(".");
    if (runs && runs->len == 0)
        return tare_fail(
            error, "there is no run in this directory; name one, or run a program built with `tare flags`");
    name = runs ? runs->pdata[runs->len - 1] : name ? name : ".";
    struct stat status;
    if (stat(name, &status) != 0)
        return tare_fail(error, "cannot read %s: %s", name, g_strerror(errno));
    g_autofree char *folder = S_ISDIR(status.st_mode) ? g_strdup(name) : g_path_get_dirname(name),
                    *base = g_path_get_basename(name);
    const bool names_part_of_run =
        S_ISDIR(status.st_mode) || g_str_equal(base, "traces.otf2") || g_str_equal(base, TARE_PROFILE_FILE);
    if (names_part_of_run && is_run(folder)) {
        run->anchor = tare_run_is_finished(folder) ? anchor_in(folder) : NULL;
        run->is_live = !tare_run_is_finished(folder) && tare_run_is_live(folder);
        run->directory = g_steal_pointer(&folder);
        return true;
    }
    run->anchor = S_ISDIR(status.st_mode)           ? anchor_in(name)
                  : g_str_has_suffix(name, ".otf2") ? g_strdup(name)
                                                    : NULL;
    return run->anchor || tare_fail(error, "%s is neither a run of Tare's nor an OTF2 archive", name);
}

bool find_finished_run(const char *name, Run *run, GError **error) {
    if (!find_run(name, run, error))
        return false;
    g_autoptr(GError) ignored = NULL; // the spool still gives a profile
    if (run->directory && !run->is_live && !tare_run_is_finished(run->directory) &&
        tare_finish(run->directory, &ignored))
        run->anchor = anchor_in(run->directory);
    return true;
}

bool find_trace(const char *name, Run *run, GError **error) {
    if (!find_finished_run(name, run, error))
        return false;
    if (run->anchor)
        return true;
    if (tare_run_is_finished(run->directory))
        return tare_fail(error, "%s has a profile but no trace; run without TARE_MODE=profile",
                         run->directory);
    return tare_finish(run->directory, error) && (run->anchor = anchor_in(run->directory));
}

bool read_profile(const Run *run, struct tare_profile_sink sink, GError **error) {
    if (run->profile && run->profile->run) {
        tare_profile_send(run->profile, sink);
        return true;
    }
    return run->directory ? tare_run_read_profile(run->directory, sink, error)
                          : tare_profile_from_archive(run->anchor, sink, error);
}
