// Usage: PATTERN STEPS. Other ways to communicate, in steps of about 2 ms with a few hundred calls each.
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PIECES = 128, NEIGHBOURS = 26, FIELDS = 4, LENGTH = 64 };

static int rank, ranks;
static double in[PIECES][LENGTH], out[PIECES][LENGTH];

// About 15 us.
static double piece(double x) {
    for (int i = 0; i < 3000; i++)
        x = 1 / (x + 1);
    return x;
}

static void wildcards(void) {
    int got = 0, has_more = 0;
    for (int i = 0; i < PIECES; i++) {
        out[i][0] = piece(in[i][0]);
        MPI_Send(out[i], 1 + i % 8, MPI_DOUBLE, (rank + 1) % ranks, i, MPI_COMM_WORLD);
        while (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_more, MPI_STATUS_IGNORE),
               has_more && got < PIECES)
            MPI_Recv(in[got++], LENGTH, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    while (got < PIECES)
        MPI_Recv(in[got++], LENGTH, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void neighbours(void) {
    for (int field = 0; field < FIELDS; field++) {
        MPI_Request requests[2 * NEIGHBOURS];
        for (int i = 0; i < NEIGHBOURS; i++)
            MPI_Irecv(in[i], LENGTH, MPI_DOUBLE, (rank + ranks - 1) % ranks, i, MPI_COMM_WORLD, requests + i);
        for (int i = 0; i < NEIGHBOURS; i++)
            MPI_Isend(out[i], LENGTH, MPI_DOUBLE, (rank + 1) % ranks, i, MPI_COMM_WORLD,
                      requests + NEIGHBOURS + i);
        for (int i = 0; i < PIECES / FIELDS; i++)
            out[NEIGHBOURS + i][0] = piece(out[NEIGHBOURS + i][0]);
        for (int i = 0, which; i < 2 * NEIGHBOURS; i++)
            MPI_Waitany(2 * NEIGHBOURS, requests, &which, MPI_STATUS_IGNORE);
    }
}

static void one_sided(void) {
    static MPI_Win window = MPI_WIN_NULL;
    void *base;
    if (window == MPI_WIN_NULL)
        MPI_Win_allocate(sizeof in, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < PIECES; i++) {
        out[i][0] = piece(out[i][0]);
        for (int j = 0; j < 8; j++)
            MPI_Put(&out[i][j], 1, MPI_DOUBLE, (rank + 1) % ranks, i * LENGTH + j, 1, MPI_DOUBLE, window);
    }
    MPI_Win_fence(0, window);
}

// Rank 0 makes many calls, and rank 1 waits for it.
static void uneven(void) {
    for (int i = 0; rank == 0 && i < 16 * PIECES; i++) {
        MPI_Sendrecv(out, 1, MPI_DOUBLE, 0, 0, in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        out[0][0] = i % 16 ? in[0][0] : piece(in[0][0]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void locks(void) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 2 * PIECES; i++) {
        const double x = piece(i);
        for (int j = 0; j < 4; j++) {
#pragma omp critical
            in[j][0] += x;
        }
    }
}

static double halves(int first, int count) {
    double left, right;
    if (count == 1)
        return piece(first);
#pragma omp task shared(left)
    left = halves(first, count / 2);
#pragma omp task shared(right)
    right = halves(first + count / 2, count / 2);
#pragma omp taskwait
    return left + right;
}

static void tasks(void) {
#pragma omp parallel
#pragma omp single
    in[0][0] = halves(0, 2 * PIECES);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*step)(void);
    } patterns[] = {{"wildcards", wildcards}, {"neighbours", neighbours}, {"one_sided", one_sided},
                    {"uneven", uneven},       {"locks", locks},           {"tasks", tasks}};
    int which = 0;
    while (strcmp(patterns[which].name, words[1]) != 0)
        which++;
    const int has_ranks = which < 4;
    if (has_ranks) {
        MPI_Init(&count, &words);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    }
    const double start = omp_get_wtime();
    for (int steps = atoi(words[2]); steps > 0; steps--)
        patterns[which].step();
    if (rank == 0)
        printf("%f\n", omp_get_wtime() - start);
    return has_ranks ? MPI_Finalize() : 0;
}
