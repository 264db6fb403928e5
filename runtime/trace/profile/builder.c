#include "trace/profile/builder.h"
#include "trace/profile/estimate.h"

#include <math.h>

struct tare_tree *tare_resize_in_memory(void *handle, size_t old_size, size_t size) {
    char *bytes = g_realloc(((struct tare_tree_handle *)handle)->tree, size);
    memset(bytes + old_size, 0, size - old_size);
    return (struct tare_tree *)bytes;
}

struct tare_builder *tare_builder_new(const struct tare_definitions *definitions, double ticks_per_second,
                                      uint64_t origin) {
    struct tare_builder *builder = g_new0(struct tare_builder, 1);
    builder->definitions = definitions;
    builder->ticks_per_second = ticks_per_second;
    builder->origin = origin;
    builder->fold.counter_count = definitions->counters->len;
    builder->handle = (struct tare_tree_handle){NULL, tare_resize_in_memory, &builder->handle};
    tare_tree_create(&builder->handle, definitions->counters->len);
    builder->calls = g_array_set_size(g_array_new(false, true, sizeof(struct tare_call)), 1);
    builder->open = g_array_new(false, false, sizeof(uint32_t));
    builder->traffic = g_tree_new_full(tare_compare_pointers, NULL, NULL, g_free);
    builder->values = json_array();
    builder->parameters = json_object();
    builder->counted_from = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref);
    return builder;
}

void tare_builder_free(struct tare_builder *builder) {
    g_free(builder->handle.tree);
    g_array_unref(builder->calls);
    g_array_unref(builder->open);
    g_tree_unref(builder->traffic);
    json_decref(builder->values);
    json_decref(builder->parameters);
    g_hash_table_unref(builder->counted_from);
    g_free(builder);
}

// JSON has no infinity and no NaN.
static json_t *number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *seconds(const struct tare_builder *builder, double ticks) {
    return json_real(ticks / builder->ticks_per_second);
}

static json_t *integer(uint64_t value) {
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static double since_origin(const struct tare_builder *builder, uint64_t time) {
    return (double)(int64_t)(time - builder->origin);
}

static void add_note(struct tare_builder *builder, const struct tare_node *node, uint32_t region) {
    const char *name = tare_region(builder->definitions, region)->name;
    if (node->kind == TARE_NODE_PARAMETER)
        json_object_set_new(builder->parameters, name, number(node->last));
    else if (node->kind == TARE_NODE_VALUE)
        json_array_append_new(builder->values,
                              json_pack("{ss so so so so so}", "name", name, "count", integer(node->calls),
                                        "sum", number(node->sum), "min", number(node->least), "max",
                                        number(node->most), "last", number(node->last)));
    else if (!g_hash_table_contains(builder->counted_from, GUINT_TO_POINTER(region)))
        g_hash_table_insert(
            builder->counted_from, GUINT_TO_POINTER(region),
            seconds(builder, since_origin(builder, builder->start + builder->length + node->self)));
}

void tare_builder_add_tree(struct tare_builder *builder, struct tare_tree *tree, const struct tare_fold *fold,
                           const uint32_t *regions, const struct tare_clock_map *map) {
    const double rate = map->moves ? map->rate : 1;
    if (!builder->started && fold->started) {
        builder->started = true;
        builder->start = tare_clock_map(map, fold->first_time);
        builder->raw_start = tare_clock_map(map, fold->first_raw_time);
    }
    g_autofree uint32_t *call_of = g_new0(uint32_t, tree->count);
    g_autoptr(GArray) shares = g_array_new(false, false, sizeof(struct tare_share));
    for (uint32_t i = 0; i < tree->count; i++) {
        const struct tare_node *node = tare_tree_node(tree, i);
        if (node->kind == TARE_NODE_SHARE) {
            const struct tare_share share = {call_of[node->parent], call_of[node->region],
                                             rate * (double)node->self};
            g_array_append_val(shares, share);
            continue;
        }
        const uint32_t region = regions && i ? regions[node->region] : node->region;
        if (node->kind != TARE_NODE_CALL) {
            add_note(builder, node, region);
            continue;
        }
        if (i) {
            const struct tare_call call = {.parent = call_of[node->parent],
                                           .region = region,
                                           .recursive = node->recursive,
                                           .timed_calls = node->calls,
                                           .spot_calls = (double)node->spot_calls,
                                           .spot_ticks = rate * (double)node->spot_ticks};
            call_of[i] = builder->calls->len;
            g_array_append_val(builder->calls, call);
        }
        struct tare_call *call = &g_array_index(builder->calls, struct tare_call, call_of[i]);
        call->self += rate * (double)node->self;
        call->raw_self += rate * (double)node->raw_self;
        for (uint32_t j = 0; j < fold->counter_count; j++)
            call->counters[j] += node->counters[j];
    }
    tare_share_samples(builder->calls, shares);
    builder->length += tare_clock_map(map, fold->time) - tare_clock_map(map, fold->first_time);
    builder->raw_length += tare_clock_map(map, fold->raw_time) - tare_clock_map(map, fold->first_raw_time);
    builder->paused += fold->paused_ticks;
    builder->folded_paths += tree->folded_paths;
}

void tare_builder_end_events(struct tare_builder *builder) {
    tare_builder_add_tree(builder, builder->handle.tree, &builder->fold, NULL, &(struct tare_clock_map){0});
}

enum way { SENT, PUT, GOT, WAYS };

static void add_traffic(struct tare_builder *builder, enum way way, uint32_t peer, uint64_t bytes) {
    void *key = GSIZE_TO_POINTER((size_t)peer * WAYS + way);
    uint64_t *totals = g_tree_lookup(builder->traffic, key);
    if (!totals)
        g_tree_insert(builder->traffic, key, totals = g_new0(uint64_t, 2));
    totals[0]++;
    totals[1] += bytes;
}

void tare_builder_add_traffic(struct tare_builder *builder, const struct tare_operation *operation,
                              uint32_t peer) {
    if (peer == TARE_NONE)
        return;
    if (operation->kind == TARE_SEND || operation->kind == TARE_ISEND)
        add_traffic(builder, SENT, peer, operation->bytes);
    if (operation->kind == TARE_PUT || operation->kind == TARE_ATOMIC)
        add_traffic(builder, PUT, peer, operation->bytes);
    if (operation->kind == TARE_GET || (operation->kind == TARE_ATOMIC && operation->received))
        add_traffic(builder, GOT, peer, operation->kind == TARE_GET ? operation->bytes : operation->received);
}

void tare_builder_put(struct tare_builder *builder, const struct tare_event *event,
                      struct tare_replay_location *location) {
    tare_fold(&builder->fold, &builder->handle, event);
    if (event->kind == TARE_EVENT_OPERATION)
        tare_builder_add_traffic(builder, &event->operation, tare_replay_peer(location, &event->operation));
}

static gboolean traffic_to_json(void *key, void *value, void *rows) {
    static const char *const ways[] = {"send", "put", "get"};
    const uint64_t *totals = value;
    json_array_append_new(rows, json_pack("[s o o o]", ways[GPOINTER_TO_SIZE(key) % WAYS],
                                          integer(GPOINTER_TO_SIZE(key) / WAYS), integer(totals[0]),
                                          integer(totals[1])));
    return false;
}

static json_t *tree_to_json(const struct tare_builder *builder) {
    json_t *nodes = json_array();
    for (uint32_t i = 1; i < builder->calls->len; i++) {
        const struct tare_call *call = &g_array_index(builder->calls, struct tare_call, i);
        json_t *node = json_pack("[I I b o o o o]", (json_int_t)call->parent - 1, (json_int_t)call->region,
                                 call->recursive, integer((uint64_t)MIN(call->calls + 0.5, 9e18)),
                                 integer(call->timed_calls), seconds(builder, call->self),
                                 seconds(builder, call->raw_self));
        for (uint32_t j = 0; j < builder->definitions->counters->len; j++)
            json_array_append_new(node, integer(call->counters[j]));
        json_array_append_new(nodes, node);
    }
    return nodes;
}

json_t *tare_builder_to_json(struct tare_builder *builder, const struct tare_tallies *tallies) {
    tare_share_spots(builder->calls);
    g_autoptr(GArray) totals =
        tare_share_calls(builder->calls, builder->definitions, tallies ? tallies->regions : NULL);
    json_t *calls = json_array(), *loops = json_array(), *open = json_array(), *traffic = json_array();
    g_tree_foreach(builder->traffic, traffic_to_json, traffic);
    for (uint32_t i = 0; i < totals->len; i++) {
        const struct tare_tally *total = &g_array_index(totals, struct tare_tally, i);
        json_array_append_new(
            calls, json_pack("[I o o O?]", (json_int_t)total->subject, integer(total->counts[0]),
                             integer(total->counts[1]),
                             g_hash_table_lookup(builder->counted_from, GUINT_TO_POINTER(total->subject))));
    }
    for (uint32_t i = 0; tallies && i < tallies->loops->len; i++) {
        const struct tare_tally *loop = &g_array_index(tallies->loops, struct tare_tally, i);
        json_array_append_new(loops, json_pack("[I o o]", (json_int_t)loop->subject, integer(loop->counts[0]),
                                               integer(loop->counts[1])));
    }
    for (uint32_t i = 0; i < builder->open->len; i++)
        json_array_append_new(open, integer(g_array_index(builder->open, uint32_t, i)));
    if (!builder->started)
        builder->start = builder->raw_start = builder->origin;
    return json_pack(
        "{so so so so so so so so sb sO so so so sO so so}", "start_s",
        seconds(builder, since_origin(builder, builder->start)), "length_s",
        seconds(builder, (double)builder->length), "raw_start_s",
        seconds(builder, since_origin(builder, builder->raw_start)), "raw_length_s",
        seconds(builder, (double)builder->raw_length), "paused_s", seconds(builder, (double)builder->paused),
        "uncertainty_s", seconds(builder, (double)builder->uncertainty), "clamped_s",
        seconds(builder, (double)builder->clamped), "folded_paths", integer(builder->folded_paths), "sampled",
        builder->sampled, "parameters", builder->parameters, "calls", calls, "loops", loops, "tree",
        tree_to_json(builder), "values", builder->values, "open", open, "traffic", traffic);
}
