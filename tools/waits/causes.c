// A wait is caused by whatever the partner did for longer than the waiter since the two last met. Where the
// partner was itself waiting, the blame goes on to the one that it waited for.
#include "waits/walk.h"

enum { LONGEST_CHAIN = 256 };

static double seconds_per_moment(const struct walk *walk) {
    return seconds_in(walk, walk->archive->length) / walk->moment_count;
}

static void count(GHashTable *counts, void *key) {
    g_hash_table_insert(counts, key,
                        GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key)) + 1));
}

static double count_of(GHashTable *counts, const void *key) {
    return (double)GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key));
}

// Counts moments by culprit and region, and by region alone under the culprit TARE_NONE.
static void count_partner(const struct walk *walk, uint32_t location, uint32_t index, GHashTable *theirs) {
    const struct moment *moment = moment_at(walk, location, index);
    for (int step = 0;
         moment && moment->doing != TARE_NONE && moment->doing & WAITS_FOR && step < LONGEST_CHAIN; step++)
        moment = moment_at(walk, location = moment->doing & ~WAITS_FOR, index);
    if (!moment || moment->doing & WAITS_FOR)
        return;
    count(theirs, tare_pair(location, moment->doing));
    count(theirs, tare_pair(TARE_NONE, moment->doing));
}

static void explain(const struct walk *walk, uint32_t location, const struct stretch *stretches,
                    uint32_t stretch_count, GArray *causes) {
    g_autoptr(GHashTable) theirs = tare_pair_table_new(NULL), own = tare_pair_table_new(NULL);
    for (const struct stretch *stretch = stretches; stretch < stretches + stretch_count; stretch++) {
        for (uint32_t index = stretch->first; index < stretch->end; index++) {
            count_partner(walk, stretch->partner, index, theirs);
            if (moment_at(walk, location, index))
                count(own, tare_pair(0, moment_at(walk, location, index)->doing));
        }
    }
    const uint32_t first = causes->len;
    double total = 0, most = 0;
    struct wait *wait = wait_at(walk, location, stretches->wait);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, theirs);
    for (void *key; g_hash_table_iter_next(&entries, &key, NULL);) {
        const uint32_t culprit = (uint32_t)(GPOINTER_TO_SIZE(key) >> 32),
                       region = (uint32_t)GPOINTER_TO_SIZE(key);
        const double all = count_of(theirs, tare_pair(TARE_NONE, region)),
                     excess = all - count_of(own, tare_pair(0, region));
        if (culprit == TARE_NONE && excess > most) {
            most = excess;
            wait->main_cause = region;
        } else if (culprit != TARE_NONE && excess > 0) {
            g_array_append_val(
                causes, ((struct cause){location, stretches->wait, culprit, region, 0,
                                        excess * count_of(theirs, key) / all * seconds_per_moment(walk)}));
            total += g_array_index(causes, struct cause, causes->len - 1).excess;
        }
    }
    const double waited = seconds_in(walk, wait->ticks);
    for (uint32_t i = first; i < causes->len; i++)
        g_array_index(causes, struct cause, i).seconds =
            waited * g_array_index(causes, struct cause, i).excess / total;
}

static int by_wait(const void *a, const void *b) {
    return (int)((const struct stretch *)a)->wait - (int)((const struct stretch *)b)->wait;
}

GArray *find_causes(const struct walk *walk) {
    GArray *causes = g_array_new(false, false, sizeof(struct cause));
    for (uint32_t location = 0; location < walk->archive->locations->len; location++) {
        GArray *array = walk->tracks[location].stretches;
        g_array_sort(array, by_wait);
        const struct stretch *stretches = (const void *)array->data;
        for (uint32_t first = 0, end = 0; first < array->len; first = end) {
            while (end < array->len && stretches[end].wait == stretches[first].wait)
                end++;
            explain(walk, location, stretches + first, end - first, causes);
        }
    }
    return causes;
}

// Back from the location that ends last. A region's imbalance is its time on the path less its mean time.
void find_critical_path(const struct walk *walk, GArray *rows) {
    const struct tare_archive *archive = walk->archive;
    const uint32_t regions = archive->definitions.regions->len;
    const double step = seconds_per_moment(walk);
    const uint32_t first = (uint32_t)MIN(walk->selection->from / step, walk->moment_count),
                   end = (uint32_t)MIN(walk->selection->to / step, walk->moment_count);
    g_autofree double *on_path = g_new0(double, regions), *everywhere = g_new0(double, regions);
    uint32_t last = 0;
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        const struct track *track = &walk->tracks[i];
        last = track->totals.end > walk->tracks[last].totals.end ? i : last;
        for (uint32_t index = MAX(first, track->totals.first_moment);
             index < end && moment_at(walk, i, index); index++)
            if (moment_at(walk, i, index)->doing < regions)
                everywhere[moment_at(walk, i, index)->doing] += step;
    }
    uint32_t location = walk->tracks[last].totals.last_on_path;
    for (uint32_t index = walk->moment_count; index-- > first && location != TARE_NONE;) {
        const struct moment *moment = moment_at(walk, location, index);
        if (moment && moment->doing < regions && index < end)
            on_path[moment->doing] += step;
        location = moment ? moment->before : location;
    }
    for (uint32_t i = 0; i < regions; i++) {
        const struct wait_row row = {place_of_region(walk, i), on_path[i],
                                     .imbalance =
                                         MAX(on_path[i] - everywhere[i] / archive->locations->len, 0)};
        if (on_path[i] > 0)
            g_array_append_val(rows, row);
    }
}
