#include "trace/otf2/writer.h"

struct definer {
    const struct tare_writer *writer;
    const struct tare_definitions *definitions;
    OTF2_GlobalDefWriter *output;
    OTF2_StringRef string_count;
    OTF2_ParameterRef parameter_count;
    OTF2_GroupRef group_count;
    const struct tare_location_facts *locations; // by rank, then thread
    uint32_t location_count;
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

static bool is_in_use(const struct tare_definitions *definitions, OTF2_Paradigm paradigm) {
    TARE_FOR_EACH (const struct tare_scope, scope, definitions->scopes)
        if (scope->paradigm == paradigm)
            return true;
    return false;
}

static bool is_of_ranks(size_t paradigm) {
    return paradigms[paradigm].class == OTF2_PARADIGM_CLASS_PROCESS;
}

char **tare_program_words(const struct tare_region *region) {
    char **words;
    return g_shell_parse_argv(region->linker_name, NULL, &words, NULL) ? words
                                                                       : g_strdupv((char *[]){"", NULL});
}

// Before the groups of scopes come the lists of ranks. Those of threads follow, since a part may add one.
void tare_number_definitions(struct tare_writer *writer) {
    const struct tare_definitions *definitions = writer->definitions;
    uint32_t next[TARE_SORT_PLAIN] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(paradigms); i++)
        next[TARE_SORT_GROUP] += is_of_ranks(i) && is_in_use(definitions, paradigms[i].paradigm);
    for (uint32_t i = 0; i < definitions->scopes->len; i++) {
        struct tare_scope *scope = tare_scope(definitions, i);
        if (i == writer->shared.scopes)
            memcpy(writer->late_references, next, sizeof next);
        scope->reference = next[tare_sort_of(scope->kind)]++;
    }
    for (uint32_t i = 0; i < definitions->regions->len; i++) {
        if (tare_region(definitions, i)->kind != TARE_REGION_PROGRAM)
            continue;
        g_auto(GStrv) words = tare_program_words(tare_region(definitions, i));
        g_hash_table_insert(writer->first_arguments, GUINT_TO_POINTER(i),
                            GUINT_TO_POINTER(1 + writer->argument_count));
        writer->argument_count += g_strv_length(words) - 1;
    }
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

static void define_arguments(struct definer *definer) {
    TARE_FOR_EACH (const struct tare_region, region, definer->definitions->regions) {
        g_auto(GStrv) words = region->kind == TARE_REGION_PROGRAM ? tare_program_words(region) : NULL;
        for (size_t i = 1; words && words[i]; i++)
            string(definer, "%s", words[i]);
    }
}

// A region's description is the name of its class. Scalasca finds a program's region by its words joined.
static void define_regions(struct definer *definer) {
    const uint32_t count = definer->definitions->regions->len;
    TARE_FOR_EACH (const struct tare_region, region, definer->definitions->regions) {
        g_auto(GStrv) words = region->kind == TARE_REGION_PROGRAM ? tare_program_words(region) : NULL;
        g_autofree char *command = words ? g_strjoinv(" ", words) : NULL;
        string(definer, "%s", region->name);
        string(definer, "%s", command ? command : region->linker_name);
        string(definer, "%s", region->file);
    }
    const OTF2_StringRef classes = definer->string_count;
    for (uint32_t i = 0; i < TARE_CLASS_COUNT; i++)
        string(definer, "%s", tare_region_class_name(i));
    for (uint32_t i = 0; i < count; i++) {
        const struct tare_region *region = tare_region(definer->definitions, i);
        const OTF2_StringRef name = tare_region_name_string(definer->writer, i);
        OTF2_GlobalDefWriter_WriteRegion(definer->output, i, name, name + 1, classes + region->class,
                                         (OTF2_RegionRole)region->role,
                                         (OTF2_Paradigm)tare_region_paradigm(region->kind),
                                         OTF2_REGION_FLAG_NONE, name + 2, region->line, 0);
    }
}

static void define_parameter(struct definer *definer, OTF2_StringRef name, OTF2_ParameterType type) {
    OTF2_GlobalDefWriter_WriteParameter(definer->output, definer->parameter_count++, name, type);
}

static void define_counts(struct definer *definer, struct tare_counts from, struct tare_counts to) {
    for (uint32_t i = from.regions; i < to.regions; i++) {
        const struct tare_region *region = tare_region(definer->definitions, i);
        const char *untimed = region->kind > TARE_REGION_LAST_COMPILED ? "untimed " : "";
        if (region->kind == TARE_REGION_NAME)
            define_parameter(definer, tare_region_name_string(definer->writer, i), OTF2_PARAMETER_TYPE_INT64);
        else
            define_parameter(definer, string(definer, "%scalls of %s", untimed, region->name),
                             OTF2_PARAMETER_TYPE_UINT64);
    }
    for (uint32_t i = 2 * from.loops; i < 2 * to.loops; i++) {
        const struct tare_loop *loop = tare_loop(definer->definitions, i / 2);
        define_parameter(definer,
                         string(definer, "%s of the loop in %s at %s:%u", i % 2 ? "iterations" : "entries",
                                tare_region(definer->definitions, loop->region)->name, loop->file,
                                loop->line),
                         OTF2_PARAMETER_TYPE_UINT64);
    }
}

static void define_parameters(struct definer *definer) {
    static const char *const fixed[] = {TARE_COUNTED_PARAMETER, TARE_TIMED_PARAMETER, TARE_CALLER_PARAMETER,
#define X(identifier, name, timing) name,
                                        TARE_OWN_OPERATIONS(X)
#undef X
    };
    static const char *const attributes[] = {TARE_ATTRIBUTE_NAMES};
    for (uint32_t i = 0; i < TARE_ATTRIBUTE_COUNT; i++)
        OTF2_GlobalDefWriter_WriteAttribute(definer->output, i, string(definer, "%s", attributes[i]), 0,
                                            i == TARE_ATTRIBUTE_VALUE ? OTF2_TYPE_DOUBLE : OTF2_TYPE_UINT64);
    for (uint32_t i = 0; i < TARE_PARAMETER_REGIONS; i++)
        define_parameter(definer, string(definer, "%s", fixed[i]),
                         i < TARE_PARAMETER_OPERATIONS ? OTF2_PARAMETER_TYPE_STRING
                                                       : OTF2_PARAMETER_TYPE_UINT64);
    define_counts(definer, (struct tare_counts){0}, definer->writer->shared);
    define_counts(definer, definer->writer->shared, tare_count_definitions(definer->definitions));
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

static OTF2_SystemTreeNodeRef obtain_host(struct definer *definer, GHashTable *hosts, const char *name) {
    OTF2_SystemTreeNodeRef host = GPOINTER_TO_UINT(g_hash_table_lookup(hosts, name));
    if (host)
        return host;
    host = g_hash_table_size(hosts) + 1;
    g_hash_table_insert(hosts, (char *)name, GUINT_TO_POINTER(host));
    const OTF2_StringRef class = string(definer, "node");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->output, host, string(definer, "%s", name), class, 0);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(definer->output, host,
                                                   OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    return host;
}

// A process may hold no streams. Those of one device get a group, and their names differ only after a colon.
static OTF2_LocationGroupRef obtain_device(struct definer *definer, GHashTable *devices,
                                           const struct tare_location_facts *stream,
                                           OTF2_SystemTreeNodeRef host) {
    g_autofree char *name =
        g_strdup_printf("%.*s of rank %u", (int)strcspn(stream->name, ":"), stream->name, stream->rank);
    g_strdelimit(name, "[", ' ');
    OTF2_LocationGroupRef group = GPOINTER_TO_UINT(g_hash_table_lookup(devices, name));
    if (group)
        return group;
    group = definer->writer->rank_count + g_hash_table_size(devices);
    OTF2_GlobalDefWriter_WriteLocationGroup(definer->output, group, string(definer, "%s", name),
                                            OTF2_LOCATION_GROUP_TYPE_ACCELERATOR, host, stream->rank);
    g_hash_table_insert(devices, g_steal_pointer(&name), GUINT_TO_POINTER(group));
    return group;
}

static void define_system(struct definer *definer) {
    const struct tare_writer *writer = definer->writer;
    const OTF2_StringRef machine = string(definer, "machine");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definer->output, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(definer->output, 0, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal),
                          devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *process = writer->paradigm == OTF2_PARADIGM_MPI     ? "MPI Rank"
                          : writer->paradigm == OTF2_PARADIGM_SHMEM ? "SHMEM PE"
                                                                    : "Process";
    for (uint32_t rank = 0; rank < writer->rank_count; rank++) {
        const OTF2_SystemTreeNodeRef host =
            obtain_host(definer, hosts, definer->locations[definer->first_location[rank]].host);
        OTF2_GlobalDefWriter_WriteLocationGroup(
            definer->output, rank, string(definer, "%s %u", process, rank), OTF2_LOCATION_GROUP_TYPE_PROCESS,
            host, OTF2_UNDEFINED_LOCATION_GROUP);
    }
    TARE_FOR_EACH (const struct tare_location_facts, location, writer->locations) {
        const OTF2_LocationGroupRef group =
            location->is_device
                ? obtain_device(definer, devices, location, obtain_host(definer, hosts, location->host))
                : location->rank;
        const OTF2_StringRef name = *location->name    ? string(definer, "%s", location->name)
                                    : location->thread ? string(definer, "Thread %u", location->thread)
                                                       : string(definer, "Master thread");
        OTF2_GlobalDefWriter_WriteLocation(definer->output, tare_location_reference(writer, location), name,
                                           location->is_device ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM
                                                               : OTF2_LOCATION_TYPE_CPU_THREAD,
                                           location->event_count, group);
    }
}

// The members of a paradigm's groups are places in its list of locations: masters by rank, or all threads.
static void define_paradigms(struct definer *definer, bool of_ranks) {
    const uint32_t count = of_ranks ? definer->writer->rank_count : definer->location_count;
    g_autofree uint64_t *members = g_new(uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        members[i] = of_ranks ? i : tare_location_reference(definer->writer, &definer->locations[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(paradigms); i++) {
        if (is_of_ranks(i) != of_ranks || !is_in_use(definer->definitions, paradigms[i].paradigm))
            continue;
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
    const OTF2_CommFlag flags =
        scope->has_lifetime ? OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS : OTF2_COMM_FLAG_NONE;
    if (scope->kind == TARE_SCOPE_FILE) {
        define_file(definer, scope, name, parent);
    } else if (scope->kind == TARE_SCOPE_WINDOW) {
        OTF2_GlobalDefWriter_WriteRmaWin(definer->output, scope->reference, name, parent,
                                         scope->has_lifetime ? OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS
                                                             : OTF2_RMA_WIN_FLAG_NONE);
    } else {
        const OTF2_GroupRef group = define_group(definer, scope, 0, scope->first_group);
        if (scope->first_group == scope->size)
            OTF2_GlobalDefWriter_WriteComm(definer->output, scope->reference, name, group, parent, flags);
        else
            OTF2_GlobalDefWriter_WriteInterComm(
                definer->output, scope->reference, name, group,
                define_group(definer, scope, scope->first_group, scope->size - scope->first_group), parent,
                flags);
    }
}

static void define_scopes(struct definer *definer) {
    define_paradigms(definer, true);
    TARE_FOR_EACH (const struct tare_scope, scope, definer->definitions->scopes)
        if (scope->kind == TARE_SCOPE_GROUP)
            define_group(definer, scope, 0, scope->size);
    define_paradigms(definer, false);
    TARE_FOR_EACH (const struct tare_scope, scope, definer->definitions->scopes)
        if (scope->kind != TARE_SCOPE_GROUP)
            define_scope(definer, scope);
}

static int by_rank_and_thread(const void *a, const void *b) {
    const struct tare_location_facts *left = a, *right = b;
    return left->rank != right->rank ? TARE_COMPARE(left->rank, right->rank)
                                     : TARE_COMPARE(left->thread, right->thread);
}

void tare_write_definitions(const struct tare_writer *writer) {
    g_autofree uint32_t *first_location = g_new0(uint32_t, writer->rank_count + 1);
    uint64_t first_time = UINT64_MAX, last_time = 0;
    bool complete = true;
    g_array_sort(writer->locations, by_rank_and_thread);
    TARE_FOR_EACH (const struct tare_location_facts, location, writer->locations) {
        first_location[location->rank + 1]++;
        first_time = MIN(first_time, location->first_time);
        last_time = MAX(last_time, location->last_time);
        complete = complete && !location->lacks_events;
    }
    for (uint32_t rank = 0; rank < writer->rank_count; rank++)
        first_location[rank + 1] += first_location[rank];

    static const char *const properties[] = {
        "OTF2::MPI_COMMUNICATION_COMPLETE", "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE",
        "OTF2::THREAD_CREATE_WAIT_EVENT_COMPLETE", "OTF2::THREAD_LOCK_EVENT_COMPLETE"};
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
        OTF2_Archive_SetBoolProperty(writer->archive, properties[i], complete, true);
    OTF2_Archive_SetBoolProperty(writer->archive, "OTF2::PTHREAD_LOCATION_REUSED", false, true);
    OTF2_Archive_SetProperty(writer->archive, TARE_FORMAT_PROPERTY, "2", true);

    struct definer definer = {.writer = writer,
                              .definitions = writer->definitions,
                              .locations = (const void *)writer->locations->data,
                              .location_count = writer->locations->len,
                              .first_location = first_location,
                              .output = OTF2_Archive_GetGlobalDefWriter(writer->archive)};
    OTF2_GlobalDefWriter_WriteClockProperties(definer.output, (uint64_t)(writer->ticks_per_second + 0.5),
                                              first_time, last_time - first_time + 1,
                                              writer->date ? writer->date : OTF2_UNDEFINED_TIMESTAMP);
    string(&definer, "%s", "");
    define_arguments(&definer);
    define_regions(&definer);
    define_parameters(&definer);
    define_counters(&definer);
    define_system(&definer);
    define_scopes(&definer);
}
