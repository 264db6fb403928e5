// Between windows, the calls of a programming model leave no events. They are timed and added straight into
// a call tree in the file `sums-N`. A thread's time goes either to that tree or to its stream, which is then
// told how much it has missed. The frames that it has not seen open become untimed callers there.
#pragma once

#include "record/clock.h"
#include "record/events.h"

// Gives the time up to now to the innermost frame. `cost` is the part that was Tare's, shifted.
static inline void tare_sum_time(struct tare_thread *thread, uint64_t now, uint64_t cost) {
    struct tare_node *node = tare_tree_node(thread->sums.tree.tree, thread->top->node);
    now = now > thread->last_time ? now : thread->last_time;
    node->raw_self += now - thread->last_time;
    node->self += cost;
    thread->file->summed_until = thread->last_time = now;
}

// Field by field: a whole copy of what was just put together would stall.
__attribute__((always_inline)) static inline void tare_set_frame(volatile struct tare_frame *to,
                                                                 struct tare_frame frame) {
    to->key = frame.key;
    to->floor = frame.floor;
    to->region = frame.region;
    to->kind = frame.kind;
    to->is_summed = frame.is_summed;
    to->depth = frame.depth;
    to->node = frame.node;
    to->site = NULL;
    to->start = frame.start;
    to->children = 0;
}

// The frames up to `top`, which have their nodes, become the open ones.
static inline void tare_sum_under(struct tare_thread *thread, struct tare_frame *top) {
    thread->top = top;
    thread->file->summed_node = top->node;
}

// The node of a region, unless that is TARE_NONE, below these callers, below the innermost frame. 0 if the
// disk has no room.
uint32_t tare_sum_node(struct tare_visit *visit, const struct tare_path *callers, uint32_t region);
// Finds or adds any node; 0 likewise. Adding may move the tree.
uint32_t tare_sum_obtain(struct tare_thread *thread, enum tare_node_kind kind, uint32_t parent,
                         uint32_t region);

static inline struct tare_node *tare_sum_at(const struct tare_thread *thread, uint32_t node) {
    return tare_tree_node(thread->sums.tree.tree, node);
}

// From this visit on the tree gets the time. False if there is no room for that.
bool tare_start_sums(struct tare_visit *visit);
// From this visit on the stream gets it again.
void tare_end_sums(struct tare_visit *visit);
// Has Tare's own time and the cost of counting taken from the innermost frame.
void tare_sum_own_time(struct tare_thread *thread);
void tare_release_sums(struct tare_thread *thread);
