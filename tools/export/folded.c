// Writes folded stacks: each call path and its own nanoseconds, as flamegraph.pl and speedscope read them.
#include "export/export.h"

// The format has no escapes. A last word that is a number would be read as a count.
static char *frame_name(const char *name) {
    char *frame = g_strdup(*name ? name : "(unnamed)");
    for (char *at = frame; *at; at++)
        *at = *at == ';' ? ':' : g_ascii_iscntrl(*at) ? ' ' : *at;
    char *space = strrchr(frame, ' ');
    if (space && strspn(space + 1, "0123456789.") == strlen(space + 1))
        *space = '_';
    return frame;
}

void export_folded(const struct export *request) {
    const Summary *summary = load_summary(request->runs[0], request->selection);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree size_t *lengths = g_new0(size_t, summary->tree.paths->len);
    for (uint32_t index = 0; (index = tare_next_path(&summary->tree, index));) {
        const struct tare_call_path *path = path_at(summary, index);
        g_autofree char *name = frame_name(region_of(summary, index)->name);
        g_string_append(g_string_truncate(line, lengths[path->parent]), path->parent ? ";" : "");
        lengths[index] = g_string_append(line, name)->len;
        if (path->totals.time.exclusive > 0.5e-9)
            fprintf(request->file, "%s %.0f\n", line->str, 1e9 * path->totals.time.exclusive);
    }
}
