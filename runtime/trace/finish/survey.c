#include "trace/finish/survey.h"
#include "trace/finish/serials.h"

// An operation, as tare_place_in_spool has it.
struct sighting {
    uint64_t request, place, serial;
    struct tare_channel channel;
    bool sends;
};

// Each rank's events are read twice: to find what it has, and then to judge each operation.
struct survey {
    const struct tare_team *team;
    const struct tare_definitions *definitions;
    GHashTable *pairs, *collectives;
    GHashTable *outboxes; // by worker
    uint32_t *letters;    // how many each worker will get
    uint64_t lag;
    // While a rank is read:
    struct tare_spool *spool;
    GHashTable *own[2]; // by `sends`; NULL in the second reading
    GHashTable *requests;
    GArray *half_traced;
    GArray *begins; // the places of the open collectives
};

static void drop(const struct survey *self, uint64_t place) {
    if (!self->own[0])
        g_array_append_val(self->half_traced, place);
}

static bool has_partners(const struct survey *self, const struct sighting *seen) {
    if (seen->channel.family != TARE_COLLECTIVES)
        return tare_all_have_serial(self->pairs, seen->channel, 2, seen->serial);
    const struct tare_scope *members = tare_scope_members(self->definitions, seen->channel.scope);
    return !members || members->size < 2 ||
           tare_all_have_serial(self->collectives, seen->channel, members->size, seen->serial);
}

// All the records of this end are in the trace. `other` is the place of its other record, if it has two.
static void take_whole(const struct survey *self, const struct sighting *seen, uint64_t other) {
    if (seen->serial && seen->serial != UINT64_MAX && self->own[0]) {
        tare_note_serial(self->own[seen->sends], seen->channel, seen->serial);
    } else if (seen->serial && !self->own[0] && !has_partners(self, seen)) {
        drop(self, seen->place);
        if (other != seen->place)
            drop(self, other);
    }
}

static gboolean drop_request(G_GNUC_UNUSED void *key, void *start, void *self) {
    if (((struct sighting *)start)->serial || ((struct sighting *)start)->channel.family != TARE_COLLECTIVES)
        drop(self, ((struct sighting *)start)->place);
    return true;
}

static void start_request(struct survey *self, const struct sighting *seen) {
    struct sighting *earlier = g_hash_table_lookup(self->requests, seen);
    if (earlier)
        drop_request(NULL, earlier, self);
    g_hash_table_add(self->requests, g_memdup2(seen, sizeof *seen));
}

static void end_request(struct survey *self, const struct sighting *seen, uint8_t kind) {
    const struct sighting *start = g_hash_table_lookup(self->requests, seen);
    if (!start)
        drop(self, seen->place);
    else if (kind == TARE_IRECV)
        take_whole(self, seen, start->place);
    else
        take_whole(self, start, seen->place);
    g_hash_table_remove(self->requests, seen);
}

static void take_operation(struct survey *self, const struct tare_operation *operation, uint64_t place) {
    const uint8_t kind = operation->kind;
    const bool is_unsure = (kind == TARE_RECV || kind == TARE_IRECV || kind == TARE_PROBE) &&
                           operation->level == TARE_OUT_OF_TURN;
    const struct sighting seen = {operation->id, place, is_unsure ? UINT64_MAX : tare_serial_of(operation),
                                  tare_channel_of(self->definitions, self->spool->rank, operation),
                                  kind == TARE_SEND || kind == TARE_ISEND || kind == TARE_SIGNAL};
    switch (kind) {
    case TARE_ISEND:
    case TARE_IRECV_REQUEST:
    case TARE_COLLECTIVE_REQUEST:
        start_request(self, &seen);
        break;
    case TARE_ISEND_COMPLETE:
    case TARE_IRECV:
    case TARE_CANCELLED:
    case TARE_COLLECTIVE_COMPLETE:
        end_request(self, &seen, kind);
        break;
    case TARE_COLLECTIVE_BEGIN:
    case TARE_WINDOW_COLLECTIVE_BEGIN:
        g_array_append_val(self->begins, place);
        break;
    case TARE_COLLECTIVE_END:
    case TARE_WINDOW_COLLECTIVE_END:
        take_whole(self, &seen,
                   self->begins->len ? g_array_index(self->begins, uint64_t, --self->begins->len) : place);
        break;
    default:
        if (kind != TARE_PROBE || !self->own[0])
            take_whole(self, &seen, place);
    }
}

// A rank's lag is that of its first thread with a gap, at the first.
static void read_rank(struct survey *self, struct tare_spool *spool) {
    const uint64_t damaged = spool->process.incidents[TARE_DAMAGED];
    bool has_lag = false;
    self->spool = spool;
    const bool has_messages = spool->process.job_size;
    for (uint32_t thread = 0; thread < spool->thread_count && (has_messages || !has_lag); thread++) {
        struct tare_stream *stream = tare_spool_stream(spool, thread, NULL);
        struct tare_step steps[TARE_STEP_BATCH];
        struct tare_event event;
        self->begins->len = 0;
        for (uint64_t count = 0; has_messages || !has_lag;) {
            while (stream->next_steps(stream, steps) == TARE_STEP_BATCH)
                continue;
            if (!stream->next(stream, &event))
                break;
            if (event.kind == TARE_EVENT_OPERATION)
                take_operation(self, &event.operation, tare_place_in_spool(thread, count++));
            if (event.kind == TARE_EVENT_SKIP && !has_lag)
                self->lag = MIN(self->lag, event.raw_time - MIN(event.time, event.raw_time));
            has_lag |= event.kind == TARE_EVENT_SKIP;
        }
        stream->close(stream);
    }
    g_hash_table_foreach_remove(self->requests, drop_request, self);
    spool->process.incidents[TARE_DAMAGED] = damaged; // the conversion counts them
}

static void hand_on(void *key, G_GNUC_UNUSED void *value, void *survey) {
    struct survey *self = survey;
    struct tare_serials *serials = key;
    const struct tare_channel *channel = &serials->channel;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    tare_pack_serials(bytes, serials);
    tare_add_parties(channel->family == TARE_COLLECTIVES ? self->collectives : self->pairs, bytes->data,
                     bytes->len);
    const uint32_t other = channel->from == self->spool->rank ? channel->to : channel->from,
                   worker = other % self->team->size;
    if (channel->family == TARE_COLLECTIVES || other == TARE_NONE || worker == self->team->rank)
        return;
    if (!self->letters[worker]) {
        self->letters[worker] = 1;
        g_hash_table_insert(self->outboxes, GUINT_TO_POINTER(worker), g_byte_array_new());
    }
    g_byte_array_append(g_hash_table_lookup(self->outboxes, GUINT_TO_POINTER(worker)), bytes->data,
                        bytes->len);
}

static void send_outbox(void *worker, void *bytes, void *survey) {
    ((struct survey *)survey)
        ->team->send(GPOINTER_TO_UINT(worker), TARE_TAG_SURVEY, g_byte_array_free_to_bytes(bytes));
}

static size_t size_of_letters(const struct survey *self) {
    return (self->team->size + 1) / 2 * sizeof(uint64_t);
}

static void pack_one(void *serials, G_GNUC_UNUSED void *value, void *bytes) {
    tare_pack_serials(bytes, serials);
}

// The lag, the letters, and the collectives. The worker keeps none of the last two.
static GBytes *pack(void *survey) {
    struct survey *self = survey;
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), (void *)&self->lag, sizeof self->lag);
    g_byte_array_append(bytes, (void *)self->letters, (guint)size_of_letters(self));
    g_hash_table_foreach(self->collectives, pack_one, bytes);
    g_hash_table_remove_all(self->collectives);
    memset(self->letters, 0, size_of_letters(self));
    return g_byte_array_free_to_bytes(bytes);
}

static void add(void *survey, GBytes *packed) {
    struct survey *self = survey;
    const uint64_t *lag = g_bytes_get_data(packed, NULL);
    const size_t start = sizeof *lag + size_of_letters(self);
    self->lag = MIN(self->lag, *lag);
    for (uint32_t i = 0; i < self->team->size; i++)
        self->letters[i] += ((const uint32_t *)(lag + 1))[i];
    tare_add_parties(self->collectives, (const char *)lag + start, g_bytes_get_size(packed) - start);
}

static void share(struct survey *self) {
    g_hash_table_foreach(self->outboxes, send_outbox, self);
    g_autoptr(GBytes) all = tare_team_merge(self->team, pack, add, self);
    add(self, all);
    for (uint32_t left = self->letters[self->team->rank]; left;) {
        g_autoptr(GBytes) letter = self->team->receive(TARE_NONE, TARE_TAG_SURVEY);
        if (letter)
            tare_add_parties(self->pairs, g_bytes_get_data(letter, NULL), g_bytes_get_size(letter));
        left -= letter != NULL;
    }
}

static int by_place(const void *a, const void *b) {
    return TARE_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void tare_survey(const struct tare_team *team, const struct tare_definitions *definitions,
                 struct tare_spool *spools, uint32_t count) {
    if (!tare_has_gaps(definitions))
        return;
    g_autoptr(GHashTable) pairs = tare_serials_new(), collectives = tare_serials_new(),
                          outboxes = g_hash_table_new(NULL, NULL),
                          requests = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GArray) begins = NEW_ROWS(uint64_t), half_traced = NEW_ROWS(uint64_t);
    g_autofree uint32_t *letters = g_new0(uint32_t, team->size + 1);
    struct survey self = {team,       definitions,          pairs,       collectives, outboxes, letters,
                          UINT64_MAX, .requests = requests, half_traced, begins};
    for (uint32_t i = 0; i < count; i++) {
        g_autoptr(GHashTable) receives = self.own[0] = tare_serials_new(),
                              sends = self.own[1] = tare_serials_new();
        read_rank(&self, &spools[i]);
        g_hash_table_foreach(receives, hand_on, &self);
        g_hash_table_foreach(sends, hand_on, &self);
    }
    share(&self);
    self.own[0] = self.own[1] = NULL;
    const uint64_t lag = self.lag;
    for (uint32_t i = 0; i < count; i++) {
        if (spools[i].process.job_size)
            read_rank(&self, &spools[i]);
        g_array_sort(half_traced, by_place);
        g_array_append_vals(spools[i].half_traced, half_traced->data, half_traced->len);
        half_traced->len = 0;
        spools[i].lag = lag;
    }
}
