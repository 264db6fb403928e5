#include "trace/otf2/reader.h"

#include <inttypes.h>
#include <math.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" // libotf2 fixes the callbacks' signatures

enum { MOST_DIRECT_REGIONS = 1 << 22 };

// The callback for a record. The context is the archive.
#define ON(record, ...) static OTF2_CallbackCode on_##record(void *context, __VA_ARGS__)

static const char *const table_names[TARE_TABLE_COUNT] = {
    "communicator",     "group",     "window",         "file handle",   "string",
    "region",           "parameter", "metric",         "metric member", "calling context",
    "system tree node", "location",  "location group", "group",         "file"};

const struct tare_context tare_no_context = {.caller = &tare_no_context};

struct group {
    OTF2_GroupType type;
    OTF2_Paradigm paradigm;
    bool has_global_members;
    uint32_t count;
    uint64_t members[];
};

struct location_group {
    OTF2_LocationGroupType type;
    OTF2_LocationGroupRef process; // a device's group counts as the process that made it
    const char *host;
    uint32_t rank;
};

void tare_archive_flaw(const struct tare_archive *archive, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *flaw = archive->listener ? g_strdup_vprintf(format, arguments) : NULL;
    va_end(arguments);
    if (flaw)
        archive->listener(archive->context, flaw);
}

void *tare_defined(const struct tare_archive *archive, unsigned table, uint64_t reference) {
    void *value = g_hash_table_lookup(archive->tables[table], (void *)reference);
    if (!value && reference != OTF2_UNDEFINED_UINT32)
        tare_archive_flaw(archive, "%s %" PRIu64 " is not defined before its use", table_names[table],
                          reference);
    return value;
}

static OTF2_CallbackCode define(const struct tare_archive *archive, unsigned table, uint64_t reference,
                                const void *value) {
    if (!g_hash_table_insert(archive->tables[table], (void *)reference, (void *)value))
        tare_archive_flaw(archive, "%s %" PRIu64 " is defined twice", table_names[table], reference);
    return OTF2_CALLBACK_SUCCESS;
}

// Zeroed, and freed with the archive.
static void *allocate(const struct tare_archive *archive, size_t size) {
    g_ptr_array_add(archive->owned, g_malloc0(size));
    return archive->owned->pdata[archive->owned->len - 1];
}

static const char *text(const struct tare_archive *archive, OTF2_StringRef reference) {
    return tare_defined(archive, TARE_STRINGS, reference) ?: "";
}

ON(ClockProperties, uint64_t resolution, uint64_t offset, uint64_t length, uint64_t date) {
    struct tare_archive *archive = context;
    archive->ticks_per_second = (double)resolution;
    archive->origin = offset;
    archive->length = length;
    return OTF2_CALLBACK_SUCCESS;
}

ON(String, OTF2_StringRef self, const char *string) {
    return define(context, TARE_STRINGS, self, tare_intern(string));
}

ON(Region, OTF2_RegionRef self, OTF2_StringRef name, OTF2_StringRef linker_name, OTF2_StringRef description,
   OTF2_RegionRole role, OTF2_Paradigm paradigm, OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t line,
   uint32_t end_line) {
    struct tare_archive *archive = context;
    const struct tare_region region = {
        text(archive, name),
        text(archive, linker_name),
        text(archive, file),
        line,
        tare_region_kind_of(paradigm, role),
        role,
        .class = tare_find_name(tare_region_classes, text(archive, description), TARE_CLASS_UNSET)};
    const uint32_t number = 1 + tare_add_region(&archive->definitions, region);
    if (self == 0)
        archive->first_region_name = name;
    if (self < MOST_DIRECT_REGIONS) {
        g_array_set_size(archive->region_numbers, MAX(archive->region_numbers->len, self + 1));
        g_array_index(archive->region_numbers, uint32_t, self) = number;
    }
    return define(archive, TARE_REGIONS, self, GUINT_TO_POINTER(number));
}

ON(CallingContext, OTF2_CallingContextRef self, OTF2_RegionRef reference, OTF2_SourceCodeLocationRef line,
   OTF2_CallingContextRef parent) {
    const struct tare_archive *archive = context;
    const struct tare_context *caller = tare_defined(archive, TARE_CONTEXTS, parent) ?: &tare_no_context;
    const uint32_t found = tare_number_of(archive, TARE_REGIONS, reference),
                   region = found == TARE_NONE ? TARE_UNKNOWN_CALLERS : found;
    struct tare_context *path = g_hash_table_lookup(archive->callees, tare_pair(caller->number, region));
    if (!path) {
        path = allocate(archive, sizeof *path);
        *path = (struct tare_context){caller, archive->owned->len, region, caller->depth + 1};
        g_hash_table_insert(archive->callees, tare_pair(caller->number, region), path);
    }
    return define(archive, TARE_CONTEXTS, self, path);
}

ON(SystemTreeNode, OTF2_SystemTreeNodeRef self, OTF2_StringRef name, OTF2_StringRef class,
   OTF2_SystemTreeNodeRef parent) {
    return define(context, TARE_NODES, self, text(context, name));
}

ON(LocationGroup, OTF2_LocationGroupRef self, OTF2_StringRef name, OTF2_LocationGroupType type,
   OTF2_SystemTreeNodeRef node, OTF2_LocationGroupRef creator) {
    const struct tare_archive *archive = context;
    const struct location_group *maker = tare_defined(archive, TARE_LOCATION_GROUPS, creator);
    if (archive->has_rules && (maker ? maker->type != OTF2_LOCATION_GROUP_TYPE_PROCESS
                                     : type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR))
        tare_archive_flaw(archive, "location group %u was not created by a process", self);
    struct location_group *group = allocate(archive, sizeof *group);
    *group = (struct location_group){
        type, maker && type != OTF2_LOCATION_GROUP_TYPE_PROCESS ? maker->process : self,
        .host = tare_defined(archive, TARE_NODES, node) ?: ""};
    return define(archive, TARE_LOCATION_GROUPS, self, group);
}

ON(Location, OTF2_LocationRef self, OTF2_StringRef name, OTF2_LocationType type, uint64_t event_count,
   OTF2_LocationGroupRef parent) {
    const struct tare_archive *archive = context;
    const struct location_group *group = tare_defined(archive, TARE_LOCATION_GROUPS, parent)
                                             ?: &(struct location_group){.process = TARE_NONE, .host = ""};
    if (archive->has_rules && type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM &&
        group->type == OTF2_LOCATION_GROUP_TYPE_PROCESS)
        tare_archive_flaw(archive,
                          "location %" PRIu64 " is an accelerator's stream in the group of a process", self);
    if (type == OTF2_LOCATION_TYPE_CPU_THREAD && group->type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR)
        tare_archive_flaw(archive, "location %" PRIu64 " is a thread in the group of an accelerator", self);
    // For now the rank is the reference of the process, and the thread the order of definition.
    const struct tare_archive_location location = {self,
                                                   group->process,
                                                   archive->locations->len,
                                                   text(archive, name),
                                                   group->host,
                                                   type != OTF2_LOCATION_TYPE_CPU_THREAD,
                                                   .event_count = event_count};
    if (!g_hash_table_contains(archive->tables[TARE_LOCATIONS], (void *)self))
        g_array_append_val(type == OTF2_LOCATION_TYPE_METRIC ? archive->recorders : archive->locations,
                           location);
    return define(archive, TARE_LOCATIONS, self, NULL);
}

// Until all locations are known, the members are places in the paradigm's list of them.
static void add_members(struct tare_archive *archive, const struct group *group, struct tare_scope *scope) {
    const bool of_ranks = group->paradigm == OTF2_PARADIGM_MPI || group->paradigm == OTF2_PARADIGM_SHMEM ||
                          group->paradigm == OTF2_PARADIGM_UPC;
    if (scope->kind != TARE_SCOPE_GROUP && (group->type == OTF2_GROUP_TYPE_COMM_SELF || !of_ranks))
        scope->kind = of_ranks ? TARE_SCOPE_SELF : TARE_SCOPE_TEAM;
    if (of_ranks && (!archive->paradigm || group->paradigm == OTF2_PARADIGM_SHMEM))
        archive->paradigm = group->paradigm;
    scope->paradigm = group->paradigm;
    scope->members = g_renew(uint32_t, scope->members, scope->size + group->count);
    const uint32_t number = (uint32_t)scope->key;
    for (uint32_t i = 0; i < group->count; i++) {
        const uint32_t member =
            group->type == OTF2_GROUP_TYPE_COMM_LOCATIONS ? i : (uint32_t)MIN(group->members[i], TARE_NONE);
        scope->members[scope->size++] = member;
        if (group->has_global_members && scope->kind == TARE_SCOPE_COMMUNICATOR) {
            g_hash_table_insert(archive->places, tare_pair(number, member), GUINT_TO_POINTER(i + 1));
            g_hash_table_add(archive->places, tare_pair(number, TARE_NONE));
            archive->has_global_ranks |= member != i;
        }
    }
}

// Up to two groups have its members.
static OTF2_CallbackCode add_scope(struct tare_archive *archive, uint32_t self, struct tare_scope scope,
                                   OTF2_GroupRef first, OTF2_GroupRef second) {
    const enum tare_sort sort = tare_sort_of(scope.kind);
    scope.key = archive->definitions.scopes->len;
    scope.parent = tare_number_of(archive, TARE_SORT_COMM, scope.parent);
    if (scope.kind == TARE_SCOPE_FILE && scope.parent != TARE_NONE)
        scope.paradigm = tare_scope(&archive->definitions, scope.parent)->paradigm;
    for (int i = 0; i < 2; i++) {
        const struct group *group = tare_defined(archive, TARE_GROUPS, i ? second : first);
        if (group && group->type != OTF2_GROUP_TYPE_COMM_GROUP && group->type != OTF2_GROUP_TYPE_COMM_SELF)
            tare_archive_flaw(archive, "communicator %u has a group of the wrong type", self);
        if (group)
            add_members(archive, group, &scope);
        scope.first_group = i == 0 ? scope.size : scope.first_group;
    }
    return define(archive, sort, self, GUINT_TO_POINTER(1 + tare_add_scope(&archive->definitions, scope)));
}

ON(Group, OTF2_GroupRef self, OTF2_StringRef name, OTF2_GroupType type, OTF2_Paradigm paradigm,
   OTF2_GroupFlag flags, uint32_t count, const uint64_t *members) {
    struct tare_archive *archive = context;
    struct group *group = allocate(archive, sizeof *group + count * sizeof *members);
    *group = (struct group){type, paradigm, flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS, count};
    for (uint32_t i = 0; i < count; i++)
        group->members[i] = members[i];
    define(archive, TARE_GROUPS, self, group);
    if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS)
        archive->lists[paradigm] = group;
    if (type != OTF2_GROUP_TYPE_COMM_GROUP)
        return OTF2_CALLBACK_SUCCESS;
    if (!archive->lists[paradigm])
        tare_archive_flaw(archive, "group %u comes before the list of its paradigm's locations", self);
    return add_scope(archive, self, (struct tare_scope){.kind = TARE_SCOPE_GROUP, .parent = TARE_NONE}, self,
                     TARE_NONE);
}

ON(InterComm, OTF2_CommRef self, OTF2_StringRef name, OTF2_GroupRef first, OTF2_GroupRef second,
   OTF2_CommRef parent, OTF2_CommFlag flags) {
    const struct tare_scope scope = {.kind = TARE_SCOPE_COMMUNICATOR,
                                     .parent = parent,
                                     .name = text(context, name),
                                     .has_lifetime = (flags & OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS) != 0};
    return add_scope(context, self, scope, first, second);
}

ON(Comm, OTF2_CommRef self, OTF2_StringRef name, OTF2_GroupRef group, OTF2_CommRef parent,
   OTF2_CommFlag flags) {
    return on_InterComm(context, self, name, group, TARE_NONE, parent, flags);
}

ON(RmaWin, OTF2_RmaWinRef self, OTF2_StringRef name, OTF2_CommRef comm, OTF2_RmaWinFlag flags) {
    const struct tare_scope scope = {.kind = TARE_SCOPE_WINDOW,
                                     .parent = comm,
                                     .name = text(context, name),
                                     .has_lifetime = (flags & OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS) != 0};
    return add_scope(context, self, scope, TARE_NONE, TARE_NONE);
}

ON(IoRegularFile, OTF2_IoFileRef self, OTF2_StringRef name, OTF2_SystemTreeNodeRef node) {
    return define(context, TARE_PATHS, self, text(context, name));
}

ON(IoHandle, OTF2_IoHandleRef self, OTF2_StringRef name, OTF2_IoFileRef file, OTF2_IoParadigmRef paradigm,
   OTF2_IoHandleFlag flags, OTF2_CommRef comm, OTF2_IoHandleRef parent) {
    const struct tare_scope scope = {.kind = TARE_SCOPE_FILE,
                                     .parent = comm,
                                     .name = tare_defined(context, TARE_PATHS, file) ?: text(context, name),
                                     .has_lifetime = !(flags & OTF2_IO_HANDLE_FLAG_PRE_CREATED)};
    return add_scope(context, self, scope, TARE_NONE, TARE_NONE);
}

ON(MetricMember, OTF2_MetricMemberRef self, OTF2_StringRef name, OTF2_StringRef description,
   OTF2_MetricType type, OTF2_MetricMode mode, OTF2_Type value_type, OTF2_Base base, int64_t exponent,
   OTF2_StringRef unit) {
    struct tare_metric *member = allocate(context, sizeof *member);
    *member = (struct tare_metric){
        text(context, name), pow(base == OTF2_BASE_BINARY ? 2 : 10, (double)exponent),
        mode == OTF2_METRIC_ACCUMULATED_START && value_type != OTF2_TYPE_DOUBLE, TARE_NONE};
    return define(context, TARE_METRIC_MEMBERS, self, member);
}

// The counters are the members of the first class that has running totals at every enter and leave. All other
// members are values.
ON(MetricClass, OTF2_MetricRef self, uint8_t count, const OTF2_MetricMemberRef *references,
   OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind) {
    struct tare_archive *archive = context;
    struct tare_metric *members = allocate(archive, (count + 1u) * sizeof *members);
    bool is_counter = archive->metric == TARE_NONE && occurrence == OTF2_METRIC_SYNCHRONOUS_STRICT;
    for (uint32_t i = 0; i < count; i++) {
        const struct tare_metric *member = tare_defined(archive, TARE_METRIC_MEMBERS, references[i]);
        if (!member)
            break;
        members[i] = *member;
        is_counter = is_counter && member->is_total && i < TARE_MAX_COUNTERS;
        if (is_counter) {
            archive->metric = self;
            tare_add_counter(&archive->definitions, member->name);
        } else {
            members[i].region =
                tare_add_region(&archive->definitions,
                                (struct tare_region){member->name, member->name, .kind = TARE_REGION_NAME});
        }
    }
    return define(archive, TARE_METRICS, self, members);
}

ON(MetricInstance, OTF2_MetricRef self, OTF2_MetricRef class, OTF2_LocationRef recorder,
   OTF2_MetricScope kind, uint64_t scope) {
    return define(context, TARE_METRICS, self, tare_defined(context, TARE_METRICS, class));
}

ON(Attribute, OTF2_AttributeRef self, OTF2_StringRef name, OTF2_StringRef description, OTF2_Type type) {
    const uint32_t known = tare_find_name(tare_attribute_names, text(context, name), TARE_NONE);
    if (known != TARE_NONE)
        ((struct tare_archive *)context)->attributes[known] = self;
    return OTF2_CALLBACK_SUCCESS;
}

ON(Parameter, OTF2_ParameterRef self, OTF2_StringRef name, OTF2_ParameterType type) {
    const uint32_t known = tare_find_name(tare_parameter_names, text(context, name), TARE_PARAMETER_REGIONS);
    return define(context, TARE_PARAMETERS, self, GUINT_TO_POINTER(known + 1));
}

static int by_rank_and_order(const void *a, const void *b) {
    const struct tare_archive_location *left = a, *right = b;
    const int order = TARE_COMPARE(left->rank, right->rank) ?: left->is_device - right->is_device;
    return order ?: TARE_COMPARE(left->thread, right->thread);
}

static struct location_group *process_of(const struct tare_archive *archive,
                                         const struct tare_archive_location *location) {
    return g_hash_table_lookup(archive->tables[TARE_LOCATION_GROUPS], GUINT_TO_POINTER(location->rank));
}

// The recorders of a group without threads go to rank 0.
static void number_locations(struct tare_archive *archive) {
    g_array_sort(archive->locations, by_rank_and_order);
    archive->ranks = allocate(archive, (archive->locations->len + 1) * sizeof *archive->ranks);
    uint32_t previous = 0;
    TARE_FOR_EACH (struct tare_archive_location, location, archive->locations) {
        struct location_group *process = process_of(archive, location);
        archive->rank_count += !archive->rank_count || location->rank != previous;
        previous = location->rank;
        location->rank = archive->rank_count - 1;
        location->thread = archive->ranks[location->rank].thread_count++;
        if (process)
            process->rank = location->rank;
        g_hash_table_insert(archive->tables[TARE_LOCATIONS], (void *)location->reference, location);
    }
    TARE_FOR_EACH (struct tare_archive_location, recorder, archive->recorders) {
        recorder->rank = process_of(archive, recorder) ? process_of(archive, recorder)->rank : 0;
        recorder->thread = 0;
        g_hash_table_insert(archive->tables[TARE_LOCATIONS], (void *)recorder->reference, recorder);
    }
}

static void number_members(const struct tare_archive *archive, struct tare_scope *scope) {
    const struct group *list = archive->lists[scope->paradigm];
    for (uint32_t i = 0, *member = scope->members; i < scope->size; i++, member++) {
        const struct tare_archive_location *location =
            list && *member < list->count
                ? g_hash_table_lookup(archive->tables[TARE_LOCATIONS], (void *)list->members[*member])
                : NULL;
        if (!location)
            tare_archive_flaw(archive, "member %u of a group is no location", i);
        scope->rank = location ? location->rank : 0;
        *member = location && scope->kind == TARE_SCOPE_TEAM ? location->thread : scope->rank;
    }
}

static bool read_definitions(struct tare_archive *archive) {
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
#define SET(record) OTF2_GlobalDefReaderCallbacks_Set##record##Callback(callbacks, on_##record)
    SET(ClockProperties), SET(String), SET(Region), SET(CallingContext), SET(Attribute), SET(Parameter);
    SET(SystemTreeNode), SET(LocationGroup), SET(Location), SET(Group), SET(Comm), SET(InterComm),
        SET(RmaWin);
    SET(IoRegularFile), SET(IoHandle), SET(MetricMember), SET(MetricClass), SET(MetricInstance);
    OTF2_GlobalDefReaderCallbacks_SetIoDirectoryCallback(callbacks, on_IoRegularFile);
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(archive->reader);
    uint64_t expected = 0, count = 0;
    OTF2_Reader_GetNumberOfGlobalDefinitions(archive->reader, &expected);
    // The library goes round in circles on some truncated files, so it is never asked for "all".
    const bool read =
        reader &&
        OTF2_Reader_RegisterGlobalDefCallbacks(archive->reader, reader, callbacks, archive) == OTF2_SUCCESS &&
        OTF2_Reader_ReadGlobalDefinitions(archive->reader, reader, expected, &count) == OTF2_SUCCESS &&
        count == expected;
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    number_locations(archive);
    TARE_FOR_EACH (struct tare_scope, scope, archive->definitions.scopes)
        number_members(archive, scope);
    return read;
}

static void read_anchor(struct tare_archive *archive) {
    char *creator = NULL, *format = NULL;
    uint8_t major = 0, minor, patch;
    OTF2_Reader_GetVersion(archive->reader, &major, &minor, &patch);
    OTF2_Reader_GetCreator(archive->reader, &creator);
    OTF2_Reader_GetProperty(archive->reader, TARE_FORMAT_PROPERTY, &format);
    OTF2_Reader_GetBoolProperty(archive->reader, "OTF2::MPI_COMMUNICATION_COMPLETE",
                                &archive->claims_complete);
    const bool is_tares = creator && g_str_has_prefix(creator, "Tare ");
    archive->has_rules = major >= 3 && (format || !is_tares);
    archive->interleaves_tasks = !is_tares;
    OTF2_Reader_GetBoolProperty(archive->reader, TARE_TASKS_PROPERTY, &archive->interleaves_tasks);
    free(creator);
    free(format);
    tare_otf2_problem(); // a property may be missing
}

bool tare_archive_open(struct tare_archive *archive, const char *anchor, tare_flaw_listener *listener,
                       void *context, GError **error) {
    *archive =
        (struct tare_archive){.listener = listener,
                              .context = context,
                              .metric = TARE_NONE,
                              .claims_complete = true,
                              .attributes = {TARE_NONE, TARE_NONE, TARE_NONE, TARE_NONE},
                              .callbacks = tare_event_callbacks(),
                              .locations = g_array_new(false, false, sizeof(struct tare_archive_location)),
                              .recorders = g_array_new(false, false, sizeof(struct tare_archive_location)),
                              .region_numbers = g_array_new(false, true, sizeof(uint32_t)),
                              .owned = g_ptr_array_new_with_free_func(g_free),
                              .callees = tare_pair_table_new(NULL),
                              .places = tare_pair_table_new(NULL)};
    for (int i = 0; i < TARE_TABLE_COUNT; i++)
        archive->tables[i] = g_hash_table_new(NULL, NULL);
    tare_definitions_init(&archive->definitions);
    tare_add_unknown_callers(&archive->definitions);

    tare_otf2_prepare();
    archive->reader = OTF2_Reader_Open(anchor);
    if (archive->reader)
        read_anchor(archive);
    if (!archive->reader || OTF2_Reader_SetSerialCollectiveCallbacks(archive->reader) != OTF2_SUCCESS ||
        !read_definitions(archive))
        return tare_fail(error, "cannot read %s: %s", anchor,
                         tare_otf2_problem() ?: "its definitions are cut short");
    if (archive->ticks_per_second <= 0)
        return tare_fail(error, "cannot read %s: it does not define its clock", anchor);
    archive->folder = g_strndup(anchor, strlen(anchor) - strlen(".otf2"));
    OTF2_Reader_OpenDefFiles(archive->reader);
    OTF2_Reader_OpenEvtFiles(archive->reader);
    tare_otf2_problem();
    return true;
}

void tare_archive_close(struct tare_archive *archive) {
    if (archive->reader)
        OTF2_Reader_Close(archive->reader);
    OTF2_EvtReaderCallbacks_Delete(archive->callbacks);
    for (int i = 0; i < TARE_TABLE_COUNT; i++)
        g_hash_table_unref(archive->tables[i]);
    g_hash_table_unref(archive->callees);
    g_hash_table_unref(archive->places);
    g_ptr_array_unref(archive->owned);
    g_array_unref(archive->locations);
    g_array_unref(archive->recorders);
    g_array_unref(archive->region_numbers);
    g_clear_error(&archive->damage);
    g_free(archive->folder);
    tare_definitions_clear(&archive->definitions);
}
