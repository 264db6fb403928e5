#include "spool/fold.h"

#include <math.h>

static uint32_t follow(const struct tare_fold *fold, struct tare_tree_handle *handle,
                       const struct tare_event *event) {
    uint32_t index = fold->node;
    for (uint32_t i = 0; i < event->path_length; i++)
        index = tare_tree_descend(handle, index, event->path[i]);
    return index;
}

static struct tare_node *obtain(struct tare_tree_handle *handle, enum tare_node_kind kind, uint32_t parent,
                                uint32_t region) {
    const uint32_t index = tare_tree_obtain(handle, kind, parent, region);
    return index ? tare_tree_node(handle->tree, index) : NULL;
}

// NaN shows in the sum, and is the least or the most only while there is no other value.
static void add_value(struct tare_node *node, double value) {
    if (!node)
        return;
    if (node->calls == 0 || isnan(node->least) || isless(value, node->least))
        node->least = value;
    if (node->calls == 0 || isnan(node->most) || isgreater(value, node->most))
        node->most = value;
    node->calls++;
    node->sum += value;
    node->last = value;
}

// What changes with every event, apart from the fold so that it can stay in registers.
struct position {
    struct tare_tree *tree;
    struct tare_node *node;
    uint64_t time, raw_time;
    uint32_t index, depth, node_size;
};

static inline struct position position_of(const struct tare_fold *fold, struct tare_tree *tree) {
    return (struct position){
        tree,           tare_tree_node(tree, fold->node), fold->time, fold->raw_time, fold->node, fold->depth,
        tree->node_size};
}

static inline void keep_position(struct tare_fold *fold, struct position at) {
    fold->time = at.time;
    fold->raw_time = at.raw_time;
    fold->node = at.index;
    fold->depth = at.depth;
}

static inline void go_to(struct position *at, uint32_t index) {
    at->index = index;
    at->node = (struct tare_node *)((char *)at->tree->nodes + (size_t)index * at->node_size);
}

// Charges the time since the previous event to the open node.
static inline void charge(struct tare_fold *fold, struct position *at, uint64_t time, uint64_t raw_time) {
    if (__builtin_expect(fold->paused, 0)) {
        fold->paused_ticks += time - at->time;
    } else {
        at->node->self += time - at->time;
        at->node->raw_self += raw_time - at->raw_time;
    }
    at->time = time;
    at->raw_time = raw_time;
}

static void charge_counters(struct tare_fold *fold, struct tare_node *node, const uint64_t *counters) {
    for (uint32_t i = 0; i < fold->counter_count; i++) {
        node->counters[i] += fold->paused ? 0 : counters[i] - fold->counters[i];
        fold->counters[i] = counters[i];
    }
}

static inline void move(struct tare_fold *fold, struct position *at, struct tare_tree_handle *handle,
                        enum tare_event_kind kind, uint32_t region) {
    if (kind == TARE_EVENT_LEAVE) {
        if (!at->depth)
            return;
        if (--at->depth < TARE_MAX_DEPTH)
            go_to(at, fold->callers[at->depth]);
    } else if (at->depth++ < TARE_MAX_DEPTH) {
        const uint32_t caller = fold->callers[at->depth - 1] = at->index;
        go_to(at, at->node->last_callee);
        if (at->node->region != region) {
            const uint32_t known = tare_tree_find(at->tree, TARE_NODE_CALL, caller, region),
                           callee = known ? known : tare_tree_descend(handle, caller, region);
            at->tree = handle->tree;
            tare_tree_node(at->tree, caller)->last_callee = known;
            go_to(at, callee);
        }
        at->node->calls += kind == TARE_EVENT_ENTER;
    }
}

void tare_fold_steps(struct tare_fold *fold, struct tare_tree_handle *handle, const struct tare_step *steps,
                     uint32_t count) {
    struct position at = position_of(fold, handle->tree);
    for (const struct tare_step *step = steps; step < steps + count; step++) {
        charge(fold, &at, step->time, step->raw_time);
        move(fold, &at, handle, step->kind, step->region);
    }
    keep_position(fold, at);
}

void tare_fold_words(struct tare_tree_file *state, struct tare_tree_handle *handle, struct tare_words words) {
    struct tare_step steps[TARE_STEP_BATCH];
    for (struct tare_event event;;) {
        const uint32_t count = tare_decode_steps(&state->decoder, &words, steps);
        if (count)
            tare_fold_steps(&state->fold, handle, steps, count);
        else if (tare_decode(&state->decoder, &words, &event))
            tare_fold(&state->fold, handle, &event);
        else
            return;
    }
}

static void skip(struct tare_fold *fold, struct tare_node *node, const struct tare_event *event) {
    if (node) {
        node->self += event->time - fold->time;
        node->raw_self += event->raw_time - fold->raw_time;
    }
    fold->time = event->time;
    fold->raw_time = event->raw_time;
}

void tare_fold(struct tare_fold *fold, struct tare_tree_handle *handle, const struct tare_event *event) {
    if (event->kind == TARE_EVENT_START) {
        fold->started = true;
        fold->time = fold->first_time = event->time;
        fold->raw_time = fold->first_raw_time = event->raw_time;
        return;
    }
    if (event->kind == TARE_EVENT_SKIP) {
        skip(fold, obtain(handle, TARE_NODE_SKIPPED, 0, event->region), event);
        return;
    }
    struct position at = position_of(fold, handle->tree);
    charge(fold, &at, event->time, event->raw_time);
    charge_counters(fold, at.node, event->counters);
    if (event->kind <= TARE_EVENT_BRACKET)
        move(fold, &at, handle, event->kind, event->region);
    keep_position(fold, at);
    struct tare_node *node = NULL;
    switch (event->kind) {
    case TARE_EVENT_SAMPLE:
        if (!fold->paused &&
            (node = obtain(handle, TARE_NODE_SHARE, fold->node, follow(fold, handle, event))))
            node->self += event->ticks;
        break;
    case TARE_EVENT_SPOT: {
        const uint32_t index = follow(fold, handle, event);
        node = tare_tree_node(handle->tree, index);
        node->spot_calls += event->calls;
        node->spot_ticks += event->ticks;
        break;
    }
    case TARE_EVENT_COUNTED:
        if ((node = obtain(handle, TARE_NODE_COUNTED, 0, event->region)) && node->calls++ == 0)
            node->self = event->time - fold->first_time;
        break;
    case TARE_EVENT_VALUE:
        add_value(obtain(handle, TARE_NODE_VALUE, 0, event->region), event->value);
        break;
    case TARE_EVENT_PARAMETER:
        add_value(obtain(handle, TARE_NODE_PARAMETER, 0, event->region), event->value);
        break;
    case TARE_EVENT_PAUSE:
    case TARE_EVENT_RESUME:
        fold->paused = event->kind == TARE_EVENT_PAUSE;
        break;
    default:
        break;
    }
}
