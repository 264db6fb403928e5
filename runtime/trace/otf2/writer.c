#include "trace/otf2/writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" // libotf2 fixes the callbacks' signatures

#define WRITE(record, ...)                                                                                   \
    OTF2_EvtWriter_##record(location->events, location->attributes, location->time, __VA_ARGS__)

// No event of a rank may be later than its ProgramEnd, so its first thread stays open until all have closed.
struct open_rank {
    struct tare_location_writer *first;
    uint32_t closed;
    uint64_t last_time;
};

static void *_Atomic spare_chunk; // libotf2 fills a whole chunk for each file, and fresh pages are slow

// libotf2 would keep up to 128 MiB of chunks for each location. Denied a second, it writes the first out and
// gives it back, so the same memory is used again and stays in cache.
static void *give_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                        uint64_t size) {
    if (*chunk)
        return NULL;
    void *spare = size == OTF2_CHUNK_SIZE_MIN ? atomic_exchange(&spare_chunk, NULL) : NULL;
    return *chunk = spare ?: g_malloc(size);
}

static void take_chunk_back(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                            bool final) {
    if (*chunk)
        g_free(atomic_exchange(&spare_chunk, g_steal_pointer(chunk)));
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                                   bool final) {
    return OTF2_FLUSH;
}

struct tare_writer *tare_writer_open(struct tare_unified *run, const char *folder, uint64_t longest_list,
                                     bool is_part, GError **error) {
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {give_chunk, take_chunk_back};
    tare_otf2_prepare();
    // A group of all locations, or a mapping table, must fit into one chunk of definitions.
    OTF2_Archive *archive =
        OTF2_Archive_Open(folder, "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                          CLAMP(10 * longest_list + 65536, OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX),
                          OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, "Tare " TARE_VERSION);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    const char *problem = tare_otf2_problem();
    if (problem) {
        tare_set_error(error, "cannot write the trace: %s", problem);
        return NULL;
    }
    struct tare_writer *writer = g_new(struct tare_writer, 1);
    *writer = (struct tare_writer){run,
                                   &run->definitions,
                                   folder,
                                   .is_part = is_part,
                                   .archive = archive,
                                   .ranks = g_new0(struct open_rank, run->facts.ranks),
                                   .first_arguments = g_hash_table_new(NULL, NULL),
                                   .empty_definitions = OTF2_UNDEFINED_LOCATION};
    tare_number_definitions(writer);
    return writer;
}

bool tare_writer_close(struct tare_writer *writer, GError **error) {
    g_clear_pointer(&writer->relay, tare_relay_free);
    OTF2_Archive_CloseEvtFiles(writer->archive);
    OTF2_Archive_CloseDefFiles(writer->archive);
    if (!writer->is_part)
        tare_write_definitions(writer);
    OTF2_Archive_Close(writer->archive);
    const char *problem = writer->problem ?: tare_otf2_problem();
    g_hash_table_unref(writer->first_arguments);
    g_free(writer->ranks);
    g_free(writer);
    return !problem || tare_fail(error, "cannot write the trace: %s", problem);
}

// One parameter for each region and two for each loop: first for the shared ones, then for the others.
static OTF2_ParameterRef region_parameter(const struct tare_writer *writer, uint32_t region) {
    return TARE_PARAMETER_REGIONS + region +
           (region < writer->run->shared.regions ? 0 : 2 * writer->run->shared.loops);
}

// For its entries; the next is for its iterations.
static OTF2_ParameterRef loop_parameter(const struct tare_writer *writer, uint32_t region_count,
                                        uint32_t loop) {
    return TARE_PARAMETER_REGIONS + 2 * loop +
           (loop < writer->run->shared.loops ? writer->run->shared.regions : region_count);
}

static void map(OTF2_IdMap **tables, OTF2_MappingType type, uint32_t from, uint32_t to, uint32_t count) {
    if (from != to && !tables[type])
        tables[type] = OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, 16);
    for (uint32_t i = 0; from != to && i < count; i++)
        OTF2_IdMap_AddIdPair(tables[type], from + i, to + i);
}

// Maps the references of a part's own definitions. Without a table, the empty file that it wrote stays.
static void adopt(struct tare_writer *writer, OTF2_LocationRef location,
                  const struct tare_renumbering *late) {
    static const OTF2_MappingType types[] = {OTF2_MAPPING_COMM, OTF2_MAPPING_GROUP, OTF2_MAPPING_RMA_WIN,
                                             OTF2_MAPPING_IO_HANDLE};
    OTF2_IdMap *tables[OTF2_MAPPING_MAX] = {0};
    struct tare_counts from = writer->run->shared;
    TARE_FOR_EACH (const uint32_t, to, late->regions) {
        const uint32_t own = from.regions++;
        map(tables, OTF2_MAPPING_REGION, own, *to, 1);
        map(tables, OTF2_MAPPING_STRING, tare_region_name_string(writer, own),
            tare_region_name_string(writer, *to), 1);
        map(tables, OTF2_MAPPING_PARAMETER, region_parameter(writer, own), region_parameter(writer, *to), 1);
    }
    TARE_FOR_EACH (const uint32_t, to, late->loops)
        map(tables, OTF2_MAPPING_PARAMETER, loop_parameter(writer, from.regions, from.loops++),
            loop_parameter(writer, writer->definitions->regions->len, *to), 2);
    uint32_t counts[TARE_SORT_PLAIN] = {0};
    TARE_FOR_EACH (const uint32_t, to, late->scopes) {
        const struct tare_scope *scope = tare_scope(writer->definitions, *to);
        const enum tare_sort sort = tare_sort_of(scope->kind);
        map(tables, types[sort], writer->late_references[sort] + counts[sort]++, scope->reference, 1);
    }
    OTF2_DefWriter *output = NULL;
    for (int type = 0; type < OTF2_MAPPING_MAX; type++) {
        if (!tables[type])
            continue;
        output = output ?: OTF2_Archive_GetDefWriter(writer->archive, location);
        OTF2_DefWriter_WriteMappingTable(output, (OTF2_MappingType)type, tables[type]);
        OTF2_IdMap_Free(tables[type]);
    }
    if (output)
        OTF2_Archive_CloseDefWriter(writer->archive, output);
}

bool tare_join_parts(struct tare_unified *run, const char *folder, GError **error) {
    uint64_t longest_list = run->locations->len, ranks = 0;
    TARE_FOR_EACH (const struct tare_renumbering, late, run->parts)
        longest_list =
            MAX(longest_list, late->regions->len + 2 * (uint64_t)late->loops->len + late->scopes->len);
    bool is_in_order = true;
    TARE_FOR_EACH (const struct tare_location_facts, location, run->locations) {
        ranks += location->rank == ranks;
        is_in_order &= location->rank + (uint64_t)1 == ranks;
    }
    if (!is_in_order || ranks != run->facts.ranks)
        return tare_fail(error, "cannot write %s: a part of the spool is damaged", folder);
    struct tare_writer *writer = tare_writer_open(run, folder, longest_list, false, error);
    if (!writer)
        return false;
    TARE_FOR_EACH (const struct tare_location_facts, location, run->locations)
        adopt(writer, tare_location_reference(writer, location),
              &g_array_index(run->parts, struct tare_renumbering, location->rank));
    return tare_writer_close(writer, error);
}

struct tare_location_writer *tare_location_open(struct tare_writer *writer,
                                                struct tare_location_facts facts) {
    struct tare_location_writer *location = g_new(struct tare_location_writer, 1);
    *location = (struct tare_location_writer){.writer = writer,
                                              .facts = facts,
                                              .counter_count =
                                                  facts.is_device ? 0 : writer->definitions->counters->len};
    if (facts.thread == 0)
        writer->ranks[facts.rank].first = location;
    return location;
}

void tare_open_events(struct tare_location_writer *location) {
    if (location->attributes)
        return;
    location->attributes = OTF2_AttributeList_New();
    location->events = OTF2_Archive_GetEvtWriter(location->writer->archive,
                                                 tare_location_reference(location->writer, &location->facts));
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
    const OTF2_ParameterRef parameter = TARE_PARAMETER_OPERATIONS + (operation->kind - 1u - TARE_LAST_RECORD);
    if (operation->kind == TARE_SAMPLE) {
        WRITE(ParameterUnsignedInt, parameter, operation->id);
        return;
    }
    location->is_at_team_begin = operation->kind == TARE_TEAM_BEGIN;
    location->team_count += location->is_at_team_begin;
    location->team_count -= operation->kind == TARE_TEAM_END && location->team_count;
    // OTF2 allows these records only for a definition that announces them.
    if (operation->kind >= TARE_COMMUNICATOR_CREATE && operation->kind <= TARE_WINDOW_DESTROY &&
        (operation->scope == TARE_NONE || !tare_scope(writer->definitions, operation->scope)->has_lifetime))
        return;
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
        WRITE(ParameterUnsignedInt, parameter, operation->id);
    }
}

// Other tools put a team's threads under the path of the fork, so these start at the parallel region. Its
// callers become parameters, and end with the team.
static bool write_as_caller(struct tare_location_writer *location, const struct tare_event *event) {
    location->is_at_team_begin &= event->kind == TARE_EVENT_BRACKET;
    if (event->kind == TARE_EVENT_LEAVE) {
        if (!location->depth)
            return false;
        location->depth--;
        return location->depth < TARE_MAX_DEPTH && location->is_caller[location->depth];
    }
    if (location->depth++ >= TARE_MAX_DEPTH)
        return false;
    location->is_caller[location->depth - 1] = location->is_at_team_begin;
    if (location->is_at_team_begin)
        WRITE(ParameterString, TARE_PARAMETER_CALLER,
              tare_region_name_string(location->writer, event->region));
    return location->is_at_team_begin;
}

// An unwind distance counts the frames that are new, and the one that has called them.
static void write_context(struct tare_location_writer *location, const struct tare_event *event) {
    struct tare_call_tree *contexts = &location->writer->run->contexts;
    if (event->kind != TARE_EVENT_LEAVE) {
        location->context = tare_obtain_path(contexts, location->context, event->region, false);
        WRITE(CallingContextEnter, location->context - 1, 2);
    } else if (location->context) {
        WRITE(CallingContextLeave, location->context - 1);
        location->context = tare_path(contexts, location->context)->parent;
    }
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
        WRITE(Metric, 0, (uint8_t)location->counter_count, types, values);
    if (location->writer->run->contexts.paths)
        write_context(location, event);
    else if (event->kind == TARE_EVENT_LEAVE)
        WRITE(Leave, event->region);
    else
        WRITE(Enter, event->region);
}

void tare_encode_sample(struct tare_location_writer *location, uint64_t time, const uint32_t *regions,
                        uint32_t count) {
    uint32_t context = location->context;
    for (uint32_t i = 0; i < count; i++)
        context = tare_obtain_path(&location->writer->run->contexts, context, regions[i], false);
    location->time = time;
    if (context)
        WRITE(CallingContextSample, context - 1, count + 1, 0);
}

static bool has_program(const struct tare_location_writer *location) {
    return location->facts.thread == 0 && location->facts.program != TARE_NONE;
}

static void begin(struct tare_location_writer *location, uint64_t time) {
    const struct tare_writer *writer = location->writer;
    const uint32_t program = location->facts.program;
    location->facts.first_time = location->time = time;
    location->started = true;
    if (!has_program(location))
        return;
    g_auto(GStrv) words = tare_program_words(tare_region(writer->definitions, program));
    const uint32_t count = g_strv_length(words) - 1;
    g_autofree OTF2_StringRef *arguments = g_new(OTF2_StringRef, count);
    for (uint32_t i = 0; i < count; i++)
        arguments[i] =
            GPOINTER_TO_UINT(g_hash_table_lookup(writer->first_arguments, GUINT_TO_POINTER(program))) + i;
    const OTF2_StringRef path = tare_region_name_string(writer, program) + 2; // the region's file
    WRITE(ProgramBegin, path, count, arguments);
}

void tare_encode(struct tare_location_writer *location, const struct tare_event *event) {
    if (event->kind == TARE_EVENT_SAMPLE || event->kind == TARE_EVENT_SPOT)
        return;
    location->time = event->time;
    switch (event->kind) {
    case TARE_EVENT_START:
        begin(location, event->time);
        break;
    case TARE_EVENT_COUNTED:
    case TARE_EVENT_TIMED_AGAIN:
        WRITE(ParameterString,
              event->kind == TARE_EVENT_COUNTED ? TARE_PARAMETER_COUNTED : TARE_PARAMETER_TIMED,
              tare_region_name_string(location->writer, event->region));
        break;
    case TARE_EVENT_VALUE:
    case TARE_EVENT_PARAMETER:
        OTF2_AttributeList_AddDouble(location->attributes, TARE_ATTRIBUTE_VALUE, event->value);
        WRITE(ParameterInt, region_parameter(location->writer, event->region),
              fabs(event->value) < 9e18 ? llround(event->value) : 0);
        break;
    case TARE_EVENT_PAUSE:
    case TARE_EVENT_RESUME:
        location->facts.lacks_events = true;
        WRITE(MeasurementOnOff, event->kind == TARE_EVENT_PAUSE ? OTF2_MEASUREMENT_OFF : OTF2_MEASUREMENT_ON);
        break;
    case TARE_EVENT_OPERATION:
        write_operation(location, &event->operation);
        break;
    case TARE_EVENT_GAP:
        WRITE(Enter, event->region);
        break;
    case TARE_EVENT_SKIP:
        WRITE(Leave, event->region);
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

// Readers complain if a location has no file of definitions, even an empty one. A link to one costs less.
static void write_empty_definitions(struct tare_writer *writer, OTF2_LocationRef location) {
    if (link(TARE_PATH("%s/traces/%" PRIu64 ".def", writer->folder, writer->empty_definitions),
             TARE_PATH("%s/traces/%" PRIu64 ".def", writer->folder, location)) == 0)
        return;
    OTF2_Archive_CloseDefWriter(writer->archive, OTF2_Archive_GetDefWriter(writer->archive, location));
    writer->empty_definitions = location;
}

static void close_files(struct tare_location_writer *location) {
    struct tare_writer *writer = location->writer;
    location->facts.last_time = location->time;
    OTF2_EvtWriter_GetNumberOfEvents(location->events, &location->facts.event_count);
    OTF2_Archive_CloseEvtWriter(writer->archive, location->events);
    OTF2_AttributeList_Delete(location->attributes);
    write_empty_definitions(writer, tare_location_reference(writer, &location->facts));
    g_array_append_val(writer->run->locations, location->facts);
    writer->problem = writer->problem ?: tare_otf2_problem();
    g_free(location);
}

void tare_location_close(struct tare_location_writer *location, const struct tare_tallies *tallies) {
    struct open_rank *rank = &location->writer->ranks[location->facts.rank];
    tare_relay_flush(location);
    tare_open_events(location);
    if (!location->started)
        begin(location, location->writer->run->facts.origin);
    if (tallies)
        write_counts(location, tallies);
    rank->last_time = MAX(rank->last_time, location->time);
    if (location != rank->first)
        close_files(location);
    location = rank->first;
    if (++rank->closed < location->facts.thread_count)
        return;
    location->time = rank->last_time + 1;
    if (has_program(location))
        WRITE(ProgramEnd, location->facts.status);
    close_files(location);
}
