// What the GPUs did and how long the host waited for them.
#include "spool/gpu.h"
#include "report/accounts.h"
#include "report/totals.h"
#include "trace/otf2/reader.h"

// The shares of the run from which on something is a finding.
static const double MUCH_IDLE = 0.5, MUCH_COPYING = 0.1, MUCH_WAITING = 0.25;

struct interval {
    uint64_t start, end;
};

static int by_start(const void *a, const void *b) {
    const struct interval *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

// Appends an empty row the first time that the key is asked for.
static json_t *row_for(json_t *known, json_t *rows, const char *key) {
    if (!json_object_get(known, key)) {
        json_object_set_new(known, key, json_object());
        json_array_append(rows, json_object_get(known, key));
    }
    return json_object_get(known, key);
}

// -1 for a thread of the host.
static long device_of(const char *name, bool is_device) {
    return is_device && g_str_has_prefix(name, TARE_STREAM_PREFIX)
               ? strtol(name + strlen(TARE_STREAM_PREFIX), NULL, 10)
               : -1;
}

static void list_work(struct tare_stream *stream, GArray *intervals) {
    struct interval work = {0};
    uint32_t depth = 0;
    for (struct tare_event event; stream->next(stream, &event);) {
        if ((event.kind == TARE_EVENT_ENTER || event.kind == TARE_EVENT_BRACKET) && depth++ == 0)
            work.start = event.time;
        work.end = event.time;
        if (event.kind == TARE_EVENT_LEAVE && --depth == 0)
            g_array_append_val(intervals, work);
    }
    stream->close(stream);
}

// The time in which any stream of the device had work.
static double busy_time(struct tare_archive *archive, const json_t *device) {
    g_autoptr(GArray) intervals = g_array_new(false, false, sizeof(struct interval));
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        const struct tare_archive_location *location = tare_archive_location(archive, i);
        if (location->rank == integer_at(device, "rank") &&
            device_of(location->name, location->is_device) == integer_at(device, "device"))
            list_work(tare_archive_stream(archive, i), intervals);
    }
    g_array_sort(intervals, by_start);
    uint64_t busy = 0, until = 0;
    for (uint32_t i = 0; i < intervals->len; i++) {
        const struct interval work = g_array_index(intervals, struct interval, i);
        busy += work.end > until ? work.end - MAX(work.start, until) : 0;
        until = MAX(until, work.end);
    }
    return (double)busy / archive->ticks_per_second;
}

// Only the trace knows how streams overlap. Without it they are taken not to.
static json_t *list_devices(const Summary *summary, const char *anchor) {
    g_autoptr(json_t) known = json_object();
    json_t *devices = json_array(), *device;
    bool may_overlap = false;
    for (uint32_t i = 0; i < summary->threads->len; i++) {
        const struct thread_totals *stream = thread_at(summary, i);
        const long number = device_of(stream->name, stream->is_device);
        if (number < 0)
            continue;
        device = row_for(known, devices, format("%u %ld", stream->rank, number));
        may_overlap |= json_object_size(device) > 0;
        json_object_update_new(
            device, json_pack("{sI sI}", "rank", (json_int_t)stream->rank, "device", (json_int_t)number));
        add_whole(device, "streams", 1);
        add_real(device, "busy_s", stream->by_kind[TARE_REGION_CUDA]);
    }
    struct tare_archive archive;
    g_autoptr(GError) error = NULL;
    const bool opens = may_overlap && anchor && !(summary->selection && summary->selection->has_window),
               has_trace = opens && tare_archive_open(&archive, anchor, NULL, NULL, &error);
    size_t i;
    json_array_foreach(devices, i, device) {
        const bool has_several = integer_at(device, "streams") > 1;
        const double busy =
            MIN(has_trace && has_several ? busy_time(&archive, device) : number_at(device, "busy_s"),
                summary->runtime);
        json_object_update_new(device,
                               json_pack("{sf sf sb}", "busy_s", busy, "idle_s", summary->runtime - busy,
                                         "estimated", has_several && !has_trace));
    }
    if (opens)
        tare_archive_close(&archive);
    return devices;
}

// Kernels, copies and waits, each by the call path that led to them.
static void list_paths(json_t *gpu, const Summary *summary) {
    for (uint32_t index = 1; index < summary->paths->len; index++) {
        const struct call_path *path = path_at(summary, index);
        const struct tare_region *region = region_of(summary, index);
        const bool is_kernel = region->class == TARE_CLASS_KERNEL, is_copy = region->class == TARE_CLASS_COPY;
        if (region->kind != TARE_REGION_CUDA ||
            !(is_kernel || is_copy || region->role == OTF2_REGION_ROLE_TASK_WAIT))
            continue;
        uint32_t caller = path->parent;
        while (caller && !is_users(region_of(summary, caller)))
            caller = path_at(summary, caller)->parent;
        g_autofree char *name = path_name(summary, index, " > ");
        json_t *row = json_pack("{ss ss sf}", "name", region->name, "callpath", name, "seconds",
                                path->totals.exclusive[TIME]);
        add_whole(row, "calls", (double)path->totals.calls);
        with_region(row, "caller",
                    caller ? region_of(summary, caller) : &(struct tare_region){.name = "", .file = ""});
        json_array_append_new(json_object_get(gpu, is_kernel ? "kernels"
                                                   : is_copy ? "copies"
                                                             : "waits"),
                              row);
        add_real(gpu, is_kernel ? "kernel_s" : is_copy ? "copy_s" : "host_wait_s", number_at(row, "seconds"));
    }
    sort_by(json_object_get(gpu, "kernels"), "seconds");
    sort_by(json_object_get(gpu, "copies"), "seconds");
    sort_by(json_object_get(gpu, "waits"), "seconds");
}

// The copies of each direction.
static json_t *list_transfers(json_t *gpu, const Summary *summary) {
    g_autoptr(json_t) known = json_object();
    json_t *transfers = json_array(), *row;
    size_t i;
    json_array_foreach(json_object_get(gpu, "copies"), i, row) {
        json_t *transfer = row_for(known, transfers, text_at(row, "name"));
        json_object_set(transfer, "name", json_object_get(row, "name"));
        add_whole(transfer, "calls", number_at(row, "calls"));
        add_real(transfer, "seconds", number_at(row, "seconds"));
    }
    json_array_foreach(transfers, i, row) {
        const char *value = format("%s" TARE_BYTES_SUFFIX, text_at(row, "name"));
        add_whole(row, "bytes", number_at(json_object_get(summary->values, value), "sum"));
        add_whole(gpu, "bytes", number_at(row, "bytes"));
    }
    return transfers;
}

// Times are means over the GPUs. With a trace, the analysis of waits tells of the host's, and their cause.
static void find_trouble(json_t *report, const json_t *gpu, double runtime, bool has_trace) {
    const double count = (double)json_array_size(json_object_get(gpu, "devices")),
                 idle = number_at(gpu, "idle_s") / count, copying = number_at(gpu, "copy_s") / count,
                 waiting = number_at(gpu, "host_wait_s") / count;
    const json_t *copy = json_array_get(json_object_get(gpu, "copies"), 0),
                 *wait = json_array_get(json_object_get(gpu, "waits"), 0);
    if (idle > MUCH_IDLE * runtime)
        add_finding_at(report, NULL, idle,
                       format("%s idle for %s of the run. Launch work ahead, or move more of it there.",
                              count > 1 ? "The GPUs are" : "The GPU is", format_percent(idle, runtime)));
    if (copying > MUCH_COPYING * runtime && copying > number_at(gpu, "kernel_s") / count / 2)
        add_finding_at(report, copy, copying,
                       format("GPU copies of %s take %s, against %s of kernels, most under %s. Keep data on "
                              "the device, or overlap copies from pinned memory with kernels.",
                              format_bytes(number_at(gpu, "bytes")), format_seconds(number_at(gpu, "copy_s")),
                              format_seconds(number_at(gpu, "kernel_s")),
                              shorten(text_at(copy, "caller"), 60)));
    if (!has_trace && waiting > MUCH_WAITING * runtime)
        add_finding_at(report, wait, waiting,
                       format("The host waits %s for the GPU, most in %s under %s. Only faster kernels, or "
                              "other work meanwhile, can use that time.",
                              format_seconds(number_at(gpu, "host_wait_s")), text_at(wait, "name"),
                              shorten(text_at(wait, "caller"), 60)));
}

void add_gpu(json_t *report, const Summary *summary, const char *anchor) {
    g_autoptr(json_t) devices = list_devices(summary, anchor);
    json_t *gpu = json_array_size(devices) ? json_pack("{sf sf si sf sf sO s[] s[] s[]}", "kernel_s", 0.,
                                                       "copy_s", 0., "bytes", 0, "idle_s", 0., "host_wait_s",
                                                       0., "devices", devices, "kernels", "copies", "waits")
                                           : json_null();
    json_object_set_new(report, "gpu", gpu);
    if (json_is_null(gpu))
        return;
    for (size_t i = 0; i < json_array_size(devices); i++)
        add_real(gpu, "idle_s", number_at(json_array_get(devices, i), "idle_s"));
    list_paths(gpu, summary);
    json_object_set_new(gpu, "transfers", list_transfers(gpu, summary));
    find_trouble(report, gpu, summary->runtime, anchor != NULL);
}

static const json_t *row_at(const json_t *gpu, const char *key, size_t index, size_t most_rows) {
    return index < most_rows ? json_array_get(json_object_get(gpu, key), index) : NULL;
}

static void print_paths(const json_t *gpu, const char *key, const char *total, const char *title,
                        size_t most_rows) {
    struct table *table = new_table("Time|Calls|*Name|<Caller|<Source");
    const json_t *row;
    for (size_t i = 0; (row = row_at(gpu, key, i, most_rows)); i++)
        add_cells(table, format_seconds(number_at(row, "seconds")), format_count(number_at(row, "calls")),
                  text_at(row, "name"), shorten(text_at(row, "caller"), 32), place_of(row));
    print_table(table, format("%s: %s", title, format_seconds(number_at(gpu, total))));
}

void print_gpu(const json_t *report, size_t most_rows) {
    const json_t *gpu = json_object_get(report, "gpu"), *row;
    struct table *table = new_table("Rank|GPU|Streams|Busy|Idle|Share idle");
    for (size_t i = 0; (row = row_at(gpu, "devices", i, most_rows)); i++)
        add_cells(
            table, format("%lld", integer_at(row, "rank")), format("%lld", integer_at(row, "device")),
            format_count(number_at(row, "streams")),
            format("%s%s", is_set(row, "estimated") ? "~" : "", format_seconds(number_at(row, "busy_s"))),
            format_seconds(number_at(row, "idle_s")),
            format_percent(number_at(row, "idle_s"), number_at(report, "runtime_s")));
    print_table(table, "GPUs");
    print_paths(gpu, "kernels", "kernel_s", "GPU kernels", most_rows);
    table = new_table("Time|Calls|Bytes|Per second|<Kind");
    for (size_t i = 0; (row = row_at(gpu, "transfers", i, most_rows)); i++)
        add_cells(table, format_seconds(number_at(row, "seconds")), format_count(number_at(row, "calls")),
                  format_bytes(number_at(row, "bytes")),
                  number_at(row, "seconds") > 0
                      ? format_bytes(number_at(row, "bytes") / number_at(row, "seconds"))
                      : "",
                  text_at(row, "name"));
    print_table(table, "GPU copies");
    print_paths(gpu, "waits", "host_wait_s", "Host waiting for GPUs", most_rows);
}
