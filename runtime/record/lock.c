// The runtime's lock. A mutex of the C library's would show in the program's sanitizer, and order its
// threads.
#include "record/system.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

enum { FREE, HELD, AWAITED };

TARE_THREAD_LOCAL bool tare_locked;
static _Atomic uint32_t state;

// Also those that the C library would refuse to block, since one of them is Tare's.
void tare_block_signals(sigset_t *saved_signals) {
    tare_system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)&(uint64_t){UINT64_MAX}, (long)saved_signals,
                     _NSIG / 8);
}

void tare_restore_signals(const sigset_t *saved_signals) {
    tare_system_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)saved_signals, 0, _NSIG / 8);
}

void tare_lock(sigset_t *saved_signals) {
    tare_block_signals(saved_signals);
    if (!atomic_compare_exchange_strong(&state, &(uint32_t){FREE}, HELD))
        while (atomic_exchange(&state, AWAITED) != FREE)
            tare_system_call(SYS_futex, (long)&state, FUTEX_WAIT_PRIVATE, AWAITED, 0);
    tare_locked = true;
}

bool tare_try_lock(sigset_t *saved_signals) {
    tare_block_signals(saved_signals);
    if (atomic_compare_exchange_strong(&state, &(uint32_t){FREE}, HELD))
        return tare_locked = true;
    tare_restore_signals(saved_signals);
    return false;
}

void tare_unlock(const sigset_t *saved_signals) {
    tare_locked = false;
    if (atomic_exchange(&state, FREE) == AWAITED)
        tare_system_call(SYS_futex, (long)&state, FUTEX_WAKE_PRIVATE, 1, 0);
    tare_restore_signals(saved_signals);
}

bool tare_lock_is_free(void) {
    return state == FREE;
}
