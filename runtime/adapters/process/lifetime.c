// The calls that copy, replace or end the process without its handlers of fork and exit.
#include "adapters/io/files.h"
#include "record/adapter.h"

#include <gnu/lib-names.h>
#include <linux/sched.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t watch__Fork(void) {
    tare_before_fork();
    const pid_t child = _Fork();
    tare_after_fork(child == 0);
    return child;
}

struct cloned {
    int (*function)(void *);
    void *argument;
};

// When the function returns, the child ends.
static int start_clone(void *argument) {
    const struct cloned cloned = *(struct cloned *)argument;
    tare_after_fork(true);
    const int status = cloned.function(cloned.argument);
    tare_before_quick_exit(status);
    return status;
}

// The others share the memory, have other thread-local data, or would keep the parent's lock for long.
static bool is_like_fork(uint64_t flags) {
    return !(flags & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK));
}

// On both architectures a variadic argument is passed like any other, so missing ones are harmless.
static int watch_clone(int (*function)(void *), void *stack, int flags, void *argument, pid_t *in_parent,
                       void *thread_pointer, pid_t *in_child) {
    if (!function || !is_like_fork((unsigned)flags))
        return clone(function, stack, flags, argument, in_parent, thread_pointer, in_child);
    tare_before_fork();
    const int child = clone(start_clone, stack, flags, &(struct cloned){function, argument}, in_parent,
                            thread_pointer, in_child);
    tare_after_fork(false);
    return child;
}

static bool forks(long number, long first, long second) {
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    return number == SYS_clone && is_like_fork((uint64_t)first) && !second;
}

static long watch_syscall(long number, long first, long second, long third, long fourth, long fifth,
                          long sixth) {
    if (!forks(number, first, second))
        return tare_io_syscall(number, first, second, third, fourth, fifth, sixth);
    tare_before_fork();
    const long child = syscall(number, first, second, third, fourth, fifth);
    tare_after_fork(child == 0);
    return child;
}

#define EXITS(function)                                                                                      \
    static void watch_##function(int status) {                                                               \
        tare_before_quick_exit(status);                                                                      \
        function(status);                                                                                    \
    }
EXITS(_exit)
EXITS(_Exit)

// The program's own handlers run first.
static int quick_status;

static void after_quick_exit_handlers(void) {
    tare_before_quick_exit(quick_status);
}

static void watch_quick_exit(int status) {
    quick_status = status;
    quick_exit(status);
}

#define LIST(...) __VA_ARGS__
#define EXECUTES(function, parameters, ...)                                                                  \
    static int watch_##function(LIST parameters) {                                                           \
        const bool was_ended = tare_before_exec();                                                           \
        const int result = function(__VA_ARGS__);                                                            \
        tare_after_failed_exec(was_ended);                                                                   \
        return result;                                                                                       \
    }

// clang-format off
EXECUTES(execv, (const char *path, char **words), path, words)
EXECUTES(execvp, (const char *file, char **words), file, words)
EXECUTES(execve, (const char *path, char **words, char **environment), path, words, environment)
EXECUTES(execvpe, (const char *file, char **words, char **environment), file, words, environment)
EXECUTES(fexecve, (int program, char **words, char **environment), program, words, environment)
EXECUTES(execveat, (int folder, const char *path, char **words, char **environment, int flags), folder, path, words, environment, flags)
// clang-format on

// The forms that take a list end in those that take an array, as they do in the C library.
static int execute_list(int (*execute)(const char *, char **, char **), const char *path, char *first,
                        va_list rest, bool has_environment) {
    size_t count = 1;
    va_list counting;
    va_copy(counting, rest);
    for (const char *word = first; word; word = va_arg(counting, char *))
        count++;
    va_end(counting);
    char *words[count];
    words[0] = first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(rest, char *);
    return execute(path, words, has_environment ? va_arg(rest, char **) : environ);
}

#define EXECUTES_LIST(function, array_form, has_environment)                                                 \
    static int watch_##function(const char *path, char *first, ...) {                                        \
        va_list rest;                                                                                        \
        va_start(rest, first);                                                                               \
        const int result = execute_list(watch_##array_form, path, first, rest, has_environment);             \
        va_end(rest);                                                                                        \
        return result;                                                                                       \
    }
EXECUTES_LIST(execl, execve, false)
EXECUTES_LIST(execle, execve, true)
EXECUTES_LIST(execlp, execvpe, false)

#define WATCH(function) {.name = #function, .replacement = watch_##function}

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding bindings[] = {
        WATCH(_Exit),  WATCH(_Fork),   WATCH(_exit),   WATCH(clone),      WATCH(execl),
        WATCH(execle), WATCH(execlp),  WATCH(execv),   WATCH(execve),     WATCH(execveat),
        WATCH(execvp), WATCH(execvpe), WATCH(fexecve), WATCH(quick_exit), WATCH(syscall)};
    if (!tare_is_measuring())
        return;
    at_quick_exit(after_quick_exit_handlers);
    tare_bind_library(LIBC_SO, bindings, sizeof bindings / sizeof *bindings, TARE_IN_PROGRAM);
}
