// What the GPUs did and how long the host waited for them.
#include "spool/gpu.h"
#include "report/report.h"

// The shares of the run from which on something is a finding.
static const double MUCH_IDLE = 0.5, MUCH_COPYING = 0.1, MUCH_WAITING = 0.25;

struct device {
    uint32_t rank, number, streams;
    double busy, idle;
    bool is_estimate;
};

// What one call path had a GPU do, or how long it waited for one. Without a path, the copies of one
// direction.
struct work {
    const char *name;
    uint32_t path;
    struct place caller;
    uint64_t calls;
    double seconds, bytes;
};

enum activity { KERNELS, COPIES, WAITS, ACTIVITIES };

struct gpu_report {
    GArray *devices, *paths[ACTIVITIES], *transfers;
    double seconds[ACTIVITIES], idle, bytes;
};

struct interval {
    double start, end; // ticks since the origin
};

// TARE_NONE for a thread of the host.
static uint32_t device_of(const char *name, bool is_device) {
    return is_device && g_str_has_prefix(name, TARE_STREAM_PREFIX)
               ? (uint32_t)strtoul(name + strlen(TARE_STREAM_PREFIX), NULL, 10)
               : TARE_NONE;
}

static void list_work(struct tare_stream *stream, uint64_t origin, GArray *intervals) {
    struct interval work = {0};
    uint32_t depth = 0;
    for (struct tare_event event; stream->next(stream, &event);) {
        work.end = (double)(int64_t)(event.time - origin);
        if ((event.kind == TARE_EVENT_ENTER || event.kind == TARE_EVENT_BRACKET) && depth++ == 0)
            work.start = work.end;
        if (event.kind == TARE_EVENT_LEAVE && --depth == 0)
            g_array_append_val(intervals, work);
    }
    stream->close(stream);
}

// The time in which any stream of the device had work.
static double busy_time(struct tare_archive *archive, const struct device *device) {
    g_autoptr(GArray) intervals = NEW_ROWS(struct interval);
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        const struct tare_archive_location *location = tare_archive_location(archive, i);
        if (location->rank == device->rank &&
            device_of(location->name, location->is_device) == device->number)
            list_work(tare_archive_stream(archive, i), archive->origin, intervals);
    }
    g_array_sort(intervals, by_rising_real);
    double busy = 0, until = 0;
    TARE_FOR_EACH (const struct interval, work, intervals) {
        busy += work->end > until ? work->end - MAX(work->start, until) : 0;
        until = MAX(until, work->end);
    }
    return busy / archive->ticks_per_second;
}

// Only the trace knows how streams overlap. Without it they are taken not to.
static void list_devices(GArray *devices, const Summary *summary) {
    g_autoptr(GHashTable) index = new_row_index();
    TARE_FOR_EACH (const struct thread_totals, stream, summary->threads) {
        const struct device first = {stream->facts->rank,
                                     .number = device_of(stream->facts->name, stream->facts->is_device)};
        if (first.number == TARE_NONE)
            continue;
        struct device *device = obtain_row(devices, index, &first, "%u %u", first.rank, first.number);
        device->streams++;
        device->busy += stream->by_kind[TARE_REGION_CUDA];
    }
    const bool has_trace = summary->source.anchor && !summary->selection->has_window;
    struct tare_archive *archive = NULL;
    TARE_FOR_EACH (struct device, device, devices) {
        if (device->streams > 1 && has_trace)
            device->busy = busy_time(archive ?: (archive = open_archive(summary->source.anchor)), device);
        device->busy = MIN(device->busy, summary->runtime);
        device->idle = summary->runtime - device->busy;
        device->is_estimate = device->streams > 1 && !has_trace;
    }
}

static enum activity activity_of(const struct tare_region *region) {
    if (region->class == TARE_CLASS_KERNEL || region->class == TARE_CLASS_COPY)
        return region->class == TARE_CLASS_KERNEL ? KERNELS : COPIES;
    return region->kind == TARE_REGION_CUDA && region->role == OTF2_REGION_ROLE_TASK_WAIT ? WAITS
                                                                                          : ACTIVITIES;
}

// Kernels, copies and waits, each by the call path that led to them.
static void list_paths(struct gpu_report *gpu, const Summary *summary) {
    for (uint32_t path = 1; path < summary->tree.paths->len; path++) {
        const enum activity activity = activity_of(region_of(summary, path));
        if (activity == ACTIVITIES)
            continue;
        const struct tare_totals *totals = &path_at(summary, path)->totals;
        APPEND(gpu->paths[activity], struct work, region_of(summary, path)->name, path,
               place_of(caller_of(summary, path)), totals->calls, totals->time.exclusive, 0);
        gpu->seconds[activity] += totals->time.exclusive;
    }
    for (int i = 0; i < ACTIVITIES; i++)
        SORT_ROWS(gpu->paths[i], struct work, seconds);
}

// The copies of each direction.
static void list_transfers(struct gpu_report *gpu, const Summary *summary) {
    g_autoptr(GHashTable) index = new_row_index();
    TARE_FOR_EACH (const struct work, copy, gpu->paths[COPIES]) {
        struct work *transfer =
            obtain_row(gpu->transfers, index, &(struct work){.name = copy->name}, "%s", copy->name);
        transfer->calls += copy->calls;
        transfer->seconds += copy->seconds;
    }
    TARE_FOR_EACH (struct work, transfer, gpu->transfers) {
        const char *name = format("%s" TARE_BYTES_SUFFIX, transfer->name);
        TARE_FOR_EACH (const struct tare_value, value, summary->values)
            transfer->bytes += g_str_equal(value->name, name) && isfinite(value->sum) ? value->sum : 0;
        gpu->bytes += transfer->bytes;
    }
}

// Times are means over the GPUs. With a trace, the analysis of waits tells of the host's, and their cause.
static void find_trouble(Report *report) {
    const struct gpu_report *gpu = report->gpu;
    const double runtime = report->summary->runtime, count = gpu->devices->len, idle = gpu->idle / count,
                 copying = gpu->seconds[COPIES] / count, waiting = gpu->seconds[WAITS] / count;
    const struct work *copy = (const void *)gpu->paths[COPIES]->data,
                      *wait = (const void *)gpu->paths[WAITS]->data;
    if (idle > MUCH_IDLE * runtime)
        add_finding(report, place_of(&no_region), idle,
                    format("%s idle for %s of the run. Launch work ahead, or move more of it there.",
                           count > 1 ? "The GPUs are" : "The GPU is", format_percent(idle, runtime)));
    if (copying > MUCH_COPYING * runtime && gpu->seconds[COPIES] > gpu->seconds[KERNELS] / 2)
        add_finding(report, copy->caller, copying,
                    format("GPU copies of %s take %s, against %s of kernels, most under %s. Keep data on "
                           "the device, or overlap copies from pinned memory with kernels.",
                           format_bytes(gpu->bytes), format_seconds(gpu->seconds[COPIES]),
                           format_seconds(gpu->seconds[KERNELS]), shorten(copy->caller.function, 60)));
    if (!report->summary->source.anchor && waiting > MUCH_WAITING * runtime)
        add_finding(report, wait->caller, waiting,
                    format("The host waits %s for the GPU, most in %s under %s. Only faster kernels, or "
                           "other work meanwhile, can use that time.",
                           format_seconds(gpu->seconds[WAITS]), wait->name,
                           shorten(wait->caller.function, 60)));
}

void add_gpu(Report *report) {
    GArray *devices = add_table(report, NULL, sizeof(struct device), NULL);
    list_devices(devices, report->summary);
    if (!devices->len)
        return;
    struct gpu_report *gpu = report->gpu = NEW(struct gpu_report, .devices = devices);
    gpu->transfers = add_table(report, NULL, sizeof(struct work), NULL);
    for (int i = 0; i < ACTIVITIES; i++)
        gpu->paths[i] = add_table(report, NULL, sizeof(struct work), NULL);
    TARE_FOR_EACH (const struct device, device, devices)
        gpu->idle += device->idle;
    list_paths(gpu, report->summary);
    list_transfers(gpu, report->summary);
    find_trouble(report);
}

static json_t *describe_device(const struct device *device) {
    return JSON_OBJECT(MEMBER("rank", device->rank), MEMBER("device", device->number),
                       MEMBER("streams", device->streams), MEMBER("busy_s", device->busy),
                       MEMBER("idle_s", device->idle), MEMBER("estimated", device->is_estimate));
}

static json_t *describe_work(const Summary *summary, const struct work *work) {
    g_autofree char *callpath = work->path ? path_name(summary, work->path, " > ") : NULL;
    return JSON_ADD(work->path ? describe_place("caller", work->caller) : json_object(),
                    MEMBER("name", work->name), MEMBER("calls", work->calls),
                    MEMBER("seconds", work->seconds), MEMBER("callpath", callpath),
                    MEMBER("bytes", work->path ? NULL : tare_json_whole(work->bytes)));
}

json_t *describe_gpu(const Report *report) {
    const struct gpu_report *gpu = report->gpu;
#define WORK(key, rows) MEMBER(key, JSON_ROWS(struct work, work, rows, describe_work(report->summary, work)))
    return JSON_OBJECT(
        MEMBER("kernel_s", gpu->seconds[KERNELS]), MEMBER("copy_s", gpu->seconds[COPIES]),
        MEMBER("bytes", tare_json_whole(gpu->bytes)), MEMBER("idle_s", gpu->idle),
        MEMBER("host_wait_s", gpu->seconds[WAITS]),
        MEMBER("devices", JSON_ROWS(struct device, device, gpu->devices, describe_device(device))),
        WORK("kernels", gpu->paths[KERNELS]), WORK("copies", gpu->paths[COPIES]),
        WORK("waits", gpu->paths[WAITS]), WORK("transfers", gpu->transfers));
}

static void print_paths(const Report *report, enum activity activity, const char *text) {
    struct table *table = new_table("Time|Calls|*Name|<Caller|<Source");
    FOR_EACH_SHOWN (struct work, row, report->gpu->paths[activity], report->most_rows)
        add_cells(table, format_seconds(row->seconds), format_count(row->calls), row->name,
                  shorten(row->caller.function, 32), format_source(row->caller));
    print_table(table, format("%s: %s", text, format_seconds(report->gpu->seconds[activity])));
}

void print_gpu(const Report *report) {
    struct table *table = new_table("Rank|GPU|Streams|Busy|Idle|Share idle");
    FOR_EACH_SHOWN (struct device, row, report->gpu->devices, report->most_rows)
        add_cells(table, format("%u", row->rank), format("%u", row->number), format_count(row->streams),
                  format("%s%s", row->is_estimate ? "~" : "", format_seconds(row->busy)),
                  format_seconds(row->idle), format_percent(row->idle, report->summary->runtime));
    print_table(table, "GPUs");
    print_paths(report, KERNELS, "GPU kernels");
    table = new_table("Time|Calls|Bytes|Per second|<Kind");
    FOR_EACH_SHOWN (struct work, row, report->gpu->transfers, report->most_rows)
        add_cells(table, format_seconds(row->seconds), format_count(row->calls), format_bytes(row->bytes),
                  row->seconds > 0 ? format_bytes(row->bytes / row->seconds) : "", row->name);
    print_table(table, "GPU copies");
    print_paths(report, WAITS, "Host waiting for GPUs");
}
