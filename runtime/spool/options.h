// The run's options. The runtime reads them from the environment; `tare run` makes flags and help of them.
#pragma once

// Variable without TARE_, flag, argument, help.
#define TARE_OPTIONS(X)                                                                                      \
    X(OUTPUT, "output", "DIR", "the run directory (default: a new tare-PROGRAM-TIME here)")                  \
    X(MODE, "mode", "MODE", "auto (default), full, profile or off")                                          \
    X(TIMESTAMPS, "timestamps", "KIND", "compensated (default) or raw")                                      \
    X(COUNTERS, "counters", "NAMES", "PAPI events, separated by commas")                                     \
    X(MEMORY, "memory", "0|1", "1 records allocations, for the heap's peak and for leaks")                   \
    X(FILTER, "filter", "FILE", "a Score-P or TAU filter file")                                              \
    X(PARAMS, "params", "LIST", "the run's parameters, such as n=400,steps=10")                              \
    X(NOTE, "note", "TEXT", "a remark that `tare runs` shows")                                               \
    X(SPOOL, "spool", "DIR", "keep the spool here while the program runs, such as on a local disk")          \
    X(CLOCK, "clock", "KIND", "cycles (default, where they can be trusted) or system")                       \
    X(TRACE_LIMIT, "trace-limit", "SIZE", "go on as a profile past this size for each process (default: 4G)")

enum tare_option {
#define X(name, flag, argument, help) TARE_OPTION_##name,
    TARE_OPTIONS(X)
#undef X
        TARE_OPTION_COUNT
};

// `tare run` sets this to the number of the process that it becomes.
#define TARE_STARTED_VARIABLE "TARE_STARTED_PID"

#define TARE_MODE_NAMES "auto", "full", "profile", "off"
#define TARE_TIMESTAMP_NAMES "compensated", "raw"
