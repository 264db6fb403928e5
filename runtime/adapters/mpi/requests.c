#include "adapters/mpi/collectives.h"

// Receives that the program freed before they were complete are kept under this handle, and completed at the
// end.
#define FREED HANDLE(MPI_REQUEST_NULL)

struct freed_receive {
    MPI_Request handle;
    struct request request;
};

void keep_request(int result, const MPI_Request *handle, const struct request *request) {
    if (result == MPI_SUCCESS && handle && *handle != MPI_REQUEST_NULL &&
        request->operation.scope != TARE_NONE && (request->active || request->persistent))
        remember(REQUESTS, HANDLE(*handle), request, sizeof *request);
}

void keep_persistent(int result, const MPI_Request *handle, struct tare_operation message, uint8_t kind) {
    message.kind = kind;
    message.id = new_id();
    keep_request(result, handle, &(struct request){.operation = message, .persistent = true});
}

void start_requests(struct call *call, int count, const MPI_Request *handles) {
    for (int i = 0; i < count; i++) {
        struct request *request = recall(REQUESTS, HANDLE(handles[i]));
        if (!request || !request->persistent)
            continue;
        request->active = call->token;
        request->cancelling = false;
        request->began_in_gap = !is_traced(call);
        if (request->active && request->operation.kind == TARE_IRECV_REQUEST)
            request->posting =
                post_receive(request->operation.scope, request->operation.peer, request->operation.tag);
        before(call, request->operation);
    }
}

void note_cancel(MPI_Request handle) {
    struct request *request = handle == MPI_REQUEST_NULL ? NULL : recall(REQUESTS, HANDLE(handle));
    if (request)
        request->cancelling = true;
}

static void record_completion(struct call *call, const struct request *request, const MPI_Status *status) {
    const uint64_t id = request->began_in_gap ? 0 : request->operation.id;
    int cancelled = 0;
    if (request->cancelling)
        PMPI_Test_cancelled(status, &cancelled);
    if (cancelled)
        end_posting(request->posting, TARE_NONE, NULL);
    if (cancelled || request->operation.kind == TARE_ISEND) {
        after(call, (struct tare_operation){.kind = cancelled ? TARE_CANCELLED : TARE_ISEND_COMPLETE,
                                            .scope = TARE_NONE,
                                            .id = id});
    } else if (request->operation.kind == TARE_IRECV_REQUEST) {
        finish_receive(call, request->operation.scope, id, request->posting, TARE_IRECV, status);
    } else if (request->operation.kind == TARE_IO_BEGIN) {
        end_io(call, request->operation, status);
    } else {
        struct tare_operation operation = request->operation;
        signal_neighbours(call, request, TARE_AWAIT);
        if (request->created)
            after(call,
                  (struct tare_operation){.kind = TARE_COMMUNICATOR_CREATE, .scope = request->created - 1});
        operation.kind =
            operation.kind == TARE_COLLECTIVE_REQUEST ? TARE_COLLECTIVE_COMPLETE : TARE_TRANSFER_DONE_LOCALLY;
        after(call, operation);
    }
}

static struct request *request_of(MPI_Request handle) {
    return handle == MPI_REQUEST_NULL ? NULL : recall(REQUESTS, HANDLE(handle));
}

// Returns whether the request is forgotten.
static bool complete(struct call *call, MPI_Request handle, const MPI_Status *status) {
    struct request *request = handle == MPI_REQUEST_NULL ? NULL : detach_value(REQUESTS, HANDLE(handle));
    if (!request)
        return true;
    if (request->active)
        record_completion(call, request, status);
    request->active = false;
    if (request->persistent)
        return !attach_value(REQUESTS, HANDLE(handle), request);
    free_value(request);
    return true;
}

void inspected(struct call *call, MPI_Request handle, bool is_complete, const MPI_Status *status) {
    struct request *request = is_complete ? request_of(handle) : NULL;
    end_poll(call, request && request->active);
    if (!request || !request->active)
        return;
    request->active = false;
    record_completion(call, request, status);
}

int free_request(struct call *call, MPI_Request *handle) {
    if (!handle || *handle == MPI_REQUEST_NULL)
        return PMPI_Request_free(handle);
    struct freed_receive freed = {*handle, {.active = false}};
    forget(REQUESTS, HANDLE(*handle), &freed.request, sizeof freed.request);
    // OTF2 has the same record for a send that is released.
    if (freed.request.active && freed.request.operation.kind == TARE_ISEND)
        after(call, (struct tare_operation){
                        .kind = TARE_ISEND_COMPLETE, .scope = TARE_NONE, .id = freed.request.operation.id});
    if (!freed.request.active || freed.request.operation.kind != TARE_IRECV_REQUEST ||
        !remember(REQUESTS, FREED, &freed, sizeof freed))
        return PMPI_Request_free(handle);
    *handle = MPI_REQUEST_NULL;
    // A program that frees all its receives must not run out of requests.
    int done = 1;
    MPI_Status status;
    for (const struct freed_receive *oldest;
         !has_threads && (oldest = recall(REQUESTS, FREED)) &&
         PMPI_Request_get_status(oldest->handle, &done, &status) == MPI_SUCCESS && done;) {
        forget(REQUESTS, FREED, &freed, sizeof freed);
        record_completion(call, &freed.request, &status);
        PMPI_Request_free(&freed.handle);
    }
    return MPI_SUCCESS;
}

void complete_freed_requests(struct call *call) {
    for (struct freed_receive freed; forget(REQUESTS, FREED, &freed, sizeof freed);) {
        int done = 0;
        MPI_Status status;
        if (PMPI_Request_get_status(freed.handle, &done, &status) == MPI_SUCCESS && done)
            record_completion(call, &freed.request, &status);
        PMPI_Request_free(&freed.handle);
    }
}

MPI_Status *prepare_waiting(struct waiting *waiting, int count, const MPI_Request *requests,
                            MPI_Status *statuses, int status_count) {
    waiting->count = requests && count > 0 ? count : 0;
    waiting->allocated =
        count > FEW_REQUESTS ? heap_allocate((size_t)count * (sizeof(MPI_Request) + sizeof *statuses)) : NULL;
    if (count > FEW_REQUESTS && !waiting->allocated) {
        waiting->count = 0;
        return statuses;
    }
    waiting->handles = requests;
    waiting->requests = waiting->allocated ? waiting->allocated : waiting->few_requests;
    for (int i = 0; i < waiting->count; i++)
        waiting->requests[i] = requests[i];
    // NOLINTNEXTLINE(misc-redundant-expression): MPI does not promise that the two are equal
    const bool ignored = status_count == 1 ? statuses == MPI_STATUS_IGNORE || statuses == MPI_STATUSES_IGNORE
                                           : statuses == MPI_STATUSES_IGNORE;
    if (ignored)
        statuses = waiting->allocated ? (MPI_Status *)(waiting->requests + count) : waiting->few_statuses;
    return waiting->statuses = statuses;
}

// NULL if the call has no such result.
static MPI_Request *result_at(const struct waiting *waiting, const int *indices, int i) {
    const int index = indices ? indices[i] : i;
    return index >= 0 && index < waiting->count ? &waiting->requests[index] : NULL;
}

void completed(struct call *call, struct waiting *waiting, int result, int count, const int *indices) {
    for (int i = 0; i < count && i < waiting->count; i++) {
        MPI_Request *handle = result_at(waiting, indices, i);
        const bool is_pending =
            result == MPI_ERR_IN_STATUS && waiting->statuses[i].MPI_ERROR == MPI_ERR_PENDING;
        if (handle && !is_pending && complete(call, *handle, &waiting->statuses[i]))
            *handle = MPI_REQUEST_NULL;
    }
    // MPI frees a request that has failed, even a persistent one, and will use its handle again.
    for (int i = 0; result != MPI_SUCCESS && i < waiting->count; i++) {
        const MPI_Request *handle = result_at(waiting, NULL, i);
        struct request failed;
        if (handle && *handle != MPI_REQUEST_NULL && waiting->handles[i] == MPI_REQUEST_NULL &&
            forget(REQUESTS, HANDLE(*handle), &failed, sizeof failed) && failed.active)
            end_posting(failed.posting, TARE_NONE, NULL);
    }
    heap_free(waiting->allocated);
}

// A test of requests that are already done succeeds, but is no more news than one that fails.
void tested(struct call *call, struct waiting *waiting, int result, int count, const int *indices) {
    if (!count && result == MPI_SUCCESS && !waiting->allocated) { // as most tests end
        end_poll(call, false);
        return;
    }
    bool has_news = false;
    for (int i = 0; i < count && i < waiting->count && !has_news; i++) {
        const MPI_Request *handle = result_at(waiting, indices, i);
        const struct request *request = handle ? request_of(*handle) : NULL;
        has_news = request && request->active;
    }
    end_poll(call, has_news);
    completed(call, waiting, result, count, indices);
}
