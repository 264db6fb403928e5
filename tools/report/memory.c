// The heap: its peak and who held it, its size over time, and leaks.
#include "report/report.h"

// The allocations of one place under one call path. A leak is those of one place: its call paths are inside,
// and the largest of them names it.
struct holder {
    struct place place;
    const char *callpath, *variable;
    bool is_library;
    uint64_t peak_bytes, allocations, allocated_bytes, bytes, blocks;
    GArray *callpaths; // of a leak
};

struct heap_report {
    const struct tare_process_profile *largest;
    uint64_t summed_peak_bytes, allocations, allocated_bytes;
    GArray *holders;
};

static json_t *describe_allocator(const struct holder *holder) {
    return JSON_ADD(describe_place("function", holder->place),
                    MEMBER("variable", *holder->variable ? holder->variable : NULL));
}

static json_t *describe_holder(const struct holder *holder) {
    return JSON_ADD(describe_allocator(holder), MEMBER("callpath", holder->callpath),
                    MEMBER("library", holder->is_library), MEMBER("peak_bytes", holder->peak_bytes),
                    MEMBER("allocations", holder->allocations),
                    MEMBER("allocated_bytes", holder->allocated_bytes), MEMBER("bytes", holder->bytes));
}

static json_t *with_size(json_t *object, const struct holder *leak) {
    return JSON_ADD(object, MEMBER("bytes", leak->bytes), MEMBER("blocks", leak->blocks),
                    MEMBER("callpath", leak->callpath));
}

static json_t *describe_leak(G_GNUC_UNUSED const void *report, const void *row) {
    const struct holder *leak = row;
    json_t *paths = JSON_ROWS(struct holder, path, leak->callpaths, with_size(json_object(), path));
    return with_size(JSON_ADD(describe_allocator(leak), MEMBER("callpaths", paths)), leak);
}

json_t *describe_heap(const Report *report) {
    const struct heap_report *all = report->heap;
    const struct tare_heap_profile *heap = &all->largest->heap;
    json_t *timeline = JSON_ROWS(
        struct tare_heap_sample, sample, heap->timeline,
        json_pack("[f o o]", sample->time, JSON_VALUE(sample->most_bytes), JSON_VALUE(sample->last_bytes)));
    return JSON_OBJECT(
        MEMBER("rank", all->largest->rank), MEMBER("peak_bytes", heap->peak_bytes),
        MEMBER("peak_s", heap->peak_time), MEMBER("bytes", heap->bytes), MEMBER("step_s", heap->step),
        MEMBER("timeline", timeline), MEMBER("summed_peak_bytes", all->summed_peak_bytes),
        MEMBER("allocations", all->allocations), MEMBER("allocated_bytes", all->allocated_bytes),
        MEMBER("holders", JSON_ROWS(struct holder, holder, all->holders, describe_holder(holder))));
}

static void add_site(struct holder *holder, const struct tare_allocation_site *site) {
    holder->allocations += site->allocations;
    holder->allocated_bytes += site->allocated_bytes;
    holder->bytes += site->bytes;
    holder->blocks += site->blocks;
}

static void add_allocations(Report *report, const struct tare_process_profile *process, GHashTable *index) {
    struct heap_report *heap = report->heap;
    heap->summed_peak_bytes += process->heap.peak_bytes;
    TARE_FOR_EACH (const struct tare_allocation_site, site, process->allocations) {
        struct holder first = {.variable = site->variable, .is_library = !site->is_own};
        first.callpath = name_callers(report->summary, site->path, &first.place);
        if (*site->file)
            first.place = (struct place){site->function, site->file, site->line};
        g_autofree char *place = g_strdup_printf("%p %p %u %s", first.place.function, first.place.file,
                                                 first.place.line, first.variable);
        struct holder *holder =
            obtain_row(heap->holders, index, &first, "holder %d %p %s", site->is_own, first.callpath, place);
        add_site(holder, site);
        holder->peak_bytes += process == heap->largest ? site->peak_bytes : 0;
        heap->allocations += site->allocations;
        heap->allocated_bytes += site->allocated_bytes;
        if (!process->ended || !site->is_own || !site->blocks)
            continue;
        struct holder *leak = obtain_row(report->leaks, index, &first, "leak %s", place);
        if (!leak->callpaths)
            leak->callpaths = add_table(report, NULL, sizeof first, NULL);
        add_site(leak, site);
        add_site(obtain_row(leak->callpaths, index, &first, "path %p %s", first.callpath, place), site);
    }
}

static void rank_leaks(Report *report) {
    SORT_ROWS(report->leaks, struct holder, bytes);
    double bytes = 0, blocks = 0;
    TARE_FOR_EACH (struct holder, leak, report->leaks) {
        SORT_ROWS(leak->callpaths, struct holder, bytes);
        leak->callpath = g_array_index(leak->callpaths, struct holder, 0).callpath;
        bytes += (double)leak->bytes;
        blocks += (double)leak->blocks;
    }
    FOR_EACH_SHOWN (struct holder, leak, report->leaks, 1)
        add_finding(report, leak->place, 0,
                    format("%s in %s block%s had not been freed at exit. %s allocated %s of that at %s.",
                           format_bytes(bytes), format_count(blocks), blocks == 1 ? "" : "s",
                           shorten(leak->place.function, 60), format_percent((double)leak->bytes, bytes),
                           format_source(leak->place)));
}

void add_heap(Report *report) {
    const GPtrArray *processes = report->summary->processes;
    const struct tare_process_profile *largest = NULL;
    report->leaks = add_table(report, "leaks", sizeof(struct holder), describe_leak);
    TARE_FOR_EACH_POINTER (struct tare_process_profile, process, processes)
        if (process->heap.step > 0 && (!largest || process->heap.peak_bytes > largest->heap.peak_bytes))
            largest = process;
    if (!largest)
        return;
    report->heap =
        NEW(struct heap_report, largest, .holders = add_table(report, NULL, sizeof(struct holder), NULL));
    g_autoptr(GHashTable) index = new_row_index();
    for (uint32_t i = 0; i < processes->len; i++)
        add_allocations(report, processes->pdata[i], index);
    SORT_ROWS(report->heap->holders, struct holder, peak_bytes);
    rank_leaks(report);
}

static const char *allocator_of(const struct holder *holder) {
    return format("%s%s%s%s", holder->place.function, *holder->variable ? ": " : "", holder->variable,
                  holder->is_library ? " (in a library)" : "");
}

// As one line of bars.
static void print_timeline(const struct tare_heap_profile *heap) {
    enum { WIDTH = 64 };
    static const char bars[] = "_.:-=+*#";
    const struct tare_heap_sample *samples = (const void *)heap->timeline->data;
    const uint32_t count = heap->timeline->len;
    const double end = (count ? samples[count - 1].time : 0) + heap->step;
    char line[WIDTH + 1] = "";
    uint64_t last = 0;
    for (uint32_t column = 0, next = 0; column < WIDTH; column++) {
        uint64_t most = last;
        for (; next < count && samples[next].time < end * (column + 1) / WIDTH; next++) {
            most = MAX(most, samples[next].most_bytes);
            last = samples[next].last_bytes;
        }
        line[column] = bars[(int)(7.49 * MIN((double)most / (double)MAX(heap->peak_bytes, 1), 1))];
    }
    printf("  0 %s %s\n", line, format_seconds(end));
}

void print_heap(const Report *report) {
    const struct heap_report *all = report->heap;
    const struct tare_run_profile *run = report->summary->run;
    const struct tare_heap_profile *heap = &all->largest->heap;
    const char *verdict = report->leaks->len ? "" : " Nothing leaked.";
    print_heading("Heap");
    print_paragraph(
        "  ", "The peak was %s%s, after %s. %s allocations took %s in all.%s", format_bytes(heap->peak_bytes),
        run->ranks > 1 ? format(" on rank %u", all->largest->rank) : "", format_seconds(heap->peak_time),
        format_count(all->allocations), format_bytes(all->allocated_bytes),
        run->is_complete ? verdict : " Only a process that has ended can have leaks.");
    print_timeline(heap);
    struct table *table =
        new_table("At the peak|At the end|Allocations|Allocated|*Function|<Source|*Call path");
    FOR_EACH_SHOWN (struct holder, row, all->holders, report->most_rows)
        add_cells(table, format_bytes(row->peak_bytes), format_bytes(row->bytes),
                  format_count(row->allocations), format_bytes(row->allocated_bytes), allocator_of(row),
                  format_source(row->place), row->callpath);
    print_first_rows(table, "Who held the heap", all->holders, report->most_rows);

    table = new_table("Bytes|Blocks|*Function|<Source|*Largest call path");
    FOR_EACH_SHOWN (struct holder, row, report->leaks, report->most_rows)
        add_cells(table, format_count(row->bytes), format_count(row->blocks), allocator_of(row),
                  format_source(row->place), row->callpath);
    print_first_rows(table, "Leaks", report->leaks, report->most_rows);
}
