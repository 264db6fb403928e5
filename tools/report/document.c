// The report as JSON.
#include "report/report.h"

uint32_t find_ratios(const Summary *summary, struct ratio ratios[MOST_RATIOS]) {
    static const struct {
        const char *numerator, *denominator, *name;
    } known[MOST_RATIOS] = {
        {"PAPI_TOT_INS", "PAPI_TOT_CYC", "instructions per cycle"},
        {"perf::INSTRUCTIONS", "perf::CYCLES", "instructions per cycle"},
        {"PAPI_L1_DCM", "PAPI_L1_DCA", "L1 misses per access"},
        {"PAPI_L2_DCM", "PAPI_L2_DCA", "L2 misses per access"},
        {"PAPI_BR_MSP", "PAPI_BR_INS", "mispredictions per branch"},
        {"PAPI_FP_OPS", "PAPI_TOT_CYC", "operations per cycle"},
    };
    GPtrArray *counters = summary->definitions.counters;
    uint32_t count = 0;
    for (size_t i = 0; i < MOST_RATIOS; i++) {
        struct ratio *ratio = &ratios[count];
        ratio->name = known[i].name;
        count +=
            g_ptr_array_find_with_equal_func(counters, known[i].numerator, g_str_equal, &ratio->numerator) &&
            g_ptr_array_find_with_equal_func(counters, known[i].denominator, g_str_equal,
                                             &ratio->denominator);
    }
    return count;
}

static void add_counters(json_t *row, const Summary *summary, const struct tare_totals *totals) {
    const GPtrArray *names = summary->definitions.counters;
    struct ratio ratios[MOST_RATIOS];
    const uint32_t count = find_ratios(summary, ratios);
    json_t *exclusive =
               JSON_MAP(i, names->len, names->pdata[i], tare_json_whole(totals->counters[i].exclusive)),
           *inclusive =
               JSON_MAP(i, names->len, names->pdata[i], tare_json_whole(totals->counters[i].inclusive)),
           *derived =
               JSON_MAP(i, count, ratios[i].name, json_real(ratio_in(totals, &ratios[i])) ?: json_null());
    JSON_ADD(row, MEMBER("counters", exclusive), MEMBER("inclusive_counters", inclusive),
             MEMBER("derived", derived));
}

json_t *describe_calls(const struct tare_region *region, uint64_t calls) {
    return is_only_sampled(region) && !calls ? json_null() : tare_json_count(calls);
}

double share_error(const Summary *summary) {
    // Runs from before the stacks were kept do not tell their number of samples.
    const bool is_older =
        ANY(i, summary->threads->len, thread_at(summary, i)->sampled && thread_at(summary, i)->cpu <= 0);
    const double count = summary->sample_count > 0 ? summary->sample_count
                         : is_older                ? total_time(summary) / summary->sample_time
                                                   : 0;
    return count > 0 ? 1 / sqrt(MAX(count, 1)) : 0;
}

static json_t *describe_totals(const Summary *summary, const struct tare_region *region,
                               const struct tare_totals *totals) {
    json_t *row = JSON_ADD(
        describe_place("name", place_of(region)), MEMBER("kind", tare_region_kinds[region->kind]),
        MEMBER("module", module_of(summary, region)), MEMBER("calls", describe_calls(region, totals->calls)),
        MEMBER("timed_calls", totals->timed_calls), MEMBER("inclusive_s", totals->time.inclusive),
        MEMBER("exclusive_s", totals->time.exclusive), MEMBER("raw_inclusive_s", totals->raw_time.inclusive),
        MEMBER("raw_exclusive_s", totals->raw_time.exclusive), MEMBER("estimated", is_estimate(totals)));
    if (summary->definitions.counters->len)
        add_counters(row, summary, totals);
    return row;
}

json_t *describe_region(const void *report, const void *row) {
    const Summary *summary = ((const Report *)report)->summary;
    const struct tare_region *region = tare_region(&summary->definitions, *(const uint32_t *)row);
    const struct region_totals *sum = totals_of(summary, *(const uint32_t *)row);
    return JSON_ADD(describe_totals(summary, region, &sum->totals),
                    MEMBER("linker_name", region->linker_name),
                    MEMBER("counts_estimated", region->counts_are_estimated),
                    MEMBER("most_on_a_thread_s", sum->most_on_a_thread),
                    MEMBER("counted_from_s", json_real(sum->counted_from))); // which gives NULL for infinity
}

json_t *describe_path(const void *context, const void *row) {
    const Report *report = context;
    const struct tare_call_path *path = path_at(report->summary, *(const uint32_t *)row);
    const json_int_t parent = path->parent ? (json_int_t)report->path_rows[path->parent] : -1;
    return JSON_ADD(
        describe_totals(report->summary, region_of(report->summary, *(const uint32_t *)row), &path->totals),
        MEMBER("parent", json_integer(parent)), MEMBER("depth", path->depth - 1),
        MEMBER("recursive", path->recursive));
}

json_t *describe_loop(const void *report, const void *row) {
    const Summary *summary = ((const Report *)report)->summary;
    const struct loop_totals *totals = &summary->loops[*(const uint32_t *)row];
    return JSON_ADD(
        describe_place("function", place_of_loop(&summary->definitions, *(const uint32_t *)row)),
        MEMBER("end_line", tare_loop(&summary->definitions, *(const uint32_t *)row)->extent.end_line),
        MEMBER("entries", totals->entries), MEMBER("iterations", totals->iterations),
        MEMBER("counts_estimated",
               tare_loop(&summary->definitions, *(const uint32_t *)row)->counts_are_estimated),
        MEMBER("exclusive_s", totals->time.exclusive), MEMBER("inclusive_s", totals->time.inclusive));
}

json_t *describe_kinds(const double seconds[TARE_REGION_KIND_COUNT]) {
    return JSON_MAP(i, TARE_REGION_KIND_COUNT, tare_region_kinds[i],
                    seconds[i] > 0 ? json_real(seconds[i]) : NULL);
}

json_t *describe_thread(const void *report, const void *row) {
    const struct tare_definitions *definitions = &((const Report *)report)->summary->definitions;
    const struct thread_totals *totals = row;
    const struct tare_thread_profile *thread = totals->facts;
    json_t *stack = JSON_ROWS(uint32_t, region, thread->open,
                              describe_place("name", place_of(tare_region(definitions, *region))));
    return JSON_OBJECT(MEMBER("rank", thread->rank), MEMBER("thread", thread->thread),
                       MEMBER("name", thread->name), MEMBER("device", thread->is_device),
                       MEMBER("start_s", thread->start), MEMBER("time_s", thread->length),
                       MEMBER("raw_time_s", thread->raw_length), MEMBER("paused_s", thread->paused),
                       MEMBER("cpu_s", thread->cpu > 0 ? json_real(thread->cpu) : json_null()),
                       MEMBER("system_s", thread->cpu > 0 ? json_real(thread->system) : json_null()),
                       MEMBER("preempted_s", thread->cpu > 0 ? json_real(thread->preempted) : json_null()),
                       MEMBER("seconds_by_kind", describe_kinds(totals->by_kind)),
                       MEMBER("last_place", stack));
}

json_t *describe_call_site(G_GNUC_UNUSED const void *report, const void *row) {
    const struct call_site *site = row;
    return JSON_ADD(describe_place("caller", place_of(site->caller)), MEMBER("call", site->call->name),
                    MEMBER("kind", tare_region_kinds[site->call->kind]), MEMBER("calls", site->calls),
                    MEMBER("seconds", site->seconds));
}

json_t *describe_route(G_GNUC_UNUSED const void *report, const void *row) {
    const struct route *route = row;
    return JSON_OBJECT(MEMBER("kind", tare_way_names[route->way]), MEMBER("from", route->from),
                       MEMBER("to", route->to), MEMBER("count", route->count), MEMBER("bytes", route->bytes));
}

json_t *describe_value(G_GNUC_UNUSED const void *report, const void *row) {
    const struct tare_value *value = row;
    return JSON_OBJECT(MEMBER("name", value->name), MEMBER("count", value->count), MEMBER("sum", value->sum),
                       MEMBER("min", value->min), MEMBER("max", value->max), MEMBER("last", value->last));
}

json_t *describe_finding(G_GNUC_UNUSED const void *report, const void *row) {
    const struct finding *finding = row;
    return JSON_OBJECT(MEMBER("text", finding->text), MEMBER("seconds", finding->seconds),
                       MEMBER("region", finding->place.function), MEMBER("file", finding->place.file),
                       MEMBER("line", finding->place.line));
}

json_t *describe_report(const Report *report) {
    const Summary *summary = report->summary;
    const struct tare_run_profile *run = summary->run;
    json_t *counters =
        JSON_LIST(i, summary->definitions.counters->len, (char *)summary->definitions.counters->pdata[i]);
    json_t *head = JSON_OBJECT(
        MEMBER("format", 1u), MEMBER("run", summary->source.name), MEMBER("program", run->program),
        MEMBER("mode", mode_name(run)), MEMBER("ranks", run->ranks), MEMBER("complete", run->is_complete),
        MEMBER("runtime_s", summary->runtime), MEMBER("raw_runtime_s", summary->raw_runtime),
        MEMBER("uncertainty_s", total_uncertainty(summary)),
        MEMBER("samples", tare_json_whole(summary->sample_count)),
        MEMBER("share_error", share_error(summary)), MEMBER("counters", counters),
        MEMBER("parameters", tare_parameters_to_json(summary->parameters)),
        MEMBER("incidents", tare_incidents_to_json(summary->incidents)),
        MEMBER("notes", tare_json_texts(report->notes)), MEMBER("efficiency", describe_efficiency(report)),
        MEMBER("memory", report->heap ? describe_heap(report) : (json_t *)NULL),
        MEMBER("gpu", report->gpu ? describe_gpu(report) : json_null()));
    if (!run->is_archive)
        JSON_ADD(head, MEMBER("command", tare_json_texts(run->command)), MEMBER("date", run->date),
                 MEMBER("compensated", run->is_compensated));
    return head;
}
