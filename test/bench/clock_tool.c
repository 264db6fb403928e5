// An OpenMP tool that takes the callbacks that Tare takes, and only reads the clock in them.
#include "cycles.h"

#include <omp-tools.h>

static void read_clock(void) {
    __asm__ volatile("" : : "r"(cycles()));
}

static int initialize(ompt_function_lookup_t look_up, int device, ompt_data_t *data) {
    static const ompt_callbacks_t events[] = {ompt_callback_parallel_begin, ompt_callback_parallel_end,
                                              ompt_callback_implicit_task,  ompt_callback_sync_region_wait,
                                              ompt_callback_mutex_acquire,  ompt_callback_mutex_acquired,
                                              ompt_callback_mutex_released};
    for (unsigned i = 0; i < sizeof events / sizeof *events; i++)
        ((ompt_set_callback_t)look_up("ompt_set_callback"))(events[i], read_clock);
    return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    return &tool;
}
