// Decides when the trace has become too large: for TARE_TRACE_LIMIT, or for the space that is free on the
// disk.
#pragma once

#include "record/thread.h"

// Also adds what the thread has written since it last asked.
bool tare_trace_is_over_limit(struct tare_thread *thread);
// For a forked child.
void tare_forget_trace_size(void);
