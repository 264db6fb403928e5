#include "record/sample/usage.h"
#include "record/clock.h"
#include "record/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

// The calling thread's clocks, as <linux/posix-timers.h> numbers them. The C library has names for neither.
enum { USER_AND_SYSTEM_TICKS = -4, USER_TICKS = -3 };

static uint64_t read_clock(clockid_t clock) {
    struct timespec now = {0};
    tare_system_call(SYS_clock_gettime, clock, (long)&now, 0, 0);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void tare_read_usage(struct tare_usage *usage, bool with_ticks) {
    struct rusage counts;
    counts.ru_nvcsw = counts.ru_minflt = counts.ru_majflt = counts.ru_stime.tv_sec = counts.ru_stime.tv_usec =
        0;
    usage->cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
    usage->wall = read_clock(CLOCK_MONOTONIC_RAW);
    usage->ticks = tare_has_cycle_clock ? tare_cycles() : usage->wall;
    tare_system_call(SYS_getrusage, RUSAGE_THREAD, (long)&counts, 0, 0);
    usage->system = (uint64_t)counts.ru_stime.tv_sec * 1000000000 + (uint64_t)counts.ru_stime.tv_usec * 1000;
    usage->sleeps = (uint64_t)counts.ru_nvcsw;
    usage->faults = (uint64_t)(counts.ru_minflt + counts.ru_majflt);
    if (with_ticks) {
        usage->user_by_ticks = read_clock(USER_TICKS);
        usage->system_by_ticks = read_clock(USER_AND_SYSTEM_TICKS) - usage->user_by_ticks;
    }
}

uint64_t tare_add_usage(struct tare_thread_file *file, const struct tare_usage *from,
                        const struct tare_usage *to) {
    const uint64_t wall = to->wall - from->wall, cpu = to->cpu - from->cpu,
                   away = wall > cpu ? wall - cpu : 0;
    file->cpu_nanoseconds += cpu;
    file->system_nanoseconds += to->system - from->system;
    if (to->sleeps != from->sleeps)
        return away;
    file->preempted_nanoseconds += away;
    return 0;
}

struct tare_schedule tare_read_schedule(uint32_t tid) {
    char path[64], text[64] = "", *rest;
    snprintf(path, sizeof path, "/proc/self/task/%u/schedstat", tid);
    tare_read_start(path, text, sizeof text - 1);
    const uint64_t cpu = strtoull(text, &rest, 10);
    return (struct tare_schedule){cpu, strtoull(rest, NULL, 10)};
}

// The readings alone miss a wait for a core that comes between the same two of them as a sleep.
void tare_complete_usage(struct tare_thread_file *file, struct tare_schedule at_start) {
    const struct tare_schedule now = tare_read_schedule(file->tid);
    if (now.cpu > at_start.cpu + file->cpu_nanoseconds)
        file->cpu_nanoseconds = now.cpu - at_start.cpu;
    if (now.waited > at_start.waited + file->preempted_nanoseconds)
        file->preempted_nanoseconds = now.waited - at_start.waited;
}
