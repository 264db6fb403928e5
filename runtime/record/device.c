// A device is in no list of threads. Instead it writes under the lock, which whoever freezes or moves the
// spool must take.
#include "record/device.h"
#include "record/calls.h"
#include "record/run.h"

#include <stdio.h>

// It starts with the process: compensation moves work back to its launch, but never moves a start.
struct tare_thread *tare_device_open(const char *name) {
    sigset_t signals;
    tare_lock(&signals);
    struct tare_thread *device = tare_run_is_open() ? tare_memory(sizeof *device) : NULL;
    if (device)
        tare_buffer_open(device, TARE_NONE);
    if (device && device->recording) {
        device->file->is_device = true;
        snprintf(device->file->name, sizeof device->file->name, "%s", name);
        device->last_time = tare_process->first.ticks;
        tare_buffer_extend(device);
        tare_put(device, TARE_CODE_START, &device->last_time, sizeof device->last_time);
    } else if (device) {
        tare_buffer_release(device);
        tare_unmap(device, sizeof *device);
        device = NULL;
    }
    tare_unlock(&signals);
    return device;
}

static void put_link(struct tare_thread *device, uint8_t kind, uint64_t id) {
    const struct tare_operation link = {.kind = kind, .scope = TARE_NONE, .peer = TARE_NONE, .id = id};
    if (id)
        tare_put_operation(device, 0, (uint64_t[]){TARE_PARTS_OF(link)});
}

static void put_value(struct tare_thread *device, const char *name, double value) {
    uint32_t payload[3] = {tare_define_region(name, strlen(name), "", 0, TARE_REGION_NAME)};
    memcpy(payload + 1, &value, sizeof value);
    if (payload[0] != TARE_NONE)
        tare_put(device, TARE_CODE_VALUE, payload, sizeof payload);
}

static void put_region(struct tare_thread *device, const struct tare_device_work *work) {
    const uint32_t region = work->call ? region_of(work->call) : TARE_NONE;
    if (region == TARE_NONE)
        return;
    for (uint32_t i = 0; i < work->caller_count; i++)
        tare_put(device, TARE_CODE_BRACKET, &work->callers[i], sizeof *work->callers);
    tare_put(device, TARE_CODE_ENTER_FAR, &region, sizeof region);
    if (work->value_name)
        put_value(device, work->value_name, work->value);
    tare_put_time(device, work->end);
    tare_put(device, TARE_CODE_LEAVE, NULL, 0);
    for (uint32_t i = 0; i < work->caller_count; i++)
        tare_put(device, TARE_CODE_UNBRACKET, NULL, 0);
}

void tare_device_put(struct tare_thread *device, const struct tare_device_work *work) {
    sigset_t signals;
    tare_lock(&signals);
    if (device->cursor >= device->limit)
        tare_buffer_extend(device);
    if (work->call && work->start < device->last_time)
        tare_count_incident(TARE_DEVICE_OVERLAPS, 1);
    tare_put_time(device, work->start);
    put_link(device, TARE_AWAIT, work->awaits);
    put_region(device, work);
    tare_put_time(device, work->end);
    for (uint32_t i = 0; i < work->signal_count; i++)
        put_link(device, TARE_SIGNAL, work->signals);
    tare_unlock(&signals);
}

void tare_device_close(struct tare_thread *device) {
    sigset_t signals;
    tare_lock(&signals);
    tare_buffer_extend(device);
    tare_put(device, TARE_CODE_STOP, NULL, 0);
    tare_store_what_waits(device);
    tare_unlock(&signals);
}

void tare_device_lose(uint64_t count) {
    tare_count_incident(TARE_LOST_DEVICE_WORK, count);
}
