// tare check: validates an archive's definitions, the nesting and order of its events, and its messages.
#include "common/summary.h"
#include "trace/finish/finish.h"
#include "trace/otf2/reader.h"

#define FLAW(location, ...) TARE_FLAW_AT(&archive, location, __VA_ARGS__)

enum { SHOWN_FLAWS = 20 };

// An image of OpenCoarrays that stops tells all the others so with this tag, and they need not listen.
enum { COARRAY_SYNC_TAG = 424242 };

static struct tare_archive archive;
static uint64_t flaws;
static GHashTable *opened_files, *used_files; // by rank and handle
static int64_t stop_notices;                  // sent less received

struct location_state {
    uint32_t index, open_collectives;
    OTF2_CollectiveOp enclosure; // that is yet to end, for a communicator that was made or freed; or 0
    struct tare_operation begun; // of I/O, until it is issued
    uint64_t start, stop;
};

static void note_flaw(G_GNUC_UNUSED void *context, const char *flaw) {
    if (flaws++ < SHOWN_FLAWS)
        print_paragraph("  - ", "%s", flaw);
}

static struct tare_stream *open_location(struct tare_replay_location *location) {
    return tare_archive_stream(&archive, ((const struct location_state *)location->data)->index);
}

static void note_misnesting(struct tare_replay_location *location, uint32_t left, uint32_t open) {
    const char *name = tare_region(&archive.definitions, left == TARE_NONE ? open : left)->name;
    if (left == TARE_NONE)
        FLAW(location, "%s is never left", name);
    else if (open == TARE_NONE)
        FLAW(location, "%s is left, but no region is open", name);
    else
        FLAW(location, "%s is left while %s is open", name, tare_region(&archive.definitions, open)->name);
}

static void check_enclosed(struct tare_replay_location *location) {
    struct location_state *state = location->data;
    if (state->enclosure)
        FLAW(location, "a communicator is made or freed outside a collective of that kind");
    state->enclosure = 0;
}

// The further rules in libotf2's headers.
static void check_rules(struct tare_replay_location *location, const struct tare_operation *operation) {
    struct location_state *state = location->data;
    const uint8_t kind = operation->kind;
    const bool has_lifetime =
        operation->scope != TARE_NONE && tare_scope(&archive.definitions, operation->scope)->has_lifetime;
    if (kind >= TARE_COMMUNICATOR_CREATE && kind <= TARE_WINDOW_DESTROY && !has_lifetime)
        FLAW(location, "a communicator or window is made or freed, but lacks CREATE_DESTROY_EVENTS");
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
        FLAW(location, "an I/O operation that does not block completes, but was not issued");
    state->begun = kind == TARE_IO_BEGIN ? *operation : (struct tare_operation){0};
    if (has_lifetime)
        g_hash_table_add(kind == TARE_FILE_OPEN ? opened_files : used_files,
                         tare_pair(location->rank, operation->scope));
}

static void check_operation(struct tare_replay_location *location, const struct tare_operation *operation) {
    struct location_state *state = location->data;
    const uint8_t kind = operation->kind;
    const bool is_message =
        kind == TARE_SEND || kind == TARE_ISEND || kind == TARE_RECV || kind == TARE_IRECV;
    if ((is_message || (kind >= TARE_PUT && kind <= TARE_ATOMIC)) &&
        tare_rank_of_peer(&archive.definitions, location->rank, operation) == TARE_NONE)
        FLAW(location, "a transfer names rank %u, which its communicator does not have", operation->peer);
    if (is_message && operation->tag == COARRAY_SYNC_TAG)
        stop_notices += kind <= TARE_ISEND ? 1 : -1;
    state->open_collectives += kind == TARE_COLLECTIVE_BEGIN || kind == TARE_WINDOW_COLLECTIVE_BEGIN;
    if ((kind == TARE_COLLECTIVE_END || kind == TARE_WINDOW_COLLECTIVE_END) &&
        state->open_collectives-- == 0) {
        FLAW(location, "a collective ends that did not begin");
        state->open_collectives = 0;
    }
    if (archive.has_rules && !is_message)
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

static uint64_t check_sync(struct tare_replay_location *location, const struct tare_sync *sync) {
    for (const struct tare_dependency *on = sync->dependencies; on < sync->dependencies + sync->count; on++)
        if (on->binding && on->kind == TARE_ON_MESSAGE && on->partner.raw > sync->raw)
            FLAW(location, "a message from rank %u is received before it is sent", on->partner.rank);
    return sync->raw;
}

// Score-P may give the length of its clock's span without the last tick.
static void check_times(const struct tare_archive_location *location, const struct location_state *state) {
    const struct tare_archive_rank *rank = &archive.ranks[location->rank];
    if (state->stop && (state->start < archive.origin || state->stop - archive.origin > archive.length + 1))
        FLAW(location, "it has events outside the span that the archive's clock defines");
    if (location->thread == 0 && (rank->begins != rank->ends || rank->begins > 1))
        FLAW(location, "its program begins %u times and ends %u times", rank->begins, rank->ends);
    else if (archive.has_rules && rank->begins && rank->ends && state->stop && !location->is_device &&
             (state->start < rank->begin || state->stop > rank->end))
        FLAW(location, "it has events before its program begins, or after that ends");
}

static void check_file(void *pair, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *context) {
    if (archive.claims_complete && !g_hash_table_contains(opened_files, pair))
        tare_archive_flaw(&archive, "rank %zu uses the file %s, but has no active handle of it",
                          (size_t)pair >> 32, tare_scope(&archive.definitions, GPOINTER_TO_UINT(pair))->name);
}

static void check_unmatched(const char *what, uint64_t count) {
    if (count && !archive.claims_complete)
        print_paragraph("", "%s: %s. The trace says that it is not complete.", what, format_count(count));
    else if (count)
        tare_archive_flaw(&archive, "%s: %s", what, format_count(count));
}

// Returns what there is to say of a valid archive.
static const char *check_events(void) {
    static const struct tare_replay_client client = {open_location, check_event, check_sync, check_enclosed,
                                                     .misnested = note_misnesting};
    const uint32_t count = archive.locations->len;
    struct location_state *states = g_new0(struct location_state, count);
    for (uint32_t i = 0; i < count; i++)
        states[i].index = i;
    opened_files = tare_pair_table_new(NULL);
    used_files = tare_pair_table_new(NULL);
    const struct tare_replay_totals totals =
        tare_replay_archive(&archive, TARE_ALONE, &client, states, sizeof *states);
    uint64_t events = 0;
    for (uint32_t i = 0; i < count; i++) {
        check_times(tare_archive_location(&archive, i), &states[i]);
        events += tare_archive_location(&archive, i)->event_count;
    }
    g_hash_table_foreach(used_files, check_file, NULL);
    const uint64_t notices = MIN((uint64_t)MAX(stop_notices, 0), totals.unmatched_sends);
    if (notices)
        printf("Stop notices that OpenCoarrays left unreceived: %s\n", format_count(notices));
    check_unmatched("Sends without a receive", totals.unmatched_sends - notices);
    check_unmatched("Receives without a send", totals.unmatched_receives);
    check_unmatched("Collectives, locks or joins without their partners", totals.other_unmatched);
    return format("%s events on %u location%s, %s messages matched", format_count(events), count,
                  count == 1 ? "" : "s", format_count(totals.messages));
}

static enum status check_archive(const char *anchor) {
    const char *contents =
        tare_archive_open(&archive, anchor, note_flaw, NULL, &failure) ? check_events() : NULL;
    if (!contents || archive.damage)
        note_flaw(NULL, (contents ? archive.damage : failure)->message);
    if (flaws)
        print_paragraph("", "%s is not valid: %s flaw%s", anchor, format_count(flaws), flaws == 1 ? "" : "s");
    else
        printf("%s is valid: %s\n", anchor, contents);
    return flaws ? CHECK_FAILED : SUCCEEDED;
}

static enum status check(char **operands) {
    Run run = {0};
    MUST(look_for_finished_run(operands[0], &run, &failure));
    if (!run.directory)
        return check_archive(run.anchor);
    MUST(tare_run_is_finished(run.directory) || tare_finish(run.directory, &failure));
    Summary *summary = new_summary(run, NULL);
    if (!read_summary(summary, false, &failure)) {
        MUST(!g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOMEM)); // which is no flaw of the run
        print_paragraph("", "%s", failure->message);
        return CHECK_FAILED;
    }
    if (!summary->run->is_complete)
        print_paragraph("", "The run is incomplete: the program died.");
    if (run.anchor)
        return check_archive(run.anchor);
    const bool needs_none = summary->run->mode == TARE_MODE_PROFILE;
    print_paragraph(
        "", needs_none ? "%s has a valid profile, and no trace by choice" : "%s has lost its traces.otf2",
        run.directory);
    return needs_none ? SUCCEEDED : CHECK_FAILED;
}

COMMAND(check, check, "[RUN]", "Validate a trace: definitions, nesting, order and matched messages",
        "  tare check\n  tare check scorep-app/traces.otf2\n");
