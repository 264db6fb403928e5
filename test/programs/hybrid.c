// A little of everything that a run stores, with waits between ranks and between threads. With the argument
// `die`, the ranks are killed before MPI_Finalize.
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/tare.h>
#include <unistd.h>

static volatile double sink;

__attribute__((noinline)) static void tiny(int i) {
    sink += i;
}

__attribute__((noinline)) static void compute(int late_thread) {
#pragma omp parallel num_threads(2)
    {
        usleep(omp_get_thread_num() == late_thread ? 40000 : 1000);
#pragma omp barrier
        usleep(omp_get_thread_num() == late_thread ? 1000 : 20000);
    }
}

__attribute__((noinline)) static void exchange(int rank) {
    double values[8] = {0};
    if (rank == 0) {
        usleep(50000);
        MPI_Send(values, 8, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(values, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(30000);
    }
    MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int count, char **words) {
    int rank, level;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    TARE_PARAMETER("steps", 3);
    for (int step = 0; step < 3; step++) {
        compute(step % 2);
        exchange(rank);
        TARE_VALUE("residual", 1.0 / (1 << step));
    }
    for (int i = 0; i < 20000000; i++)
        tiny(i);
    FILE *file = fopen(rank ? "second" : "first", "w");
    fputs(strdup("leaked"), file);
    fclose(file);
    MPI_Barrier(MPI_COMM_WORLD);
    if (count > 1 && strcmp(words[1], "die") == 0)
        raise(SIGKILL);
    return MPI_Finalize();
}
