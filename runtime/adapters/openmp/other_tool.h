// The tool that an OpenMP runtime would have started if Tare were not there.
#pragma once

#include <omp-tools.h>

// Each returns NULL if there is none. The first asks the program and its libraries, and the second those that
// follow Tare. The third loads OMP_TOOL_LIBRARIES, and then Archer.
ompt_start_tool_result_t *start_linked_tool(unsigned version, const char *runtime);
ompt_start_tool_result_t *start_next_tool(unsigned version, const char *runtime);
ompt_start_tool_result_t *start_listed_tool(unsigned version, const char *runtime);
