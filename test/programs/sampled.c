// Each argument names a way to spend about a third of a second. A comment marks the line that has the time.
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile double sink = 1;
static char bytes[4096];
static volatile sig_atomic_t expired;

static void expire(int signal) {
    expired = signal;
}

APART void divide(long count) {
    double x = sink;
    for (long i = 0; i < count; i++)   // dividing loop
        x = 1 / (x + 1) + 1 / (x + 2); // dividing
    sink = x;
}

APART void three_quarters(void) {
    divide(3 * 20000);
    sink++;
}

APART void one_quarter(void) {
    divide(20000);
    sink++;
}

APART void shares(void) {
    three_quarters();
    one_quarter();
    sink++;
}

APART void power(void) {
    for (int i = 0; i < 10000; i++)
        sink = pow(sink + 1.5, 0.3); // power
}

APART void fetch(void) {
    for (int i = 0; i < 100; i++)
        sink = (double)getrandom(bytes, sizeof bytes, 0); // fetch
}

APART void touch(void) {
    enum { SIZE = 1 << 20 };
    volatile char *memory = mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < SIZE; i += 4096)
        memory[i] = 1;
    munmap((void *)memory, SIZE);
}

APART void rarely_sleep(long i) {
    if (i % 100000 == 99999)
        usleep(30000);
    else
        sink++;
}

APART void naps(void) {
    for (long i = 0; i < 1000000; i++)
        rarely_sleep(i);
}

// It does not ask for its CPU time, as a busy machine would take its core at that call.
static void repeat(void (*work)(void), double seconds) {
    const long us = (long)(1e6 * seconds);
    expired = 0;
    signal(SIGPROF, expire);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {us / 1000000, us % 1000000}}, NULL);
    while (!expired)
        work();
}

int main(int count, char **words) {
    const double seconds = getenv("SECONDS_EACH") ? strtod(getenv("SECONDS_EACH"), NULL) : 0.3;
    for (int i = 1; i < count; i++) {
        if (!strcmp(words[i], "shares"))
            repeat(shares, seconds);
        else if (!strcmp(words[i], "power"))
            repeat(power, seconds);
        else if (!strcmp(words[i], "fetch"))
            repeat(fetch, seconds);
        else if (!strcmp(words[i], "touch"))
            repeat(touch, seconds);
        else if (!strcmp(words[i], "naps"))
            naps();
        else if (!strcmp(words[i], "die"))
            raise(SIGKILL);
    }
}
