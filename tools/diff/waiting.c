// Finds how much of each call's time passed before its last partner came.
#include "diff/ledger.h"
#include "diff/pairing.h"

struct replaying {
    const Ledger *ledger;
    struct tare_archive *archive;
    const GQuark *keys;
    uint32_t run;
};

struct frame {
    struct item *region, *path; // either may be NULL
};

struct walk {
    const struct replaying *replaying;
    uint32_t location;
    GArray *frames;
};

static struct frame innermost(const struct walk *walk) {
    return walk->frames->len ? g_array_index(walk->frames, struct frame, walk->frames->len - 1)
                             : (struct frame){0};
}

static struct tare_stream *open_walk(struct tare_replay_location *location) {
    struct walk *walk = location->data;
    walk->frames = g_array_new(false, false, sizeof(struct frame));
    return tare_archive_stream(walk->replaying->archive, walk->location);
}

// The profile folds recursion, so a call that has no path here has one further up.
static struct frame enter(const struct walk *walk, uint32_t number) {
    const Ledger *ledger = walk->replaying->ledger;
    struct item *region = find_region(ledger, walk->replaying->keys[number]), *path = NULL;
    for (const struct item *parent = innermost(walk).path; region; parent = parent->parent)
        if ((path = find_path(ledger, parent, region)) || !parent)
            break;
    return (struct frame){region, path ? path : innermost(walk).path};
}

static void follow(struct tare_replay_location *location, const struct tare_event *event) {
    const struct walk *walk = location->data;
    if (event->kind == TARE_EVENT_ENTER || event->kind == TARE_EVENT_BRACKET) {
        const struct frame frame = enter(walk, event->region);
        g_array_append_val(walk->frames, frame);
    } else if (event->kind == TARE_EVENT_LEAVE && walk->frames->len) {
        g_array_set_size(walk->frames, walk->frames->len - 1);
    }
}

static uint64_t charge(struct tare_replay_location *location, const struct tare_sync *sync) {
    const struct walk *walk = location->data;
    const Comparison *comparison = walk->replaying->ledger->comparison;
    const uint32_t run = walk->replaying->run;
    uint64_t last = sync->since.raw;
    for (uint32_t i = 0; i < sync->count; i++)
        if (sync->dependencies[i].binding)
            last = MAX(last, MIN(sync->dependencies[i].partner.raw, sync->raw));
    const double seconds = (double)(last - sync->since.raw) / walk->replaying->archive->ticks_per_second;
    struct item *const charged[] = {innermost(walk).region, innermost(walk).path};
    if (selects_rank(&comparison->selections[run >= comparison->first_of_b], location->rank))
        for (size_t i = 0; i < G_N_ELEMENTS(charged) && charged[i]; i++)
            series(charged[i], WAITING)[run] += seconds * repeat_at(comparison, run)->scale;
    return sync->raw;
}

static void close_walk(struct tare_replay_location *location) {
    g_array_unref(((struct walk *)location->data)->frames);
}

static bool replay_run(const Ledger *ledger, uint32_t run) {
    static const struct tare_replay_client client = {
        .open = open_walk, .event = follow, .sync = charge, .close = close_walk};
    g_autoptr(GError) ignored = NULL; // the profiles can still be compared
    __attribute__((cleanup(tare_archive_close))) struct tare_archive archive;
    if (!tare_archive_open(&archive, repeat_at(ledger->comparison, run)->run.anchor, NULL, NULL, &ignored))
        return false;
    g_autofree GQuark *keys = region_keys(ledger->shared_names, &archive.definitions);
    const struct replaying replaying = {ledger, &archive, keys, run};
    g_autofree struct walk *walks = g_new(struct walk, archive.locations->len);
    for (uint32_t i = 0; i < archive.locations->len; i++)
        walks[i] = (struct walk){&replaying, i, NULL};
    tare_replay_archive(&archive, TARE_ALONE, &client, walks, sizeof *walks);
    return !archive.damage;
}

bool measure_waiting(const Ledger *ledger) {
    const Comparison *comparison = ledger->comparison;
    bool measured = true;
    for (uint32_t run = 0; run < comparison->repeats->len; run++)
        measured &= repeat_at(comparison, run)->run.anchor &&
                    !repeat_at(comparison, run)->summary.incidents[TARE_TRACE_LIMIT];
    for (uint32_t run = 0; measured && run < comparison->repeats->len; run++)
        measured = replay_run(ledger, run);
    return measured;
}
