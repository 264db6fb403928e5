// The report for a terminal.
#include "report/report.h"

static const char *marked(const struct tare_totals *totals, const char *text) {
    return is_estimate(totals) ? format("~%s", text) : text;
}

const char *format_estimate(double seconds) {
    return seconds > 0 ? format("~%s", format_seconds(seconds)) : "";
}

static void print_header(const Summary *summary) {
    const struct tare_run_profile *run = summary->run;
    const char *name = basename(run->program);
    const uint32_t threads = count_threads(summary);
    print_paragraph(
        "", "%s: %s%s%s%s%s%s", summary->source.name, name, *name ? " ran " : "",
        format_seconds(summary->runtime),
        run->is_compensated ? format(" (%s with Tare's overhead)", format_seconds(summary->raw_runtime)) : "",
        run->ranks > 1 ? format(" on %u ranks", run->ranks) : "",
        threads > run->ranks ? format(" with %u threads", threads) : "");
    const uint32_t count = summary->threads->len;
    const double cpu = SUM(i, count, thread_at(summary, i)->cpu);
    if (cpu > 0)
        print_paragraph("", "It used %s of CPU time, %s of it in the kernel, and lost %s to other processes.",
                        format_seconds(cpu), format_seconds(SUM(i, count, thread_at(summary, i)->system)),
                        format_seconds(SUM(i, count, thread_at(summary, i)->preempted)));
}

static const char *format_counted(double count, bool is_estimated) {
    return format("%s%s", is_estimated ? "~" : "", format_count(count));
}

static void print_regions(const Report *report) {
    const Summary *summary = report->summary;
    struct table *table = new_table("Share|Exclusive|Calls|Inclusive|Raw excl.|*Region|<Source"),
                 *counted = new_table("From|Timed calls|All calls|*Region");
    FOR_EACH_SHOWN (uint32_t, number, report->regions, report->most_rows) {
        const struct tare_region *region = tare_region(&summary->definitions, *number);
        const struct region_totals *sum = totals_of(summary, *number);
        const struct tare_totals *totals = &sum->totals;
        add_cells(table, format_percent(totals->time.exclusive, total_time(summary)),
                  marked(totals, format_seconds(totals->time.exclusive)),
                  is_only_sampled(region) && !totals->calls
                      ? ""
                      : format_counted((double)totals->calls, region->counts_are_estimated),
                  marked(totals, format_seconds(totals->time.inclusive)),
                  format_seconds(totals->raw_time.exclusive), region->name,
                  is_only_sampled(region) && !region->line ? region->module : format_source(*region));
        if (isfinite(sum->counted_from))
            add_cells(counted, format_seconds(sum->counted_from), format_count(totals->timed_calls),
                      format_count(totals->calls), region->name);
    }
    print_first_rows(table, "Regions", report->regions, report->most_rows);
    print_table(counted, "Of these, only counted");
}

static void print_tree(const Report *report) {
    const Summary *summary = report->summary;
    g_autoptr(GArray) paths = longest_paths(report, report->most_rows);
    struct table *table = new_table("Share|Inclusive|Exclusive|Calls|*Path");
    TARE_FOR_EACH (const uint32_t, index, paths) {
        const struct tare_call_path *path = path_at(summary, *index);
        const struct tare_totals *totals = &path->totals;
        add_cells(table, format_percent(totals->time.inclusive, total_time(summary)),
                  marked(totals, format_seconds(totals->time.inclusive)),
                  marked(totals, format_seconds(totals->time.exclusive)),
                  is_only_sampled(region_of(summary, *index)) && !totals->calls
                      ? ""
                      : marked(totals, format_count(totals->calls)),
                  format("%*s%s%s", (int)path->depth - 1, "", region_of(summary, *index)->name,
                         path->recursive ? " (again)" : ""));
    }
    print_first_rows(table, "Call tree", report->paths, report->most_rows);
}

static void print_loops(const Report *report) {
    const struct tare_definitions *definitions = &report->summary->definitions;
    struct table *table =
        new_table("Share|Exclusive|Inclusive|Iterations|Entries|Per entry|*Function|<Source");
    FOR_EACH_SHOWN (uint32_t, number, report->loops, report->most_rows) {
        const struct tare_loop *loop = tare_loop(definitions, *number);
        const double entries = (double)report->summary->loops[*number].entries,
                     iterations = (double)report->summary->loops[*number].iterations;
        const struct tare_amount time = report->summary->loops[*number].time;
        if (entries > 0 || time.inclusive > 0)
            add_cells(table,
                      time.exclusive > 0 ? format_percent(time.exclusive, total_time(report->summary)) : "",
                      format_estimate(time.exclusive), format_estimate(time.inclusive),
                      iterations + entries > 0 ? format_counted(iterations, loop->counts_are_estimated) : "",
                      entries > 0 ? format_counted(entries, loop->counts_are_estimated) : "",
                      entries > 0 ? format("%.1f", iterations / entries) : "",
                      tare_region(definitions, loop->region)->name, format_source(*loop));
    }
    print_first_rows(table, "Loops", report->loops, report->most_rows);
}

static void print_counters(const Report *report) {
    const Summary *summary = report->summary;
    const GPtrArray *names = summary->definitions.counters;
    struct ratio ratios[MOST_RATIOS];
    const uint32_t ratio_count = find_ratios(summary, ratios);
    g_autoptr(GString) headings = g_string_new(NULL);
    for (uint32_t i = 0; i < names->len + ratio_count; i++) {
        g_autofree char *name = g_strdup(i < names->len ? names->pdata[i] : ratios[i - names->len].name);
        g_string_append_printf(headings, "%s|", g_strdelimit(name, "|<*!", '_'));
    }
    struct table *table = new_table(g_string_append(headings, "*Region")->str);
    FOR_EACH_SHOWN (uint32_t, number, report->regions, names->len ? report->most_rows : 0) {
        const struct tare_totals *totals = &totals_of(summary, *number)->totals;
        for (uint32_t i = 0; i < names->len; i++)
            add_cell(table, totals->timed_calls ? marked(totals, format_count(totals->counters[i].exclusive))
                                                : "not measured");
        for (uint32_t i = 0; i < ratio_count; i++) {
            const double value = ratio_in(totals, &ratios[i]);
            add_cell(table, isfinite(value) ? format("%.3g", value) : "");
        }
        add_cell(table, tare_region(&summary->definitions, *number)->name);
    }
    print_table(table, "Counters, exclusive");
}

static void print_values(const Report *report) {
    struct table *table = new_table("Count|Mean|Least|Most|Last|*Name");
    FOR_EACH_SHOWN (struct tare_value, value, report->summary->values, report->most_rows)
        add_cells(table, format_count(value->count), format_real(value->sum / (double)value->count, 6),
                  format_real(value->min, 6), format_real(value->max, 6), format_real(value->last, 6),
                  value->name);
    print_first_rows(table, "Values", report->summary->values, report->most_rows);
    table = new_table("*Name|<Value");
    TARE_FOR_EACH (const struct tare_parameter, parameter, report->summary->parameters)
        add_cells(table, parameter->name, format_parameter(parameter));
    print_table(table, "Parameters");
}

static const uint32_t models[] = {TARE_REGION_USER,  TARE_REGION_MPI, TARE_REGION_OPENMP, TARE_REGION_PTHREAD,
                                  TARE_REGION_SHMEM, TARE_REGION_UPC, TARE_REGION_CUDA,   TARE_REGION_IO};

// Threads of the same number are alike if no kind of time differs by more than a twentieth of the whole.
static bool are_alike(const struct thread_totals *a, const struct thread_totals *b) {
    return a->facts->thread == b->facts->thread &&
           !ANY(i, G_N_ELEMENTS(models),
                fabs(a->by_kind[models[i]] - b->by_kind[models[i]]) > 0.05 * a->facts->length);
}

static void print_threads(const Report *report) {
    enum { MOST_SINGLE = 8 };
    const struct thread_totals *threads = (const void *)report->summary->threads->data;
    const uint32_t count = report->summary->threads->len;
    bool used[G_N_ELEMENTS(models)] = {0};
    g_autoptr(GString) headings = g_string_new("<Ranks|<Thread|Time|Raw time");
    const bool has_cpu = ANY(i, count, threads[i].facts->cpu > 0);
    g_string_append(headings, has_cpu ? "|CPU|System|Preempted" : "");
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        used[i] = ANY(j, count, threads[j].by_kind[models[i]] > 0);
        if (used[i])
            g_string_append_printf(headings, "|In %s", i ? tare_region_kinds[models[i]] : "own code");
    }
    struct table *table = new_table(headings->str);
    g_autofree bool *shown = g_new0(bool, count);
    uint32_t left = count;
    for (uint32_t i = 0, rows = 0; i < count && rows < report->most_rows; i++) {
        if (shown[i])
            continue;
        g_autoptr(GArray) ranks = NEW_ROWS(uint32_t);
        for (uint32_t j = i; j < count; j++)
            if (j == i || (!shown[j] && count > MOST_SINGLE && are_alike(&threads[i], &threads[j]))) {
                g_array_append_val(ranks, threads[j].facts->rank);
                left--;
                shown[j] = true;
            }
        const struct tare_thread_profile *thread = threads[i].facts;
        add_cells(table, format_ranks(ranks), *thread->name ? thread->name : format_count(thread->thread),
                  format_seconds(thread->length), format_seconds(thread->raw_length));
        if (has_cpu)
            add_cells(table, format_seconds(thread->cpu), format_seconds(thread->system),
                      format_seconds(thread->preempted));
        for (size_t j = 0; j < G_N_ELEMENTS(models); j++)
            if (used[j])
                add_cell(table, format_seconds(threads[i].by_kind[models[j]]));
        rows++;
    }
    print_table(table, left ? format("Time by rank and thread (%u more are not shown)", left)
                            : "Time by rank and thread");
}

static void print_communication(const Report *report) {
    struct table *table = new_table("Time|Calls|<Call|*Caller|<Source");
    FOR_EACH_SHOWN (struct call_site, site, report->call_sites, report->most_rows)
        add_cells(table, format_seconds(site->seconds), format_count(site->calls),
                  shorten(site->call->name, 44), site->caller->name, format_source(*site->caller));
    print_first_rows(table, "Library calls by call site", report->call_sites, report->most_rows);

    table = new_table("From|To|<By|Count|Bytes");
    FOR_EACH_SHOWN (struct route, route, report->summary->routes, report->most_rows)
        add_cells(table, format("%u", route->from), format("%u", route->to), tare_way_names[route->way],
                  format_count(route->count), format_bytes(route->bytes));
    print_first_rows(table, "Communication matrix", report->summary->routes, report->most_rows);
}

static const char *last_place_of(const Summary *summary, const struct tare_thread_profile *thread) {
    enum { SHOWN_FRAMES = 6 };
    g_autoptr(GString) text =
        g_string_new(format("thread %u: %s", thread->thread, thread->open->len ? "" : "in no region"));
    const struct tare_region *region = &no_region;
    for (uint32_t i = thread->open->len - MIN(thread->open->len, SHOWN_FRAMES); i < thread->open->len; i++) {
        region = tare_region(&summary->definitions, g_array_index(thread->open, uint32_t, i));
        g_string_append_printf(text, "%s%s", i ? " > " : "", shorten(region->name, 40));
    }
    const char *place = format_source(*region);
    return format(*place ? "%s (%s)" : "%s%s", text->str, place);
}

void print_last_places(const Summary *summary) {
    enum { SHOWN_PLACES = 20 };
    struct group {
        const char *place;
        GArray *ranks;
    };
    g_autoptr(GArray) groups = NEW_ROWS(struct group);
    g_autoptr(GHashTable) index = new_row_index();
    for (uint32_t i = 0; !summary->run->is_complete && i < summary->threads->len; i++) {
        const char *place = last_place_of(summary, thread_at(summary, i));
        struct group *group = obtain_row(groups, index, &(struct group){place, NULL}, "%s", place);
        group->ranks = g_array_append_vals(group->ranks ? group->ranks : NEW_ROWS(uint32_t),
                                           &thread_at(summary, i)->rank, 1);
    }
    if (groups->len)
        print_heading("The run is incomplete. Its threads were last in");
    FOR_EACH_SHOWN (struct group, group, groups, SHOWN_PLACES)
        print_paragraph("  ", "rank%s %s, %s", group->ranks->len > 1 ? "s" : "", format_ranks(group->ranks),
                        group->place);
    if (groups->len > SHOWN_PLACES)
        printf("  and %u more; `tare report --json` has them all\n", groups->len - SHOWN_PLACES);
}

static void print_findings(const Report *report) {
    enum { FEW = 5 };
    if (report->findings->len)
        print_heading("Findings");
    for (uint32_t i = 0; i < MIN(report->findings->len, FEW); i++)
        print_paragraph(format("  %u. ", i + 1), "%s",
                        g_array_index(report->findings, struct finding, i).text);
}

void print_report(const Report *report) {
    const Summary *summary = report->summary;
    print_header(summary);
    print_last_places(summary);
    print_findings(report);
    print_regions(report);
    print_tree(report);
    print_lines(report);
    print_loops(report);
    print_libraries(report);
    print_streams(report);
    if (report->gpu)
        print_gpu(report);
    print_counters(report);
    print_values(report);
    print_waits(report);
    if (summary->threads->len > 1)
        print_threads(report);
    print_communication(report);
    print_files(report);
    if (report->heap)
        print_heap(report);
    print_sentences("Notes", report->notes);
}
