#include "common/cut.h"
#include "common/import.h"
#include "trace/finish/finish.h"

enum { MOST_HELD = 1 << 16 };

struct held_event {
    struct tare_event event;
    uint64_t message, counters[TARE_MAX_COUNTERS];
};

struct walk {
    Cut *cut;
    event_sink *sink;
    void *context;
    struct tare_follower follower;
    bool started, inside, paused, done;
    uint64_t start, time, counters[TARE_MAX_COUNTERS];
    GArray *teams, *forks; // stacks of whether each was kept
    // The begin of a collective, or a fork, with what followed. Only a later record names its scope.
    GArray *held;
    GHashTable *counted;                 // regions that were no longer timed at the start
    GHashTable *lost_requests, *lost_io; // open ones whose first record was dropped
};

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
            APPEND(walk->forks, uint32_t, keeps_first && walk->inside);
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
    const struct tare_operation join = {TARE_JOIN, OTF2_PARADIGM_OPENMP, .scope = TARE_NONE};
    release(walk, false);
    walk->time = time + (depth || walk->forks->len);
    while (walk->forks->len)
        if (pop(walk->forks, false))
            add(walk, (struct tare_event){TARE_EVENT_OPERATION, .operation = join});
    while (depth)
        add(walk, (struct tare_event){TARE_EVENT_LEAVE, .region = walk->follower.stack[depth--].region});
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
        APPEND(walk->teams, uint32_t, kept);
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
    memcpy(walk->counters, event->counters, walk->cut->archive->definitions.counters->len * sizeof(uint64_t));
    walk->started |= event->kind == TARE_EVENT_START;
    if (event->kind == TARE_EVENT_START)
        walk->start = event->time;
    else if (event->kind == TARE_EVENT_COUNTED)
        g_hash_table_add(walk->counted, GUINT_TO_POINTER(event->region));
    else if (event->kind == TARE_EVENT_TIMED_AGAIN)
        g_hash_table_remove(walk->counted, GUINT_TO_POINTER(event->region));
    else if (event->kind == TARE_EVENT_PAUSE || event->kind == TARE_EVENT_RESUME)
        walk->paused = event->kind == TARE_EVENT_PAUSE;
    if (event->kind == TARE_EVENT_OPERATION)
        take_operation(walk, *event);
    else
        emit(walk, event, 0);
}

void walk_cut(Cut *cut, uint32_t location, event_sink *sink, void *context) {
    g_autoptr(GArray) teams = NEW_ROWS(uint32_t), forks = NEW_ROWS(uint32_t),
                      held = NEW_ROWS(struct held_event);
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL), requests = g_hash_table_new(NULL, NULL),
                          io = g_hash_table_new(NULL, NULL);
    struct walk walk = {cut, sink, context, .teams = teams, forks, held, counted, requests, io};
    walk.follower = (struct tare_follower){.sink = take_event, .context = &walk};
    begin_location(&cut->partners, cut->archive, location);
    struct tare_lookahead *input = &cut->partners.input;
    tare_follower_start(&walk.follower, input->stream);
    for (; !walk.done && tare_peek(input, NULL); tare_drop_first(input))
        tare_follow(&walk.follower, &input->first->event);
    tare_follower_clear(&walk.follower);
    end_location(&cut->partners);
}

static void survey_location(Cut *cut, struct tare_archive *archive, uint32_t location) {
    begin_location(&cut->partners, archive, location);
    struct tare_lookahead *input = &cut->partners.input;
    for (; tare_peek(input, NULL) && input->first->event.time <= cut->to; tare_drop_first(input)) {
        const struct tare_event event = input->first->event;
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

// An open archive gives each location's events only once, so the survey opens it too.
Cut *open_cut(const char *name, const struct selection *selection) {
    const Run run = find_traced_run(name);
    const char *anchor = run.anchor;
    struct tare_archive *archive = open_archive(anchor), *surveyed = open_archive(anchor);
    Cut *cut = NEW(Cut, run, archive, selection, select_locations(selection, archive),
                   .uses_scope = g_new0(bool, archive->definitions.scopes->len));
    require(cut->locations->len, "%s has %s", anchor,
            selection->ranks ? "none of these ranks" : "no threads");
    select_ticks(selection, archive, &cut->from, &cut->to);
    cut->partners = (struct partners){.definitions = &archive->definitions, selection};
    surveyed->skips_regions = true;
    TARE_FOR_EACH (const uint32_t, location, cut->locations)
        survey_location(cut, surveyed, *location);
    settle_partners(&cut->partners, cut->to != UINT64_MAX);
    archive->program = surveyed->program;
    cut->has_samples = surveyed->has_samples;
    close_archive(surveyed);
    return cut;
}

static void fold_event(void *import, const struct tare_event *event, G_GNUC_UNUSED uint64_t message) {
    import_event(import, event);
}

// The profile of the whole run has the stacks that the trace's samples name.
struct whole_run {
    struct tare_run_profile *run;
    GHashTable *threads; // by rank and thread
};

static void keep_run(void *whole, struct tare_run_profile *run) {
    ((struct whole_run *)whole)->run = run;
}

static void keep_thread(void *whole, struct tare_thread_profile *thread) {
    tare_call_tree_clear(&thread->tree);
    TARE_FOR_EACH (struct tare_stack_row, row, thread->stacks)
        row->seconds = 0;
    g_hash_table_insert(((struct whole_run *)whole)->threads, tare_pair(thread->rank, thread->thread),
                        thread);
}

static void drop_process(G_GNUC_UNUSED void *whole, struct tare_process_profile *process) {
    tare_process_profile_free(process);
}

static void add_samples(const Cut *cut, const GArray *samples, GArray *rows) {
    TARE_FOR_EACH (const struct tare_sample, sample, samples) {
        const double length = 1e-6 * sample->microseconds, rate = cut->archive->ticks_per_second,
                     after = sample->time > cut->to ? (double)(sample->time - cut->to) / rate : 0,
                     inside = sample->time > cut->from
                                  ? MIN((double)(sample->time - cut->from) / rate, length)
                                  : 0;
        if (sample->leaf - 1 < rows->len)
            g_array_index(rows, struct tare_stack_row, sample->leaf - 1).seconds += MAX(inside - after, 0);
    }
}

void import_cut(Summary *summary) {
    Cut *cut = open_cut(summary->source.name, summary->selection);
    g_autoptr(GHashTable) threads = tare_pair_table_new((GDestroyNotify)tare_thread_profile_free);
    struct whole_run whole = {NULL, threads};
    const struct tare_profile_sink sink = {keep_run, keep_thread, drop_process, &whole,
                                           .definitions = &cut->archive->definitions};
    if (summary->source.directory && cut->has_samples) {
        MUST(tare_run_read_profile(summary->source.directory, sink, &failure));
        struct tare_run_profile *run = tare_run_profile_new(&cut->archive->definitions);
        g_array_append_vals(run->frames, whole.run->frames->data, whole.run->frames->len);
        add_run(summary, run);
    }
    describe_archive(summary, cut->archive);
    TARE_FOR_EACH (const uint32_t, index, cut->locations) {
        struct tare_archive_location *location = tare_archive_location(cut->archive, *index);
        struct import import = begin_import(summary, cut->archive, *index);
        g_autoptr(GArray) samples = location->samples = NEW_ROWS(struct tare_sample);
        walk_cut(cut, *index, fold_event, &import);
        if ((import.sampled = g_hash_table_lookup(threads, tare_pair(location->rank, location->thread))))
            add_samples(cut, samples, import.sampled->stacks);
        end_import(&import);
    }
}
