// Reads from the program's unwind tables how to step from a frame to its caller. The usual unwinders cannot
// serve: they allocate or keep descriptors, work only on the live stack, or take microseconds a frame.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum tare_frame_base {
    TARE_BASE_UNKNOWN,
    TARE_BASE_STACK_POINTER,
    TARE_BASE_FRAME_POINTER,
    TARE_BASE_SAVED,  // the caller's stack pointer lies at that place, as where GCC realigns the stack
    TARE_BASE_SIGNAL, // a handler returns here
    TARE_BASE_OUTERMOST
};

enum { TARE_AT_FRAME_POINTER = 1 }; // no distance: the caller's is where this frame's points

// The caller's stack pointer is a base register plus `offset`. The return address and the caller's frame
// pointer are saved at the given distance from it; 0 means that they are still in their registers.
struct tare_unwind_rule {
    int32_t offset, return_address, frame_pointer;
    enum tare_frame_base base;
};

// Also gives the start of the function, 0 if the address is in no known code.
struct tare_unwind_rule tare_unwind_rule(uintptr_t address, uintptr_t *function_start);

// The target of the direct call that returns to this address, else 0 or an address of no function.
uintptr_t tare_call_target(uintptr_t return_address);
// The eight bytes before the address must be code.
bool tare_follows_indirect_call(uintptr_t return_address);

// Without a pointer authentication code.
static inline uintptr_t tare_plain_address(uintptr_t address) {
#ifdef __aarch64__
    return address & (((uintptr_t)1 << 48) - 1);
#else
    return address;
#endif
}
