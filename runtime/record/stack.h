// The program's stack is the program's. Where it is short, or of unknown size as a fiber's is, Tare works on
// one of its own. That one also takes Tare's signal.
#pragma once

#include "record/system.h"

enum { TARE_OWN_STACK_SIZE = 131072 };

struct tare_stack_range {
    uintptr_t start, size;
};

// The part of the thread's stack that has ample room below it; empty until it is known.
extern TARE_THREAD_LOCAL struct tare_stack_range tare_roomy_stack;

void tare_with_room_slowly(void (*work)(void *), void *argument);

// Calls `work`, which must return. Keeps errno if that does.
__attribute__((always_inline)) static inline void tare_with_room(void (*work)(void *), void *argument) {
    if (__builtin_expect((uintptr_t)__builtin_dwarf_cfa() - tare_roomy_stack.start < tare_roomy_stack.size,
                         1))
        work(argument);
    else
        tare_with_room_slowly(work, argument);
}

// Of the calling thread; 0 if it is not known.
size_t tare_stack_size(void);

// Makes sure that a signal of Tare's finds room: on the program's alternate stack, or else on Tare's.
bool tare_prepare_signal_stack(void);
// For the handler of that signal, which needs more than the program's may have.
void tare_on_own_stack(void (*work)(void *), void *argument);
// For a thread that ends.
void tare_release_own_stack(void);
