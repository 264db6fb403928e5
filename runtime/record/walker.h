// Steps from frame to frame of the calling thread's stack, and keeps what it learns about each address.
// All of this may run in the handler of Tare's signal, while the thread is not busy.
#pragma once

#include "record/definitions.h"
#include "record/unwind.h"

#include <signal.h>
#include <ucontext.h>

struct tare_stack {
    uintptr_t address, stack_pointer, frame_pointer;
    uintptr_t link; // AArch64's link register, in a sample
};

// The state of the function that called the current one. Its address is a return address.
#define TARE_CALLER_STACK()                                                                                  \
    ((struct tare_stack){.address = (uintptr_t)__builtin_return_address(0),                                  \
                         .stack_pointer = (uintptr_t)__builtin_dwarf_cfa(),                                  \
                         .frame_pointer = *(uintptr_t *)__builtin_frame_address(0)})

#ifdef __x86_64__
enum { TARE_SIGNAL_CONTEXT_OFFSET = 0 }; // from the stack pointer, when the handler has returned

static inline struct tare_stack tare_interrupted_stack(const ucontext_t *context) {
    const greg_t *registers = context->uc_mcontext.gregs;
    return (struct tare_stack){(uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP],
                               (uintptr_t)registers[REG_RBP], 0};
}

// The instruction leaves the next one's address in RCX.
static inline bool tare_follows_system_call(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}

// Whether the instruction has been begun before, as one that has had a fault.
static inline bool tare_resumes(const ucontext_t *context) {
    enum { RESUME_FLAG = 1 << 16 };
    return context->uc_mcontext.gregs[REG_EFL] & RESUME_FLAG;
}
#else
enum { TARE_SIGNAL_CONTEXT_OFFSET = sizeof(siginfo_t) };

static inline struct tare_stack tare_interrupted_stack(const ucontext_t *context) {
    const mcontext_t *machine = &context->uc_mcontext;
    return (struct tare_stack){machine->pc, machine->sp, machine->regs[29], machine->regs[30]};
}

static inline bool tare_follows_system_call(const ucontext_t *context) {
    const uintptr_t address = context->uc_mcontext.pc;
    return address % 4096 && ((const uint32_t *)address)[-1] == 0xd4000001; // svc 0
}

static inline bool tare_resumes(const ucontext_t *context) {
    return !context;
}
#endif

// What is known about one address in the code.
struct tare_place {
    uintptr_t address;
    struct tare_unwind_rule rule;
    const struct tare_inlined *inlined;
    uint32_t region, callee;
    uint32_t version, module;
    bool has_probe; // its function; the region is still TARE_NONE if the filter has dropped it
};

// The words of the stack that a walk depends on. A count beyond their number means that it is incomplete.
enum { TARE_TRAIL_WORDS = 40 };
struct tare_trail {
    uint32_t count;
    bool needs_frame_pointer; // the one that the walk started with
    struct {
        const uintptr_t *address;
        uintptr_t value;
    } words[TARE_TRAIL_WORDS];
};

struct tare_walker {
    struct tare_stack stack;
    bool is_interrupted;          // so the address is not a return address
    uintptr_t frame_pointer_slot; // where that was read
    uintptr_t readable_page;
    struct tare_trail *trail; // may be NULL
};

// Of the walker's address; NULL without memory. Unless `module` is 0, what was learnt in another is not used.
const struct tare_place *tare_place_of(const struct tare_walker *walker, uint32_t module);
// For a thread that ends.
void tare_forget_places(void);

// False if it cannot be read: bad unwind tables or a fiber's last frame can lead anywhere.
bool tare_read_stack(struct tare_walker *walker, uintptr_t address, uintptr_t *word);
// The caller's stack pointer; 0 if it is not known.
uintptr_t tare_frame_top(struct tare_walker *walker, struct tare_unwind_rule rule);
// Moves to the caller. False if there is none.
bool tare_step_out(struct tare_walker *walker, struct tare_unwind_rule rule, uintptr_t top);
