// The calls that open, use and close descriptors. These are the C library's own, beneath any other tool's, so
// what is recorded is what reaches the system. Their names that end in 64 are aliases.
#include "adapters/io/descriptors.h"
#include "adapters/io/files.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <linux/close_range.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct tare_call tare_read_call = IO_CALL("read", FILE_IO), tare_write_call = IO_CALL("write", FILE_IO),
                 tare_seek_call = IO_CALL("lseek", FILE_IO_METADATA);
static struct tare_call sync_call = IO_CALL("fsync", FILE_IO);

// After a failure the list may not be readable.
static uint64_t size_of(const struct iovec *parts, int count, ssize_t result) {
    uint64_t size = 0;
    for (int i = 0; result >= 0 && i < count; i++)
        size += parts[i].iov_len;
    return size;
}

// The time of a call that reads one file and writes another is the writing's.
static long transferred(struct tare_io reading, struct tare_io writing, uint64_t asked, long result) {
    if (!writing.file)
        return tare_io_moved(reading, OTF2_IO_OPERATION_MODE_READ, asked, result);
    tare_io_moved(writing, OTF2_IO_OPERATION_MODE_WRITE, asked, result);
    return tare_io_moved(tare_io_begin(reading.call, reading.file), OTF2_IO_OPERATION_MODE_READ, asked,
                         result);
}

static int made_pair(int result, const int ends[2]) {
    for (int i = 0; result == 0 && i < 2; i++)
        tare_descriptor_is_no_file(ends[i]);
    return result;
}

#define LIST(...) __VA_ARGS__

// Starts the definition of a wrapper, which calls the function as real_NAME.
#define WRAPPER(type, function, ...)                                                                         \
    static type (*real_##function)(__VA_ARGS__);                                                             \
    static type watch_##function(__VA_ARGS__)

#define MOVES(type, function, call, mode, asked, parameters, ...)                                            \
    WRAPPER(type, function, LIST parameters) {                                                               \
        const struct tare_io io = tare_io_begin(&(call), tare_file_at(descriptor));                          \
        const type result = real_##function(__VA_ARGS__);                                                    \
        return (type)tare_io_moved(io, OTF2_IO_OPERATION_MODE_##mode, asked, result);                        \
    }
#define READS(function, ...) MOVES(ssize_t, function, tare_read_call, READ, __VA_ARGS__)
#define WRITES(function, ...) MOVES(ssize_t, function, tare_write_call, WRITE, __VA_ARGS__)
#define SYNCS(function, ...) MOVES(int, function, sync_call, FLUSH, 0, __VA_ARGS__)

#define TRANSFERS(function, parameters, ...)                                                                 \
    WRAPPER(ssize_t, function, LIST parameters) {                                                            \
        const struct tare_io reading = tare_io_begin(&tare_read_call, tare_file_at(from)),                   \
                             writing = tare_io_begin(&tare_write_call, tare_file_at(to));                    \
        return transferred(reading, writing, size, real_##function(__VA_ARGS__));                            \
    }

#define OPENS(type, function, descriptor, parameters, ...)                                                   \
    WRAPPER(type, function, LIST parameters) {                                                               \
        const uint64_t start = tare_call_time();                                                             \
        type result = real_##function(__VA_ARGS__);                                                          \
        tare_io_opened(descriptor, name, start);                                                             \
        return result;                                                                                       \
    }
#define OPENS_DESCRIPTOR(function, ...) OPENS(int, function, result, __VA_ARGS__)
#define OPENS_STREAM(function, ...) OPENS(FILE *, function, result ? result->_fileno : -1, __VA_ARGS__)

#define COPIES(function, parameters, ...)                                                                    \
    WRAPPER(int, function, LIST parameters) {                                                                \
        return tare_descriptor_copied(descriptor, real_##function(__VA_ARGS__));                             \
    }

#define MAKES_NO_FILE(function, parameters, ...)                                                             \
    WRAPPER(int, function, LIST parameters) {                                                                \
        const uint64_t start = tare_sleep_begin();                                                           \
        const int made = real_##function(__VA_ARGS__);                                                       \
        tare_sleep_end(start);                                                                               \
        return tare_descriptor_is_no_file(made);                                                             \
    }

#define MAKES_PAIR(function, parameters, ...)                                                                \
    WRAPPER(int, function, LIST parameters) {                                                                \
        return made_pair(real_##function(__VA_ARGS__), ends);                                                \
    }

#define IS_UNSEEN(function, parameters, ...)                                                                 \
    WRAPPER(int, function, LIST parameters) {                                                                \
        tare_note_incident(TARE_UNSEEN_IO, 1);                                                               \
        return real_##function(__VA_ARGS__);                                                                 \
    }

// On both architectures a variadic argument is passed like any other, so a missing mode is harmless.
// clang-format off
READS(read, size, (int descriptor, void *bytes, size_t size), descriptor, bytes, size)
READS(pread, size, (int descriptor, void *bytes, size_t size, off_t at), descriptor, bytes, size, at)
READS(__read_chk, size, (int descriptor, void *bytes, size_t size, size_t room), descriptor, bytes, size, room)
READS(__pread_chk, size, (int descriptor, void *bytes, size_t size, off_t at, size_t room), descriptor, bytes, size, at, room)
READS(__pread64_chk, size, (int descriptor, void *bytes, size_t size, off_t at, size_t room), descriptor, bytes, size, at, room)
READS(readv, size_of(parts, count, result), (int descriptor, const struct iovec *parts, int count), descriptor, parts, count)
READS(preadv, size_of(parts, count, result), (int descriptor, const struct iovec *parts, int count, off_t at), descriptor, parts, count, at)
READS(preadv2, size_of(parts, count, result), (int descriptor, const struct iovec *parts, int count, off_t at, int flags), descriptor, parts, count, at, flags)
WRITES(write, size, (int descriptor, const void *bytes, size_t size), descriptor, bytes, size)
WRITES(pwrite, size, (int descriptor, const void *bytes, size_t size, off_t at), descriptor, bytes, size, at)
WRITES(writev, size_of(parts, count, result), (int descriptor, const struct iovec *parts, int count), descriptor, parts, count)
WRITES(pwritev, size_of(parts, count, result), (int descriptor, const struct iovec *parts, int count, off_t at), descriptor, parts, count, at)
WRITES(pwritev2, size_of(parts, count, result), (int descriptor, const struct iovec *parts, int count, off_t at, int flags), descriptor, parts, count, at, flags)
SYNCS(fsync, (int descriptor), descriptor)
SYNCS(fdatasync, (int descriptor), descriptor)
SYNCS(syncfs, (int descriptor), descriptor)
SYNCS(sync_file_range, (int descriptor, off_t at, off_t size, unsigned flags), descriptor, at, size, flags)
TRANSFERS(sendfile, (int to, int from, off_t *at, size_t size), to, from, at, size)
TRANSFERS(copy_file_range, (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags), from, from_at, to, to_at, size, flags)
TRANSFERS(splice, (int from, off_t *from_at, int to, off_t *to_at, size_t size, unsigned flags), from, from_at, to, to_at, size, flags)
OPENS_DESCRIPTOR(open, (const char *name, int flags, mode_t mode), name, flags, mode)
OPENS_DESCRIPTOR(openat, (int folder, const char *name, int flags, mode_t mode), folder, name, flags, mode)
OPENS_DESCRIPTOR(__open_2, (const char *name, int flags), name, flags)
OPENS_DESCRIPTOR(__open64_2, (const char *name, int flags), name, flags)
OPENS_DESCRIPTOR(__openat_2, (int folder, const char *name, int flags), folder, name, flags)
OPENS_DESCRIPTOR(__openat64_2, (int folder, const char *name, int flags), folder, name, flags)
OPENS_DESCRIPTOR(creat, (const char *name, mode_t mode), name, mode)
OPENS_DESCRIPTOR(mkstemp, (char *name), name)
OPENS_DESCRIPTOR(mkostemp, (char *name, int flags), name, flags)
OPENS_DESCRIPTOR(mkstemps, (char *name, int suffix), name, suffix)
OPENS_DESCRIPTOR(mkostemps, (char *name, int suffix, int flags), name, suffix, flags)
OPENS_STREAM(fopen, (const char *name, const char *mode), name, mode)
OPENS_STREAM(freopen, (const char *name, const char *mode, FILE *stream), name, mode, stream)
OPENS_STREAM(freopen64, (const char *name, const char *mode, FILE *stream), name, mode, stream)
COPIES(dup, (int descriptor), descriptor)
COPIES(dup2, (int descriptor, int wanted), descriptor, wanted)
COPIES(dup3, (int descriptor, int wanted, int flags), descriptor, wanted, flags)
MAKES_NO_FILE(socket, (int domain, int type, int protocol), domain, type, protocol)
MAKES_NO_FILE(accept, (int listener, void *address, void *size), listener, address, size)
MAKES_NO_FILE(accept4, (int listener, void *address, void *size, int flags), listener, address, size, flags)
MAKES_NO_FILE(eventfd, (unsigned value, int flags), value, flags)
MAKES_PAIR(pipe, (int ends[2]), ends)
MAKES_PAIR(pipe2, (int ends[2], int flags), ends, flags)
MAKES_PAIR(socketpair, (int domain, int type, int protocol, int ends[2]), domain, type, protocol, ends)
IS_UNSEEN(aio_read, (void *request), request)
IS_UNSEEN(aio_write, (void *request), request)
IS_UNSEEN(lio_listio, (int mode, void *requests, int count, void *signal), mode, requests, count, signal)
IS_UNSEEN(io_uring_queue_init, (unsigned size, void *ring, unsigned flags), size, ring, flags)
IS_UNSEEN(io_uring_queue_init_params, (unsigned size, void *ring, void *parameters), size, ring, parameters)
IS_UNSEEN(io_submit, (void *context, long count, void *requests), context, count, requests)
// clang-format on

WRAPPER(FILE *, tmpfile, void) {
    const uint64_t start = tare_call_time();
    FILE *stream = real_tmpfile();
    tare_io_opened(stream ? stream->_fileno : -1, NULL, start);
    return stream;
}

WRAPPER(FILE *, fdopen, int descriptor, const char *mode) {
    tare_file_at(descriptor);
    return real_fdopen(descriptor, mode);
}

WRAPPER(int, fcntl, int descriptor, int command, void *argument) {
    const int result = real_fcntl(descriptor, command, argument);
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? tare_descriptor_copied(descriptor, result)
                                                            : result;
}

WRAPPER(off_t, lseek, int descriptor, off_t offset, int whence) {
    const struct tare_io io = tare_io_begin(&tare_seek_call, tare_file_at(descriptor));
    const off_t position = real_lseek(descriptor, offset, whence);
    tare_io_sought(io, offset, whence, position);
    return position;
}

WRAPPER(int, close, int descriptor) {
    const struct tare_io io = tare_io_begin_close(descriptor);
    const int result = real_close(descriptor);
    tare_io_closed(io);
    return result;
}

WRAPPER(int, close_range, unsigned first, unsigned last, int flags) {
    if (!flags || flags == CLOSE_RANGE_UNSHARE)
        tare_descriptors_closing(first, last);
    return real_close_range(first, last, flags);
}

WRAPPER(void, closefrom, int first) {
    tare_descriptors_closing(first > 0 ? (unsigned)first : 0, ~0u);
    real_closefrom(first);
}

WRAPPER(void *, mmap, void *address, size_t size, int protection, int flags, int descriptor, off_t at) {
    if (!(flags & MAP_ANONYMOUS) && tare_known_file_at(descriptor))
        tare_note_incident(TARE_UNSEEN_IO, 1);
    return real_mmap(address, size, protection, flags, descriptor, at);
}

__attribute__((noinline)) static long use_file(long number, long a, long b, long c, long d, long e, long f) {
    const bool reads = number == SYS_read || number == SYS_pread64 || number == SYS_readv ||
                       number == SYS_preadv || number == SYS_preadv2;
    const bool is_single =
        number == SYS_read || number == SYS_pread64 || number == SYS_write || number == SYS_pwrite64;
    const struct tare_io io = tare_io_begin(reads ? &tare_read_call : &tare_write_call, tare_file_at((int)a));
    const long result = syscall(number, a, b, c, d, e, f);
    return tare_io_moved(io, reads ? OTF2_IO_OPERATION_MODE_READ : OTF2_IO_OPERATION_MODE_WRITE,
                         is_single ? (uint64_t)c : size_of((const void *)b, (int)c, result), result);
}

__attribute__((noinline)) static long transfer(long number, long a, long b, long c, long d, long e, long f) {
    const bool sends = number == SYS_sendfile;
    const struct tare_io reading = tare_io_begin(&tare_read_call, tare_file_at((int)(sends ? b : a))),
                         writing = tare_io_begin(&tare_write_call, tare_file_at((int)(sends ? a : c)));
    return transferred(reading, writing, (uint64_t)(sends ? d : e), syscall(number, a, b, c, d, e, f));
}

// A descriptor that this opens is found out at its first use. It ends in a tail call, since clone comes here
// too.
long tare_io_syscall(long number, long a, long b, long c, long d, long e, long f) {
    switch (number) {
        // clang-format off
    case SYS_read: case SYS_pread64: case SYS_readv: case SYS_preadv: case SYS_preadv2:
    case SYS_write: case SYS_pwrite64: case SYS_writev: case SYS_pwritev: case SYS_pwritev2:
        return use_file(number, a, b, c, d, e, f);
    case SYS_sendfile: case SYS_copy_file_range: case SYS_splice:
        return transfer(number, a, b, c, d, e, f);
    // clang-format on
    case SYS_close:
        tare_descriptor_closing((int)a);
        break;
    case SYS_close_range:
        if (!c || c == CLOSE_RANGE_UNSHARE)
            tare_descriptors_closing((unsigned)a, (unsigned)b);
        break;
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
        tare_descriptor_closing((int)b);
        break;
    case SYS_io_setup:
    case SYS_io_uring_setup:
        tare_note_incident(TARE_UNSEEN_IO, 1);
        break;
    default:
        break;
    }
    return syscall(number, a, b, c, d, e, f);
}

#define WATCH(function) {.name = #function, .replacement = watch_##function, .original = &real_##function}

__attribute__((constructor(102))) static void start(void) {
    // clang-format off
    static const struct tare_binding bindings[] = {
        WATCH(read), WATCH(pread), WATCH(__read_chk), WATCH(__pread_chk), WATCH(__pread64_chk), WATCH(readv),
        WATCH(preadv), WATCH(preadv2), WATCH(write), WATCH(pwrite), WATCH(writev), WATCH(pwritev), WATCH(pwritev2),
        WATCH(fsync), WATCH(fdatasync), WATCH(syncfs), WATCH(sync_file_range), WATCH(sendfile),
        WATCH(copy_file_range), WATCH(splice), WATCH(open), WATCH(openat), WATCH(__open_2), WATCH(__open64_2),
        WATCH(__openat_2), WATCH(__openat64_2), WATCH(creat), WATCH(mkstemp), WATCH(mkostemp), WATCH(mkstemps),
        WATCH(mkostemps), WATCH(fopen), WATCH(freopen), WATCH(freopen64), WATCH(tmpfile), WATCH(fdopen), WATCH(dup),
        WATCH(dup2), WATCH(dup3), WATCH(fcntl), WATCH(socket), WATCH(accept), WATCH(accept4), WATCH(eventfd),
        WATCH(pipe), WATCH(pipe2), WATCH(socketpair), WATCH(lseek), WATCH(close), WATCH(close_range),
        WATCH(closefrom), WATCH(mmap), WATCH(aio_read), WATCH(aio_write), WATCH(lio_listio)};
    // clang-format on
    static const struct tare_binding in_uring[] = {WATCH(io_uring_queue_init),
                                                   WATCH(io_uring_queue_init_params)},
                                     in_aio[] = {WATCH(io_submit)};
    if (!tare_is_measuring())
        return;
    tare_accounts_prepare();
    tare_descriptors_prepare();
    tare_watch_streams();
    tare_bind_library(LIBC_SO, bindings, sizeof bindings / sizeof *bindings, TARE_IN_PROGRAM);
    tare_bind_library("liburing.so.2", in_uring, sizeof in_uring / sizeof *in_uring, TARE_IN_PROGRAM);
    tare_bind_library("libaio.so.1", in_aio, 1, TARE_IN_PROGRAM);
}
