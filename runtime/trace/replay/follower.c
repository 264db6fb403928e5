#include "trace/replay/follower.h"

struct task {
    void *identity;             // NULL for the implicit task of a team
    uint32_t base, outer_floor; // the follower's depth and floor when it came onto the stack
};

void tare_follower_start(struct tare_follower *follower, const struct tare_stream *stream) {
    follower->stack = g_new(struct tare_open_region, follower->capacity = 32);
    follower->stack[0] = (struct tare_open_region){.region = TARE_NONE};
    follower->depth = follower->floor = 0;
    follower->interleaves_tasks = stream->interleaves_tasks;
    follower->tasks = g_array_new(false, true, sizeof(struct task));
    g_array_set_size(follower->tasks, 1); // outside any team
    follower->suspended = tare_pair_table_new((GDestroyNotify)g_array_unref);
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
    *top = (struct tare_open_region){region, kind == TARE_EVENT_BRACKET, top[-1].data, 0, 0};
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

static void push_task(struct tare_follower *follower, void *identity) {
    g_array_append_val(follower->tasks, ((struct task){identity, follower->depth, follower->floor}));
    follower->floor = identity ? follower->depth : follower->floor;
}

static void pop_task(struct tare_follower *follower) {
    follower->floor = running_task(follower)->outer_floor;
    follower->tasks->len--;
}

static void suspend_task(struct tare_follower *follower, const struct tare_event *event) {
    const struct task *task = running_task(follower);
    GArray *regions = follower->depth > task->base ? g_array_new(false, false, sizeof(uint32_t)) : NULL;
    if (regions)
        g_hash_table_insert(follower->suspended, task->identity, regions);
    for (follower->is_switching = true; follower->depth > task->base; leave(follower, *event))
        g_array_append_val(regions, tare_top(follower)->region);
    follower->is_switching = false;
    pop_task(follower);
}

static void resume_task(struct tare_follower *follower, const struct tare_event *event, void *identity) {
    push_task(follower, identity);
    g_autoptr(GArray) regions = NULL;
    follower->is_switching =
        g_hash_table_steal_extended(follower->suspended, identity, NULL, (void **)&regions);
    for (uint32_t i = regions ? regions->len : 0; i-- > 0;)
        enter(follower, *event, TARE_EVENT_BRACKET, g_array_index(regions, uint32_t, i));
    follower->is_switching = false;
}

// Tare runs a task on top of the one that it interrupts. Other tools put each on top of the implicit task.
static void switch_task(struct tare_follower *follower, const struct tare_event *event) {
    const struct tare_operation *operation = &event->operation;
    void *next = operation->tag ? tare_pair(operation->scope << 15 ^ operation->peer, operation->tag) : NULL;
    const struct task *task = running_task(follower);
    while (task->identity && task->identity != next)
        task--;
    const bool is_new = task->identity != next;
    while ((!is_new || follower->interleaves_tasks) && running_task(follower) != task)
        suspend_task(follower, event);
    follower->sink(follower->context, event);
    if (is_new)
        resume_task(follower, event, next);
}

static void take_operation(struct tare_follower *follower, const struct tare_event *event) {
    const uint8_t kind = event->operation.kind;
    if (kind == TARE_TASK_COMPLETE && running_task(follower)->identity &&
        follower->depth == follower->floor) {
        pop_task(follower);
    } else if (kind == TARE_TEAM_BEGIN) {
        push_task(follower, NULL);
    } else if (kind == TARE_TEAM_END) {
        while (running_task(follower)->identity)
            suspend_task(follower, event);
        leave_untimed(follower, event, running_task(follower)->base, TARE_NONE);
        if (follower->tasks->len > 1)
            pop_task(follower);
    }
    follower->sink(follower->context, event);
}

static void stop(struct tare_follower *follower, const struct tare_event *event) {
    leave_untimed(follower, event, follower->floor, TARE_NONE);
    if (follower->depth)
        report(follower, TARE_NONE, tare_top(follower)->region);
    GHashTableIter tasks;
    g_hash_table_iter_init(&tasks, follower->suspended);
    for (GArray *regions; g_hash_table_iter_next(&tasks, NULL, (void **)&regions);)
        report(follower, TARE_NONE, g_array_index(regions, uint32_t, 0));
    follower->sink(follower->context, event);
}

void tare_follow_slowly(struct tare_follower *follower, const struct tare_event *event) {
    if (event->kind == TARE_EVENT_OPERATION && event->operation.kind == TARE_TASK_SWITCH)
        switch_task(follower, event);
    else if (event->kind == TARE_EVENT_OPERATION)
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
