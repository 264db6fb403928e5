// For probes that are calls into the runtime, and not generated code.
#pragma once

#include "record/callers.h"

// Marks code that does nothing but count. The time of the samples that fall into it is removed.
#define TARE_COUNTING_CODE __attribute__((section("tare_counting")))
extern const char tare_counting_start[] __asm__("__start_tare_counting")
    __attribute__((weak, visibility("hidden")));
extern const char tare_counting_end[] __asm__("__stop_tare_counting")
    __attribute__((weak, visibility("hidden")));

// tare_enter_inline for a module's first probe, on behalf of the function that has this stack.
uintptr_t tare_enter_for(struct tare_probe *probe, struct tare_module *module, const void *function,
                         const struct tare_stack *stack);
// tare_unwound on behalf of the function that is at this return address.
void tare_unwound_to(uintptr_t stack_pointer, uintptr_t address);
