#include "check/check.h"
#include "common/text.h"
#include "trace/otf2/reader.h"

enum { SHOWN_FLAWS = 20 };

// An image of OpenCoarrays that stops tells all the others so with this tag, and they need not listen.
enum { COARRAY_SYNC_TAG = 424242 };

struct checker {
    struct tare_archive archive;
    uint64_t flaws;
    GHashTable *opened, *used; // files, by rank and handle
    int64_t stop_notices;      // sent less received
};

struct location_state {
    struct checker *checker;
    uint32_t index;
    uint32_t open_collectives;
    OTF2_CollectiveOp enclosure; // that is yet to end, for a communicator that was made or freed; or 0
    struct tare_operation begun; // of I/O, until it is issued
    uint64_t start, stop;
};

static void note_flaw(void *context, const char *flaw) {
    if (((struct checker *)context)->flaws++ < SHOWN_FLAWS)
        print_paragraph("  - ", flaw);
}

#define FLAW_AT(archive, location, format, ...)                                                              \
    tare_archive_flaw(archive, "rank %u, thread %u: " format, (location)->rank, (location)->thread,          \
                      __VA_ARGS__)
#define FLAW(location, ...)                                                                                  \
    FLAW_AT(&((struct location_state *)(location)->data)->checker->archive, location, __VA_ARGS__)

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

static void check_enclosed(struct tare_replay_location *location) {
    struct location_state *state = location->data;
    if (state->enclosure)
        FLAW(location, "%s", "a communicator is made or freed outside a collective of that kind");
    state->enclosure = 0;
}

// The further rules in libotf2's headers.
static void check_rules(struct tare_replay_location *location, const struct tare_operation *operation) {
    struct location_state *state = location->data;
    const struct checker *checker = state->checker;
    const uint8_t kind = operation->kind;
    const bool has_lifetime = operation->scope != TARE_NONE &&
                              tare_scope(&checker->archive.definitions, operation->scope)->has_lifetime;
    if (kind >= TARE_COMMUNICATOR_CREATE && kind <= TARE_WINDOW_DESTROY && !has_lifetime)
        FLAW(location, "%s", "a communicator or window is made or freed, but lacks CREATE_DESTROY_EVENTS");
    // Only the making may be part of a collective that does not block.
    if (operation->detail == state->enclosure &&
        (kind == TARE_COLLECTIVE_END ||
         (kind == TARE_COLLECTIVE_COMPLETE && operation->detail == OTF2_COLLECTIVE_OP_CREATE_HANDLE)))
        state->enclosure = 0;
    if (kind == TARE_COLLECTIVE_BEGIN || kind == TARE_COLLECTIVE_END)
        check_enclosed(location);
    if (kind == TARE_COMMUNICATOR_CREATE || kind == TARE_COMMUNICATOR_DESTROY)
        state->enclosure = kind == TARE_COMMUNICATOR_CREATE ? OTF2_COLLECTIVE_OP_CREATE_HANDLE
                                                            : OTF2_COLLECTIVE_OP_DESTROY_HANDLE;
    if (kind < TARE_FILE_OPEN || kind > TARE_IO_ISSUED)
        return;
    if (kind == TARE_IO_COMPLETE && state->begun.id == operation->id &&
        state->begun.tag & OTF2_IO_OPERATION_FLAG_NON_BLOCKING)
        FLAW(location, "%s", "an I/O operation that does not block completes, but was not issued");
    state->begun = kind == TARE_IO_BEGIN ? *operation : (struct tare_operation){0};
    if (has_lifetime)
        g_hash_table_add(kind == TARE_FILE_OPEN ? checker->opened : checker->used,
                         tare_pair(location->rank, operation->scope));
}

static void check_operation(struct tare_replay_location *location, const struct tare_operation *operation) {
    struct location_state *state = location->data;
    const bool has_peer = operation->kind == TARE_SEND || operation->kind == TARE_ISEND ||
                          operation->kind == TARE_RECV || operation->kind == TARE_IRECV ||
                          (operation->kind >= TARE_PUT && operation->kind <= TARE_ATOMIC);
    if (has_peer &&
        tare_rank_of_peer(&state->checker->archive.definitions, location->rank, operation) == TARE_NONE)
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
    if (state->checker->archive.has_rules)
        check_rules(location, operation);
}

static void check_event(struct tare_replay_location *location, const struct tare_event *event) {
    struct location_state *state = location->data;
    if (event->kind == TARE_EVENT_OPERATION)
        check_operation(location, &event->operation);
    else if (event->kind == TARE_EVENT_START)
        state->start = event->raw_time;
    else if (event->kind == TARE_EVENT_STOP)
        state->stop = event->raw_time;
}

static uint64_t check_meeting(struct tare_replay_location *location, const struct tare_sync *meeting) {
    for (const struct tare_dependency *need = meeting->dependencies;
         need < meeting->dependencies + meeting->count; need++)
        if (need->binding && need->kind == TARE_ON_MESSAGE && need->partner.raw > meeting->raw)
            FLAW(location, "a message from rank %u is received before it is sent", need->partner.rank);
    return meeting->raw;
}

// Score-P may give the length of its clock's span without the last tick.
static void check_times(const struct tare_archive *archive, const struct location_state *state) {
    const struct tare_archive_location *location = tare_archive_location(archive, state->index);
    const struct tare_program_span *program = &archive->spans[location->rank];
    if (state->stop &&
        (state->start < archive->origin || state->stop - archive->origin > archive->length + 1))
        FLAW_AT(archive, location, "%s", "it has events outside the span that the archive's clock defines");
    if (location->thread == 0 && (program->begins != program->ends || program->begins > 1))
        FLAW_AT(archive, location, "its program begins %u times and ends %u times", program->begins,
                program->ends);
    else if (archive->has_rules && program->begins && program->ends && state->stop && !location->is_device &&
             (state->start < program->begin || state->stop > program->end))
        FLAW_AT(archive, location, "%s", "it has events before its program begins, or after that ends");
}

static void check_file(void *pair, G_GNUC_UNUSED void *value, void *context) {
    const struct checker *checker = context;
    if (checker->archive.claims_complete && !g_hash_table_contains(checker->opened, pair))
        tare_archive_flaw(&checker->archive, "rank %zu uses the file %s, but has no active handle of it",
                          (size_t)pair >> 32,
                          tare_scope(&checker->archive.definitions, GPOINTER_TO_UINT(pair))->name);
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
    g_autoptr(GHashTable) opened = tare_pair_table_new(NULL), used = tare_pair_table_new(NULL);
    struct checker checker = {.opened = opened, .used = used};
    uint64_t events = 0;
    g_autoptr(GError) error = NULL;
    struct tare_replay_totals totals = {0};
    if (tare_archive_open(&checker.archive, anchor, note_flaw, &checker, &error)) {
        static const struct tare_replay_client client = {open_location, check_event, check_meeting,
                                                         check_enclosed, .misnested = note_misnesting};
        g_autofree struct location_state *states =
            g_new(struct location_state, checker.archive.locations->len);
        for (uint32_t i = 0; i < checker.archive.locations->len; i++)
            states[i] = (struct location_state){.checker = &checker, .index = i};
        totals = tare_replay_archive(&checker.archive, TARE_ALONE, &client, states, sizeof *states);
        for (uint32_t i = 0; i < checker.archive.locations->len; i++) {
            check_times(&checker.archive, &states[i]);
            events += tare_archive_location(&checker.archive, i)->event_count;
        }
        g_hash_table_foreach(used, check_file, &checker);
        check_partners(&checker, &totals);
    }
    if (error || checker.archive.damage)
        note_flaw(&checker, (error ? error : checker.archive.damage)->message);
    if (checker.flaws)
        print_paragraph("", "%s is not valid: %s %s", anchor, format_count(checker.flaws),
                        checker.flaws == 1 ? "flaw" : "flaws");
    else
        puts(format("%s is valid: %s events on %u %s, %s messages matched", anchor, format_count(events),
                    checker.archive.locations->len,
                    checker.archive.locations->len == 1 ? "location" : "locations",
                    format_count(totals.messages)));
    tare_archive_close(&checker.archive);
    return checker.flaws == 0;
}
