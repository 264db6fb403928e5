// Usage: POINTS STEPS. A relaxation on a ring of ranks, with two reductions in each step.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double relax(double *field, int points) {
    double total = 0;
    for (int i = 1; i <= points; i++) {
        field[i] = (field[i - 1] + 2 * field[i] + field[i + 1]) / 4;
        total += field[i];
    }
    return total;
}

int main(int count, char **words) {
    int rank, ranks;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int points = atoi(words[1]), sides[] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    double *field = calloc(points + 2, sizeof *field), results[2];
    for (int i = 0; i < points + 2; i++)
        field[i] = 1 + i % 3;
    const double start = MPI_Wtime();
    for (int steps = atoi(words[2]); steps > 0; steps--) {
        MPI_Request requests[4];
        for (int i = 0; i < 2; i++)
            MPI_Irecv(field + i * (points + 1), 1, MPI_DOUBLE, sides[i], !i, MPI_COMM_WORLD, requests + i);
        for (int i = 0; i < 2; i++)
            MPI_Isend(field + (i ? points : 1), 1, MPI_DOUBLE, sides[i], i, MPI_COMM_WORLD, requests + 2 + i);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        const double total = relax(field, points);
        for (int i = 0; i < 2; i++)
            MPI_Allreduce(&total, results + i, 1, MPI_DOUBLE, i ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("%f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
