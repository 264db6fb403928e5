// Turns a run's profile, and the sizes of the transfers in its trace, into measurements.
#include "common/summary.h"
#include "common/text.h"
#include "model/input.h"
#include "trace/otf2/reader.h"

struct reader {
    Dataset *dataset;
    uint32_t point;
    double ranks;
};

// Extra-P would split `operator->` in two.
static char *join_path(const Dataset *dataset, const char *above, const char *name) {
    g_autoptr(GString) level = g_string_new(name);
    if (dataset->hides_arrows)
        g_string_replace(level, PATH_SEPARATOR, "\u2192", 0);
    return above ? g_strconcat(above, PATH_SEPARATOR, level->str, NULL) : g_strdup(level->str);
}

// Functions of one name, such as static ones from two files, add up.
static void measure(const struct reader *reader, const char *callpath, const char *metric, const char *region,
                    const char *place, double value) {
    struct series *series = obtain_series(reader->dataset, callpath, metric, region);
    if (series->last_run != reader->dataset->runs)
        add_sample(series, reader->point, 0, NULL);
    g_array_index(series->samples, struct sample, series->samples->len - 1).value += value;
    series->last_run = reader->dataset->runs;
    series->place = place;
}

static void take_paths(const struct reader *reader, const Summary *summary) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, (int)summary->tree.paths->len);
    for (uint32_t index = 0; (index = tare_next_path(&summary->tree, index));) {
        const struct tare_call_path *path = path_at(summary, index);
        const struct tare_region *region = region_of(summary, index);
        const struct region_totals *whole = totals_of(summary, path->region);
        const char *name = names->pdata[index] =
                       join_path(reader->dataset, names->pdata[path->parent], region->name),
                   *place = format_place(region->file, region->line);
        // The sum over threads would hide strong scaling, and their mean would hide serial code.
        const double total = whole->totals.time.exclusive,
                     busiest = total > 0 ? whole->most_on_a_thread / total : 0;
        measure(reader, name, "time", region->name, place, path->totals.time.exclusive * busiest);
        measure(reader, name, "calls", region->name, place, (double)path->totals.calls / reader->ranks);
        for (uint32_t i = 0; i < summary->definitions.counters->len; i++)
            measure(reader, name, summary->definitions.counters->pdata[i], region->name, place,
                    path->totals.counters[i].exclusive / reader->ranks);
    }
}

static void take_loops(const struct reader *reader, const Summary *summary) {
    g_autoptr(GArray) counts = NEW_ROWS(uint32_t); // of the loops on each line
    g_autoptr(GHashTable) index = new_row_index();
    for (uint32_t i = 0; i < summary->definitions.loops->len; i++) {
        const struct tare_loop *loop = tare_loop(&summary->definitions, i);
        const char *function = tare_region(&summary->definitions, loop->region)->name,
                   *place = format_place(loop->file, loop->line);
        g_autofree char *above = join_path(reader->dataset, NULL, function),
                        *name =
                            join_path(reader->dataset, above, format(LOOP_PREFIX "%s", *place ? place : "?"));
        uint32_t *number = obtain_row(counts, index, &(uint32_t){0}, "%s", name);
        *number += 1;
        if (summary->loops[i].entries)
            measure(reader, *number > 1 ? format("%s #%u", name, *number) : name, "iterations", function,
                    place, (double)summary->loops[i].iterations / reader->ranks);
    }
}

static uint64_t bytes_moved(const struct tare_operation *operation) {
    switch (operation->kind) {
    case TARE_SEND:
    case TARE_ISEND:
    case TARE_RECV:
    case TARE_IRECV:
    case TARE_PUT:
    case TARE_GET:
    case TARE_IO_COMPLETE:
        return operation->bytes;
    case TARE_ATOMIC:
    case TARE_COLLECTIVE_END:
    case TARE_COLLECTIVE_COMPLETE:
    case TARE_WINDOW_COLLECTIVE_END:
        return operation->bytes + operation->received;
    default:
        return 0;
    }
}

// The bytes so far are folded as if they were a counter, so that the paths are those of the profile.
static void fold_bytes(struct tare_stream *stream, struct tare_tree_handle *handle) {
    struct tare_fold fold = {.counter_count = 1};
    uint64_t bytes = 0;
    for (struct tare_event event; stream->next(stream, &event);) {
        bytes += event.kind == TARE_EVENT_OPERATION ? bytes_moved(&event.operation) : 0;
        event.counters = &bytes;
        tare_fold(&fold, handle, &event);
    }
    stream->close(stream);
}

static bool take_bytes(const struct reader *reader, struct tare_archive *archive, GError **error) {
    struct tare_tree_handle handle = {.resize = tare_resize_in_memory, .owner = &handle};
    tare_tree_create(&handle, 1);
    for (uint32_t i = 0; i < archive->locations->len; i++)
        fold_bytes(tare_archive_stream(archive, i), &handle);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, (int)handle.tree->count);
    for (uint32_t i = 1; i < handle.tree->count; i++) {
        const struct tare_node *node = tare_tree_node(handle.tree, i);
        if (node->kind != TARE_NODE_CALL)
            continue;
        const struct tare_region *region = tare_region(&archive->definitions, node->region);
        names->pdata[i] = join_path(reader->dataset, names->pdata[node->parent], region->name);
        if (node->counters[0])
            measure(reader, names->pdata[i], "bytes", region->name, format_place(region->file, region->line),
                    (double)node->counters[0] / reader->ranks);
    }
    g_free(handle.tree);
    return !archive->damage || tare_fail(error, "%s", archive->damage->message);
}

// A trace can be large, and only the calls of some programming models move data.
static bool may_move_bytes(const Summary *summary) {
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        const uint32_t kind = tare_region(&summary->definitions, i)->kind;
        if (totals_of(summary, i)->seen && (kind == TARE_REGION_MPI || kind >= TARE_REGION_SHMEM))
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
    const struct tare_parameter implied[] = {{tare_intern("p"), NULL, ranks},
                                             {tare_intern("threads"), NULL, threads}};
    GArray *setting = g_array_append_vals(NEW_ROWS(struct tare_parameter), implied, G_N_ELEMENTS(implied));
    TARE_FOR_EACH (const struct tare_parameter, parameter, summary->parameters)
        if (parameter->name == implied[0].name || parameter->name == implied[1].name)
            tare_set_parameter(setting, *parameter);
        else
            g_array_append_vals(setting, parameter, 1);
    return setting;
}

bool read_run(Dataset *dataset, const char *name, GError **error) {
    g_auto(Run) run = {0};
    g_auto(Summary) summary = {0};
    if (!find_finished_run(name, &run, error) || !load_summary(&summary, &run, NULL, error))
        return false;
    if (!summary.run->is_complete) {
        fprintf(stderr, "tare: %s is left out, because its program has not run to its end\n", name);
        return true;
    }
    struct reader reader = {dataset, .ranks = MAX(summary.run->ranks, 1)};
    g_autoptr(GArray) setting = setting_of(&summary, reader.ranks);
    if (!obtain_point(dataset, setting, name, &reader.point, error))
        return false;
    if (*summary.run->unread_parameters)
        fprintf(stderr, "tare: in %s, this part of TARE_PARAMS is no parameter: %s\n", name,
                shorten(summary.run->unread_parameters, 200));
    dataset->runs++;
    take_paths(&reader, &summary);
    take_loops(&reader, &summary);
    measure(&reader, WHOLE_RUN, "runtime", WHOLE_RUN, "", summary.runtime);
    if (!run.anchor || !may_move_bytes(&summary))
        return true;
    struct tare_archive archive;
    const bool taken =
        tare_archive_open(&archive, run.anchor, NULL, NULL, error) && take_bytes(&reader, &archive, error);
    tare_archive_close(&archive);
    return taken;
}
