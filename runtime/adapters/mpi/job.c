#include "adapters/mpi/job.h"
#include "adapters/mpi/clocks.h"
#include "adapters/mpi/parallel.h"
#include "adapters/mpi/presence.h"
#include "record/adapter.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { FINALIZE_STACK = 64 << 20 };

static enum { APART, RUNNING, FINALIZING, SUSPENDED, OVER } state;
static MPI_Comm ranks;
static struct tare_job_place place;
static ucontext_t program, finalizer;
static pid_t owner;
static int exit_status = -1;
static bool is_unloading;

void tare_mpi_job_prepare(void) {
    announce_presence();
    owner = getpid();
}

// Sleeping, since another rank may still have long to go.
static void wait_for_all(void) {
    MPI_Request request;
    int done = 0;
    PMPI_Ibarrier(ranks, &request);
    for (unsigned tries = 0; PMPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done; tries++)
        if (tries > 2000)
            usleep(tries > 2100 ? 1000 : 20);
}

static void finish(void) {
    state = OVER;
    tare_job_end(exit_status);
    fflush(stdout); // the program's output must not wait for the finish
    wait_for_all();
    void *module = dlopen("$ORIGIN/tare-parallel.so", RTLD_NOW);
    const struct tare_parallel *parallel = module ? dlsym(module, "tare_parallel") : NULL;
    int loaded = parallel != NULL;
    PMPI_Allreduce(MPI_IN_PLACE, &loaded, 1, MPI_INT, MPI_MIN, ranks);
    if (parallel && loaded)
        parallel->finish(&ranks, place.directory, place.directory + place.name_offset);
    else
        tare_adapter_say("the run is recorded, but cannot be finished here (%s); run: tare recover %s",
                         parallel ? "another rank lacks a library" : dlerror(),
                         place.directory + place.name_offset);
}

// MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, the oldest last, and is still whole then.
static int on_last_callback(MPI_Comm self, int key, void *value, void *extra) {
    (void)self, (void)key, (void)value, (void)extra;
    wait_for_all();
    tare_own_work_begin();
    tare_match_clocks(1, place.ticks_per_second);
    tare_own_work_end();
    if (state == FINALIZING) {
        state = SUSPENDED;
        swapcontext(&finalizer, &program);
    } else {
        finish();
    }
    return MPI_SUCCESS;
}

static void end_job(void) {
    if (getpid() != owner)
        return;
    withdraw_presence();
    if (state != SUSPENDED)
        return;
    finish();
    swapcontext(&program, &finalizer);
}

static void note_status(int status, void *unused) {
    (void)unused;
    exit_status = status & 0xff;
}

// This runs after the program's destructors and before MPI's.
__attribute__((destructor)) static void unload(void) {
    is_unloading = true;
    end_job();
}

// The launcher would take these for a crash if MPI were still running.
static void exit_at_once(int status) {
    exit_status = getpid() == owner ? status & 0xff : exit_status;
    end_job();
    _exit(status);
}

static int before_execv(const char *path, char *const arguments[]) {
    end_job();
    return execv(path, arguments);
}

static int before_execve(const char *path, char *const arguments[], char *const environment[]) {
    end_job();
    return execve(path, arguments, environment);
}

static int before_execvp(const char *file, char *const arguments[]) {
    end_job();
    return execvp(file, arguments);
}

bool tare_mpi_job_start(uint32_t paradigm) {
    static bool tried, joined;
    if (tried)
        return joined;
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
        return joined = true;
    tare_own_work_begin();
    PMPI_Comm_dup(MPI_COMM_WORLD, &ranks);
    PMPI_Bcast(&place, sizeof place, MPI_BYTE, 0, ranks);
    if (*place.directory) {
        if (rank != 0)
            tare_job_join(&place, (uint32_t)rank, (uint32_t)size, paradigm);
        tare_prepare_clocks(ranks);
        tare_match_clocks(0, place.ticks_per_second);
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_last_callback, &key, NULL);
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        on_exit(note_status, NULL);
        state = RUNNING;
    }
    tare_own_work_end();
    return joined = state == RUNNING;
}

void tare_mpi_job_finalize(void (*finalize)(void)) {
    static const struct tare_binding exits[] = {{"_Exit", exit_at_once},
                                                {"_exit", exit_at_once},
                                                {"execv", before_execv},
                                                {"execve", before_execve},
                                                {"execvp", before_execvp}};
    void *stack = state == RUNNING && !is_unloading
                      ? mmap(NULL, FINALIZE_STACK, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)
                      : MAP_FAILED;
    if (stack == MAP_FAILED) {
        if (state != SUSPENDED)
            finalize();
        return;
    }
    state = FINALIZING;
    getcontext(&finalizer);
    finalizer.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FINALIZE_STACK};
    finalizer.uc_link = &program;
    makecontext(&finalizer, finalize, 0);
    swapcontext(&program, &finalizer);
    tare_bind(exits, sizeof exits / sizeof *exits, TARE_IN_PROGRAM);
}

bool tare_mpi_job_is_ending(void) {
    return state == SUSPENDED;
}
