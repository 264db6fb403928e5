// The files are beside the run or, for a job on one host, in the launcher's folder. The answer is gathered up
// a binary tree of ranks and passed down again, so that each looks for three files only.
#include "adapters/mpi/presence.h"
#include "record/adapter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAG = 0 }; // these messages come before any of the program's between the same two ranks

static char prefix[PATH_MAX]; // of the files' paths
static int own_rank;
static bool is_announced, owns_file;

static char *file_of(char path[PATH_MAX + 16], int rank) {
    snprintf(path, PATH_MAX + 16, "%s%d", prefix, rank);
    return path;
}

void announce_presence(void) {
    const char *job = getenv("PMIX_NAMESPACE"), *rank = getenv("PMIX_RANK"),
               *on_host = getenv("PMIX_SERVER_TMPDIR"), *size = getenv("OMPI_COMM_WORLD_SIZE"),
               *local_size = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (!job || !rank)
        return;
    const bool is_local = on_host && size && local_size && strcmp(size, local_size) == 0;
    snprintf(prefix, sizeof prefix, "%s/.tare-job-%s-",
             is_local ? on_host : tare_job_parent_directory((char[PATH_MAX]){0}), job);
    own_rank = atoi(rank);
    // The file is there already if this process is a helper that the rank has started.
    const int file =
        open(file_of((char[PATH_MAX + 16]){0}, own_rank), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    owns_file = file >= 0;
    is_announced = owns_file || errno == EEXIST;
    if (owns_file)
        close(file);
}

static bool is_present(int rank) {
    return access(file_of((char[PATH_MAX + 16]){0}, rank), F_OK) == 0;
}

static bool hear_from(int rank) {
    int answer = false;
    PMPI_Recv(&answer, 1, MPI_INT, rank, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return answer;
}

static void tell(int rank, int answer) {
    PMPI_Send(&answer, 1, MPI_INT, rank, TAG, MPI_COMM_WORLD);
}

bool all_are_present(int rank, int size) {
    if (!*prefix || size == 1)
        return true;
    if (!is_announced)
        return false;
    const int parent = (rank - 1) / 2, first_child = 2 * rank + 1;
    bool all = true, has_child[2] = {false, false};
    for (int i = 0; i < 2 && first_child + i < size; i++) {
        has_child[i] = is_present(first_child + i);
        all &= has_child[i] && hear_from(first_child + i);
    }
    if (rank > 0 && is_present(parent)) {
        tell(parent, all);
        all = hear_from(parent);
    } else if (rank > 0) {
        all = false;
        tare_speak_for_job();
    }
    for (int i = 0; i < 2; i++)
        if (has_child[i])
            tell(first_child + i, all);
    return all;
}

void withdraw_presence(void) {
    if (owns_file)
        unlink(file_of((char[PATH_MAX + 16]){0}, own_rank));
    owns_file = false;
}
