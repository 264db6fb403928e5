// Where a run was traced in windows, the end of each stands for the gap that follows it. The profile has the
// exact time of the calls in the gaps, and the windows tell how much of that was waiting, and for whom.
#include "common/sums.h"
#include "waits/walk.h"

// In events. The few calls that are traced within a gap make no window.
enum { LEAST_WINDOW = 1024, WINDOW_END = 4096 };

struct gap {
    uint64_t from, to;
    uint32_t window; // plus 1
};

static void read_gaps(struct walk *walk, struct tare_archive *archive, uint32_t location, GArray *gaps) {
    g_autofree uint64_t *times = g_new(uint64_t, WINDOW_END); // a ring
    struct tare_stream *stream = tare_archive_stream(archive, location);
    uint64_t count = 0, from = 0;
    for (struct tare_event event; stream->next(stream, &event);) {
        if (event.kind > TARE_EVENT_LEAVE ||
            tare_region(&archive->definitions, event.region)->class != TARE_CLASS_GAP) {
            times[count++ % WINDOW_END] = event.time;
        } else if (event.kind == TARE_EVENT_ENTER) {
            if (count >= LEAST_WINDOW)
                APPEND(walk->windows, struct window, times[count < WINDOW_END ? 0 : count % WINDOW_END],
                       event.time + 1, 1);
            from = event.time;
            count = 0;
        } else if (walk->windows->len) {
            struct window *window = &g_array_index(walk->windows, struct window, walk->windows->len - 1);
            window->weight += (double)(event.time - from) / (double)(window->to - window->from);
            APPEND(gaps, struct gap, from, event.time, walk->windows->len);
        }
    }
    stream->close(stream);
}

static int by_time(const void *a, const void *b) {
    return TARE_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int by_falling_events(const void *a, const void *b, void *archive) {
    return TARE_COMPARE(tare_archive_location(archive, *(const uint32_t *)b)->event_count,
                        tare_archive_location(archive, *(const uint32_t *)a)->event_count);
}

// Windows start together, so those of the location with the most events lie within the others'.
void find_windows(struct walk *walk, const char *anchor) {
    struct tare_archive *archive = open_archive(anchor);
    g_autoptr(GArray) gaps = NEW_ROWS(struct gap), order = NEW_ROWS(uint32_t);
    for (uint32_t i = 0; i < archive->locations->len; i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, by_falling_events, archive);
    walk->windows = NEW_ROWS(struct window);
    for (uint32_t i = 0; i < order->len && !gaps->len; i++)
        read_gaps(walk, archive, g_array_index(order, uint32_t, i), gaps);
    close_archive(archive);
    for (uint32_t i = 0, next = 0; i < walk->moment_count; i++) {
        uint64_t *time = &walk->moment_times[i];
        while (next < gaps->len && g_array_index(gaps, struct gap, next).to <= *time)
            next++;
        const struct gap *gap = next < gaps->len ? &g_array_index(gaps, struct gap, next) : NULL;
        if (gap && gap->from <= *time) {
            const struct window *window = &g_array_index(walk->windows, struct window, gap->window - 1);
            *time = window->from + (uint64_t)(random_share(~i) * (double)(window->to - window->from));
        }
    }
    qsort(walk->moment_times, walk->moment_count, sizeof *walk->moment_times, by_time);
}

static int against_window(const void *time, const void *window) {
    return *(const uint64_t *)time < ((const struct window *)window)->from
               ? -1
               : *(const uint64_t *)time >= ((const struct window *)window)->to;
}

double weight_at(const struct walk *walk, uint64_t time) {
    const struct window *window =
        walk->windows && walk->windows->len
            ? bsearch(&time, walk->windows->data, walk->windows->len, sizeof *window, against_window)
            : NULL;
    return window ? window->weight : 1;
}

// All that one thread has done in one call from one function, in seconds.
struct call_totals {
    double unknown_calls, unknown; // in gaps, or without their partners
    double calls, busy, waited;    // the others, weighted
};

// By names, which the profile and the archive share.
static struct call_totals *totals_for(GHashTable *table, const char *function, const char *call) {
    void *key = (void *)hash_in(hash_in(0, (uintptr_t)function), (uintptr_t)call);
    if (!g_hash_table_contains(table, key))
        g_hash_table_insert(table, key, g_new0(struct call_totals, 1));
    return g_hash_table_lookup(table, key);
}

static const char *function_above(const Summary *summary, uint32_t path) {
    while (path && region_of(summary, path)->class != TARE_CLASS_WORK)
        path = path_at(summary, path)->parent;
    return path ? region_of(summary, path)->name : tare_intern("");
}

// Most calls wait as they did in the windows. A few long waits show only in the time that they add to that of
// as many calls without any wait.
static double unknown_waiting(const struct call_totals *totals) {
    return MAX(totals->unknown * totals->waited / (totals->waited + totals->busy),
               totals->calls > 0 ? totals->unknown - totals->unknown_calls * totals->busy / totals->calls
                                 : 0);
}

void estimate_waits(const struct walk *walk, const Summary *summary, uint32_t index) {
    const struct track *track = &walk->tracks[index];
    const struct tare_archive_location *location = tare_archive_location(walk->archive, index);
    const struct thread_totals *thread = find_thread(summary, location->rank, location->thread);
    if (!walk->windows || !thread || !thread->waiting)
        return;
    g_autoptr(GHashTable) table = tare_pair_table_new(g_free);
#define TOTALS_OF(row)                                                                                       \
    totals_for(table, tare_intern(region_in(walk, (row)->function)->name), region_in(walk, (row)->call)->name)
    double traced = 0;
    TARE_FOR_EACH (const struct waiting_path, waiting, thread->waiting) {
        struct call_totals *totals = totals_for(table, function_above(summary, waiting->path),
                                                region_of(summary, waiting->path)->name);
        totals->unknown_calls += waiting->is_summed ? waiting->calls : 0;
        totals->unknown += waiting->is_summed ? waiting->seconds : 0;
        traced += waiting->seconds;
    }
    // Without sums of its own, it has given up the levelled time in these calls.
    const double kept =
        thread->facts->raw_summed > 0 || traced <= 0 ? 1 : traced / (traced + thread->levelled);
    TARE_FOR_EACH (const struct traced_calls, calls, track->calls) {
        struct call_totals *totals = TOTALS_OF(calls);
        totals->unknown_calls += (double)calls->half_traced;
        totals->unknown += kept * seconds_in(walk, calls->half_traced_ticks);
        totals->calls += calls->weight;
        totals->busy += calls->weighted_ticks / walk->archive->ticks_per_second;
    }
    TARE_FOR_EACH (const struct wait, wait, track->waits)
        TOTALS_OF(wait)->waited += wait->weighted_ticks / walk->archive->ticks_per_second;
    TARE_FOR_EACH (struct wait, wait, track->waits) {
        const struct call_totals *totals = TOTALS_OF(wait);
        if (totals->waited <= 0)
            continue;
        const double more = unknown_waiting(totals) * wait->weighted_ticks / totals->waited;
        wait->out_of_order_ticks +=
            (uint64_t)(more * (double)wait->out_of_order_ticks / (double)MAX(wait->ticks, 1));
        wait->ticks += (uint64_t)more;
    }
}

// The user's function that some other thread has spent longer in than the rest, by about this much.
bool find_unseen_cause(const struct walk *walk, const Summary *summary, const struct wait_row *wait,
                       double seconds, struct wait_row *cause) {
    double least_miss = 1;
    for (uint32_t i = 0; summary->threads->len > 1 && i < summary->definitions.regions->len; i++) {
        const struct region_totals *totals = totals_of(summary, i);
        const struct tare_region *region = tare_region(&summary->definitions, i);
        const double excess =
            totals->most_on_a_thread -
            (totals->totals.time.exclusive - totals->most_on_a_thread) / (summary->threads->len - 1);
        if (!tare_is_useful(region) || excess <= 0 ||
            (totals->busiest_rank == wait->rank && totals->busiest_thread == wait->thread) ||
            fabs(log2(excess / seconds)) >= least_miss)
            continue;
        least_miss = fabs(log2(excess / seconds));
        *cause = (struct wait_row){place_of(region),       seconds,  excess, totals->busiest_rank,
                                   totals->busiest_thread, .site = i};
    }
    if (least_miss < 1)
        cause->site = tare_add_region(&walk->archive->definitions,
                                      *tare_region(&summary->definitions, (uint32_t)cause->site));
    return least_miss < 1;
}
