#include "trace/profile/format.h"
#include "spool/options.h"

#include <math.h>

enum { DEEPEST_PATH = 4 * TARE_MAX_DEPTH };

const char *const tare_mode_names[] = {TARE_MODE_NAMES, NULL};
const char *const tare_way_names[] = {"send", "put", "get", NULL};

static const char *const incident_keys[] = {
#define X(identifier, key, sentence) key,
    TARE_INCIDENTS(X)
#undef X
};

static bool load_name(uint32_t *value, json_t *json, const char *const *names) {
    for (*value = 0; names[*value]; ++*value)
        if (g_strcmp0(names[*value], json_string_value(json)) == 0)
            return true;
    return false;
}

static json_t *store_mode(const void *value) {
    return json_string(tare_mode_names[*(const uint32_t *)value]);
}

static bool load_mode(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    return load_name(value, json, tare_mode_names);
}

static json_t *store_way(const void *value) {
    return json_string(tare_way_names[*(const uint32_t *)value]);
}

static bool load_way(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    return load_name(value, json, tare_way_names);
}

static json_t *store_kind(const void *value) {
    return json_string(tare_region_kind_name(*(const uint32_t *)value));
}

// A kind that a later version adds is "other" here.
static bool load_kind(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    uint32_t *kind = value;
    while (*kind < TARE_REGION_OTHER && g_strcmp0(tare_region_kind_name(*kind), json_string_value(json)) != 0)
        ++*kind;
    return json_is_string(json);
}

static json_t *store_class(const void *value) {
    return json_string(tare_region_class_name(*(const uint32_t *)value));
}

static bool load_class(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    *(uint32_t *)value = tare_region_class_named(json_is_string(json) ? json_string_value(json) : "");
    return json_is_string(json);
}

static json_t *store_reference(const void *value) {
    return tare_number_type.store(value);
}

static bool renumber(uint32_t *value, json_t *json, const GArray *numbers) {
    const uint64_t stored = (uint64_t)json_integer_value(json);
    *value =
        json_is_integer(json) && stored < numbers->len ? g_array_index(numbers, uint32_t, stored) : TARE_NONE;
    return *value != TARE_NONE;
}

static bool load_region(void *value, json_t *json, const struct tare_numbering *numbering) {
    return renumber(value, json, numbering->regions);
}

static bool load_caller(void *value, json_t *json, const struct tare_numbering *numbering) {
    return renumber(value, json, numbering->regions) || json_is_null(json);
}

static bool load_loop(void *value, json_t *json, const struct tare_numbering *numbering) {
    return renumber(value, json, numbering->loops);
}

static json_t *store_moment(const void *value) {
    return isfinite(*(const double *)value) ? json_real(*(const double *)value) : json_null();
}

static bool load_moment(void *value, json_t *json, const struct tare_numbering *numbering) {
    *(double *)value = INFINITY;
    return json_is_null(json) || tare_time_type.load(value, json, numbering);
}

static json_t *store_parameters(const void *value) {
    return tare_parameters_to_json(*(GArray *const *)value);
}

static bool load_parameters(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    tare_parameters_from_json(*(GArray **)value, json);
    return json_is_object(json);
}

json_t *tare_incidents_to_json(const uint64_t incidents[TARE_INCIDENT_COUNT]) {
    json_t *object = json_object();
    for (size_t i = 0; i < TARE_INCIDENT_COUNT; i++)
        if (incidents[i])
            json_object_set_new(object, incident_keys[i], tare_json_count(incidents[i]));
    return object;
}

static json_t *store_incidents(const void *value) {
    return tare_incidents_to_json(value);
}

static bool load_incidents(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    for (size_t i = 0; i < TARE_INCIDENT_COUNT; i++)
        ((uint64_t *)value)[i] = (uint64_t)json_integer_value(json_object_get(json, incident_keys[i]));
    return json_is_object(json);
}

static const struct tare_type mode_type = {.store = store_mode, load_mode},
                              way_type = {.store = store_way, load_way},
                              kind_type = {.store = store_kind, load_kind},
                              class_type = {.store = store_class, load_class},
                              region_number = {sizeof(uint32_t), NULL, store_reference, load_region},
                              caller_number = {sizeof(uint32_t), NULL, store_reference, load_caller},
                              loop_number = {.store = store_reference, load_loop},
                              moment_type = {.store = store_moment, load_moment},
                              parameters_type = {.store = store_parameters, load_parameters},
                              incidents_type = {.store = store_incidents, load_incidents};

// clang-format off
#define TYPE_OF(value) _Generic((value), bool: &tare_flag_type, uint32_t: &tare_number_type, \
    uint64_t: &tare_count_type, const char *: &tare_text_type, double: &tare_time_type)
#define RECORD(...) {.size = sizeof(struct OF), .fields = (const struct tare_field[]){__VA_ARGS__, {0}}}
#define TYPED(key, member, type, flags) {key, offsetof(struct OF, member), &(type), flags}
#define FIELD(key, member) TYPED(key, member, *TYPE_OF(((struct OF *)0)->member), 0)
#define COLUMN(member) FIELD(NULL, member)

#define OF tare_region
static const struct tare_type region_type = RECORD(
    FIELD("name", name), FIELD("linker_name", linker_name), FIELD("file", file), FIELD("line", line),
    TYPED("kind", kind, kind_type, 0), FIELD("role", role), TYPED("class", class, class_type, 0));
#undef OF
#define OF tare_loop
static const struct tare_type loop_type = RECORD(
    FIELD("region", region), FIELD("file", file), FIELD("line", line), FIELD("ordinal", ordinal));
#undef OF
#define OF tare_stored_definitions
const struct tare_type tare_definitions_type = RECORD(
    TYPED("regions", regions, region_type, TARE_LIST | TARE_BULK),
    TYPED("loops", loops, loop_type, TARE_LIST | TARE_BULK),
    TYPED("counters", counters, tare_text_type, TARE_LIST | TARE_BULK));
#undef OF
#define OF tare_run_profile
const struct tare_type tare_run_type = RECORD(
    TYPED("mode", mode, mode_type, 0), FIELD("complete", is_complete), FIELD("ranks", ranks),
    FIELD("compensated", is_compensated), FIELD("program", program),
    TYPED("command", command, tare_text_type, TARE_LIST), FIELD("date", date),
    TYPED("parameters", parameters, parameters_type, 0),
    TYPED("unread_parameters", unread_parameters, tare_text_type, TARE_OPTIONAL), FIELD("note", note),
    TYPED("compilers", compilers, tare_text_type, TARE_LIST),
    TYPED("revision", revision, tare_text_type, TARE_OPTIONAL),
    TYPED("shared_regions", shared_regions, tare_number_type, TARE_OPTIONAL),
    TYPED("shared_loops", shared_loops, tare_number_type, TARE_OPTIONAL));
#undef OF

#define OF tare_region_count
static const struct tare_type region_count_type = RECORD(
    TYPED(NULL, region, region_number, 0), COLUMN(calls), COLUMN(timed_calls),
    TYPED(NULL, counted_from, moment_type, 0));
#undef OF
#define OF tare_loop_count
static const struct tare_type loop_count_type = RECORD(
    TYPED(NULL, loop, loop_number, 0), COLUMN(entries), COLUMN(iterations));
#undef OF
#define OF tare_value
static const struct tare_type value_type = RECORD(
    FIELD("name", name), FIELD("count", count), TYPED("sum", sum, tare_real_type, 0),
    TYPED("min", min, tare_real_type, 0), TYPED("max", max, tare_real_type, 0),
    TYPED("last", last, tare_real_type, 0));
#undef OF
#define OF tare_traffic
static const struct tare_type traffic_type = RECORD(
    TYPED(NULL, way, way_type, 0), COLUMN(peer), COLUMN(count), COLUMN(bytes));
#undef OF
#define OF tare_thread_profile
const struct tare_type tare_thread_type = RECORD(
    FIELD("rank", rank), FIELD("thread", thread), FIELD("name", name), FIELD("device", is_device),
    FIELD("start_s", start), FIELD("length_s", length), FIELD("raw_start_s", raw_start),
    FIELD("raw_length_s", raw_length), FIELD("paused_s", paused), FIELD("uncertainty_s", uncertainty),
    FIELD("clamped_s", clamped), FIELD("folded_paths", folded_paths), FIELD("sampled", sampled), FIELD("sample_s", sample_time),
    TYPED("parameters", parameters, parameters_type, 0),
    TYPED("calls", calls, region_count_type, TARE_LIST | TARE_BULK),
    TYPED("loops", loops, loop_count_type, TARE_LIST | TARE_BULK),
    TYPED("values", values, value_type, TARE_LIST | TARE_BULK),
    TYPED("open", open, region_number, TARE_LIST | TARE_BULK),
    TYPED("traffic", traffic, traffic_type, TARE_LIST | TARE_BULK));
#undef OF

#define OF tare_heap_sample
static const struct tare_type heap_sample_type = RECORD(COLUMN(time), COLUMN(most_bytes), COLUMN(last_bytes));
#undef OF
#define OF tare_heap_profile
static const struct tare_type heap_type = RECORD(
    FIELD("peak_bytes", peak_bytes), FIELD("peak_s", peak_time), FIELD("bytes", bytes), FIELD("step_s", step),
    TYPED("timeline", timeline, heap_sample_type, TARE_LIST));
#undef OF
#define OF tare_allocation_site
static const struct tare_type allocation_type = RECORD(
    TYPED("path", path, caller_number, TARE_LIST), FIELD("file", file), FIELD("function", function),
    FIELD("line", line), FIELD("variable", variable), FIELD("own", is_own), FIELD("allocations", allocations),
    FIELD("allocated_bytes", allocated_bytes), FIELD("blocks", blocks), FIELD("bytes", bytes),
    FIELD("peak_bytes", peak_bytes));
#undef OF
#define OF tare_file_totals
static const struct tare_type file_use_type = RECORD(COLUMN(calls), COLUMN(bytes), COLUMN(seconds));
#undef OF
#define OF tare_file_access
static const struct tare_type file_type = RECORD(
    TYPED("path", path, caller_number, TARE_LIST), FIELD("file", file),
    TYPED("read", uses[TARE_READING], file_use_type, 0), TYPED("write", uses[TARE_WRITING], file_use_type, 0),
    TYPED("other", uses[TARE_OTHER_USE], file_use_type, 0));
#undef OF
#define OF tare_stream_line
static const struct tare_type stream_type = RECORD(
    FIELD("function", function), FIELD("loop_file", loop_file), FIELD("loop_line", loop_line),
    FIELD("file", file), FIELD("line", line), FIELD("samples", samples), FIELD("references", references),
    TYPED("misses", misses, tare_count_type, TARE_LIST),
    TYPED("concurrency", concurrency, tare_count_type, TARE_LIST));
#undef OF
#define OF tare_process_profile
const struct tare_type tare_process_type = RECORD(
    FIELD("rank", rank), FIELD("host", host), FIELD("pid", pid), FIELD("ended", ended), FIELD("status", status),
    TYPED("incidents", incidents, incidents_type, 0), TYPED("heap", heap, heap_type, TARE_OPTIONAL),
    TYPED("allocations", allocations, allocation_type, TARE_LIST | TARE_OPTIONAL),
    TYPED("files", files, file_type, TARE_LIST | TARE_OPTIONAL),
    TYPED("streams", streams, stream_type, TARE_LIST | TARE_OPTIONAL));
#undef OF

// A row of "tree" starts with these, and ends in the counters. The root is not stored, so -1 stands for it.
struct stored_path {
    uint32_t parent, region;
    bool recursive;
    uint64_t calls, timed_calls;
    double time, raw_time;
};
#define OF stored_path
static const struct tare_type path_type = RECORD(
    COLUMN(parent), TYPED(NULL, region, region_number, 0), COLUMN(recursive), COLUMN(calls),
    COLUMN(timed_calls), COLUMN(time), COLUMN(raw_time));
enum { FIRST_COUNTER_COLUMN = 7 };
// clang-format on

json_t *tare_store_path(const struct tare_call_tree *tree, uint32_t index) {
    const struct tare_call_path *path = tare_path(tree, index);
    const struct stored_path stored = {.region = path->region,
                                       .recursive = path->recursive,
                                       .calls = path->totals.calls,
                                       .timed_calls = path->totals.timed_calls,
                                       .time = path->totals.time.exclusive,
                                       .raw_time = path->totals.raw_time.exclusive};
    json_t *row = tare_store_value(&stored, &path_type);
    json_integer_set(json_array_get(row, 0), (json_int_t)path->parent - 1);
    for (uint32_t i = 0; i < tree->counter_count; i++)
        json_array_append_new(row, tare_json_whole(path->totals.counters[i].exclusive));
    return row;
}

bool tare_load_path(struct tare_call_tree *tree, json_t *row, const struct tare_numbering *numbering) {
    struct stored_path stored;
    if (!tare_load_value(&stored, &path_type, row, numbering))
        return false;
    const uint32_t parent = stored.parent + 1;
    if (parent >= tree->paths->len || tare_path(tree, parent)->depth == DEEPEST_PATH)
        return false;
    struct tare_totals *totals =
        &tare_path(tree, tare_add_path(tree, parent, stored.region, stored.recursive))->totals;
    *totals = (struct tare_totals){stored.calls, stored.timed_calls, .time.exclusive = MAX(stored.time, 0),
                                   .raw_time.exclusive = MAX(stored.raw_time, 0)};
    for (uint32_t i = 0; i < tree->counter_count; i++)
        totals->counters[i].exclusive =
            (double)MAX(json_integer_value(json_array_get(row, FIRST_COUNTER_COLUMN + i)), 0);
    return true;
}

static void *new_record(const struct tare_type *type) {
    void *record = g_malloc0(type->size);
    tare_init_value(record, type);
    return record;
}

struct tare_run_profile *tare_run_profile_new(const struct tare_definitions *definitions) {
    struct tare_run_profile *run = new_record(&tare_run_type);
    run->parameters = g_array_new(false, false, sizeof(struct tare_parameter));
    tare_definitions_share(&run->definitions, definitions);
    return run;
}

void tare_run_profile_free(struct tare_run_profile *run) {
    tare_clear_value(run, &tare_run_type);
    g_array_unref(run->parameters);
    tare_definitions_clear(&run->definitions);
    g_free(run);
}

struct tare_thread_profile *tare_thread_profile_new(uint32_t counter_count) {
    struct tare_thread_profile *thread = new_record(&tare_thread_type);
    thread->parameters = g_array_new(false, false, sizeof(struct tare_parameter));
    tare_call_tree_init(&thread->tree, counter_count);
    return thread;
}

void tare_thread_profile_free(struct tare_thread_profile *thread) {
    tare_clear_value(thread, &tare_thread_type);
    g_array_unref(thread->parameters);
    tare_call_tree_clear(&thread->tree);
    g_free(thread);
}

struct tare_process_profile *tare_process_profile_new(void) {
    return new_record(&tare_process_type);
}

void tare_process_profile_free(struct tare_process_profile *process) {
    tare_clear_value(process, &tare_process_type);
    g_free(process);
}
