// Usage: SIDE STEPS. Jacobi's iteration, with two parallel loops in each step.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
    const int side = atoi(words[count - 2]);
    double(*old)[side] = calloc(side, sizeof *old), (*new)[side] = calloc(side, sizeof *new), residual = 0;
    for (int i = 0; i < side; i++)
        old[i][i] = 1e3;
    const double start = omp_get_wtime();
    for (int steps = atoi(words[count - 1]); steps > 0; steps--) {
#pragma omp parallel for
        for (int y = 1; y < side - 1; y++)
            for (int x = 1; x < side - 1; x++)
                new[y][x] = (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) / 4 + 1;
#pragma omp parallel for reduction(+ : residual)
        for (int y = 1; y < side - 1; y++)
            for (int x = 1; x < side - 1; x++) {
                residual += new[y][x] - old[y][x];
                old[y][x] = new[y][x];
            }
    }
    printf("%f\n", omp_get_wtime() - start);
    return residual < 0;
}
