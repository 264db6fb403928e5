#include "common/cut.h"

enum { MOST_HELD = 1 << 16 };

struct held_event {
    struct tare_event event;
    uint64_t message, counters[TARE_MAX_COUNTERS];
};

struct walk {
    Cut *cut;
    struct tare_follower follower;
    event_sink *sink;
    void *context;
    bool started, inside, paused, done;
    uint64_t start, time, counters[TARE_MAX_COUNTERS];
    GArray *teams, *forks; // stacks of whether each was kept
    // The begin of a collective, or a fork, with what followed. Only a later record names its scope.
    GArray *held;
    GHashTable *counted;                 // regions that were no longer timed at the start
    GHashTable *lost_requests, *lost_io; // open ones whose first record was dropped
};

static void push(GArray *stack, uint32_t value) {
    g_array_append_val(stack, value);
}

static uint32_t top(const GArray *stack, uint32_t if_empty) {
    return stack->len ? g_array_index(stack, uint32_t, stack->len - 1) : if_empty;
}

static uint32_t pop(GArray *stack, uint32_t if_empty) {
    const uint32_t value = top(stack, if_empty);
    stack->len -= stack->len > 0;
    return value;
}

static void hold(struct walk *walk, const struct tare_event *event, uint64_t message) {
    struct held_event held = {*event, message, {0}};
    memcpy(held.counters, walk->counters, sizeof held.counters);
    g_array_append_val(walk->held, held);
}

static void release(struct walk *walk, bool keeps_first) {
    for (uint32_t i = 0; i < walk->held->len; i++) {
        struct held_event *held = &g_array_index(walk->held, struct held_event, i);
        held->event.counters = held->counters;
        if (i == 0 && held->event.operation.kind == TARE_FORK)
            push(walk->forks, keeps_first && walk->inside);
        if (walk->inside && (i || keeps_first))
            walk->sink(walk->context, &held->event, held->message);
    }
    walk->held->len = 0;
}

static void emit(struct walk *walk, const struct tare_event *event, uint64_t message) {
    if (walk->held->len == MOST_HELD)
        release(walk, true);
    if (walk->inside && walk->held->len)
        hold(walk, event, message);
    else if (walk->inside)
        walk->sink(walk->context, event, message);
}

// Added events are a tick apart, since some readers reorder those with equal times.
static void add(struct walk *walk, struct tare_event event) {
    event.time = event.raw_time = walk->time++;
    event.counters = walk->counters;
    walk->sink(walk->context, &event, 0);
}

// `depth` regions are open.
static void begin_cut(struct walk *walk, uint32_t depth) {
    walk->inside = true;
    if (!walk->started)
        return;
    const uint64_t count = 3 + depth + g_hash_table_size(walk->counted);
    walk->time = walk->cut->from - MIN(count, walk->cut->from - walk->start);
    add(walk, (struct tare_event){.kind = TARE_EVENT_START});
    GHashTableIter regions;
    g_hash_table_iter_init(&regions, walk->counted);
    for (void *region; g_hash_table_iter_next(&regions, &region, NULL);)
        add(walk, (struct tare_event){.kind = TARE_EVENT_COUNTED, .region = GPOINTER_TO_UINT(region)});
    for (uint32_t i = 1; i <= depth; i++)
        add(walk, (struct tare_event){.kind = walk->follower.stack[i].is_untimed ? TARE_EVENT_BRACKET
                                                                                 : TARE_EVENT_ENTER,
                                      .region = walk->follower.stack[i].region});
    if (walk->paused)
        add(walk, (struct tare_event){.kind = TARE_EVENT_PAUSE});
    if (walk->held->len)
        g_array_index(walk->held, struct held_event, 0).event.time = walk->time;
}

static void end_cut(struct walk *walk, uint64_t time, uint32_t depth) {
    release(walk, false);
    walk->time = time + (depth || walk->forks->len);
    while (walk->forks->len)
        if (pop(walk->forks, false))
            add(walk,
                (struct tare_event){
                    .kind = TARE_EVENT_OPERATION,
                    .operation = {.kind = TARE_JOIN, .detail = OTF2_PARADIGM_OPENMP, .scope = TARE_NONE}});
    while (depth)
        add(walk,
            (struct tare_event){.kind = TARE_EVENT_LEAVE, .region = walk->follower.stack[depth--].region});
    add(walk, (struct tare_event){.kind = TARE_EVENT_STOP});
}

static bool note_request(GHashTable *lost, const struct tare_operation *operation, bool kept) {
    if (kept)
        g_hash_table_remove(lost, (void *)operation->id);
    else
        g_hash_table_add(lost, (void *)operation->id);
    return kept;
}

static bool keeps_tasks(const struct walk *walk) {
    return top(walk->teams, !walk->cut->selection->has_window);
}

// The records of one request, team or collective stay or go together.
static bool stays(struct walk *walk, struct tare_operation *operation, bool kept) {
    switch (operation->kind) {
    case TARE_ISEND:
    case TARE_IRECV_REQUEST:
    case TARE_COLLECTIVE_REQUEST:
        return note_request(walk->lost_requests, operation, kept);
    case TARE_IO_BEGIN:
        return note_request(walk->lost_io, operation, kept);
    case TARE_IO_ISSUED:
        return !g_hash_table_contains(walk->lost_io, (void *)operation->id) && kept;
    case TARE_IO_COMPLETE:
        return !g_hash_table_remove(walk->lost_io, (void *)operation->id) && kept;
    case TARE_ISEND_COMPLETE:
    case TARE_CANCELLED:
    case TARE_COLLECTIVE_COMPLETE:
        return !g_hash_table_remove(walk->lost_requests, (void *)operation->id) && kept;
    case TARE_IRECV: {
        const bool was_posted = !g_hash_table_remove(walk->lost_requests, (void *)operation->id);
        if (!was_posted || !kept)
            operation->kind = was_posted ? TARE_CANCELLED : TARE_RECV;
        return was_posted || kept;
    }
    case TARE_TEAM_BEGIN:
        push(walk->teams, kept);
        G_GNUC_FALLTHROUGH;
    case TARE_COLLECTIVE_END:
    case TARE_WINDOW_COLLECTIVE_END:
        release(walk, kept);
        return kept;
    case TARE_TEAM_END:
        return pop(walk->teams, kept);
    case TARE_JOIN:
        release(walk, true);
        return pop(walk->forks, kept);
    case TARE_TASK_CREATE:
    case TARE_TASK_SWITCH:
    case TARE_TASK_COMPLETE:
        return keeps_tasks(walk);
    default:
        return kept;
    }
}

static void take_operation(struct walk *walk, struct tare_event event) {
    struct tare_operation *operation = &event.operation;
    if (operation->kind == TARE_COLLECTIVE_BEGIN || operation->kind == TARE_WINDOW_COLLECTIVE_BEGIN ||
        operation->kind == TARE_FORK) {
        release(walk, true);
        hold(walk, &event, 0);
        return;
    }
    uint64_t message = 0;
    const bool kept = has_partners(&walk->cut->partners, operation, &message) && walk->inside;
    if (stays(walk, operation, kept))
        emit(walk, &event, kept ? message : 0);
}

static void take_event(void *context, const struct tare_event *event) {
    struct walk *walk = context;
    const uint32_t depth = (uint32_t)(tare_top_before(&walk->follower, event) - walk->follower.stack);
    if (!walk->inside && event->time >= walk->cut->from)
        begin_cut(walk, depth);
    if (event->kind == TARE_EVENT_STOP || event->time > walk->cut->to) {
        if (walk->inside && walk->started && !walk->done)
            end_cut(walk, MIN(event->time, walk->cut->to), depth);
        walk->done = true;
        return;
    }
    if (walk->follower.is_switching && walk->cut->is_for_otf2 && keeps_tasks(walk))
        return;
    memcpy(walk->counters, event->counters, walk->cut->archive.definitions.counters->len * sizeof(uint64_t));
    switch (event->kind) {
    case TARE_EVENT_START:
        walk->started = true;
        walk->start = event->time;
        break;
    case TARE_EVENT_COUNTED:
        g_hash_table_add(walk->counted, GUINT_TO_POINTER(event->region));
        break;
    case TARE_EVENT_TIMED_AGAIN:
        g_hash_table_remove(walk->counted, GUINT_TO_POINTER(event->region));
        break;
    case TARE_EVENT_PAUSE:
    case TARE_EVENT_RESUME:
        walk->paused = event->kind == TARE_EVENT_PAUSE;
        break;
    case TARE_EVENT_OPERATION:
        take_operation(walk, *event);
        return;
    default:
        break;
    }
    emit(walk, event, 0);
}

void walk_cut(Cut *cut, uint32_t location, event_sink *sink, void *context) {
    g_autoptr(GArray) teams = g_array_new(false, false, sizeof(uint32_t)), forks = g_array_copy(teams),
                      held = g_array_new(false, false, sizeof(struct held_event));
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL),
                          lost_requests = g_hash_table_new(NULL, NULL),
                          lost_io = g_hash_table_new(NULL, NULL);
    struct walk walk = {cut,
                        {.sink = take_event, .context = &walk},
                        sink,
                        context,
                        .teams = teams,
                        .forks = forks,
                        .held = held,
                        .counted = counted,
                        .lost_requests = lost_requests,
                        .lost_io = lost_io};
    begin_location(&cut->partners, &cut->archive, location);
    tare_follower_start(&walk.follower, cut->partners.input.stream);
    for (struct tare_event event; !walk.done && tare_read(&cut->partners.input, &event);)
        tare_follow(&walk.follower, &event);
    tare_follower_clear(&walk.follower);
    end_location(&cut->partners);
}

static void survey_location(Cut *cut, struct tare_archive *archive, uint32_t location) {
    begin_location(&cut->partners, archive, location);
    for (struct tare_event event; tare_read(&cut->partners.input, &event) && event.time <= cut->to;) {
        if (event.kind != TARE_EVENT_OPERATION)
            continue;
        const struct tare_operation *operation = &event.operation;
        count_operation(&cut->partners, operation, event.time < cut->from);
        if (event.time >= cut->from && operation->scope != TARE_NONE)
            cut->uses_scope[operation->scope] = true;
        if (event.time >= cut->from && operation->kind == TARE_GROUP_SYNC && operation->tag != TARE_NONE)
            cut->uses_scope[operation->tag] = true;
    }
    end_location(&cut->partners);
}

// An open archive gives each location's events only once.
static bool survey(Cut *cut, const char *anchor, GError **error) {
    struct tare_archive archive;
    const bool opened = tare_archive_open(&archive, anchor, NULL, NULL, error);
    uint32_t selected = 0;
    for (uint32_t i = 0; opened && !archive.damage && i < archive.locations->len; i++)
        if (selects_rank(cut->selection, tare_archive_location(&archive, i)->rank)) {
            survey_location(cut, &archive, i);
            selected++;
        }
    settle_partners(&cut->partners, cut->to != UINT64_MAX);
    if (archive.damage)
        tare_set_error(error, "%s", archive.damage->message);
    if (!selected)
        tare_set_error(error, "%s has %s", anchor,
                       cut->selection->ranks ? "none of these ranks" : "no threads");
    cut->archive.program = archive.program;
    tare_archive_close(&archive);
    return !*error;
}

bool open_cut(Cut *cut, const char *name, const struct selection *selection, GError **error) {
    g_auto(Run) run = {0};
    if (!find_trace(name, &run, error))
        return false;
    cut->selection = selection;
    if (!tare_archive_open(&cut->archive, run.anchor, NULL, NULL, error) ||
        !select_ticks(cut->selection, &cut->archive, &cut->from, &cut->to, error))
        return false;
    cut->uses_scope = g_new0(bool, cut->archive.definitions.scopes->len);
    init_partners(&cut->partners, &cut->archive.definitions, cut->selection);
    return survey(cut, run.anchor, error);
}

void clear_cut(Cut *cut) {
    if (!cut->selection)
        return;
    tare_archive_close(&cut->archive);
    clear_partners(&cut->partners);
    g_free(cut->uses_scope);
}
