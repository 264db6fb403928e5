#include "adapters/io/files.h"
#include "adapters/io/descriptors.h"
#include "record/adapter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_FILES = 1 << 13,
    EVENTS_PER_CALL = 12, // of the default mode's budget: a call with its records is that much trace
};
enum { SLOW_NANOSECONDS = 1000000 }; // a call that takes this long is in the trace whatever the budget

// One for each name. It is also one handle of the trace, which is open from its first record to a close.
struct tare_file {
    uint64_t key;
    _Atomic uint32_t scope; // plus 1
    _Atomic int open_in;    // the process whose trace has the handle open
    _Atomic int flags;      // of the latest open
    char name[];
};

static struct tare_file ignored;

// Needs the lock.
static struct tare_file *file_named(const char *name) {
    static struct tare_map by_name;
    static struct tare_arena arena;
    static uint32_t count;
    if (strncmp(name, "/proc/", strlen("/proc/")) == 0 || strncmp(name, "/sys/", strlen("/sys/")) == 0)
        return &ignored;
    if (count >= MOST_FILES && !tare_map_get(&by_name, tare_hash(0, name, strlen(name))))
        name = "(other files)";
    const uint64_t key = tare_hash(0, name, strlen(name));
    struct tare_file *file = (void *)tare_map_get(&by_name, key);
    if (!file && (file = tare_arena_take(&arena, sizeof *file + strlen(name) + 1))) {
        file->key = key;
        memcpy(file->name, name, strlen(name) + 1);
        tare_map_put(&by_name, key, (uintptr_t)file);
        count++;
    }
    return file;
}

// Without snprintf, which takes kilobytes of the stack.
static const char *link_to(int descriptor) {
    static const char folder[] = "/proc/self/fd/";
    static char link[32];
    char *start = link + sizeof link - 1;
    do
        *--start = (char)('0' + descriptor % 10);
    while (descriptor /= 10);
    // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the number follows
    return memcpy(start - strlen(folder), folder, strlen(folder));
}

// The kernel knows the whole path, but asking costs as much as the open did, so the answer is kept.
struct tare_file *tare_identify_file(int descriptor, const struct stat *status, const char *given) {
    static struct tare_map by_identity;
    static uint32_t count;
    if (!S_ISREG(status->st_mode) && !S_ISBLK(status->st_mode))
        return NULL;
    const uint64_t identity = tare_hash(tare_identity_of(status), given, strlen(given));
    struct tare_file *file = (void *)tare_map_get(&by_identity, identity);
    if (!file) {
        static char path[PATH_MAX];
        sigset_t signals;
        tare_lock(&signals);
        const ssize_t length = status->st_nlink ? readlink(link_to(descriptor), path, sizeof path - 1) : 0;
        path[length > 0 ? length : 0] = '\0';
        file = file_named(length > 0          ? path
                          : !status->st_nlink ? "(temporary files)"
                          : *given            ? given
                                              : "(other files)");
        if (file && *given && count++ < 4 * MOST_FILES)
            tare_map_put(&by_identity, identity, (uintptr_t)file);
        tare_unlock(&signals);
    }
    if (!file)
        tare_note_incident(TARE_LOST_ACCOUNTS, 1);
    if (!file || file == &ignored)
        return NULL;
    file->flags = fcntl(descriptor, F_GETFL);
    return file;
}

static struct tare_subject describe(const void *file) {
    return (struct tare_subject){.kind = TARE_ACCOUNT_FILE, .file = ((const struct tare_file *)file)->name};
}

static struct tare_operation opening(const struct tare_file *file) {
    const int flags = file->flags, access = flags & O_ACCMODE;
    return (struct tare_operation){.kind = TARE_FILE_OPEN,
                                   .scope = file->scope - 1,
                                   .detail = access == O_RDONLY   ? OTF2_IO_ACCESS_MODE_READ_ONLY
                                             : access == O_WRONLY ? OTF2_IO_ACCESS_MODE_WRITE_ONLY
                                                                  : OTF2_IO_ACCESS_MODE_READ_WRITE,
                                   .peer = flags & O_APPEND ? OTF2_IO_STATUS_FLAG_APPEND : 0};
}

static void operate_on(struct tare_file *file, struct tare_operation operation) {
    if (!file->scope) {
        const struct tare_scope_entry entry = {.key = file->key,
                                               .kind = TARE_SCOPE_FILE,
                                               .paradigm = OTF2_PARADIGM_NONE,
                                               .is_local = true,
                                               .parent = TARE_NONE};
        tare_own_work_begin();
        file->scope = tare_define_scope(&entry, NULL, file->name) + 1;
        tare_own_work_end();
    }
    if (!file->scope)
        return;
    const struct tare_operation open = opening(file);
    if (atomic_exchange(&file->open_in, operation.kind == TARE_FILE_CLOSE ? 0 : tare_files_process) !=
        tare_files_process)
        tare_operate(&open);
    operation.scope = open.scope;
    if (operation.kind != TARE_FILE_OPEN)
        tare_operate(&operation);
}

// The totals have every call. The trace has those that the mode can afford. `first` may be NULL.
static void record(struct tare_io io, enum tare_file_use use, uint64_t bytes,
                   const struct tare_operation *first, struct tare_operation last) {
    if (!io.file || tare_locked)
        return;
    const bool is_recording = tare_is_recording(); // this makes a forked child's run
    const uint64_t end = tare_call_time(), ticks = end > io.start ? end - io.start : 0;
    const int saved_errno = errno;
    const bool is_traced =
        is_recording && (ticks > tare_ticks_in(SLOW_NANOSECONDS) || tare_call_is_worth_timing(io.call) ||
                         tare_call_is_affordable(io.call, EVENTS_PER_CALL));
    const uintptr_t token = is_traced ? tare_call_enter_since(io.call, io.start) : 0;
    if (token) {
        if (first)
            operate_on(io.file, *first);
        tare_stamp();
        operate_on(io.file, last);
        tare_call_leave(token, true);
    }
    struct tare_account *account = tare_account_of(io.file->key, describe, io.file);
    if (account) {
        tare_add_to(&account->uses[use].calls, 1);
        tare_add_to(&account->uses[use].bytes, bytes);
        tare_add_to(&account->uses[use].ticks, ticks);
    }
    errno = saved_errno;
}

struct tare_io tare_io_begin(struct tare_call *call, struct tare_file *file) {
    return (struct tare_io){file, call, file ? tare_call_time() : tare_sleep_begin()};
}

void tare_io_opened(int descriptor, const char *name, uint64_t start) {
    static struct tare_call call = IO_CALL("open", FILE_IO_METADATA);
    record((struct tare_io){tare_descriptor_opened(descriptor, name), &call, start}, TARE_OTHER_USE, 0, NULL,
           (struct tare_operation){.kind = TARE_FILE_OPEN});
}

long tare_io_moved(struct tare_io io, uint8_t mode, uint64_t asked, long result) {
    const uint64_t bytes = result > 0 ? (uint64_t)result : 0;
    if (io.file)
        record(
            io, mode == OTF2_IO_OPERATION_MODE_READ ? TARE_READING : TARE_WRITING, bytes,
            &(struct tare_operation){.kind = TARE_IO_BEGIN, .detail = mode, .bytes = asked, .id = io.start},
            (struct tare_operation){.kind = TARE_IO_COMPLETE, .bytes = bytes, .id = io.start});
    else
        tare_sleep_end(io.start);
    return result;
}

void tare_io_sought(struct tare_io io, int64_t offset, int whence, int64_t position) {
    record(io, TARE_OTHER_USE, 0, NULL,
           (struct tare_operation){.kind = TARE_FILE_SEEK,
                                   .bytes = (uint64_t)offset,
                                   .received = (uint64_t)position,
                                   .detail = whence == SEEK_CUR    ? OTF2_IO_SEEK_FROM_CURRENT
                                             : whence == SEEK_END  ? OTF2_IO_SEEK_FROM_END
                                             : whence == SEEK_DATA ? OTF2_IO_SEEK_DATA
                                             : whence == SEEK_HOLE ? OTF2_IO_SEEK_HOLE
                                                                   : OTF2_IO_SEEK_FROM_START});
}

struct tare_io tare_io_begin_close(int descriptor) {
    static struct tare_call call = IO_CALL("close", FILE_IO_METADATA);
    return tare_io_begin(&call, tare_descriptor_closing(descriptor));
}

void tare_io_closed(struct tare_io io) {
    record(io, TARE_OTHER_USE, 0, NULL, (struct tare_operation){.kind = TARE_FILE_CLOSE});
}
