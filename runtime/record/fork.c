#include "record/fork.h"
#include "record/buffer.h"
#include "record/disk.h"
#include "record/interrupts.h"
#include "record/process.h"
#include "record/run.h"
#include "record/sample/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
enum { LARGEST_PAGE = 4096 };
#else
enum { LARGEST_PAGE = 65536 };
#endif
enum { MOST_RESETS = 8 };

_Alignas(LARGEST_PAGE) volatile bool tare_fork_marker[LARGEST_PAGE];

static void (*resets[MOST_RESETS])(void);
static unsigned reset_count;
static sigset_t signals_before_fork;
static bool is_prepared, fork_took_lock;
static pid_t child;

void tare_when_forked(void (*reset)(void)) {
    if (reset_count < MOST_RESETS)
        resets[reset_count++] = reset;
}

// Needs the lock.
static void start_afresh(bool is_late) {
    const int saved_errno = errno;
    tare_fork_marker[0] = true;
    child = getpid();
    tare_finishes_at_any_exit = false;
    tare_run_detach();
    tare_buffers_reset();
    tare_forget_trace_size();
    tare_sampler_restart_in_child();
    tare_thread_restart_in_child(is_late);
    for (unsigned i = 0; i < reset_count; i++)
        resets[i]();
    errno = saved_errno;
}

// A fork from code that Tare called, or from a second handler of the same fork, already has the lock.
void tare_before_fork(void) {
    sigset_t signals;
    if (tare_locked)
        return;
    tare_lock(&signals);
    signals_before_fork = signals;
    fork_took_lock = true;
}

void tare_after_fork(bool in_child) {
    if (in_child)
        start_afresh(false);
    else
        tare_count_incident(TARE_FORKS, 1);
    const sigset_t signals = signals_before_fork;
    if (!fork_took_lock)
        return;
    fork_took_lock = false;
    tare_unlock(&signals);
}

static void in_parent(void) {
    tare_after_fork(false);
}

static void in_child(void) {
    tare_after_fork(true);
}

// If another thread held the lock at the fork, nobody will release it, and its work is half done.
void tare_notice_fork(void) {
    if (!is_prepared || tare_locked)
        return;
    tare_count_incident(TARE_FORKS, 1); // still in the parent's file
    if (!tare_lock_is_free()) {
        tare_locked = true;
        tare_threads_give_up();
        return;
    }
    sigset_t signals;
    tare_lock(&signals);
    start_afresh(true);
    tare_unlock(&signals);
}

bool tare_is_forked_child(void) {
    return child == getpid();
}

void tare_discard_child(void) {
    sigset_t signals;
    tare_lock(&signals);
    tare_stop_timer();
    tare_run_delete();
    start_afresh(false);
    tare_unlock(&signals);
}

void tare_forks_prepare(void) {
    madvise((void *)tare_fork_marker, sizeof tare_fork_marker, MADV_WIPEONFORK);
    tare_fork_marker[0] = is_prepared = true;
    pthread_atfork(tare_before_fork, in_parent, in_child);
}
