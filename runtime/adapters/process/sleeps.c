// The calls in which a thread may sleep. The timer of samples does not run then.
#include "record/adapter.h"

#include <gnu/lib-names.h>

// clang-format off
#define SLEEPS(X)                                                                                            \
    X(__poll_chk) X(__ppoll_chk) X(__recv_chk) X(__recvfrom_chk) X(clock_nanosleep)     \
    X(connect) X(epoll_pwait) X(epoll_wait) X(flock) X(lockf) X(msgrcv) X(nanosleep) X(pause) X(pclose)      \
    X(poll) X(ppoll) X(pselect) X(recv) X(recvfrom) X(recvmsg) X(select) X(sem_clockwait) X(sem_timedwait)   \
    X(sem_wait) X(semop) X(send) X(sendmsg) X(sendto) X(sigsuspend) X(sigtimedwait) X(sigwait)               \
    X(sigwaitinfo) X(sleep) X(system) X(thrd_sleep) X(usleep) X(wait) X(wait4) X(waitid) X(waitpid)
// clang-format on

// Each takes up to six integers or pointers and returns one, all in registers. So one form suits all.
#define WRAPPER(function)                                                                                    \
    static long (*real_##function)(long, long, long, long, long, long);                                      \
    static long watch_##function(long first, long second, long third, long fourth, long fifth, long sixth) { \
        const uint64_t start = tare_sleep_begin();                                                           \
        const long result = real_##function(first, second, third, fourth, fifth, sixth);                     \
        tare_sleep_end(start);                                                                               \
        return result;                                                                                       \
    }
SLEEPS(WRAPPER)

__attribute__((constructor(102))) static void start(void) {
#define BINDING(function) {.name = #function, .replacement = watch_##function, .original = &real_##function},
    static const struct tare_binding bindings[] = {SLEEPS(BINDING)};
    if (tare_is_measuring())
        tare_bind_library(LIBC_SO, bindings, sizeof bindings / sizeof *bindings, TARE_IN_PROGRAM);
}
