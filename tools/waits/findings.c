// Puts the waits that matter into sentences. Those of one call at one line, with the same callers and main
// cause, make one finding, whoever waits. Those that are too small alone get another chance together.
#include "waits/walk.h"

// Less than this, as a share of the run and in seconds, is the noise of a balanced program.
static const double least_share = 0.05, least_seconds = 0.005;

static bool has_other_threads(const GArray *party) {
    return ANY(i, party->len, wait_row_at(party, i)->thread && !wait_row_at(party, i)->is_device);
}

// "ranks 1-3", "thread 0 of rank 2" or "the GPU".
static const char *name_party(const struct walk *walk, const GArray *party, bool with_threads) {
    g_autoptr(GArray) ranks = NEW_ROWS(uint32_t), threads = NEW_ROWS(uint32_t);
    TARE_FOR_EACH (const struct wait_row, row, party) {
        g_array_append_val(ranks, row->rank);
        if (!row->is_device)
            g_array_append_val(threads, row->thread);
    }
    const char *rank_list = format_ranks(ranks), *thread_list = format_ranks(threads);
    const char *of_ranks = format("rank%s %s", ranks->len > 1 ? "s" : "", rank_list);
    const char *of_threads = threads->len ? format("thread%s %s", threads->len > 1 ? "s" : "", thread_list)
                                          : format("the GPU%s", party->len > 1 ? "s" : "");
    if (walk->archive->rank_count == 1)
        return of_threads;
    return with_threads || !threads->len ? format("%s of %s", of_threads, of_ranks) : of_ranks;
}

// The name of a construct has its source already.
static const char *named(struct place place) {
    const char *name = shorten(place.function, 60), *source = format_source(place);
    return strstr(name, source) ? name : format("%s (%s)", name, source);
}

static const char *give_reason(const struct walk *walk, const struct wait_row *wait, const GArray *waiters,
                               const GArray *culprits, bool with_threads) {
    const struct place place = wait_row_at(culprits, 0)->place;
    if (wait->pattern == LOCK_CONTENTION)
        return format(", while the lock is held in %s", named(place));
    g_autoptr(GArray) both = g_array_append_vals(NEW_ROWS(struct wait_row), waiters->data, waiters->len);
    g_autoptr(GArray) all = merge_rows(g_array_append_vals(both, culprits->data, culprits->len), BY_THREAD);
    const char *who = name_party(walk, culprits, with_threads);
    bool is_plural = culprits->len > 1;
    if (all->len < both->len || g_str_equal(who, name_party(walk, waiters, with_threads))) {
        who = format(is_plural ? "the last to arrive (%s in turn)" : "the last to arrive (mostly %s)", who);
        is_plural = false;
    }
    if (place.function == wait->call.function && place.function != wait->place.function)
        return format(", because %s %s still busy with earlier such calls", who, is_plural ? "are" : "is");
    const double excess = SUM(i, culprits->len, wait_row_at(culprits, i)->excess);
    return format(", because %s spend%s %s longer in %s", who, is_plural ? "" : "s",
                  format_seconds(MIN(excess, seconds_of(culprits)) / waiters->len), named(place));
}

static struct finding make_finding(const struct walk *walk, const struct wait_row *wait, const char *callers,
                                   const GArray *waiters, double runtime) {
    g_autoptr(GArray) causes = gather_causes(wait->parts, BY_SITE);
    g_autoptr(GArray) culprits = find_party(causes->len ? wait_row_at(causes, 0)->parts : causes);
    const bool with_threads = has_other_threads(waiters) || has_other_threads(culprits);
    const double each = seconds_of(waiters) / waiters->len;
    GString *text = g_string_new(name_party(walk, waiters, with_threads));
    text->str[0] = g_ascii_toupper(text->str[0]);
    g_string_append_printf(text, " wait%s %s%s (%.0f%%)", waiters->len > 1 ? "" : "s",
                           walk->windows ? "about " : "", format_seconds(each), 100 * each / runtime);
    if (*wait->place.function)
        g_string_append_printf(text, " in %s", named(wait->place));
    if (wait->call.function != wait->place.function)
        g_string_append_printf(text, " at %s", named(wait->call));
    if (*callers)
        g_string_append_printf(text, ", called from %s", callers);
    struct place place = *wait->place.function ? wait->place : wait->call;
    if (culprits->len) {
        g_string_append(text, give_reason(walk, wait, waiters, culprits, with_threads));
        place = wait_row_at(culprits, 0)->place;
    }
    // The gain is what each would save if the waiting time were shared out as work.
    return (struct finding){take_text(g_string_append_c(text, '.')),
                            seconds_of(waiters) / walk->archive->locations->len, place};
}

GArray *make_findings(const struct walk *walk, const GArray *waits, unsigned by, GArray *findings) {
    const double runtime =
        MIN(walk->selection->to, seconds_in(walk, walk->archive->length)) - walk->selection->from;
    GArray *untold = NEW_ROWS(struct wait_row);
    g_autoptr(GArray) groups = merge_rows(waits, by);
    TARE_FOR_EACH (const struct wait_row, group, groups) {
        g_autoptr(GArray) waiters = find_party(group->parts);
        // A thread that joins its workers, or has no work, waits by design.
        if (group->pattern == WAIT_AT_JOIN || group->pattern == WAIT_ON_CONDITION ||
            seconds_of(waiters) / waiters->len < MAX(least_share * runtime, least_seconds)) {
            g_array_append_vals(untold, group->parts->data, group->parts->len);
            continue;
        }
        const bool has_one_path =
            !ANY(i, group->parts->len, wait_row_at(group->parts, i)->callers != group->callers);
        const struct finding finding =
            make_finding(walk, group, has_one_path ? group->callers : "several places", waiters, runtime);
        g_array_append_val(findings, finding);
    }
    return untold;
}
