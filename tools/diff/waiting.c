// Finds how much of each call's time passed before its last partner came.
#include "diff/ledger.h"
#include "diff/pairing.h"
#include "waits/walk.h"

// The profile folds recursion, so a call that has no path here has one further up.
static const struct item *descend(const Ledger *ledger, const struct item *from, const struct item *region) {
    const struct item *path = NULL;
    for (const struct item *parent = from; region; parent = parent->parent)
        if ((path = find_path(ledger, parent, region)) || !parent)
            break;
    return path ? path : from;
}

static bool replay_run(const Ledger *ledger, uint32_t run) {
    const Comparison *comparison = ledger->comparison;
    const struct repeat *repeat = &comparison->repeats[run];
    g_autoptr(GError) ignored = NULL; // the profiles can still be compared
    __attribute__((cleanup(tare_archive_close))) struct tare_archive archive;
    if (!tare_archive_open(&archive, repeat->summary->source.anchor, NULL, NULL, &ignored))
        return false;
    __attribute__((cleanup(clear_walk))) struct walk walk = {.archive = &archive,
                                                             .selection = repeat->summary->selection,
                                                             .anchor = repeat->summary->source.anchor};
    walk_archive(&walk, TARE_ALONE);
    g_autofree uint32_t *keys = region_keys(ledger->shared_names, &archive.definitions);
    for (const struct track *track = walk.tracks; track < walk.tracks + archive.locations->len; track++) {
        estimate_waits(&walk, repeat->summary, (uint32_t)(track - walk.tracks));
        TARE_FOR_EACH (const struct wait, wait, track->waits) {
            const double seconds = seconds_in(&walk, wait->ticks - wait->polled_ticks) * repeat->scale;
            const struct item *region = NULL, *path = NULL;
            for (uint32_t i = 0; i < wait->depth; i++) {
                region = find_region(ledger, keys[path_of(track, wait)[i]]);
                path = descend(ledger, path, region);
            }
            if (region)
                series(region, WAITING)[run] += seconds;
            if (region && path)
                series(path, WAITING)[run] += seconds;
        }
    }
    return !archive.damage;
}

bool measure_waiting(const Ledger *ledger) {
    const Comparison *comparison = ledger->comparison;
    const struct repeat *repeats = comparison->repeats;
    for (uint32_t run = 0; run < comparison->count; run++)
        if (!repeats[run].summary->source.anchor || repeats[run].summary->incidents[TARE_TRACE_LIMIT])
            return false;
    return !ANY(run, comparison->count, !replay_run(ledger, run));
}
