// The revision is not compiled in. That would make equal sources give unequal objects, and it would go stale
// in each object that a build or a compiler cache keeps. Git's log of HEAD tells what was checked out at the
// link.
#include "trace/spool/spool.h"

#include <sys/stat.h>

// These bound what the look-up adds to a program's exit.
enum { MOST_LOG_LINES = 500, MOST_SOURCES = 64 };
// A new checkout gets its log first and its files afterwards. These are not edits.
enum { SECONDS_TO_CLONE = 30 };

// In seconds since 1970; 0 unless it is a plain file.
static double changed_at(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec
               : 0;
}

static const char *file_of_main(const struct tare_definitions *definitions) {
    TARE_FOR_EACH (const struct tare_region, region, definitions->regions)
        if (region->kind == TARE_REGION_FUNCTION && g_str_equal(region->name, "main"))
            return region->file;
    return "";
}

static char *checkout_of(const char *file) {
    g_autofree char *folder = g_strdup(file);
    for (char *end; (end = strrchr(folder, '/'));) {
        *end = '\0';
        if (g_file_test(TARE_PATH("%s/.git", folder), G_FILE_TEST_EXISTS))
            return g_strconcat(folder, "/", NULL);
    }
    return NULL;
}

// In a worktree or a submodule, .git is a file that names the folder.
static char *log_of(const char *checkout) {
    const char *git = TARE_PATH("%s.git", checkout);
    g_autofree char *link = NULL;
    const bool is_link = changed_at(git) > 0 && g_file_get_contents(git, &link, NULL, NULL) &&
                         g_str_has_prefix(link, "gitdir:");
    return g_canonicalize_filename(
        TARE_PATH("%s/logs/HEAD", is_link ? g_strstrip(link + strlen("gitdir:")) : git), checkout);
}

// Each line is "OLD NEW NAME <MAIL> SECONDS ZONE\tMESSAGE". Only the commit is taken: the rest may hold
// secrets.
static char *commit_at(const char *log, double moment, double *since) {
    const double last_move = changed_at(log);
    g_autoptr(GMappedFile) file = last_move > 0 ? g_mapped_file_new(log, false, NULL) : NULL;
    const char *text = file ? g_mapped_file_get_contents(file) : NULL;
    size_t end = text ? g_mapped_file_get_length(file) : 0;
    for (int age = 0; end > 0 && age < MOST_LOG_LINES; age++) {
        const char *before = memrchr(text, '\n', end - 1), *start = before ? before + 1 : text;
        g_autofree char *line = g_strndup(start, (size_t)(text + end - start));
        end = (size_t)(start - text);
        char *commit = strchr(line, ' '), *date = strstr(line, "> ");
        const size_t length = commit ? strspn(++commit, "0123456789abcdef") : 0;
        if (!date || (length != 40 && length != 64))
            return NULL;
        // The lines have whole seconds; for the last one the file's own time is finer.
        const double second = g_ascii_strtod(date + 2, NULL);
        const bool is_fine = age == 0 && last_move < second + 1;
        *since = is_fine ? last_move : second + 1;
        if (*since <= moment) {
            *since += strspn(line, "0") >= length ? SECONDS_TO_CLONE : 0;
            return g_strndup(commit, length);
        }
        if (!is_fine && second <= moment)
            return NULL;
    }
    return NULL;
}

static bool has_edits(const struct tare_definitions *definitions, const char *checkout, double from,
                      double to) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < definitions->regions->len && g_hash_table_size(seen) < MOST_SOURCES; i++) {
        const struct tare_region *region = tare_region(definitions, i);
        if (region->kind != TARE_REGION_FUNCTION || !g_hash_table_add(seen, (char *)region->file) ||
            !g_str_has_prefix(region->file, checkout))
            continue;
        const double changed = changed_at(region->file);
        if (changed > from && changed <= to)
            return true;
    }
    return false;
}

static const char *revision_of(const struct tare_process_file *process,
                               const struct tare_definitions *definitions) {
    g_autofree char *checkout = checkout_of(file_of_main(definitions));
    const double linked = changed_at(process->program);
    // By the time of a recovery, the file may be another build.
    if (!checkout || linked <= 0 || linked > 1e-9 * (double)process->start_date)
        return "";
    double since;
    g_autofree char *log = log_of(checkout), *commit = commit_at(log, linked, &since);
    return tare_intern(commit && has_edits(definitions, checkout, since, linked) ? TARE_PATH("%s+", commit)
                                                                                 : commit);
}

static void list_compilers(const struct tare_spool *spool, GArray *compilers) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    TARE_FOR_EACH (const struct tare_spool_unit, unit, spool->units) {
        const char *compiler =
            unit->table->probe_count ? tare_intern(tare_table_parts(unit->table).strings) : NULL;
        if (compiler && g_hash_table_add(seen, (char *)compiler))
            g_array_append_val(compilers, compiler);
    }
}

struct tare_run_profile *tare_describe_run(const struct tare_spool *first,
                                           const struct tare_definitions *definitions) {
    const struct tare_process_file *process = &first->process;
    struct tare_run_profile *run = tare_run_profile_new(definitions);
    run->mode = process->mode;
    run->is_compensated = !process->raw;
    run->date = (double)process->start_date * 1e-9;
    run->program = tare_intern(process->program);
    g_array_append_vals(run->command, first->command->data, first->command->len);
    run->unread_parameters = tare_parse_parameters(first->parameters, run->parameters);
    run->note = first->note;
    run->revision = revision_of(process, definitions);
    list_compilers(first, run->compilers);
    return run;
}
