// Carries notes between workers, and finds out when none of them can go on. For that, idle workers count
// their notes up a tree, and the sums come back down. If two waves in a row find the same count sent and
// received, none is in flight.
#include "trace/replay/state.h"

#include <sched.h>

enum { FAN = 8, QUIET_MICROSECONDS = 100 };

static uint32_t count_children(const struct tare_team *team) {
    const uint64_t first = (uint64_t)team->rank * FAN + 1;
    return first < team->size ? (uint32_t)MIN(FAN, team->size - first) : 0;
}

static struct wave add_waves(struct wave one, struct wave other) {
    const struct wave first =
        other.order < one.order || (other.order == one.order && other.worker < one.worker) ? other : one;
    return (struct wave){one.sent + other.sent, one.received + other.received, first.order, first.worker};
}

// All workers come to the same conclusion.
static void end_wave(struct replay *replay, struct wave wave) {
    const struct tare_team *team = replay->team;
    for (uint32_t i = 1; i <= count_children(team); i++)
        tare_send_note(replay, &(struct note){WAVE_DOWN, team->rank * FAN + i, .wave = wave});
    const bool is_stuck = wave.sent == wave.received && wave.sent == replay->last_wave.sent &&
                          wave.received == replay->last_wave.received;
    replay->last_wave = is_stuck ? (struct wave){0} : wave;
    replay->reports = 0;
    replay->is_done = is_stuck && wave.order == UINT64_MAX;
    if (is_stuck && !replay->is_done && wave.worker == team->rank)
        tare_give_up(replay->lowest);
}

void tare_send_note(struct replay *replay, const struct note *note) {
    const uint32_t worker = note->rank % replay->team->size;
    if (worker != replay->team->rank) {
        GByteArray *outbox = g_hash_table_lookup(replay->outboxes, GUINT_TO_POINTER(worker));
        if (!outbox)
            g_hash_table_insert(replay->outboxes, GUINT_TO_POINTER(worker),
                                outbox = g_byte_array_sized_new(512));
        g_byte_array_append(outbox, (const guint8 *)note, sizeof *note);
        replay->own.sent += note->type < WAVE_UP;
    } else if (note->type == STAMP) {
        tare_channel_join(replay, note);
    } else if (note->type == QUERY) {
        tare_take_query(replay, note);
    } else if (note->type == ANSWER) {
        tare_take_answer(replay, note);
    } else if (note->type == WAVE_UP) {
        replay->children = replay->reports++ ? add_waves(replay->children, note->wave) : note->wave;
    } else if (note->type == WAVE_DOWN) {
        end_wave(replay, note->wave);
    } else {
        tare_pass_collective(replay, note);
    }
}

static gboolean send_outbox(void *worker, void *outbox, void *replay) {
    ((struct replay *)replay)
        ->team->send(GPOINTER_TO_UINT(worker), TARE_TAG_REPLAY, g_byte_array_free_to_bytes(outbox));
    return true;
}

// False if nothing has come.
static bool receive_notes(struct replay *replay) {
    g_autoptr(GBytes) bytes = replay->team->receive(TARE_NONE, TARE_TAG_REPLAY);
    size_t size = 0;
    for (const struct note *note = bytes ? g_bytes_get_data(bytes, &size) : NULL; size;
         size -= sizeof *note) {
        replay->own.received += note->type < WAVE_UP;
        replay->last_arrival = note->type < WAVE_UP ? 0 : replay->last_arrival;
        tare_send_note(replay, note++);
    }
    return bytes;
}

static void idle(struct replay *replay) {
    const struct tare_team *team = replay->team;
    const int64_t now = g_get_monotonic_time();
    replay->last_arrival = replay->last_arrival ? replay->last_arrival : now;
    if (team->size > 1 && now - replay->last_arrival < QUIET_MICROSECONDS)
        return;
    if (replay->reports != count_children(team)) {
        sched_yield();
        return;
    }
    struct wave wave = {replay->own.sent, replay->own.received, tare_lowest_order(replay), team->rank};
    if (replay->reports++)
        wave = add_waves(wave, replay->children);
    tare_send_note(replay, &(struct note){team->rank ? WAVE_UP : WAVE_DOWN,
                                          team->rank ? (team->rank - 1) / FAN : 0, .wave = wave});
}

void tare_exchange(struct replay *replay) {
    if (!replay->runnable_count)
        idle(replay);
    do {
        if (g_hash_table_size(replay->outboxes))
            g_hash_table_foreach_remove(replay->outboxes, send_outbox, replay);
    } while (replay->team->size > 1 && !replay->is_done && receive_notes(replay));
}
