// The lines of source around the places that a page names.
#include "page/page.h"

#include <sys/stat.h>

enum { LINES_BEFORE = 1, LINES_AFTER = 14, LONGEST_LINE = 200, MOST_PLACES = 1000, LARGEST_FILE = 16 << 20 };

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

// NULL if the file is gone.
static json_t *read_source(const char *path, const json_t *wanted, const char *run_folder, double run_date) {
    g_autofree char *beside = g_build_filename(run_folder, basename(path), NULL), *text = NULL;
    struct stat status;
    if ((!is_source(path, &status) && !is_source(path = beside, &status)) ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    json_t *lines = json_object();
    char *rest = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), key[16];
    for (uint32_t number = 1; rest && *rest; number++) {
        char *line = strsep(&rest, "\n");
        g_snprintf(key, sizeof key, "%u", number);
        if (!json_object_get(wanted, key))
            continue;
        line[strnlen(line, LONGEST_LINE)] = '\0';
        json_object_set_new(lines, key, tare_json_text(g_strchomp(line)));
    }
    return json_pack("{so sb}", "lines", lines, "changed",
                     run_date > 0 && (double)status.st_mtime > run_date);
}

static void want_lines(json_t *files, const json_t *row) {
    const char *path = json_string_value(json_object_get(row, "file"));
    const json_int_t line = json_integer_value(json_object_get(row, "line"));
    for (json_int_t number = line - LINES_BEFORE; path && line && number <= line + LINES_AFTER; number++)
        json_object_set(tare_json_inner(files, path), format("%lld", number), json_true());
}

json_t *make_sources(json_t *data, const Summary *summary) {
    g_autoptr(json_t) files = json_object();
    JSON_FOR_EACH_MEMBER (key, table, data)
        for (size_t i = 0; i < MIN(json_array_size(table), MOST_PLACES); i++)
            want_lines(files, json_array_get(table, i));
    const char *folder = summary->source.directory ?: g_path_get_dirname(summary->source.anchor);
    json_t *sources = json_object();
    JSON_FOR_EACH_MEMBER (path, wanted, files)
        json_object_set_new(sources, path, read_source(path, wanted, folder, summary->run->date));
    return sources;
}
