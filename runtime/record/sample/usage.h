// What the kernel has counted for a thread. All but the last two may run in the handler of Tare's signal.
#pragma once

#include "spool/format.h"

// Times are nanoseconds.
struct tare_usage {
    uint64_t ticks; // on Tare's clock
    uint64_t wall, cpu, system;
    uint64_t user_by_ticks, system_by_ticks; // what the kernel's ticks have found it doing
    uint64_t sleeps, faults;
};

// Of the calling thread. The times by ticks cost two more system calls.
void tare_read_usage(struct tare_usage *usage, bool with_ticks);
// Adds what lies between two readings to the thread's totals, and returns the time in which it may have
// slept.
uint64_t tare_add_usage(struct tare_thread_file *file, const struct tare_usage *from,
                        const struct tare_usage *to);

// The time that any thread of the process has run, and has waited for a core. Both are 0 if they are not
// known.
struct tare_schedule {
    uint64_t cpu, waited;
};
struct tare_schedule tare_read_schedule(uint32_t tid);
// Brings a thread's totals up to date from there.
void tare_complete_usage(struct tare_thread_file *file, struct tare_schedule at_start);
