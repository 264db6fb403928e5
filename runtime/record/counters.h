// Performance counters. PAPI is loaded only if the user asks for some, and into a namespace of its own, so
// that the program can use its own PAPI and its own malloc at the same time.
#pragma once

#include "spool/format.h"

// What the library tare-papi.so exports under the name `tare_papi`.
struct tare_counter_source {
    // Starts these events on the calling thread. Returns a handle, or -1 with `problem` set.
    int (*open)(const char *const *names, uint32_t count, char *problem, size_t problem_size);
    int (*read)(int handle, long long *values); // 0 on success
    void (*close)(int handle);
};

extern uint32_t tare_counter_count; // 0 for a time-only run
extern const char *tare_counter_names[TARE_MAX_COUNTERS];
extern const struct tare_counter_source *tare_counter_source;

// Loads PAPI and tries the events. Any failure gives one message and a time-only run.
void tare_counters_load(const char *list);

// For the calling thread; -1 on failure. Needs the lock.
int tare_counters_open(void);
