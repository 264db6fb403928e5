#include "record/buffer.h"
#include "record/events.h"
#include "record/interrupts.h"
#include "record/process.h"
#include "record/run.h"
#include "record/sample/sampler.h"
#include "record/slots.h"
#include "record/stack.h"
#include "spool/options.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

bool tare_finishes_at_any_exit;

static char tool[PATH_MAX] = "/usr/bin/tare"; // until find_tool knows better
static uint64_t earlier_children;             // their time survives an exec
static pid_t loaded_in;
static bool was_started_by_tare, came_too_early, has_run_destructors;

// In the child of vfork. The user may still interrupt the finish, and the program's handlers must not run.
static void leave_program_behind(bool may_speak) {
    static const int from_user[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    uint64_t unblocked = 0;
    for (size_t i = 0; i < sizeof from_user / sizeof *from_user; i++) {
        struct tare_signal_action action = {0};
        tare_system_call(SYS_rt_sigaction, from_user[i], 0, (long)&action, sizeof unblocked);
        if ((void *)action.handler != (void *)SIG_IGN)
            tare_system_call(SYS_rt_sigaction, from_user[i], (long)&(struct tare_signal_action){0}, 0,
                             sizeof unblocked);
        unblocked |= (uint64_t)1 << (from_user[i] - 1);
    }
    tare_system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&unblocked, 0, sizeof unblocked);
    tare_system_call(SYS_close_range, STDERR_FILENO + 1, UINT32_MAX, 0, 0);
    if (may_speak)
        fcntl(STDERR_FILENO, F_SETFD, 0); // the program may have had it close at an exec
    else
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
}

// The finish is a program of its own, the same that `tare recover` runs. So it needs no library in this
// process, and neither can harm the other.
static void run_finish(void *unused) {
    (void)unused;
    char *directory = (char *)tare_run_directory();
    char rank[32];
    snprintf(rank, sizeof rank, "%u/%u", tare_run_rank(), tare_process->job_size);
    char *const arguments[] = {tool, "finish", directory, (char *)tare_run_name(), rank, NULL};
    char *environment[2] = {NULL, NULL};
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) == 0)
            environment[0] = *variable;
    const bool may_speak = tare_stderr_is_unchanged();
    volatile int cause = 0;
    signal(SIGCHLD, SIG_DFL);
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions): copies no memory
    const pid_t child = vfork();
    if (child == 0) {
        // NOLINTBEGIN(clang-analyzer-unix.Vfork)
        leave_program_behind(may_speak);
        execve(tool, arguments, environment);
        cause = errno;
        // NOLINTEND(clang-analyzer-unix.Vfork)
        _exit(127);
    }
    cause = child < 0 ? errno : cause;
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (cause || WIFSIGNALED(status))
        tare_say("the run %s is recorded, but %s did not finish it (%s); run: tare recover %s",
                 tare_run_name(), tool, cause ? tare_error_text(cause) : sigdescr_np(WTERMSIG(status)),
                 tare_run_name());
}

// The program has ended. Without Tare its timers and its other threads would not see another moment.
static void finish_undisturbed(void) {
    tare_block_signals(NULL);
    tare_stop_other_threads();
    tare_with_room(run_finish, NULL);
    tare_release_other_threads();
}

static uint64_t milliseconds_of_children(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec + 999) / 1000;
}

static bool is_recorded(void) {
    return tare_run_is_open() && !tare_process->ended && tare_process->pid == (uint32_t)getpid() &&
           !tare_locked;
}

static void mark_ended(void) {
    tare_process->incidents[TARE_CHILD_TIME] =
        milliseconds_of_children() - (tare_is_forked_child() ? 0 : earlier_children);
    tare_run_note_clock();
    __atomic_store_n(&tare_process->ended, true, __ATOMIC_SEQ_CST);
}

bool tare_end_recording(void) {
    if (!is_recorded())
        return false;
    if (tare_self)
        tare_thread_stop(tare_self);
    sigset_t signals;
    tare_lock(&signals);
    tare_sampler_stop_others();
    tare_unlock(&signals);
    tare_buffers_freeze();
    mark_ended();
    return true;
}

// Less than this is a child's preparation for exec.
static bool has_worked_long(void) {
    enum { LONG_NANOSECONDS = 10000000 };
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec || used.tv_nsec > LONG_NANOSECONDS;
}

static bool is_dormant_child(void) {
    if (tare_is_unnoticed_child())
        tare_notice_fork();
    return tare_is_forked_child() && tare_self && tare_self->dormant;
}

static bool end_with(int status) {
    if (is_dormant_child() && (tare_slots_have_counted(tare_self) || has_worked_long()))
        tare_thread();
    if (is_recorded())
        tare_process->status = status & 0xff;
    return tare_end_recording();
}

// This is how forked children end, and the next command finishes their runs. In the first process any status
// but 0 may come from a handler of a crash, which must find the exit as quick as it was.
void tare_before_quick_exit(int status) {
    if (tare_is_unnoticed_child())
        tare_notice_fork();
    const bool is_regular = tare_finishes_at_any_exit || tare_is_forked_child() || status == 0;
    if (is_regular && end_with(status) && !tare_is_forked_child())
        finish_undisturbed();
}

static void note_time(void *thread) {
    struct tare_visit visit;
    tare_visit_begin(&visit, thread);
    tare_record_time(&visit);
    tare_store_what_waits(thread);
    tare_visit_end(&visit);
}

static bool end_for_exec(void) {
    if (is_dormant_child() && has_worked_long())
        tare_thread();
    if (!is_recorded())
        return false;
    const bool is_free = tare_self && tare_self->recording && !tare_self->busy;
    if (is_free && tare_is_forked_child() && tare_process->thread_count == 1 && !has_worked_long()) {
        tare_discard_child();
        return false;
    }
    if (is_free)
        tare_with_room(note_time, tare_self);
    tare_process->status = -1;
    mark_ended();
    return true;
}

bool tare_before_exec(void) {
    const int saved_errno = errno;
    const bool was_ended = end_for_exec();
    errno = saved_errno;
    return was_ended;
}

void tare_after_failed_exec(bool was_ended) {
    if (was_ended)
        __atomic_store_n(&tare_process->ended, false, __ATOMIC_SEQ_CST);
}

bool tare_is_linked_with_runtime(void) {
#ifndef TARE_STATIC
    const char *strings = NULL;
    const ElfW(Dyn) *entries = _r_debug.r_map->l_ld;
    for (const ElfW(Dyn) *entry = entries; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            strings = (const char *)entry->d_un.d_ptr;
    for (const ElfW(Dyn) *entry = entries; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strstr(strings + entry->d_un.d_val, "libtare-runtime"))
            return true;
    return false;
#else
    return true;
#endif
}

// A program that was meant to be measured leaves a run even without data, or `tare report` would show an
// earlier one. A launcher or a script leaves that to the programs that it has started.
static bool owes_a_run(void) {
    return !tare_run_is_open() && loaded_in == getpid() &&
           (was_started_by_tare || tare_is_linked_with_runtime()) &&
           (milliseconds_of_children() == earlier_children || tare_output_is_unused());
}

// Exit handlers and destructors run in either order, depending on how this library was loaded. The run ends
// in a handler that follows all destructors, so that the program's own have been recorded and none needs a
// thread.
static void on_program_exit(int status, void *unused) {
    (void)unused;
    came_too_early = !has_run_destructors;
    if (came_too_early)
        return;
    if (owes_a_run()) {
        tare_run_start_at_birth();
        tare_thread();
    }
    // Exit would do this next. These writes belong in the run, and must not depend on the finish being
    // allowed to end.
    if (is_recorded() || is_dormant_child())
        fcloseall();
    if (end_with(status))
        finish_undisturbed();
}

__attribute__((destructor(101))) static void unload(void) {
    has_run_destructors = true;
    if (came_too_early)
        on_exit(on_program_exit, NULL);
}

#ifdef TARE_STATIC
// Linked in by an installation that has not been moved.
extern const char tare_tool_path[] __attribute__((weak));

static bool try_tool(const char *start, size_t length, const char *end) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", (int)length, start, end);
    return path[0] == '/' && access(path, X_OK) == 0 && memcpy(tool, path, sizeof path);
}

static void find_tool(void) {
    if (tare_tool_path && try_tool("", 0, tare_tool_path))
        return;
    for (const char *folder = secure_getenv("PATH"); folder && *folder; folder += *folder == ':') {
        const size_t length = strcspn(folder, ":");
        if (length && try_tool(folder, length, "/tare"))
            return;
        folder += length;
    }
}
#else
static void find_tool(void) {
    Dl_info self;
    if (dladdr(tool, &self) && realpath(self.dli_fname, tool))
        snprintf(strrchr(tool, '/'), sizeof tool - (size_t)(strrchr(tool, '/') - tool), "/../../bin/tare");
}
#endif

void tare_exit_prepare(void) {
    const char *started = getenv(TARE_STARTED_VARIABLE);
    loaded_in = getpid();
    was_started_by_tare = started && strtol(started, NULL, 10) == loaded_in;
    find_tool();
    earlier_children = milliseconds_of_children();
    on_exit(on_program_exit, NULL);
}
