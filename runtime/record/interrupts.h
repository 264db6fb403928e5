// Tare's one signal. A timer on a thread's CPU time sends it, for samples, and the exit
// sends it to stop the other threads.
//
// It is the C library's SIGSETXID, which a program can neither block, catch, wait for nor see, and which
// debuggers pass on in silence. The library's own uses are handed to its handler.
#pragma once

#include "record/thread.h"

#include <sys/single_threaded.h>

typedef void tare_signal_handler(int number, siginfo_t *information, void *context);

// The kernel's form. The C library's sigaction refuses Tare's signal, and sanitizers wrap it.
struct tare_signal_action {
    tare_signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

// Has the calling thread interrupted after this much of its CPU time, and then after each
// TARE_SAMPLE_NANOSECONDS. False if that cannot be done without harm.
bool tare_start_timer(uint64_t first_nanoseconds);
void tare_stop_timer(void);
// A forked child inherits none.
void tare_forget_timers(void);
// The least stretch: the kernel looks at such timers once in each of its ticks.
uint64_t tare_timer_resolution(void);

// The C library installs its handler when the program creates its first thread.
extern _Atomic bool tare_handler_predates_threads;
void tare_install_handler(void);
static inline void tare_renew_handler(void) {
    if (__builtin_expect(tare_handler_predates_threads && !__libc_single_threaded, 0))
        tare_install_handler();
}

// The other threads stand still from the first call until a second after the second. By then the process has
// ended, unless the rest of the exit needs one of them.
void tare_stop_other_threads(void);
void tare_release_other_threads(void);
