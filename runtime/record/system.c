#include "record/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void *tare_memory(size_t size) {
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct tare_arena_chunk {
    struct tare_arena_chunk *previous;
    size_t size;
    _Alignas(32) char bytes[];
};

void *tare_arena_take(struct tare_arena *arena, size_t size) {
    size = (size + 31) & ~(size_t)31;
    if (!arena->chunk || arena->used + size > arena->chunk->size) {
        const size_t capacity = size + (arena->chunk ? arena->chunk->size : 65536);
        struct tare_arena_chunk *chunk = tare_memory(sizeof *chunk + capacity);
        if (!chunk)
            return NULL;
        *chunk = (struct tare_arena_chunk){arena->chunk, capacity};
        *arena = (struct tare_arena){chunk, 0};
    }
    arena->used += size;
    return arena->chunk->bytes + arena->used - size;
}

void tare_arena_free(struct tare_arena *arena) {
    for (struct tare_arena_chunk *chunk = arena->chunk, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        munmap(chunk, sizeof *chunk + chunk->size);
    }
    arena->chunk = NULL;
}

// The C library's open, write and close are cancellation points; the bare system calls are not.
static int open_file(const char *path, int flags) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
}

static bool close_file(int descriptor, bool succeeded) {
    const int cause = errno;
    const bool closed = syscall(SYS_close, descriptor) == 0; // NFS reports a failed write here
    if (!succeeded)
        errno = cause;
    return succeeded && closed;
}

// Growing a file past the limit would raise SIGXFSZ.
static int open_to_grow(const char *path, uint64_t size) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    return open_file(path, O_RDWR | O_CREAT);
}

static bool write_all(int descriptor, uint64_t offset, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const long written = syscall(SYS_pwrite64, descriptor, bytes + done, size - done, offset + done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

bool tare_write_at(const char *path, uint64_t offset, const void *bytes, size_t size) {
    const int descriptor = open_to_grow(path, offset + size);
    return descriptor >= 0 && close_file(descriptor, write_all(descriptor, offset, bytes, size));
}

// Writing zeros works on every file system, unlike fallocate, and leaves the pages ready in the cache.
static bool extend(int descriptor, uint64_t size) {
    static char zeros[65536];
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    for (uint64_t end = (uint64_t)status.st_size; end < size; end += sizeof zeros)
        if (!write_all(descriptor, end, zeros, size - end < sizeof zeros ? size - end : sizeof zeros))
            return false;
    return true;
}

void *tare_map_file(const char *path, uint64_t offset, size_t size, bool hold) {
    const int descriptor = open_to_grow(path, offset + size);
    if (descriptor < 0)
        return NULL;
    if (hold)
        flock(descriptor, LOCK_EX | LOCK_NB);
    void *memory = extend(descriptor, offset + size)
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset)
                       : MAP_FAILED;
    if (close_file(descriptor, memory != MAP_FAILED))
        return memory;
    if (memory != MAP_FAILED)
        munmap(memory, size);
    return NULL;
}

size_t tare_read_start(const char *path, void *bytes, size_t size) {
    const int descriptor = open_file(path, O_RDONLY);
    if (descriptor < 0)
        return 0;
    const long count = syscall(SYS_read, descriptor, bytes, size);
    return close_file(descriptor, count >= 0) ? (size_t)count : 0;
}

TARE_THREAD_LOCAL bool tare_locked;
static atomic_flag lock = ATOMIC_FLAG_INIT;

bool tare_try_bare_lock(void) {
    return !atomic_flag_test_and_set_explicit(&lock, memory_order_acquire);
}

void tare_bare_unlock(void) {
    atomic_flag_clear_explicit(&lock, memory_order_release);
}

void tare_block_signals(sigset_t *saved_signals) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, saved_signals);
}

void tare_lock(sigset_t *saved_signals) {
    tare_block_signals(saved_signals);
    // Sleeping lets a holder of lower priority run.
    for (long wait = 1000; !tare_try_bare_lock(); wait += wait < 500000 ? wait : 0)
        syscall(SYS_nanosleep, &(struct timespec){0, wait}, NULL);
    tare_locked = true;
}

void tare_unlock(const sigset_t *saved_signals) {
    tare_locked = false;
    tare_bare_unlock();
    pthread_sigmask(SIG_SETMASK, saved_signals, NULL);
}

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

void tare_note_surroundings(void) {
    static const char *const variables[] = {"SLURM_PROCID", "PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        launcher_rank = value ? strtoul(value, NULL, 10) : launcher_rank;
    }
    fstat(STDERR_FILENO, &first_stderr);
}

bool tare_stderr_is_unchanged(void) {
    struct stat now;
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

void tare_say(const char *format, ...) {
    char line[1024] = "tare: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(line), sizeof line - strlen(line) - 1, format, arguments);
    va_end(arguments);
    const size_t length = strlen(line);
    line[length] = '\n';

    // A closed pipe or a file at its size limit must not kill the program.
    sigset_t fatal, saved;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &saved);
    if ((!launcher_rank || tare_speaks) && tare_stderr_is_unchanged() &&
        syscall(SYS_write, STDERR_FILENO, line, length + 1) < 0 && (errno == EPIPE || errno == EFBIG))
        syscall(SYS_rt_sigtimedwait, &fatal, NULL, &(struct timespec){0}, _NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

const char *tare_error_text(int number) {
    const char *text = strerrordesc_np(number); // strerror may allocate to translate
    return text ? text : "unknown error";
}
