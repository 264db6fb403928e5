// The trace has only the timed region at each moment. A sample from the same region tells the function.
#include "common/samples.h"
#include "waits/walk.h"

static uint32_t cause_of(const struct walk *walk, const Summary *summary, const struct sampled_stack *stack,
                         GHashTable *in_archive) {
    void *key = GUINT_TO_POINTER(stack->cause);
    if (!g_hash_table_contains(in_archive, key))
        g_hash_table_insert(
            in_archive, key,
            GUINT_TO_POINTER(tare_add_region(&walk->archive->definitions,
                                             *tare_region(&summary->definitions, stack->cause))));
    return GPOINTER_TO_UINT(g_hash_table_lookup(in_archive, key));
}

// The samples from gaps, by the name of their timed function. They serve the moments that stand for gaps.
static GHashTable *pool_samples(const Summary *summary, const struct track *track,
                                const struct sampled_stack **stacks) {
    GHashTable *pools = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (uint32_t i = 0; i < track->samples->len; i++) {
        if (!stacks[i] || g_array_index(track->samples, struct noted_sample, i).doing != TARE_NONE)
            continue;
        uint32_t path = stacks[i]->timed;
        while (path && region_of(summary, path)->class == TARE_CLASS_BODY)
            path = path_at(summary, path)->parent;
        const char *name = path ? region_of(summary, path)->name : NULL;
        if (!g_hash_table_contains(pools, name))
            g_hash_table_insert(pools, (char *)name, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(pools, name), (void *)stacks[i]);
        stacks[i] = NULL;
    }
    return pools;
}

static const struct sampled_stack *draw_sample(const struct walk *walk, GHashTable *pools, uint32_t moment,
                                               uint32_t doing) {
    const GPtrArray *pool =
        !(doing & WAITS_FOR) && weight_at(walk, walk->moment_times[moment]) > 1
            ? g_hash_table_lookup(pools, doing == walk->outside ? NULL : region_in(walk, doing)->name)
            : NULL;
    return pool && tare_is_work(region_in(walk, doing))
               ? pool->pdata[(uint32_t)(random_share(moment) * pool->len)]
               : NULL;
}

// A sample stands for the time before it. A sleep stands only for its own, and the last sample of a region
// also for what follows.
static void refine_track(const struct walk *walk, const Summary *summary, uint32_t index,
                         GHashTable *in_archive) {
    const struct track *track = &walk->tracks[index];
    const struct tare_archive_location *location = tare_archive_location(walk->archive, index);
    const struct noted_sample *samples = (const void *)track->samples->data;
    g_autofree const struct sampled_stack **stacks = g_new(const struct sampled_stack *, track->samples->len);
    g_autoptr(GHashTable) next = g_hash_table_new(NULL, NULL); // by timed region
    for (uint32_t i = 0; i < track->samples->len; i++) {
        stacks[i] = stack_of_row(summary, location->rank, location->thread, samples[i].row);
        stacks[i] = stacks[i] && stacks[i]->cause != TARE_NONE ? stacks[i] : NULL;
    }
    g_autoptr(GHashTable) pools = pool_samples(summary, track, stacks);
    for (uint32_t i = 0; i < track->samples->len; i++) {
        if (stacks[i] && stacks[i]->kind != TARE_STACK_ASLEEP)
            g_hash_table_insert(next, GUINT_TO_POINTER(samples[i].doing), (void *)stacks[i]);
    }
    uint32_t later = track->samples->len; // the first that ends after the moment
    for (uint32_t i = track->totals.first_moment + track->moments->len; i-- > track->totals.first_moment;) {
        for (; later && samples[later - 1].end > i; later--)
            if (stacks[later - 1] && stacks[later - 1]->kind != TARE_STACK_ASLEEP)
                g_hash_table_insert(next, GUINT_TO_POINTER(samples[later - 1].doing),
                                    (void *)stacks[later - 1]);
        uint32_t *doing = &moment_at(walk, index, i)->doing;
        const bool is_inside =
            later < track->samples->len && samples[later].first <= i && samples[later].doing == *doing;
        const struct sampled_stack *stack = draw_sample(walk, pools, i, *doing)
                                                ?: is_inside
                                                   ? stacks[later]
                                                   : g_hash_table_lookup(next, GUINT_TO_POINTER(*doing));
        if (stack)
            *doing = cause_of(walk, summary, stack, in_archive);
    }
}

void refine_moments(const struct walk *walk, const Summary *summary) {
    const uint32_t count = walk->archive->locations->len;
    if (!summary->source.directory || !ANY(i, count, walk->tracks[i].samples->len))
        return;
    // A wait may be caused by what lies outside the selection.
    if (summary->selection->ranks || summary->selection->has_window)
        summary = load_samples(&summary->source, walk->archive);
    g_autoptr(GHashTable) in_archive = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < count; i++)
        if (walk->tracks[i].samples->len)
            refine_track(walk, summary, i, in_archive);
}
