// What the process was started with and must keep: its rank, its standard error, and its floating-point
// state.
#include "record/stack.h"
#include "record/system.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
uint64_t tare_save_float_state(void) {
    enum { WITHOUT_TRAPS = 0x1f80 };
    const uint64_t saved = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(WITHOUT_TRAPS);
    return saved;
}

void tare_restore_float_state(uint64_t saved) {
    __builtin_ia32_ldmxcsr((uint32_t)saved);
}
#else
uint64_t tare_save_float_state(void) {
    uint64_t control, status;
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr; msr fpcr, xzr" : "=r"(control), "=r"(status));
    return control << 32 | status;
}

void tare_restore_float_state(uint64_t saved) {
    __asm__ volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(saved >> 32), "r"(saved & UINT32_MAX));
}
#endif

static struct stat first_stderr;

static unsigned long launcher_rank;
bool tare_speaks;

unsigned long tare_launcher_rank(void) {
    return launcher_rank;
}

// Tcl's exec collects it in a deleted file, and takes any text there for a failure. SQLite is built and
// tested so.
static bool stderr_must_stay_empty(void) {
    char path[PATH_MAX] = "";
    return S_ISREG(first_stderr.st_mode) && !first_stderr.st_nlink &&
           readlink("/proc/self/fd/2", path, sizeof path - 1) > 0 &&
           strncmp(basename(path), "tcl_", strlen("tcl_")) == 0;
}

void tare_note_surroundings(void) {
    static const char *const variables[] = {"SLURM_PROCID", "PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        launcher_rank = value ? strtoul(value, NULL, 10) : launcher_rank;
    }
    if (fstat(STDERR_FILENO, &first_stderr) != 0 || stderr_must_stay_empty())
        first_stderr = (struct stat){0};
}

bool tare_stderr_is_unchanged(void) {
    struct stat now;
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

struct message {
    const char *format;
    va_list arguments;
};

static void write_message(void *argument) {
    struct message *message = argument;
    char line[1024] = "tare: ";
    vsnprintf(line + strlen(line), sizeof line - strlen(line) - 1, message->format, message->arguments);
    const size_t length = strlen(line);
    line[length] = '\n';

    // A closed pipe or a file at its size limit must not kill the program.
    sigset_t fatal, saved;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    tare_block_signals(&saved);
    if ((!launcher_rank || tare_speaks) && tare_stderr_is_unchanged() &&
        syscall(SYS_write, STDERR_FILENO, line, length + 1) < 0 && (errno == EPIPE || errno == EFBIG))
        syscall(SYS_rt_sigtimedwait, &fatal, NULL, &(struct timespec){0}, _NSIG / 8);
    tare_restore_signals(&saved);
}

void tare_say(const char *format, ...) {
    struct message message = {.format = format};
    va_start(message.arguments, format);
    tare_with_room(write_message, &message);
    va_end(message.arguments);
}

const char *tare_error_text(int number) {
    const char *text = strerrordesc_np(number); // strerror may allocate to translate
    return text ? text : "unknown error";
}
