#include "record/clock.h"
#include "record/system.h"
#include "spool/clock_source.h"

#include <string.h>
#include <time.h>

bool tare_has_cycle_clock;
uint64_t tare_ticks_per_second = 1000000000;

#ifndef __x86_64__
unsigned tare_cycle_shift;
#endif

// The kernel has checked that the counter is steady and agrees between CPUs, and withdraws it if it finds out
// otherwise. Asking the CPU would tell less, and takes long in a virtual machine.
void tare_clock_choose(void) {
    char sources[256] = " ";
    tare_read_start(TARE_CLOCK_SOURCES, sources + 1, sizeof sources - 2);
    tare_has_cycle_clock = strstr(sources, " " TARE_CYCLE_SOURCE " ") != NULL;
#ifdef __aarch64__
    uint64_t frequency;
    __asm__("mrs %0, cntfrq_el0" : "=r"(frequency));
    while (frequency && frequency << tare_cycle_shift < 1000000000)
        tare_cycle_shift++;
#endif
}

uint64_t tare_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// The tightest of a few tries, in case one was interrupted.
struct tare_clock_pair tare_clock_pair(void) {
    struct tare_clock_pair best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        const uint64_t before = tare_now(), nanoseconds = tare_nanoseconds(), width = tare_now() - before;
        if (width < tightest) {
            tightest = width;
            best = (struct tare_clock_pair){tare_has_cycle_clock ? before + width / 2 : nanoseconds,
                                            nanoseconds};
        }
    }
    return best;
}

void tare_clock_estimate_rate(struct tare_clock_pair first) {
    const struct tare_clock_pair now = tare_clock_pair();
    if (now.nanoseconds > first.nanoseconds && now.ticks > first.ticks)
        tare_ticks_per_second = (uint64_t)((__uint128_t)1000000000 * (now.ticks - first.ticks) /
                                           (now.nanoseconds - first.nanoseconds));
}
