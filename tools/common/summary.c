#include "common/summary.h"
#include "common/cut.h"
#include "common/focus.h"
#include "common/import.h"
#include "common/lines.h"
#include "common/samples.h"
#include "common/sums.h"
#include "trace/finish/finish.h"

const struct tare_region no_region = {.name = "", .linker_name = "", .file = ""};

Summary *new_summary(Run run, const struct selection *selection) {
    static const struct selection everything = {.to = INFINITY};
    return NEW(Summary, run, selection ? selection : &everything, .threads = NEW_ROWS(struct thread_totals),
               NEW_ROWS(struct tare_value), NEW_ROWS(struct route), NEW_ROWS(struct tare_parameter),
               g_ptr_array_new_with_free_func((GDestroyNotify)tare_process_profile_free),
               .index = new_row_index(), NEW_ROWS(struct line_totals), NEW_ROWS(struct library_call),
               new_samples(), .touched = NEW_ROWS(uint32_t), NEW_ROWS(struct summed_bytes));
}

void free_summary(Summary *summary) {
    g_clear_pointer(&summary->run, tare_run_profile_free);
    tare_call_tree_clear(&summary->tree);
    TARE_FOR_EACH (struct thread_totals, thread, summary->threads) {
        tare_thread_profile_free(thread->facts);
        g_clear_pointer(&thread->stacks, g_array_unref);
        g_clear_pointer(&thread->waiting, g_array_unref);
    }
    free_samples(summary->samples);
    g_clear_pointer(&summary->loop_index, free_loop_index);
    GArray *arrays[] = {summary->regions,       summary->threads,    summary->values,
                        summary->routes,        summary->parameters, summary->lines,
                        summary->library_calls, summary->touched,    summary->summed_bytes};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_array_unref);
    g_ptr_array_unref(summary->processes);
    g_hash_table_unref(summary->index);
    g_free(summary->loops);
    g_free(summary);
}

void add_run(void *context, struct tare_run_profile *run) {
    Summary *summary = context;
    const uint32_t counters = run->definitions.counters->len;
    summary->run = run;
    summary->definitions = run->definitions;
    tare_call_tree_init(&summary->tree, counters);
    summary->regions = g_array_new(
        false, true, (guint)(sizeof(struct region_totals) + counters * sizeof(struct tare_amount)));
    summary->loops = g_new0(struct loop_totals, run->definitions.loops->len);
    summary->loop_index = index_loops(&run->definitions);
    summary->has_gaps = tare_has_gaps(&run->definitions);
    prepare_call_paths(summary);
}

// Reading an archive, and placing samples, may define more of them.
static void add_regions(Summary *summary) {
    const uint32_t known = summary->regions->len;
    g_array_set_size(summary->regions, summary->definitions.regions->len);
    for (uint32_t i = known; i < summary->regions->len; i++)
        totals_of(summary, i)->counted_from = INFINITY;
}

void add_to_thread(Summary *summary, struct thread_totals *thread, uint32_t path, double seconds) {
    const struct tare_region *region = region_of(summary, path);
    add_regions(summary);
    totals_of(summary, path_at(summary, path)->region)->on_this_thread += seconds;
    g_array_append_val(summary->touched, path_at(summary, path)->region);
    thread->by_kind[tare_is_work(region) && region->kind != TARE_REGION_OTHER ? TARE_REGION_USER
                                                                              : region->kind] += seconds;
}

static void take_tree(Summary *summary, struct thread_totals *thread) {
    const struct tare_call_tree *tree = &thread->facts->tree;
    g_autofree uint32_t *in_sum = g_new0(uint32_t, tree->paths->len);
    for (uint32_t i = 1; i < tree->paths->len; i++) {
        const struct tare_call_path *path = tare_path(tree, i);
        const uint32_t kind = tare_region(&summary->definitions, path->region)->kind;
        const bool implies_callers = (kind == TARE_REGION_CALLERS && summary->run->frames->len) ||
                                     (kind == TARE_REGION_LOOP && !path->recursive);
        in_sum[i] = implies_callers ? place_timed_region(summary, in_sum[path->parent], path->region)
                                    : tare_obtain_path(&summary->tree, in_sum[path->parent], path->region,
                                                       path->recursive);
        if (!in_sum[i])
            continue;
        tare_add_path_totals(&summary->tree, in_sum[i], &path->totals);
        add_to_thread(summary, thread, in_sum[i], path->totals.time.exclusive);
    }
    take_sums(summary, thread, in_sum);
    share_out_thread(summary, thread, in_sum);
    TARE_FOR_EACH (const uint32_t, region, summary->touched) {
        struct region_totals *totals = totals_of(summary, *region);
        if (totals->on_this_thread > totals->most_on_a_thread) {
            totals->most_on_a_thread = totals->on_this_thread;
            totals->busiest_rank = thread->facts->rank;
            totals->busiest_thread = thread->facts->thread;
        }
        totals->on_this_thread = 0;
    }
    summary->touched->len = 0;
}

static void take_counts(Summary *summary, const struct tare_thread_profile *thread) {
    TARE_FOR_EACH (const struct tare_region_count, count, thread->calls) {
        struct region_totals *region = totals_of(summary, count->region);
        region->totals.calls += count->calls;
        region->totals.timed_calls += count->timed_calls;
        region->counted_from = MIN(region->counted_from, MAX(count->counted_from, 0));
        region->seen |= tare_region(&summary->definitions, count->region)->kind != TARE_REGION_CALLERS;
    }
    TARE_FOR_EACH (const struct tare_loop_count, count, thread->loops) {
        summary->loops[count->loop].entries += count->entries;
        summary->loops[count->loop].iterations += count->iterations;
    }
    TARE_FOR_EACH (const struct tare_traffic, traffic, thread->traffic) {
        const bool is_inward = traffic->way == TARE_BY_GET;
        const struct route first = {traffic->way, .from = is_inward ? traffic->peer : thread->rank,
                                    .to = is_inward ? thread->rank : traffic->peer};
        struct route *route =
            obtain_row(summary->routes, summary->index, &first, "%u %u %u", first.way, first.from, first.to);
        route->count += traffic->count;
        route->bytes += traffic->bytes;
    }
}

// Where threads differ, the last value and the parameter are those of the first thread that has one.
static void take_values(Summary *summary, const struct tare_thread_profile *thread) {
    TARE_FOR_EACH (const struct tare_value, value, thread->values) {
        const struct tare_value first = {value->name, .min = NAN, .max = NAN, .last = value->last};
        struct tare_value *all = obtain_row(summary->values, summary->index, &first, "value %s", value->name);
        all->count += value->count;
        all->sum += value->sum;
        all->min = fmin(all->min, value->min);
        all->max = fmax(all->max, value->max);
    }
    const uint32_t of_others = summary->parameters->len;
    TARE_FOR_EACH (const struct tare_parameter, parameter, thread->parameters) {
        struct tare_parameter *known =
            obtain_row(summary->parameters, summary->index, parameter, "parameter %s", parameter->name);
        if (known >= &g_array_index(summary->parameters, struct tare_parameter, of_others))
            *known = *parameter;
    }
}

void add_thread(void *context, struct tare_thread_profile *thread) {
    Summary *summary = context;
    if (!selects_rank(summary->selection, thread->rank)) {
        tare_thread_profile_free(thread);
        return;
    }
    struct thread_totals totals = {.facts = thread};
    add_regions(summary);
    take_tree(summary, &totals);
    take_counts(summary, thread);
    take_values(summary, thread);
    summary->incidents[TARE_FOLDED_PATHS] += thread->folded_paths;
    g_array_append_val(summary->threads, totals);
    summary->sample_time =
        MAX(summary->sample_time, MAX(thread->sample_time, 1e-9 * TARE_SAMPLE_NANOSECONDS));
    GArray *summed[] = {thread->tree.paths, thread->calls,  thread->loops, thread->values,
                        thread->traffic,    thread->stacks, thread->sums};
    for (size_t i = 0; i < G_N_ELEMENTS(summed); i++)
        g_free(g_array_steal(summed[i], NULL));
}

void add_process(void *context, struct tare_process_profile *process) {
    Summary *summary = context;
    if (!selects_rank(summary->selection, process->rank)) {
        tare_process_profile_free(process);
        return;
    }
    g_ptr_array_add(summary->processes, process);
    for (size_t i = 0; i < TARE_INCIDENT_COUNT; i++)
        summary->incidents[i] += process->incidents[i];
}

struct place place_of_loop(const struct tare_definitions *definitions, uint32_t number) {
    const struct tare_loop *loop = tare_loop(definitions, number);
    return (struct place){tare_region(definitions, loop->region)->name, loop->file, loop->line};
}

json_t *describe_place(const char *key, struct place place) {
    return JSON_OBJECT(MEMBER(key, place.function), MEMBER("file", place.file), MEMBER("line", place.line));
}

const char *module_of(const Summary *summary, const struct tare_region *region) {
    const bool is_in_program =
        !*region->module && !summary->run->is_archive && tare_is_work(region) && !is_only_sampled(region);
    return is_in_program ? tare_intern(basename(summary->run->program)) : region->module;
}

const struct tare_region *caller_of(const Summary *summary, uint32_t path) {
    do
        path = path_at(summary, path)->parent;
    while (path && !is_users(region_of(summary, path)));
    return path ? region_of(summary, path) : &no_region;
}

char *path_name(const Summary *summary, uint32_t path, const char *separator) {
    g_autofree const char **names = g_new0(const char *, path_at(summary, path)->depth + 1);
    for (; path; path = path_at(summary, path)->parent)
        names[path_at(summary, path)->depth - 1] = region_of(summary, path)->name;
    return g_strjoinv(separator, (char **)names);
}

uint32_t count_threads(const Summary *summary) {
    return (uint32_t)SUM(i, summary->threads->len, !thread_at(summary, i)->is_device);
}

const char *mode_name(const struct tare_run_profile *run) {
    if (run->is_archive)
        return run->lacks_counted_calls ? "partial archive" : "archive";
    return tare_mode_names[run->mode];
}

// A region's inclusive time is that of its outermost paths.
static void add_up_regions(Summary *summary) {
    const struct tare_call_tree *tree = &summary->tree;
    g_autofree uint32_t *open = g_new0(uint32_t, summary->definitions.regions->len);
    for (uint32_t index = 0, previous = 0; (index = tare_next_path(tree, index)); previous = index) {
        const struct tare_call_path *path = tare_path(tree, index);
        for (; previous != path->parent; previous = tare_path(tree, previous)->parent)
            open[tare_path(tree, previous)->region]--;
        struct tare_totals *totals = &totals_of(summary, path->region)->totals;
        tare_add_exclusive(totals, &path->totals, tree->counter_count);
        if (open[path->region]++ == 0)
            tare_add_inclusive(totals, &path->totals, tree->counter_count);
        totals_of(summary, path->region)->seen = true;
    }
    // Time that was shared out after the threads, or that lies outside the focus, is not in this.
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        struct region_totals *region = totals_of(summary, i);
        const double total = region->totals.time.exclusive;
        region->most_on_a_thread =
            CLAMP(region->most_on_a_thread, total / MAX(summary->threads->len, 1), total);
    }
}

static int by_rank_and_thread(const void *a, const void *b) {
    const struct tare_thread_profile *left = ((const struct thread_totals *)a)->facts,
                                     *right = ((const struct thread_totals *)b)->facts;
    return TARE_COMPARE(left->rank, right->rank) ?: TARE_COMPARE(left->thread, right->thread);
}

const struct thread_totals *find_thread(const Summary *summary, uint32_t rank, uint32_t thread) {
    const struct thread_totals wanted = {.facts = &(struct tare_thread_profile){rank, .thread = thread}};
    return bsearch(&wanted, summary->threads->data, summary->threads->len, sizeof wanted, by_rank_and_thread);
}

static int by_falling_bytes(const void *a, const void *b) {
    const struct route *left = a, *right = b;
    return TARE_COMPARE(right->bytes, left->bytes) ?: TARE_COMPARE(left->from, right->from) ?: TARE_COMPARE(left->to, right->to);
}

static void measure_runtime(Summary *summary) {
    double first = INFINITY, last = -INFINITY, raw_first = INFINITY, raw_last = -INFINITY;
    for (uint32_t i = 0; i < summary->threads->len; i++) {
        const struct tare_thread_profile *thread = thread_at(summary, i);
        if (thread->raw_length <= 0)
            continue;
        first = MIN(first, thread->start);
        last = MAX(last, thread->start + thread->length);
        raw_first = MIN(raw_first, thread->raw_start);
        raw_last = MAX(raw_last, thread->raw_start + thread->raw_length);
    }
    summary->runtime = MAX(last - first, 0);
    summary->raw_runtime = MAX(raw_last - raw_first, 0);
}

// From the profile, the spool or the archive, whichever there is.
static bool read_records(Summary *summary, bool in_outline, GError **error) {
    if (summary->selection->has_window) {
        import_cut(summary);
        return true;
    }
    const struct tare_profile_sink sink = {add_run, add_thread, add_process,
                                           summary, in_outline, summary->shared_definitions};
    return summary->source.directory ? tare_run_read_profile(summary->source.directory, sink, error)
                                     : import_archive(summary, error);
}

bool read_summary(Summary *summary, bool in_outline, GError **error) {
    if (summary->is_read)
        return true;
    if (!summary->run && !read_records(summary, in_outline, error))
        return false;
    if (summary->selection->ranks && !summary->threads->len)
        return tare_fail(error, "%s has none of these ranks", summary->source.name);
    add_regions(summary);
    // What the user gave on the command line wins over what the program said.
    TARE_FOR_EACH (const struct tare_parameter, parameter, summary->run->parameters)
        tare_set_parameter(summary->parameters, *parameter);
    // A counter that some thread lacks would be a wrong total.
    if (summary->incidents[TARE_LOST_COUNTERS])
        g_ptr_array_set_size(summary->definitions.counters, 0);
    g_array_sort(summary->threads, by_rank_and_thread);
    g_array_sort(summary->routes, by_falling_bytes);
    level_threads(summary);
    share_out_unsampled(summary);
    if (summary->selection->under || summary->selection->skips_startup)
        narrow_summary(summary);
    add_up_lines(summary);
    tare_link_call_tree(&summary->tree);
    add_up_regions(summary);
    measure_runtime(summary);
    return summary->is_read = true;
}

Summary *load_summary(const char *name, const struct selection *selection) {
    Run run = {0};
    MUST(look_for_finished_run(name, &run, &failure));
    Summary *summary = new_summary(run, selection);
    MUST(read_summary(summary, false, &failure));
    return summary;
}
