#include "spool/tree.h"

enum { FIRST_CAPACITY = 32, MOST_PATHS = 1 << 18, MOST_NODES = 1 << 22 };

static uint32_t node_size(uint32_t counter_count) {
    return (uint32_t)(sizeof(struct tare_node) + counter_count * sizeof(uint64_t));
}

static size_t tree_size(uint32_t capacity, uint32_t size_of_node) {
    return sizeof(struct tare_tree) + (size_t)capacity * size_of_node;
}

static void link_node(struct tare_tree *tree, uint32_t index) {
    struct tare_node *node = tare_tree_node(tree, index);
    struct tare_node *bucket = tare_tree_node(tree, tare_tree_bucket(tree, node->parent, node->region));
    node->next = bucket->head;
    bucket->head = index;
}

static void rehash(struct tare_tree *tree) {
    for (uint32_t i = 0; i < tree->capacity; i++)
        tare_tree_node(tree, i)->head = 0;
    for (uint32_t i = 1; i < tree->count; i++)
        link_node(tree, i);
}

bool tare_tree_create(struct tare_tree_handle *handle, uint32_t counter_count) {
    handle->tree = handle->resize(handle->owner, 0, tree_size(FIRST_CAPACITY, node_size(counter_count)));
    if (!handle->tree)
        return false;
    *handle->tree =
        (struct tare_tree){.count = 1, .capacity = FIRST_CAPACITY, .node_size = node_size(counter_count)};
    tare_tree_node(handle->tree, 0)->region = TARE_NONE;
    return true;
}

bool tare_tree_restore(struct tare_tree *tree, size_t size, uint32_t counter_count, uint32_t region_count) {
    if (size < sizeof *tree || tree->node_size != node_size(counter_count) || tree->count == 0 ||
        tree->count > tree->capacity || __builtin_popcount(tree->capacity) != 1 ||
        size < tree_size(tree->capacity, tree->node_size))
        return false;
    *tare_tree_node(tree, 0) = (struct tare_node){.region = TARE_NONE,
                                                  .self = tare_tree_node(tree, 0)->self,
                                                  .raw_self = tare_tree_node(tree, 0)->raw_self};
    for (uint32_t i = 1; i < tree->count; i++) {
        struct tare_node *node = tare_tree_node(tree, i);
        node->last_callee = 0;
        if (node->kind >= TARE_NODE_TRAFFIC && node->kind < TARE_NODE_KIND_COUNT)
            continue;
        if (node->kind >= TARE_NODE_KIND_COUNT || node->parent >= i ||
            tare_tree_node(tree, node->parent)->kind != TARE_NODE_CALL ||
            node->region >= (node->kind == TARE_NODE_SHARE ? i : region_count) ||
            (node->kind == TARE_NODE_SHARE && tare_tree_node(tree, node->region)->kind != TARE_NODE_CALL))
            return false;
    }
    rehash(tree);
    return true;
}

static bool grow(struct tare_tree_handle *handle) {
    const uint32_t capacity = handle->tree->capacity, size = handle->tree->node_size;
    struct tare_tree *tree = capacity < MOST_NODES ? handle->resize(handle->owner, tree_size(capacity, size),
                                                                    tree_size(2 * capacity, size))
                                                   : NULL;
    if (!tree)
        return false;
    handle->tree = tree;
    tree->capacity = 2 * capacity;
    rehash(tree);
    return true;
}

uint32_t tare_tree_obtain(struct tare_tree_handle *handle, enum tare_node_kind kind, uint32_t parent,
                          uint32_t region) {
    const uint32_t found = tare_tree_find(handle->tree, kind, parent, region);
    if (found || (handle->tree->count == handle->tree->capacity && !grow(handle)))
        return found;
    struct tare_tree *tree = handle->tree;
    struct tare_node *node = tare_tree_node(tree, tree->count);
    node->parent = parent;
    node->region = region;
    node->kind = (uint16_t)kind;
    node->last_callee = 0;
    link_node(tree, tree->count);
    return tree->count++;
}

static bool is_on_path(struct tare_tree *tree, uint32_t index, uint32_t region) {
    while (index && tare_tree_node(tree, index)->region != region)
        index = tare_tree_node(tree, index)->parent;
    return index != 0;
}

uint32_t tare_tree_descend(struct tare_tree_handle *handle, uint32_t caller, uint32_t region) {
    struct tare_tree *tree = handle->tree;
    uint32_t index = tare_tree_callee(tree, caller, region);
    if (index)
        return index;
    const struct tare_node *from = tare_tree_node(tree, caller);
    const uint32_t base = from->recursive ? from->parent : caller;
    bool recursive = is_on_path(tree, caller, region);
    uint32_t parent = recursive ? base : caller;
    if (tree->count >= MOST_PATHS) {
        tree->folded_paths++;
        recursive = false;
        parent = tare_tree_obtain(handle, TARE_NODE_CALL, 0, TARE_UNKNOWN_CALLERS);
    }
    index = tare_tree_obtain(handle, TARE_NODE_CALL, parent, region);
    if (!index)
        return caller;
    tare_tree_node(handle->tree, index)->recursive = recursive;
    return index;
}
