#include "trace/replay/lookahead.h"

struct held_event {
    GList link;
    struct tare_event event;
    uint64_t counters[]; // and then the path
};

static bool ends_a_receive(const struct tare_event *event) {
    return event->kind == TARE_EVENT_OPERATION &&
           (event->operation.kind == TARE_IRECV || event->operation.kind == TARE_CANCELLED);
}

static GQueue *completions_of(const struct tare_lookahead *lookahead, uint64_t request) {
    return g_hash_table_lookup(lookahead->completions, &request);
}

static void hold(struct tare_lookahead *lookahead, const struct tare_event *event) {
    const size_t counters_size = lookahead->counter_count * sizeof *event->counters,
                 path_size = tare_has_path(event) ? event->path_length * sizeof *event->path : 0;
    struct held_event *held = g_malloc(sizeof *held + counters_size + path_size);
    *held = (struct held_event){{.data = held}, *event};
    if (counters_size)
        held->event.counters = memcpy(held->counters, event->counters, counters_size);
    if (path_size)
        held->event.path = memcpy(held->counters + lookahead->counter_count, event->path, path_size);
    g_queue_push_tail_link(&lookahead->held, &held->link);
    if (!ends_a_receive(event))
        return;
    // A persistent request completes again and again.
    GQueue *completions = completions_of(lookahead, event->operation.id);
    if (!completions)
        g_hash_table_insert(lookahead->completions, g_memdup2(&event->operation.id, sizeof(uint64_t)),
                            completions = g_queue_new());
    g_queue_push_tail(completions, &held->event.operation);
}

const struct tare_operation *tare_look_ahead(struct tare_lookahead *lookahead, uint64_t request,
                                             uint32_t most_events) {
    if (!lookahead->stream)
        return NULL;
    if (!lookahead->completions)
        lookahead->completions =
            g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_queue_free);
    bool is_found = completions_of(lookahead, request);
    for (struct tare_event event; !is_found;
         is_found = ends_a_receive(&event) && event.operation.id == request) {
        if (lookahead->held.length >= most_events || !lookahead->stream->next(lookahead->stream, &event))
            return NULL;
        hold(lookahead, &event);
    }
    return g_queue_peek_head(completions_of(lookahead, request));
}

void tare_keep_pointers(struct tare_lookahead *lookahead, struct tare_event *event) {
    for (uint32_t i = 0; i < lookahead->counter_count; i++)
        lookahead->counters[i] = event->counters[i];
    event->counters = lookahead->counters;
    if (!tare_has_path(event))
        return;
    for (uint32_t i = 0; i < event->path_length; i++)
        lookahead->path[i] = event->path[i];
    event->path = lookahead->path;
}

void tare_read_held(struct tare_lookahead *lookahead, struct tare_event *event) {
    g_autofree struct held_event *held = g_queue_pop_head_link(&lookahead->held)->data;
    *event = held->event;
    tare_keep_pointers(lookahead, event);
    if (!ends_a_receive(event))
        return;
    GQueue *completions = completions_of(lookahead, event->operation.id);
    g_queue_pop_head(completions);
    if (g_queue_is_empty(completions))
        g_hash_table_remove(lookahead->completions, &event->operation.id);
}

void tare_lookahead_close(struct tare_lookahead *lookahead) {
    while (lookahead->held.length)
        g_free(g_queue_pop_head_link(&lookahead->held)->data);
    g_clear_pointer(&lookahead->completions, g_hash_table_unref);
    lookahead->stream->close(lookahead->stream);
    lookahead->stream = NULL;
}
