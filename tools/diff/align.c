#include "diff/align.h"
#include "diff/pairing.h"

enum { MOST_STEPS = 1 << 26, MOST_GROUPS = 1000, SHOWN_STEPS = 4 };

// A call, or an operation within one. Equal steps share a symbol.
struct step {
    uint64_t bytes;
    uint32_t caller, region; // keys; `region` is 0 for an operation
    uint32_t kind, peer, tag;
    uint32_t symbol;
};

struct trace {
    struct tare_archive *archive;
    uint32_t *keys;
    GArray *locations; // those that are selected
    GArray *steps, *times;
    const struct tare_archive_location *location;
};

struct aligning {
    struct alignment result;
    bool across_ranks, cut_short, has_gaps;
    struct trace traces[SIDES];
    GHashTable *regions, *left_out, *group_index; // the first two are by key
    uint32_t pairs, parted_pairs;
    // Of the current pair of threads.
    GHashTable *symbols;
    GPtrArray *symbol_list;
    struct trace *reading;
    struct tare_follower follower; // an open region's data is the key of the innermost one that is compared
    bool is_full;
};

static guint hash_step(const void *key) {
    const struct step *step = key;
    return (((step->caller * 8191 + step->region) * 8191 + step->peer) * 8191 + step->tag) * 8191 +
           (guint)step->bytes;
}

static gboolean equal_steps(const void *a, const void *b) {
    return memcmp(a, b, offsetof(struct step, symbol)) == 0;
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

static void add_step(struct aligning *self, struct step step, uint64_t time) {
    const struct trace *trace = self->reading;
    struct step *known = g_hash_table_lookup(self->symbols, &step);
    if (!known) {
        step.symbol = self->symbol_list->len;
        g_hash_table_add(self->symbols, known = g_memdup2(&step, sizeof step));
        g_ptr_array_add(self->symbol_list, known);
    }
    g_array_append_val(trace->steps, known->symbol);
    APPEND(trace->times, float,
           (float)((double)(int64_t)(time - trace->archive->origin) / trace->archive->ticks_per_second));
    self->cut_short |= self->is_full = trace->steps->len == MOST_STEPS;
}

static void take_event(void *context, const struct tare_event *event) {
    struct aligning *self = context;
    const struct tare_operation *operation = &event->operation;
    struct tare_open_region *top = tare_top(&self->follower);
    const uint32_t caller = (uint32_t)top->data;
    if (event->kind == TARE_EVENT_ENTER &&
        tare_region(&self->reading->archive->definitions, event->region)->class == TARE_CLASS_GAP) {
        self->has_gaps = self->is_full = true;
    } else if (event->kind == TARE_EVENT_OPERATION && verb_of(operation->kind)) {
        const uint32_t peer = self->across_ranks ? TARE_NONE : operation->peer;
        add_step(self, (struct step){operation->bytes, caller, 0, operation->kind, peer, operation->tag, 0},
                 event->time);
    } else if ((event->kind == TARE_EVENT_ENTER || event->kind == TARE_EVENT_BRACKET) &&
               !g_hash_table_contains(self->left_out, GUINT_TO_POINTER(self->reading->keys[event->region]))) {
        top->data = self->reading->keys[event->region];
        if (event->kind == TARE_EVENT_ENTER)
            add_step(self, (struct step){.caller = caller, .region = (uint32_t)top->data}, event->time);
    }
}

static void read_steps(struct aligning *self, struct trace *trace, uint32_t location) {
    self->reading = trace;
    self->follower = (struct tare_follower){.sink = take_event, .context = self};
    self->is_full = false;
    trace->location = tare_archive_location(trace->archive, location);
    trace->steps->len = trace->times->len = 0;
    tare_follow_stream(&self->follower, tare_archive_stream(trace->archive, location), &self->is_full);
    require(!trace->archive->damage, "%s", trace->archive->damage->message);
}

static const struct step *step_at(const struct aligning *self, enum side side, uint32_t index) {
    return self->symbol_list->pdata[g_array_index(self->traces[side].steps, uint32_t, index)];
}

static const struct tare_region *region_with(const struct aligning *self, uint32_t key) {
    return key ? g_hash_table_lookup(self->regions, GUINT_TO_POINTER(key)) : &no_region;
}

static const char *format_step(const struct aligning *self, const struct step *step) {
    if (step->region)
        return region_with(self, step->region)->name;
    const char *verb = verb_of(step->kind);
    return format("%s (%s%s)",
                  step->peer == TARE_NONE ? format("%.*s", (int)strcspn(verb, " "), verb)
                                          : format("%s %u", verb, step->peer),
                  format_bytes(step->bytes), step->tag ? format(", tag %u", step->tag) : "");
}

static struct parting_side side_of(const struct aligning *self, const struct parting *parting,
                                   enum side side) {
    const struct trace *trace = &self->traces[side];
    const uint32_t start = parting->start[side], length = parting->end[side] - start,
                   count = trace->times->len;
    GArray *only = NEW_ROWS(const char *);
    for (uint32_t i = 0; i < MIN(length, SHOWN_STEPS); i++)
        APPEND(only, const char *, format_step(self, step_at(self, side, start + i)));
    return (struct parting_side){trace->location->rank, trace->location->thread, length,
                                 count ? g_array_index(trace->times, float, MIN(start, count - 1)) : 0, only};
}

static void take_parting(void *context, const struct parting *parting) {
    struct aligning *self = context;
    struct step first[SIDES] = {0};
    for (enum side side = A; side < SIDES; side++) {
        self->result.unmatched[side] += parting->end[side] - parting->start[side];
        if (parting->end[side] > parting->start[side])
            first[side] = *step_at(self, side, parting->start[side]);
    }
    self->result.places++;
    struct parting_group *group = OBTAIN(self->result.groups, self->group_index, struct parting_group,
                                         "%u %u %u %u %u %u", first[A].caller, first[A].region, first[A].kind,
                                         first[B].caller, first[B].region, first[B].kind);
    const uint32_t step = parting->start[A];
    if (group->count++ == 0 && self->result.groups->len <= MOST_GROUPS)
        *group = (struct parting_group){region_with(self, first[parting->end[B] > parting->start[B]].caller),
                                        step ? format_step(self, step_at(self, A, step - 1)) : "", step, 1,
                                        .sides = {side_of(self, parting, A), side_of(self, parting, B)}};
}

static void align_threads(struct aligning *self, uint32_t of_a, uint32_t of_b) {
    g_hash_table_remove_all(self->symbols);
    g_ptr_array_set_size(self->symbol_list, 0);
    read_steps(self, &self->traces[A], of_a);
    read_steps(self, &self->traces[B], of_b);
    GArray *first = self->traces[A].steps, *second = self->traces[B].steps;
    if (self->has_gaps) // towards a gap, calls lose their partners
        first->len = second->len = MIN(first->len, second->len) / 2;
    self->result.steps[A] += first->len;
    self->result.steps[B] += second->len;
    const uint64_t places = self->result.places;
    find_partings((GArray *[]){self->traces[A].steps, self->traces[B].steps}, self->symbol_list->len,
                  take_parting, self);
    self->parted_pairs += self->result.places > places;
    self->pairs++;
}

// Ranks are paired by their number. Across ranks, each side has only its first.
static void *place_of_thread(const struct aligning *self, enum side side, uint32_t index) {
    const struct tare_archive_location *location = tare_archive_location(self->traces[side].archive, index);
    return tare_pair(self->across_ranks ? 0 : location->rank, location->thread);
}

// Which calls of a short and frequent region are timed is a matter of chance, so none of them is compared.
static struct trace open_trace(struct aligning *self, const Summary *summary, GHashTable *shared_names) {
    const uint32_t *in_profile = region_keys(shared_names, &summary->definitions);
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        const struct region_totals *region = totals_of(summary, i);
        if (region->totals.timed_calls < region->totals.calls || region->counted_from < INFINITY)
            g_hash_table_add(self->left_out, GUINT_TO_POINTER(in_profile[i]));
    }
    struct tare_archive *archive = open_archive(find_traced_run(summary->source.name).anchor);
    uint32_t *keys = region_keys(shared_names, &archive->definitions);
    for (uint32_t i = 0; i < archive->definitions.regions->len; i++)
        g_hash_table_insert(self->regions, GUINT_TO_POINTER(keys[i]),
                            g_memdup2(tare_region(&archive->definitions, i), sizeof no_region));
    GArray *locations = select_locations(summary->selection, archive);
    const uint32_t *indices = (const uint32_t *)locations->data;
    while (self->across_ranks && locations->len &&
           tare_archive_location(archive, indices[locations->len - 1])->rank !=
               tare_archive_location(archive, indices[0])->rank)
        locations->len--;
    return (struct trace){archive, keys, locations, NEW_ROWS(uint32_t), NEW_ROWS(float), NULL};
}

static int by_time(const void *a, const void *b) {
    return TARE_COMPARE(((const struct parting_group *)a)->sides->time,
                        ((const struct parting_group *)b)->sides->time);
}

static const char *summarise(const struct aligning *self) {
    const struct alignment *all = &self->result;
    const uint32_t unpaired =
                       self->traces[A].locations->len + self->traces[B].locations->len - 2 * self->pairs,
                   left_out = g_hash_table_size(self->left_out);
    GArray *sentences = NEW_ROWS(const char *);
    if (all->places)
        add_sentence(sentences,
                     "The traces part on %s of %u threads. A has %s of its %s calls and messages alone, and "
                     "B %s of %s.",
                     format_count(self->parted_pairs), self->pairs, format_count(all->unmatched[A]),
                     format_count(all->steps[A]), format_count(all->unmatched[B]),
                     format_count(all->steps[B]));
    else
        add_sentence(sentences, "The traces have the same %s calls and messages in the same order.",
                     format_count(all->steps[A]));
    if (unpaired)
        add_sentence(sentences, "Threads that only one side has: %u.", unpaired);
    if (left_out)
        add_sentence(
            sentences,
            "Regions left out because not all their calls were timed: %u; TARE_MODE=full times them.",
            left_out);
    if (self->has_gaps)
        add_sentence(sentences,
                     "A run was traced in windows, so only the start of each thread was compared.");
    else if (self->cut_short)
        add_sentence(sentences, "Only the first %s of a thread were read.", format_count(MOST_STEPS));
    return join_texts(sentences, " ", tare_intern);
}

const struct alignment *align_traces(const Comparison *comparison) {
    struct aligning *self =
        NEW(struct aligning, .result.groups = NEW_ROWS(struct parting_group),
            .across_ranks = comparison->across_ranks, .regions = g_hash_table_new(NULL, NULL),
            .left_out = g_hash_table_new(NULL, NULL), .group_index = new_row_index(),
            .symbols = g_hash_table_new(hash_step, equal_steps),
            .symbol_list = g_ptr_array_new_with_free_func(g_free));
    GHashTable *shared_names = find_shared_names(comparison);
    for (enum side side = A; side < SIDES; side++)
        self->traces[side] = open_trace(self, first_repeat(comparison, side)->summary, shared_names);
    for (uint32_t a = 0, b = 0; a < self->traces[A].locations->len && b < self->traces[B].locations->len;) {
        const uint32_t of_a = g_array_index(self->traces[A].locations, uint32_t, a),
                       of_b = g_array_index(self->traces[B].locations, uint32_t, b);
        const int order =
            tare_compare_pointers(place_of_thread(self, A, of_a), place_of_thread(self, B, of_b), NULL);
        if (order == 0)
            align_threads(self, of_a, of_b);
        a += order <= 0;
        b += order >= 0;
    }
    g_array_set_size(self->result.groups, MIN(self->result.groups->len, MOST_GROUPS));
    g_array_sort(self->result.groups, by_time);
    self->result.summary = summarise(self);
    return &self->result;
}
