#include "trace/replay/receives.h"

// So that a receive costs the same however many are pending, no more than this are passed over.
enum { MOST_PASSED_OVER = 64 };

// In events. Other tools do not record what a receive was posted for, so that there any might be in the way.
enum { ALL_LOOKAHEAD = 1 << 22, ALL_BLIND_LOOKAHEAD = 1 << 18, LEAST_LOOKAHEAD = 1 << 10 };

void tare_receives_clear(struct tare_receives *receives) {
    g_queue_clear_full(&receives->pending, g_free);
    g_clear_pointer(&receives->overtaken, g_hash_table_unref);
}

static bool accepts(const struct tare_channel *posted, const struct tare_channel *message) {
    return (posted->scope == message->scope || posted->scope == TARE_NONE) &&
           (posted->from == message->from || posted->from == TARE_NONE) &&
           (posted->id == message->id || posted->id == TARE_NONE);
}

// Replaces what the receive was posted for by what it got. False if that is nothing, or is out of sight.
static bool find_channel(const struct tare_receives *receives, struct tare_lookahead *input,
                         struct tare_receive *receive) {
    const uint32_t all = receive->channel.scope == TARE_NONE ? ALL_BLIND_LOOKAHEAD : ALL_LOOKAHEAD,
                   most = MAX(all / receives->open_locations, LEAST_LOOKAHEAD);
    const struct tare_operation *end = input->stream ? tare_look_ahead(input, receive->request, most) : NULL;
    if (end && end->kind == TARE_IRECV)
        receive->channel = tare_channel_of(receives->definitions, receives->rank, end);
    return end && end->kind == TARE_IRECV;
}

// Of the first `count` pending receives, those that are in the way of this channel claim their messages.
static void overtake(struct tare_receives *receives, struct tare_lookahead *input,
                     const struct tare_channel *channel, uint32_t count) {
    const bool takes_all = count > MOST_PASSED_OVER;
    for (GList *link = receives->pending.head, *next; count--; link = next) {
        struct tare_receive *receive = link->data;
        next = link->next;
        const bool got_a_message =
            (takes_all || accepts(&receive->channel, channel)) && find_channel(receives, input, receive);
        if (!takes_all && !accepts(&receive->channel, channel))
            continue;
        if ((receive->is_claimed = got_a_message))
            receives->claim(receives->context, receive);
        if (!receives->overtaken)
            receives->overtaken = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
        g_hash_table_add(receives->overtaken, receive);
        g_queue_delete_link(&receives->pending, link);
    }
}

void tare_match_receive(struct tare_receives *receives, struct tare_lookahead *input, uint8_t kind,
                        struct tare_receive *receive) {
    if (kind == TARE_IRECV_REQUEST) {
        g_queue_push_tail(&receives->pending, g_memdup2(receive, sizeof *receive));
        return;
    }
    const bool ends_request = kind == TARE_IRECV || kind == TARE_CANCELLED;
    g_autofree struct tare_receive *own = NULL;
    if (ends_request && receives->overtaken &&
        g_hash_table_steal_extended(receives->overtaken, &receive->request, (void **)&own, NULL)) {
        *receive = *own;
        return;
    }
    uint32_t earlier = 0;
    GList *link = receives->pending.head;
    for (; link && !(ends_request && ((struct tare_receive *)link->data)->request == receive->request);
         link = link->next)
        earlier++;
    overtake(receives, input, &receive->channel, kind == TARE_CANCELLED ? 0 : earlier);
    if (link) {
        own = link->data;
        receive->posted = own->posted;
        g_queue_delete_link(&receives->pending, link);
    }
}
