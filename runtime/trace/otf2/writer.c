#include "trace/otf2/writer.h"

#include <math.h>

// libotf2 would keep up to 128 MiB of chunks for each location. One chunk, used again and again, stays in
// cache.
static void *give_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **state,
                        uint64_t size) {
    (void)type, (void)location;
    struct tare_writer *writer = context;
    if (!*state && writer->spare_chunk && size == OTF2_CHUNK_SIZE_MIN)
        *state = g_steal_pointer(&writer->spare_chunk);
    else if (!*state)
        *state = g_malloc(size + sizeof(bool));
    else if (((bool *)*state)[size])
        return NULL; // makes the library write the chunk out and give it back
    ((bool *)*state)[size] = true;
    return *state;
}

static uint64_t chunk_size(const struct tare_writer *writer, OTF2_FileType type) {
    // A group of all locations must fit into one chunk of definitions.
    const uint64_t wanted = type == OTF2_FILETYPE_GLOBAL_DEFS || type == OTF2_FILETYPE_LOCAL_DEFS
                                ? 10 * writer->location_count + 65536
                                : 0;
    return CLAMP(wanted, OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX);
}

static void take_chunk_back(void *context, OTF2_FileType type, OTF2_LocationRef location, void **state,
                            bool final) {
    (void)location;
    struct tare_writer *writer = context;
    if (final && !writer->spare_chunk && chunk_size(writer, type) == OTF2_CHUNK_SIZE_MIN)
        writer->spare_chunk = g_steal_pointer(state);
    else if (final)
        g_clear_pointer(state, g_free);
    else if (*state)
        ((bool *)*state)[chunk_size(writer, type)] = false;
}

static OTF2_FlushType always_flush(void *unused, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                                   bool final) {
    (void)unused, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

static OTF2_CallbackCode team_size(void *writer, OTF2_CollectiveContext *unused, uint32_t *size) {
    (void)unused;
    *size = ((struct tare_writer *)writer)->team->size;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode team_rank(void *writer, OTF2_CollectiveContext *unused, uint32_t *rank) {
    (void)unused;
    *rank = ((struct tare_writer *)writer)->team->rank;
    return OTF2_CALLBACK_SUCCESS;
}

// With one file for each location the library only broadcasts single numbers, from worker 0.
static OTF2_CallbackCode team_broadcast(void *writer, OTF2_CollectiveContext *unused, void *data,
                                        uint32_t count, OTF2_Type type, uint32_t root) {
    (void)unused;
    json_int_t value = 0;
    const size_t size = type == OTF2_TYPE_UINT64 || type == OTF2_TYPE_INT64 ? 8
                        : type == OTF2_TYPE_UINT8                           ? 1
                                                                            : 4;
    memcpy(&value, data, size);
    g_autoptr(json_t) result = tare_team_broadcast(((struct tare_writer *)writer)->team, json_integer(value));
    value = json_integer_value(result);
    memcpy(data, &value, size);
    return count == 1 && root == 0 ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_ERROR;
}

static OTF2_CallbackCode never_called(void) {
    return OTF2_CALLBACK_ERROR;
}

void tare_writer_fail(struct tare_writer *writer, const char *problem) {
    if (!writer->problem)
        writer->problem = g_strdup(problem);
}

static void check(struct tare_writer *writer) {
    tare_writer_fail(writer, tare_otf2_problem());
}

static bool agree(struct tare_writer *writer, GError **error) {
    check(writer);
    if (writer->problem)
        tare_set_error(error, "cannot write the trace: %s", writer->problem);
    g_clear_pointer(&writer->problem, g_free);
    return tare_team_agree(writer->team, error);
}

bool tare_writer_open(struct tare_writer *writer, const char *folder, GError **error) {
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {give_chunk, take_chunk_back};
    void *const unused = (void *)never_called; // the library insists on having these
    static OTF2_CollectiveCallbacks collectives;
    collectives = (OTF2_CollectiveCallbacks){NULL,           team_size, team_rank, NULL,   NULL,  unused,
                                             team_broadcast, unused,    unused,    unused, unused};

    uint32_t counts[TARE_SORT_PLAIN] = {0};
    for (uint32_t i = 0; i < writer->definitions->scopes->len; i++) {
        struct tare_scope *scope = tare_scope(writer->definitions, i);
        scope->reference = counts[tare_sort_of(scope->kind)]++;
    }
    // The lists of locations come first among the groups, one for each paradigm that has any.
    const uint32_t lists = (uint32_t)__builtin_popcountll(tare_paradigms_in_use(writer->definitions));
    for (uint32_t i = 0; i < writer->definitions->scopes->len; i++)
        if (tare_scope(writer->definitions, i)->kind == TARE_SCOPE_GROUP)
            tare_scope(writer->definitions, i)->reference += lists;

    tare_otf2_problem();
    writer->archive = OTF2_Archive_Open(
        folder, "traces", OTF2_FILEMODE_WRITE, chunk_size(writer, OTF2_FILETYPE_EVENTS),
        chunk_size(writer, OTF2_FILETYPE_GLOBAL_DEFS), OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(writer->archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(writer->archive, &memory, writer);
    OTF2_Archive_SetCollectiveCallbacks(writer->archive, &collectives, writer, NULL, NULL);
    OTF2_Archive_SetCreator(writer->archive, "Tare " TARE_VERSION);
    OTF2_Archive_OpenEvtFiles(writer->archive);
    OTF2_Archive_OpenDefFiles(writer->archive);
    if (!agree(writer, error))
        return false;
    writer->locations = json_array();
    return true;
}

static void collect(void *all, json_t *part) {
    json_array_extend(all, part);
}

bool tare_writer_close(struct tare_writer *writer, double ticks_per_second, uint32_t paradigm,
                       GError **error) {
    g_autoptr(json_t) locations = json_array();
    tare_team_gather(writer->team, g_steal_pointer(&writer->locations), collect, locations);
    OTF2_Archive_CloseEvtFiles(writer->archive);
    OTF2_Archive_CloseDefFiles(writer->archive);
    if (writer->team->rank == 0)
        tare_write_definitions(writer, locations, ticks_per_second, paradigm);
    OTF2_Archive_Close(writer->archive);
    g_clear_pointer(&writer->spare_chunk, g_free);
    return agree(writer, error);
}

static OTF2_LocationRef location_number(const struct tare_location_writer *location) {
    return (uint64_t)location->facts.thread * location->writer->rank_count + location->facts.rank;
}

void tare_location_open(struct tare_location_writer *location, struct tare_writer *writer,
                        struct tare_location_facts facts) {
    *location = (struct tare_location_writer){
        .writer = writer, .facts = facts, .counter_count = writer->definitions->counters->len};
    location->events = OTF2_Archive_GetEvtWriter(writer->archive, location_number(location));
    location->attributes = OTF2_AttributeList_New();
    location->counter_count = facts.is_device ? 0 : location->counter_count;
}

// TARE_NONE for a scope of another sort, which only a damaged spool has.
static uint64_t reference(const struct tare_writer *writer, enum tare_sort sort, uint64_t value) {
    if (sort == TARE_SORT_PLAIN || value == TARE_NONE)
        return value;
    const struct tare_scope *scope = tare_scope(writer->definitions, (uint32_t)value);
    return tare_sort_of(scope->kind) == sort ? scope->reference : TARE_NONE;
}

static void write_operation(struct tare_location_writer *location, const struct tare_operation *operation) {
    const struct tare_writer *writer = location->writer;
    if (operation->kind == TARE_IRECV_REQUEST || operation->kind == TARE_COLLECTIVE_REQUEST ||
        operation->kind > TARE_LAST_RECORD)
        OTF2_AttributeList_AddUint64(location->attributes, TARE_ATTRIBUTE_PARTNER,
                                     reference(writer, TARE_SORT_COMM, operation->scope) << 32 |
                                         operation->peer);
    if (operation->kind == TARE_IRECV_REQUEST && operation->tag != TARE_NONE)
        OTF2_AttributeList_AddUint64(location->attributes, TARE_ATTRIBUTE_TAG, operation->tag);
    switch (operation->kind) {
#define ARGUMENT(type, member, sort) , (type)reference(writer, TARE_SORT_##sort, operation->member)
#define X(identifier, record, fields, timing)                                                                \
    case TARE_##identifier:                                                                                  \
        OTF2_EvtWriter_##record(location->events, location->attributes,                                      \
                                location->time TARE_FIELDS_##fields(ARGUMENT));                              \
        break;
        TARE_OPERATIONS(X)
#undef X
    default:
        OTF2_AttributeList_AddUint64(location->attributes, TARE_ATTRIBUTE_BYTES, operation->bytes);
        OTF2_EvtWriter_ParameterUnsignedInt(
            location->events, location->attributes, location->time,
            (OTF2_ParameterRef)(TARE_PARAMETER_OPERATIONS + operation->kind - TARE_LAST_RECORD - 1),
            operation->id);
    }
}

void tare_location_write_steps(struct tare_location_writer *location, const struct tare_step *steps,
                               uint32_t count) {
    OTF2_EvtWriter *events = location->events;
    for (const struct tare_step *step = steps; step < steps + count; step++)
        tare_write_step(events, step->time, step->region, step->kind == TARE_EVENT_LEAVE);
    location->time = steps[count - 1].time;
}

static void write_frame(struct tare_location_writer *location, const struct tare_event *event) {
    OTF2_Type types[TARE_MAX_COUNTERS];
    OTF2_MetricValue values[TARE_MAX_COUNTERS];
    for (uint32_t i = 0; i < location->counter_count; i++) {
        types[i] = OTF2_TYPE_UINT64;
        values[i].unsigned_int = event->counters[i];
    }
    if (location->counter_count)
        OTF2_EvtWriter_Metric(location->events, NULL, event->time, 0, (uint8_t)location->counter_count, types,
                              values);
    tare_location_write_steps(location, &(struct tare_step){event->time, 0, event->region, event->kind}, 1);
}

static void begin(struct tare_location_writer *location, uint64_t time) {
    location->first_time = location->time = time;
    location->started = true;
    if (location->facts.program == TARE_NONE)
        return;
    // Scalasca looks for the region whose linker name is the name and the arguments joined; this name is
    // whole.
    OTF2_EvtWriter_ProgramBegin(location->events, NULL, time,
                                tare_region_name_string(location->facts.program) + 1, 0, NULL);
}

void tare_location_write(struct tare_location_writer *location, const struct tare_event *event) {
    if (event->kind == TARE_EVENT_SAMPLE || event->kind == TARE_EVENT_SPOT)
        return;
    OTF2_EvtWriter *events = location->events;
    location->time = event->time;
    switch (event->kind) {
    case TARE_EVENT_START:
        begin(location, event->time);
        break;
    case TARE_EVENT_COUNTED:
    case TARE_EVENT_TIMED_AGAIN:
        OTF2_EvtWriter_ParameterString(events, NULL, event->time,
                                       event->kind == TARE_EVENT_COUNTED ? TARE_PARAMETER_COUNTED
                                                                         : TARE_PARAMETER_TIMED,
                                       tare_region_name_string(event->region));
        break;
    case TARE_EVENT_VALUE:
    case TARE_EVENT_PARAMETER:
        OTF2_AttributeList_AddDouble(location->attributes, TARE_ATTRIBUTE_VALUE, event->value);
        OTF2_EvtWriter_ParameterInt(events, location->attributes, event->time,
                                    TARE_PARAMETER_REGIONS + event->region,
                                    fabs(event->value) < 9e18 ? llround(event->value) : 0);
        break;
    case TARE_EVENT_PAUSE:
    case TARE_EVENT_RESUME:
        location->paused = true;
        OTF2_EvtWriter_MeasurementOnOff(events, NULL, event->time,
                                        event->kind == TARE_EVENT_PAUSE ? OTF2_MEASUREMENT_OFF
                                                                        : OTF2_MEASUREMENT_ON);
        break;
    case TARE_EVENT_OPERATION:
        write_operation(location, &event->operation);
        break;
    case TARE_EVENT_STOP:
        break;
    default:
        write_frame(location, event);
    }
}

static void write_counts(struct tare_location_writer *location, const struct tare_tallies *tallies) {
    for (uint32_t i = 0; i < tallies->regions->len; i++) {
        const struct tare_tally *tally = &g_array_index(tallies->regions, struct tare_tally, i);
        OTF2_EvtWriter_ParameterUnsignedInt(location->events, NULL, ++location->time,
                                            TARE_PARAMETER_REGIONS + tally->subject, tally->counts[0]);
    }
    for (uint32_t i = 0; i < 2 * tallies->loops->len; i++) {
        const struct tare_tally *tally = &g_array_index(tallies->loops, struct tare_tally, i / 2);
        OTF2_EvtWriter_ParameterUnsignedInt(
            location->events, NULL, ++location->time,
            tare_loop_parameter(location->writer->definitions, tally->subject) + i % 2, tally->counts[i % 2]);
    }
}

void tare_location_close(struct tare_location_writer *location, const struct tare_tallies *tallies,
                         uint64_t origin) {
    struct tare_writer *writer = location->writer;
    const struct tare_location_facts *facts = &location->facts;
    if (!location->started)
        begin(location, origin);
    if (tallies)
        write_counts(location, tallies);
    if (facts->program != TARE_NONE)
        OTF2_EvtWriter_ProgramEnd(location->events, NULL, ++location->time, facts->status);
    uint64_t count = 0;
    OTF2_EvtWriter_GetNumberOfEvents(location->events, &count);
    OTF2_Archive_CloseEvtWriter(writer->archive, location->events);
    OTF2_AttributeList_Delete(location->attributes);
    // Readers complain if a location has no file of definitions, even an empty one.
    OTF2_Archive_CloseDefWriter(writer->archive,
                                OTF2_Archive_GetDefWriter(writer->archive, location_number(location)));
    json_array_append_new(
        writer->locations,
        json_pack("[i i o o b b I I I]", facts->rank, facts->thread, tare_json_text(facts->name),
                  tare_json_text(facts->host), facts->is_device, location->paused || facts->is_cut_short,
                  (json_int_t)count, (json_int_t)location->first_time, (json_int_t)location->time));
    check(writer);
}
