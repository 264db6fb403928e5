// The clock: the CPU's cycle counter where it can be trusted, else CLOCK_MONOTONIC_RAW. A tick is 1 ns or
// less.
#pragma once

#include "spool/format.h"

extern bool tare_has_cycle_clock;
// Roughly; the finish works it out exactly from pairs. The runtime computes in integers, since the flags and
// traps of floating point are the program's.
extern uint64_t tare_ticks_per_second;

void tare_clock_choose(void);
uint64_t tare_nanoseconds(void);
struct tare_clock_pair tare_clock_pair(void);
// Needs some tens of microseconds to have passed since `first`.
void tare_clock_estimate_rate(struct tare_clock_pair first);

#if defined(__x86_64__)
static inline uint64_t tare_cycles(void) {
    return __builtin_ia32_rdtsc();
}

static inline void tare_finish_instructions(void) {
    __builtin_ia32_lfence();
}
#elif defined(__aarch64__)
extern unsigned tare_cycle_shift; // the counter may run at only 25 MHz
static inline uint64_t tare_cycles(void) {
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count << tare_cycle_shift;
}

static inline void tare_finish_instructions(void) {
    __asm__ volatile("isb");
}
#else
#error "Tare runs on x86-64 and AArch64"
#endif

static inline uint64_t tare_now(void) {
    return tare_has_cycle_clock ? tare_cycles() : tare_nanoseconds();
}

// For up to half an hour.
static inline uint64_t tare_ticks(uint64_t nanoseconds) {
    return nanoseconds * (tare_ticks_per_second / 1000) / 1000000;
}
