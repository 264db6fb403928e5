// Usage: PATTERN SECONDS. Steps of a few microseconds, in which rank or thread 1 works three times as long.
// Prints each one's steps, and the seconds of its work.
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static int rank;
static double seconds, start;
static _Thread_local double worked;

static double spin(double length) {
    const double first = omp_get_wtime();
    double now = first;
    while (now < first + length)
        now = omp_get_wtime();
    return now - first;
}

APART void compute(int who) {
    worked += spin(who == 1 ? 6e-6 : 2e-6);
}

APART void checkpoint(void) {
    worked += spin(seconds / 8);
}

static int goes_on(void) {
    return omp_get_wtime() < start + seconds;
}

// Rank 0 says in its message whether there is another step.
APART int exchange(int tag) {
    int out = goes_on(), in;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_INT, !rank, tag, MPI_COMM_WORLD, requests);
    MPI_Isend(&out, 1, MPI_INT, !rank, tag, MPI_COMM_WORLD, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return rank ? in : out;
}

APART int reduce(void) {
    int more = goes_on();
    MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return more;
}

static long with_messages(const char *pattern) {
    const int reduces = !strcmp(pattern, "reduce"), saves = !strcmp(pattern, "checkpoint");
    long steps = 0, saved = 0;
    for (int more = 1; more; steps++) {
        compute(saves ? 0 : rank);
        if (saves && rank && omp_get_wtime() > start + seconds * (0.15 + 0.2 * (double)saved) && saved++ < 4)
            checkpoint();
        more = reduces ? reduce() : exchange((int)(steps % 5000));
    }
    if (!strcmp(pattern, "late") && rank)
        checkpoint();
    if (!strcmp(pattern, "die") && rank) {
        usleep(300000);
        raise(SIGKILL);
    } else if (!strcmp(pattern, "die")) {
        exchange(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return steps;
}

APART void share_out(void) {
#pragma omp for schedule(static, 1)
    for (int i = 0; i < 2; i++)
        compute(i);
#pragma omp single
#pragma omp task
    compute(0);
}

static long with_threads(int forks) {
    long steps = 0;
    int more = 1;
    for (; forks && goes_on(); steps++) {
#pragma omp parallel num_threads(2)
        compute(omp_get_thread_num());
    }
#pragma omp parallel num_threads(2) if (!forks)
    while (!forks && more) {
        share_out();
#pragma omp single
        {
            more = goes_on();
            steps++;
        }
    }
    return steps;
}

int main(int count, char **words) {
    const int forks = !strcmp(words[1], "forks"), has_threads = forks || !strcmp(words[1], "barriers");
    if (!has_threads) {
        MPI_Init(&count, &words);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    seconds = strtod(words[2], NULL);
    start = omp_get_wtime();
    const long steps = has_threads ? with_threads(forks) : with_messages(words[1]);
#pragma omp parallel num_threads(2) if (has_threads)
    printf("%d %ld %f\n", rank + omp_get_thread_num(), steps, worked);
    return has_threads ? 0 : MPI_Finalize();
}
