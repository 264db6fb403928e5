// Traces CUDA through CUPTI. api.c records the calls on the host, and activities.c translates what CUPTI
// later says about the devices. launches.c links the two, and queues.c sorts the work into its streams.
#pragma once

#include "record/adapter.h"

#include <cupti.h>

struct callers {
    uint32_t count, regions[TARE_MAX_PATH];
};

// A kernel or a copy that has run.
struct activity {
    uint32_t device, stream, correlation;
    const char *name;       // stays for good, as CUPTI's kernel names do
    const char *value_name; // NULL for a kernel
    uint64_t start, end, bytes, launched, awaits, signals;
    uint32_t signal_count;
    struct callers callers;
};

// A launch is known by CUPTI's correlation id. These are the ids of its two signals.
static inline uint64_t launch_signal(uint32_t correlation) {
    return (uint64_t)0xc0da1 << 32 | correlation;
}

static inline uint64_t end_signal(uint32_t correlation) {
    return (uint64_t)0xc0da2 << 32 | correlation;
}

void note_launch(uint32_t correlation, const struct callers *callers);
// For a driver call that the runtime makes for a launch.
void note_inner_launch(uint32_t correlation, uint32_t outer);
// False if the end will not be signalled: it is recorded already, or many have waited for it.
bool ask_for_end(uint32_t correlation);
// Fills in what the launch knows. Only the first activity of a launch gets its links.
void link_to_launch(struct activity *activity);
void close_launches(void);

CUptiResult start_activities(void);
// From the first call on, this process writes its activities as they come, and at its exit what is left.
void keep_writing(void);

// These need one caller at a time.
void queue_activity(const struct activity *activity);
void write_activities_before(uint64_t time);
void close_queues(void);
