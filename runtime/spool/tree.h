// The call tree of one thread, as one flat array that can live in a mapped file.
//
// Recursion does not deepen it. A region that calls itself stays in its node. One that is already further up
// the path gets a node marked `recursive`, and further such calls move between siblings of that node. So
// every path names each region that was open, and inclusive times follow from the tree alone.
#pragma once

#include "spool/format.h"
#include "spool/operation.h"

enum tare_node_kind {
    TARE_NODE_CALL,
    TARE_NODE_SHARE,     // `self` ticks of samples, taken under the timed node `parent`, fell in the node
                         // `region`
    TARE_NODE_VALUE,     // these two hang from the root, and `region` has their name
    TARE_NODE_PARAMETER, //
    TARE_NODE_COUNTED,   // `self` is when `region` was first only counted
    TARE_NODE_SKIPPED,   // time that went to the sums
    // The sums have these as well. There, a call's `self` is the shifted part of `raw_self` that was Tare's,
    // and its one counter has the bytes that it moved.
    TARE_NODE_TRACED,  // so many `calls` of the path `parent` were traced although they fell in a gap
    TARE_NODE_TRAFFIC, // plus a tare_way: `calls` and bytes, to the rank `region` of the scope `parent`
    TARE_NODE_KIND_COUNT = TARE_NODE_TRAFFIC + TARE_WAYS
};

struct tare_node {
    uint32_t parent, region;
    uint16_t kind, recursive;
    uint32_t next, head; // a hash table: this node's successor in its bucket, and the first of bucket `index`
    uint32_t last_callee; // spares the table for a repeated call
    uint64_t calls;
    union {
        struct {
            uint64_t self, raw_self, spot_calls, spot_ticks;
        };
        struct {
            double sum, least, most, last;
        };
    };
    uint64_t counters[];
};

// Node 0 is the root. A parent comes before its children.
struct tare_tree {
    uint32_t count, capacity, node_size, padding;
    uint64_t folded_paths;
    uint64_t nodes[];
};

// Gives the tree `size` bytes, the new ones zero, and returns where it is now. NULL leaves it as it was.
typedef struct tare_tree *tare_tree_resizer(void *owner, size_t old_size, size_t size);

struct tare_tree_handle {
    struct tare_tree *tree;
    tare_tree_resizer *resize;
    void *owner;
};

bool tare_tree_create(struct tare_tree_handle *handle, uint32_t counter_count);

// Makes a tree from an untrusted file safe to use. False if it is beyond that.
bool tare_tree_restore(struct tare_tree *tree, size_t size, uint32_t counter_count, uint32_t region_count);

static inline struct tare_node *tare_tree_node(struct tare_tree *tree, uint32_t index) {
    return (struct tare_node *)((char *)tree->nodes + (size_t)index * tree->node_size);
}

static inline uint32_t tare_tree_bucket(const struct tare_tree *tree, uint32_t parent, uint32_t region) {
    return (uint32_t)((((uint64_t)parent << 24) + region) * 0x9e3779b97f4a7c15u >> 32) & (tree->capacity - 1);
}

// 0 if there is none.
static inline uint32_t tare_tree_find(struct tare_tree *tree, enum tare_node_kind kind, uint32_t parent,
                                      uint32_t region) {
    uint32_t index = tare_tree_node(tree, tare_tree_bucket(tree, parent, region))->head;
    for (const struct tare_node *node; index; index = node->next) {
        node = tare_tree_node(tree, index);
        if (node->parent == parent && node->region == region && node->kind == kind)
            break;
    }
    return index;
}

// Finds or adds a node; 0 if there is no room. Adding may move the tree.
uint32_t tare_tree_obtain(struct tare_tree_handle *handle, enum tare_node_kind kind, uint32_t parent,
                          uint32_t region);

// The node that a call of `region` from the node `caller` belongs to; 0 if there has been no such call.
static inline uint32_t tare_tree_callee(struct tare_tree *tree, uint32_t caller, uint32_t region) {
    const struct tare_node *from = tare_tree_node(tree, caller);
    uint32_t index = from->region == region ? caller : tare_tree_find(tree, TARE_NODE_CALL, caller, region);
    if (index || !from->recursive)
        return index;
    index = tare_tree_find(tree, TARE_NODE_CALL, from->parent, region);
    return tare_tree_node(tree, index)->recursive ? index : 0;
}

// The same, which adds it if need be.
uint32_t tare_tree_descend(struct tare_tree_handle *handle, uint32_t caller, uint32_t region);
