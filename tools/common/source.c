#include "common/source.h"

#include <sys/stat.h>

enum { LARGEST_FILE = 16 << 20 };

// A page is made to be shared, so an archive from elsewhere must not draw any other file into it.
static bool is_source(const char *path, struct stat *status) {
    static const char *const suffixes[] = {
        "c",  "h",   "cc",  "cp", "cpp", "cxx", "c++", "hh",  "hpp", "hxx", "tcc", "inl", "ipp", "tpp", "inc",
        "cu", "cuh", "upc", "f",  "for", "f77", "f90", "f95", "f03", "f08", "fpp", "y",   "l",   NULL};
    const char *dot = strrchr(path, '.');
    g_autofree char *suffix = g_ascii_strdown(dot ? dot + 1 : "", -1);
    return g_strv_contains(suffixes, suffix) && stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           status->st_size <= LARGEST_FILE;
}

char **read_source(const Summary *summary, const char *path, bool *has_changed) {
    const char *folder = summary->source.directory ?: g_path_get_dirname(summary->source.anchor);
    g_autofree char *beside = g_build_filename(folder, basename(path), NULL), *text = NULL;
    struct stat status;
    if ((!is_source(path, &status) && !is_source(path = beside, &status)) ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    *has_changed = summary->run->date > 0 && (double)status.st_mtime > summary->run->date;
    GPtrArray *lines = g_ptr_array_new();
    for (char *rest = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0); rest && *rest;)
        g_ptr_array_add(lines, g_strdup(g_strchomp(strsep(&rest, "\n"))));
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, false);
}
