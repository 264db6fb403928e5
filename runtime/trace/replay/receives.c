#include "trace/replay/receives.h"

// So that a receive costs the same however many are pending, no more than this are passed over.
enum { MOST_PASSED_OVER = 64 };

// In events. Other tools do not record what a receive was posted for, so that there any might be in the way.
enum { ALL_LOOKAHEAD = 1 << 22, ALL_BLIND_LOOKAHEAD = 1 << 18, LEAST_LOOKAHEAD = 1 << 10 };

static struct tare_receive *pending_at(const struct tare_receives *receives, uint32_t index) {
    return &g_array_index(receives->pending, struct tare_receive, index);
}

void tare_receives_clear(struct tare_receives *receives) {
    g_clear_pointer(&receives->pending, g_array_unref);
    g_clear_pointer(&receives->overtaken, g_hash_table_unref);
    receives->first = 0;
}

void tare_post_receive(struct tare_receives *receives, struct tare_receive receive) {
    if (!receives->pending) {
        receives->pending = g_array_new(false, false, sizeof receive);
        receives->overtaken = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    }
    if (receives->first > receives->pending->len / 2) {
        g_array_remove_range(receives->pending, 0, receives->first);
        receives->first = 0;
    }
    g_array_append_val(receives->pending, receive);
}

// The length of the array if it is not there.
static uint32_t find_pending(const struct tare_receives *receives, uint64_t request) {
    uint32_t index = receives->first;
    while (index < receives->pending->len && pending_at(receives, index)->request != request)
        index++;
    return index;
}

// Closes the gap from the front, where few are left.
static void remove_pending(struct tare_receives *receives, uint32_t start, uint32_t end) {
    memmove(pending_at(receives, receives->first + end - start), pending_at(receives, receives->first),
            (start - receives->first) * sizeof(struct tare_receive));
    receives->first += end - start;
}

void tare_cancel_receive(struct tare_receives *receives, uint64_t request) {
    if (!receives->pending || g_hash_table_remove(receives->overtaken, &request))
        return;
    const uint32_t index = find_pending(receives, request);
    if (index < receives->pending->len)
        remove_pending(receives, index, index + 1);
}

static bool accepts(const struct tare_channel *posted, const struct tare_channel *message) {
    return (posted->scope == message->scope || posted->scope == TARE_NONE) &&
           (posted->from == message->from || posted->from == TARE_NONE) &&
           (posted->id == message->id || posted->id == TARE_NONE);
}

// Replaces what the receive was posted for by what it got. False if that is nothing, or is out of sight.
static bool find_channel(const struct tare_receives *receives, struct tare_lookahead *lookahead,
                         struct tare_receive *receive) {
    const uint32_t all = receive->channel.scope == TARE_NONE ? ALL_BLIND_LOOKAHEAD : ALL_LOOKAHEAD;
    const struct tare_operation *end =
        tare_look_ahead(lookahead, receive->request, MAX(all / receives->open_locations, LEAST_LOOKAHEAD));
    if (!end || end->kind != TARE_IRECV)
        return false;
    receive->channel = tare_channel_of(receives->definitions, receives->rank, end);
    return true;
}

// Returns where those that stay pending end.
static uint32_t claim_before(struct tare_receives *receives, struct tare_lookahead *lookahead,
                             const struct tare_channel *channel, uint32_t end) {
    const bool takes_all = end - receives->first > MOST_PASSED_OVER;
    uint32_t kept = receives->first;
    for (uint32_t i = receives->first; i < end; i++) {
        struct tare_receive receive = *pending_at(receives, i);
        const bool is_in_the_way = takes_all || accepts(&receive.channel, channel);
        const bool got_a_message = is_in_the_way && find_channel(receives, lookahead, &receive);
        if (!takes_all && !accepts(&receive.channel, channel)) {
            *pending_at(receives, kept++) = receive;
            continue;
        }
        receive.is_claimed = got_a_message;
        if (got_a_message)
            receives->claim(receives->context, &receive);
        g_hash_table_add(receives->overtaken, g_memdup2(&receive, sizeof receive));
    }
    return kept;
}

void tare_claim_messages(struct tare_receives *receives, struct tare_lookahead *lookahead,
                         struct tare_channel channel) {
    if (!receives->pending)
        return;
    const uint32_t end = receives->pending->len;
    remove_pending(receives, claim_before(receives, lookahead, &channel, end), end);
}

struct tare_receive tare_complete_receive(struct tare_receives *receives, struct tare_lookahead *lookahead,
                                          struct tare_channel channel, uint64_t request) {
    struct tare_receive receive = {request, 0, channel, false};
    if (!receives->pending)
        return receive;
    const struct tare_receive *overtaken =
        g_hash_table_size(receives->overtaken) ? g_hash_table_lookup(receives->overtaken, &request) : NULL;
    if (overtaken) {
        receive = *overtaken;
        g_hash_table_remove(receives->overtaken, &request);
        return receive;
    }
    const uint32_t index = find_pending(receives, request);
    const bool was_posted = index < receives->pending->len;
    receive.posted = was_posted ? pending_at(receives, index)->posted : 0;
    remove_pending(receives, claim_before(receives, lookahead, &channel, index), index + was_posted);
    return receive;
}
