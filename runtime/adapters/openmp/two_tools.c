// OpenMP has room for one tool. This module, which only programs with a second one load, passes each callback
// to both and gives each its own ompt_data_t, through LLVM's multiplexer.
#include "adapters/openmp/two_tools.h"

#include <stdlib.h>

// The header's own search for a second tool is not used.
#define OMPT_MULTIPLEX_TOOL_NAME "TARE"
#define ompt_start_tool unused_start_tool
#include <ompt-multiplex.h>

ompt_start_tool_result_t *ompt_multiplex_own_start_tool(unsigned version, const char *runtime) {
    (void)version, (void)runtime;
    return NULL;
}

static ompt_start_tool_result_t *other_tool;
static bool other_is_active;

// A tool that declines gets no callbacks, and is not finalised.
static int initialize_other(ompt_function_lookup_t look_up, int device, ompt_data_t *unused) {
    (void)unused;
    other_is_active = other_tool->initialize(look_up, device, &other_tool->tool_data);
    if (!other_is_active)
        ompt_multiplex_client_callbacks = (ompt_multiplex_callbacks_t){0};
    // The multiplexer makes each thread's data in this callback, if anyone has asked for it.
    ompt_multiplex_own_set_callback(ompt_callback_thread_begin,
                                    (ompt_callback_t)ompt_multiplex_own_callbacks.ompt_callback_thread_begin);
    return other_is_active;
}

static void finalize_other(ompt_data_t *unused) {
    (void)unused;
    if (other_is_active && other_tool->finalize)
        other_tool->finalize(&other_tool->tool_data);
}

ompt_start_tool_result_t *tare_join_tools(ompt_start_tool_result_t *own, ompt_start_tool_result_t *other) {
    static ompt_start_tool_result_t second = {initialize_other, finalize_other, {0}},
                                    both = {ompt_multiplex_initialize, ompt_multiplex_finalize, {0}};
    other_tool = other;
    ompt_multiplex_own_fns = own;
    ompt_multiplex_client_fns = &second;
    return &both;
}
