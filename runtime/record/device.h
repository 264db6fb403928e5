// A queue of a device, such as a CUDA stream, as one more location of the process. Its events become known
// after the fact, and any thread may write them.
#pragma once

#include <stdint.h>

struct tare_call;

// One piece of work. Times are those of tare_call_time().
struct tare_device_work {
    struct tare_call *call; // NULL if there are only signals
    uint64_t start, end;
    const uint32_t *callers; // as from tare_open_regions; at most TARE_MAX_PATH
    uint32_t caller_count;
    uint64_t awaits;  // the id of an AWAIT before it; 0 for none
    uint64_t signals; // the id of the SIGNALs after it
    uint32_t signal_count;
    const char *value_name; // may be NULL
    double value;
};

#pragma GCC visibility push(default)

// NULL if it cannot be recorded. It is never freed.
struct tare_thread *tare_device_open(const char *name);
// Work that starts before the previous one has ended loses that part.
void tare_device_put(struct tare_thread *device, const struct tare_device_work *work);
void tare_device_close(struct tare_thread *device);
// Counts work that the device did but that is not recorded.
void tare_device_lose(uint64_t count);

#pragma GCC visibility pop
