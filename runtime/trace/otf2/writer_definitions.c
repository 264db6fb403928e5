#include "trace/otf2/writer.h"

#define DEFINE(record, ...) OTF2_GlobalDefWriter_Write##record(self->output, __VA_ARGS__)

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
        if (i == writer->run->shared.scopes)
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
G_GNUC_PRINTF(2, 3) static OTF2_StringRef string(struct tare_writer *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (strlen(text) > 200000)
        *g_utf8_find_prev_char(text, text + 200000) = '\0';
    DEFINE(String, self->string_count, text);
    return self->string_count++;
}

static void define_arguments(struct tare_writer *self) {
    TARE_FOR_EACH (const struct tare_region, region, self->definitions->regions) {
        g_auto(GStrv) words = region->kind == TARE_REGION_PROGRAM ? tare_program_words(region) : NULL;
        for (size_t i = 1; words && words[i]; i++)
            string(self, "%s", words[i]);
    }
}

// A region's description is the name of its class. Scalasca finds a program's region by its words joined.
static void define_regions(struct tare_writer *self) {
    const uint32_t count = self->definitions->regions->len;
    TARE_FOR_EACH (const struct tare_region, region, self->definitions->regions) {
        g_auto(GStrv) words = region->kind == TARE_REGION_PROGRAM ? tare_program_words(region) : NULL;
        g_autofree char *command = words ? g_strjoinv(" ", words) : NULL;
        string(self, "%s", region->name);
        string(self, "%s", command ? command : region->linker_name);
        string(self, "%s", region->file);
    }
    const OTF2_StringRef classes = self->string_count;
    for (uint32_t i = 0; i < TARE_CLASS_COUNT; i++)
        string(self, "%s", tare_region_classes[i]);
    for (uint32_t i = 0; i < count; i++) {
        const struct tare_region *region = tare_region(self->definitions, i);
        const OTF2_StringRef name = tare_region_name_string(self, i);
        DEFINE(Region, i, name, name + 1, classes + region->class, (OTF2_RegionRole)region->role,
               tare_region_paradigms[region->kind], OTF2_REGION_FLAG_NONE, name + 2, region->line, 0);
    }
}

static void define_parameter(struct tare_writer *self, OTF2_StringRef name, OTF2_ParameterType type) {
    DEFINE(Parameter, self->parameter_count++, name, type);
}

static void define_counts(struct tare_writer *self, struct tare_counts from, struct tare_counts to) {
    for (uint32_t i = from.regions; i < to.regions; i++) {
        const struct tare_region *region = tare_region(self->definitions, i);
        const char *untimed = region->kind > TARE_REGION_LAST_COMPILED ? "untimed " : "";
        if (region->kind == TARE_REGION_NAME)
            define_parameter(self, tare_region_name_string(self, i), OTF2_PARAMETER_TYPE_INT64);
        else
            define_parameter(self, string(self, "%scalls of %s", untimed, region->name),
                             OTF2_PARAMETER_TYPE_UINT64);
    }
    for (uint32_t i = 2 * from.loops; i < 2 * to.loops; i++) {
        const struct tare_loop *loop = tare_loop(self->definitions, i / 2);
        define_parameter(self,
                         string(self, "%s of the loop in %s at %s:%u", i % 2 ? "iterations" : "entries",
                                tare_region(self->definitions, loop->region)->name, loop->file, loop->line),
                         OTF2_PARAMETER_TYPE_UINT64);
    }
}

static void define_parameters(struct tare_writer *self) {
    for (uint32_t i = 0; tare_attribute_names[i]; i++)
        DEFINE(Attribute, i, string(self, "%s", tare_attribute_names[i]), 0,
               i == TARE_ATTRIBUTE_VALUE ? OTF2_TYPE_DOUBLE : OTF2_TYPE_UINT64);
    for (uint32_t i = 0; i < TARE_PARAMETER_REGIONS; i++)
        define_parameter(self, string(self, "%s", tare_parameter_names[i]),
                         i < TARE_PARAMETER_OPERATIONS ? OTF2_PARAMETER_TYPE_STRING
                                                       : OTF2_PARAMETER_TYPE_UINT64);
    define_counts(self, (struct tare_counts){0}, self->run->shared);
    define_counts(self, self->run->shared, tare_count_definitions(self->definitions));
}

static void define_counters(struct tare_writer *self) {
    const GPtrArray *counters = self->definitions->counters;
    OTF2_MetricMemberRef members[TARE_MAX_COUNTERS];
    for (uint32_t i = 0; i < counters->len; i++) {
        const OTF2_StringRef name = string(self, "%s", (const char *)counters->pdata[i]);
        DEFINE(MetricMember, members[i] = i, name, name, OTF2_METRIC_TYPE_PAPI, OTF2_METRIC_ACCUMULATED_START,
               OTF2_TYPE_UINT64, OTF2_BASE_DECIMAL, 0, string(self, "#"));
    }
    if (counters->len)
        DEFINE(MetricClass, 0, (uint8_t)counters->len, members, OTF2_METRIC_SYNCHRONOUS_STRICT,
               OTF2_RECORDER_KIND_CPU);
}

static const struct tare_location_facts *location_at(const struct tare_writer *self, uint32_t index) {
    return &g_array_index(self->run->locations, struct tare_location_facts, index);
}

static OTF2_SystemTreeNodeRef obtain_host(struct tare_writer *self, GHashTable *hosts, const char *name) {
    OTF2_SystemTreeNodeRef host = GPOINTER_TO_UINT(g_hash_table_lookup(hosts, name));
    if (host)
        return host;
    host = g_hash_table_size(hosts) + 1;
    g_hash_table_insert(hosts, (char *)name, GUINT_TO_POINTER(host));
    const OTF2_StringRef class = string(self, "node");
    DEFINE(SystemTreeNode, host, string(self, "%s", name), class, 0);
    DEFINE(SystemTreeNodeDomain, host, OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    return host;
}

// A process may hold no streams. Those of one device get a group, and their names differ only after a colon.
static OTF2_LocationGroupRef obtain_device(struct tare_writer *self, GHashTable *devices,
                                           const struct tare_location_facts *stream,
                                           OTF2_SystemTreeNodeRef host) {
    g_autofree char *name =
        g_strdup_printf("%.*s of rank %u", (int)strcspn(stream->name, ":"), stream->name, stream->rank);
    g_strdelimit(name, "[", ' ');
    OTF2_LocationGroupRef group = GPOINTER_TO_UINT(g_hash_table_lookup(devices, name));
    if (group)
        return group;
    group = self->run->facts.ranks + g_hash_table_size(devices);
    DEFINE(LocationGroup, group, string(self, "%s", name), OTF2_LOCATION_GROUP_TYPE_ACCELERATOR, host,
           stream->rank);
    g_hash_table_insert(devices, g_steal_pointer(&name), GUINT_TO_POINTER(group));
    return group;
}

static void define_system(struct tare_writer *self) {
    const OTF2_StringRef machine = string(self, "machine");
    DEFINE(SystemTreeNode, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    DEFINE(SystemTreeNodeDomain, 0, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal),
                          devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *process = self->run->facts.paradigm == OTF2_PARADIGM_MPI     ? "MPI Rank"
                          : self->run->facts.paradigm == OTF2_PARADIGM_SHMEM ? "SHMEM PE"
                                                                             : "Process";
    for (uint32_t rank = 0; rank < self->run->facts.ranks; rank++) {
        const OTF2_SystemTreeNodeRef host =
            obtain_host(self, hosts, location_at(self, self->first_location[rank])->host);
        DEFINE(LocationGroup, rank, string(self, "%s %u", process, rank), OTF2_LOCATION_GROUP_TYPE_PROCESS,
               host, OTF2_UNDEFINED_LOCATION_GROUP);
    }
    TARE_FOR_EACH (const struct tare_location_facts, location, self->run->locations) {
        const OTF2_LocationGroupRef group =
            location->is_device
                ? obtain_device(self, devices, location, obtain_host(self, hosts, location->host))
                : location->rank;
        const OTF2_StringRef name = *location->name    ? string(self, "%s", location->name)
                                    : location->thread ? string(self, "Thread %u", location->thread)
                                                       : string(self, "Master thread");
        DEFINE(Location, tare_location_reference(self, location), name,
               location->is_device ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM : OTF2_LOCATION_TYPE_CPU_THREAD,
               location->event_count, group);
    }
}

// The members of a paradigm's groups are places in its list of locations: masters by rank, or all threads.
static void define_paradigms(struct tare_writer *self, bool of_ranks) {
    const uint32_t count = of_ranks ? self->run->facts.ranks : self->run->locations->len;
    g_autofree uint64_t *members = g_new(uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        members[i] = of_ranks ? i : tare_location_reference(self, location_at(self, i));
    for (size_t i = 0; i < G_N_ELEMENTS(paradigms); i++) {
        if (is_of_ranks(i) != of_ranks || !is_in_use(self->definitions, paradigms[i].paradigm))
            continue;
        const OTF2_StringRef name = string(self, "%s", paradigms[i].name);
        DEFINE(Paradigm, paradigms[i].paradigm, name, paradigms[i].class);
        DEFINE(Group, self->group_count++, name, OTF2_GROUP_TYPE_COMM_LOCATIONS, paradigms[i].paradigm,
               OTF2_GROUP_FLAG_NONE, count, members);
    }
}

static OTF2_GroupRef define_group(struct tare_writer *self, const struct tare_scope *scope, uint32_t from,
                                  uint32_t count) {
    const uint32_t base = scope->kind == TARE_SCOPE_TEAM ? self->first_location[scope->rank] : 0;
    const bool all_threads = scope->kind == TARE_SCOPE_TEAM && scope->size == 0;
    count = all_threads ? self->first_location[scope->rank + 1] - base : count;
    g_autofree uint64_t *members = g_new(uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        members[i] = base + (all_threads ? i : scope->members[from + i]);
    DEFINE(Group, self->group_count, 0,
           scope->kind == TARE_SCOPE_SELF ? OTF2_GROUP_TYPE_COMM_SELF : OTF2_GROUP_TYPE_COMM_GROUP,
           (OTF2_Paradigm)scope->paradigm, OTF2_GROUP_FLAG_NONE, count, members);
    return self->group_count++;
}

static void define_file(struct tare_writer *self, const struct tare_scope *scope, OTF2_StringRef name,
                        OTF2_CommRef parent) {
    static const char *const interfaces[] = {"POSIX", "MPI-IO"};
    for (uint8_t i = 0; scope->reference == 0 && i < G_N_ELEMENTS(interfaces); i++) {
        const OTF2_StringRef interface = string(self, "%s", interfaces[i]);
        DEFINE(IoParadigm, i, interface, interface,
               i ? OTF2_IO_PARADIGM_CLASS_PARALLEL : OTF2_IO_PARADIGM_CLASS_SERIAL,
               i ? OTF2_IO_PARADIGM_FLAG_NONE : OTF2_IO_PARADIGM_FLAG_OS, 0, NULL, NULL, NULL);
    }
    DEFINE(IoRegularFile, scope->reference, name, 0);
    DEFINE(IoHandle, scope->reference, name, scope->reference, scope->paradigm == OTF2_PARADIGM_MPI,
           scope->has_lifetime ? OTF2_IO_HANDLE_FLAG_NONE : OTF2_IO_HANDLE_FLAG_PRE_CREATED, parent,
           OTF2_UNDEFINED_IO_HANDLE);
}

static void define_scope(struct tare_writer *self, const struct tare_scope *scope) {
    const struct tare_scope *above =
        scope->parent == TARE_NONE ? NULL : tare_scope(self->definitions, scope->parent);
    const OTF2_CommRef parent =
        above && tare_sort_of(above->kind) == TARE_SORT_COMM ? above->reference : OTF2_UNDEFINED_COMM;
    const OTF2_StringRef name = string(self, "%s", scope->name);
    const OTF2_CommFlag flags =
        scope->has_lifetime ? OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS : OTF2_COMM_FLAG_NONE;
    if (scope->kind == TARE_SCOPE_FILE) {
        define_file(self, scope, name, parent);
    } else if (scope->kind == TARE_SCOPE_WINDOW) {
        DEFINE(RmaWin, scope->reference, name, parent,
               scope->has_lifetime ? OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS : OTF2_RMA_WIN_FLAG_NONE);
    } else {
        const OTF2_GroupRef group = define_group(self, scope, 0, scope->first_group);
        if (scope->first_group == scope->size)
            DEFINE(Comm, scope->reference, name, group, parent, flags);
        else
            DEFINE(InterComm, scope->reference, name, group,
                   define_group(self, scope, scope->first_group, scope->size - scope->first_group), parent,
                   flags);
    }
}

static void define_scopes(struct tare_writer *self) {
    define_paradigms(self, true);
    TARE_FOR_EACH (const struct tare_scope, scope, self->definitions->scopes)
        if (scope->kind == TARE_SCOPE_GROUP)
            define_group(self, scope, 0, scope->size);
    define_paradigms(self, false);
    TARE_FOR_EACH (const struct tare_scope, scope, self->definitions->scopes)
        if (scope->kind != TARE_SCOPE_GROUP)
            define_scope(self, scope);
}

static int by_rank_and_thread(const void *a, const void *b) {
    const struct tare_location_facts *left = a, *right = b;
    return TARE_COMPARE(left->rank, right->rank) ?: TARE_COMPARE(left->thread, right->thread);
}

static void define_contexts(struct tare_writer *self) {
    const struct tare_call_tree *contexts = &self->run->contexts;
    DEFINE(InterruptGenerator, 0, string(self, "%s", "CPU time"), OTF2_INTERRUPT_GENERATOR_MODE_TIME,
           OTF2_BASE_DECIMAL, -6, self->run->sample_microseconds);
    for (uint32_t i = 1; i < contexts->paths->len; i++)
        DEFINE(CallingContext, i - 1, tare_path(contexts, i)->region, OTF2_UNDEFINED_SOURCE_CODE_LOCATION,
               tare_path(contexts, i)->parent ? tare_path(contexts, i)->parent - 1
                                              : OTF2_UNDEFINED_CALLING_CONTEXT);
}

void tare_write_definitions(struct tare_writer *self) {
    const struct tare_run_facts *facts = &self->run->facts;
    g_autofree uint32_t *first_location = self->first_location = g_new0(uint32_t, facts->ranks + 1);
    uint64_t first_time = UINT64_MAX, last_time = 0;
    bool complete = true;
    g_array_sort(self->run->locations, by_rank_and_thread);
    uint32_t count = 0;
    TARE_FOR_EACH (const struct tare_location_facts, location, self->run->locations) {
        first_location[location->rank + 1] = ++count;
        first_time = MIN(first_time, location->first_time);
        last_time = MAX(last_time, location->last_time);
        complete = complete && !location->lacks_events;
    }
    static const char *const records[] = {"MPI_COMMUNICATION", "THREAD_FORK_JOIN_EVENT",
                                          "THREAD_CREATE_WAIT_EVENT", "THREAD_LOCK_EVENT"};
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
        OTF2_Archive_SetBoolProperty(self->archive, TARE_PATH("OTF2::%s_COMPLETE", records[i]), complete,
                                     true);
    OTF2_Archive_SetBoolProperty(self->archive, "OTF2::PTHREAD_LOCATION_REUSED", false, true);
    OTF2_Archive_SetBoolProperty(self->archive, TARE_TASKS_PROPERTY, facts->interleaves_tasks, true);
    OTF2_Archive_SetProperty(self->archive, TARE_FORMAT_PROPERTY, "2", true);

    self->output = OTF2_Archive_GetGlobalDefWriter(self->archive);
    DEFINE(ClockProperties, (uint64_t)(facts->ticks_per_second + 0.5), first_time, last_time - first_time + 1,
           facts->date ? facts->date : OTF2_UNDEFINED_TIMESTAMP);
    string(self, "%s", "");
    define_arguments(self);
    define_regions(self);
    define_parameters(self);
    define_counters(self);
    define_system(self);
    define_scopes(self);
    if (self->run->contexts.paths)
        define_contexts(self);
}
