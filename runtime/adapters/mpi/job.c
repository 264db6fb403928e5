#include "adapters/mpi/job.h"
#include "adapters/mpi/clocks.h"
#include "adapters/mpi/presence.h"
#include "adapters/mpi/transport.h"
#include "record/adapter.h"

#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <unistd.h>

// The module and its libraries abort if they cannot even start.
enum { ROOM_TO_LOAD = 20 << 20 };
enum { MOST_RANKS_PER_CORE = 4 };

// Only a library that tolerates faults has it.
extern int PMPIX_Comm_revoke(MPI_Comm communicator) __attribute__((weak));

static MPI_Comm ranks;
static double ticks_per_second; // of rank 0
static bool has_joined, has_failed;
static pid_t owner;
static const struct tare_replayer *replayer;
static jmp_buf giving_up;
static void (*record_end)(void *context), *record_context;

void tare_mpi_job_prepare(void) {
    announce_presence();
    owner = getpid();
}

__attribute__((destructor)) static void unload(void) {
    if (getpid() == owner)
        withdraw_presence();
}

// For Tare's own communicators. Not every rank notices that one has died, and the others would wait for good.
static void on_error(MPI_Comm *communicator, int *code, ...) { // NOLINT(readability-non-const-parameter)
    (void)communicator, (void)code;
    if (has_failed)
        return;
    has_failed = true;
    if (PMPIX_Comm_revoke) {
        PMPIX_Comm_revoke(ranks);
        tare_revoke_clocks(PMPIX_Comm_revoke);
    }
}

// Sleeping, since another rank may still have long to go.
static void wait_for_all(void) {
    MPI_Request request;
    int done = 0;
    PMPI_Ibarrier(ranks, &request);
    for (unsigned tries = 0;
         !has_failed && PMPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done; tries++)
        if (tries > 2000)
            usleep(tries > 2100 ? 1000 : 20);
}

static void give_up(bool was_told) {
    int rank, size;
    PMPI_Comm_rank(ranks, &rank);
    PMPI_Comm_size(ranks, &size);
    for (int other = 0; !was_told && other < size; other++) {
        MPI_Request request;
        if (other != rank &&
            PMPI_Isend(NULL, 0, MPI_BYTE, other, TARE_TAG_GIVE_UP, ranks, &request) == MPI_SUCCESS)
            PMPI_Request_free(&request);
    }
    longjmp(giving_up, 1);
}

static void load_replayer(void) {
    void *room = mmap(NULL, ROOM_TO_LOAD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return;
    munmap(room, ROOM_TO_LOAD);
    char path[PATH_MAX];
    const struct tare_loader_state state = tare_loader_work_begin();
    void *module = dlmopen(LM_ID_NEWLM, tare_module_path("tare-replay.so", path), RTLD_NOW);
    replayer = module ? dlsym(module, "tare_replayer") : NULL;
    tare_loader_work_end(state);
}

// If any rank cannot, none does, and the last to exit finishes the run alone.
static void replay(void *unused) {
    (void)unused;
    struct tare_transport transport = {.workers = ranks, .give_up = give_up, TARE_TRANSPORT_CALLS};
    PMPI_Comm_rank(ranks, &transport.rank);
    PMPI_Comm_size(ranks, &transport.size);
    const char *directory = tare_job_settle();
    // Ranks that take turns on a few cores would wait for each other's turn at every message.
    const bool is_crowded = tare_count_sharers() == transport.size &&
                            transport.size > MOST_RANKS_PER_CORE * sysconf(_SC_NPROCESSORS_ONLN);
    if (directory && !is_crowded)
        load_replayer();
    int all_can = replayer != NULL;
    PMPI_Allreduce(MPI_IN_PLACE, &all_can, 1, MPI_INT, MPI_MIN, ranks);
    if (!replayer || !all_can || has_failed)
        return;
    if (setjmp(giving_up) == 0)
        replayer->replay(&transport, directory, tare_call_time(), ticks_per_second);
}

// MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, the oldest last, and is still whole then.
static int on_last_callback(MPI_Comm self, int key, void *value, void *extra) {
    (void)self, (void)key, (void)value, (void)extra;
    const int saved_errno = errno;
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    wait_for_all();
    if (record_end)
        record_end(record_context);
    record_end = NULL;
    tare_own_work_begin();
    if (!has_failed)
        tare_match_clocks(1, ticks_per_second);
    if (has_failed)
        tare_job_process()->matches[1] = (struct tare_clock_match){0};
    else
        tare_job_with_room(replay);
    tare_own_work_end();
    fesetenv(&environment);
    errno = saved_errno;
    return MPI_SUCCESS;
}

// The communicators that are split from this one inherit its handler.
static void make_communicator(void) {
    MPI_Errhandler handler;
    PMPI_Comm_dup(MPI_COMM_WORLD, &ranks);
    PMPI_Comm_create_errhandler(on_error, &handler);
    PMPI_Comm_set_errhandler(ranks, handler);
    PMPI_Errhandler_free(&handler);
}

bool tare_mpi_job_start(uint32_t paradigm) {
    static bool tried;
    static struct tare_job_place place;
    if (tried)
        return has_joined;
    tried = true;
    int rank, size, key;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    const bool is_whole = all_are_present(rank, size);
    withdraw_presence();
    if (!is_whole) {
        tare_note_gap(TARE_PARTIAL_JOB);
        tare_adapter_say(
            "not every rank of this job has Tare and can write to the same directory, so messages are "
            "not traced; start each with `tare run`, and give all the same TARE_OUTPUT");
        return false;
    }
    if (rank == 0)
        tare_job_found(&place, (uint32_t)size, paradigm);
    if (size == 1)
        return has_joined = true;
    tare_own_work_begin();
    fenv_t environment;
    feholdexcept(&environment);
    make_communicator();
    PMPI_Bcast(&place, sizeof place, MPI_BYTE, 0, ranks);
    has_joined = *place.directory;
    if (has_joined) {
        ticks_per_second = place.ticks_per_second;
        if (rank != 0)
            tare_job_join(&place, (uint32_t)rank, (uint32_t)size, paradigm);
        tare_prepare_clocks(ranks);
        tare_match_clocks(0, ticks_per_second);
        PMPI_Barrier(ranks);
        tare_align_windows();
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_last_callback, &key, NULL);
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    fesetenv(&environment);
    tare_own_work_end();
    return has_joined;
}

int tare_mpi_job_finalize(int (*finalize)(void), void (*record)(void *context), void *context) {
    record_end = has_joined ? record : NULL;
    record_context = context;
    const int result = finalize();
    if (record_end) // a job of one rank has no callback
        record(context);
    record_end = NULL;
    if (replayer)
        replayer->release();
    tare_job_leave();
    return result;
}
