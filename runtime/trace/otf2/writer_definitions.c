#include "trace/otf2/writer.h"

struct location {
    uint32_t rank, thread;
    const char *name, *host;
    int is_device, lacks_events;
    json_int_t events, first_time, last_time;
};

struct definer {
    const struct tare_writer *writer;
    const struct tare_definitions *definitions;
    OTF2_GlobalDefWriter *output;
    OTF2_StringRef string_count;
    OTF2_GroupRef group_count;
    GArray *locations;
    uint32_t *first_location; // of each rank, and one more
};

static const struct {
    OTF2_Paradigm paradigm;
    const char *name;
    OTF2_ParadigmClass class;
} paradigms[] = {
    {OTF2_PARADIGM_MPI, "MPI", OTF2_PARADIGM_CLASS_PROCESS},
    {OTF2_PARADIGM_SHMEM, "SHMEM", OTF2_PARADIGM_CLASS_PROCESS},
    {OTF2_PARADIGM_UPC, "UPC", OTF2_PARADIGM_CLASS_PROCESS},
    {OTF2_PARADIGM_OPENMP, "OpenMP", OTF2_PARADIGM_CLASS_THREAD_FORK_JOIN},
    {OTF2_PARADIGM_PTHREAD, "Pthread", OTF2_PARADIGM_CLASS_THREAD_CREATE_WAIT},
    {OTF2_PARADIGM_CUDA, "CUDA", OTF2_PARADIGM_CLASS_ACCELERATOR},
};

uint64_t tare_paradigms_in_use(const struct tare_definitions *definitions) {
    uint64_t used = 0;
    for (uint32_t i = 0; i < definitions->scopes->len; i++)
        for (size_t j = 0; j < G_N_ELEMENTS(paradigms); j++)
            used |= (uint64_t)(tare_scope(definitions, i)->paradigm == paradigms[j].paradigm) << j;
    return used;
}

// A definition must fit into a chunk.
G_GNUC_PRINTF(2, 3) static OTF2_StringRef string(struct definer *definer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (strlen(text) > 200000)
        *g_utf8_find_prev_char(text, text + 200000) = '\0';
    OTF2_GlobalDefWriter_WriteString(definer->output, definer->string_count, text);
    return definer->string_count++;
}

static const struct location *location_at(const struct definer *definer, uint32_t index) {
    return &g_array_index(definer->locations, struct location, index);
}

static uint64_t location_number(const struct definer *definer, uint32_t index) {
    return (uint64_t)location_at(definer, index)->thread * definer->writer->rank_count +
           location_at(definer, index)->rank;
}

// A region's description is the name of its class.
static void define_regions(struct definer *definer) {
    const uint32_t count = definer->definitions->regions->len;
    for (uint32_t i = 0; i < count; i++) {
        const struct tare_region *region = tare_region(definer->definitions, i);
        string(definer, "%s", region->name);
        string(definer, "%s", region->linker_name);
        string(definer, "%s", region->file);
    }
    const OTF2_StringRef classes = definer->string_count;
    for (uint32_t i = 0; i < TARE_CLASS_COUNT; i++)
        string(definer, "%s", tare_region_class_name(i));
    for (uint32_t i = 0; i < count; i++) {
        const struct tare_region *region = tare_region(definer->definitions, i);
        const OTF2_StringRef name = tare_region_name_string(i);
        OTF2_GlobalDefWriter_WriteRegion(definer->output, i, name, name + 1, classes + region->class,
                                         (OTF2_RegionRole)region->role,
                                         (OTF2_Paradigm)tare_region_paradigm(region->kind),
                                         OTF2_REGION_FLAG_NONE, name + 2, region->line, 0);
    }
}

static void define_parameters(struct definer *definer) {
    static const char *const fixed[] = {TARE_COUNTED_PARAMETER, TARE_TIMED_PARAMETER,
#define X(identifier, name, timing) name,
                                        TARE_OWN_OPERATIONS(X)
#undef X
    };
    static const char *const attributes[] = {TARE_ATTRIBUTE_NAMES};
    for (uint32_t i = 0; i < TARE_ATTRIBUTE_COUNT; i++)
        OTF2_GlobalDefWriter_WriteAttribute(definer->output, i, string(definer, "%s", attributes[i]), 0,
                                            i == TARE_ATTRIBUTE_VALUE ? OTF2_TYPE_DOUBLE : OTF2_TYPE_UINT64);
    OTF2_ParameterRef next = 0;
    for (; next < TARE_PARAMETER_REGIONS; next++)
        OTF2_GlobalDefWriter_WriteParameter(definer->output, next, string(definer, "%s", fixed[next]),
                                            next < TARE_PARAMETER_OPERATIONS ? OTF2_PARAMETER_TYPE_STRING
                                                                             : OTF2_PARAMETER_TYPE_UINT64);
    for (uint32_t i = 0; i < definer->definitions->regions->len; i++) {
        const struct tare_region *region = tare_region(definer->definitions, i);
        const bool is_value = region->kind == TARE_REGION_NAME;
        OTF2_GlobalDefWriter_WriteParameter(
            definer->output, next++,
            is_value ? tare_region_name_string(i)
                     : string(definer, "%scalls of %s",
                              region->kind > TARE_REGION_LAST_COMPILED ? "untimed " : "", region->name),
            is_value ? OTF2_PARAMETER_TYPE_INT64 : OTF2_PARAMETER_TYPE_UINT64);
    }
    for (uint32_t i = 0; i < 2 * definer->definitions->loops->len; i++) {
        const struct tare_loop *loop = tare_loop(definer->definitions, i / 2);
        OTF2_GlobalDefWriter_WriteParameter(
            definer->output, next++,
            string(definer, "%s of the loop in %s at %s:%u", i % 2 ? "iterations" : "entries",
                   tare_region(definer->definitions, loop->region)->name, loop->file, loop->line),
            OTF2_PARAMETER_TYPE_UINT64);
    }
}

static void define_counters(struct definer *definer) {
    const GPtrArray *counters = definer->definitions->counters;
    OTF2_MetricMemberRef members[TARE_MAX_COUNTERS];
    for (uint32_t i = 0; i < counters->len; i++) {
        const OTF2_StringRef name = string(definer, "%s", (const char *)counters->pdata[i]);
        OTF2_GlobalDefWriter_WriteMetricMember(definer->output, members[i] = i, name, name,
                                               OTF2_METRIC_TYPE_PAPI, OTF2_METRIC_ACCUMULATED_START,
                                               OTF2_TYPE_UINT64, OTF2_BASE_DECIMAL, 0, string(definer, "#"));
    }
    if (counters->len)
        OTF2_GlobalDefWriter_WriteMetricClass(definer->output, 0, (uint8_t)counters->len, members,
                                              OTF2_METRIC_SYNCHRONOUS_STRICT, OTF2_RECORDER_KIND_CPU);
}

static void define_system(struct definer *definer, uint32_t paradigm) {
    const OTF2_StringRef machine = string(definer, "machine"), node = string(definer, "node");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->output, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(definer->output, 0, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t rank = 0; rank < definer->writer->rank_count; rank++) {
        const char *name = location_at(definer, definer->first_location[rank])->host;
        uint32_t host = GPOINTER_TO_UINT(g_hash_table_lookup(hosts, name));
        if (!host) {
            host = g_hash_table_size(hosts) + 1;
            g_hash_table_insert(hosts, (char *)name, GUINT_TO_POINTER(host));
            OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->output, host, string(definer, "%s", name), node,
                                                     0);
            OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(definer->output, host,
                                                           OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
        }
        OTF2_GlobalDefWriter_WriteLocationGroup(
            definer->output, rank,
            paradigm == OTF2_PARADIGM_MPI     ? string(definer, "MPI Rank %u", rank)
            : paradigm == OTF2_PARADIGM_SHMEM ? string(definer, "SHMEM PE %u", rank)
                                              : string(definer, "Process %u", rank),
            OTF2_LOCATION_GROUP_TYPE_PROCESS, host, OTF2_UNDEFINED_LOCATION_GROUP);
    }
    for (uint32_t i = 0; i < definer->locations->len; i++) {
        const struct location *location = location_at(definer, i);
        const OTF2_StringRef name = *location->name    ? string(definer, "%s", location->name)
                                    : location->thread ? string(definer, "Thread %u", location->thread)
                                                       : string(definer, "Master thread");
        OTF2_GlobalDefWriter_WriteLocation(definer->output, location_number(definer, i), name,
                                           location->is_device ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM
                                                               : OTF2_LOCATION_TYPE_CPU_THREAD,
                                           (uint64_t)location->events, location->rank);
    }
}

// The members of a paradigm's groups are places in its list of locations: masters by rank, or all threads.
static void define_paradigms(struct definer *definer) {
    const uint64_t used = tare_paradigms_in_use(definer->definitions);
    g_autofree uint64_t *members = g_new(uint64_t, definer->locations->len);
    for (size_t i = 0; i < G_N_ELEMENTS(paradigms); i++) {
        if (!(used >> i & 1))
            continue;
        const bool of_ranks = paradigms[i].class == OTF2_PARADIGM_CLASS_PROCESS;
        const uint32_t count = of_ranks ? definer->writer->rank_count : definer->locations->len;
        for (uint32_t j = 0; j < count; j++)
            members[j] = of_ranks ? j : location_number(definer, j);
        const OTF2_StringRef name = string(definer, "%s", paradigms[i].name);
        OTF2_GlobalDefWriter_WriteParadigm(definer->output, paradigms[i].paradigm, name, paradigms[i].class);
        OTF2_GlobalDefWriter_WriteGroup(definer->output, definer->group_count++, name,
                                        OTF2_GROUP_TYPE_COMM_LOCATIONS, paradigms[i].paradigm,
                                        OTF2_GROUP_FLAG_NONE, count, members);
    }
}

static OTF2_GroupRef define_group(struct definer *definer, const struct tare_scope *scope, uint32_t from,
                                  uint32_t count) {
    const uint32_t base = scope->kind == TARE_SCOPE_TEAM ? definer->first_location[scope->rank] : 0;
    const bool all_threads = scope->kind == TARE_SCOPE_TEAM && scope->size == 0;
    count = all_threads ? definer->first_location[scope->rank + 1] - base : count;
    g_autofree uint64_t *members = g_new(uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        members[i] = base + (all_threads ? i : scope->members[from + i]);
    OTF2_GlobalDefWriter_WriteGroup(definer->output, definer->group_count, 0,
                                    scope->kind == TARE_SCOPE_SELF ? OTF2_GROUP_TYPE_COMM_SELF
                                                                   : OTF2_GROUP_TYPE_COMM_GROUP,
                                    (OTF2_Paradigm)scope->paradigm, OTF2_GROUP_FLAG_NONE, count, members);
    return definer->group_count++;
}

static void define_file(struct definer *definer, const struct tare_scope *scope, OTF2_StringRef name,
                        OTF2_CommRef parent) {
    static const char *const interfaces[] = {"POSIX", "MPI-IO"};
    for (uint8_t i = 0; scope->reference == 0 && i < G_N_ELEMENTS(interfaces); i++) {
        const OTF2_StringRef interface = string(definer, "%s", interfaces[i]);
        OTF2_GlobalDefWriter_WriteIoParadigm(
            definer->output, i, interface, interface,
            i ? OTF2_IO_PARADIGM_CLASS_PARALLEL : OTF2_IO_PARADIGM_CLASS_SERIAL,
            i ? OTF2_IO_PARADIGM_FLAG_NONE : OTF2_IO_PARADIGM_FLAG_OS, 0, NULL, NULL, NULL);
    }
    OTF2_GlobalDefWriter_WriteIoRegularFile(definer->output, scope->reference, name, 0);
    OTF2_GlobalDefWriter_WriteIoHandle(definer->output, scope->reference, name, scope->reference,
                                       scope->paradigm == OTF2_PARADIGM_MPI, OTF2_IO_HANDLE_FLAG_NONE, parent,
                                       OTF2_UNDEFINED_IO_HANDLE);
}

static void define_scope(struct definer *definer, const struct tare_scope *scope) {
    const struct tare_scope *above =
        scope->parent == TARE_NONE ? NULL : tare_scope(definer->definitions, scope->parent);
    const OTF2_CommRef parent =
        above && tare_sort_of(above->kind) == TARE_SORT_COMM ? above->reference : OTF2_UNDEFINED_COMM;
    const OTF2_StringRef name = string(definer, "%s", scope->name);
    if (scope->kind == TARE_SCOPE_FILE) {
        define_file(definer, scope, name, parent);
    } else if (scope->kind == TARE_SCOPE_WINDOW) {
        OTF2_GlobalDefWriter_WriteRmaWin(definer->output, scope->reference, name, parent,
                                         OTF2_RMA_WIN_FLAG_NONE);
    } else {
        const OTF2_GroupRef group = define_group(definer, scope, 0, scope->first_group);
        if (scope->first_group == scope->size)
            OTF2_GlobalDefWriter_WriteComm(definer->output, scope->reference, name, group, parent,
                                           OTF2_COMM_FLAG_NONE);
        else
            OTF2_GlobalDefWriter_WriteInterComm(
                definer->output, scope->reference, name, group,
                define_group(definer, scope, scope->first_group, scope->size - scope->first_group), parent,
                OTF2_COMM_FLAG_NONE);
    }
}

static void define_scopes(struct definer *definer) {
    const struct tare_definitions *definitions = definer->definitions;
    for (uint32_t i = 0; i < definitions->scopes->len; i++)
        if (tare_scope(definitions, i)->kind == TARE_SCOPE_GROUP)
            define_group(definer, tare_scope(definitions, i), 0, tare_scope(definitions, i)->size);
    for (uint32_t i = 0; i < definitions->scopes->len; i++)
        if (tare_scope(definitions, i)->kind != TARE_SCOPE_GROUP)
            define_scope(definer, tare_scope(definitions, i));
}

static int by_rank_and_thread(const void *a, const void *b) {
    const struct location *left = a, *right = b;
    return left->rank != right->rank ? (left->rank > right->rank) - (left->rank < right->rank)
                                     : (left->thread > right->thread) - (left->thread < right->thread);
}

void tare_write_definitions(const struct tare_writer *writer, json_t *notes, double ticks_per_second,
                            uint32_t paradigm) {
    g_autoptr(GArray) locations = g_array_new(false, false, sizeof(struct location));
    g_autofree uint32_t *first_location = g_new0(uint32_t, writer->rank_count + 1);
    uint64_t first_time = UINT64_MAX, last_time = 0;
    bool complete = true;
    json_t *note;
    size_t index;
    json_array_foreach(notes, index, note) {
        struct location location;
        json_unpack(note, "[i i s s b b I I I]", &location.rank, &location.thread, &location.name,
                    &location.host, &location.is_device, &location.lacks_events, &location.events,
                    &location.first_time, &location.last_time);
        g_array_append_val(locations, location);
        first_location[location.rank + 1]++;
        first_time = MIN(first_time, (uint64_t)location.first_time);
        last_time = MAX(last_time, (uint64_t)location.last_time);
        complete = complete && !location.lacks_events;
    }
    g_array_sort(locations, by_rank_and_thread);
    for (uint32_t rank = 0; rank < writer->rank_count; rank++)
        first_location[rank + 1] += first_location[rank];

    static const char *const properties[] = {
        "OTF2::MPI_COMMUNICATION_COMPLETE", "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE",
        "OTF2::THREAD_CREATE_WAIT_EVENT_COMPLETE", "OTF2::THREAD_LOCK_EVENT_COMPLETE"};
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
        OTF2_Archive_SetBoolProperty(writer->archive, properties[i], complete, true);
    OTF2_Archive_SetBoolProperty(writer->archive, "OTF2::PTHREAD_LOCATION_REUSED", false, true);

    struct definer definer = {.writer = writer,
                              .definitions = writer->definitions,
                              .locations = locations,
                              .first_location = first_location,
                              .output = OTF2_Archive_GetGlobalDefWriter(writer->archive)};
    OTF2_GlobalDefWriter_WriteClockProperties(definer.output, (uint64_t)(ticks_per_second + 0.5), first_time,
                                              last_time - first_time + 1,
                                              writer->date ? writer->date : OTF2_UNDEFINED_TIMESTAMP);
    string(&definer, "%s", "");
    define_regions(&definer);
    define_parameters(&definer);
    define_counters(&definer);
    define_system(&definer, paradigm);
    define_paradigms(&definer);
    define_scopes(&definer);
}
