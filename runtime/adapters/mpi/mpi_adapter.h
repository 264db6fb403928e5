// What the statements of calls.def use. Nothing here adds a message to the program's.
#pragma once

#define WRAP_KIND MPI
#define WRAP_FILE "MPI"
#define WRAP_SUCCEEDED(result) ((result) == MPI_SUCCESS)

#include "adapters/mpi/job.h"
#include "adapters/wrap/call.h"
#include "adapters/wrap/heap.h"

#include <mpi.h>

// handles.c: what is known about MPI's handles. Several things may have one handle; the oldest comes first.
enum sort { COMMUNICATORS, REQUESTS, MESSAGES, WINDOWS, FILES, GROUPS, CREATIONS, NEIGHBOURS, SORTS };
#define HANDLE(handle) ((uintptr_t)(handle))
// A copy of `value`, or NULL without memory.
void *remember(enum sort sort, uintptr_t handle, const void *value, size_t size);
// The same in two steps, for a value that is made in place.
void *new_value(size_t size);
void *attach_value(enum sort sort, uintptr_t handle, void *value);
void *recall(enum sort sort, uintptr_t handle);
// Copies the value out first, unless `size` is 0.
bool forget(enum sort sort, uintptr_t handle, void *value, size_t size);
// The same without a copy. NULL if there is none.
void *detach_value(enum sort sort, uintptr_t handle);
void free_value(void *value);
// Not 0, and not given out before.
uint64_t new_id(void);
// By the id 0 the finish knows that a request's start is not in the trace.
static inline uint64_t request_id(const struct call *call) {
    return is_traced(call) ? new_id() : 0;
}

static inline uint64_t mix(uint64_t key, uint64_t value) {
    key = (key ^ value) * 0x9e3779b97f4a7c15u + 1;
    return key ^ key >> 29;
}

// lifetime.c
void start_mpi(struct call *call);
int end_mpi(struct call *call);

// communicators.c
struct communicator {
    uint32_t scope; // TARE_NONE if it reaches outside the job
    uint64_t key;
    int rank, size, peers; // `peers` is the size of the other group, or `size`
    bool is_inter;
    uint64_t freed_key;                  // equals `key` once the handle is freed
    const struct neighbours *neighbours; // NULL until they are needed
    uint32_t neighbour_requests;
};
void start_communicators(void);
extern struct communicator world;
const struct communicator *find_communicator(MPI_Comm handle);
static inline const struct communicator *communicator_of(MPI_Comm handle) {
    return handle == MPI_COMM_WORLD ? &world : find_communicator(handle);
}
// A collective that makes or frees a handle. `created` is a new communicator's scope, or TARE_NONE.
void record_handle_change(struct call *call, uint32_t among, OTF2_CollectiveOp kind, uint32_t created);
// `among` is the communicator whose members all make this call.
void created(struct call *call, MPI_Comm parent, MPI_Comm handle, MPI_Comm among);
uint32_t duplicated(MPI_Comm parent, MPI_Comm handle);
// After it has been freed: until then, its attributes' callbacks may use it.
void forget_communicator(MPI_Comm handle, uint64_t key);
void destroyed(struct call *call, uint32_t scope);
// A window or a file. All members give it the same key.
uint32_t define_over(const struct communicator *parent, enum tare_scope_kind kind, const char *name,
                     uint64_t *key);
// The ranks of a group in MPI_COMM_WORLD, in `*ranks` for the caller to heap_free; returns their number.
int world_ranks(MPI_Group group, int **ranks);
uint32_t define_group(const int *ranks, int count);

// postings.c
struct posting {
    struct posting *earlier, *later;
    uint64_t number;
    uint32_t scope, peer, tag;
    bool is_overtaken;
};
// NULL without memory.
struct posting *post_receive(uint32_t scope, uint32_t peer, uint32_t tag);
// `own` is NULL for a blocking receive or a probe, and `status` for one that got nothing. Returns whether it
// came in turn.
bool end_posting(struct posting *own, uint32_t scope, const MPI_Status *status);

// messages.c
// A call that fails sends nothing. So once the program has set an error handler, sends are recorded only when
// they have returned. Until then they are recorded first, for the sake of jobs that hang.
extern bool errors_may_return;
bool has_failed_in_part(int result);
// A message that is truncated has been sent and received all the same.
static inline bool took_place(int result) {
    return result == MPI_SUCCESS || has_failed_in_part(result);
}
#define SEND(description)                                                                                    \
    const bool is_send_deferred = errors_may_return;                                                         \
    if (call.token && !is_send_deferred)                                                                     \
    sending(&call, description)
#define END_SEND(description)                                                                                \
    if (call.token && is_send_deferred && took_place(result))                                                \
    sending(&call, description)
#define NEED_STATUS(status)                                                                                  \
    MPI_Status own_status;                                                                                   \
    (status) = (status) == MPI_STATUS_IGNORE ? &own_status : (status)
uint64_t size_of(int count, MPI_Datatype type);
uint64_t bytes_in(const MPI_Status *status);
// Its scope is TARE_NONE if there is nothing to record.
IN_WRAPPER struct tare_operation message(int count, MPI_Datatype type, int peer, int tag, MPI_Comm handle,
                                         bool synchronous) {
    const struct communicator *communicator = communicator_of(handle);
    const bool exists = peer == MPI_ANY_SOURCE || (peer >= 0 && peer < communicator->peers);
    return (struct tare_operation){.level = synchronous ? TARE_SYNCHRONOUS : 0,
                                   .scope = exists ? communicator->scope : TARE_NONE,
                                   .peer = peer == MPI_ANY_SOURCE ? TARE_NONE : (uint32_t)peer,
                                   .tag = tag == MPI_ANY_TAG ? TARE_NONE : (uint32_t)tag,
                                   .bytes = size_of(count, type)};
}

IN_WRAPPER void sending(struct call *call, struct tare_operation message) {
    message.kind = TARE_SEND;
    if (message.scope != TARE_NONE)
        before(call, message);
}

void received(struct call *call, int result, MPI_Comm communicator, const MPI_Status *status);
void finish_receive(struct call *call, uint32_t scope, uint64_t id, struct posting *posting, uint8_t kind,
                    const MPI_Status *status);
// A matched probe counts as posting the receive. `take_probed` returns that record; its id is 0 if there is
// none.
void probed(struct call *call, MPI_Comm communicator, const MPI_Status *status, const MPI_Message *matched);
struct tare_operation take_probed(const MPI_Message *matched);

// requests.c
struct request {
    struct tare_operation operation; // that started it
    bool active, persistent, cancelling, has_signalled;
    bool began_in_gap;
    struct posting *posting; // of a receive
    uint32_t created;        // a communicator, plus 1
    const struct neighbours *neighbours;
    uint32_t signal; // between them
};

enum { FEW_REQUESTS = 32 };
struct waiting {
    int count;
    MPI_Request *requests;      // as they were before the call
    const MPI_Request *handles; // the program's own
    MPI_Status *statuses;
    void *allocated;
    MPI_Request few_requests[FEW_REQUESTS];
    MPI_Status few_statuses[FEW_REQUESTS];
};

#define WAITING(count, requests, statuses, status_count)                                                     \
    struct waiting waiting;                                                                                  \
    (statuses) = prepare_waiting(&waiting, count, requests, statuses, status_count)
MPI_Status *prepare_waiting(struct waiting *waiting, int count, const MPI_Request *requests,
                            MPI_Status *statuses, int status_count);
// `count` requests are complete: those at `indices`, or else the first.
void completed(struct call *call, struct waiting *waiting, int result, int count, const int *indices);
void tested(struct call *call, struct waiting *waiting, int result, int count, const int *indices);
void keep_request(int result, const MPI_Request *handle, const struct request *request);
void keep_persistent(int result, const MPI_Request *handle, struct tare_operation message, uint8_t kind);

IN_WRAPPER void keep_message(MPI_Request handle, struct tare_operation message) {
    struct request *request =
        handle != MPI_REQUEST_NULL && message.scope != TARE_NONE ? new_value(sizeof *request) : NULL;
    if (!request)
        return;
    *request = (struct request){.operation = {message.kind, .scope = message.scope, .id = message.id},
                                .active = true};
    if (message.kind == TARE_IRECV_REQUEST)
        request->posting = post_receive(message.scope, message.peer, message.tag);
    attach_value(REQUESTS, HANDLE(handle), request);
}

IN_WRAPPER void send_request(struct call *call, MPI_Request handle, struct tare_operation message) {
    message.kind = TARE_ISEND;
    message.id = request_id(call);
    if (message.scope != TARE_NONE)
        before(call, message);
    if (is_traced(call))
        keep_message(handle, message);
}

// Unless the message has an id, this call posts the receive.
IN_WRAPPER void receive_request(struct call *call, MPI_Request handle, struct tare_operation message) {
    message.kind = TARE_IRECV_REQUEST;
    if (!message.id && message.scope != TARE_NONE && is_traced(call)) {
        message.id = new_id();
        after(call, message);
    }
    keep_message(handle, message);
}

// After MPI_Request_get_status, which leaves the request to be freed later.
void inspected(struct call *call, MPI_Request handle, bool is_complete, const MPI_Status *status);
void start_requests(struct call *call, int count, const MPI_Request *handles);
void note_cancel(MPI_Request handle);
int free_request(struct call *call, MPI_Request *handle);
void complete_freed_requests(struct call *call);

// windows.c
enum { EVERY_TARGET = -100 };
#define TRANSFER(kind_, type, window, target, sent, got, handle)                                             \
    transfer(&call, window, target,                                                                          \
             (struct tare_operation){.kind = (kind_), .detail = (type), .bytes = (sent), .received = (got)}, \
             handle)
void transfer(struct call *call, MPI_Win handle, int target, struct tare_operation operation,
              const MPI_Request *request);
void window_created(struct call *call, MPI_Comm communicator, MPI_Win handle, bool allocates);
uint32_t forget_window(MPI_Win handle);
void window_destroyed(struct call *call, uint32_t scope);
void fenced(struct call *call, MPI_Win handle);
void lock_requested(struct call *call, MPI_Win handle, int target, int type);
// `how` is "flush", "flush_local" or "unlock".
void flushed(struct call *call, MPI_Win handle, int target, const char *how);
void expose(struct call *call, MPI_Win handle, MPI_Group group);
void exposure_ended(struct call *call, MPI_Win handle);
void access_started(struct call *call, MPI_Win handle, MPI_Group group);
void end_access(struct call *call, MPI_Win handle);
void access_ended(struct call *call, MPI_Win handle);

// files.c
enum {
    IS_COLLECTIVE = OTF2_IO_OPERATION_FLAG_COLLECTIVE,
    IS_NON_BLOCKING = OTF2_IO_OPERATION_FLAG_NON_BLOCKING
};
// For the parts of a call's name.
#define MODE_read OTF2_IO_OPERATION_MODE_READ
#define MODE_write OTF2_IO_OPERATION_MODE_WRITE
#define IO_FLAGS 0
#define IO_FLAGS_shared 0
#define IO_FLAGS_all IS_COLLECTIVE
#define IO_FLAGS_ordered IS_COLLECTIVE
void file_opened(struct call *call, MPI_Comm communicator, const char *name, int mode, MPI_File handle);
uint32_t forget_file(MPI_File handle);
void sought(struct call *call, MPI_File handle, MPI_Offset offset, int whence, bool shared);
struct tare_operation begin_io(struct call *call, MPI_File handle, OTF2_IoOperationMode mode, uint64_t bytes,
                               unsigned flags);
void end_io(struct call *call, struct tare_operation begun, const MPI_Status *status);
// Without a request, it is the first half of a split collective.
void io_issued(struct call *call, int result, MPI_File handle, struct tare_operation begun,
               const MPI_Request *request);
struct tare_operation split_io(MPI_File handle);
