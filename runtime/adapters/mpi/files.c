#include "adapters/mpi/mpi_adapter.h"

struct file {
    uint32_t scope;
    struct tare_operation split; // MPI allows one split collective at a time
};

static uint32_t scope_of(MPI_File handle) {
    const struct file *file = recall(FILES, HANDLE(handle));
    return file ? file->scope : TARE_NONE;
}

void file_opened(struct call *call, MPI_Comm communicator, const char *name, int mode, MPI_File handle) {
    uint64_t key;
    const struct file file = {define_over(communicator_of(communicator), TARE_SCOPE_FILE, name, &key),
                              {.scope = TARE_NONE}};
    remember(FILES, HANDLE(handle), &file, sizeof file);
    if (file.scope != TARE_NONE)
        after(call,
              (struct tare_operation){.kind = TARE_FILE_OPEN,
                                      .scope = file.scope,
                                      .detail = mode & MPI_MODE_RDONLY   ? OTF2_IO_ACCESS_MODE_READ_ONLY
                                                : mode & MPI_MODE_WRONLY ? OTF2_IO_ACCESS_MODE_WRITE_ONLY
                                                                         : OTF2_IO_ACCESS_MODE_READ_WRITE,
                                      .tag = (mode & MPI_MODE_CREATE ? OTF2_IO_CREATION_FLAG_CREATE : 0) |
                                             (mode & MPI_MODE_EXCL ? OTF2_IO_CREATION_FLAG_EXCLUSIVE : 0),
                                      .peer = mode & MPI_MODE_APPEND ? OTF2_IO_STATUS_FLAG_APPEND : 0});
}

uint32_t forget_file(MPI_File handle) {
    struct file file = {.scope = TARE_NONE};
    forget(FILES, HANDLE(handle), &file, sizeof file);
    return file.scope;
}

void sought(struct call *call, MPI_File handle, MPI_Offset offset, int whence, bool shared) {
    MPI_Offset position = -1;
    if (scope_of(handle) == TARE_NONE)
        return;
    if (!shared) // asking for the shared position takes a lock
        PMPI_File_get_position(handle, &position);
    after(call, (struct tare_operation){.kind = TARE_FILE_SEEK,
                                        .scope = scope_of(handle),
                                        .bytes = (uint64_t)offset,
                                        .received = (uint64_t)position,
                                        .detail = whence == MPI_SEEK_SET   ? OTF2_IO_SEEK_FROM_START
                                                  : whence == MPI_SEEK_CUR ? OTF2_IO_SEEK_FROM_CURRENT
                                                                           : OTF2_IO_SEEK_FROM_END});
}

struct tare_operation begin_io(struct call *call, MPI_File handle, OTF2_IoOperationMode mode, uint64_t bytes,
                               unsigned flags) {
    const struct tare_operation operation = {.kind = TARE_IO_BEGIN,
                                             .scope = call->token ? scope_of(handle) : TARE_NONE,
                                             .tag = flags,
                                             .bytes = bytes,
                                             .id = new_id(),
                                             .detail = mode};
    if (operation.scope != TARE_NONE)
        before(call, operation);
    return operation;
}

void end_io(struct call *call, struct tare_operation begun, const MPI_Status *status) {
    if (begun.scope != TARE_NONE)
        after(call, (struct tare_operation){.kind = TARE_IO_COMPLETE,
                                            .scope = begun.scope,
                                            .bytes = status ? bytes_in(status) : 0,
                                            .id = begun.id});
}

void io_issued(struct call *call, int result, MPI_File handle, struct tare_operation begun,
               const MPI_Request *request) {
    if (result != MPI_SUCCESS) {
        end_io(call, begun, NULL);
        return;
    }
    if (begun.scope != TARE_NONE)
        after(call, (struct tare_operation){.kind = TARE_IO_ISSUED, .scope = begun.scope, .id = begun.id});
    struct file *file = request ? NULL : recall(FILES, HANDLE(handle));
    if (file)
        file->split = begun;
    keep_request(result, request, &(struct request){.operation = begun, .active = true});
}

struct tare_operation split_io(MPI_File handle) {
    const struct file *file = recall(FILES, HANDLE(handle));
    return file ? file->split : (struct tare_operation){.scope = TARE_NONE};
}
