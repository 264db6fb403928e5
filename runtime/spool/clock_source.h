// Where the kernel lists the clocks that it trusts, and its name for the cycle counter.
#pragma once

#define TARE_CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#ifdef __x86_64__
#define TARE_CYCLE_SOURCE "tsc"
#else
#define TARE_CYCLE_SOURCE "arch_sys_counter"
#endif
