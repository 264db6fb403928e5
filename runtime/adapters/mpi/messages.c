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

// Source and tag come from the status, since the call may have had wildcards.
void finish_receive(struct call *call, uint32_t scope, uint64_t id, struct posting *posting, uint8_t kind,
                    const MPI_Status *status) {
    const bool has_message = scope != TARE_NONE && status->MPI_SOURCE >= 0,
               is_in_turn = end_posting(posting, scope, has_message ? status : NULL);
    if (call->token && has_message)
        after(call, (struct tare_operation){.kind = kind,
                                            .level = is_in_turn ? 0 : TARE_OUT_OF_TURN,
                                            .scope = scope,
                                            .peer = (uint32_t)status->MPI_SOURCE,
                                            .tag = (uint32_t)status->MPI_TAG,
                                            .bytes = bytes_in(status),
                                            .id = id});
}

void received(struct call *call, int result, MPI_Comm communicator, const MPI_Status *status) {
    if (call->token && took_place(result))
        finish_receive(call, communicator_of(communicator)->scope, 0, NULL, TARE_RECV, status);
}

void probed(struct call *call, MPI_Comm communicator, const MPI_Status *status, const MPI_Message *matched) {
    struct tare_operation probe =
        message(0, MPI_BYTE, status->MPI_SOURCE, status->MPI_TAG, communicator, false);
    if (probe.scope == TARE_NONE)
        return;
    probe.kind = TARE_PROBE;
    probe.id = probe.tag;
    probe.level = end_posting(NULL, probe.scope, status) ? 0 : TARE_OUT_OF_TURN;
    after(call, probe);
    if (!matched)
        return;
    probe.kind = TARE_IRECV_REQUEST;
    probe.id = request_id(call);
    after(call, probe);
    remember(MESSAGES, HANDLE(*matched), &probe, sizeof probe);
}

struct tare_operation take_probed(const MPI_Message *matched) {
    struct tare_operation probe = {.scope = TARE_NONE};
    if (matched)
        forget(MESSAGES, HANDLE(*matched), &probe, sizeof probe);
    return probe;
}
