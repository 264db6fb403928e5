// Works two GPUs of fake_cupti.c. Usage: gpu_work [LAUNCHES [CALLS]], for a chain of that many kernels, each
// after that many calls of a tiny function.
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

void fake_launch(int device, int stream, const char *name, int microseconds);
void fake_launch_unfinished(int device);
void fake_copy(int device, int stream, int kind, size_t bytes, int microseconds);
void fake_synchronize(int device);

#define STEP __attribute__((noinline, disable_tail_calls)) static void

STEP upload(int device) {
    fake_copy(device, 0, 1, 5000000000, 20000);
    fake_copy(device, 0, 0, 64, 1000);
}

STEP solve(int device) {
    for (int i = 0; i < 3; i++)
        fake_launch(device, 1, "_Z5scaleIdEvPT_", 20000);
    if (device == 0)
        fake_launch(device, 2, "f", 30000);
    fake_synchronize(device);
}

STEP download(void) {
    fake_copy(1, 0, 10, 300, 1000);
    fake_copy(0, 0, 2, 4000, 1000);
}

STEP tiny(void) {
    __asm__ volatile("");
}

STEP chain(int launches, int calls) {
    for (int i = 0; i < launches; i++) {
        for (int j = 0; j < calls; j++)
            tiny();
        fake_launch(0, 1, "link", calls ? 5000 : 1);
        if (calls || i % 100 == 99)
            fake_synchronize(0);
    }
}

int main(int count, char **words) {
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
#endif
    // As a statically linked CUDA runtime finds the driver.
    dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    if (getenv("FORKED") && fork())
        wait(NULL);
    if (count > 1) {
        chain(atoi(words[1]), count > 2 ? atoi(words[2]) : 0);
        return 0;
    }
    if (getenv("STREAMS")) {
        for (int stream = 0; stream < atoi(getenv("STREAMS")); stream++)
            fake_launch(0, stream, "link", 10);
        fake_synchronize(0);
        return 0;
    }
    for (int device = 0; device < 2; device++) {
        upload(device);
        solve(device);
    }
    usleep(50000);
    download();
    if (getenv("KILLED")) {
        sleep(1);
        raise(SIGKILL);
    }
    if (getenv("DROPPED"))
        fake_launch_unfinished(0);
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
