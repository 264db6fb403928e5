#include "common/sums.h"
#include "common/samples.h"

static bool may_wait(const struct tare_region *region) {
    return !tare_is_useful(region) && region->class != TARE_CLASS_STARTS && region->class != TARE_CLASS_ENDS;
}

void take_sums(Summary *summary, struct thread_totals *thread, const uint32_t *in_sum) {
    const struct tare_thread_profile *facts = thread->facts;
    const uint32_t count = facts->tree.paths->len;
    if (!summary->has_gaps)
        return;
    g_autofree bool *is_summed = g_new0(bool, count);
    TARE_FOR_EACH (const struct tare_summed_path, summed, facts->sums) {
        if (summed->path >= count)
            continue;
        is_summed[summed->path] = true;
        if (summed->bytes)
            APPEND(summary->summed_bytes, struct summed_bytes, in_sum[summed->path], summed->bytes);
    }
    double in_regions = 0, in_summed_regions = 0;
    thread->waiting = NEW_ROWS(struct waiting_path);
    for (uint32_t i = 1; i < count; i++) {
        const struct tare_call_path *path = tare_path(&facts->tree, i);
        const struct tare_region *region = tare_region(&summary->definitions, path->region);
        const double seconds = path->totals.time.exclusive;
        in_regions += seconds;
        in_summed_regions += is_summed[i] ? seconds : 0;
        thread->summed_useful += is_summed[i] && tare_is_useful(region) ? seconds : 0;
        thread->busy += tare_is_useful(region) ? seconds : 0;
        if (may_wait(region) && in_sum[i])
            APPEND(thread->waiting, struct waiting_path, in_sum[i], is_summed[i],
                   (double)path->totals.timed_calls, seconds);
    }
    // A worker of a team has nothing to do outside its regions.
    if (facts->thread && summary->samples->has_openmp) {
        thread->idle = MAX(facts->length - in_regions, 0);
    } else {
        thread->busy += MAX(facts->length - in_regions, 0);
        thread->summed_useful += MAX(facts->summed - in_summed_regions, 0);
    }
}

static double overhead_of(const struct thread_totals *thread) {
    return thread->facts->raw_summed - thread->facts->summed;
}

// A thread without sums has waited for one with them in its traced calls.
static void shorten_waits(Summary *summary, struct thread_totals *thread, double seconds) {
    const bool has_sums = thread->facts->raw_summed > 0;
    double pool = thread->idle;
    TARE_FOR_EACH (const struct waiting_path, waiting, thread->waiting)
        pool += waiting->is_summed == has_sums ? waiting->seconds : 0;
    const double share = pool > 0 ? MIN(seconds / pool, 1) : 0;
    TARE_FOR_EACH (struct waiting_path, waiting, thread->waiting) {
        const double less = waiting->is_summed == has_sums ? share * waiting->seconds : 0;
        struct tare_amount *time = &path_at(summary, waiting->path)->totals.time;
        waiting->seconds -= less;
        time->exclusive = MAX(time->exclusive - less, 0);
        thread->by_kind[region_of(summary, waiting->path)->kind] -= less;
    }
    thread->facts->length -= share * pool;
    thread->levelled = share * pool;
}

static bool spans_the_run(const struct thread_totals *thread, double longest) {
    return !thread->facts->is_device && thread->facts->raw_length > longest / 2;
}

// The job goes at the pace of its busiest thread, with Tare and without. Which that is may differ.
void level_threads(Summary *summary) {
    double longest = 0, busiest = 0, raw_busiest = 0;
    if (!summary->has_gaps)
        return;
    TARE_FOR_EACH (const struct thread_totals, thread, summary->threads)
        longest = MAX(longest, thread->facts->raw_length);
    TARE_FOR_EACH (const struct thread_totals, thread, summary->threads) {
        if (!spans_the_run(thread, longest))
            continue;
        busiest = MAX(busiest, thread->busy);
        raw_busiest = MAX(raw_busiest, thread->busy + overhead_of(thread));
    }
    TARE_FOR_EACH (struct thread_totals, thread, summary->threads)
        if (spans_the_run(thread, longest))
            shorten_waits(summary, thread, raw_busiest - busiest - overhead_of(thread));
}
