// Why the hardware prefetcher fails in a loop, from the tallies of `tare flags --streams`.
#include "spool/streams.h"
#include "report/report.h"

// Below these a loop is too little sampled, misses too seldom, or takes too little of the run.
static const double FEWEST_SAMPLES = 4096, REFERENCES_PER_MISS = 100, RUNTIME_PER_FINDING = 100;

static const char *const keys[] = {
#define X(identifier, key) key,
    TARE_PREFETCH_CLASSES(X)
#undef X
};

static const char *const remedies[] = {
    [TARE_WELL_PREFETCHED] = "",
    [TARE_TOO_MANY_STREAMS] = "Split the loop, or merge arrays that are used together.",
    [TARE_STREAMS_TOO_SHORT] =
        "Make the contiguous dimension longer, or prefetch the next piece in software.",
    [TARE_STRIDE_TOO_LARGE] = "Interchange or tile the loops, or transpose the data.",
    [TARE_IRREGULAR] = "Sort or renumber the data in the order of use, or prefetch in software.",
};

struct line {
    const char *file;
    uint32_t line;
    double misses[TARE_PREFETCH_CLASS_COUNT];
};

struct loop {
    struct place place;
    double samples, references, misses[TARE_PREFETCH_CLASS_COUNT], concurrency[TARE_MOST_STREAMS];
    GArray *lines;
    enum tare_prefetch_class class;
    bool is_cached;
    double all_misses, seconds;
};

static void add_counts(double *sums, size_t length, const GArray *counts) {
    for (size_t i = 0; i < MIN(length, counts->len); i++)
        sums[i] += (double)g_array_index(counts, uint64_t, i);
}

static void add_line(Report *report, GArray *loops, GHashTable *index, const struct tare_stream_line *tally) {
    const struct loop first = {.place = {tally->function, tally->loop_file, tally->loop_line}};
    struct loop *loop =
        obtain_row(loops, index, &first, "%p %p %u", tally->function, tally->loop_file, tally->loop_line);
    if (!loop->lines)
        loop->lines = add_table(report, NULL, sizeof(struct line), NULL);
    struct line *line =
        obtain_row(loop->lines, index, &(struct line){.file = tally->file, .line = tally->line},
                   "line %p %p %u", (void *)loop->lines, tally->file, tally->line);
    loop->samples += (double)tally->samples;
    loop->references += (double)tally->references;
    add_counts(line->misses, TARE_PREFETCH_CLASS_COUNT, tally->misses);
    add_counts(loop->misses, TARE_PREFETCH_CLASS_COUNT, tally->misses);
    add_counts(loop->concurrency, TARE_MOST_STREAMS, tally->concurrency);
}

static double sum(const double *values, size_t count) {
    return SUM(i, count, values[i]);
}

// The median.
static int streams_of(const struct loop *loop) {
    int count = 0;
    for (double left = sum(loop->concurrency, TARE_MOST_STREAMS) / 2; left > 0 && count < TARE_MOST_STREAMS;)
        left -= loop->concurrency[count++];
    return count;
}

// A miss that is not prefetched costs many that are, so a quarter of them decides.
static enum tare_prefetch_class class_of(const struct loop *loop) {
    enum tare_prefetch_class worst = TARE_TOO_MANY_STREAMS;
    for (enum tare_prefetch_class class = worst; class < TARE_PREFETCH_CLASS_COUNT; class ++)
        worst = loop->misses[class] > loop->misses[worst] ? class : worst;
    return 4 * loop->misses[worst] > sum(loop->misses, TARE_PREFETCH_CLASS_COUNT) ? worst
                                                                                  : TARE_WELL_PREFETCHED;
}

static const char *cause_of(enum tare_prefetch_class class, int streams) {
    switch (class) {
    case TARE_TOO_MANY_STREAMS:
        return format("it keeps %s%d streams live, and a prefetcher tracks about %d",
                      streams == TARE_MOST_STREAMS ? "at least " : "", streams, TARE_TRACKED_STREAMS);
    case TARE_STREAMS_TOO_SHORT:
        return format("its streams end within %d cache lines", TARE_SHORTEST_STREAM);
    case TARE_STRIDE_TOO_LARGE:
        return format("its stride is over %d bytes", TARE_LONGEST_STRIDE * TARE_LINE_BYTES);
    default:
        return "its accesses are irregular";
    }
}

static const char *verdict_of(const struct loop *loop) {
    return loop->is_cached ? "cached" : keys[loop->class];
}

static json_t *with_misses(json_t *row, const double *misses) {
    for (size_t i = 0; i < TARE_PREFETCH_CLASS_COUNT; i++)
        json_object_set_new(row, keys[i], tare_json_whole(misses[i]));
    return row;
}

static json_t *describe_streams(G_GNUC_UNUSED const void *report, const void *row) {
    const struct loop *loop = row;
    json_t *lines = JSON_ROWS(
        struct line, line, loop->lines,
        with_misses(JSON_OBJECT(MEMBER("file", line->file), MEMBER("line", line->line)), line->misses));
    json_t *object =
        JSON_ADD(describe_place("function", loop->place), MEMBER("class", verdict_of(loop)),
                 MEMBER("remedy", loop->is_cached ? "" : remedies[loop->class]),
                 MEMBER("streams", json_integer(streams_of(loop))), MEMBER("seconds", loop->seconds),
                 MEMBER("samples", tare_json_whole(loop->samples)),
                 MEMBER("references", tare_json_whole(loop->references)),
                 MEMBER("misses", tare_json_whole(loop->all_misses)), MEMBER("lines", lines));
    return with_misses(object, loop->misses);
}

static void judge_loop(Report *report, struct loop *loop) {
    loop->class = class_of(loop);
    loop->all_misses = sum(loop->misses, TARE_PREFETCH_CLASS_COUNT);
    loop->is_cached = loop->all_misses * REFERENCES_PER_MISS < loop->references;
    SORT_ROWS(loop->lines, struct line, misses[loop->class]);
    g_array_append_vals(report->streams, loop, 1);
    if (loop->is_cached || loop->class == TARE_WELL_PREFETCHED ||
        loop->seconds * RUNTIME_PER_FINDING < report->summary->runtime)
        return;
    const struct line *worst = &g_array_index(loop->lines, struct line, 0);
    const double share = loop->misses[loop->class] / loop->all_misses;
    add_finding(
        report, loop->place, loop->seconds * share,
        format("The loop at %s in %s defeats the prefetcher in %s of its cache misses, most at %s: %s. %s",
               format_source(loop->place), shorten(loop->place.function, 60), format_percent(share, 1),
               format_source(*worst), cause_of(loop->class, streams_of(loop)), remedies[loop->class]));
}

struct function {
    double references, seconds;
    bool is_region;
};

// A loop gets its function's time by its share of the references. The body of an OpenMP construct is no
// region, so such a loop gets that share of the run.
void add_streams(Report *report) {
    const Summary *summary = report->summary;
    report->streams = add_table(report, "streams", sizeof(struct loop), describe_streams);
    g_autoptr(GArray) loops = NEW_ROWS(struct loop), functions = NEW_ROWS(struct function);
    g_autoptr(GHashTable) index = new_row_index(), by_name = new_row_index();
    TARE_FOR_EACH_POINTER (struct tare_process_profile, process, summary->processes)
        TARE_FOR_EACH (const struct tare_stream_line, tally, process->streams)
            add_line(report, loops, index, tally);
    double all_references = 0;
    TARE_FOR_EACH (const struct loop, loop, loops) {
        OBTAIN(functions, by_name, struct function, "%s", loop->place.function)->references +=
            loop->references;
        all_references += loop->references;
    }
    FOR_EACH_SHOWN (uint32_t, region, report->regions, loops->len ? SIZE_MAX : 0) {
        struct function *function = OBTAIN(functions, by_name, struct function, "%s",
                                           tare_region(&summary->definitions, *region)->name);
        function->seconds += totals_of(summary, *region)->totals.time.exclusive;
        function->is_region = true;
    }
    TARE_FOR_EACH (struct loop, loop, loops) {
        const struct function *function =
            OBTAIN(functions, by_name, struct function, "%s", loop->place.function);
        loop->seconds =
            loop->references * (function->is_region ? function->seconds / MAX(function->references, 1)
                                                    : summary->runtime / MAX(all_references, 1));
        if (loop->samples >= FEWEST_SAMPLES)
            judge_loop(report, loop);
    }
    SORT_ROWS(report->streams, struct loop, seconds);
}

void print_streams(const Report *report) {
    struct table *table = new_table("Misses|Streams|Good|Many|Short|Stride|Irregular|<Class|*Function|<Loop");
    FOR_EACH_SHOWN (struct loop, loop, report->streams, report->most_rows) {
        add_cells(table, format_percent(loop->all_misses, loop->references), format_count(streams_of(loop)));
        for (size_t i = 0; i < TARE_PREFETCH_CLASS_COUNT; i++)
            add_cell(table, format_percent(loop->misses[i], MAX(loop->all_misses, 1)));
        g_autofree char *verdict = g_strdelimit(g_strdup(verdict_of(loop)), "_", ' ');
        add_cells(table, verdict, loop->place.function, format_source(loop->place));
    }
    print_table(table, "Prefetching: simulated cache misses per reference, and what became of them");
}
