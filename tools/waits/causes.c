// A wait is caused by whatever the partner did for longer than the waiter since the two last met. Where the
// partner was itself waiting, the blame goes on to the one that it waited for.
#include "waits/walk.h"

enum { LONGEST_CHAIN = 256 };

static double seconds_per_moment(const struct walk *walk) {
    return seconds_in(walk, walk->archive->length) / walk->moment_count;
}

// The location that was not waiting, at the end of a chain of those that were.
static const struct moment *follow_blame(const struct walk *walk, uint32_t *location, uint32_t index) {
    const struct moment *moment = moment_at(walk, *location, index);
    for (int step = 0;
         moment && moment->doing != TARE_NONE && moment->doing & WAITS_FOR && step < LONGEST_CHAIN; step++)
        moment = moment_at(walk, *location = moment->doing & ~WAITS_FOR, index);
    return moment;
}

static bool is_in_region(const struct moment *moment) {
    return moment && !(moment->doing & WAITS_FOR);
}

// Adds a moment to the `excess` of a cause.
static void blame(const struct walk *walk, GArray *causes, GHashTable *numbers, uint32_t culprit,
                  uint32_t region) {
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, tare_pair(culprit, region)));
    if (!number) {
        number =
            g_array_append_vals(causes, (struct wait_row[]){row_of_region(walk, region, culprit)}, 1)->len;
        g_hash_table_insert(numbers, tare_pair(culprit, region), GUINT_TO_POINTER(number));
    }
    wait_row_at(causes, number - 1)->excess++;
}

void find_causes(const struct walk *walk, uint32_t location, const struct stretch *stretches, uint32_t count,
                 struct wait_row *wait) {
    g_autoptr(GArray) causes = NEW_ROWS(struct wait_row);
    g_autoptr(GHashTable) numbers = tare_pair_table_new(NULL);
    const uint32_t regions = count ? walk->archive->definitions.regions->len : 0;
    g_autofree uint32_t *theirs = g_new0(uint32_t, regions), *own = g_new0(uint32_t, regions); // in moments
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t index = stretches[i].first; index < stretches[i].end; index++) {
            uint32_t culprit = stretches[i].partner;
            const struct moment *moment = follow_blame(walk, &culprit, index);
            if (is_in_region(moment)) {
                blame(walk, causes, numbers, culprit, moment->doing);
                theirs[moment->doing]++;
            }
            if (is_in_region(moment = moment_at(walk, location, index)))
                own[moment->doing]++;
        }
    }
    double total = 0, most = 0;
    wait->causes = NEW_ROWS(struct wait_row);
    TARE_FOR_EACH (struct wait_row, cause, causes) {
        const double excess = (double)theirs[cause->site] - own[cause->site];
        if (excess <= 0)
            continue;
        total += cause->excess *= excess / theirs[cause->site] * seconds_per_moment(walk);
        wait->main_cause = excess > most ? cause->site : wait->main_cause;
        most = MAX(most, excess);
        g_array_append_val(wait->causes, *cause);
    }
    TARE_FOR_EACH (struct wait_row, cause, wait->causes)
        cause->seconds = wait->seconds * cause->excess / total;
}

// Back from the location that ends last. A region's imbalance is its time on the path less its mean time.
GArray *find_critical_path(const struct walk *walk, GHashTable *names) {
    const struct tare_archive *archive = walk->archive;
    const uint32_t regions = archive->definitions.regions->len;
    const double step = seconds_per_moment(walk);
    const uint32_t first = moment_from(walk, walk->from), end = moment_from(walk, walk->to);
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
    GArray *rows = NEW_ROWS(struct wait_row);
    for (uint32_t i = 0; i < regions; i++) {
        const struct wait_row row = {row_of_region(walk, i, 0).place, on_path[i],
                                     .excess = MAX(on_path[i] - everywhere[i] / archive->locations->len, 0)};
        if (on_path[i] > 0 && (!names || g_hash_table_contains(names, row.place.function)))
            g_array_append_val(rows, row);
    }
    SORT_ROWS(rows, struct wait_row, seconds);
    return rows;
}
