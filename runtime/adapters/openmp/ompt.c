// Attaches to an OpenMP runtime.
#include "adapters/openmp/ompt.h"

TARE_THREAD_LOCAL struct thread_state *openmp_state;

static void on_thread_end(ompt_data_t *thread) {
    if (openmp_state)
        tare_unmap(openmp_state, sizeof *openmp_state);
    openmp_state = NULL;
}

static int initialize(ompt_function_lookup_t look_up, int device, ompt_data_t *data) {
    const ompt_set_callback_t set = (ompt_set_callback_t)look_up("ompt_set_callback");
    if (!set)
        return 0;
    ON(thread_end, on_thread_end);
    register_teams(set);
    register_tasks(set);
    register_locks(set);
    return 1;
}

static void finalize(ompt_data_t *data) {}

TARE_EXPORT ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    return tare_is_measuring() ? &tool : NULL;
}
