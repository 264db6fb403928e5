#include "trace/replay/lookahead.h"

void tare_copy_pointers(struct tare_held_event *held, uint32_t counter_count) {
    struct tare_event *event = &held->event;
    const bool has_path = event->kind == TARE_EVENT_SAMPLE || event->kind == TARE_EVENT_SPOT;
    const size_t counters_size = counter_count * sizeof *event->counters,
                 path_size = has_path ? event->path_length * sizeof *event->path : 0;
    if (held->copies)
        return;
    held->copies = g_malloc(counters_size + path_size);
    if (counters_size)
        event->counters = memcpy(held->copies, event->counters, counters_size);
    if (path_size)
        event->path = memcpy(held->copies + counter_count, event->path, path_size);
}

static bool ends_a_receive(const struct tare_event *event) {
    return event->kind == TARE_EVENT_OPERATION &&
           (event->operation.kind == TARE_IRECV || event->operation.kind == TARE_CANCELLED);
}

void tare_forget_first(struct tare_lookahead *input) {
    struct tare_held_event *held = input->first;
    if (held->number && ends_a_receive(&held->event))
        g_tree_remove(input->completions, held);
    input->searched = input->searched == held ? NULL : input->searched;
    held->number = 0;
    g_clear_pointer(&held->copies, g_free);
}

// A persistent request completes again and again.
static int by_request(const void *a, const void *b) {
    const struct tare_held_event *left = a, *right = b;
    const int order = TARE_COMPARE(left->event.operation.id, right->event.operation.id);
    return order ? order : TARE_COMPARE(left->number, right->number);
}

const struct tare_operation *tare_look_ahead(struct tare_lookahead *input, uint64_t request,
                                             uint32_t most_events) {
    input->completions = input->completions ? input->completions : g_tree_new(by_request);
    GTreeNode *node =
        g_tree_lower_bound(input->completions, &(struct tare_held_event){.event.operation.id = request});
    struct tare_held_event *held = node ? g_tree_node_key(node) : NULL;
    while (!held || !ends_a_receive(&held->event) || held->event.operation.id != request) {
        const uint64_t number = input->searched ? input->searched->number + 1 : 1;
        if ((input->searched && number - input->first->number >= most_events) ||
            !(held = tare_peek(input, input->searched)))
            return NULL;
        held->number = number;
        input->searched = held;
        if (ends_a_receive(&held->event))
            g_tree_insert(input->completions, held, held);
    }
    return &held->event.operation;
}

void tare_lookahead_close(struct tare_lookahead *input) {
    while (input->first)
        tare_drop_first(input);
    for (struct tare_held_event *held; (held = input->spare); g_free(held))
        input->spare = held->next;
    g_clear_pointer(&input->completions, g_tree_unref);
    input->stream->close(input->stream);
    input->stream = NULL;
}
