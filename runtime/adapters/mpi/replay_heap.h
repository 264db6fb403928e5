// The heap of tare-replay.so and of the libraries in its link namespace, which only one thread ever uses. It
// always leaves room for MPI, which hangs without memory, and in the end it gives everything back.
#pragma once

#include <stdbool.h>

// From now on a lack of memory calls this, where GLib would abort.
void open_heap(void (*give_up)(bool was_told));
// Frees what was taken since then.
void close_heap(void);
