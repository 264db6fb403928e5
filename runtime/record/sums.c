#include "record/sums.h"
#include "record/buffer.h"
#include "record/definitions.h"
#include "record/run.h"
#include "record/stack.h"

#include <errno.h>

static struct tare_tree *resize(void *owner, size_t old_size, size_t size) {
    struct tare_thread *thread = owner;
    struct tare_tree *tree =
        tare_process->ended
            ? NULL
            : tare_map_file(tare_spool_path(thread->path, "sums", thread->number), 0, size, false);
    if (tree && old_size)
        tare_unmap(thread->sums.tree.tree, old_size);
    if (tree)
        thread->sums.size = size;
    thread->sums.is_full = !tree;
    return tree;
}

struct addition {
    struct tare_thread *thread;
    enum tare_node_kind kind;
    uint32_t parent, region, node;
};

static void add_node(void *argument) {
    struct addition *new = argument;
    struct tare_thread *thread = new->thread;
    struct tare_tree_handle *tree = &thread->sums.tree;
    const int saved_errno = errno;
    sigset_t signals;
    tare_lock(&signals);
    if (!tree->tree) {
        *tree = (struct tare_tree_handle){NULL, resize, thread};
        const uint32_t gap = tare_define_region(TARE_GAP_NAME, strlen(TARE_GAP_NAME), "", 0,
                                                TARE_REGION_ARTIFICIAL | TARE_CLASS_GAP << 16);
        if (gap != TARE_NONE && tare_tree_create(tree, 1))
            thread->file->gap_region = gap;
    }
    if (tree->tree)
        new->node = new->kind == TARE_NODE_CALL ? tare_tree_descend(tree, new->parent, new->region)
                                                : tare_tree_obtain(tree, new->kind, new->parent, new->region);
    tare_unlock(&signals);
    errno = saved_errno;
}

// After a failure the thread tries again in its next gap.
uint32_t tare_sum_obtain(struct tare_thread *thread, enum tare_node_kind kind, uint32_t parent,
                         uint32_t region) {
    struct tare_tree *tree = thread->sums.tree.tree;
    struct addition new = {thread, kind, parent, region,
                           !tree                    ? 0
                           : kind == TARE_NODE_CALL ? tare_tree_callee(tree, parent, region)
                                                    : tare_tree_find(tree, kind, parent, region)};
    if (new.node || !thread->recording || (thread->sums.is_full && thread->sums.gap == thread->windows.next))
        return new.node;
    thread->sums.is_full = false;
    thread->sums.gap = thread->windows.next;
    tare_with_room(add_node, &new);
    return thread->sums.is_full ? 0 : new.node;
}

static bool place_frames(struct tare_thread *thread) {
    for (struct tare_frame *frame = thread->frames + 1; !thread->sums.has_time && frame <= thread->top;
         frame++)
        if (!(frame->node = tare_sum_obtain(thread, TARE_NODE_CALL, frame[-1].node, frame->region)))
            return false;
    return true;
}

uint32_t tare_sum_node(struct tare_visit *visit, const struct tare_path *callers, uint32_t region) {
    struct tare_thread *thread = visit->thread;
    if (!place_frames(thread))
        return 0;
    uint32_t node = thread->top->node;
    for (uint32_t i = 0; i < callers->length; i++)
        if (!(node = tare_sum_obtain(thread, TARE_NODE_CALL, node, callers->regions[i])))
            return 0;
    return region == TARE_NONE ? node : tare_sum_obtain(thread, TARE_NODE_CALL, node, region);
}

bool tare_start_sums(struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    if (thread->sums.has_time)
        return true;
    if (!place_frames(thread) || !tare_sum_obtain(thread, TARE_NODE_TRACED, 0, TARE_UNKNOWN_CALLERS))
        return false;
    tare_record_note(visit, TARE_CODE_GAP, &thread->file->gap_region, sizeof(uint32_t));
    if (!thread->recording)
        return false;
    thread->file->summed_until = thread->sums.since = thread->last_time;
    thread->sums.written_depth = thread->top->depth;
    thread->sums.cost = thread->costs.event;
    tare_sum_under(thread, thread->top);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->file->is_summing = thread->sums.has_time = true;
    return true;
}

static void extend(void *thread) {
    sigset_t signals;
    tare_block_signals(&signals);
    tare_buffer_extend(thread);
    tare_restore_signals(&signals);
}

void tare_end_sums(struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    tare_sum_own_time(thread);
    tare_sum_time(thread, visit->backdate ?: visit->start, 0);
    const uint64_t ticks = thread->last_time - thread->sums.since;
    thread->sums.since = thread->last_time;
    tare_put(thread, TARE_CODE_SKIP,
             (uint32_t[]){thread->file->gap_region, (uint32_t)ticks, (uint32_t)(ticks >> 32)},
             3 * sizeof(uint32_t));
    thread->untimed_events++;
    thread->budget -= 2;
    for (; thread->sums.written_depth < thread->top->depth; thread->sums.written_depth++) {
        if (thread->cursor >= thread->limit)
            tare_with_room(extend, thread);
        tare_put_untimed(thread, TARE_CODE_BRACKET, &thread->frames[thread->sums.written_depth + 1].region,
                         sizeof(uint32_t));
        thread->budget -= 2;
    }
    thread->file->is_summing = thread->sums.has_time = false;
}

void tare_sum_own_time(struct tare_thread *thread) {
    const uint64_t ticks = thread->own_ticks - thread->reported_own_ticks + thread->counting_ticks;
    tare_sum_time(thread, 0, (ticks << TARE_COST_SHIFT) + thread->counted_calls * thread->count_cost);
    thread->reported_own_ticks = thread->own_ticks;
    thread->counted_calls = thread->counting_ticks = 0;
}

void tare_release_sums(struct tare_thread *thread) {
    if (thread->sums.tree.tree)
        tare_unmap(thread->sums.tree.tree, thread->sums.size);
}
