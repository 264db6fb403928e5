// Finds the regions that are open below the innermost timed one. Counting keeps no stack, so this walks the
// real one: the live stack for a timed call, or a copy of its top for a sample.
#pragma once

#include "record/thread.h"

struct tare_stack {
    uintptr_t address, stack_pointer, frame_pointer;
    uintptr_t link;   // AArch64's link register, in a sample
    const char *copy; // from the stack pointer up; NULL for the live stack
    size_t copy_size;
};

// The state of the function that called the current one. Its address is a return address.
#define TARE_CALLER_STACK()                                                                                  \
    ((struct tare_stack){.address = (uintptr_t)__builtin_return_address(0),                                  \
                         .stack_pointer = (uintptr_t)__builtin_dwarf_cfa(),                                  \
                         .frame_pointer = *(uintptr_t *)__builtin_frame_address(0)})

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
bool tare_is_inside(struct tare_thread *thread, uintptr_t return_address, uint32_t region);
