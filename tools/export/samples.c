#include "export/samples.h"
#include "common/samples.h"

struct merge {
    struct sample_walk *walk;
    const struct tare_archive_location *location;
    GArray *regions;
    uint32_t next;
    uint64_t time; // of the last event or sample; 0 before the first
};

static void pass_on(struct merge *merge, const struct tare_sample *sample) {
    struct sample_walk *walk = merge->walk;
    const struct sampled_stack *stack =
        stack_of_row(walk->whole, merge->location->rank, merge->location->thread, sample->leaf);
    if (!stack || !stack->path)
        return;
    uint32_t timed = 0;
    g_array_set_size(merge->regions, 0);
    for (uint32_t path = stack->path; path; path = path_at(walk->whole, path)->parent) {
        uint32_t *known = &walk->in_archive[path_at(walk->whole, path)->region];
        *known =
            *known ?: 1 + tare_add_region(&walk->cut->archive->definitions, *region_of(walk->whole, path));
        g_array_prepend_vals(merge->regions, &(uint32_t){*known - 1}, 1);
        timed += timed || path == stack->timed;
    }
    const uint64_t ticks = (uint64_t)(sample->microseconds * 1e-6 * walk->cut->archive->ticks_per_second);
    walk->take_sample(walk->context,
                      &(struct timeline_sample){MAX(sample->time - MIN(ticks, sample->time), walk->cut->from),
                                                sample->time, (const uint32_t *)merge->regions->data,
                                                merge->regions->len, timed});
}

// The stream has read ahead, so the samples before an event are there when it comes.
static void merge_event(void *context, const struct tare_event *event, uint64_t message) {
    struct merge *merge = context;
    const GArray *samples = merge->location->samples;
    for (; merge->next < samples->len; merge->next++) {
        const struct tare_sample *sample = &g_array_index(samples, struct tare_sample, merge->next);
        if (sample->time >= event->time)
            break;
        if (merge->time && sample->time >= merge->time)
            pass_on(merge, sample);
    }
    merge->time = event->time;
    merge->walk->take_event(merge->walk->context, event, message);
}

void prepare_samples(struct sample_walk *walk) {
    walk->whole = walk->cut->has_samples ? load_samples(&walk->cut->source, walk->cut->archive) : NULL;
    walk->in_archive = walk->whole ? g_new0(uint32_t, walk->whole->definitions.regions->len) : NULL;
}

void walk_cut_with_samples(struct sample_walk *walk, uint32_t location) {
    Cut *cut = walk->cut;
    if (!walk->whole) {
        walk_cut(cut, location, walk->take_event, walk->context);
        return;
    }
    g_autoptr(GArray) samples = NEW_ROWS(struct tare_sample), regions = NEW_ROWS(uint32_t);
    struct tare_archive_location *source = tare_archive_location(cut->archive, location);
    source->samples = samples;
    walk_cut(cut, location, merge_event, &(struct merge){walk, source, .regions = regions});
    source->samples = NULL;
}
