// Never ends: spins or sleeps in the way that its argument names, after it has made the file `stuck`.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int sink;

__attribute__((noinline)) static void *locks(void *unused) {
    pthread_mutex_lock(&mutex);
    return unused;
}

__attribute__((noinline)) static void spins(void) {
    for (;;)
        sink++;
}

__attribute__((noinline)) static void sleeps(void) {
    sleep(1000);
}

__attribute__((noinline)) static void reads(void) {
    int ends[2];
    sink = pipe(ends) == 0 && read(ends[0], ends, 1);
}

int main(int count, char **words) {
#ifdef WITH_MPI
    MPI_Init(&count, &words);
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    fclose(fopen("stuck", "w"));
#ifdef WITH_MPI
    MPI_Recv(&count, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
    if (strcmp(words[1], "spins") == 0)
        spins();
    if (strcmp(words[1], "sleeps") == 0)
        sleeps();
    if (strcmp(words[1], "reads") == 0)
        reads();
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, locks, NULL);
    pthread_join(thread, NULL);
}
