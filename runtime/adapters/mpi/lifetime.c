#include "adapters/mpi/mpi_adapter.h"

void start_mpi(struct call *call) {
    int level;
    PMPI_Query_thread(&level);
    tare_messages_are_concurrent = has_threads = level == MPI_THREAD_MULTIPLE;
    if (!tare_mpi_job_start(OTF2_PARADIGM_MPI))
        return;
    start_communicators();
    record_handle_change(call, communicator_of(MPI_COMM_WORLD)->scope, OTF2_COLLECTIVE_OP_CREATE_HANDLE,
                         TARE_NONE);
}

static void record_end(void *context) {
    struct call *call = context;
    complete_freed_requests(call);
    record_handle_change(call, communicator_of(MPI_COMM_WORLD)->scope, OTF2_COLLECTIVE_OP_DESTROY_HANDLE,
                         TARE_NONE);
    call->stamped = false; // the call goes on
}

int end_mpi(struct call *call) {
    return tare_mpi_job_finalize(PMPI_Finalize, record_end, call);
}

__attribute__((constructor)) static void load(void) {
    bind_wrappers(TARE_MPI_LIBRARY);
    tare_mpi_job_prepare();
}
