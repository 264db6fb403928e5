#include "trace/profile/builder.h"
#include "trace/replay/matching.h"

struct tare_tree *tare_resize_in_memory(void *handle, size_t old_size, size_t size) {
    char *bytes = g_realloc(((struct tare_tree_handle *)handle)->tree, size);
    memset(bytes + old_size, 0, size - old_size);
    return (struct tare_tree *)bytes;
}

struct tare_builder *tare_builder_new(const struct tare_definitions *definitions, double ticks_per_second,
                                      uint64_t origin) {
    struct tare_builder *builder = NEW(struct tare_builder, definitions, ticks_per_second, origin,
                                       .fold.counter_count = definitions->counters->len);
    builder->handle = (struct tare_tree_handle){NULL, tare_resize_in_memory, &builder->handle};
    tare_tree_create(&builder->handle, definitions->counters->len);
    builder->thread = tare_thread_profile_new(definitions->counters->len);
    builder->evidence = g_array_set_size(NEW_ROWS(struct tare_evidence), 1);
    builder->open = builder->thread->open;
    builder->traffic = g_tree_new_full(tare_compare_pointers, NULL, NULL, g_free);
    builder->counted_from = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return builder;
}

void tare_builder_free(struct tare_builder *builder) {
    g_free(builder->handle.tree);
    g_clear_pointer(&builder->thread, tare_thread_profile_free);
    g_array_unref(builder->evidence);
    g_tree_unref(builder->traffic);
    g_hash_table_unref(builder->counted_from);
    g_free(builder);
}

static double seconds(const struct tare_builder *builder, uint64_t ticks) {
    return (double)ticks / builder->ticks_per_second;
}

static double since_origin(const struct tare_builder *builder, uint64_t time) {
    return (double)(int64_t)(time - builder->origin) / builder->ticks_per_second;
}

static void add_note(struct tare_builder *builder, const struct tare_node *node, uint32_t region) {
    const char *name = tare_region(builder->definitions, region)->name;
    if (node->kind == TARE_NODE_PARAMETER) {
        APPEND(builder->thread->parameters, struct tare_parameter, name, NULL, node->last);
    } else if (node->kind == TARE_NODE_VALUE) {
        APPEND(builder->thread->values, struct tare_value, name, node->calls, node->sum, node->least,
               node->most, node->last);
    } else if (!g_hash_table_contains(builder->counted_from, GUINT_TO_POINTER(region))) {
        const double from = since_origin(builder, builder->start + builder->length + node->self);
        g_hash_table_insert(builder->counted_from, GUINT_TO_POINTER(region), g_memdup2(&from, sizeof from));
    }
}

static uint64_t span(const struct tare_clock_map *map, uint64_t from, uint64_t to) {
    return to > from ? (map->moves ? (uint64_t)(map->rate * (double)(to - from)) : to - from) : 0;
}

void tare_builder_add_tree(struct tare_builder *builder, struct tare_tree *tree, const struct tare_fold *fold,
                           const uint32_t *regions, const struct tare_clock_map *map) {
    const double tick = (map->moves ? map->rate : 1) / builder->ticks_per_second;
    if (!builder->started && fold->started) {
        builder->started = true;
        builder->start = tare_clock_map(map, fold->first_time);
        builder->raw_start = tare_clock_map(map, fold->first_raw_time);
    }
    struct tare_call_tree *paths = &builder->thread->tree;
    g_autofree uint32_t *path_of = g_new0(uint32_t, tree->count);
    g_autoptr(GArray) shares = NEW_ROWS(struct tare_share);
    uint64_t skipped = 0, raw_skipped = 0;
    for (uint32_t i = 0; i < tree->count; i++) {
        const struct tare_node *node = tare_tree_node(tree, i);
        if (node->kind == TARE_NODE_SHARE) {
            APPEND(shares, struct tare_share, path_of[node->parent], path_of[node->region],
                   tick * (double)node->self);
            continue;
        }
        if (node->kind >= TARE_NODE_SKIPPED) {
            skipped += node->self;
            raw_skipped += node->raw_self;
            continue;
        }
        const uint32_t region = regions && i ? regions[node->region] : node->region;
        if (node->kind != TARE_NODE_CALL) {
            add_note(builder, node, region);
            continue;
        }
        if (i) {
            path_of[i] = tare_add_path(paths, path_of[node->parent], region, node->recursive);
            APPEND(builder->evidence, struct tare_evidence, (double)node->spot_calls,
                   tick * (double)node->spot_ticks, 0);
        }
        struct tare_totals *totals = &tare_path(paths, path_of[i])->totals;
        totals->timed_calls += node->calls;
        totals->time.exclusive += tick * (double)node->self;
        totals->raw_time.exclusive += tick * (double)node->raw_self;
        for (uint32_t j = 0; j < MIN(fold->counter_count, paths->counter_count); j++)
            totals->counters[j].exclusive += (double)node->counters[j];
    }
    tare_share_samples(paths, (struct tare_evidence *)builder->evidence->data, shares);
    builder->length += span(map, fold->first_time + skipped, fold->time);
    builder->raw_length += span(map, fold->first_raw_time + raw_skipped, fold->raw_time);
    builder->paused += fold->paused_ticks;
    builder->thread->folded_paths += tree->folded_paths;
}

void tare_builder_end_events(struct tare_builder *builder) {
    tare_builder_add_tree(builder, builder->handle.tree, &builder->fold, NULL, &(struct tare_clock_map){0});
}

void tare_builder_count_traffic(struct tare_builder *builder, enum tare_way way, uint32_t peer,
                                uint64_t count, uint64_t bytes) {
    if (peer == TARE_NONE)
        return;
    struct tare_traffic *traffic = g_tree_lookup(builder->traffic, tare_pair(peer, way));
    if (!traffic)
        g_tree_insert(builder->traffic, tare_pair(peer, way),
                      traffic = NEW(struct tare_traffic, way, peer, 0, 0));
    traffic->count += count;
    traffic->bytes += bytes;
}

void tare_builder_add_traffic(struct tare_builder *builder, const struct tare_operation *operation,
                              uint32_t rank) {
    struct tare_operation original;
    if (operation->kind == TARE_HALF_TRACED &&
        (operation->detail == TARE_SEND || operation->detail == TARE_ISEND)) {
        original = *operation;
        original.kind = TARE_SEND;
        operation = &original;
    }
    uint64_t bytes;
    for (enum tare_way way = 0; way < TARE_WAYS; way++)
        if (tare_is_traffic(operation, way, &bytes))
            tare_builder_count_traffic(builder, way, tare_rank_of_peer(builder->definitions, rank, operation),
                                       1, bytes);
}

static gboolean list_traffic(G_GNUC_UNUSED void *key, void *traffic, void *list) {
    g_array_append_vals(list, traffic, 1);
    return false;
}

struct tare_thread_profile *tare_builder_finish(struct tare_builder *builder,
                                                const struct tare_tallies *tallies, uint32_t rank,
                                                uint32_t number, const char *name, bool is_device) {
    struct tare_thread_profile *thread = g_steal_pointer(&builder->thread);
    const struct tare_evidence *evidence = (const struct tare_evidence *)builder->evidence->data;
    tare_share_spots(&thread->tree, evidence);
    tare_share_calls(thread, evidence, builder->definitions, tallies ? tallies->regions : NULL);
    TARE_FOR_EACH (struct tare_region_count, count, thread->calls) {
        const double *from = g_hash_table_lookup(builder->counted_from, GUINT_TO_POINTER(count->region));
        if (from)
            count->counted_from = *from;
    }
    if (tallies)
        TARE_FOR_EACH (const struct tare_tally, tally, tallies->loops)
            APPEND(thread->loops, struct tare_loop_count, tally->subject, tally->counts[0], tally->counts[1]);
    g_tree_foreach(builder->traffic, list_traffic, thread->traffic);
    thread->rank = rank;
    thread->thread = number;
    thread->name = tare_intern(name);
    thread->is_device = is_device;
    thread->sampled = builder->sampled;
    thread->sample_time = 1e-9 * builder->sample_nanoseconds;
    thread->start = builder->started ? since_origin(builder, builder->start) : 0;
    thread->raw_start = builder->started ? since_origin(builder, builder->raw_start) : 0;
    thread->length = seconds(builder, builder->length);
    thread->raw_length = seconds(builder, builder->raw_length);
    thread->preempted = CLAMP(thread->raw_length - thread->cpu, 0, thread->preempted);
    thread->paused = seconds(builder, builder->paused);
    thread->uncertainty = seconds(builder, builder->uncertainty);
    thread->clamped = seconds(builder, builder->clamped);
    return thread;
}
