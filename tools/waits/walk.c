#include "waits/walk.h"
#include "common/import.h"
#include "trace/progress.h"

enum { MOST_MOMENTS = 100000, FEWEST_MOMENTS = 1000, ALL_MOMENTS = 6000000 };
enum { LONGEST_STRETCH = 100 }; // times its wait
enum { RECENT_WAITS = 32, RECENT_PARTNERS = 61 };

// Between two polls of another tool's archive, this is a loop or a wrapper, and no work.
static const double tight_seconds = 2e-6;

// A wait for a message. It proves to be out of order only later, when one that was sent earlier is taken.
struct recent_wait {
    uint32_t number;
    uint64_t ticks, sent;
};

// The idle time of failed polls. Only the call that succeeds tells whom they waited for.
struct polling {
    uint64_t ticks, end;
    uint32_t first_moment;
};

// The data of an open region is a hash of its call path.
struct thread_walk {
    struct walk *walk;
    struct track *track;
    struct import import;
    GArray *samples; // that the stream has read ahead
    uint32_t next_sample;
    uint32_t index, next_moment;
    uint64_t time, ideal, next_moment_time, last_met_all;
    uint64_t worked; // in the user's code, since the last failed polls
    struct polling polling;
    bool has_waited, is_half_traced; // in the open call
    uint64_t waited;                 // likewise
    uint64_t next_gap_sample;
    GHashTable *wait_numbers, *call_numbers, *call_sites; // the last by region
    struct contact {
        uint32_t partner;
        uint64_t time;
    } last_met[RECENT_PARTNERS];             // one that was displaced counts as last met with all
    struct recent_wait recent[RECENT_WAITS]; // a ring
    uint32_t recent_end;
    bool is_selected, has_forked;
    bool is_idle_outside; // of all regions, as a device and a team's worker are
};

static uint64_t ticks_in(const struct walk *walk, double seconds) {
    return (uint64_t)MIN(seconds * walk->archive->ticks_per_second, 9e18);
}

// Each moment lies at random in its slice of the run, so that it does not keep step with the program.
static void choose_moments(struct walk *walk) {
    const struct tare_archive *archive = walk->archive;
    walk->moment_count =
        walk->wants_causes ? CLAMP(ALL_MOMENTS / archive->locations->len, FEWEST_MOMENTS, MOST_MOMENTS) : 0;
    walk->moment_times = g_new(uint64_t, walk->moment_count + 1);
    for (uint32_t i = 0; i < walk->moment_count; i++)
        walk->moment_times[i] = archive->origin + (uint64_t)((i + random_share(i)) * (double)archive->length /
                                                             walk->moment_count);
    walk->moment_times[walk->moment_count] = UINT64_MAX;
    if (tare_has_gaps(&archive->definitions))
        find_windows(walk, walk->anchor);
}

static uint64_t time_of(const struct walk *walk, uint32_t moment) {
    return walk->moment_times[moment];
}

uint32_t moment_from(const struct walk *walk, uint64_t time) {
    uint32_t low = 0, high = walk->moment_count;
    if (!walk->windows && time > walk->archive->origin) {
        low = (uint32_t)MIN(
            (double)(time - walk->archive->origin) * high / (double)MAX(walk->archive->length, 1), high);
        return low + (time_of(walk, low) < time);
    }
    while (low < high)
        if (time_of(walk, (low + high) / 2) < time)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

static void show_progress(struct walk *walk, uint32_t moment) {
    if (moment < walk->progress + 64)
        return;
    tare_add_progress(moment - walk->progress);
    walk->progress = moment;
}

static void pass_moments(struct tare_replay_location *location, uint64_t until, uint32_t doing) {
    struct thread_walk *self = location->data;
    for (; self->next_moment_time < until;
         self->next_moment_time = time_of(self->walk, ++self->next_moment)) {
        g_array_append_val(self->track->moments, ((struct moment){doing, location->context}));
        location->context = self->index;
    }
    show_progress(self->walk, self->next_moment);
}

static uint64_t selected(const struct thread_walk *self, uint64_t from, uint64_t to) {
    from = MAX(from, self->walk->from);
    to = MIN(to, self->walk->to);
    return to > from ? to - from : 0;
}

// The innermost region of the user's; TARE_NONE if there is none.
static uint32_t function_of(const struct walk *walk, const struct tare_open_region *open) {
    while (region_in(walk, open->region)->class != TARE_CLASS_WORK)
        open--;
    return open->region;
}

// Work in the body of a construct is that of the function around it.
static uint32_t shown_for(const struct thread_walk *self, const struct tare_open_region *open) {
    if (open->region == TARE_NONE)
        return self->is_idle_outside ? TARE_NONE : self->walk->outside;
    if (region_in(self->walk, open->region)->class == TARE_CLASS_GAP)
        return TARE_NONE;
    const bool is_body = region_in(self->walk, open->region)->class == TARE_CLASS_BODY;
    return is_body && function_of(self->walk, open) != TARE_NONE ? function_of(self->walk, open)
                                                                 : open->region;
}

// Moves the start or the end of the totals to an edge of the selected time, which comes before this event.
static void cut_totals(struct thread_walk *self, uint64_t time, bool is_useful) {
    struct track_totals *totals = &self->track->totals;
    if (self->time < self->walk->from && time >= self->walk->from) {
        totals->from = self->walk->from;
        totals->ideal_from = self->ideal + (is_useful ? totals->from - self->time : 0);
    }
    if (time >= self->walk->to) {
        totals->to = MAX(self->walk->to, self->time);
        totals->ideal_to = self->ideal + (is_useful ? totals->to - self->time : 0);
    }
}

// The last `ticks` were spent polling in vain.
static void add_polling(struct thread_walk *self, uint64_t ticks) {
    const uint32_t first = MAX(moment_from(self->walk, self->time - ticks), self->track->totals.first_moment);
    for (uint32_t i = first; i < self->next_moment; i++)
        moment_at(self->walk, self->index, i)->doing = TARE_NONE;
    if (!self->polling.ticks)
        self->polling.first_moment = first;
    self->polling.ticks += selected(self, self->time - ticks, self->time);
    self->polling.end = self->time;
    self->worked = 0;
}

// The same for time that has passed as the user's.
static void take_back_work(struct tare_replay_location *location, uint64_t ticks) {
    struct thread_walk *self = location->data;
    struct track_totals *totals = &self->track->totals;
    ticks = MIN(ticks, self->worked);
    totals->useful -=
        MIN(selected(self, self->time - ticks, totals->to ? totals->to : self->time), totals->useful);
    tare_replay_skip(location, ticks);
    self->ideal -= ticks;
    add_polling(self, ticks);
}

// One for each moment is enough.
static void note_samples(struct thread_walk *self, uint64_t until, const struct tare_open_region *open) {
    GArray *noted = self->track->samples;
    const uint32_t doing = shown_for(self, open);
    for (; self->next_sample < self->samples->len; self->next_sample++) {
        const struct tare_sample *sample =
            &g_array_index(self->samples, struct tare_sample, self->next_sample);
        if (sample->time > until)
            return;
        const uint64_t length = MIN(ticks_in(self->walk, 1e-6 * sample->microseconds), sample->time);
        const uint32_t end = moment_from(self->walk, sample->time);
        if (region_in(self->walk, open->region)->class == TARE_CLASS_GAP &&
            sample->time >= self->next_gap_sample) {
            self->next_gap_sample = sample->time + self->walk->archive->length / self->walk->moment_count;
            APPEND(noted, struct noted_sample, end, end, TARE_NONE, sample->leaf);
        } else if (doing != TARE_NONE && tare_is_work(region_in(self->walk, doing)) &&
                   (!noted->len || g_array_index(noted, struct noted_sample, noted->len - 1).end < end))
            APPEND(noted, struct noted_sample, moment_from(self->walk, sample->time - length), end, doing,
                   sample->leaf);
    }
    self->next_sample = self->samples->len = 0;
}

static void pass_time(struct tare_replay_location *location, const struct tare_event *event) {
    struct thread_walk *self = location->data;
    struct track_totals *totals = &self->track->totals;
    const struct tare_open_region *open = tare_top_before(location->follower, event);
    const struct tare_region *region = region_in(self->walk, open->region);
    const bool is_useful = tare_is_useful(region);
    const uint64_t ticks = event->raw_time - self->time;
    if (self->next_moment_time < event->raw_time)
        pass_moments(location, event->raw_time, shown_for(self, open));
    if (self->samples->len)
        note_samples(self, event->raw_time, open);
    if (is_useful && (open->region != TARE_NONE || !self->is_idle_outside) && !totals->to)
        totals->useful += selected(self, self->time, event->raw_time);
    if (region->class == TARE_CLASS_GAP && !totals->to)
        totals->in_gaps += selected(self, self->time, event->raw_time);
    if (self->walk->selection->has_window && !totals->to)
        cut_totals(self, event->raw_time, is_useful);
    self->time = event->raw_time;
    self->worked += tare_is_work(region) ? ticks : 0;
    if (region->class == TARE_CLASS_POLLS && !self->has_waited)
        add_polling(self, ticks);
    // On an ideal network a call of the model takes no time but its waiting.
    if (!is_useful && event->time > self->ideal)
        tare_replay_skip(location, event->time - self->ideal);
    else
        self->ideal = event->time;
}

static void end_totals(struct thread_walk *self) {
    if (!self->track->totals.to) {
        self->track->totals.to = self->time;
        self->track->totals.ideal_to = self->ideal;
    }
}

static void take_operation(struct tare_replay_location *location, const struct tare_operation *operation) {
    struct thread_walk *self = location->data;
    if (operation->kind == TARE_POLLED)
        take_back_work(location, ticks_in(self->walk, (double)operation->id * 1e-9));
    else if (operation->kind == TARE_CALL_SITE)
        g_hash_table_insert(self->call_sites, GUINT_TO_POINTER(tare_top(location->follower)->region),
                            (void *)operation->id);
    else if (operation->kind == TARE_HALF_TRACED)
        self->is_half_traced = true;
    else if (operation->kind == TARE_FORK)
        self->has_forked = true;
    else if (operation->kind == TARE_TEAM_BEGIN)
        self->is_idle_outside |= !self->has_forked;
}

static void count_call(struct thread_walk *self, const struct tare_open_region *call) {
    const uint32_t function = function_of(self->walk, call);
    void *key = tare_pair(function, call->region);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(self->call_numbers, key));
    if (!number)
        g_hash_table_insert(
            self->call_numbers, key,
            GUINT_TO_POINTER(
                number =
                    APPEND(self->track->calls, struct traced_calls, function, .call = call->region)->len));
    struct traced_calls *calls = &g_array_index(self->track->calls, struct traced_calls, number - 1);
    const uint64_t ticks = self->time - MIN(call->entered + self->waited, self->time);
    const double weight = self->is_half_traced ? 0 : weight_at(self->walk, call->entered);
    calls->half_traced += self->is_half_traced;
    calls->half_traced_ticks += self->is_half_traced ? ticks : 0;
    calls->weight += weight;
    calls->weighted_ticks += weight * (double)ticks;
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    struct thread_walk *self = location->data;
    struct track_totals *totals = &self->track->totals;
    struct tare_open_region *top = tare_top(location->follower);
    const uint32_t class = region_in(self->walk, top->region)->class;
    if (self->import.summary)
        import_event(&self->import, event);
    if (event->kind == TARE_EVENT_START) {
        self->time = self->last_met_all = totals->from = event->raw_time;
        self->ideal = totals->ideal_from = event->time;
        totals->first_moment = self->next_moment = moment_from(self->walk, event->raw_time);
        self->next_moment_time = time_of(self->walk, self->next_moment);
    }
    pass_time(location, event);
    if (event->kind == TARE_EVENT_ENTER || event->kind == TARE_EVENT_BRACKET) {
        top->data = hash_in(top->data, event->region);
        top->entered = self->time;
        top[-1].interrupted = top[-1].interrupted ? top[-1].interrupted : self->time;
        self->has_waited = self->is_half_traced = false;
        self->waited = 0;
        if (class == TARE_CLASS_ENDS)
            end_totals(self);
        else if (class == TARE_CLASS_POLLS &&
                 seconds_in(self->walk, self->time - self->polling.end) <= tight_seconds)
            take_back_work(location, self->worked);
    } else if (event->kind == TARE_EVENT_LEAVE && class == TARE_CLASS_STARTS && self->time < self->walk->to) {
        *totals = (struct track_totals){totals->first_moment, .from = self->time, .ideal_from = self->ideal};
    } else if (event->kind == TARE_EVENT_LEAVE && self->walk->windows && !top->interrupted &&
               (class == TARE_CLASS_WAITS || class == TARE_CLASS_POLLS)) {
        count_call(self, top);
    } else if (event->kind == TARE_EVENT_STOP) {
        end_totals(self);
    } else if (event->kind == TARE_EVENT_OPERATION) {
        take_operation(location, &event->operation);
    }
}

static uint32_t location_of(const struct thread_walk *self, const struct tare_stamp *stamp) {
    return self->walk->first_location[stamp->rank] + stamp->thread;
}

static enum pattern pattern_of(const struct tare_dependency *dependency, uint32_t class) {
    static const enum pattern patterns[] = {
        [TARE_ON_MESSAGE] = LATE_SENDER,      [TARE_ON_RECEIVER] = LATE_PROGRESS,
        [TARE_ON_BARRIER] = WAIT_AT_BARRIER,  [TARE_ON_ALL_TO_ALL] = WAIT_AT_NXN,
        [TARE_ON_LAST_SENDER] = EARLY_REDUCE, [TARE_ON_ROOT] = LATE_BROADCAST,
        [TARE_ON_NEIGHBOUR] = WAIT_AT_NXN,    [TARE_ON_LOCK] = LOCK_CONTENTION,
        [TARE_ON_START] = NO_PATTERN,         [TARE_ON_SIGNAL] = LATE_PARTNER};
    const uint8_t kind = dependency->operation.kind;
    if (kind == TARE_THREAD_WAIT || kind == TARE_WAIT_ON_VALUE)
        return kind == TARE_THREAD_WAIT ? WAIT_AT_JOIN : WAIT_ON_VALUE;
    if (dependency->kind == TARE_ON_RECEIVER && kind != TARE_SEND && kind != TARE_ISEND)
        return LATE_PARTNER;
    return dependency->kind == TARE_ON_LOCK && class == TARE_CLASS_CONDITION ? WAIT_ON_CONDITION
                                                                             : patterns[dependency->kind];
}

// At the line of the call; failing that, of the construct; failing that, of the function.
static void place_wait(const struct walk *walk, const struct tare_follower *follower, uint64_t site,
                       struct wait *wait) {
    wait->in_file_of = region_in(walk, wait->call)->line ? wait->call : wait->function;
    wait->line = region_in(walk, wait->in_file_of)->line;
    for (const struct tare_open_region *open = tare_top(follower); site && open > follower->stack; open--)
        if (tare_file_hash(region_in(walk, open->region)->file) == site >> 32) {
            wait->in_file_of = open->region;
            wait->line = (uint32_t)site;
            return;
        }
}

static struct wait *wait_at(const struct thread_walk *self, uint32_t number) {
    return &g_array_index(self->track->waits, struct wait, number);
}

static uint32_t wait_number(struct tare_replay_location *location, enum pattern pattern) {
    struct thread_walk *self = location->data;
    const struct tare_open_region *top = tare_top(location->follower);
    const uint64_t site = (uintptr_t)g_hash_table_lookup(self->call_sites, GUINT_TO_POINTER(top->region));
    void *key = (void *)(hash_in(top->data, site) + pattern);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(self->wait_numbers, key));
    if (known)
        return known - 1;
    struct wait wait = {pattern, function_of(self->walk, top), top->region,
                        .first_region = self->track->paths->len,
                        MIN(location->follower->depth, TARE_MAX_DEPTH)};
    place_wait(self->walk, location->follower, site, &wait);
    for (const struct tare_open_region *open = top + 1 - wait.depth; open <= top; open++)
        g_array_append_val(self->track->paths, open->region);
    g_hash_table_insert(self->wait_numbers, key,
                        GUINT_TO_POINTER(g_array_append_val(self->track->waits, wait)->len));
    return self->track->waits->len - 1;
}

// Takes the part of the polling that came before the partner did.
static uint64_t take_polling(struct thread_walk *self, uint32_t partner, uint64_t arrival) {
    struct polling *polling = &self->polling;
    const uint64_t ticks = polling->ticks - MIN(selected(self, arrival, polling->end), polling->ticks);
    const uint32_t end = ticks ? MIN(moment_from(self->walk, arrival), self->next_moment) : 0;
    for (; polling->first_moment < end; polling->first_moment++) {
        struct moment *moment = moment_at(self->walk, self->index, polling->first_moment);
        moment->doing = moment->doing == TARE_NONE ? WAITS_FOR | partner : moment->doing;
    }
    polling->ticks -= ticks;
    return ticks;
}

// The call has waited from `*from` for the partner, who came at `arrival`. Moves `*from` to the end of that.
static void charge(struct tare_replay_location *location, const struct tare_dependency *dependency,
                   enum pattern pattern, uint64_t *from, uint64_t arrival) {
    struct thread_walk *self = location->data;
    const uint32_t partner = location_of(self, &dependency->partner);
    const uint64_t start = *from, polled = take_polling(self, partner, arrival);
    if (arrival <= start && !polled)
        return;
    *from = MAX(start, arrival);
    if (self->next_moment_time < arrival) {
        pass_moments(location, start, shown_for(self, tare_top(location->follower)));
        pass_moments(location, arrival, WAITS_FOR | partner);
    }
    location->context = dependency->partner.context;
    const uint64_t ticks = selected(self, start, arrival) + polled;
    if (!self->is_selected || !ticks)
        return;
    // A stream without work is idle, and holds nobody up.
    if (region_in(self->walk, tare_top(location->follower)->region)->class == TARE_CLASS_STARTS ||
        tare_archive_location(self->walk->archive, self->index)->is_device)
        pattern = NO_PATTERN;
    const uint32_t number = wait_number(location, pattern);
    wait_at(self, number)->ticks += ticks;
    wait_at(self, number)->polled_ticks += polled;
    wait_at(self, number)->weighted_ticks += weight_at(self->walk, start) * (double)ticks;
    self->waited += ticks - polled;
    if (pattern == LATE_SENDER)
        self->recent[self->recent_end++ % RECENT_WAITS] = (struct recent_wait){number, ticks, arrival};

    const struct contact *contact = &self->last_met[partner % RECENT_PARTNERS];
    const uint64_t met = MAX(self->last_met_all, contact->partner == partner ? contact->time : 0),
                   longest = MIN(arrival, LONGEST_STRETCH * (*from - start + polled));
    const struct stretch stretch = {number, partner, moment_from(self->walk, MAX(met, arrival - longest)),
                                    self->next_moment};
    if (pattern != NO_PATTERN && stretch.first < stretch.end &&
        self->track->stretches->len < 2 * self->walk->moment_count)
        g_array_append_val(self->track->stretches, stretch);
}

static void note_overtaking(struct thread_walk *self, uint64_t sent) {
    for (struct recent_wait *last; (last = &self->recent[(self->recent_end - 1) % RECENT_WAITS])->sent > sent;
         self->recent_end--) {
        wait_at(self, last->number)->out_of_order_ticks += last->ticks;
        last->sent = 0;
    }
}

static void note_contacts(struct thread_walk *self, const struct tare_sync *sync) {
    for (uint32_t i = 0; i < sync->count; i++) {
        const struct tare_dependency *dependency = &sync->dependencies[i];
        const uint32_t partner = location_of(self, &dependency->partner);
        if (dependency->binding &&
            (dependency->kind == TARE_ON_BARRIER || dependency->kind == TARE_ON_ALL_TO_ALL))
            self->last_met_all = sync->raw;
        else if (dependency->binding)
            self->last_met[partner % RECENT_PARTNERS] =
                (struct contact){partner, MIN(dependency->partner.raw, sync->raw)};
    }
}

// A call that waited for several is charged once, for the last; for receivers, only beyond that.
static uint64_t take_sync(struct tare_replay_location *location, const struct tare_sync *sync) {
    struct thread_walk *self = location->data;
    const struct tare_dependency *last = NULL, *receiver = NULL, *poster = NULL;
    uint64_t ideal = sync->since.time, from = sync->since.raw;
    for (uint32_t i = 0; i < sync->count; i++) {
        const struct tare_dependency *dependency = &sync->dependencies[i];
        const struct tare_dependency **latest = dependency->kind == TARE_ON_RECEIVER ? &receiver : &last;
        if (dependency->out_of_order)
            note_overtaking(self, dependency->partner.raw);
        if (!dependency->binding)
            continue;
        if (!*latest || dependency->partner.raw > (*latest)->partner.raw)
            *latest = dependency;
        if (dependency->posted > (poster ? poster->posted : 0) && dependency->posted <= sync->raw)
            poster = dependency;
        ideal = MAX(ideal, dependency->partner.time);
    }
    struct tare_open_region *call = tare_top(location->follower);
    const struct tare_region *region = region_in(self->walk, call->region);
    const uint32_t class = region->class;
    // A program may also give up polling, and block in the next call.
    const bool is_transfer = !last || last->kind == TARE_ON_MESSAGE;
    if (class != TARE_CLASS_POLLS && !(is_transfer && self->worked < self->polling.ticks / 8))
        self->polling.ticks = 0;
    if (last && last->kind == TARE_ON_START) {
        location->context = last->partner.context;
        ideal = last->partner.time;
    }
    // A call may have waited before it ran a callback of the program's, such as the operator of a reduction.
    if (last && call->interrupted && region->kind == TARE_REGION_MPI && class != TARE_CLASS_POLLS) {
        charge(location, last, pattern_of(last, class), &call->entered,
               MIN(last->partner.raw, call->interrupted));
        from = MAX(from, call->entered);
    }
    if (last)
        charge(location, last, pattern_of(last, class), &from, MIN(last->partner.raw, sync->raw));
    if (poster)
        charge(location, poster, LATE_RECEIVER, &from, poster->posted);
    if (receiver)
        charge(location, receiver, pattern_of(receiver, class), &from, MIN(receiver->partner.raw, sync->raw));
    // The calls in gaps may have waited even if none of these has.
    if (last && self->walk->windows && !self->waited && self->is_selected && class != TARE_CLASS_STARTS) {
        const uint32_t number = wait_number(location, pattern_of(last, class));
        wait_at(self, number)->weighted_ticks++;
    }
    note_contacts(self, sync);
    self->polling.ticks = 0;
    self->has_waited = true;
    return self->ideal = ideal;
}

static struct tare_stream *open_location(struct tare_replay_location *location) {
    struct thread_walk *self = location->data;
    location->context = TARE_NONE;
    self->is_idle_outside = tare_archive_location(self->walk->archive, self->index)->is_device;
    self->is_selected = selects_rank(self->walk->selection, location->rank);
    self->wait_numbers = tare_pair_table_new(NULL);
    self->call_numbers = tare_pair_table_new(NULL);
    self->call_sites = g_hash_table_new(NULL, NULL);
    self->samples = NEW_ROWS(struct tare_sample);
    tare_archive_location(self->walk->archive, self->index)->samples =
        self->walk->wants_causes ? self->samples : NULL;
    if (self->walk->summary)
        self->import = begin_import(self->walk->summary, self->walk->archive, self->index);
    return tare_archive_stream(self->walk->archive, self->index);
}

static void close_location(struct tare_replay_location *location) {
    struct thread_walk *self = location->data;
    if (!self->is_selected || self->track->totals.to <= MAX(self->track->totals.from, self->walk->from))
        self->track->totals.to = 0;
    self->track->totals.end = self->time;
    self->track->totals.last_on_path = location->context;
    if (self->import.summary)
        end_import(&self->import);
    g_hash_table_unref(self->wait_numbers);
    g_hash_table_unref(self->call_numbers);
    g_hash_table_unref(self->call_sites);
    g_array_unref(self->samples);
}

// From its owner to worker 0.
static void hand_over(const struct tare_team *team, uint32_t owner, struct track *track) {
    g_autoptr(GArray) totals =
        g_array_append_vals(NEW_ROWS(struct track_totals), &track->totals, team->rank != 0);
    GArray *arrays[] = {track->waits, track->paths, track->stretches, track->moments, track->samples,
                        track->calls, totals};
    for (GArray **array = arrays; array < arrays + G_N_ELEMENTS(arrays); array++) {
        const size_t size = g_array_get_element_size(*array);
        g_autoptr(GBytes) bytes = team->rank ? NULL : team->receive(owner, TARE_TAG_COLLECTIVE);
        if (bytes)
            g_array_append_vals(*array, g_bytes_get_data(bytes, NULL),
                                (guint)(g_bytes_get_size(bytes) / size));
        else
            team->send(0, TARE_TAG_COLLECTIVE, g_bytes_new((*array)->data, (*array)->len * size));
    }
    track->totals = g_array_index(totals, struct track_totals, 0);
}

static void gather_tracks(struct walk *walk, const struct tare_team *team, uint64_t unmatched) {
    for (uint32_t i = 0; i < walk->archive->locations->len; i++) {
        struct track *track = &walk->tracks[i];
        const uint32_t owner = tare_archive_location(walk->archive, i)->rank % team->size;
        track->totals.unmatched = owner == team->rank ? unmatched : 0;
        unmatched -= track->totals.unmatched;
        if (owner != 0 && (team->rank == owner || team->rank == 0))
            hand_over(team, owner, track);
    }
}

void walk_archive(struct walk *walk, const struct tare_team *team) {
    const struct tare_archive *archive = walk->archive;
    const uint32_t count = archive->locations->len;
    g_autofree uint32_t *first_location = walk->first_location = g_new(uint32_t, archive->rank_count);
    g_autofree struct thread_walk *threads = g_new(struct thread_walk, count);
    walk->from = archive->origin + ticks_in(walk, walk->selection->from);
    walk->to = archive->origin + MIN(ticks_in(walk, walk->selection->to), UINT64_MAX - archive->origin);
    choose_moments(walk);
    if (team->rank == 0)
        tare_start_progress("reading the trace", walk->moment_count, false);
    const struct tare_region outside = {"(uninstrumented code)", "", "", .kind = TARE_REGION_OTHER};
    walk->outside = walk->wants_causes ? tare_add_region(&walk->archive->definitions, outside) : TARE_NONE;
    walk->tracks = g_new(struct track, count);
    for (uint32_t i = count; i-- > 0;) {
        walk->tracks[i] = (struct track){NEW_ROWS(struct wait),
                                         NEW_ROWS(uint32_t),
                                         NEW_ROWS(struct stretch),
                                         NEW_ROWS(struct moment),
                                         .samples = NEW_ROWS(struct noted_sample),
                                         NEW_ROWS(struct traced_calls)};
        threads[i] = (struct thread_walk){walk, &walk->tracks[i], .index = i, .next_moment_time = UINT64_MAX};
        first_location[tare_archive_location(walk->archive, i)->rank] = i;
    }
    static const struct tare_replay_client client = {
        .open = open_location, .event = take_event, .sync = take_sync, .close = close_location};
    const struct tare_replay_totals totals =
        tare_replay_archive(walk->archive, team, &client, threads, sizeof *threads);
    tare_end_progress();
    gather_tracks(walk, team, totals.unmatched_sends + totals.unmatched_receives + totals.other_unmatched);
}

void clear_walk(struct walk *walk) {
    for (uint32_t i = 0; walk->tracks && i < walk->archive->locations->len; i++) {
        g_array_unref(walk->tracks[i].waits);
        g_array_unref(walk->tracks[i].paths);
        g_array_unref(walk->tracks[i].stretches);
        g_array_unref(walk->tracks[i].moments);
        g_array_unref(walk->tracks[i].samples);
        g_array_unref(walk->tracks[i].calls);
    }
    g_free(walk->tracks);
    g_free(walk->moment_times);
    g_clear_pointer(&walk->windows, g_array_unref);
}
