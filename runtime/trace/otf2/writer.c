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
    // A group of all locations, or a mapping table, must fit into one chunk of definitions.
    const uint64_t wanted = type == OTF2_FILETYPE_GLOBAL_DEFS || type == OTF2_FILETYPE_LOCAL_DEFS
                                ? 10 * writer->longest_list + 65536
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

void tare_writer_fail(struct tare_writer *writer, const char *problem) {
    if (!writer->problem)
        writer->problem = g_strdup(problem);
}

static bool has_no_problem(struct tare_writer *writer, GError **error) {
    tare_writer_fail(writer, tare_otf2_problem());
    g_autofree char *problem = g_steal_pointer(&writer->problem);
    return !problem || tare_fail(error, "cannot write the trace: %s", problem);
}

bool tare_writer_open(struct tare_writer *writer, const char *folder, GError **error) {
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {give_chunk, take_chunk_back};
    tare_otf2_prepare();
    writer->archive = OTF2_Archive_Open(
        folder, "traces", OTF2_FILEMODE_WRITE, chunk_size(writer, OTF2_FILETYPE_EVENTS),
        chunk_size(writer, OTF2_FILETYPE_GLOBAL_DEFS), OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(writer->archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(writer->archive, &memory, writer);
    OTF2_Archive_SetSerialCollectiveCallbacks(writer->archive);
    OTF2_Archive_SetCreator(writer->archive, "Tare " TARE_VERSION);
    OTF2_Archive_OpenEvtFiles(writer->archive);
    OTF2_Archive_OpenDefFiles(writer->archive);
    if (!has_no_problem(writer, error))
        return false;
    writer->open_ranks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    writer->first_arguments = g_hash_table_new(NULL, NULL);
    tare_number_definitions(writer);
    return true;
}

bool tare_writer_close(struct tare_writer *writer, GError **error) {
    OTF2_Archive_CloseEvtFiles(writer->archive);
    OTF2_Archive_CloseDefFiles(writer->archive);
    if (!writer->is_part)
        tare_write_definitions(writer);
    OTF2_Archive_Close(writer->archive);
    g_free(writer->spare_chunk);
    g_hash_table_unref(writer->open_ranks);
    g_hash_table_unref(writer->first_arguments);
    return has_no_problem(writer, error);
}

static OTF2_ParameterRef region_parameter(const struct tare_writer *writer, uint32_t region) {
    return TARE_PARAMETER_REGIONS + region + (region < writer->shared.regions ? 0 : 2 * writer->shared.loops);
}

// For its entries; the next is for its iterations.
static OTF2_ParameterRef loop_parameter(const struct tare_writer *writer, uint32_t region_count,
                                        uint32_t loop) {
    return TARE_PARAMETER_REGIONS + 2 * loop +
           (loop < writer->shared.loops ? writer->shared.regions : region_count);
}

static void map(OTF2_IdMap **tables, OTF2_MappingType type, uint32_t from, uint32_t to, uint32_t count) {
    if (from != to && !tables[type])
        tables[type] = OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, 16);
    for (uint32_t i = 0; from != to && i < count; i++)
        OTF2_IdMap_AddIdPair(tables[type], from + i, to + i);
}

void tare_writer_adopt(struct tare_writer *writer, const struct tare_location_facts *facts,
                       const struct tare_renumbering *late) {
    static const OTF2_MappingType types[] = {OTF2_MAPPING_COMM, OTF2_MAPPING_GROUP, OTF2_MAPPING_RMA_WIN,
                                             OTF2_MAPPING_IO_HANDLE};
    OTF2_IdMap *tables[OTF2_MAPPING_MAX] = {0};
    for (uint32_t i = 0; i < late->counts.regions; i++) {
        const uint32_t from = writer->shared.regions + i, to = late->regions[i];
        map(tables, OTF2_MAPPING_REGION, from, to, 1);
        map(tables, OTF2_MAPPING_STRING, tare_region_name_string(writer, from),
            tare_region_name_string(writer, to), 1);
        map(tables, OTF2_MAPPING_PARAMETER, region_parameter(writer, from), region_parameter(writer, to), 1);
    }
    for (uint32_t i = 0; i < late->counts.loops; i++)
        map(tables, OTF2_MAPPING_PARAMETER,
            loop_parameter(writer, writer->shared.regions + late->counts.regions, writer->shared.loops + i),
            loop_parameter(writer, writer->definitions->regions->len, late->loops[i]), 2);
    uint32_t counts[TARE_SORT_PLAIN] = {0};
    for (uint32_t i = 0; i < late->counts.scopes; i++) {
        const struct tare_scope *scope = tare_scope(writer->definitions, late->scopes[i]);
        const enum tare_sort sort = tare_sort_of(scope->kind);
        map(tables, types[sort], writer->late_references[sort] + counts[sort]++, scope->reference, 1);
    }
    // Without a table, the empty file that the part has written stays.
    OTF2_DefWriter *output = NULL;
    for (OTF2_MappingType type = 0; type < OTF2_MAPPING_MAX; type++) {
        if (!tables[type])
            continue;
        if (!output)
            output = OTF2_Archive_GetDefWriter(writer->archive, tare_location_reference(writer, facts));
        OTF2_DefWriter_WriteMappingTable(output, type, tables[type]);
        OTF2_IdMap_Free(tables[type]);
    }
    if (output)
        OTF2_Archive_CloseDefWriter(writer->archive, output);
    g_array_append_vals(writer->locations, facts, 1);
}

// No event of a rank may be later than its ProgramEnd, so its first thread stays open until all have closed.
struct open_rank {
    struct tare_location_writer *first;
    uint32_t closed;
    uint64_t last_time;
};

struct tare_location_writer *tare_location_open(struct tare_writer *writer,
                                                struct tare_location_facts facts) {
    struct tare_location_writer *location = g_new(struct tare_location_writer, 1);
    *location = (struct tare_location_writer){
        .writer = writer,
        .facts = facts,
        .events = OTF2_Archive_GetEvtWriter(writer->archive, tare_location_reference(writer, &facts)),
        .attributes = OTF2_AttributeList_New(),
        .counter_count = facts.is_device ? 0 : writer->definitions->counters->len};
    if (facts.thread == 0)
        g_hash_table_insert(writer->open_ranks, GUINT_TO_POINTER(facts.rank),
                            g_memdup2(&(struct open_rank){.first = location}, sizeof(struct open_rank)));
    return location;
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

// Other tools put a team's threads under the path of the fork, so these start at the parallel region. Its
// callers become parameters, and end with the team.
static bool write_as_caller(struct tare_location_writer *location, const struct tare_event *event) {
    location->is_at_team_begin &= event->kind == TARE_EVENT_BRACKET;
    if (event->kind == TARE_EVENT_LEAVE)
        return location->depth && --location->depth < TARE_MAX_DEPTH && location->is_caller[location->depth];
    if (location->depth++ >= TARE_MAX_DEPTH)
        return false;
    location->is_caller[location->depth - 1] = location->is_at_team_begin;
    if (location->is_at_team_begin)
        OTF2_EvtWriter_ParameterString(location->events, NULL, event->time, TARE_PARAMETER_CALLER,
                                       tare_region_name_string(location->writer, event->region));
    return location->is_at_team_begin;
}

static void write_frame(struct tare_location_writer *location, const struct tare_event *event) {
    if (location->team_count && write_as_caller(location, event))
        return;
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
    const struct tare_writer *writer = location->writer;
    const uint32_t program = location->facts.program;
    location->facts.first_time = location->time = time;
    location->started = true;
    if (program == TARE_NONE)
        return;
    g_auto(GStrv) words = tare_program_words(tare_region(writer->definitions, program));
    const uint32_t count = g_strv_length(words) - 1;
    g_autofree OTF2_StringRef *arguments = g_new(OTF2_StringRef, count);
    for (uint32_t i = 0; i < count; i++)
        arguments[i] =
            GPOINTER_TO_UINT(g_hash_table_lookup(writer->first_arguments, GUINT_TO_POINTER(program))) + i;
    const OTF2_StringRef path = tare_region_name_string(writer, program) + 2; // the region's file
    OTF2_EvtWriter_ProgramBegin(location->events, NULL, time, path, count, arguments);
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
                                       tare_region_name_string(location->writer, event->region));
        break;
    case TARE_EVENT_VALUE:
    case TARE_EVENT_PARAMETER:
        OTF2_AttributeList_AddDouble(location->attributes, TARE_ATTRIBUTE_VALUE, event->value);
        OTF2_EvtWriter_ParameterInt(events, location->attributes, event->time,
                                    region_parameter(location->writer, event->region),
                                    fabs(event->value) < 9e18 ? llround(event->value) : 0);
        break;
    case TARE_EVENT_PAUSE:
    case TARE_EVENT_RESUME:
        location->facts.lacks_events = true;
        OTF2_EvtWriter_MeasurementOnOff(events, NULL, event->time,
                                        event->kind == TARE_EVENT_PAUSE ? OTF2_MEASUREMENT_OFF
                                                                        : OTF2_MEASUREMENT_ON);
        break;
    case TARE_EVENT_OPERATION:
        location->is_at_team_begin = event->operation.kind == TARE_TEAM_BEGIN;
        location->team_count += location->is_at_team_begin;
        location->team_count -= event->operation.kind == TARE_TEAM_END && location->team_count;
        write_operation(location, &event->operation);
        break;
    case TARE_EVENT_STOP:
        break;
    default:
        write_frame(location, event);
    }
}

static void write_count(struct tare_location_writer *location, OTF2_ParameterRef parameter, uint64_t count) {
    OTF2_EvtWriter_ParameterUnsignedInt(location->events, NULL, ++location->time, parameter, count);
}

static void write_counts(struct tare_location_writer *location, const struct tare_tallies *tallies) {
    const struct tare_writer *writer = location->writer;
    TARE_FOR_EACH (const struct tare_tally, tally, tallies->regions)
        write_count(location, region_parameter(writer, tally->subject), tally->counts[0]);
    TARE_FOR_EACH (const struct tare_tally, tally, tallies->loops) {
        const OTF2_ParameterRef entries =
            loop_parameter(writer, writer->definitions->regions->len, tally->subject);
        write_count(location, entries, tally->counts[0]);
        write_count(location, entries + 1, tally->counts[1]);
    }
}

static void close_files(struct tare_location_writer *location) {
    struct tare_writer *writer = location->writer;
    struct tare_location_facts *facts = &location->facts;
    facts->last_time = location->time;
    OTF2_EvtWriter_GetNumberOfEvents(location->events, &facts->event_count);
    OTF2_Archive_CloseEvtWriter(writer->archive, location->events);
    OTF2_AttributeList_Delete(location->attributes);
    // Readers complain if a location has no file of definitions, even an empty one.
    OTF2_Archive_CloseDefWriter(
        writer->archive, OTF2_Archive_GetDefWriter(writer->archive, tare_location_reference(writer, facts)));
    g_array_append_vals(writer->locations, facts, 1);
    tare_writer_fail(writer, tare_otf2_problem());
    g_free(location);
}

void tare_location_close(struct tare_location_writer *location, const struct tare_tallies *tallies) {
    struct open_rank *rank =
        g_hash_table_lookup(location->writer->open_ranks, GUINT_TO_POINTER(location->facts.rank));
    struct tare_location_writer *first = rank->first;
    if (!location->started)
        begin(location, location->writer->origin);
    if (tallies)
        write_counts(location, tallies);
    rank->last_time = MAX(rank->last_time, location->time);
    if (location != first)
        close_files(location);
    if (++rank->closed < first->facts.thread_count)
        return;
    if (first->facts.program != TARE_NONE) {
        first->time = rank->last_time + 1;
        OTF2_EvtWriter_ProgramEnd(first->events, NULL, first->time, first->facts.status);
    }
    close_files(first);
}
