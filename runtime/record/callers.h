// Finds the regions that are open below the innermost timed one. Counting keeps no stack, so this walks the
// real one.
#pragma once

#include "record/thread.h"
#include "record/walker.h"

struct tare_path {
    uint32_t length;
    uint32_t regions[TARE_MAX_PATH]; // outermost first; always has room for one more
};

// `entering` is a function at the inner end that is to be left out, or TARE_NONE.
void tare_find_callers(struct tare_thread *thread, struct tare_stack stack, uint32_t entering,
                       struct tare_path *path);
// The same within nanoseconds, if the thread has lately come the same way. False if not.
bool tare_recall_callers(const struct tare_thread *thread, const struct tare_stack *stack, uint32_t entering,
                         struct tare_path *path);

// Whether the code at this return address belongs to the region.
bool tare_is_inside(uintptr_t return_address, uint32_t region);
