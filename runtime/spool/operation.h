// The operations that all programming models are translated into. They follow OTF2's records, whose
// constants they use for `detail` and `level`.
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

// Identifier, OTF2 record, its fields (trace/otf2/records.h), and whether it happens before or after the real
// call. The order is part of the spool format: add at the end.
#define TARE_OPERATIONS(X)                                                                                   \
    X(SEND, MpiSend, MESSAGE, EARLY)                                                                         \
    X(ISEND, MpiIsend, REQUESTED_MESSAGE, EARLY)                                                             \
    X(ISEND_COMPLETE, MpiIsendComplete, REQUEST, LATE)                                                       \
    X(IRECV_REQUEST, MpiIrecvRequest, REQUEST, LATE)                                                         \
    X(RECV, MpiRecv, MESSAGE, LATE)                                                                          \
    X(IRECV, MpiIrecv, REQUESTED_MESSAGE, LATE)                                                              \
    X(CANCELLED, MpiRequestCancelled, REQUEST, LATE)                                                         \
    X(COLLECTIVE_BEGIN, MpiCollectiveBegin, NOTHING, EARLY)                                                  \
    X(COLLECTIVE_END, MpiCollectiveEnd, COLLECTIVE, LATE)                                                    \
    X(COLLECTIVE_REQUEST, NonBlockingCollectiveRequest, REQUEST, EARLY)                                      \
    X(COLLECTIVE_COMPLETE, NonBlockingCollectiveComplete, REQUESTED_COLLECTIVE, LATE)                        \
    X(COMMUNICATOR_CREATE, CommCreate, COMMUNICATOR, LATE)                                                   \
    X(COMMUNICATOR_DESTROY, CommDestroy, COMMUNICATOR, LATE)                                                 \
    X(WINDOW_CREATE, RmaWinCreate, WINDOW, LATE)                                                             \
    X(WINDOW_DESTROY, RmaWinDestroy, WINDOW, LATE)                                                           \
    X(WINDOW_COLLECTIVE_BEGIN, RmaCollectiveBegin, NOTHING, EARLY)                                           \
    X(WINDOW_COLLECTIVE_END, RmaCollectiveEnd, WINDOW_COLLECTIVE, LATE)                                      \
    X(GROUP_SYNC, RmaGroupSync, GROUP_SYNC, LATE)                                                            \
    X(REMOTE_LOCK_REQUEST, RmaRequestLock, REMOTE_LOCK, EARLY)                                               \
    X(REMOTE_LOCK_ACQUIRE, RmaAcquireLock, REMOTE_LOCK, LATE)                                                \
    X(REMOTE_LOCK_RELEASE, RmaReleaseLock, REMOTE_UNLOCK, LATE)                                              \
    X(WAIT_ON_VALUE, RmaWaitChange, WINDOW, LATE)                                                            \
    X(PUT, RmaPut, TRANSFER, EARLY)                                                                          \
    X(GET, RmaGet, TRANSFER, EARLY)                                                                          \
    X(ATOMIC, RmaAtomic, ATOMIC, EARLY)                                                                      \
    X(TRANSFER_DONE, RmaOpCompleteBlocking, COMPLETION, LATE)                                                \
    X(TRANSFER_DONE_LOCALLY, RmaOpCompleteNonBlocking, COMPLETION, LATE)                                     \
    X(TRANSFER_DONE_REMOTELY, RmaOpCompleteRemote, COMPLETION, LATE)                                         \
    X(FORK, ThreadFork, FORK, EARLY)                                                                         \
    X(JOIN, ThreadJoin, MODEL, EARLY)                                                                        \
    X(TEAM_BEGIN, ThreadTeamBegin, COMMUNICATOR, LATE)                                                       \
    X(TEAM_END, ThreadTeamEnd, COMMUNICATOR, EARLY)                                                          \
    X(LOCK_ACQUIRE, ThreadAcquireLock, LOCK, LATE)                                                           \
    X(LOCK_RELEASE, ThreadReleaseLock, LOCK, EARLY)                                                          \
    X(TASK_CREATE, ThreadTaskCreate, TASK, EARLY)                                                            \
    X(TASK_SWITCH, ThreadTaskSwitch, TASK, LATE)                                                             \
    X(TASK_COMPLETE, ThreadTaskComplete, TASK, EARLY)                                                        \
    X(THREAD_CREATE, ThreadCreate, THREAD, EARLY)                                                            \
    X(THREAD_BEGIN, ThreadBegin, THREAD, LATE)                                                               \
    X(THREAD_WAIT, ThreadWait, THREAD, LATE)                                                                 \
    X(THREAD_END, ThreadEnd, THREAD, EARLY)                                                                  \
    X(FILE_OPEN, IoCreateHandle, OPEN, LATE)                                                                 \
    X(FILE_CLOSE, IoDestroyHandle, HANDLE, LATE)                                                             \
    X(FILE_SEEK, IoSeek, SEEK, LATE)                                                                         \
    X(IO_BEGIN, IoOperationBegin, IO_BEGIN, EARLY)                                                           \
    X(IO_COMPLETE, IoOperationComplete, IO_COMPLETE, LATE)                                                   \
    X(IO_ISSUED, IoOperationIssued, IO_ISSUED, LATE)

// These have no record of OTF2's, and are written as parameters with this name.
#define TARE_OWN_OPERATIONS(X)                                                                               \
    X(THREAD_BARRIER, "tare: barrier of threads", LATE) /* `id` names it, `peer` is its size */              \
    X(SIGNAL, "tare: signal", EARLY)    /* to the AWAIT of `id` in rank `peer` of `scope`, or of the job */  \
    X(AWAIT, "tare: await", LATE)       /* the SIGNAL of `id` from rank `peer` */                            \
    X(ALLOCATE, "tare: allocate", LATE) /* `bytes` of symmetric memory at address `id` */                    \
    X(FREE, "tare: free", EARLY)        /* the same at `id` */                                               \
    X(PROBE, "tare: probe", LATE)       /* saw a message with the tag `id` and left it */                    \
    X(POLLED, "tare: polled", EARLY)    /* in vain, for `id` nanoseconds since the last of these */          \
    X(CALL_SITE, "tare: call site",                                                                          \
      EARLY) /* `id` is that of this call, and the thread's next of its region */                            \
    /* Only in archives: `id` is microseconds << 32 | a row of the stacks. */                                \
    X(SAMPLE, "tare: sample", EARLY)                                                                         \
    /* In place of an operation of the kind `detail`, or of all those of its call. */                        \
    X(HALF_TRACED, "tare: partner between windows", EARLY)

enum tare_operation_kind {
#define X(identifier, ...) TARE_##identifier,
    TARE_OPERATIONS(X) TARE_LAST_RECORD = 127,
    TARE_OWN_OPERATIONS(X)
#undef X
        TARE_OPERATION_END
};

// The `level` of a send that cannot complete before its receive is posted, of a receive whose serial may be
// that of another, and of a collective among neighbours.
enum { TARE_SYNCHRONOUS = 1, TARE_OUT_OF_TURN = 1, TARE_AMONG_NEIGHBOURS = 1 };

struct tare_operation {
    uint8_t kind, detail, level, padding;
    uint32_t scope; // a communicator, window, team or file; TARE_NONE if there is none
    uint32_t peer;  // a rank in the scope: partner, root or target
    uint32_t tag;
    uint64_t bytes, received, id;
};

static_assert(sizeof(struct tare_operation) == 40, "part of the spool format");

// The five parts of an operation, as arguments. In registers they need not be stored piecemeal and then read
// whole, which stalls.
#define TARE_PARTS_OF(operation)                                                                             \
    (operation).kind | (uint64_t)(operation).detail << 8 | (uint64_t)(operation).level << 16 |               \
        (uint64_t)(operation).scope << 32,                                                                   \
        (operation).peer | (uint64_t)(operation).tag << 32, (operation).bytes, (operation).received,         \
        (operation).id
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the parts must be the bytes of the structure");

// In a spool, a message or a signal has its number within its channel in `received`, and a collective has
// it in `tag`. 0 if it has none.
static inline uint64_t tare_serial_of(const struct tare_operation *operation) {
    const uint8_t kind = operation->kind;
    if (kind == TARE_COLLECTIVE_END || kind == TARE_COLLECTIVE_REQUEST || kind == TARE_WINDOW_COLLECTIVE_END)
        return operation->tag;
    return kind <= TARE_IRECV || kind == TARE_PROBE || kind == TARE_SIGNAL || kind == TARE_AWAIT
               ? operation->received
               : 0;
}

// Both ways. Not for an operation that still has its serial.
static inline uint64_t tare_bytes_moved(const struct tare_operation *operation) {
    const uint8_t kind = operation->kind;
    return kind == TARE_CANCELLED || kind == TARE_FILE_SEEK || kind == TARE_IO_BEGIN
               ? 0
               : operation->bytes + operation->received;
}

// The ways in which data goes to a known rank.
enum tare_way { TARE_BY_SEND, TARE_BY_PUT, TARE_BY_GET, TARE_WAYS };

// Whether the operation is traffic of this way, and of how many bytes.
static inline bool tare_is_traffic(const struct tare_operation *operation, enum tare_way way,
                                   uint64_t *bytes) {
    const uint8_t kind = operation->kind;
    *bytes = kind == TARE_ATOMIC && way == TARE_BY_GET ? operation->received : operation->bytes;
    return way == TARE_BY_SEND  ? kind == TARE_SEND || kind == TARE_ISEND
           : way == TARE_BY_PUT ? kind == TARE_PUT || kind == TARE_ATOMIC
                                : kind == TARE_GET || (kind == TARE_ATOMIC && operation->received);
}

static inline int tare_is_operation_kind(unsigned kind) {
    return kind <= TARE_IO_ISSUED || (kind > TARE_LAST_RECORD && kind < TARE_OPERATION_END);
}
