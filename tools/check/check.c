#include "check/check.h"
#include "common/text.h"
#include "trace/otf2/reader.h"
#include "trace/replay/replay.h"

enum { SHOWN_FLAWS = 20 };

// An image of OpenCoarrays that stops tells all the others so with this tag, and they need not listen.
enum { COARRAY_SYNC_TAG = 424242 };

struct checker {
    struct tare_archive archive;
    uint64_t flaws, events;
    int64_t stop_notices; // sent less received
};

struct location_state {
    struct checker *checker;
    uint32_t index;
    uint32_t open_collectives;
};

static void note_flaw(void *context, const char *flaw) {
    if (((struct checker *)context)->flaws++ < SHOWN_FLAWS)
        print_paragraph("  - ", flaw);
}

#define FLAW(location, format, ...)                                                                          \
    tare_archive_flaw(&((struct location_state *)(location)->data)->checker->archive,                        \
                      "rank %u, thread %u: " format, (location)->rank, (location)->thread, __VA_ARGS__)

static struct tare_stream *open_location(struct tare_replay_location *location) {
    struct location_state *state = location->data;
    return tare_archive_stream(&state->checker->archive, state->index);
}

static const char *name_of(const struct location_state *state, uint32_t region) {
    return tare_region(&state->checker->archive.definitions, region)->name;
}

static void note_misnesting(struct tare_replay_location *location, uint32_t left, uint32_t open) {
    const struct location_state *state = location->data;
    if (left == TARE_NONE)
        FLAW(location, "%s is never left", name_of(state, open));
    else if (open == TARE_NONE)
        FLAW(location, "%s is left, but no region is open", name_of(state, left));
    else
        FLAW(location, "%s is left while %s is open", name_of(state, left), name_of(state, open));
}

static void check_operation(struct tare_replay_location *location, const struct tare_operation *operation) {
    struct location_state *state = location->data;
    const bool has_peer = operation->kind == TARE_SEND || operation->kind == TARE_ISEND ||
                          operation->kind == TARE_RECV || operation->kind == TARE_IRECV ||
                          (operation->kind >= TARE_PUT && operation->kind <= TARE_ATOMIC);
    if (has_peer && tare_replay_peer(location, operation) == TARE_NONE)
        FLAW(location, "a transfer names rank %u, which its communicator does not have", operation->peer);
    if (has_peer && operation->kind < TARE_PUT && operation->tag == COARRAY_SYNC_TAG)
        state->checker->stop_notices += operation->kind <= TARE_ISEND ? 1 : -1;
    if (operation->kind == TARE_COLLECTIVE_BEGIN || operation->kind == TARE_WINDOW_COLLECTIVE_BEGIN)
        state->open_collectives++;
    if ((operation->kind == TARE_COLLECTIVE_END || operation->kind == TARE_WINDOW_COLLECTIVE_END) &&
        state->open_collectives-- == 0) {
        FLAW(location, "%s", "a collective ends that did not begin");
        state->open_collectives = 0;
    }
}

static void check_event(struct tare_replay_location *location, const struct tare_event *event) {
    struct location_state *state = location->data;
    const struct tare_archive *archive = &state->checker->archive;
    if (event->kind == TARE_EVENT_OPERATION)
        check_operation(location, &event->operation);
    else if ((event->kind == TARE_EVENT_START || event->kind == TARE_EVENT_STOP) &&
             event->raw_time - archive->origin > archive->length)
        FLAW(location, "%s", "it has events outside the span that the archive's clock defines");
}

static uint64_t check_meeting(struct tare_replay_location *location, const struct tare_sync *meeting) {
    for (const struct tare_dependency *need = meeting->dependencies;
         need < meeting->dependencies + meeting->count; need++)
        if (need->binding && need->kind == TARE_ON_MESSAGE && need->partner.raw > meeting->raw)
            FLAW(location, "a message from rank %u is received before it is sent", need->partner.rank);
    return meeting->raw;
}

static void close_location(struct tare_replay_location *location) {
    struct location_state *state = location->data;
    state->checker->events += tare_archive_location(&state->checker->archive, state->index)->event_count;
}

static void check_partners(struct checker *checker, const struct tare_replay_totals *totals) {
    const uint64_t notices = MIN((uint64_t)MAX(checker->stop_notices, 0), totals->unmatched_sends);
    if (notices)
        puts(format("Stop notices that OpenCoarrays left unreceived: %s", format_count(notices)));
    const struct {
        uint64_t count;
        const char *what;
    } unmatched[] = {{totals->unmatched_sends - notices, "Sends without a receive"},
                     {totals->unmatched_receives, "Receives without a send"},
                     {totals->other_unmatched, "Collectives, locks or joins without their partners"}};
    for (size_t i = 0; i < G_N_ELEMENTS(unmatched); i++) {
        const char *sentence = format("%s: %s", unmatched[i].what, format_count(unmatched[i].count));
        if (unmatched[i].count && !checker->archive.claims_complete)
            print_paragraph("", "%s. The trace says that it is not complete.", sentence);
        else if (unmatched[i].count)
            note_flaw(checker, sentence);
    }
}

bool check_archive(const char *anchor) {
    struct checker checker = {0};
    g_autoptr(GError) error = NULL;
    struct tare_replay_totals totals = {0};
    if (tare_archive_open(&checker.archive, anchor, note_flaw, &checker, &error)) {
        static const struct tare_replay_client client = {.open = open_location,
                                                         .event = check_event,
                                                         .sync = check_meeting,
                                                         .close = close_location,
                                                         .misnested = note_misnesting};
        g_autofree struct location_state *states =
            g_new(struct location_state, checker.archive.locations->len);
        for (uint32_t i = 0; i < checker.archive.locations->len; i++)
            states[i] = (struct location_state){.checker = &checker, .index = i};
        totals = tare_replay_archive(&checker.archive, TARE_ALONE, &client, states, sizeof *states);
        check_partners(&checker, &totals);
    }
    if (error || checker.archive.damage)
        note_flaw(&checker, (error ? error : checker.archive.damage)->message);
    if (checker.flaws)
        print_paragraph("", "%s is not valid: %s %s", anchor, format_count(checker.flaws),
                        checker.flaws == 1 ? "flaw" : "flaws");
    else
        puts(format("%s is valid: %s events on %u %s, %s messages matched", anchor,
                    format_count(checker.events), checker.archive.locations->len,
                    checker.archive.locations->len == 1 ? "location" : "locations",
                    format_count(totals.messages)));
    tare_archive_close(&checker.archive);
    return checker.flaws == 0;
}
