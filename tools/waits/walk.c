#include "waits/walk.h"
#include "trace/profile/import.h"

#include <unistd.h>

enum {
    MOST_MOMENTS = 100000,
    FEWEST_MOMENTS = 1000,
    ALL_MOMENTS = 6000000,
    LONGEST_STRETCH = 100
}; // times its wait

enum { RECENT_WAITS = 32, RECENT_PARTNERS = 61 };

enum activity { USEFUL, COMMUNICATING, STARTING, ENDING };

struct frame {
    uint32_t region, user, shown;
    enum activity activity;
    uint64_t path; // a hash
};

struct shared {
    struct walk *walk;
    uint8_t *activities;      // by region
    uint32_t *first_location; // by rank
    uint64_t from, to;        // the selected time
    int64_t next_progress;
    bool shows_progress;
};

// A wait for a message. It proves to be out of order only later, when one that was sent earlier is taken.
struct recent_wait {
    uint32_t number;
    uint64_t ticks, sent;
};

struct walker {
    struct shared *shared;
    struct track *track;
    struct tare_import import;
    uint32_t index, next_moment, depth, capacity;
    struct frame *frames;
    uint64_t time, ideal, next_moment_time, last_met_all;
    GHashTable *wait_numbers;
    struct contact {
        uint32_t partner;
        uint64_t time;
    } last_met[RECENT_PARTNERS];             // one that was displaced counts as last met with all
    struct recent_wait recent[RECENT_WAITS]; // a ring
    uint32_t recent_end;
    bool is_selected;
};

static enum activity activity_of(const struct tare_region *region) {
    if (region->class == TARE_CLASS_STARTS || region->class == TARE_CLASS_ENDS)
        return region->class == TARE_CLASS_STARTS ? STARTING : ENDING;
    return tare_is_useful(region) ? USEFUL : COMMUNICATING;
}

// Each moment lies at random in its slice of the run, so that it does not keep step with the program.
static uint64_t time_of(const struct walk *walk, uint32_t moment) {
    const double within = (double)((moment + 1) * 0x9e3779b97f4a7c15u * (moment | 1) >> 40) / (1 << 24);
    return moment < walk->moment_count
               ? walk->archive->origin +
                     (uint64_t)((moment + within) * (double)walk->archive->length / walk->moment_count)
               : UINT64_MAX;
}

// The first that is not before this time.
static uint32_t moment_from(const struct walk *walk, uint64_t time) {
    const double slice = time > walk->archive->origin
                             ? (double)(time - walk->archive->origin) * walk->moment_count /
                                   (double)MAX(walk->archive->length, 1)
                             : 0;
    const uint32_t moment = (uint32_t)MIN(slice, walk->moment_count);
    return moment + (time_of(walk, moment) < time);
}

static void show_progress(struct shared *shared, uint32_t moment) {
    if (!shared->shows_progress || g_get_monotonic_time() < shared->next_progress)
        return;
    shared->next_progress = g_get_monotonic_time() + G_USEC_PER_SEC / 5;
    fprintf(stderr, "\rtare: reading the trace: %3.0f%%\r", 100.0 * moment / shared->walk->moment_count);
}

static void pass_moments(struct tare_replay_location *location, uint64_t until, uint32_t doing) {
    struct walker *self = location->data;
    for (; self->next_moment_time < until;
         self->next_moment_time = time_of(self->shared->walk, ++self->next_moment)) {
        g_array_append_val(self->track->moments, ((struct moment){doing, location->context}));
        location->context = self->index;
    }
    show_progress(self->shared, self->next_moment);
}

static uint64_t selected(const struct walker *self, uint64_t from, uint64_t to) {
    from = MAX(from, self->shared->from);
    to = MIN(to, self->shared->to);
    return to > from ? to - from : 0;
}

static void push(struct walker *self, uint32_t region) {
    if (++self->depth == self->capacity)
        self->frames = g_renew(struct frame, self->frames, self->capacity *= 2);
    const struct frame *caller = &self->frames[self->depth - 1];
    const struct tare_region *facts = tare_region(&self->shared->walk->archive->definitions, region);
    const enum activity activity = self->shared->activities[region];
    const uint32_t user =
        facts->kind <= TARE_REGION_USER || facts->kind == TARE_REGION_OTHER ? region : caller->user;
    // Work inside an OpenMP construct is that of the function around it.
    self->frames[self->depth] = (struct frame){
        region, user,
        facts->kind == TARE_REGION_OPENMP && activity == USEFUL && user != TARE_NONE ? user : region,
        activity, (caller->path + region + 1) * 0x9e3779b97f4a7c15u};
}

// Moves the start or the end of the totals to an edge of the selected time, which comes before this event.
static void cut_totals(struct walker *self, uint64_t time) {
    struct track_totals *totals = &self->track->totals;
    const uint64_t pace = self->frames[self->depth].activity == USEFUL;
    if (self->time < self->shared->from && time >= self->shared->from) {
        totals->from = self->shared->from;
        totals->ideal_from = self->ideal + pace * (totals->from - self->time);
    }
    if (time >= self->shared->to) {
        totals->to = MAX(self->shared->to, self->time);
        totals->ideal_to = self->ideal + pace * (totals->to - self->time);
    }
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    struct walker *self = location->data;
    struct track_totals *totals = &self->track->totals;
    const struct frame *top = &self->frames[self->depth];
    if (self->import.profile)
        tare_import_event(&self->import, location, event);
    if (event->kind == TARE_EVENT_START) {
        self->time = self->last_met_all = totals->from = event->raw_time;
        self->ideal = totals->ideal_from = event->time;
        totals->first_moment = self->next_moment = moment_from(self->shared->walk, event->raw_time);
        self->next_moment_time = time_of(self->shared->walk, self->next_moment);
    }
    if (self->next_moment_time < event->raw_time)
        pass_moments(location, event->raw_time, top->shown);
    if (top->activity == USEFUL && self->depth && !totals->to)
        totals->useful += selected(self, self->time, event->raw_time);
    if (self->shared->walk->selection->has_window && !totals->to)
        cut_totals(self, event->raw_time);
    self->time = event->raw_time;
    // On an ideal network a call of the model takes no time but its waiting.
    if (top->activity != USEFUL && event->time > self->ideal)
        tare_replay_skip(location, event->time - self->ideal);
    else
        self->ideal = event->time;

    if (event->kind == TARE_EVENT_ENTER || event->kind == TARE_EVENT_BRACKET)
        push(self, event->region);
    const enum activity activity = self->frames[self->depth].activity;
    if (event->kind == TARE_EVENT_LEAVE && activity == STARTING && self->time < self->shared->to)
        *totals = (struct track_totals){
            .first_moment = totals->first_moment, .from = self->time, .ideal_from = self->ideal};
    if (!totals->to &&
        (event->kind == TARE_EVENT_STOP || (event->kind == TARE_EVENT_ENTER && activity == ENDING))) {
        totals->to = self->time;
        totals->ideal_to = self->ideal;
    }
    self->depth -= event->kind == TARE_EVENT_LEAVE && self->depth;
}

static uint32_t location_of(const struct walker *self, const struct tare_stamp *stamp) {
    return self->shared->first_location[stamp->rank] + stamp->thread;
}

static enum pattern pattern_of(const struct walker *self, const struct tare_dependency *dependency) {
    const struct frame *top = &self->frames[self->depth];
    const uint32_t class = self->depth
                               ? tare_region(&self->shared->walk->archive->definitions, top->region)->class
                               : TARE_CLASS_WORK;
    if (class == TARE_CLASS_STARTS || class == TARE_CLASS_POLLS)
        return NO_PATTERN;
    if (tare_archive_location(self->shared->walk->archive, self->index)->is_device)
        return NO_PATTERN; // a stream without work is idle, and holds nobody up
    if (dependency->kind == TARE_ON_SIGNAL)
        return dependency->operation.kind == TARE_THREAD_WAIT     ? AT_JOIN
               : dependency->operation.kind == TARE_WAIT_ON_VALUE ? ON_VALUE
                                                                  : LATE_PARTNER;
    static const enum pattern patterns[] = {
        [TARE_ON_MESSAGE] = LATE_SENDER,      [TARE_ON_RECEIVER] = LATE_RECEIVER,
        [TARE_ON_BARRIER] = AT_BARRIER,       [TARE_ON_ALL_TO_ALL] = AT_NXN,
        [TARE_ON_LAST_SENDER] = EARLY_REDUCE, [TARE_ON_ROOT] = LATE_BROADCAST,
        [TARE_ON_NEIGHBOUR] = AT_NXN,         [TARE_ON_LOCK] = CONTENTION,
        [TARE_ON_START] = NO_PATTERN};
    return dependency->kind == TARE_ON_LOCK && class == TARE_CLASS_CONDITION ? ON_CONDITION
                                                                             : patterns[dependency->kind];
}

static uint32_t wait_number(struct walker *self, enum pattern pattern) {
    const struct frame *top = &self->frames[self->depth];
    const uint32_t known =
        GPOINTER_TO_UINT(g_hash_table_lookup(self->wait_numbers, (void *)(top->path + pattern)));
    if (known)
        return known - 1;
    GString *path = g_string_new(NULL);
    for (uint32_t i = self->depth > TARE_MAX_PATH ? self->depth - TARE_MAX_PATH : 1; i <= self->depth; i++)
        g_string_append_printf(
            path, "%s%s", path->len ? " > " : "",
            tare_region(&self->shared->walk->archive->definitions, self->frames[i].region)->name);
    g_ptr_array_add(self->track->paths, g_string_free(path, false));
    g_array_append_val(self->track->waits, ((struct wait){pattern, top->user, top->region, 0, 0}));
    g_hash_table_insert(self->wait_numbers, (void *)(top->path + pattern),
                        GUINT_TO_POINTER(self->track->waits->len));
    return self->track->waits->len - 1;
}

// Returns when the wait ended.
static uint64_t charge(struct tare_replay_location *location, const struct tare_dependency *dependency,
                       uint64_t from, uint64_t call_end) {
    struct walker *self = location->data;
    const uint64_t to = dependency ? MIN(dependency->partner.raw, call_end) : 0;
    if (to <= from)
        return from;
    const uint32_t partner = location_of(self, &dependency->partner);
    if (self->next_moment_time < to) {
        pass_moments(location, from, self->frames[self->depth].shown);
        pass_moments(location, to, WAITING | partner);
    }
    location->context = dependency->partner.context;
    const enum pattern pattern = pattern_of(self, dependency);
    if (pattern == NO_PATTERN || !self->is_selected || !selected(self, from, to))
        return to;
    const uint32_t number = wait_number(self, pattern);
    struct wait *wait = &g_array_index(self->track->waits, struct wait, number);
    wait->ticks += selected(self, from, to);
    if (pattern == LATE_SENDER)
        self->recent[self->recent_end++ % RECENT_WAITS] =
            (struct recent_wait){number, selected(self, from, to), dependency->partner.raw};

    const struct contact *contact = &self->last_met[partner % RECENT_PARTNERS];
    const uint64_t met = MAX(self->last_met_all, contact->partner == partner ? contact->time : 0);
    const struct stretch stretch = {
        number, partner,
        moment_from(self->shared->walk, MAX(met, to - MIN(to, LONGEST_STRETCH * (to - from)))),
        self->next_moment};
    if (stretch.first < stretch.end && self->track->stretches->len < 2 * self->shared->walk->moment_count)
        g_array_append_val(self->track->stretches, stretch);
    return to;
}

static void note_overtaking(struct walker *self, uint64_t sent) {
    for (struct recent_wait *last; (last = &self->recent[(self->recent_end - 1) % RECENT_WAITS])->sent > sent;
         self->recent_end--) {
        g_array_index(self->track->waits, struct wait, last->number).out_of_order_ticks += last->ticks;
        last->sent = 0;
    }
}

// A call that waited for several is charged once, for the last; for a receiver, only beyond that.
static uint64_t meet(struct tare_replay_location *location, const struct tare_sync *sync) {
    struct walker *self = location->data;
    const struct tare_dependency *last[2] = {NULL, NULL}, *end = sync->dependencies + sync->count;
    uint64_t ideal = sync->since.time;
    for (const struct tare_dependency *dependency = sync->dependencies; dependency < end; dependency++) {
        const struct tare_dependency **slot = &last[dependency->kind == TARE_ON_RECEIVER];
        if (dependency->binding && (!*slot || dependency->partner.raw > (*slot)->partner.raw))
            *slot = dependency;
        if (dependency->out_of_order)
            note_overtaking(self, dependency->partner.raw);
        ideal = dependency->binding ? MAX(ideal, dependency->partner.time) : ideal;
    }
    if (last[0] && last[0]->kind == TARE_ON_START) {
        location->context = last[0]->partner.context;
        ideal = last[0]->partner.time;
    }
    charge(location, last[1], charge(location, last[0], sync->since.raw, sync->raw), sync->raw);
    for (const struct tare_dependency *dependency = sync->dependencies; dependency < end; dependency++) {
        if (dependency->binding &&
            (dependency->kind == TARE_ON_BARRIER || dependency->kind == TARE_ON_ALL_TO_ALL))
            self->last_met_all = sync->raw;
        else if (dependency->binding)
            self->last_met[location_of(self, &dependency->partner) % RECENT_PARTNERS] = (struct contact){
                location_of(self, &dependency->partner), MIN(dependency->partner.raw, sync->raw)};
    }
    return self->ideal = ideal;
}

static struct tare_stream *open_location(struct tare_replay_location *location) {
    struct walker *self = location->data;
    location->context = TARE_NONE;
    self->is_selected = selects_rank(self->shared->walk->selection, location->rank);
    self->next_moment_time = UINT64_MAX;
    self->frames = g_new(struct frame, self->capacity = 32);
    self->frames[0] = (struct frame){TARE_NONE, TARE_NONE, TARE_NONE, USEFUL, 0};
    self->wait_numbers = g_hash_table_new(NULL, NULL);
    return tare_import_open(&self->import);
}

static void close_location(struct tare_replay_location *location) {
    struct walker *self = location->data;
    if (!self->is_selected || self->track->totals.to <= MAX(self->track->totals.from, self->shared->from))
        self->track->totals.to = 0;
    self->track->totals.end = self->time;
    self->track->totals.last_on_path = location->context;
    if (self->import.profile)
        tare_import_close(&self->import);
    g_free(self->frames);
    g_hash_table_unref(self->wait_numbers);
}

static json_t *pack(const void *bytes, size_t size) {
    g_autofree char *text = g_base64_encode(bytes, size);
    return json_string(text);
}

static json_t *pack_array(GArray *array) {
    return pack(array->data, (size_t)array->len * g_array_get_element_size(array));
}

static void unpack_array(GArray *array, const json_t *text) {
    size_t size;
    g_autofree guchar *bytes = g_base64_decode(json_string_value(text), &size);
    g_array_append_vals(array, bytes, (unsigned)(size / g_array_get_element_size(array)));
}

static void take_tracks(void *context, json_t *rows) {
    json_t *row, *path;
    size_t i, j;
    json_array_foreach(rows, i, row) {
        struct track *track = &((struct walk *)context)->tracks[json_integer_value(json_array_get(row, 0))];
        g_autoptr(GArray) totals = g_array_new(false, false, sizeof track->totals);
        GArray *arrays[] = {track->waits, track->stretches, track->moments, totals};
        for (j = 0; j < G_N_ELEMENTS(arrays); j++)
            unpack_array(arrays[j], json_array_get(row, 1 + j));
        track->totals = g_array_index(totals, struct track_totals, 0);
        json_array_foreach(json_array_get(row, 5), j, path)
            g_ptr_array_add(track->paths, g_strdup(json_string_value(path)));
    }
}

static void gather_tracks(struct walk *walk, const struct tare_team *team) {
    json_t *rows = json_array();
    for (uint32_t i = 0; team->rank && i < walk->archive->locations->len; i++) {
        const struct track *track = &walk->tracks[i];
        if (tare_archive_location(walk->archive, i)->rank % team->size != team->rank)
            continue;
        json_t *paths = json_array();
        for (uint32_t j = 0; j < track->paths->len; j++)
            json_array_append_new(paths, json_string(track->paths->pdata[j]));
        json_array_append_new(rows, json_pack("[i o o o o o]", i, pack_array(track->waits),
                                              pack_array(track->stretches), pack_array(track->moments),
                                              pack(&track->totals, sizeof track->totals), paths));
    }
    tare_team_gather(team, rows, take_tracks, walk);
}

static void add_unmatched(void *walk, json_t *count) {
    ((struct walk *)walk)->unmatched += (uint64_t)json_integer_value(json_array_get(count, 0));
}

void walk_archive(struct walk *walk, const struct tare_team *team) {
    const struct tare_archive *archive = walk->archive;
    const uint32_t count = archive->locations->len;
    g_autofree uint8_t *activities = g_new(uint8_t, archive->definitions.regions->len);
    g_autofree uint32_t *first_location = g_new(uint32_t, archive->rank_count);
    g_autofree struct walker *walkers = g_new0(struct walker, count);
    const double to = walk->selection->to * archive->ticks_per_second;
    struct shared shared = {walk,
                            activities,
                            first_location,
                            archive->origin +
                                (uint64_t)MIN(walk->selection->from * archive->ticks_per_second, 9e18),
                            to < 9e18 ? archive->origin + (uint64_t)to : UINT64_MAX,
                            g_get_monotonic_time() + G_USEC_PER_SEC,
                            team->rank == 0 && isatty(STDERR_FILENO)};
    for (uint32_t i = 0; i < archive->definitions.regions->len; i++)
        activities[i] = (uint8_t)activity_of(tare_region(&archive->definitions, i));
    walk->moment_count = CLAMP(ALL_MOMENTS / count, FEWEST_MOMENTS, MOST_MOMENTS);
    walk->tracks = g_new0(struct track, count);
    for (uint32_t i = count; i-- > 0;) {
        walk->tracks[i] = (struct track){g_array_new(false, false, sizeof(struct wait)),
                                         g_array_new(false, false, sizeof(struct stretch)),
                                         g_array_new(false, false, sizeof(struct moment)),
                                         g_ptr_array_new_with_free_func(g_free),
                                         {0}};
        walkers[i] = (struct walker){.shared = &shared,
                                     .track = &walk->tracks[i],
                                     .index = i,
                                     .import = {walk->archive, NULL, walk->profile, i}};
        first_location[tare_archive_location(archive, i)->rank] = i;
    }
    static const struct tare_replay_client client = {
        .open = open_location, .event = take_event, .sync = meet, .close = close_location};
    const struct tare_replay_totals totals =
        tare_replay_archive(walk->archive, team, &client, walkers, sizeof *walkers);
    const uint64_t unmatched = totals.unmatched_sends + totals.unmatched_receives + totals.other_unmatched;
    tare_team_gather(team, json_pack("[I]", (json_int_t)unmatched), add_unmatched, walk);
    if (shared.shows_progress)
        fputs("\033[K", stderr);
    gather_tracks(walk, team);
}

void clear_walk(struct walk *walk) {
    for (uint32_t i = 0; walk->tracks && i < walk->archive->locations->len; i++) {
        g_array_unref(walk->tracks[i].waits);
        g_array_unref(walk->tracks[i].stretches);
        g_array_unref(walk->tracks[i].moments);
        g_ptr_array_unref(walk->tracks[i].paths);
    }
    g_free(walk->tracks);
}
