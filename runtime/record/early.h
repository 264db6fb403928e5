// Files of totals that may be needed before the run has started. I/O and allocations start no run, or each
// command of a script would. So their totals lie in memory until something else does. All need the lock.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Maps part of the spool's file of this name, or memory that will become that. NULL on failure.
void *tare_map_totals(const char *name, uint64_t offset, size_t size);
// When the run has started. The addresses stay.
void tare_save_early_totals(void);
// In a forked child.
void tare_forget_early_totals(void);
