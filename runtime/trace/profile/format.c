#include "trace/profile/format.h"
#include "spool/options.h"

enum { DEEPEST_PATH = 4 * TARE_MAX_DEPTH };

const char *const tare_mode_names[] = {TARE_MODE_NAMES, NULL};
const char *const tare_way_names[] = {"send", "put", "get", NULL};

#define X(identifier, name) name,
static const char *const stack_kinds[] = {"", TARE_STACK_KINDS(X) NULL};
static const char *const frame_roles[] = {"shown", "hidden", "outlined", "unnamed", "stub", NULL};

// clang-format off
#define AS(form_, c_type) (&(const struct tare_type){TARE_##form_, .size = sizeof(c_type)})
#define NAME(list, other) (&(const struct tare_type){TARE_NAME, .names = (list), .unknown = (other)})
#define TYPE_OF(value) _Generic((value), bool: AS(FLAG, bool), uint32_t: AS(NUMBER, uint32_t), \
    uint64_t: AS(COUNT, uint64_t), const char *: AS(TEXT, char *), double: AS(TIME, double))
// Of the structure that OF names.
#define RECORD(...) {TARE_RECORD, sizeof(struct OF), .fields = (const struct tare_field[]){__VA_ARGS__, {0}}}
#define TYPED(key, member, type, flags) {key, offsetof(struct OF, member), type, flags}
#define FIELD(key, member) TYPED(key, member, TYPE_OF(((struct OF *)0)->member), 0)
#define OPTIONAL(key, member) TYPED(key, member, TYPE_OF(((struct OF *)0)->member), TARE_OPTIONAL)
#define SAME(member) FIELD(#member, member)
#define COLUMN(member) FIELD(NULL, member)
#define LIST(member, type, flags) TYPED(#member, member, type, TARE_LIST | (flags))

#define OF tare_region
static const struct tare_type region_type = RECORD(SAME(name), SAME(linker_name), SAME(file), SAME(line),
    TYPED("kind", kind, NAME(tare_region_kinds, TARE_REGION_OTHER), 0), SAME(role),
    TYPED("class", class, NAME(tare_region_classes, TARE_CLASS_UNSET), 0), OPTIONAL("module", module),
    OPTIONAL("counts_estimated", counts_are_estimated));
#undef OF
#define OF tare_loop
static const struct tare_type loop_type = RECORD(SAME(region), SAME(file), SAME(line), SAME(ordinal),
    FIELD("column", extent.column), FIELD("end_line", extent.end_line), FIELD("end_column", extent.end_column),
    OPTIONAL("counts_estimated", counts_are_estimated));
#undef OF
#define OF tare_file_definitions
const struct tare_type tare_definitions_type = RECORD(LIST(regions, &region_type, TARE_BULK),
    LIST(loops, &loop_type, TARE_BULK), LIST(counters, AS(TEXT, char *), TARE_BULK));
#undef OF
#define OF tare_module_facts
static const struct tare_type module_type = RECORD(SAME(id), SAME(path), SAME(build_id), FIELD("missing", is_missing));
#undef OF
#define OF tare_source_frame
static const struct tare_type frame_type = RECORD(COLUMN(address), TYPED(NULL, region, AS(REGION, uint32_t), 0),
    TYPED(NULL, role, NAME(frame_roles, TARE_FRAME_SHOWN), 0), COLUMN(file), COLUMN(line), COLUMN(column),
    TYPED(NULL, callee, AS(CALLER, uint32_t), 0), COLUMN(lacks_line), COLUMN(is_foreign), COLUMN(is_in_c_library), COLUMN(is_in_openmp));
#undef OF
#define OF tare_run_profile
const struct tare_type tare_symbols_type = RECORD(LIST(modules, &module_type, TARE_BULK),
    LIST(addresses, AS(COUNT, uint64_t), TARE_BULK), LIST(frames, &frame_type, TARE_BULK));
const struct tare_type tare_run_type = RECORD(TYPED("mode", mode, NAME(tare_mode_names, TARE_NONE), 0),
    FIELD("complete", is_complete), SAME(ranks), FIELD("compensated", is_compensated), SAME(program),
    LIST(command, AS(TEXT, char *), 0), SAME(date), TYPED("parameters", parameters, AS(PARAMETERS, GArray *), 0),
    OPTIONAL("unread_parameters", unread_parameters), SAME(note), LIST(compilers, AS(TEXT, char *), 0),
    OPTIONAL("revision", revision), OPTIONAL("shared_regions", shared_regions),
    OPTIONAL("shared_loops", shared_loops));
#undef OF

#define OF tare_region_count
static const struct tare_type region_count_type = RECORD(TYPED(NULL, region, AS(REGION, uint32_t), 0),
    COLUMN(calls), COLUMN(timed_calls), TYPED(NULL, counted_from, AS(MOMENT, double), 0));
#undef OF
#define OF tare_loop_count
static const struct tare_type loop_count_type = RECORD(
    TYPED(NULL, loop, AS(LOOP, uint32_t), 0), COLUMN(entries), COLUMN(iterations));
#undef OF
#define OF tare_value
#define REAL(member) TYPED(#member, member, AS(REAL, double), 0)
static const struct tare_type value_type = RECORD(
    SAME(name), SAME(count), REAL(sum), REAL(min), REAL(max), REAL(last));
#undef OF
#define OF tare_traffic
static const struct tare_type traffic_type = RECORD(
    TYPED(NULL, way, NAME(tare_way_names, TARE_NONE), 0), COLUMN(peer), COLUMN(count), COLUMN(bytes));
#undef OF
#define OF tare_stack_row
static const struct tare_type stack_type = RECORD(COLUMN(parent), TYPED(NULL, kind, NAME(stack_kinds, TARE_NONE), 0),
    TYPED(NULL, region, AS(CALLER, uint32_t), 0), COLUMN(address), COLUMN(seconds));
#undef OF
#define OF tare_summed_path
static const struct tare_type summed_path_type = RECORD(COLUMN(path), COLUMN(bytes));
#undef OF
#define OF tare_thread_profile
const struct tare_type tare_thread_type = RECORD(SAME(rank), SAME(thread), SAME(name),
    FIELD("device", is_device), FIELD("start_s", start), FIELD("length_s", length),
    FIELD("raw_start_s", raw_start), FIELD("raw_length_s", raw_length), FIELD("paused_s", paused),
    FIELD("uncertainty_s", uncertainty), FIELD("clamped_s", clamped), SAME(folded_paths), SAME(sampled),
    FIELD("sample_s", sample_time), FIELD("cpu_s", cpu), FIELD("system_s", system), FIELD("preempted_s", preempted),
    OPTIONAL("summed_s", summed), OPTIONAL("raw_summed_s", raw_summed),
    TYPED("parameters", parameters, AS(PARAMETERS, GArray *), 0),
    LIST(calls, &region_count_type, TARE_BULK), LIST(loops, &loop_count_type, TARE_BULK),
    LIST(values, &value_type, TARE_BULK), LIST(open, AS(REGION, uint32_t), TARE_BULK),
    LIST(traffic, &traffic_type, TARE_BULK), LIST(stacks, &stack_type, TARE_BULK),
    LIST(sums, &summed_path_type, TARE_BULK));
#undef OF

#define OF tare_heap_sample
static const struct tare_type heap_sample_type = RECORD(COLUMN(time), COLUMN(most_bytes), COLUMN(last_bytes));
#undef OF
#define OF tare_heap_profile
static const struct tare_type heap_type = RECORD(SAME(peak_bytes), FIELD("peak_s", peak_time), SAME(bytes),
    FIELD("step_s", step), LIST(timeline, &heap_sample_type, 0));
#undef OF
#define OF tare_allocation_site
static const struct tare_type allocation_type = RECORD(LIST(path, AS(CALLER, uint32_t), 0), SAME(file),
    SAME(function), SAME(line), SAME(variable), FIELD("own", is_own), SAME(allocations),
    SAME(allocated_bytes), SAME(blocks), SAME(bytes), SAME(peak_bytes));
#undef OF
#define OF tare_file_totals
static const struct tare_type use_type = RECORD(COLUMN(calls), COLUMN(bytes), COLUMN(seconds));
#undef OF
#define OF tare_file_access
static const struct tare_type file_type = RECORD(LIST(path, AS(CALLER, uint32_t), 0), SAME(file),
    TYPED("read", uses[TARE_READING], &use_type, 0), TYPED("write", uses[TARE_WRITING], &use_type, 0),
    TYPED("other", uses[TARE_OTHER_USE], &use_type, 0));
#undef OF
#define OF tare_stream_line
static const struct tare_type stream_type = RECORD(SAME(function), SAME(loop_file), SAME(loop_line),
    SAME(file), SAME(line), SAME(samples), SAME(references), LIST(misses, AS(COUNT, uint64_t), 0),
    LIST(concurrency, AS(COUNT, uint64_t), 0));
#undef OF
#define OF tare_process_profile
const struct tare_type tare_process_type = RECORD(SAME(rank), SAME(host), SAME(pid), SAME(ended), SAME(status),
    TYPED("incidents", incidents, AS(INCIDENT_COUNTS, uint64_t), 0), TYPED("heap", heap, &heap_type, TARE_OPTIONAL),
    LIST(allocations, &allocation_type, TARE_OPTIONAL), LIST(files, &file_type, TARE_OPTIONAL),
    LIST(streams, &stream_type, TARE_OPTIONAL));
#undef OF

// A row of "tree" starts with these, and ends in the counters. The root is not stored, so -1 stands for it.
#define OF tare_call_path
static const struct tare_type path_type = RECORD(COLUMN(parent), TYPED(NULL, region, AS(REGION, uint32_t), 0),
    COLUMN(recursive), COLUMN(totals.calls), COLUMN(totals.timed_calls), COLUMN(totals.time.exclusive),
    COLUMN(totals.raw_time.exclusive));
enum { FIRST_COUNTER_COLUMN = 7 };
// clang-format on

json_t *tare_store_path(const struct tare_call_tree *tree, uint32_t index) {
    const struct tare_call_path *path = tare_path(tree, index);
    json_t *row = tare_store_value(path, &path_type);
    json_integer_set(json_array_get(row, 0), (json_int_t)path->parent - 1);
    for (uint32_t i = 0; i < tree->counter_count; i++)
        json_array_append_new(row, tare_json_whole(path->totals.counters[i].exclusive));
    return row;
}

bool tare_load_path(struct tare_call_tree *tree, json_t *row, const struct tare_file_definitions *numbers) {
    struct tare_call_path stored = {0};
    const bool is_loaded = tare_load_value(&stored, &path_type, row, numbers);
    stored.parent++;
    if (!is_loaded || stored.parent >= tree->paths->len ||
        tare_path(tree, stored.parent)->depth == DEEPEST_PATH)
        return false;
    struct tare_totals *totals =
        &tare_path(tree, tare_add_path(tree, stored.parent, stored.region, stored.recursive))->totals;
    *totals = (struct tare_totals){stored.totals.calls, stored.totals.timed_calls,
                                   .time.exclusive = MAX(stored.totals.time.exclusive, 0),
                                   .raw_time.exclusive = MAX(stored.totals.raw_time.exclusive, 0)};
    for (uint32_t i = 0; i < tree->counter_count; i++)
        totals->counters[i].exclusive =
            fmax(json_number_value(json_array_get(row, FIRST_COUNTER_COLUMN + i)), 0);
    return true;
}

struct tare_run_profile *tare_run_profile_new(const struct tare_definitions *definitions) {
    struct tare_run_profile *run = tare_init_value(g_new0(struct tare_run_profile, 1), &tare_run_type);
    tare_init_value(run, &tare_symbols_type);
    tare_definitions_share(&run->definitions, definitions);
    return run;
}

void tare_run_profile_free(struct tare_run_profile *run) {
    tare_clear_value(run, &tare_run_type);
    tare_clear_value(run, &tare_symbols_type);
    g_clear_pointer(&run->noted, g_hash_table_unref);
    tare_definitions_clear(&run->definitions);
    g_free(run);
}

struct tare_thread_profile *tare_thread_profile_new(uint32_t counter_count) {
    struct tare_thread_profile *thread =
        tare_init_value(g_new0(struct tare_thread_profile, 1), &tare_thread_type);
    tare_call_tree_init(&thread->tree, counter_count);
    return thread;
}

void tare_thread_profile_free(struct tare_thread_profile *thread) {
    tare_clear_value(thread, &tare_thread_type);
    tare_call_tree_clear(&thread->tree);
    g_free(thread);
}

struct tare_process_profile *tare_process_profile_new(void) {
    return tare_init_value(g_new0(struct tare_process_profile, 1), &tare_process_type);
}

void tare_process_profile_free(struct tare_process_profile *process) {
    tare_clear_value(process, &tare_process_type);
    g_free(process);
}
