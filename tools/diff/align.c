// Aligns two traces thread by thread, and groups the places where their calls and messages part.
#include "diff/pairing.h"
#include "diff/sequence.h"

#include <math.h>

enum { MOST_STEPS = 1 << 26, MOST_GROUPS = 1000, SHOWN_STEPS = 4 };

// A call, or an operation within one. Equal steps share a symbol.
struct step {
    GQuark caller, region; // `region` is 0 for an operation
    uint32_t kind, peer, tag;
    uint64_t bytes;
};

struct symbol {
    struct step step; // first, so that a symbol can be looked up by it
    uint32_t number;
};

struct trace {
    struct tare_archive archive;
    GQuark *keys;
    GArray *locations; // those that are selected
    GArray *steps, *times;
    const struct tare_archive_location *location;
};

struct aligning {
    const Comparison *comparison;
    struct trace traces[SIDES];
    GHashTable *regions;  // by key
    GHashTable *left_out; // keys
    GHashTable *symbols;  // these two are of the current pair of threads
    GPtrArray *symbol_list;
    bool cut_short;
    json_t *groups;
    uint64_t steps[SIDES], unmatched[SIDES], places, parted_threads;
};

static guint hash_step(const void *key) {
    const struct step *step = key;
    return (((step->caller * 8191 + step->region) * 8191 + step->peer) * 8191 + step->tag) * 8191 +
           (guint)step->bytes;
}

static gboolean equal_steps(const void *a, const void *b) {
    const struct step *left = a, *right = b;
    return left->caller == right->caller && left->region == right->region && left->kind == right->kind &&
           left->peer == right->peer && left->tag == right->tag && left->bytes == right->bytes;
}

static uint32_t symbol_of(struct aligning *self, struct step step) {
    struct symbol *symbol = g_hash_table_lookup(self->symbols, &step);
    if (!symbol) {
        symbol = g_memdup2(&(struct symbol){step, self->symbol_list->len}, sizeof *symbol);
        g_ptr_array_add(self->symbol_list, symbol);
        g_hash_table_add(self->symbols, symbol);
    }
    return symbol->number;
}

// NULL for an operation that is no message.
static const char *verb_of(uint32_t kind) {
    static const char *const verbs[] = {[TARE_SEND] = "send to",
                                        [TARE_ISEND] = "send to",
                                        [TARE_RECV] = "receive from",
                                        [TARE_IRECV] = "receive from",
                                        [TARE_PUT] = "put to",
                                        [TARE_GET] = "get from",
                                        [TARE_ATOMIC] = "update",
                                        [TARE_COLLECTIVE_END] = "collective with root",
                                        [TARE_COLLECTIVE_COMPLETE] = "collective with root"};
    return kind < G_N_ELEMENTS(verbs) ? verbs[kind] : NULL;
}

struct reading {
    struct aligning *aligning;
    struct trace *trace;
    struct tare_follower follower; // an open region's data is the key of the innermost one that is compared
    bool is_full;
};

static void take_event(void *context, const struct tare_event *event) {
    struct reading *reading = context;
    struct aligning *self = reading->aligning;
    const struct trace *trace = reading->trace;
    const struct tare_operation *operation = &event->operation;
    struct tare_open_region *top = tare_top(&reading->follower);
    struct step step = {.caller = (GQuark)top->data};
    if (event->kind == TARE_EVENT_ENTER || event->kind == TARE_EVENT_BRACKET) {
        if (g_hash_table_contains(self->left_out, GUINT_TO_POINTER(trace->keys[event->region])))
            return;
        top->data = step.region = trace->keys[event->region];
        if (event->kind == TARE_EVENT_BRACKET)
            return;
    } else if (event->kind == TARE_EVENT_OPERATION && verb_of(operation->kind)) {
        step.kind = operation->kind;
        step.peer = self->comparison->across_ranks ? TARE_NONE : operation->peer;
        step.tag = operation->tag;
        step.bytes = operation->bytes;
    } else {
        return;
    }
    const uint32_t symbol = symbol_of(self, step);
    const float seconds =
        (float)((double)(int64_t)(event->time - trace->archive.origin) / trace->archive.ticks_per_second);
    g_array_append_val(trace->steps, symbol);
    g_array_append_val(trace->times, seconds);
    reading->is_full = trace->steps->len == MOST_STEPS;
}

static void read_steps(struct aligning *self, struct trace *trace, uint32_t index) {
    const uint32_t location = g_array_index(trace->locations, uint32_t, index);
    struct reading reading = {self, trace, .follower = {.sink = take_event, .context = &reading}};
    trace->location = tare_archive_location(&trace->archive, location);
    g_array_set_size(trace->steps, 0);
    g_array_set_size(trace->times, 0);
    tare_follow_stream(&reading.follower, tare_archive_stream(&trace->archive, location), &reading.is_full);
    self->cut_short |= reading.is_full;
}

static const struct step *step_at(const struct aligning *self, enum side side, uint32_t index) {
    return self->symbol_list->pdata[g_array_index(self->traces[side].steps, uint32_t, index)];
}

static const struct tare_region *region_with(const struct aligning *self, GQuark key) {
    static const struct tare_region none = {.name = "", .file = ""};
    return key ? g_hash_table_lookup(self->regions, GUINT_TO_POINTER(key)) : &none;
}

static json_t *describe_step(const struct aligning *self, const struct step *step) {
    if (step->region)
        return json_string(region_with(self, step->region)->name);
    const char *verb = verb_of(step->kind);
    return json_sprintf("%s%s (%s%s)",
                        step->peer == TARE_NONE ? format("%.*s", (int)strcspn(verb, " "), verb) : verb,
                        step->peer == TARE_NONE ? "" : format(" %u", step->peer),
                        format_bytes((double)step->bytes), step->tag ? format(", tag %u", step->tag) : "");
}

static json_t *describe_parting(const struct aligning *self, const struct parting *parting, GQuark caller) {
    json_t *sides = json_array();
    for (enum side side = A; side < SIDES; side++) {
        const struct trace *trace = &self->traces[side];
        json_t *first = json_array();
        for (uint32_t i = parting->start[side];
             i < MIN(parting->end[side], parting->start[side] + SHOWN_STEPS); i++)
            json_array_append_new(first, describe_step(self, step_at(self, side, i)));
        const double seconds =
            trace->times->len
                ? g_array_index(trace->times, float, MIN(parting->start[side], trace->times->len - 1))
                : 0;
        json_array_append_new(
            sides, json_pack("{sI sI sf sI so}", "rank", (json_int_t)trace->location->rank, "thread",
                             (json_int_t)trace->location->thread, "time_s", seconds, "length",
                             (json_int_t)parting->end[side] - parting->start[side], "only", first));
    }
    const struct tare_region *region = region_with(self, caller);
    return json_pack("{ss ss sI sI so so}", "region", region->name, "file", region->file, "line",
                     (json_int_t)region->line, "step", (json_int_t)parting->start[A], "after",
                     parting->start[A] ? describe_step(self, step_at(self, A, parting->start[A] - 1))
                                       : json_string(""),
                     "sides", sides);
}

// Partings that start with the same calls, or the same sorts of message, are one group. It shows the first.
static void take_parting(void *context, const struct parting *parting) {
    struct aligning *self = context;
    struct step first[SIDES] = {0};
    for (enum side side = A; side < SIDES; side++) {
        self->unmatched[side] += parting->end[side] - parting->start[side];
        if (parting->end[side] > parting->start[side])
            first[side] = *step_at(self, side, parting->start[side]);
    }
    self->places++;
    g_autofree char *key = g_strdup_printf("%u %u %u %u %u %u", first[A].caller, first[A].region,
                                           first[A].kind, first[B].caller, first[B].region, first[B].kind);
    json_t *group = json_object_get(self->groups, key);
    if (!group && json_object_size(self->groups) < MOST_GROUPS)
        json_object_set_new(
            self->groups, key,
            group = describe_parting(self, parting, first[parting->end[B] > parting->start[B]].caller));
    json_object_set_new(group, "count", json_integer(integer_at(group, "count") + 1));
}

static void align_threads(struct aligning *self, uint32_t of_a, uint32_t of_b) {
    g_hash_table_remove_all(self->symbols);
    g_ptr_array_set_size(self->symbol_list, 0);
    read_steps(self, &self->traces[A], of_a);
    read_steps(self, &self->traces[B], of_b);
    const uint64_t places = self->places;
    find_partings((GArray *[]){self->traces[A].steps, self->traces[B].steps}, self->symbol_list->len,
                  take_parting, self);
    self->parted_threads += self->places > places;
    for (enum side side = A; side < SIDES; side++)
        self->steps[side] += self->traces[side].steps->len;
}

// Ranks are paired by their number. Across ranks, each side has only its first.
static uint64_t place_of_thread(const struct aligning *self, enum side side, uint32_t index) {
    const struct trace *trace = &self->traces[side];
    const struct tare_archive_location *location =
        tare_archive_location(&trace->archive, g_array_index(trace->locations, uint32_t, index));
    return (uint64_t)(self->comparison->across_ranks ? 0 : location->rank) << 32 | location->thread;
}

// Returns the number of pairs.
static uint32_t align_all(struct aligning *self) {
    uint32_t pairs = 0;
    for (uint32_t a = 0, b = 0; a < self->traces[A].locations->len && b < self->traces[B].locations->len;) {
        const uint64_t place_a = place_of_thread(self, A, a), place_b = place_of_thread(self, B, b);
        if (place_a == place_b)
            align_threads(self, a, b);
        pairs += place_a == place_b;
        a += place_a <= place_b;
        b += place_b <= place_a;
    }
    return pairs;
}

// Which calls of a short and frequent region are timed is a matter of chance, so none of them is compared.
static bool open_trace(struct aligning *self, enum side side, GHashTable *shared_names, GError **error) {
    struct trace *trace = &self->traces[side];
    const struct repeat *repeat = repeat_at(self->comparison, first_of(self->comparison, side));
    g_autofree GQuark *keys = region_keys(shared_names, &repeat->summary.definitions);
    for (uint32_t i = 0; i < repeat->summary.definitions.regions->len; i++) {
        const struct region_totals *region = totals_of(&repeat->summary, i);
        if (region->totals.timed_calls < region->totals.calls || region->counted_from < INFINITY)
            g_hash_table_add(self->left_out, GUINT_TO_POINTER(keys[i]));
    }
    g_auto(Run) run = {0};
    if (!find_trace(run_name(&repeat->run), &run, error))
        return false;
    trace->locations = g_array_new(false, false, sizeof(uint32_t));
    trace->steps = g_array_new(false, false, sizeof(uint32_t));
    trace->times = g_array_new(false, false, sizeof(float));
    if (!tare_archive_open(&trace->archive, run.anchor, NULL, NULL, error))
        return false;
    trace->keys = region_keys(shared_names, &trace->archive.definitions);
    for (uint32_t i = 0; i < trace->archive.definitions.regions->len; i++)
        g_hash_table_insert(self->regions, GUINT_TO_POINTER(trace->keys[i]),
                            (void *)tare_region(&trace->archive.definitions, i));
    for (uint32_t i = 0; i < trace->archive.locations->len; i++) {
        const uint32_t rank = tare_archive_location(&trace->archive, i)->rank;
        const bool is_further_rank = trace->locations->len && rank != trace->location->rank;
        if (!selects_rank(&self->comparison->selections[side], rank) ||
            (self->comparison->across_ranks && is_further_rank))
            continue;
        trace->location = tare_archive_location(&trace->archive, i);
        g_array_append_val(trace->locations, i);
    }
    return true;
}

static void clear_aligning(struct aligning *self) {
    for (struct trace *trace = self->traces; trace < self->traces + SIDES && trace->locations; trace++) {
        tare_archive_close(&trace->archive);
        g_free(trace->keys);
        g_array_unref(trace->locations);
        g_array_unref(trace->steps);
        g_array_unref(trace->times);
    }
    g_hash_table_unref(self->regions);
    g_hash_table_unref(self->left_out);
    g_hash_table_unref(self->symbols);
    g_ptr_array_unref(self->symbol_list);
    json_decref(self->groups);
}

static int by_time(const void *a, const void *b) {
    const double left = number_at(json_array_get(json_object_get(*(json_t *const *)a, "sides"), A), "time_s"),
                 right =
                     number_at(json_array_get(json_object_get(*(json_t *const *)b, "sides"), A), "time_s");
    return (left > right) - (left < right);
}

static json_t *list_groups(const struct aligning *self) {
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    json_t *rows = json_array(), *group;
    const char *key;
    json_object_foreach(self->groups, key, group) g_ptr_array_add(groups, group);
    g_ptr_array_sort(groups, by_time);
    for (uint32_t i = 0; i < groups->len; i++)
        json_array_append(rows, groups->pdata[i]);
    return rows;
}

static const char *summarise(const struct aligning *self, uint32_t pairs) {
    const uint32_t unpaired = self->traces[A].locations->len + self->traces[B].locations->len - 2 * pairs,
                   left_out = g_hash_table_size(self->left_out);
    return format(
        "%s%s%s%s",
        self->places ? format("The traces part on %s of %u threads. A has %s of its %s calls and messages "
                              "alone, and B %s of %s.",
                              format_count((double)self->parted_threads), pairs,
                              format_count((double)self->unmatched[A]), format_count((double)self->steps[A]),
                              format_count((double)self->unmatched[B]), format_count((double)self->steps[B]))
                     : format("The traces have the same %s calls and messages in the same order.",
                              format_count((double)self->steps[A])),
        unpaired ? format(" Threads that only one side has: %u.", unpaired) : "",
        left_out
            ? format(
                  " Regions left out because not all their calls were timed: %u; TARE_MODE=full times them.",
                  left_out)
            : "",
        self->cut_short ? format(" Only the first %s of a thread were read.", format_count(MOST_STEPS)) : "");
}

json_t *align_traces(const Comparison *comparison, GError **error) {
    __attribute__((cleanup(clear_aligning))) struct aligning self = {
        .comparison = comparison,
        .regions = g_hash_table_new(NULL, NULL),
        .left_out = g_hash_table_new(NULL, NULL),
        .symbols = g_hash_table_new(hash_step, equal_steps),
        .symbol_list = g_ptr_array_new_with_free_func(g_free),
        .groups = json_object()};
    g_autoptr(GHashTable) shared_names = find_shared_names(comparison);
    if (!open_trace(&self, A, shared_names, error) || !open_trace(&self, B, shared_names, error))
        return NULL;
    const uint32_t pairs = align_all(&self);
    for (enum side side = A; side < SIDES; side++)
        if (self.traces[side].archive.damage) {
            tare_set_error(error, "%s", self.traces[side].archive.damage->message);
            return NULL;
        }
    return json_pack("{ss sI s[I I] s[I I] so}", "summary", summarise(&self, pairs), "places",
                     (json_int_t)self.places, "steps", (json_int_t)self.steps[A], (json_int_t)self.steps[B],
                     "unmatched", (json_int_t)self.unmatched[A], (json_int_t)self.unmatched[B], "partings",
                     list_groups(&self));
}
