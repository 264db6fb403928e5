// Two ranks, or two OpenMP threads, that work and then meet, timed by the program's own clock.
// Usage: meetings PATTERN ROUNDS CALLS STEPS. In each round the first makes CALLS calls of STEPS steps, with
// probes. The second does a quarter more, without. Each prints its number, its time and its waiting time.
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNSEEN __attribute__((no_instrument_function))
#define APART __attribute__((noinline))

enum { MOST_STEPS = 1 << 16 };
enum pattern { MASTER, HALO, ALLREDUCE, PINGPONG, BARRIER, ALONE, FORK, CRITICAL };
static const char *const patterns[] = {"master",  "halo",  "allreduce", "pingpong",
                                       "barrier", "alone", "fork",      "critical"};
static enum pattern pattern;
static long rounds, calls, steps;
static _Alignas(4096) double fields[2][MOST_STEPS];

UNSEEN static inline void relax(double *field) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (long i = 0; i < steps; i++)
        field[i] = 0.5 * field[i] + 1;
}

APART void seen(double *field) {
    relax(field);
}

UNSEEN APART void unseen(double *field) {
    relax(field);
}

APART void nothing(void) {
    __asm__ volatile("");
}

UNSEEN static void meet(int self) {
    double out[64] = {0}, in[64];
    if (pattern == ALLREDUCE) {
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    } else if (pattern == HALO) {
        MPI_Request requests[2];
        MPI_Irecv(in, 64, MPI_DOUBLE, !self, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, 64, MPI_DOUBLE, !self, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else if (pattern == MASTER || pattern == PINGPONG) {
        for (int sender = 0; sender < 2; sender++)
            if (sender == self)
                MPI_Send(out, pattern == MASTER, MPI_DOUBLE, !self, 0, MPI_COMM_WORLD);
            else
                MPI_Recv(in, pattern == MASTER, MPI_DOUBLE, !self, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (pattern == BARRIER) {
#pragma omp barrier
    } else if (pattern == FORK) {
#pragma omp parallel num_threads(2)
        __asm__ volatile("");
    } else if (pattern == CRITICAL) {
#pragma omp critical
        __asm__ volatile("");
    }
}

UNSEEN static void iterate(int self) {
    double waited = 0;
    const double start = omp_get_wtime();
    for (long round = 0; round < rounds; round++) {
        for (long i = 0; i < (self && pattern != ALONE ? calls + calls / 4 : calls); i++)
            (self && pattern != ALONE ? unseen : seen)(fields[self]);
        waited -= calls ? omp_get_wtime() : 0;
        meet(self);
        waited += calls ? omp_get_wtime() : 0;
    }
    printf("%d %.9f %.9f\n", self, omp_get_wtime() - start, waited);
}

APART void first(void) {
    iterate(0);
}

APART void second(void) {
    iterate(1);
}

int main(int count, char **arguments) {
    while (strcmp(patterns[pattern], arguments[1]) != 0)
        pattern++;
    rounds = atol(arguments[2]), calls = atol(arguments[3]), steps = atol(arguments[4]);
    if (pattern <= PINGPONG) {
        int rank;
        MPI_Init(&count, &arguments);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (long i = 0; pattern == PINGPONG && i < steps; i++) // so that Tare only counts some function
            nothing();
        MPI_Barrier(MPI_COMM_WORLD);
        (rank ? second : first)();
        return MPI_Finalize();
    }
    if (pattern >= FORK) {
        first();
        return 0;
    }
#pragma omp parallel
    {
#pragma omp barrier
        (omp_get_thread_num() ? second : first)();
    }
}
