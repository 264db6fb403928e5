// The module tare-two-tools.so.
#pragma once

#include <omp-tools.h>
#include <stdbool.h>

// Returns a tool that stands for both.
typedef ompt_start_tool_result_t *tare_tool_joiner(ompt_start_tool_result_t *own,
                                                   ompt_start_tool_result_t *other);
__attribute__((visibility("default"))) tare_tool_joiner tare_join_tools;
