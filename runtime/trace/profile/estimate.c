#include "trace/profile/estimate.h"

static void move_time(struct tare_call *from, struct tare_call *to, double ticks) {
    const double raw = from->self > 0 ? from->raw_self * MIN(ticks / from->self, 1) : 0;
    ticks = MIN(ticks, from->self);
    from->self -= ticks;
    from->raw_self -= raw;
    to->self += ticks;
    to->raw_self += raw;
}

// What the samples do not account for, such as sleep, stays with the timed node.
void tare_share_samples(GArray *array, const GArray *shares) {
    struct tare_call *calls = (void *)array->data;
    g_autofree double *scale = g_new0(double, array->len);
    const struct tare_share *first = (const void *)shares->data;
    for (uint32_t i = 0; i < shares->len; i++)
        scale[first[i].timed] += first[i].ticks;
    for (uint32_t i = 0; i < array->len; i++)
        scale[i] = scale[i] > 0 ? calls[i].self / MAX(scale[i], calls[i].self) : 0;
    for (uint32_t i = 0; i < shares->len; i++) {
        const struct tare_share *share = &first[i];
        calls[share->node].sampled_ticks += share->ticks;
        if (share->node != share->timed)
            move_time(&calls[share->timed], &calls[share->node], share->ticks * scale[share->timed]);
    }
}

// A spot check measures a call with its untimed callees. So the time is handed down the tree, step by step.
void tare_share_spots(GArray *array) {
    struct tare_call *calls = (void *)array->data;
    g_autofree double *wanted = g_new0(double, array->len), *wanted_below = g_new0(double, array->len);
    for (uint32_t i = array->len - 1; i > 0; i--) {
        // A caller that had no spot check of its own must still pass on what its callees took.
        wanted[i] = calls[i].spot_calls > 0 || calls[i].timed_calls
                        ? calls[i].spot_ticks
                        : MAX(calls[i].spot_ticks, wanted_below[i]);
        wanted_below[calls[i].parent] += wanted[i];
    }
    g_autofree double *scale = g_new0(double, array->len);
    for (uint32_t i = 0; i < array->len; i++) {
        if (wanted[i] > 0)
            move_time(&calls[calls[i].parent], &calls[i], wanted[i] * scale[calls[i].parent]);
        scale[i] = wanted_below[i] > calls[i].self ? calls[i].self / wanted_below[i] : 1;
    }
}

struct evidence {
    uint64_t calls, timed;
    double spots, samples, nodes;
};

static struct evidence *evidence_for(GTree *regions, uint32_t region) {
    struct evidence *evidence = g_tree_lookup(regions, GUINT_TO_POINTER(region));
    if (!evidence)
        g_tree_insert(regions, GUINT_TO_POINTER(region), evidence = g_new0(struct evidence, 1));
    return evidence;
}

static gboolean add_total(void *region, void *value, void *totals) {
    const struct evidence *evidence = value;
    const struct tare_tally total = {GPOINTER_TO_UINT(region),
                                     {MAX(evidence->calls, evidence->timed), evidence->timed}};
    g_array_append_val((GArray *)totals, total);
    return false;
}

GArray *tare_share_calls(GArray *array, const struct tare_definitions *definitions, const GArray *tallies) {
    struct tare_call *calls = (void *)array->data;
    g_autoptr(GTree) regions = g_tree_new_full(tare_compare_pointers, NULL, NULL, g_free);
    for (uint32_t i = 0; tallies && i < tallies->len; i++) {
        const struct tare_tally *tally = &g_array_index(tallies, struct tare_tally, i);
        evidence_for(regions, tally->subject)->calls = tally->counts[0];
    }
    for (uint32_t i = 1; i < array->len; i++) {
        struct evidence *evidence = evidence_for(regions, calls[i].region);
        // The slots of a region without a probe count only its untimed calls.
        if (tare_region(definitions, calls[i].region)->kind > TARE_REGION_LAST_COMPILED)
            evidence->calls += calls[i].timed_calls;
        evidence->timed += calls[i].timed_calls;
        evidence->spots += calls[i].spot_calls;
        evidence->samples += calls[i].sampled_ticks;
        evidence->nodes += (double)calls[i].timed_calls + 1;
    }
    for (uint32_t i = 1; i < array->len; i++) {
        const struct evidence *evidence = evidence_for(regions, calls[i].region);
        const double share = evidence->spots > 0     ? calls[i].spot_calls / evidence->spots
                             : evidence->samples > 0 ? calls[i].sampled_ticks / evidence->samples
                                                     : ((double)calls[i].timed_calls + 1) / evidence->nodes;
        calls[i].calls = (double)calls[i].timed_calls +
                         share * (double)(MAX(evidence->calls, evidence->timed) - evidence->timed);
    }
    GArray *totals = g_array_new(false, false, sizeof(struct tare_tally));
    g_tree_foreach(regions, add_total, totals);
    return totals;
}
