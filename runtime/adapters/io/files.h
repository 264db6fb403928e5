// The files that the program has opened, and the recording of what it does with them. All of this keeps
// errno, and may run in a signal handler.
#pragma once

#include "record/adapter.h"

#include <sys/stat.h>

#define IO_CALL(name, role) TARE_CALL(name, "POSIX I/O", IO, role)

struct tare_file;

// A call in progress. Without a file it is only noted how long it sleeps, as it may on a pipe.
struct tare_io {
    struct tare_file *file;
    struct tare_call *call;
    uint64_t start;
};

extern struct tare_call tare_read_call, tare_write_call, tare_seek_call;

// NULL unless the descriptor is a file on a disk. `given` is the name by which it was opened, or "".
struct tare_file *tare_identify_file(int descriptor, const struct stat *status, const char *given);

static inline uint64_t tare_identity_of(const struct stat *status) {
    return status->st_ino << 20 ^ status->st_dev;
}

// Calls are recorded when they have returned, so that one which is cancelled leaves nothing open.
struct tare_io tare_io_begin(struct tare_call *call, struct tare_file *file);
// `name` is as the program gave it, and `start` is a tare_call_time().
void tare_io_opened(int descriptor, const char *name, uint64_t start);
// `mode` is an OTF2_IoOperationMode. Returns `result`.
long tare_io_moved(struct tare_io io, uint8_t mode, uint64_t asked, long result);
void tare_io_sought(struct tare_io io, int64_t offset, int whence, int64_t position);
// Also forgets the descriptor, which another thread may get at any moment after the call.
struct tare_io tare_io_begin_close(int descriptor);
void tare_io_closed(struct tare_io io);

// Makes any system call, as `syscall` does.
long tare_io_syscall(long number, long a, long b, long c, long d, long e, long f);

// Has the C library's streams report their system calls.
void tare_watch_streams(void);
