#include "common/selection.h"

static GArray *parse_ranks(const char *text) {
    require(!g_regex_match_simple("\\b[1-9]\\d{0,2},0\\d\\d\\b", text, 0, 0),
            "--ranks: commas divide \"%s\" into ranks; write thousands without one", text);
    GArray *ranks = NEW_ROWS(guint64);
    for (char **range = g_strsplit(text, ",", -1); *range; range++) {
        char **ends = g_strsplit(*range, "-", 2);
        guint64 bounds[2];
        if (!ends[0] ||
            !g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, UINT32_MAX, &bounds[0], NULL) ||
            !g_ascii_string_to_unsigned(g_strstrip(ends[ends[1] != NULL]), 10, bounds[0], UINT32_MAX,
                                        &bounds[1], NULL))
            fail("--ranks: \"%s\" is neither a rank nor a range such as 4-7", *range);
        g_array_append_vals(ranks, bounds, 2);
    }
    return ranks;
}

static bool parse_seconds(char *text, double *seconds) {
    char *end = g_strstrip(text);
    if (*text)
        *seconds = g_ascii_strtod(text, &end);
    return (!*end || g_str_equal(end, "s")) && *seconds >= 0;
}

const struct selection *parse_selection(const struct selection_options *options) {
    const char *ranks = options->ranks, *time = options->time;
    struct selection *selection =
        NEW(struct selection, ranks ? parse_ranks(ranks) : NULL, time != NULL, 0, INFINITY, options->under,
            options->skips_startup, options->folds_libraries);
    char **ends = g_strsplit(time ? time : ":", ":", 2);
    if (g_strv_length(ends) != 2 || !parse_seconds(ends[0], &selection->from) ||
        !parse_seconds(ends[1], &selection->to) || selection->from >= selection->to)
        fail("--time: \"%s\" is not a range of seconds such as 1.5:2", time);
    return selection;
}

bool selects_rank(const struct selection *selection, uint32_t rank) {
    const guint64 *bounds = selection->ranks ? (guint64 *)selection->ranks->data : NULL;
    return !selection->ranks ||
           ANY(i, selection->ranks->len / 2, rank >= bounds[2 * i] && rank <= bounds[2 * i + 1]);
}

GArray *select_locations(const struct selection *selection, const struct tare_archive *archive) {
    GArray *selected = NEW_ROWS(uint32_t);
    for (uint32_t i = 0; i < archive->locations->len; i++)
        if (selects_rank(selection, tare_archive_location(archive, i)->rank))
            g_array_append_val(selected, i);
    return selected;
}

void select_ticks(const struct selection *selection, const struct tare_archive *archive, uint64_t *from,
                  uint64_t *to) {
    const double rate = archive->ticks_per_second, length = (double)archive->length / rate;
    require(selection->from <= length, "--time starts at %g s, but the trace ends at %g s", selection->from,
            length);
    *from = selection->from > 0 ? archive->origin + (uint64_t)(selection->from * rate) : 0;
    *to = selection->to < length ? archive->origin + (uint64_t)(selection->to * rate) : UINT64_MAX;
}
