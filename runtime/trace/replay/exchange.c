// Carries notes between workers, and finds out when none of them can go on. For that, waves run up and down a
// tree and count the notes. If two in a row find all idle, with the same count sent and received, none is in
// flight.
#include "trace/replay/state.h"

#include <sched.h>

enum { FAN = 8, QUIET_MICROSECONDS = 100 };
enum packet_type { NOTES, PROBE, REPLY, GIVE_UP, END };

// Notes may follow it.
struct packet {
    uint64_t type;
    uint64_t sent, received, earliest, earliest_worker;
};

struct exchange {
    const struct tare_team *team;
    GHashTable *outboxes; // by worker
    uint64_t sent, received;
    bool in_wave;
    uint32_t replies_due;
    struct packet wave, last_wave;
    enum verdict verdict;
    int64_t last_activity;
};

struct exchange *tare_exchange_new(const struct tare_team *team) {
    struct exchange *exchange = g_new0(struct exchange, 1);
    exchange->team = team;
    exchange->outboxes = g_hash_table_new(NULL, NULL);
    return exchange;
}

void tare_exchange_free(struct exchange *exchange) {
    g_hash_table_unref(exchange->outboxes);
    g_free(exchange);
}

void tare_exchange_post(struct exchange *exchange, uint32_t worker, const struct note *note) {
    GByteArray *outbox = g_hash_table_lookup(exchange->outboxes, GUINT_TO_POINTER(worker));
    if (!outbox) {
        outbox = g_byte_array_append(g_byte_array_sized_new(512),
                                     (const guint8 *)&(struct packet){.type = NOTES}, sizeof(struct packet));
        g_hash_table_insert(exchange->outboxes, GUINT_TO_POINTER(worker), outbox);
    }
    g_byte_array_append(outbox, (const guint8 *)note, sizeof *note);
}

static void send_packet(const struct exchange *exchange, uint64_t worker, struct packet packet) {
    exchange->team->send((uint32_t)worker, TARE_TAG_REPLAY, g_bytes_new(&packet, sizeof packet));
}

static uint32_t tell_children(const struct exchange *exchange, enum packet_type type) {
    uint32_t count = 0;
    for (const uint64_t first = (uint64_t)exchange->team->rank * FAN + 1;
         count < FAN && first + count < exchange->team->size; count++)
        send_packet(exchange, first + count, (struct packet){.type = type});
    return count;
}

static void start_wave(struct exchange *exchange) {
    exchange->in_wave = true;
    exchange->wave = (struct packet){.type = REPLY, .earliest = UINT64_MAX};
    exchange->replies_due = tell_children(exchange, PROBE);
}

static void add_to_wave(struct packet *wave, const struct packet *reply) {
    wave->sent += reply->sent;
    wave->received += reply->received;
    if (reply->earliest < wave->earliest ||
        (reply->earliest == wave->earliest && reply->earliest_worker < wave->earliest_worker)) {
        wave->earliest = reply->earliest;
        wave->earliest_worker = reply->earliest_worker;
    }
}

static void open_packet(struct exchange *exchange, struct replay *replay, const struct packet *packet,
                        size_t size) {
    if (packet->type == NOTES) {
        exchange->received++;
        exchange->last_activity = 0;
        for (size_t i = 0; i < (size - sizeof *packet) / sizeof(struct note); i++)
            tare_send_note(replay, (const struct note *)(packet + 1) + i);
    } else if (packet->type == PROBE) {
        start_wave(exchange);
    } else if (packet->type == REPLY) {
        add_to_wave(&exchange->wave, packet);
        exchange->replies_due--;
    } else if (packet->type == GIVE_UP) {
        exchange->verdict = GIVE_UP_EARLIEST;
    } else {
        tell_children(exchange, END);
        exchange->verdict = DONE;
    }
}

static gboolean send_outbox(void *worker, void *outbox, void *context) {
    struct exchange *exchange = context;
    exchange->sent++;
    exchange->team->send(GPOINTER_TO_UINT(worker), TARE_TAG_REPLAY, g_byte_array_free_to_bytes(outbox));
    return true;
}

void tare_exchange_progress(struct exchange *exchange, struct replay *replay) {
    if (exchange->team->size == 1)
        return;
    for (GBytes *bytes = NULL;; g_bytes_unref(bytes)) {
        if (g_hash_table_size(exchange->outboxes))
            g_hash_table_foreach_remove(exchange->outboxes, send_outbox, exchange);
        if (exchange->verdict == DONE || !(bytes = exchange->team->receive(TARE_NONE, TARE_TAG_REPLAY)))
            return;
        open_packet(exchange, replay, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    }
}

// On worker 0, at the end of a wave.
static void judge(struct exchange *exchange) {
    const struct packet wave = exchange->wave, last = exchange->last_wave;
    exchange->last_wave = wave;
    if (wave.sent != wave.received || last.type != REPLY || wave.sent != last.sent ||
        wave.received != last.received) {
        exchange->last_activity = wave.sent == wave.received ? exchange->last_activity : 0;
        return;
    }
    exchange->last_wave.type = NOTES;
    if (wave.earliest == UINT64_MAX) {
        tell_children(exchange, END);
        exchange->verdict = DONE;
    } else {
        exchange->sent++;
        if (wave.earliest_worker)
            send_packet(exchange, wave.earliest_worker, (struct packet){.type = GIVE_UP});
        else
            exchange->verdict = GIVE_UP_EARLIEST;
    }
}

enum verdict tare_exchange_idle(struct exchange *exchange, uint64_t earliest) {
    const struct tare_team *team = exchange->team;
    if (team->size == 1)
        return earliest == UINT64_MAX ? DONE : GIVE_UP_EARLIEST;
    if (exchange->verdict == GIVE_UP_EARLIEST) {
        exchange->received++;
        exchange->verdict = GO_ON;
        return GIVE_UP_EARLIEST;
    }
    if (exchange->verdict == DONE)
        return DONE;
    const int64_t now = g_get_monotonic_time();
    exchange->last_activity = exchange->last_activity ? exchange->last_activity : now;
    const bool quiet = now - exchange->last_activity > QUIET_MICROSECONDS;
    if (team->rank == 0 && !exchange->in_wave && quiet)
        start_wave(exchange);
    if (exchange->in_wave && exchange->replies_due == 0) {
        exchange->in_wave = false;
        add_to_wave(&exchange->wave,
                    &(struct packet){REPLY, exchange->sent, exchange->received, earliest, team->rank});
        if (team->rank)
            send_packet(exchange, (team->rank - 1) / FAN, exchange->wave);
        else
            judge(exchange);
    }
    if (quiet)
        sched_yield();
    return GO_ON;
}
