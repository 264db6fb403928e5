#include "trace/replay/follower.h"

// With the number 0, the implicit task of a team.
struct task {
    uint32_t scope, creator, number;
    uint32_t base, outer_floor; // the follower's depth and floor when it came onto the stack
    GArray *regions;            // while it is suspended
};

static guint hash_task(const void *pointer) {
    const struct task *task = pointer;
    return (task->scope * 8191 + task->creator) * 0x9e3779b1u + task->number;
}

static gboolean is_same_task(const void *a, const void *b) {
    const struct task *left = a, *right = b;
    return left->scope == right->scope && left->creator == right->creator && left->number == right->number;
}

static void free_task(void *task) {
    g_array_unref(((struct task *)task)->regions);
    g_free(task);
}

void tare_follower_start(struct tare_follower *follower, const struct tare_stream *stream) {
    follower->stack = g_new(struct tare_open_region, follower->capacity = 32);
    follower->stack[0] = (struct tare_open_region){.region = TARE_NONE};
    follower->depth = follower->floor = 0;
    follower->interleaves_tasks = stream->interleaves_tasks;
    follower->tasks = g_array_new(false, true, sizeof(struct task));
    g_array_set_size(follower->tasks, 1); // outside any team
    follower->suspended = g_hash_table_new_full(hash_task, is_same_task, free_task, NULL);
}

void tare_follower_clear(struct tare_follower *follower) {
    g_free(follower->stack);
    g_array_unref(follower->tasks);
    g_hash_table_unref(follower->suspended);
}

// These two take the time and the counters from `event`.
static void enter(struct tare_follower *follower, struct tare_event event, enum tare_event_kind kind,
                  uint32_t region) {
    if (++follower->depth == follower->capacity)
        follower->stack = g_renew(struct tare_open_region, follower->stack, follower->capacity *= 2);
    struct tare_open_region *top = tare_top(follower);
    *top = (struct tare_open_region){region, kind == TARE_EVENT_BRACKET, top[-1].data};
    event.kind = kind;
    event.region = region;
    follower->sink(follower->context, &event);
}

static void leave(struct tare_follower *follower, struct tare_event event) {
    event.kind = TARE_EVENT_LEAVE;
    event.region = tare_top(follower)->region;
    follower->sink(follower->context, &event);
    follower->depth--;
}

// An archive does not say when the callers of a parallel region are left.
static void leave_untimed(struct tare_follower *follower, const struct tare_event *event, uint32_t base,
                          uint32_t until_region) {
    while (follower->depth > base && tare_top(follower)->is_untimed &&
           tare_top(follower)->region != until_region)
        leave(follower, *event);
}

static void report(const struct tare_follower *follower, uint32_t left, uint32_t open) {
    if (follower->misnested)
        follower->misnested(follower->context, left, open);
}

static void take_leave(struct tare_follower *follower, const struct tare_event *event) {
    if (!follower->floor)
        leave_untimed(follower, event, 0, event->region);
    const uint32_t open = follower->depth > follower->floor ? tare_top(follower)->region : TARE_NONE;
    if (open != event->region)
        report(follower, event->region, open);
    if (open != TARE_NONE)
        leave(follower, *event);
}

static struct task *running_task(const struct tare_follower *follower) {
    return &g_array_index(follower->tasks, struct task, follower->tasks->len - 1);
}

static void push_task(struct tare_follower *follower, struct task task) {
    task.base = follower->depth;
    task.outer_floor = follower->floor;
    g_array_append_val(follower->tasks, task);
    if (task.number)
        follower->floor = follower->depth;
}

static void pop_task(struct tare_follower *follower) {
    follower->floor = running_task(follower)->outer_floor;
    follower->tasks->len--;
}

static void suspend_task(struct tare_follower *follower, const struct tare_event *event) {
    const struct task *task = running_task(follower);
    if (follower->depth > task->base) {
        struct task *suspended = g_memdup2(task, sizeof *task);
        suspended->regions = g_array_new(false, false, sizeof(uint32_t));
        for (uint32_t i = task->base + 1; i <= follower->depth; i++)
            g_array_append_val(suspended->regions, follower->stack[i].region);
        g_hash_table_add(follower->suspended, suspended);
    }
    follower->is_switching = true;
    while (follower->depth > task->base)
        leave(follower, *event);
    follower->is_switching = false;
    pop_task(follower);
}

static void resume_task(struct tare_follower *follower, const struct tare_event *event, struct task task) {
    push_task(follower, task);
    const struct task *suspended =
        g_hash_table_size(follower->suspended) ? g_hash_table_lookup(follower->suspended, &task) : NULL;
    if (!suspended)
        return;
    follower->is_switching = true;
    for (uint32_t i = 0; i < suspended->regions->len; i++)
        enter(follower, *event, TARE_EVENT_BRACKET, g_array_index(suspended->regions, uint32_t, i));
    follower->is_switching = false;
    g_hash_table_remove(follower->suspended, &task);
}

static bool is_on_the_stack(const struct tare_follower *follower, const struct task *wanted) {
    for (const struct task *task = running_task(follower); task->number; task--)
        if (is_same_task(task, wanted))
            return true;
    return false;
}

// Tare runs a task on top of the one that it interrupts. Other tools put each on top of the implicit task.
static void switch_task(struct tare_follower *follower, const struct tare_event *event) {
    const struct task next = {
        .scope = event->operation.scope, .creator = event->operation.peer, .number = event->operation.tag};
    const bool is_new = next.number && !is_on_the_stack(follower, &next);
    if (!is_new || follower->interleaves_tasks)
        while (running_task(follower)->number && !is_same_task(running_task(follower), &next))
            suspend_task(follower, event);
    follower->sink(follower->context, event);
    if (is_new)
        resume_task(follower, event, next);
}

static void take_operation(struct tare_follower *follower, const struct tare_event *event) {
    switch (event->operation.kind) {
    case TARE_TASK_SWITCH:
        switch_task(follower, event);
        return;
    case TARE_TASK_COMPLETE:
        if (running_task(follower)->number && follower->depth == follower->floor)
            pop_task(follower);
        break;
    case TARE_TEAM_BEGIN:
        push_task(follower, (struct task){0});
        break;
    case TARE_TEAM_END:
        while (running_task(follower)->number)
            suspend_task(follower, event);
        leave_untimed(follower, event, running_task(follower)->base, TARE_NONE);
        if (follower->tasks->len > 1)
            pop_task(follower);
        break;
    default:
        break;
    }
    follower->sink(follower->context, event);
}

static void stop(struct tare_follower *follower, const struct tare_event *event) {
    leave_untimed(follower, event, follower->floor, TARE_NONE);
    if (follower->depth)
        report(follower, TARE_NONE, tare_top(follower)->region);
    GHashTableIter tasks;
    g_hash_table_iter_init(&tasks, follower->suspended);
    for (struct task *task; g_hash_table_iter_next(&tasks, (void **)&task, NULL);)
        report(follower, TARE_NONE, g_array_index(task->regions, uint32_t, task->regions->len - 1));
    follower->sink(follower->context, event);
}

void tare_follow_slowly(struct tare_follower *follower, const struct tare_event *event) {
    if (event->kind == TARE_EVENT_OPERATION)
        take_operation(follower, event);
    else if (event->kind == TARE_EVENT_ENTER || event->kind == TARE_EVENT_BRACKET)
        enter(follower, *event, event->kind, event->region);
    else if (event->kind == TARE_EVENT_LEAVE)
        take_leave(follower, event);
    else if (event->kind == TARE_EVENT_STOP)
        stop(follower, event);
    else
        follower->sink(follower->context, event);
}

void tare_follow_stream(struct tare_follower *follower, struct tare_stream *stream, const bool *done) {
    tare_follower_start(follower, stream);
    for (struct tare_event event; !*done && stream->next(stream, &event);)
        tare_follow(follower, &event);
    tare_follower_clear(follower);
    stream->close(stream);
}
