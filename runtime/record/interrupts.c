#include "record/interrupts.h"
#include "record/code.h"
#include "record/sample/sampler.h"
#include "record/stack.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

enum { SIGNAL = 33 };

_Atomic bool tare_handler_predates_threads;
static tare_signal_handler *_Atomic library_handler;
static _Atomic bool is_installed;
static _Atomic uint32_t timer_count;
static uint32_t finish_has_ended;
static TARE_THREAD_LOCAL struct {
    bool is_set;
    int id;
    void *perf_event;
} timer;

#ifdef __x86_64__
// Unwinders know a signal's frame by these very instructions.
void tare_return_from_signal(void);
__asm__(".pushsection .text; nop; tare_return_from_signal: movq $15, %rax; syscall; .popsection");
#define RESTORER_FLAG 0x04000000
#define RESTORER tare_return_from_signal
#else
#define RESTORER_FLAG 0
#define RESTORER NULL
#endif

TARE_UNSANITIZED static void stand_still(void) {
    while (!__atomic_load_n(&finish_has_ended, __ATOMIC_RELAXED))
        tare_system_call(SYS_nanosleep, (long)&(struct timespec){.tv_sec = 1}, 0, 0, 0);
    tare_system_call(SYS_nanosleep, (long)&(struct timespec){.tv_sec = 1}, 0, 0, 0);
}

static void sample(void *context) {
    const int saved_errno = errno;
    tare_take_sample(context);
    errno = saved_errno;
}

// When the runtime itself is built with ThreadSanitizer, it must not interrupt that.
TARE_UNSANITIZED static bool may_sample(const ucontext_t *context) {
#ifdef __SANITIZE_THREAD__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP] - _r_debug.r_map->l_addr < 1 << 20;
#else
    return context;
#endif
}

TARE_UNSANITIZED static void on_signal(int number, siginfo_t *information, void *context) {
    if (information->si_code == SI_TKILL) {
        if (library_handler)
            library_handler(number, information, context);
    } else if (information->si_code == SI_QUEUE) {
        stand_still();
    } else if (may_sample(context)) {
        tare_on_own_stack(sample, context);
    }
}

void tare_install_handler(void) {
    const struct tare_signal_action own = {on_signal, SA_SIGINFO | SA_ONSTACK | SA_RESTART | RESTORER_FLAG,
                                           RESTORER, UINT64_MAX};
    struct tare_signal_action present = {0};
    tare_handler_predates_threads = __libc_single_threaded;
    tare_system_call(SYS_rt_sigaction, SIGNAL, 0, (long)&present, sizeof own.mask);
    if (present.flags & SA_SIGINFO && present.handler != on_signal)
        library_handler = present.handler;
    is_installed = tare_system_call(SYS_rt_sigaction, SIGNAL, (long)&own, 0, sizeof own.mask) == 0;
}

static bool has_handler(void) {
    if (is_installed)
        tare_renew_handler();
    else
        tare_install_handler();
    return is_installed;
}

// Earlier kernels send the signal from their tick, and so can interrupt a system call that is about to sleep.
// Later ones wait until the thread returns to the program.
static bool timers_spare_system_calls(void) {
#ifdef __x86_64__
    enum { FIRST_VERSION = 510 };
#else
    enum { FIRST_VERSION = 516 };
#endif
    static _Atomic long version;
    struct utsname system;
    if (!version && uname(&system) == 0) {
        char *rest;
        const long major = strtol(system.release, &rest, 10);
        version = 100 * major + strtol(rest + 1, NULL, 10);
    }
    return version >= FIRST_VERSION;
}

// For the earlier kernels: an event that only fires in the program's own code. Its mapping keeps it alive.
static bool start_perf_event(void) {
    const struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                               .size = sizeof attributes,
                                               .config = PERF_COUNT_SW_CPU_CLOCK,
                                               .sample_period = TARE_SAMPLE_NANOSECONDS,
                                               .exclude_kernel = true,
                                               .exclude_hv = true};
    const int descriptor = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0)
        return false;
    if (fcntl(descriptor, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}) == 0 &&
        fcntl(descriptor, F_SETSIG, SIGNAL) == 0 && fcntl(descriptor, F_SETFL, O_ASYNC) == 0)
        timer.perf_event = tare_map((size_t)getpagesize(), descriptor, 0);
    syscall(SYS_close, descriptor);
    return timer.perf_event;
}

// Each timer counts against `ulimit -i`, as do the program's timers and queued signals. Tare takes a quarter.
static bool has_room_for_timer(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_SIGPENDING, &limit) != 0 || timer_count < limit.rlim_cur / 4;
}

bool tare_start_timer(uint64_t first_nanoseconds) {
    tare_stop_timer();
    if (!tare_prepare_signal_stack() || !has_handler())
        return false;
    if (!timers_spare_system_calls())
        return start_perf_event();
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL};
    event._sigev_un._tid = gettid();
    const struct itimerspec times = {{.tv_nsec = TARE_SAMPLE_NANOSECONDS},
                                     {.tv_nsec = (long)first_nanoseconds}};
    timer.is_set =
        has_room_for_timer() && syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer.id) == 0;
    timer_count += timer.is_set;
    return timer.is_set && syscall(SYS_timer_settime, timer.id, 0, &times, NULL) == 0;
}

void tare_stop_timer(void) {
    if (timer.is_set)
        syscall(SYS_timer_delete, timer.id);
    if (timer.perf_event)
        tare_unmap(timer.perf_event, (size_t)getpagesize());
    timer_count -= timer.is_set;
    timer.is_set = false;
    timer.perf_event = NULL;
}

void tare_forget_timers(void) {
    timer_count = 0;
    timer.is_set = false;
    timer.perf_event = NULL;
}

uint64_t tare_timer_resolution(void) {
    struct timespec tick = {0};
    if (timers_spare_system_calls())
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return (uint64_t)tick.tv_nsec;
}

// The kernel lists threads as they were created, so the list also has those that appear meanwhile.
void tare_stop_other_threads(void) {
    const int folder = __libc_single_threaded || !has_handler()
                           ? -1
                           : (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return;
    const pid_t process = getpid(), self = gettid();
    siginfo_t information = {.si_signo = SIGNAL, .si_code = SI_QUEUE};
    static _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const long thread = strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10);
            if (thread && thread != self)
                syscall(SYS_rt_tgsigqueueinfo, process, thread, SIGNAL, &information);
        }
    }
    syscall(SYS_close, folder);
}

void tare_release_other_threads(void) {
    __atomic_store_n(&finish_has_ended, true, __ATOMIC_RELAXED);
}
