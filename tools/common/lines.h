// Time by source line and by loop, from the sampled stacks.
#pragma once

#include "common/summary.h"

// The line is 0 for code that the optimiser has merged from several.
struct line_totals {
    const char *file;
    uint32_t line, function;
    struct tare_amount time; // the inclusive one has all that it calls
};

// What one line has spent in a function of a library's, or in the kernel.
struct library_call {
    uint32_t line, region; // the former is a row of the lines
    double seconds;
};

// Fills in the summary's lines and library calls, and the times of its loops.
void add_up_lines(Summary *summary);

static inline struct line_totals *line_at(const Summary *summary, uint32_t index) {
    return &g_array_index(summary->lines, struct line_totals, index);
}
