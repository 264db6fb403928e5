// The calls that a thread has summed up between its windows.
#include "trace/spool/spool.h"

// Turns what was Tare's into what was the program's. A call's cost is taken from the times on both sides of
// it, and the caller makes up for what the callee lacks.
static struct tare_fold compensate(struct tare_tree *tree, bool is_raw) {
    struct tare_fold lengths = {0};
    for (uint32_t i = tree->count; i-- > 0;) {
        struct tare_node *node = tare_tree_node(tree, i);
        if (node->kind != TARE_NODE_CALL)
            continue;
        const uint64_t cost = is_raw ? 0 : node->self >> TARE_COST_SHIFT, paid = MIN(cost, node->raw_self);
        tare_tree_node(tree, node->parent)->self += (cost - paid) << TARE_COST_SHIFT;
        lengths.time += node->self = node->raw_self - paid;
        lengths.raw_time += node->raw_self;
    }
    return lengths;
}

static void note_open_regions(const struct tare_spool *spool, struct tare_tree *tree, uint32_t node,
                              GArray *open) {
    for (open->len = 0; node; node = tare_tree_node(tree, node)->parent)
        g_array_prepend_val(open,
                            g_array_index(spool->regions, uint32_t, tare_tree_node(tree, node)->region));
}

void tare_spool_add_sums(struct tare_spool *spool, uint32_t thread, struct tare_builder *builder) {
    const struct tare_thread_file *file = &spool->threads[thread];
    if (!spool->sums[thread])
        return;
    const size_t size = g_bytes_get_size(spool->sums[thread]);
    g_autofree struct tare_tree *tree = g_memdup2(g_bytes_get_data(spool->sums[thread], NULL), size);
    if (!tare_tree_restore(tree, size, 1, spool->regions->len)) {
        spool->process.incidents[TARE_DAMAGED]++;
        return;
    }
    if (file->is_summing && file->summed_node < tree->count &&
        tare_tree_node(tree, file->summed_node)->kind == TARE_NODE_CALL) {
        tare_tree_node(tree, file->summed_node)->raw_self +=
            spool->last_alive - MIN(file->summed_until, spool->last_alive);
        note_open_regions(spool, tree, file->summed_node, builder->open);
    }
    const struct tare_fold lengths = compensate(tree, spool->process.raw);
    struct tare_thread_profile *profile = builder->thread;
    const uint64_t length = builder->length, raw_length = builder->raw_length;
    uint32_t row = profile->tree.paths->len;
    tare_builder_add_tree(builder, tree, &lengths, (const uint32_t *)spool->regions->data, &spool->map);
    profile->summed = (double)(builder->length - length) / builder->ticks_per_second;
    profile->raw_summed = (double)(builder->raw_length - raw_length) / builder->ticks_per_second;
    builder->uncertainty += (lengths.raw_time - lengths.time) / 2;
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct tare_node *node = tare_tree_node(tree, i);
        if (node->kind == TARE_NODE_CALL)
            APPEND(profile->sums, struct tare_summed_path, row++, node->counters[0]);
        if (node->kind < TARE_NODE_TRAFFIC)
            continue;
        const struct tare_operation route = {TARE_SEND, .scope = tare_run_number(spool->scopes, node->parent),
                                             node->region};
        tare_builder_count_traffic(builder, node->kind - TARE_NODE_TRAFFIC,
                                   tare_rank_of_peer(builder->definitions, spool->rank, &route), node->calls,
                                   node->counters[0]);
    }
}
