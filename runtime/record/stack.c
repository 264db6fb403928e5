#include "record/stack.h"
#include "record/clock.h"
#include "record/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    AMPLE_ROOM = 32768,
    HANDLER_ROOM = 1024,       // beside the kernel's frame
    USUAL_SIGNAL_FRAME = 3584, // with AVX-512, for kernels that do not tell
};

TARE_THREAD_LOCAL struct tare_stack_range tare_roomy_stack;
static TARE_THREAD_LOCAL char *own_stack;
static TARE_THREAD_LOCAL bool has_looked;
static char *_Atomic spare_stacks[16]; // of threads that have ended: a new one costs page faults

// Calls `work(argument)` with the stack pointer at `top`.
void tare_call_on_stack(void *argument, void (*work)(void *), char *top);
__asm__(".pushsection .text\n"
        ".type tare_call_on_stack, %function\n"
        "tare_call_on_stack: .cfi_startproc\n"
#ifdef __x86_64__
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp; call *%rsi\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
#else
        "stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
        "mov x29, sp; .cfi_def_cfa_register x29\n"
        "mov sp, x2; blr x1; mov sp, x29\n"
        "ldp x29, x30, [sp], 16; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30\n"
#endif
        "ret; .cfi_endproc\n"
        ".popsection");

// pthread_getattr_np would allocate, and so give the thread an arena. A thread's descriptor lies at the top
// of its stack, and holds the stack's start and size and the size of its guard, in a row.
static struct tare_stack_range stack_of_thread(void) {
    enum { DESCRIPTOR_WORDS = 224, MOST_ABOVE = 65536 };
    const uintptr_t self = (uintptr_t)pthread_self();
    for (const uintptr_t *words = (void *)self; words < (uintptr_t *)self + DESCRIPTOR_WORDS; words++) {
        const uintptr_t start = words[0], size = words[1], guard = words[2];
        if (guard < size && size < start && start + guard < self && start + size - self < MOST_ABOVE)
            return (struct tare_stack_range){start + guard, self - start - guard};
    }
    return (struct tare_stack_range){0};
}

// The program's name is the topmost thing on it.
static struct tare_stack_range stack_of_process(void) {
    const uintptr_t most = (uintptr_t)1 << 32, top = getauxval(AT_EXECFN);
    struct rlimit limit;
    if (gettid() != getpid() || !top || getrlimit(RLIMIT_STACK, &limit) != 0)
        return (struct tare_stack_range){0};
    const uintptr_t size = limit.rlim_cur < most ? limit.rlim_cur : most;
    return (struct tare_stack_range){top - size, size};
}

size_t tare_stack_size(void) {
    static TARE_THREAD_LOCAL size_t size;
    if (has_looked)
        return size;
    struct tare_stack_range whole = stack_of_thread();
    if (!whole.size)
        whole = stack_of_process();
    if (whole.size > AMPLE_ROOM)
        tare_roomy_stack = (struct tare_stack_range){whole.start + AMPLE_ROOM, whole.size - AMPLE_ROOM};
    size = whole.size;
    has_looked = true;
    return size;
}

bool tare_is_own_stack(const void *address) {
    return own_stack && (uintptr_t)address - (uintptr_t)own_stack < TARE_OWN_STACK_SIZE;
}

// Sanitizers wrap sigaltstack, and so does Tare.
static stack_t signal_stack(void) {
    stack_t present = {.ss_flags = SS_DISABLE};
    tare_system_call(SYS_sigaltstack, 0, (long)&present, 0, 0);
    return present;
}

static bool has_own_stack(void) {
    const int saved_errno = errno;
    for (size_t i = 0; !own_stack && i < sizeof spare_stacks / sizeof *spare_stacks; i++)
        own_stack = spare_stacks[i] ? atomic_exchange(&spare_stacks[i], NULL) : NULL;
    if (!own_stack)
        own_stack = tare_memory(TARE_OWN_STACK_SIZE);
    errno = saved_errno;
    return own_stack;
}

bool tare_prepare_signal_stack(void) {
    const stack_t present = signal_stack();
    const int saved_errno = errno;
    const size_t stated_frame = getauxval(AT_MINSIGSTKSZ);
    errno = saved_errno;
    if (!(present.ss_flags & SS_DISABLE))
        return present.ss_size >= (stated_frame ? stated_frame : USUAL_SIGNAL_FRAME) + HANDLER_ROOM &&
               has_own_stack();
    return has_own_stack() &&
           tare_system_call(SYS_sigaltstack, (long)&(stack_t){own_stack, 0, TARE_OWN_STACK_SIZE}, 0, 0, 0) ==
               0;
}

// A handler of the program's may be on it already, and have used most of it.
void tare_on_own_stack(void (*work)(void *), void *argument) {
    const char *here = __builtin_dwarf_cfa();
    if (own_stack && !tare_is_own_stack(here))
        tare_call_on_stack(argument, work, own_stack + TARE_OWN_STACK_SIZE);
    else if (own_stack && here - own_stack > 2 * AMPLE_ROOM)
        work(argument);
}

void tare_release_own_stack(void) {
    if (!own_stack || tare_is_own_stack(__builtin_dwarf_cfa()))
        return;
    if (signal_stack().ss_sp == own_stack)
        tare_system_call(SYS_sigaltstack, (long)&(stack_t){.ss_flags = SS_DISABLE}, 0, 0, 0);
    char *stack = own_stack;
    own_stack = NULL;
    for (size_t i = 0; stack && i < sizeof spare_stacks / sizeof *spare_stacks; i++)
        stack = spare_stacks[i] ? stack : atomic_exchange(&spare_stacks[i], stack);
    if (stack)
        tare_unmap(stack, TARE_OWN_STACK_SIZE);
}

static void charge_since(uint64_t start) {
    if (tare_self && !tare_self->busy)
        tare_self->own_ticks += tare_now() - start;
}

// Signals wait meanwhile: a garbage collector's handler, or a long jump out of one, expects the program's
// stack.
void tare_with_room_slowly(void (*work)(void *), void *argument) {
    const void *here = __builtin_dwarf_cfa();
    tare_stack_size();
    if ((uintptr_t)here - tare_roomy_stack.start < tare_roomy_stack.size || tare_is_own_stack(here)) {
        work(argument);
        return;
    }
    uint64_t start = tare_now(), signals; // a sigset_t would take 128 bytes
    tare_block_signals((sigset_t *)&signals);
    const bool is_first = !own_stack;
    if (has_own_stack()) {
        if (is_first) // for the signal that stops the thread at exit
            tare_prepare_signal_stack();
        charge_since(start);
        tare_call_on_stack(argument, work, own_stack + TARE_OWN_STACK_SIZE);
    } else {
        work(argument);
    }
    start = tare_now();
    tare_restore_signals((sigset_t *)&signals);
    charge_since(start);
}
