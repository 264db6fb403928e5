// CUPTI promises no order among its records, and a location needs one. So activities wait here for a while.
// One that still comes too late for its stream, or overlaps in it, goes to a spare location of the device.
#include "adapters/cuda/cuda_adapter.h"
#include "spool/gpu.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_WAITING = 1 << 15, MOST_STREAMS = 256, MOST_QUEUES = 1024, REMEMBERED_NAMES = 1021 };

char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

static struct activity waiting[MOST_WAITING];
static size_t waiting_count;
static struct activity *signaller; // the last one that has signals, until the next sort

static struct queue {
    uint32_t device, stream; // TARE_NONE for a spare one
    uint64_t end, shifted_end;
    struct tare_thread *location;
} queues[MOST_QUEUES];
static size_t queue_count;

static struct queue *open_queue(uint32_t device, uint32_t stream) {
    char name[32];
    snprintf(name, sizeof name,
             stream == TARE_NONE ? TARE_STREAM_PREFIX "%u:more]" : TARE_STREAM_PREFIX "%u:%u]", device,
             stream);
    queues[queue_count] = (struct queue){device, stream, .location = tare_device_open(name)};
    return &queues[queue_count++];
}

// A new stream has a new number, even if it replaces another. So not all can have a location of their own.
static struct queue *queue_for(const struct activity *activity) {
    struct queue *own = NULL, *spare = NULL;
    for (struct queue *queue = queues; queue < queues + queue_count; queue++) {
        if (queue->device != activity->device)
            continue;
        if (queue->stream == activity->stream && (own = queue)->end <= activity->start)
            return own;
        if (queue->stream == TARE_NONE && (!spare || spare->end > activity->start))
            spare = queue;
    }
    if (!own && queue_count < MOST_STREAMS)
        return open_queue(activity->device, activity->stream);
    if (queue_count < MOST_QUEUES && (!spare || spare->end > activity->start))
        return open_queue(activity->device, TARE_NONE);
    return spare ? spare : own;
}

static struct tare_call *region_of(const struct activity *activity) {
    static struct known_name {
        const char *name;
        char *readable;
        struct tare_call region;
    } names[REMEMBERED_NAMES];
    struct known_name *known = &names[(uintptr_t)activity->name % REMEMBERED_NAMES];
    if (known->name == activity->name)
        return &known->region;
    free(known->readable);
    known->name = activity->name;
    // The demangler would take a plain name such as "f" for a type.
    known->readable = known->name[0] == '_' ? __cxa_demangle(known->name, NULL, NULL, NULL) : NULL;
    known->region =
        activity->value_name
            ? (struct tare_call)TARE_CALL_OF_CLASS(known->name, TARE_COPY_FILE, CUDA, DATA_TRANSFER,
                                                   TARE_CLASS_COPY)
            : (struct tare_call)TARE_CALL_OF_CLASS(known->readable ?: known->name, TARE_KERNEL_FILE, CUDA,
                                                   FUNCTION, TARE_CLASS_KERNEL);
    return &known->region;
}

static uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void write_activity(const struct activity *activity) {
    struct queue *queue = queue_for(activity);
    if (!queue || !queue->location) {
        tare_device_lose(1);
        return;
    }
    // The fit of the clocks is not perfect, so work may seem to start before its launch. It keeps its length.
    const uint64_t start = later(later(activity->start, activity->launched),
                                 activity->start >= queue->end ? queue->shifted_end : 0),
                   end = start + (activity->end - activity->start);
    queue->end = later(queue->end, activity->end);
    queue->shifted_end = later(queue->shifted_end, end);
    tare_device_put(queue->location,
                    &(struct tare_device_work){region_of(activity), start, end, activity->callers.regions,
                                               activity->callers.count, activity->awaits, activity->signals,
                                               activity->signal_count, activity->value_name,
                                               (double)activity->bytes});
}

static int by_falling_start(const void *a, const void *b) {
    const struct activity *left = a, *right = b;
    return (left->start < right->start) - (left->start > right->start);
}

static void write_earliest(uint64_t before, size_t kept) {
    signaller = NULL;
    qsort(waiting, waiting_count, sizeof *waiting, by_falling_start);
    while (waiting_count > kept && waiting[waiting_count - 1].start < before)
        write_activity(&waiting[--waiting_count]);
}

void write_activities_before(uint64_t time) {
    write_earliest(time, 0);
}

void queue_activity(const struct activity *activity) {
    if (waiting_count == MOST_WAITING)
        write_earliest(UINT64_MAX, MOST_WAITING / 2);
    struct activity *added = &waiting[waiting_count++];
    *added = *activity;
    // The activities of a graph come together, and a wait for it ends with the last.
    if (signaller && signaller->correlation == added->correlation && signaller->end < added->end) {
        added->signal_count += signaller->signal_count;
        signaller->signal_count = 0;
    }
    signaller = added->signal_count ? added : signaller;
}

void close_queues(void) {
    write_activities_before(UINT64_MAX);
    for (size_t i = 0; i < queue_count; i++)
        if (queues[i].location)
            tare_device_close(queues[i].location);
}
