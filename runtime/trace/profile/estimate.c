// Gives the calls that were only counted their time and their place in the tree. Measured time is only ever
// moved from a timed caller to its untimed callees, so totals stay as they were measured.
#include "trace/profile/builder.h"

static void move_time(struct tare_call_tree *tree, uint32_t from_path, uint32_t to_path, double time) {
    struct tare_totals *from = &tare_path(tree, from_path)->totals, *to = &tare_path(tree, to_path)->totals;
    time = MIN(time, from->time.exclusive);
    const double raw_time = time > 0 ? from->raw_time.exclusive * (time / from->time.exclusive) : 0;
    from->time.exclusive -= time;
    from->raw_time.exclusive -= raw_time;
    to->time.exclusive += time;
    to->raw_time.exclusive += raw_time;
}

static double own_time(const struct tare_call_tree *tree, uint32_t path) {
    return tare_path(tree, path)->totals.time.exclusive;
}

// What the samples do not account for, such as sleep, stays with the timed path.
void tare_share_samples(struct tare_call_tree *tree, struct tare_evidence *evidence, const GArray *shares) {
    g_autofree double *scale = g_new0(double, tree->paths->len);
    TARE_FOR_EACH (const struct tare_share, share, shares)
        scale[share->timed] += share->time;
    for (uint32_t i = 0; i < tree->paths->len; i++)
        scale[i] = scale[i] > 0 ? own_time(tree, i) / MAX(scale[i], own_time(tree, i)) : 0;
    TARE_FOR_EACH (const struct tare_share, share, shares) {
        evidence[share->path].sampled_time += share->time;
        if (share->path != share->timed)
            move_time(tree, share->timed, share->path, share->time * scale[share->timed]);
    }
}

// A spot check measures a call with its untimed callees. So the time is handed down the tree, step by step.
void tare_share_spots(struct tare_call_tree *tree, const struct tare_evidence *evidence) {
    const uint32_t count = tree->paths->len;
    g_autofree double *wanted = g_new0(double, count), *wanted_below = g_new0(double, count);
    for (uint32_t i = count - 1; i > 0; i--) {
        // A caller that had no spot check of its own must still pass on what its callees took.
        const bool is_measured = evidence[i].spot_calls > 0 || tare_path(tree, i)->totals.timed_calls;
        wanted[i] = MAX(evidence[i].spot_time, is_measured ? 0 : wanted_below[i]);
        wanted_below[tare_path(tree, i)->parent] += wanted[i];
    }
    g_autofree double *scale = g_new0(double, count);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t parent = tare_path(tree, i)->parent;
        if (wanted[i] > 0)
            move_time(tree, parent, i, wanted[i] * scale[parent]);
        scale[i] = wanted_below[i] > own_time(tree, i) ? own_time(tree, i) / wanted_below[i] : 1;
    }
}

// The sums over the paths of one region.
struct region_evidence {
    uint64_t calls, timed_calls;
    double spot_calls, sampled_time, weight;
};

static struct region_evidence *evidence_for(GTree *regions, uint32_t region) {
    struct region_evidence *sum = g_tree_lookup(regions, GUINT_TO_POINTER(region));
    if (!sum)
        g_tree_insert(regions, GUINT_TO_POINTER(region), sum = g_new0(struct region_evidence, 1));
    return sum;
}

static gboolean add_count(void *region, void *value, void *counts) {
    const struct region_evidence *sum = value;
    APPEND(counts, struct tare_region_count, GPOINTER_TO_UINT(region), MAX(sum->calls, sum->timed_calls),
           sum->timed_calls, INFINITY);
    return false;
}

void tare_share_calls(struct tare_thread_profile *thread, const struct tare_evidence *evidence,
                      const struct tare_definitions *definitions, const GArray *tallies) {
    g_autoptr(GTree) regions = g_tree_new_full(tare_compare_pointers, NULL, NULL, g_free);
    if (tallies)
        TARE_FOR_EACH (const struct tare_tally, tally, tallies)
            evidence_for(regions, tally->subject)->calls = tally->counts[0];
    for (uint32_t i = 1; i < thread->tree.paths->len; i++) {
        const struct tare_call_path *path = tare_path(&thread->tree, i);
        struct region_evidence *sum = evidence_for(regions, path->region);
        // The slots of a region without a probe count only its untimed calls.
        if (tare_region(definitions, path->region)->kind > TARE_REGION_LAST_COMPILED)
            sum->calls += path->totals.timed_calls;
        sum->timed_calls += path->totals.timed_calls;
        sum->spot_calls += evidence[i].spot_calls;
        sum->sampled_time += evidence[i].sampled_time;
        sum->weight += (double)path->totals.timed_calls + 1;
    }
    for (uint32_t i = 1; i < thread->tree.paths->len; i++) {
        struct tare_totals *totals = &tare_path(&thread->tree, i)->totals;
        const struct region_evidence *sum = evidence_for(regions, tare_path(&thread->tree, i)->region);
        const double share = sum->spot_calls > 0     ? evidence[i].spot_calls / sum->spot_calls
                             : sum->sampled_time > 0 ? evidence[i].sampled_time / sum->sampled_time
                                                     : ((double)totals->timed_calls + 1) / sum->weight,
                     untimed_calls = (double)(MAX(sum->calls, sum->timed_calls) - sum->timed_calls);
        totals->calls = totals->timed_calls + (uint64_t)MIN(share * untimed_calls + 0.5, 9e18);
    }
    g_tree_foreach(regions, add_count, thread->calls);
}
