// Gathers each location's events in batches. Encoding them in libotf2 is half of a long finish, so that gets
// a thread that does nothing else, and the caller writes to the files what comes back. A short location is
// not encoded before it ends: libotf2 needs a chunk for each open one, and searches them in a list.
#include "trace/otf2/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

// The batches that are away last the encoder for longer than it takes to write one output.
enum { BATCH_SIZE = 1 << 17, MOST_AWAY = 24, SMALLEST_OUTPUT = 1 << 20, PREFETCH_DISTANCE = 1024 };

static_assert(TARE_EVENT_ENTER == 0 && TARE_EVENT_LEAVE == 1, "the kind of a step is one bit");

// It goes to the encoder full of items, and may come back with bytes that libotf2 wanted written.
struct batch {
    struct tare_location_writer *location;
    size_t size, capacity;
    char *output;
    size_t output_size;
    off_t offset;
    int file;
    uint64_t items[];
};

// Steps follow it or, if there are none, one event and its counters.
struct item {
    uint64_t step_count, time;
};

// Small, since a cache line takes long from one core to another.
struct packed_step {
    uint32_t offset; // from the item's time
    uint32_t region_and_leaves;
};

struct tare_relay {
    GThread *thread; // NULL if there is no second core
    GAsyncQueue *sent, *returned;
    unsigned away;
};

static _Thread_local struct batch *encoding;

// Stands for fwrite where libotf2 is linked statically; it has no hook for its output. The bytes get their
// place in the file and a descriptor of their own, so nothing depends on what the library does next.
size_t __wrap_fwrite(const void *data, size_t size, size_t count, FILE *file);
size_t __wrap_fwrite(const void *data, size_t size, size_t count, FILE *file) {
    struct batch *batch = encoding;
    if (batch && !batch->output && size * count >= SMALLEST_OUTPUT && (batch->offset = ftello(file)) >= 0 &&
        (batch->file = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0)) >= 0) {
        batch->output = g_memdup2(data, batch->output_size = size * count);
        return fseeko(file, (off_t)(size * count), SEEK_CUR) == 0 ? count : 0;
    }
    flockfile(file);
    count = fwrite_unlocked(data, size, count, file);
    funlockfile(file);
    return count;
}

static size_t counters_size(const struct tare_location_writer *location) {
    return location->counter_count * sizeof(uint64_t);
}

static void encode_steps(struct tare_location_writer *location, struct item item,
                         const struct packed_step *steps) {
    OTF2_EvtWriter *events = location->events;
    for (const struct packed_step *step = steps; step < steps + item.step_count; step++) {
        __builtin_prefetch((const char *)step + PREFETCH_DISTANCE);
        if (step->region_and_leaves & 1)
            OTF2_EvtWriter_Leave(events, NULL, item.time + step->offset, step->region_and_leaves >> 1);
        else
            OTF2_EvtWriter_Enter(events, NULL, item.time + step->offset, step->region_and_leaves >> 1);
    }
    location->time = item.time + steps[item.step_count - 1].offset;
}

static void encode(struct batch *batch) {
    tare_open_events(batch->location);
    for (char *next = (char *)batch->items, *end = next + batch->size; next < end;) {
        struct item *item = (struct item *)next;
        next += sizeof *item;
        if (item->step_count) {
            encode_steps(batch->location, *item, (struct packed_step *)next);
            next += item->step_count * sizeof(struct packed_step);
        } else {
            struct tare_event *event = (struct tare_event *)next;
            event->counters = (uint64_t *)(event + 1);
            tare_encode(batch->location, event);
            next += sizeof *event + counters_size(batch->location);
        }
    }
}

// The relay itself is the sign to stop.
static void *run_encoder(void *context) {
    struct tare_relay *relay = context;
    while ((encoding = g_async_queue_pop(relay->sent)) != context) {
        encode(encoding);
        g_async_queue_push(relay->returned, encoding);
    }
    return NULL;
}

static struct batch *take_back(struct tare_relay *relay) {
    struct batch *batch = g_async_queue_pop(relay->returned);
    relay->away--;
    ssize_t count = 0;
    for (size_t done = 0; batch->output && done < batch->output_size && count >= 0; done += (size_t)count)
        count = TEMP_FAILURE_RETRY(pwrite(batch->file, batch->output + done, batch->output_size - done,
                                          batch->offset + (off_t)done));
    if (batch->output && (count < 0) | (close(batch->file) != 0))
        tare_otf2_note_problem(g_strerror(errno));
    g_free(batch->output);
    return batch;
}

// Returns a batch that is free again, or NULL. Around a part, the other cores have ranks of their own.
static struct batch *hand_over(struct tare_writer *writer, struct batch *batch) {
    struct tare_relay *relay = writer->relay;
    if (!relay) {
        relay = writer->relay = g_new(struct tare_relay, 1);
        *relay = (struct tare_relay){.sent = g_async_queue_new(), .returned = g_async_queue_new()};
        if (!writer->is_part && g_get_num_processors() > 1)
            relay->thread = g_thread_try_new("encoder", run_encoder, relay, NULL);
    }
    if (!relay->thread) {
        encode(batch);
        return batch;
    }
    g_async_queue_push(relay->sent, batch);
    return ++relay->away == MOST_AWAY ? take_back(relay) : NULL;
}

// A location's first batch grows to the full size.
static void make_room(struct tare_location_writer *location) {
    struct batch *batch = location->batch;
    const bool is_full = batch && batch->capacity == BATCH_SIZE;
    const size_t size = batch && !is_full ? batch->size : 0,
                 capacity = batch ? MIN(4 * batch->capacity, BATCH_SIZE) : 2048;
    location->batch =
        g_realloc(is_full ? hand_over(location->writer, batch) : batch, sizeof *batch + capacity);
    *location->batch = (struct batch){.location = location, .size = size, .capacity = capacity};
}

// Returns the room for what follows the item.
static inline void *add_item(struct tare_location_writer *location, struct item item, size_t size) {
    if (!location->batch || location->batch->size + sizeof item + size > location->batch->capacity)
        make_room(location);
    struct item *place = (struct item *)((char *)location->batch->items + location->batch->size);
    location->batch->size += sizeof item + size;
    *place = item;
    return place + 1;
}

void tare_location_write(struct tare_location_writer *location, const struct tare_event *event) {
    struct tare_event *copy = add_item(location, (struct item){0}, sizeof *copy + counters_size(location));
    *copy = *event;
    if (location->counter_count)
        memcpy(copy + 1, event->counters, counters_size(location));
}

void tare_location_write_steps(struct tare_location_writer *location, const struct tare_step *steps,
                               uint32_t count) {
    const uint64_t time = steps->time;
    if (steps[count - 1].time - time > UINT32_MAX) {
        tare_location_write_steps(location, steps, count / 2);
        tare_location_write_steps(location, steps + count / 2, count - count / 2);
        return;
    }
    struct packed_step *packed = add_item(location, (struct item){count, time}, count * sizeof *packed);
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch((char *)&packed[i] + PREFETCH_DISTANCE, true);
        packed[i] =
            (struct packed_step){(uint32_t)(steps[i].time - time), steps[i].region << 1 | steps[i].kind};
    }
}

void tare_relay_flush(struct tare_location_writer *location) {
    while (location->writer->relay && location->writer->relay->away)
        g_free(take_back(location->writer->relay));
    if (location->batch) // not worth waking the thread for
        encode(location->batch);
    g_clear_pointer(&location->batch, g_free);
}

void tare_relay_free(struct tare_relay *relay) {
    g_async_queue_push(relay->sent, relay);
    if (relay->thread)
        g_thread_join(relay->thread);
    g_async_queue_unref(relay->sent);
    g_async_queue_unref(relay->returned);
    g_free(relay);
}
