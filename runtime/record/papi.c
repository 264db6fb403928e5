// The library tare-papi.so. It lives in a link namespace of its own, with its own PAPI and C library.
#include "record/counters.h"
#include "record/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <papi.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool lacks_descriptors;

// PAPI's descriptors go out of the way: the program must not run short, and if it closed one and opened a
// file in its place, PAPI would read that file. Best is above the program's limit, where only a higher hard
// one has room. Otherwise they take from the last quarter of the table.
static int move_away(int descriptor) {
    enum { HIGHEST_START = 65536 }; // the kernel's table grows to the highest descriptor
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return descriptor;
    int moved = -1;
    if (limit.rlim_cur < limit.rlim_max && limit.rlim_cur <= HIGHEST_START &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0) {
        moved = fcntl(descriptor, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    const int table = limit.rlim_cur < HIGHEST_START ? (int)limit.rlim_cur : HIGHEST_START;
    if (moved < 0)
        moved = fcntl(descriptor, F_DUPFD_CLOEXEC, table - table / 4);
    lacks_descriptors = moved < 0;
    close(descriptor);
    return moved;
}

TARE_EXPORT long syscall(long number, ...) {
    static long (*real)(long, ...);
    if (!real)
        real = dlsym(RTLD_NEXT, "syscall");
    long values[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        values[i] = va_arg(arguments, long);
    va_end(arguments);
    const long result = real(number, values[0], values[1], values[2], values[3], values[4], values[5]);
    return number == SYS_perf_event_open && result >= 0 ? move_away((int)result) : result;
}

static unsigned long thread_id(void) {
    return (unsigned long)gettid();
}

static void close_events(int handle) {
    long long ignored[TARE_MAX_COUNTERS];
    PAPI_stop(handle, ignored);
    PAPI_cleanup_eventset(handle);
    PAPI_destroy_eventset(&handle);
    PAPI_unregister_thread();
}

static int start_library(void) {
    static pid_t started_in;
    if (started_in == getpid())
        return PAPI_OK;
    if (started_in) // a forked child: the parent's event sets are still running as far as PAPI knows
        PAPI_unregister_thread();
    mallopt(M_ARENA_MAX, 1); // or each thread would take 64 MB of address space
    const int version = PAPI_library_init(PAPI_VER_CURRENT);
    if (version != PAPI_VER_CURRENT)
        return version < 0 ? version : PAPI_EINVAL;
    started_in = getpid();
    return PAPI_thread_init(thread_id);
}

static int open_events(const char *const *names, uint32_t count, char *problem, size_t problem_size) {
    uselocale(LC_GLOBAL_LOCALE); // this C library has never seen the thread, and needs its character tables
    int handle = PAPI_NULL, status = start_library();
    if (status == PAPI_OK)
        status = PAPI_create_eventset(&handle);
    const char *culprit = names[0];
    for (uint32_t i = 0; i < count && status == PAPI_OK; i++)
        status = PAPI_add_named_event(handle, culprit = names[i]);
    if (status == PAPI_OK)
        status = PAPI_start(handle);
    if (status == PAPI_OK)
        return handle;
    if (lacks_descriptors)
        snprintf(problem, problem_size,
                 "each counter needs a descriptor on each thread, and the rest are left to the program "
                 "(raise `ulimit -Hn`)");
    else
        snprintf(problem, problem_size,
                 "the counter %s is not available (PAPI: %s; papi_avail and papi_native_avail "
                 "list those that are)",
                 culprit, PAPI_strerror(status));
    if (handle != PAPI_NULL)
        close_events(handle);
    return -1;
}

TARE_EXPORT const struct tare_counter_source tare_papi = {open_events, PAPI_read, close_events};
