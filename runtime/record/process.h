// The end of the process.
#pragma once

#include <stdbool.h>

// Call from a constructor.
void tare_exit_prepare(void);

// Leaves the spool ready for the finish. False if there is no run, or it has been ended already.
bool tare_end_recording(void);

// Whether _exit is a regular end, as for a rank that has left its job.
extern bool tare_finishes_at_any_exit;
