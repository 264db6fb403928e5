#include "trace/otf2/reader.h"

#include <inttypes.h>

#pragma GCC diagnostic ignored "-Wunused-parameter" // libotf2 fixes the callbacks' signatures

enum { MOST_DIRECT_REGIONS = 1 << 22 };

struct group {
    OTF2_GroupType type;
    OTF2_Paradigm paradigm;
    uint32_t count;
    uint64_t members[];
};

// What is only needed while the definitions are read.
struct reading {
    struct tare_archive *archive;
    GHashTable *nodes, *location_groups, *hosts, *groups, *metric_members, *files, *locations;
    struct group *lists[256]; // of locations, by paradigm
    GArray *pending;          // of struct pending_scope, since ranks are known only once all locations are
};

struct pending_scope {
    enum tare_scope_kind kind;
    uint32_t reference, parent, groups[2];
    const char *name;
};

void tare_archive_flaw(const struct tare_archive *archive, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *flaw = archive->listener ? g_strdup_vprintf(format, arguments) : NULL;
    va_end(arguments);
    if (flaw)
        archive->listener(archive->context, flaw);
}

static void *defined(const struct reading *reading, GHashTable *table, const char *sort, uint64_t reference) {
    void *value = g_hash_table_lookup(table, (void *)reference);
    if (!value && reference != OTF2_UNDEFINED_UINT32)
        tare_archive_flaw(reading->archive, "%s %" PRIu64 " is used before it is defined", sort, reference);
    return value;
}

static OTF2_CallbackCode define(const struct reading *reading, GHashTable *table, const char *sort,
                                uint64_t reference, const void *value) {
    if (!g_hash_table_insert(table, (void *)reference, (void *)value))
        tare_archive_flaw(reading->archive, "%s %" PRIu64 " is defined twice", sort, reference);
    return OTF2_CALLBACK_SUCCESS;
}

static const char *text(const struct reading *reading, OTF2_StringRef reference) {
    const char *found = defined(reading, reading->archive->strings, "string", reference);
    return found ? found : "";
}

static OTF2_CallbackCode on_clock(void *context, uint64_t resolution, uint64_t offset, uint64_t length,
                                  uint64_t date) {
    struct tare_archive *archive = ((struct reading *)context)->archive;
    archive->ticks_per_second = (double)resolution;
    archive->origin = offset;
    archive->length = length;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *context, OTF2_StringRef self, const char *string) {
    struct tare_archive *archive = ((struct reading *)context)->archive;
    return define(context, archive->strings, "string", self, tare_intern(string));
}

static OTF2_CallbackCode on_region(void *context, OTF2_RegionRef self, OTF2_StringRef name,
                                   OTF2_StringRef linker_name, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm, OTF2_RegionFlag flags,
                                   OTF2_StringRef file, uint32_t line, uint32_t end_line) {
    struct tare_archive *archive = ((struct reading *)context)->archive;
    const struct tare_region region = {
        .name = text(context, name),
        .linker_name = text(context, linker_name),
        .file = text(context, file),
        .line = line,
        .kind = tare_region_kind_of(paradigm, role),
        .role = role,
        .class = tare_find_name(tare_region_classes,
                                description == OTF2_UNDEFINED_STRING ? "" : text(context, description),
                                TARE_CLASS_UNSET)};
    const uint32_t number = 1 + tare_add_region(&archive->definitions, region);
    if (self == 0)
        archive->first_region_name = name;
    if (self < MOST_DIRECT_REGIONS) {
        g_array_set_size(archive->region_numbers, MAX(archive->region_numbers->len, self + 1));
        g_array_index(archive->region_numbers, uint32_t, self) = number;
    }
    return define(context, archive->regions, "region", self, GUINT_TO_POINTER(number));
}

static OTF2_CallbackCode on_node(void *context, OTF2_SystemTreeNodeRef self, OTF2_StringRef name,
                                 OTF2_StringRef class, OTF2_SystemTreeNodeRef parent) {
    return define(context, ((struct reading *)context)->nodes, "system tree node", self, text(context, name));
}

// A device's group counts as the process that made it.
static OTF2_CallbackCode on_location_group(void *context, OTF2_LocationGroupRef self, OTF2_StringRef name,
                                           OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef node,
                                           OTF2_LocationGroupRef creator) {
    struct reading *reading = context;
    void *rank = type == OTF2_LOCATION_GROUP_TYPE_PROCESS
                     ? NULL
                     : g_hash_table_lookup(reading->location_groups, GUINT_TO_POINTER(creator));
    g_hash_table_insert(reading->hosts, GUINT_TO_POINTER(self),
                        defined(reading, reading->nodes, "system tree node", node));
    return define(reading, reading->location_groups, "location group", self,
                  rank ? rank : GSIZE_TO_POINTER((size_t)self + 1));
}

static OTF2_CallbackCode on_location(void *context, OTF2_LocationRef self, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t event_count,
                                     OTF2_LocationGroupRef group) {
    struct reading *reading = context;
    const char *host = g_hash_table_lookup(reading->hosts, GUINT_TO_POINTER(group));
    // For now the rank is the number of the group, and the thread the order of definition.
    const struct tare_archive_location location = {
        self,
        GPOINTER_TO_UINT(defined(reading, reading->location_groups, "location group", group)),
        reading->archive->locations->len,
        text(reading, name),
        host ? host : "",
        type != OTF2_LOCATION_TYPE_CPU_THREAD,
        event_count};
    if (!g_hash_table_contains(reading->locations, (void *)self))
        g_array_append_val(reading->archive->locations, location);
    return define(reading, reading->locations, "location", self, reading);
}

static OTF2_CallbackCode postpone(struct reading *reading, struct pending_scope scope) {
    for (int i = 0; i < 2; i++)
        defined(reading, reading->groups, "group", scope.groups[i]);
    g_array_append_val(reading->pending, scope);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_group(void *context, OTF2_GroupRef self, OTF2_StringRef name, OTF2_GroupType type,
                                  OTF2_Paradigm paradigm, OTF2_GroupFlag flags, uint32_t count,
                                  const uint64_t *members) {
    struct reading *reading = context;
    if (g_hash_table_contains(reading->groups, GUINT_TO_POINTER(self))) {
        tare_archive_flaw(reading->archive, "group %u is defined twice", self);
        return OTF2_CALLBACK_SUCCESS;
    }
    struct group *group = g_malloc(sizeof *group + count * sizeof *members);
    *group = (struct group){type, paradigm, count};
    for (uint32_t i = 0; i < count; i++)
        group->members[i] = members[i];
    define(reading, reading->groups, "group", self, group);
    if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS)
        reading->lists[paradigm] = group;
    return type == OTF2_GROUP_TYPE_COMM_GROUP
               ? postpone(reading,
                          (struct pending_scope){TARE_SCOPE_GROUP, self, TARE_NONE, {self, TARE_NONE}, ""})
               : OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_intercomm(void *context, OTF2_CommRef self, OTF2_StringRef name,
                                      OTF2_GroupRef first, OTF2_GroupRef second, OTF2_CommRef parent,
                                      OTF2_CommFlag flags) {
    return postpone(
        context,
        (struct pending_scope){TARE_SCOPE_COMMUNICATOR, self, parent, {first, second}, text(context, name)});
}

static OTF2_CallbackCode on_comm(void *context, OTF2_CommRef self, OTF2_StringRef name, OTF2_GroupRef group,
                                 OTF2_CommRef parent, OTF2_CommFlag flags) {
    return on_intercomm(context, self, name, group, TARE_NONE, parent, flags);
}

static OTF2_CallbackCode on_window(void *context, OTF2_RmaWinRef self, OTF2_StringRef name, OTF2_CommRef comm,
                                   OTF2_RmaWinFlag flags) {
    return postpone(context, (struct pending_scope){
                                 TARE_SCOPE_WINDOW, self, comm, {TARE_NONE, TARE_NONE}, text(context, name)});
}

static OTF2_CallbackCode on_file(void *context, OTF2_IoFileRef self, OTF2_StringRef name,
                                 OTF2_SystemTreeNodeRef node) {
    return define(context, ((struct reading *)context)->files, "file", self, text(context, name));
}

static OTF2_CallbackCode on_handle(void *context, OTF2_IoHandleRef self, OTF2_StringRef name,
                                   OTF2_IoFileRef file, OTF2_IoParadigmRef paradigm, OTF2_IoHandleFlag flags,
                                   OTF2_CommRef comm, OTF2_IoHandleRef parent) {
    const char *path = g_hash_table_lookup(((struct reading *)context)->files, GUINT_TO_POINTER(file));
    return postpone(
        context, (struct pending_scope){
                     TARE_SCOPE_FILE, self, comm, {TARE_NONE, TARE_NONE}, path ? path : text(context, name)});
}

static OTF2_CallbackCode on_metric_member(void *context, OTF2_MetricMemberRef self, OTF2_StringRef name,
                                          OTF2_StringRef description, OTF2_MetricType type,
                                          OTF2_MetricMode mode, OTF2_Type value_type, OTF2_Base base,
                                          int64_t exponent, OTF2_StringRef unit) {
    const bool is_counter = mode == OTF2_METRIC_ACCUMULATED_START && value_type != OTF2_TYPE_DOUBLE;
    return define(context, ((struct reading *)context)->metric_members, "metric member", self,
                  is_counter ? text(context, name) : "");
}

// The counters are the members of the first class that has running totals at every enter and leave.
static OTF2_CallbackCode on_metric_class(void *context, OTF2_MetricRef self, uint8_t count,
                                         const OTF2_MetricMemberRef *members,
                                         OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind) {
    struct reading *reading = context;
    bool usable = reading->archive->metric == TARE_NONE && occurrence == OTF2_METRIC_SYNCHRONOUS_STRICT;
    for (uint32_t i = 0; i < count; i++) {
        const char *name = defined(reading, reading->metric_members, "metric member", members[i]);
        usable = usable && name && *name;
        if (usable && i < TARE_MAX_COUNTERS) {
            reading->archive->metric = self;
            tare_add_counter(&reading->archive->definitions, name);
        }
    }
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_attribute(void *context, OTF2_AttributeRef self, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type) {
    static const char *const names[] = {TARE_ATTRIBUTE_NAMES};
    for (int i = 0; i < TARE_ATTRIBUTE_COUNT; i++)
        if (strcmp(text(context, name), names[i]) == 0)
            ((struct reading *)context)->archive->attributes[i] = self;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_parameter(void *context, OTF2_ParameterRef self, OTF2_StringRef name,
                                      OTF2_ParameterType type) {
    static const struct {
        const char *name;
        uint32_t number;
    } known[] = {{TARE_COUNTED_PARAMETER, TARE_EVENT_COUNTED},
                 {TARE_TIMED_PARAMETER, TARE_EVENT_TIMED_AGAIN},
                 {TARE_CALLER_PARAMETER, TARE_EVENT_BRACKET},
#define X(identifier, parameter, timing) {parameter, TARE_PARAMETER_IS_OPERATION + TARE_##identifier},
                 TARE_OWN_OPERATIONS(X)
#undef X
    };
    const char *found = text(context, name);
    uint32_t number = TARE_EVENT_PARAMETER;
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        number = strcmp(found, known[i].name) == 0 ? known[i].number : number;
    return define(context, ((struct reading *)context)->archive->parameters, "parameter", self,
                  GUINT_TO_POINTER(number + 1));
}

static int by_rank_and_order(const void *a, const void *b) {
    const struct tare_archive_location *left = a, *right = b;
    return left->rank != right->rank ? (left->rank > right->rank) - (left->rank < right->rank)
           : left->is_device != right->is_device
               ? left->is_device - right->is_device
               : (left->thread > right->thread) - (left->thread < right->thread);
}

static void number_locations(struct reading *reading) {
    struct tare_archive *archive = reading->archive;
    g_array_sort(archive->locations, by_rank_and_order);
    for (uint32_t i = 0, group = 0, thread = 0; i < archive->locations->len; i++) {
        struct tare_archive_location *location =
            &g_array_index(archive->locations, struct tare_archive_location, i);
        thread = i && location->rank == group ? thread + 1 : 0;
        archive->rank_count += thread == 0;
        group = location->rank;
        location->rank = archive->rank_count - 1;
        location->thread = thread;
        g_hash_table_insert(reading->locations, (void *)location->reference, location);
    }
}

static void add_members(const struct reading *reading, const struct group *group, struct tare_scope *scope) {
    const struct group *list = reading->lists[group->paradigm];
    const bool of_ranks = group->paradigm == OTF2_PARADIGM_MPI || group->paradigm == OTF2_PARADIGM_SHMEM ||
                          group->paradigm == OTF2_PARADIGM_UPC;
    if (group->type == OTF2_GROUP_TYPE_COMM_SELF || !of_ranks)
        scope->kind = scope->kind == TARE_SCOPE_GROUP ? scope->kind
                      : of_ranks                      ? TARE_SCOPE_SELF
                                                      : TARE_SCOPE_TEAM;
    if (of_ranks && (!reading->archive->paradigm || group->paradigm == OTF2_PARADIGM_SHMEM))
        reading->archive->paradigm = group->paradigm;
    scope->paradigm = group->paradigm;
    scope->members = g_renew(uint32_t, scope->members, scope->size + group->count);
    for (uint32_t i = 0; i < group->count; i++) {
        const uint64_t member = group->members[i];
        const uint64_t reference = group == list                  ? member
                                   : list && member < list->count ? list->members[member]
                                                                  : OTF2_UNDEFINED_LOCATION;
        const struct tare_archive_location *location =
            g_hash_table_lookup(reading->locations, (void *)reference);
        if (!location)
            tare_archive_flaw(reading->archive, "member %u of a group is no location", i);
        scope->rank = location ? location->rank : 0;
        scope->members[scope->size++] = !location                        ? 0
                                        : scope->kind == TARE_SCOPE_TEAM ? location->thread
                                                                         : location->rank;
    }
}

static void add_scope(struct reading *reading, const struct pending_scope *pending) {
    static const char *const sorts[] = {"communicator", "group", "window", "file handle"};
    struct tare_archive *archive = reading->archive;
    const enum tare_sort sort = tare_sort_of(pending->kind);
    struct tare_scope scope = {.key = (uint64_t)sort << 32 | pending->reference,
                               .kind = pending->kind,
                               .name = pending->name,
                               .parent = GPOINTER_TO_UINT(defined(reading, archive->scopes[TARE_SORT_COMM],
                                                                  sorts[0], pending->parent)) -
                                         1};
    for (int i = 0; i < 2; i++) {
        const struct group *group =
            g_hash_table_lookup(reading->groups, GUINT_TO_POINTER(pending->groups[i]));
        if (group)
            add_members(reading, group, &scope);
        scope.first_group = i == 0 ? scope.size : scope.first_group;
    }
    scope.has_lifetime = true;
    if (pending->kind == TARE_SCOPE_FILE && scope.parent != TARE_NONE)
        scope.paradigm = tare_scope(&archive->definitions, scope.parent)->paradigm;
    define(reading, archive->scopes[sort], sorts[sort], pending->reference,
           GUINT_TO_POINTER(1 + tare_add_scope(&archive->definitions, scope)));
}

static bool read_definitions(struct tare_archive *archive) {
    struct reading reading = {.archive = archive,
                              .groups = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              .pending = g_array_new(false, false, sizeof(struct pending_scope))};
    GHashTable **tables[] = {&reading.nodes,          &reading.location_groups, &reading.hosts,
                             &reading.metric_members, &reading.files,           &reading.locations};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_hash_table_new(NULL, NULL);

    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
#define ON(record, function) OTF2_GlobalDefReaderCallbacks_Set##record##Callback(callbacks, function)
    ON(ClockProperties, on_clock), ON(String, on_string), ON(Region, on_region), ON(SystemTreeNode, on_node);
    ON(LocationGroup, on_location_group), ON(Location, on_location), ON(Group, on_group), ON(Comm, on_comm);
    ON(InterComm, on_intercomm), ON(RmaWin, on_window), ON(IoRegularFile, on_file), ON(IoHandle, on_handle);
    ON(MetricMember, on_metric_member), ON(MetricClass, on_metric_class), ON(Attribute, on_attribute),
        ON(Parameter, on_parameter);
    OTF2_GlobalDefReader *reader = OTF2_Reader_GetGlobalDefReader(archive->reader);
    uint64_t expected = 0, count = 0;
    OTF2_Reader_GetNumberOfGlobalDefinitions(archive->reader, &expected);
    // The library goes round in circles on some truncated files, so it is never asked for "all".
    const bool read =
        reader &&
        OTF2_Reader_RegisterGlobalDefCallbacks(archive->reader, reader, callbacks, &reading) ==
            OTF2_SUCCESS &&
        OTF2_Reader_ReadGlobalDefinitions(archive->reader, reader, expected, &count) == OTF2_SUCCESS &&
        count == expected;
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);

    number_locations(&reading);
    for (uint32_t i = 0; i < reading.pending->len; i++)
        add_scope(&reading, &g_array_index(reading.pending, struct pending_scope, i));
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(*tables[i]);
    g_hash_table_unref(reading.groups);
    g_array_unref(reading.pending);
    return read;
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
                              .region_numbers = g_array_new(false, true, sizeof(uint32_t)),
                              .strings = g_hash_table_new(NULL, NULL),
                              .regions = g_hash_table_new(NULL, NULL),
                              .parameters = g_hash_table_new(NULL, NULL)};
    for (int i = 0; i < TARE_SORT_PLAIN; i++)
        archive->scopes[i] = g_hash_table_new(NULL, NULL);
    tare_definitions_init(&archive->definitions);
    tare_add_unknown_callers(&archive->definitions);

    tare_otf2_prepare();
    archive->reader = OTF2_Reader_Open(anchor);
    if (!archive->reader || OTF2_Reader_SetSerialCollectiveCallbacks(archive->reader) != OTF2_SUCCESS ||
        !read_definitions(archive)) {
        const char *problem = tare_otf2_problem();
        return tare_fail(error, "cannot read %s: %s", anchor,
                         problem ? problem : "its definitions are cut short");
    }
    if (archive->ticks_per_second <= 0)
        return tare_fail(error, "cannot read %s: it does not define its clock", anchor);
    archive->folder = g_strndup(anchor, strlen(anchor) - strlen(".otf2"));
    OTF2_Reader_GetCreator(archive->reader, &archive->creator);
    OTF2_Reader_GetBoolProperty(archive->reader, "OTF2::MPI_COMMUNICATION_COMPLETE",
                                &archive->claims_complete);
    OTF2_Reader_OpenDefFiles(archive->reader);
    OTF2_Reader_OpenEvtFiles(archive->reader);
    tare_otf2_problem();
    return true;
}

void tare_archive_close(struct tare_archive *archive) {
    if (archive->reader)
        OTF2_Reader_Close(archive->reader);
    OTF2_EvtReaderCallbacks_Delete(archive->callbacks);
    for (int i = 0; i < TARE_SORT_PLAIN; i++)
        g_hash_table_unref(archive->scopes[i]);
    g_hash_table_unref(archive->strings);
    g_hash_table_unref(archive->regions);
    g_hash_table_unref(archive->parameters);
    g_array_unref(archive->locations);
    g_array_unref(archive->region_numbers);
    g_clear_error(&archive->damage);
    free(archive->creator);
    g_free(archive->folder);
    tare_definitions_clear(&archive->definitions);
}
