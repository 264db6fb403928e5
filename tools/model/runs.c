// Turns a run's profile, and the sizes of the transfers in its trace, into measurements.
#include "common/import.h"
#include "common/sums.h"
#include "model/dataset.h"

struct reader {
    Dataset *dataset;
    uint32_t point;
    double ranks;
};

// Extra-P would split `operator->` in two.
static const char *join_path(const Dataset *dataset, const char *above, const char *name) {
    g_autoptr(GString) level = g_string_new(name);
    if (dataset->hides_arrows)
        g_string_replace(level, PATH_SEPARATOR, "\u2192", 0);
    return above ? format("%s" PATH_SEPARATOR "%s", above, level->str) : tare_intern(level->str);
}

// Functions of one name, such as static ones from two files, add up.
static void measure(const struct reader *reader, const char *callpath, const char *metric, struct place place,
                    double value) {
    struct series *series = obtain_series(reader->dataset, callpath, metric, place.function);
    if (series->last_run != reader->dataset->runs)
        add_sample(series, reader->point, 0);
    g_array_index(series->samples, struct sample, series->samples->len - 1).value += value;
    series->last_run = reader->dataset->runs;
    series->place = format_source(place);
}

static void take_paths(const struct reader *reader, const Summary *summary) {
    g_autofree const char **names = g_new0(const char *, summary->tree.paths->len);
    for (uint32_t index = 0; (index = tare_next_path(&summary->tree, index));) {
        const struct tare_call_path *path = path_at(summary, index);
        const struct place place = place_of(region_of(summary, index));
        const struct region_totals *whole = totals_of(summary, path->region);
        names[index] = join_path(reader->dataset, names[path->parent], place.function);
        // The sum over threads would hide strong scaling, and their mean would hide serial code.
        const double total = whole->totals.time.exclusive,
                     busiest = total > 0 ? whole->most_on_a_thread / total : 0;
        measure(reader, names[index], "time", place, path->totals.time.exclusive * busiest);
        if (is_only_sampled(region_of(summary, index)))
            continue;
        measure(reader, names[index], "calls", place, (double)path->totals.calls / reader->ranks);
        for (uint32_t i = 0; i < summary->definitions.counters->len; i++)
            measure(reader, names[index], summary->definitions.counters->pdata[i], place,
                    path->totals.counters[i].exclusive / reader->ranks);
    }
    TARE_FOR_EACH (const struct summed_bytes, summed, summary->summed_bytes)
        if (summed->path)
            measure(reader, names[summed->path], "bytes", place_of(region_of(summary, summed->path)),
                    (double)summed->bytes / reader->ranks);
}

static void take_loops(const struct reader *reader, const Summary *summary) {
    g_autoptr(GArray) counts = NEW_ROWS(uint32_t); // of the loops on each line
    g_autoptr(GHashTable) index = new_row_index();
    for (uint32_t i = 0; i < summary->definitions.loops->len; i++) {
        const struct place loop = place_of_loop(&summary->definitions, i);
        const char *place = format_source(loop),
                   *name = join_path(reader->dataset, join_path(reader->dataset, NULL, loop.function),
                                     format(LOOP_PREFIX "%s", *place ? place : "?"));
        const uint32_t number = ++*OBTAIN(counts, index, uint32_t, "%p", name);
        if (summary->loops[i].entries)
            measure(reader, number > 1 ? format("%s #%u", name, number) : name, "iterations", loop,
                    (double)summary->loops[i].iterations / reader->ranks);
    }
}

// The bytes so far are folded as if they were a counter, so that the paths are those of the profile.
static void take_bytes(const struct reader *reader, struct tare_archive *archive) {
    struct tare_tree_handle handle = {.resize = tare_resize_in_memory, .owner = &handle};
    tare_tree_create(&handle, 1);
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        struct tare_stream *stream = tare_archive_stream(archive, i);
        struct tare_fold fold = {.counter_count = 1};
        uint64_t bytes = 0;
        for (struct tare_event event; stream->next(stream, &event);) {
            if (event.kind == TARE_EVENT_OPERATION &&
                (event.operation.kind < TARE_LAST_RECORD || event.operation.kind == TARE_HALF_TRACED))
                bytes += tare_bytes_moved(&event.operation);
            event.counters = &bytes;
            tare_fold(&fold, &handle, &event);
        }
        stream->close(stream);
    }
    g_autofree const char **names = g_new0(const char *, handle.tree->count);
    for (uint32_t i = 1; i < handle.tree->count; i++) {
        const struct tare_node *node = tare_tree_node(handle.tree, i);
        if (node->kind != TARE_NODE_CALL)
            continue;
        const struct tare_region *region = tare_region(&archive->definitions, node->region);
        names[i] = join_path(reader->dataset, names[node->parent], region->name);
        if (node->counters[0])
            measure(reader, names[i], "bytes", place_of(region), (double)node->counters[0] / reader->ranks);
    }
    g_free(handle.tree);
    close_archive(archive);
}

// A trace can be large, and only the calls of some programming models move data.
static bool may_move_bytes(const Summary *summary) {
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        const struct tare_region *region = tare_region(&summary->definitions, i);
        if (totals_of(summary, i)->seen && !is_only_sampled(region) &&
            (region->kind == TARE_REGION_MPI || region->kind >= TARE_REGION_SHMEM))
            return true;
    }
    return false;
}

static GArray *setting_of(const Summary *summary, double ranks) {
    uint32_t threads = 1;
    for (uint32_t i = 0, here = 0; i < summary->threads->len; i++) {
        const bool is_first = i == 0 || thread_at(summary, i)->rank != thread_at(summary, i - 1)->rank;
        here = (is_first ? 0 : here) + !thread_at(summary, i)->is_device;
        threads = MAX(threads, here);
    }
    GArray *setting = NEW_ROWS(struct tare_parameter);
    if (!tare_find_parameter(summary->parameters, "p"))
        APPEND(setting, struct tare_parameter, tare_intern("p"), NULL, ranks);
    if (!tare_find_parameter(summary->parameters, "threads"))
        APPEND(setting, struct tare_parameter, tare_intern("threads"), NULL, threads);
    return g_array_append_vals(setting, summary->parameters->data, summary->parameters->len);
}

void read_run(Dataset *dataset, const char *name) {
    g_autoptr(Summary) summary = load_summary(name, NULL);
    if (!summary->run->is_complete) {
        fprintf(stderr, "tare: %s is left out, because its program has not run to its end\n", name);
        return;
    }
    const double ranks = MAX(summary->run->ranks, 1);
    const struct reader reader = {dataset, obtain_point(dataset, setting_of(summary, ranks), name), ranks};
    if (*summary->run->unread_parameters)
        fprintf(stderr, "tare: in %s, this part of TARE_PARAMS is no parameter: %s\n", name,
                shorten(summary->run->unread_parameters, 200));
    dataset->runs++;
    take_paths(&reader, summary);
    take_loops(&reader, summary);
    measure(&reader, WHOLE_RUN, "runtime", (struct place){WHOLE_RUN, "", 0}, summary->runtime);
    if (summary->source.anchor && may_move_bytes(summary))
        take_bytes(&reader, open_archive(summary->source.anchor));
}
