#include "trace/otf2/reader.h"

#include <glib/gstdio.h>
#include <inttypes.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" // libotf2 fixes the callbacks' signatures

// A short file is read whole: each open reader holds a chunk, and libotf2 searches them in a list.
enum { BATCH = 64, SHORT_FILE = 16384 };

struct archive_stream {
    struct tare_stream stream;
    struct tare_archive *archive;
    const struct tare_archive_location *location;
    OTF2_EvtReader *reader;
    uint64_t records, file_size, time;
    bool started, ended;
    uint32_t next, count, capacity, counter_sets, last_region;
    struct tare_event *events;
    const struct tare_context *path;
    struct archive_stream *recorder; // the next in a list
    uint64_t shown_time;
    const uint64_t *counters;
    uint64_t counter_values[BATCH + 1][TARE_MAX_COUNTERS];
};

static struct tare_event *push(struct archive_stream *self, enum tare_event_kind kind) {
    if (G_UNLIKELY(self->count == self->capacity))
        self->events = g_renew(struct tare_event, self->events, self->capacity = 2 * self->capacity + 8);
    struct tare_event *event = &self->events[self->count++];
    event->kind = kind;
    event->time = event->raw_time = self->time;
    event->counters = self->counters;
    return event;
}

__attribute__((noinline)) static void advance_oddly(struct archive_stream *self, uint64_t time) {
    if (self->started) {
        TARE_FLAW_AT(self->archive, self->location, "time runs backwards at %" PRIu64, time);
        return;
    }
    self->started = true;
    self->time = time;
    push(self, TARE_EVENT_START);
}

static inline void advance(struct archive_stream *self, uint64_t time) {
    if (G_LIKELY(time >= self->time && self->started))
        self->time = time;
    else
        advance_oddly(self, time);
}

static inline OTF2_CallbackCode add_frame(struct archive_stream *self, enum tare_event_kind kind,
                                          uint64_t time, OTF2_RegionRef reference) {
    const GArray *numbers = self->archive->region_numbers;
    uint32_t region = reference < numbers->len ? g_array_index(numbers, uint32_t, reference) - 1 : TARE_NONE;
    if (G_UNLIKELY(region == TARE_NONE) &&
        (region = tare_number_of(self->archive, TARE_REGIONS, reference)) == TARE_NONE)
        region = TARE_UNKNOWN_CALLERS;
    advance(self, time);
    self->last_region = region;
    if (!self->archive->skips_regions)
        push(self, kind)->region = region;
    return OTF2_CALLBACK_SUCCESS;
}

// The callback for a record. The context is the stream.
#define ON(record, ...) ON_FIELDS(record, , __VA_ARGS__)
#define ON_FIELDS(record, ...)                                                                               \
    static OTF2_CallbackCode on_##record(OTF2_LocationRef location, OTF2_TimeStamp time, uint64_t position,  \
                                         void *context, OTF2_AttributeList *attributes __VA_ARGS__)

ON(Enter, OTF2_RegionRef region) {
    return add_frame(context, TARE_EVENT_ENTER, time, region);
}

ON(Leave, OTF2_RegionRef region) {
    return add_frame(context, TARE_EVENT_LEAVE, time, region);
}

// Leaves what the present call path does not share with this one. Nobody saw the rest being entered.
static void go_to(struct archive_stream *self, const struct tare_context *target) {
    const struct tare_context *shared = target;
    while (self->path != shared) {
        if (self->path->depth < shared->depth) {
            shared = shared->caller;
        } else {
            push(self, TARE_EVENT_LEAVE)->region = self->path->region;
            self->path = self->path->caller;
        }
    }
    for (uint32_t depth = shared->depth; depth < target->depth; depth++)
        push(self, TARE_EVENT_BRACKET);
    self->path = target;
    for (uint32_t i = self->count; target != shared; target = target->caller)
        self->events[--i].region = target->region;
}

static const struct tare_context *path_at(struct archive_stream *self, uint64_t time,
                                          OTF2_CallingContextRef path) {
    advance(self, time);
    return tare_defined(self->archive, TARE_CONTEXTS, path) ?: &tare_no_context;
}

// A sample holds until the next event. It does not split a timed call that may wait.
ON(CallingContextSample, OTF2_CallingContextRef path, uint32_t distance, OTF2_InterruptGeneratorRef source) {
    struct archive_stream *self = context;
    const struct tare_context *sampled = path_at(self, time, path), *caller = sampled;
    while (caller->depth > self->path->depth)
        caller = caller->caller;
    if (caller != self->path || caller->region != self->last_region || !caller->depth ||
        tare_is_useful(tare_region(&self->archive->definitions, caller->region)))
        go_to(self, sampled);
    return OTF2_CALLBACK_SUCCESS;
}

ON(CallingContextEnter, OTF2_CallingContextRef path, uint32_t distance) {
    struct archive_stream *self = context;
    const struct tare_context *entered = path_at(self, time, path);
    go_to(self, entered->caller);
    if (entered->depth)
        push(self, TARE_EVENT_ENTER)->region = self->last_region = entered->region;
    self->path = entered;
    return OTF2_CALLBACK_SUCCESS;
}

ON(CallingContextLeave, OTF2_CallingContextRef path) {
    go_to(context, path_at(context, time, path)->caller);
    return OTF2_CALLBACK_SUCCESS;
}

ON(Metric, OTF2_MetricRef metric, uint8_t count, const OTF2_Type *types, const OTF2_MetricValue *values) {
    struct archive_stream *self = context;
    const uint32_t counter_count = self->archive->definitions.counters->len;
    if (metric == self->archive->metric && count >= counter_count) {
        uint64_t *set = self->counter_values[++self->counter_sets];
        for (uint32_t i = 0; i < counter_count; i++)
            set[i] = MAX(values[i].unsigned_int, self->counters[i]);
        self->counters = set;
        if (count == counter_count)
            return OTF2_CALLBACK_SUCCESS;
    }
    const struct tare_metric *members = tare_defined(self->archive, TARE_METRICS, metric);
    for (uint32_t i = 0; members && i < count && members[i].name; i++) {
        if (members[i].region == TARE_NONE)
            continue;
        advance(self, time);
        struct tare_event *event = push(self, TARE_EVENT_VALUE);
        event->region = members[i].region;
        event->value = members[i].scale * (types[i] == OTF2_TYPE_DOUBLE  ? values[i].floating_point
                                           : types[i] == OTF2_TYPE_INT64 ? (double)values[i].signed_int
                                                                         : (double)values[i].unsigned_int);
    }
    return OTF2_CALLBACK_SUCCESS;
}

ON(MeasurementOnOff, OTF2_MeasurementMode mode) {
    advance(context, time);
    push(context, mode == OTF2_MEASUREMENT_OFF ? TARE_EVENT_PAUSE : TARE_EVENT_RESUME);
    return OTF2_CALLBACK_SUCCESS;
}

ON(ProgramBegin, OTF2_StringRef name, uint32_t count, const OTF2_StringRef *arguments) {
    struct archive_stream *self = context;
    struct tare_archive_rank *rank = &self->archive->ranks[self->location->rank];
    self->archive->program = self->archive->program ?: tare_defined(self->archive, TARE_STRINGS, name);
    advance(self, rank->begin = time);
    rank->begins++;
    return OTF2_CALLBACK_SUCCESS;
}

ON(ProgramEnd, int64_t status) {
    struct archive_stream *self = context;
    struct tare_archive_rank *rank = &self->archive->ranks[self->location->rank];
    advance(self, rank->end = time);
    rank->ends++;
    return OTF2_CALLBACK_SUCCESS;
}

static uint64_t number(const struct archive_stream *self, enum tare_sort sort, uint64_t value) {
    return sort == TARE_SORT_PLAIN || value == TARE_NONE ? value : tare_number_of(self->archive, sort, value);
}

// In a group with global members, events name ranks of the whole run. One that is no member gets no place.
static void find_place(const struct tare_archive *archive, struct tare_operation *operation) {
    const struct tare_scope *scope = tare_scope_members(&archive->definitions, operation->scope);
    if (!scope || operation->kind >= TARE_FORK || operation->peer >= OTF2_COLLECTIVE_ROOT_THIS_GROUP ||
        !g_hash_table_contains(archive->places, tare_pair((uint32_t)scope->key, TARE_NONE)))
        return;
    const void *place =
        g_hash_table_lookup(archive->places, tare_pair((uint32_t)scope->key, operation->peer));
    operation->peer = place ? GPOINTER_TO_UINT(place) - 1 : MAX(operation->peer, scope->size);
}

// OTF2's records do not tell a send's mode, or that a collective is among neighbours. The call's name does.
static uint8_t level_of(const struct archive_stream *self, uint8_t kind) {
    const char *call = tare_region(&self->archive->definitions, self->last_region)->name;
    if (kind == TARE_SEND || kind == TARE_ISEND)
        return strcmp(call, kind == TARE_SEND ? "MPI_Ssend" : "MPI_Issend") == 0 ? TARE_SYNCHRONOUS : 0;
    const bool is_collective = kind == TARE_COLLECTIVE_END || kind == TARE_COLLECTIVE_REQUEST;
    return is_collective &&
                   (g_str_has_prefix(call, "MPI_Neighbor_") || g_str_has_prefix(call, "MPI_Ineighbor_"))
               ? TARE_AMONG_NEIGHBOURS
               : 0;
}

static uint64_t attribute(const struct archive_stream *self, OTF2_AttributeList *attributes, int which,
                          uint64_t value) {
    if (OTF2_AttributeList_TestAttributeByID(attributes, self->archive->attributes[which]))
        OTF2_AttributeList_GetUint64(attributes, self->archive->attributes[which], &value);
    return value;
}

static struct tare_operation *add_operation(struct archive_stream *self, uint8_t kind, uint64_t time,
                                            OTF2_AttributeList *attributes) {
    advance(self, time);
    const uint64_t partner = attribute(self, attributes, TARE_ATTRIBUTE_PARTNER, UINT64_MAX);
    struct tare_operation *operation = &push(self, TARE_EVENT_OPERATION)->operation;
    *operation = (struct tare_operation){.kind = kind,
                                         .detail = kind == TARE_HALF_TRACED ? kind : 0,
                                         .level = level_of(self, kind),
                                         .scope = (uint32_t)number(self, TARE_SORT_COMM, partner >> 32),
                                         .peer = (uint32_t)partner};
    if (kind == TARE_IRECV_REQUEST)
        operation->tag = (uint32_t)attribute(self, attributes, TARE_ATTRIBUTE_TAG, TARE_NONE);
    if (kind > TARE_LAST_RECORD)
        operation->bytes = attribute(self, attributes, TARE_ATTRIBUTE_BYTES, 0);
    return operation;
}

#define PARAMETER(type, member, sort) , type member
#define ASSIGNMENT(type, member, sort)                                                                       \
    operation->member = (__typeof__(operation->member))number(context, TARE_SORT_##sort, (uint64_t)(member));
#define X(identifier, record, fields, timing)                                                                \
    ON_FIELDS(record, TARE_FIELDS_##fields(PARAMETER)) {                                                     \
        struct archive_stream *self = context;                                                               \
        struct tare_operation *operation = add_operation(self, TARE_##identifier, time, attributes);         \
        TARE_FIELDS_##fields(ASSIGNMENT);                                                                    \
        if (self->archive->has_global_ranks)                                                                 \
            find_place(self->archive, operation);                                                            \
        return OTF2_CALLBACK_SUCCESS;                                                                        \
    }
TARE_OPERATIONS(X)
#undef X

ON(ParameterUnsignedInt, OTF2_ParameterRef parameter, uint64_t value) {
    struct archive_stream *self = context;
    const uint32_t known = tare_number_of(self->archive, TARE_PARAMETERS, parameter);
    if (known < TARE_PARAMETER_OPERATIONS || known >= TARE_PARAMETER_REGIONS)
        return OTF2_CALLBACK_SUCCESS;
    const uint8_t kind = (uint8_t)(TARE_LAST_RECORD + 1 + known - TARE_PARAMETER_OPERATIONS);
    if (kind != TARE_SAMPLE) {
        add_operation(self, kind, time, attributes)->id = value;
        return OTF2_CALLBACK_SUCCESS;
    }
    advance(self, time);
    self->archive->has_samples = true;
    if (self->location->samples)
        APPEND(self->location->samples, struct tare_sample, time, (uint32_t)value, (uint32_t)(value >> 32));
    return OTF2_CALLBACK_SUCCESS;
}

ON(ParameterString, OTF2_ParameterRef parameter, OTF2_StringRef text) {
    struct tare_archive *archive = ((struct archive_stream *)context)->archive;
    static const enum tare_event_kind kinds[] = {TARE_EVENT_COUNTED, TARE_EVENT_TIMED_AGAIN,
                                                 TARE_EVENT_BRACKET};
    const uint32_t known = tare_number_of(archive, TARE_PARAMETERS, parameter);
    archive->has_counted |= known == TARE_PARAMETER_COUNTED;
    if (known < TARE_PARAMETER_OPERATIONS)
        add_frame(context, kinds[known], time, (text - archive->first_region_name) / TARE_STRINGS_PER_REGION);
    return OTF2_CALLBACK_SUCCESS;
}

OTF2_EvtReaderCallbacks *tare_event_callbacks(void) {
    OTF2_EvtReaderCallbacks *callbacks = OTF2_EvtReaderCallbacks_New();
#define SET(record) OTF2_EvtReaderCallbacks_Set##record##Callback(callbacks, on_##record)
    SET(Enter), SET(Leave), SET(CallingContextEnter), SET(CallingContextLeave), SET(CallingContextSample);
    SET(Metric), SET(MeasurementOnOff), SET(ProgramBegin), SET(ProgramEnd);
    SET(ParameterUnsignedInt), SET(ParameterString);
#define X(identifier, record, fields, timing) SET(record);
    TARE_OPERATIONS(X)
#undef X
    return callbacks;
}

static void give_up(struct archive_stream *self, const char *cause) {
    tare_set_error(&self->archive->damage,
                   "cannot read the events of rank %u, thread %u (location %" PRIu64 "): %s",
                   self->location->rank, self->location->thread, self->location->reference,
                   tare_otf2_problem() ?: cause);
}

__attribute__((noinline)) static bool read_batch(struct archive_stream *self) {
    self->next = self->count = 0;
    const bool is_short = self->file_size < SHORT_FILE && !self->archive->definitions.counters->len;
    while (!self->ended && (self->count == 0 || is_short)) {
        self->counters = memmove(self->counter_values[0], self->counters, sizeof self->counter_values[0]);
        self->counter_sets = 0;
        uint64_t count = 0;
        const bool failed =
            !self->reader || OTF2_EvtReader_ReadEvents(self->reader, BATCH, &count) != OTF2_SUCCESS;
        self->records += count;
        // The library goes round in circles on some truncated files. No record is shorter than a byte.
        const bool circling = self->records > self->file_size;
        self->ended = failed || count < BATCH || circling;
        if ((failed && (self->reader || self->location->event_count)) || circling)
            give_up(self, "its file is cut short");
        else if (self->ended && self->records != self->location->event_count)
            TARE_FLAW_AT(self->archive, self->location,
                         "it has %" PRIu64 " events, but its definition says %" PRIu64, self->records,
                         self->location->event_count);
        if (self->ended && self->started)
            push(self, TARE_EVENT_STOP);
    }
    if (self->ended && self->reader)
        OTF2_Reader_CloseEvtReader(self->archive->reader, g_steal_pointer(&self->reader));
    return self->count > 0;
}

static bool next_event(struct tare_stream *stream, struct tare_event *event) {
    struct archive_stream *self = (struct archive_stream *)stream;
    if (self->next == self->count && !read_batch(self))
        return false;
    const struct tare_event *found = &self->events[self->next++];
    // Field by field: a wide load of what was just stored in parts would stall.
    event->kind = found->kind;
    event->region = found->region;
    event->time = event->raw_time = found->time;
    event->counters = found->counters;
    if (found->kind >= TARE_EVENT_VALUE) // which shares that member's place
        event->operation = found->operation;
    return true;
}

static const struct tare_event *peek_value(struct archive_stream *self) {
    for (; self->next < self->count || read_batch(self); self->next++)
        if (self->events[self->next].kind == TARE_EVENT_VALUE)
            return &self->events[self->next];
    return NULL;
}

// The recorders' values from before the thread's start or after its end come at those moments.
static bool next_event_or_value(struct tare_stream *stream, struct tare_event *event) {
    struct archive_stream *self = (struct archive_stream *)stream, *earliest = NULL;
    if (!next_event(stream, event))
        return false;
    uint64_t before = event->kind == TARE_EVENT_START  ? 0
                      : event->kind == TARE_EVENT_STOP ? UINT64_MAX
                                                       : event->time;
    for (struct archive_stream *recorder = self->recorder; recorder; recorder = recorder->recorder)
        if (peek_value(recorder) && peek_value(recorder)->time < before)
            before = peek_value(earliest = recorder)->time;
    if (earliest) {
        const struct tare_event *value = &earliest->events[earliest->next++];
        event->kind = TARE_EVENT_VALUE;
        event->region = value->region;
        event->value = value->value;
        event->time = event->raw_time = CLAMP(before, self->shown_time, event->time);
        self->next--;
    }
    self->shown_time = event->time;
    return true;
}

static void close_stream(struct tare_stream *stream) {
    struct archive_stream *self = (struct archive_stream *)stream;
    if (self->recorder)
        close_stream(&self->recorder->stream);
    if (self->reader)
        OTF2_Reader_CloseEvtReader(self->archive->reader, self->reader);
    g_free(self->events);
    g_free(self);
}

static struct archive_stream *open_stream(struct tare_archive *archive,
                                          const struct tare_archive_location *location,
                                          struct archive_stream *recorder) {
    struct archive_stream *self = g_new(struct archive_stream, 1);
    *self = (struct archive_stream){{recorder ? next_event_or_value : next_event, close_stream,
                                     .interleaves_tasks = archive->interleaves_tasks},
                                    archive,
                                    location,
                                    .path = &tare_no_context,
                                    .recorder = recorder,
                                    .counters = self->counter_values[0]};
    const OTF2_LocationRef reference = location->reference;
    GStatBuf status;
    const bool has_events = g_stat(TARE_PATH("%s/%" PRIu64 ".evt", archive->folder, reference), &status) == 0;
    self->file_size = has_events ? (uint64_t)status.st_size : UINT64_MAX;

    // The location's own definitions hold its translation tables and clock offsets. Some tools write none.
    OTF2_Reader_SelectLocation(archive->reader, reference);
    // Asked for a file that is not there, the library loses a chunk of memory.
    const bool has_none =
        has_events && g_stat(TARE_PATH("%s/%" PRIu64 ".def", archive->folder, reference), &status) != 0;
    OTF2_DefReader *definitions = has_none ? NULL : OTF2_Reader_GetDefReader(archive->reader, reference);
    uint64_t count;
    if (definitions) {
        if (OTF2_Reader_ReadLocalDefinitions(archive->reader, definitions, 1 << 24, &count) != OTF2_SUCCESS)
            give_up(self, "its definitions are damaged");
        OTF2_Reader_CloseDefReader(archive->reader, definitions);
    }
    tare_otf2_problem();
    self->reader = OTF2_Reader_GetEvtReader(archive->reader, reference);
    if (self->reader)
        OTF2_EvtReader_SetCallbacks(self->reader, archive->callbacks, self);
    return self;
}

struct tare_stream *tare_archive_stream(struct tare_archive *archive, uint32_t index) {
    const struct tare_archive_location *location = tare_archive_location(archive, index);
    struct archive_stream *recorders = NULL;
    TARE_FOR_EACH (const struct tare_archive_location, recorder, archive->recorders)
        if (recorder->rank == location->rank && location->thread == 0)
            recorders = open_stream(archive, recorder, recorders);
    return &open_stream(archive, location, recorders)->stream;
}

struct tare_replay_totals tare_replay_archive(struct tare_archive *archive, const struct tare_team *team,
                                              const struct tare_replay_client *client, void *states,
                                              size_t state_size) {
    g_autofree struct tare_replay_location *locations =
        g_new(struct tare_replay_location, archive->locations->len);
    uint32_t count = 0;
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        const struct tare_archive_location *location = tare_archive_location(archive, i);
        if (location->rank % team->size == team->rank)
            locations[count++] = (struct tare_replay_location){
                .rank = location->rank, .thread = location->thread, .data = (char *)states + i * state_size};
    }
    return tare_replay(team, &archive->definitions, archive->ticks_per_second, locations, count, client);
}
