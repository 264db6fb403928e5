// The benchmarks' own clocks.
#include <stdint.h>
#include <time.h>

#define UNSEEN __attribute__((no_instrument_function))

UNSEEN static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

UNSEEN static inline uint64_t cycles(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}
