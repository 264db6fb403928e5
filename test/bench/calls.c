// Calls a function many times and prints the nanoseconds for each call, by the program's own clock.
// Usage: calls WHAT CALLS [STEPS], where WHAT is `call`, `clock` (two bare reads) or `papi` (one bare read).
// The function does STEPS steps of arithmetic on the result of the call before; with `apart`, on another
// value.
#include "cycles.h"

#include <papi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) uint64_t tiny(uint64_t value) {
    __asm__ volatile("" : "+r"(value));
    return value + 1;
}

__attribute__((noinline)) uint64_t work(uint64_t value, long steps) {
    for (long i = 0; i < steps; i++)
        value = (value ^ value >> 7) * 0x9e3779b97f4a7c15u;
    return value;
}

UNSEEN int main(int count, char **arguments) {
    const long calls = atol(arguments[2]), steps = count > 3 ? atol(arguments[3]) : 0;
    const int papi = strcmp(arguments[1], "papi") == 0, clock = strcmp(arguments[1], "clock") == 0;
    const int apart = strcmp(arguments[1], "apart") == 0;
    int events = PAPI_NULL;
    if (papi && (PAPI_library_init(PAPI_VER_CURRENT) < 0 || PAPI_create_eventset(&events) ||
                 PAPI_add_named_event(events, "perf::TASK-CLOCK") || PAPI_start(events)))
        return EXIT_FAILURE;
    uint64_t value = tiny(1);
    long long counted;
    const double start = now();
    for (long i = 0; papi && i < calls; i++)
        PAPI_read(events, &counted);
    for (long i = 0; clock && i < calls; i++)
        value += cycles() + cycles();
    for (long i = 0; steps && i < calls; i++)
        value = apart ? value + work((uint64_t)i, steps) : work(value, steps);
    for (long i = 0; !papi && !clock && !steps && i < calls; i++)
        value = tiny(value);
    printf("%.3f\n", (now() - start) / (double)calls);
    return value == 0;
}
