// A line on the terminal that says how far a long piece of work has got. It appears after a second.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A rank's stderr is the launcher's pipe, so `in_job` shows it on the terminal that the launcher has.
void tare_start_progress(const char *what, uint64_t total, bool in_job);
// Does nothing unless that has been called.
void tare_add_progress(uint64_t amount);
void tare_end_progress(void);
