#include "trace/otf2/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

// All the parcels together last the encoder for longer than it takes to write one output.
enum { PARCEL_SIZE = 1 << 17, PARCEL_COUNT = 24, SMALLEST_OUTPUT = 1 << 20, PREFETCH_DISTANCE = 1024 };

static_assert(TARE_EVENT_ENTER == 0 && TARE_EVENT_LEAVE == 1, "the kind of a step is one bit");

// Bytes that libotf2 wanted written.
struct output {
    int file;
    off_t offset;
    GByteArray *bytes;
};

// It goes to the encoder full of items, and comes back empty.
struct parcel {
    size_t size;
    char *problem;
    struct output output; // its file is -1 if there is none
    uint64_t items[PARCEL_SIZE / sizeof(uint64_t)];
};

// Steps follow it or, if there are none, one event and its counters.
struct item {
    struct tare_location_writer *location;
    uint64_t step_count, time;
};

// Small, since a cache line takes long from one core to another.
struct packed_step {
    uint32_t offset; // from the item's time
    uint32_t region_and_leaves;
};

struct tare_relay {
    struct tare_writer *writer;
    GThread *thread;
    GAsyncQueue *sent, *returned, *spare_bytes;
    GQueue spare_parcels;
    struct parcel *filling;
    unsigned away;
};

static _Thread_local struct {
    struct tare_relay *relay;
    struct parcel *parcel;
} encoding;

// Stands for fwrite where libotf2 is linked statically; it has no hook for its output. The bytes get their
// place in the file and a descriptor of their own, so nothing depends on what the library does next.
size_t __wrap_fwrite(const void *data, size_t size, size_t count, FILE *file);
size_t __wrap_fwrite(const void *data, size_t size, size_t count, FILE *file) {
    struct output *output = encoding.parcel ? &encoding.parcel->output : NULL;
    if (output && output->file < 0 && size * count >= SMALLEST_OUTPUT &&
        (output->offset = ftello(file)) >= 0 &&
        (output->file = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0)) >= 0) {
        output->bytes = g_async_queue_try_pop(encoding.relay->spare_bytes) ?: g_byte_array_new();
        g_byte_array_append(output->bytes, data, (guint)(size * count));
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

static void encode_steps(struct item item, const struct packed_step *steps) {
    OTF2_EvtWriter *events = item.location->events;
    for (const struct packed_step *step = steps; step < steps + item.step_count; step++) {
        __builtin_prefetch((const char *)step + PREFETCH_DISTANCE);
        tare_write_step(events, item.time + step->offset, step->region_and_leaves >> 1,
                        step->region_and_leaves & 1);
    }
    item.location->time = item.time + steps[item.step_count - 1].offset;
}

static void encode(struct parcel *parcel) {
    for (char *next = (char *)parcel->items, *end = next + parcel->size; next < end;) {
        struct item *item = (struct item *)next;
        next += sizeof *item;
        if (item->step_count) {
            encode_steps(*item, (struct packed_step *)next);
            next += item->step_count * sizeof(struct packed_step);
        } else {
            struct tare_event event = *(struct tare_event *)next;
            event.counters = (uint64_t *)(next + sizeof event);
            tare_location_write(item->location, &event);
            next += sizeof event + counters_size(item->location);
        }
    }
}

// The relay itself is the sign to stop.
static void *run_encoder(void *context) {
    struct tare_relay *relay = encoding.relay = context;
    while ((encoding.parcel = g_async_queue_pop(relay->sent)) != context) {
        encode(encoding.parcel);
        encoding.parcel->problem = g_strdup(tare_otf2_problem());
        g_async_queue_push(relay->returned, encoding.parcel);
    }
    return NULL;
}

static void write_output(struct tare_relay *relay, const struct output *output) {
    const GByteArray *bytes = output->bytes;
    ssize_t count = 0;
    for (size_t done = 0; done < bytes->len && count >= 0; done += (size_t)count)
        count = TEMP_FAILURE_RETRY(
            pwrite(output->file, bytes->data + done, bytes->len - done, output->offset + (off_t)done));
    if ((count < 0) | (close(output->file) != 0))
        tare_writer_fail(relay->writer, g_strerror(errno));
    g_async_queue_push(relay->spare_bytes, g_byte_array_set_size(output->bytes, 0));
}

static void take_back(struct tare_relay *relay) {
    struct parcel *parcel = g_async_queue_pop(relay->returned);
    relay->away--;
    if (parcel->output.file >= 0)
        write_output(relay, &parcel->output);
    tare_writer_fail(relay->writer, parcel->problem);
    g_free(parcel->problem);
    g_queue_push_head(&relay->spare_parcels, parcel);
}

static void send_parcel(struct tare_relay *relay) {
    g_async_queue_push(relay->sent, g_steal_pointer(&relay->filling));
    if (++relay->away == PARCEL_COUNT)
        take_back(relay);
}

// Returns the room for what follows the item.
static void *add_item(struct tare_relay *relay, struct item item, size_t size) {
    if (relay->filling && relay->filling->size + sizeof item + size > PARCEL_SIZE)
        send_parcel(relay);
    if (!relay->filling) {
        relay->filling = g_queue_pop_head(&relay->spare_parcels) ?: g_new(struct parcel, 1);
        relay->filling->size = 0;
        relay->filling->output.file = -1;
    }
    struct item *place = (struct item *)((char *)relay->filling->items + relay->filling->size);
    relay->filling->size += sizeof item + size;
    *place = item;
    return place + 1;
}

void tare_relay_event(struct tare_relay *relay, struct tare_location_writer *location,
                      const struct tare_event *event) {
    if (!relay) {
        tare_location_write(location, event);
        return;
    }
    struct tare_event *copy =
        add_item(relay, (struct item){.location = location}, sizeof *copy + counters_size(location));
    *copy = *event;
    if (location->counter_count)
        memcpy(copy + 1, event->counters, counters_size(location));
}

void tare_relay_steps(struct tare_relay *relay, struct tare_location_writer *location,
                      const struct tare_step *steps, uint32_t count) {
    const uint64_t time = steps->time;
    if (!relay || steps[count - 1].time - time > UINT32_MAX) {
        tare_relay_drain(relay);
        tare_location_write_steps(location, steps, count);
        return;
    }
    struct packed_step *packed =
        add_item(relay, (struct item){location, count, time}, count * sizeof *packed);
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch((char *)&packed[i] + PREFETCH_DISTANCE, true);
        packed[i] =
            (struct packed_step){(uint32_t)(steps[i].time - time), steps[i].region << 1 | steps[i].kind};
    }
}

// The last parcel is not worth waking the thread for.
void tare_relay_drain(struct tare_relay *relay) {
    while (relay && relay->away)
        take_back(relay);
    if (relay && relay->filling) {
        encode(relay->filling);
        g_queue_push_head(&relay->spare_parcels, g_steal_pointer(&relay->filling));
    }
}

struct tare_relay *tare_relay_new(struct tare_writer *writer) {
    if (g_get_num_processors() < 2)
        return NULL;
    struct tare_relay *relay = g_new0(struct tare_relay, 1);
    relay->writer = writer;
    relay->sent = g_async_queue_new();
    relay->returned = g_async_queue_new();
    relay->spare_bytes = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref);
    relay->thread = g_thread_try_new("encoder", run_encoder, relay, NULL);
    if (!relay->thread)
        g_clear_pointer(&relay, tare_relay_free);
    return relay;
}

void tare_relay_free(struct tare_relay *relay) {
    if (!relay)
        return;
    g_async_queue_push(relay->sent, relay);
    if (relay->thread)
        g_thread_join(relay->thread);
    g_queue_clear_full(&relay->spare_parcels, g_free);
    g_async_queue_unref(relay->sent);
    g_async_queue_unref(relay->returned);
    g_async_queue_unref(relay->spare_bytes);
    g_free(relay);
}
