// Reads, writes and maps files, each within one call. The C library's open, write and close are cancellation
// points; the bare system calls are not.
#include "record/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): sanitizers take `clone` for a
// fork
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

struct request {
    bool (*use)(int descriptor, struct request *request);
    const char *path;
    int flags;
    uint64_t offset;
    size_t size, hole_start, hole_end;
    void *bytes;
    bool holds_lock, succeeded;
};

static bool open_and_use(struct request *request) {
    const int descriptor =
        (int)syscall(SYS_openat, AT_FDCWD, request->path, request->flags | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    const bool used = request->use(descriptor, request);
    const int cause = errno;
    const bool closed = syscall(SYS_close, descriptor) == 0; // NFS reports a failed write here
    if (!used)
        errno = cause;
    return used && closed;
}

static int use_with_own_descriptors(void *argument) {
    struct request *request = argument;
    syscall(SYS_close, STDIN_FILENO);
    request->succeeded = open_and_use(request);
    return 0;
}

// With a full table of descriptors, a task that has a copy of it does the work, while this thread waits.
static bool serve(struct request *request) {
    enum { STACK_SIZE = 32768 };
    if (open_and_use(request))
        return true;
    char *stack = errno == EMFILE ? tare_memory(STACK_SIZE) : NULL;
    if (!stack)
        return false;
    sigset_t signals;
    tare_block_signals(&signals);
    __clone(use_with_own_descriptors, stack + STACK_SIZE,
            CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK, request);
    tare_restore_signals(&signals);
    tare_unmap(stack, STACK_SIZE);
    return request->succeeded;
}

// Growing a file past the limit would raise SIGXFSZ.
static bool serve_growing(struct request *request) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && request->offset + request->size > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    request->flags = O_RDWR | O_CREAT;
    return serve(request);
}

// Writing zeros reserves space on every file system, unlike fallocate, and leaves the pages ready in the
// cache.
static bool write_range(int descriptor, const char *bytes, uint64_t start, uint64_t end) {
    static char zeros[65536];
    for (uint64_t at = start; at < end;) {
        const size_t size = bytes || end - at < sizeof zeros ? end - at : sizeof zeros;
        const long written =
            syscall(SYS_pwrite64, descriptor, bytes ? bytes + (at - start) : zeros, size, at);
        if (written < 0 && errno != EINTR)
            return false;
        at += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

// The last blocks of a full disk are better left to the program.
static void give_back(int descriptor, off_t size) {
    const int cause = errno;
    syscall(SYS_ftruncate, descriptor, size);
    errno = cause;
}

static bool write_bytes(int descriptor, struct request *request) {
    const off_t size = lseek(descriptor, 0, SEEK_END);
    if (write_range(descriptor, request->bytes, request->offset, request->offset + request->size))
        return true;
    give_back(descriptor, size);
    return false;
}

static bool map_bytes(int descriptor, struct request *request) {
    if (request->holds_lock)
        flock(descriptor, LOCK_EX | LOCK_NB);
    const off_t size = lseek(descriptor, 0, SEEK_END);
    const uint64_t rest = (uint64_t)size > request->hole_end ? (uint64_t)size : request->hole_end;
    if (size >= 0 && write_range(descriptor, NULL, (uint64_t)size, request->hole_start) &&
        write_range(descriptor, NULL, rest, request->offset + request->size))
        request->bytes = tare_map(request->size, descriptor, request->offset);
    if (!request->bytes)
        give_back(descriptor, size);
    return request->bytes;
}

static bool read_bytes(int descriptor, struct request *request) {
    const long count = syscall(SYS_read, descriptor, request->bytes, request->size);
    request->size = (size_t)count;
    return count >= 0;
}

bool tare_write_at(const char *path, uint64_t offset, const void *bytes, size_t size) {
    return serve_growing(&(struct request){
        .use = write_bytes, .path = path, .offset = offset, .size = size, .bytes = (void *)bytes});
}

static void *map(struct request request) {
    request.use = map_bytes;
    if (serve_growing(&request))
        return request.bytes;
    if (request.bytes)
        tare_unmap(request.bytes, request.size);
    return NULL;
}

void *tare_map_file(const char *path, uint64_t offset, size_t size, bool hold) {
    return map((struct request){.path = path, .offset = offset, .size = size, .holds_lock = hold});
}

void *tare_map_file_with_hole(const char *path, size_t size, size_t hole_start, size_t hole_end) {
    return map((struct request){.path = path, .size = size, .hole_start = hole_start, .hole_end = hole_end});
}

size_t tare_read_start(const char *path, void *bytes, size_t size) {
    struct request request = {
        .use = read_bytes, .path = path, .flags = O_RDONLY, .size = size, .bytes = bytes};
    return serve(&request) ? request.size : 0;
}
