#include "adapters/mpi/mpi_adapter.h"

bool errors_may_return;

bool has_failed_in_part(int result) {
    int class = MPI_ERR_UNKNOWN;
    PMPI_Error_class(result, &class);
    return class == MPI_ERR_TRUNCATE || class == MPI_ERR_IN_STATUS;
}

uint64_t size_of(int count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0 && type && type != MPI_DATATYPE_NULL)
        PMPI_Type_size_x(type, &size);
    return size > 0 ? (uint64_t)size * (uint64_t)count : 0;
}

uint64_t bytes_in(const MPI_Status *status) {
    int count = 0;
    MPI_Count bytes = 0;
    if (PMPI_Get_count(status, MPI_BYTE, &count) == MPI_SUCCESS && count != MPI_UNDEFINED)
        return (uint64_t)count;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

struct tare_operation message(int count, MPI_Datatype type, int peer, int tag, MPI_Comm handle,
                              bool synchronous) {
    const struct communicator *communicator = communicator_of(handle);
    const bool exists = peer == MPI_ANY_SOURCE || (peer >= 0 && peer < communicator->peers);
    return (struct tare_operation){.level = synchronous ? TARE_SYNCHRONOUS : 0,
                                   .scope = exists ? communicator->scope : TARE_NONE,
                                   .peer = peer == MPI_ANY_SOURCE ? TARE_NONE : (uint32_t)peer,
                                   .tag = tag == MPI_ANY_TAG ? TARE_NONE : (uint32_t)tag,
                                   .bytes = size_of(count, type)};
}

void sending(struct call *call, struct tare_operation message) {
    message.kind = TARE_SEND;
    if (message.scope != TARE_NONE)
        before(call, message);
}

// Source and tag come from the status, since the call may have had wildcards.
void finish_receive(struct call *call, struct tare_operation message, uint8_t kind,
                    const MPI_Status *status) {
    if (message.scope != TARE_NONE && status->MPI_SOURCE >= 0)
        after(call, (struct tare_operation){.kind = kind,
                                            .scope = message.scope,
                                            .peer = (uint32_t)status->MPI_SOURCE,
                                            .tag = (uint32_t)status->MPI_TAG,
                                            .bytes = bytes_in(status),
                                            .id = message.id});
}

void received(struct call *call, int result, MPI_Comm communicator, const MPI_Status *status) {
    if (call->token && took_place(result))
        finish_receive(call, (struct tare_operation){.scope = communicator_of(communicator)->scope},
                       TARE_RECV, status);
}

void probed(struct call *call, MPI_Comm communicator, const MPI_Status *status, const MPI_Message *matched) {
    struct tare_operation probe =
        message(0, MPI_BYTE, status->MPI_SOURCE, status->MPI_TAG, communicator, false);
    if (probe.scope == TARE_NONE)
        return;
    probe.kind = TARE_PROBE;
    probe.id = probe.tag;
    after(call, probe);
    if (!matched)
        return;
    probe.kind = TARE_IRECV_REQUEST;
    probe.id = call->token ? new_id() : 0;
    after(call, probe);
    remember(MESSAGES, HANDLE(*matched), &probe, sizeof probe);
}

struct tare_operation take_probed(const MPI_Message *matched) {
    struct tare_operation probe = {.scope = TARE_NONE};
    if (matched)
        forget(MESSAGES, HANDLE(*matched), &probe, sizeof probe);
    return probe;
}
