#include "common/cut.h"

struct folding {
    struct tare_builder *builder;
    uint32_t rank;
};

static void fold_event(void *context, const struct tare_event *event, G_GNUC_UNUSED uint64_t message) {
    const struct folding *folding = context;
    struct tare_builder *builder = folding->builder;
    if (event->kind == TARE_EVENT_START) // what was counted before the cut belongs to no region
        memcpy(builder->fold.counters, event->counters,
               builder->fold.counter_count * sizeof *event->counters);
    tare_fold(&builder->fold, &builder->handle, event);
    if (event->kind == TARE_EVENT_OPERATION)
        tare_builder_add_traffic(builder, &event->operation,
                                 tare_rank_of_peer(builder->definitions, folding->rank, &event->operation));
}

bool read_cut_profile(const Run *run, const struct selection *selection, struct tare_profile_sink sink,
                      GError **error) {
    g_auto(Cut) cut = {0};
    if (!open_cut(&cut, run_name(run), selection, error))
        return false;
    struct tare_archive *archive = &cut.archive;
    struct tare_profile *profile = tare_profile_new();
    profile->run = tare_describe_archive(archive);
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        const struct tare_archive_location *location = tare_archive_location(archive, i);
        if (!selects_rank(selection, location->rank))
            continue;
        struct tare_builder *builder =
            tare_builder_new(&archive->definitions, archive->ticks_per_second, archive->origin);
        walk_cut(&cut, i, fold_event, &(struct folding){builder, location->rank});
        tare_builder_end_events(builder);
        g_ptr_array_add(profile->threads, tare_builder_finish(builder, NULL, location->rank, location->thread,
                                                              location->name, location->is_device));
        tare_builder_free(builder);
    }
    tare_profile_send(profile, sink);
    tare_profile_free(profile);
    return true;
}
