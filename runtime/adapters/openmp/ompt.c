// Attaches to an OpenMP runtime.
#include "adapters/openmp/ompt.h"
#include "adapters/openmp/other_tool.h"
#include "adapters/openmp/two_tools.h"
#include "adapters/pthread/pthread_adapter.h"

#include <dlfcn.h>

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
    tare_traced_openmp = tare_library_at(look_up("ompt_get_state")).identity;
    tare_note_library(TARE_REGION_OPENMP, look_up("ompt_get_state"));
    ON(thread_end, on_thread_end);
    register_teams(set);
    register_tasks(set);
    register_locks(set);
    return 1;
}

static void finalize(ompt_data_t *data) {}

// The program's tool comes first: it may be what keeps a sanitizer from reporting false races.
static ompt_start_tool_result_t *beside(ompt_start_tool_result_t *own, ompt_start_tool_result_t *other) {
    char problem[TARE_PROBLEM_SIZE];
    tare_tool_joiner *join =
        (tare_tool_joiner *)tare_load_module("tare-two-tools.so", RTLD_NOW, "tare_join_tools", problem);
    if (join)
        return join(own, other);
    tare_note_gap(TARE_UNTRACED_OPENMP);
    tare_adapter_say("OpenMP is not traced beside the program's own tool: %s", problem);
    return other;
}

TARE_EXPORT ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    static TARE_THREAD_LOCAL bool is_asking; // an earlier tool passes the question on
    if (is_asking || !tare_is_measuring())
        return start_next_tool(version, runtime);
    is_asking = true;
    ompt_start_tool_result_t *other = start_linked_tool(version, runtime);
    other = other ? other : start_listed_tool(version, runtime);
    is_asking = false;
    return other ? beside(&tool, other) : &tool;
}

// The runtime asks only the first definition, which may be the program's.
__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding bindings[] = {TARE_BINDING("ompt_start_tool", ompt_start_tool)};
    if (tare_is_measuring())
        tare_bind(bindings, 1, TARE_IN_OPENMP);
}
