#include "common/selection.h"

#include <math.h>

static bool parse_ranks(struct selection *selection, const char *text, GError **error) {
    selection->ranks = g_array_new(false, false, sizeof(guint64));
    if (g_regex_match_simple("\\b[1-9]\\d{0,2},0\\d\\d\\b", text, 0, 0))
        return tare_fail(error, "--ranks: commas divide \"%s\" into ranks; write thousands without one",
                         text);
    g_auto(GStrv) ranges = g_strsplit(text, ",", -1);
    for (char **range = ranges; *range; range++) {
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        guint64 bounds[2];
        if (!ends[0] ||
            !g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, UINT32_MAX, &bounds[0], NULL) ||
            !g_ascii_string_to_unsigned(g_strstrip(ends[ends[1] != NULL]), 10, bounds[0], UINT32_MAX,
                                        &bounds[1], NULL))
            return tare_fail(error, "--ranks: \"%s\" is neither a rank nor a range such as 4-7", *range);
        g_array_append_vals(selection->ranks, bounds, 2);
    }
    return true;
}

static bool parse_seconds(char *text, double *seconds) {
    char *end = g_strstrip(text);
    if (*text)
        *seconds = g_ascii_strtod(text, &end);
    return (!*end || g_str_equal(end, "s")) && *seconds >= 0;
}

bool parse_selection(struct selection *selection, const char *ranks, const char *time, GError **error) {
    *selection = (struct selection){.has_window = time != NULL, .to = INFINITY};
    g_auto(GStrv) ends = g_strsplit(time ? time : ":", ":", 2);
    if (g_strv_length(ends) != 2 || !parse_seconds(ends[0], &selection->from) ||
        !parse_seconds(ends[1], &selection->to) || selection->from >= selection->to)
        return tare_fail(error, "--time: \"%s\" is not a range of seconds such as 1.5:2", time);
    return !ranks || parse_ranks(selection, ranks, error);
}

void clear_selection(struct selection *selection) {
    g_clear_pointer(&selection->ranks, g_array_unref);
}

bool selects_rank(const struct selection *selection, uint32_t rank) {
    if (!selection || !selection->ranks)
        return true;
    for (uint32_t i = 0; i < selection->ranks->len; i += 2)
        if (rank >= g_array_index(selection->ranks, guint64, i) &&
            rank <= g_array_index(selection->ranks, guint64, i + 1))
            return true;
    return false;
}

char *format_ranks(const uint32_t *ranks, uint32_t count) {
    enum { MOST_RANGES = 4 };
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0, ranges = 0; i < count; i++) {
        if (++ranges > MOST_RANGES) {
            g_string_append_printf(text, ", ... (%u in all)", count);
            break;
        }
        const uint32_t first = ranks[i];
        while (i + 1 < count && ranks[i + 1] == ranks[i] + 1)
            i++;
        g_string_append_printf(text, "%s%u", ranges > 1 ? ", " : "", first);
        if (ranks[i] != first)
            g_string_append_printf(text, "-%u", ranks[i]);
    }
    return g_string_free(text, false);
}

bool select_ticks(const struct selection *selection, const struct tare_archive *archive, uint64_t *from,
                  uint64_t *to, GError **error) {
    const double length = (double)archive->length / archive->ticks_per_second;
    if (selection->from > length)
        return tare_fail(error, "--time starts at %g s, but the trace ends at %g s", selection->from, length);
    *from =
        selection->from > 0 ? archive->origin + (uint64_t)(selection->from * archive->ticks_per_second) : 0;
    *to = selection->to < length ? archive->origin + (uint64_t)(selection->to * archive->ticks_per_second)
                                 : UINT64_MAX;
    return true;
}
