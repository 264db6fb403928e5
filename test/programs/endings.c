// What a rank may do around MPI_Finalize. The first argument picks one.
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tare/tare.h>
#include <unistd.h>

static const char *what;
static int rank, size;

static int is(const char *word) {
    return strcmp(what, word) == 0;
}

__attribute__((noinline)) static void leaf(void) {
    __asm__ volatile("");
}

// Rank 1 has the probes, and the others inherit its delay unless that is compensated.
static void exchange(int rounds) {
    for (int i = 0, token = 0; i < rounds; i++) {
        for (int j = 0; j < 20 * (rank == 1); j++)
            leaf();
        MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void in_parallel(void) {
#pragma omp parallel num_threads(2)
    leaf();
}

static void *in_thread(void *unused) {
    leaf();
    return unused;
}

// Each rank meets the same things in another order, and one of its own.
static void go_on(void) {
    for (int i = 0; i < 3; i++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", (rank + i) % 3);
        TARE_BEGIN(name);
        snprintf(name + 16, 16, "./late%d.so", (rank + i) % 2);
        ((void (*)(int))dlsym(dlopen(name + 16, RTLD_NOW), "work"))(10 * rank + 1);
        TARE_END(name);
    }
    char own[32];
    snprintf(own, sizeof own, "file%d", rank);
    TARE_VALUE(own, rank);
    const int file = open(own, O_WRONLY | O_CREAT, 0666);
    if (write(file, own, (size_t)rank + 1) < 0 || close(file) != 0)
        abort();
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    in_parallel();
}

static int communicate(MPI_Comm self, int key, void *value, void *extra) {
    (void)self, (void)key, (void)value, (void)extra;
    exchange(1);
    return MPI_SUCCESS;
}

static void finalize(void) {
    MPI_Finalize();
}

static void limit(int resource, rlim_t value) {
    struct rlimit limits;
    getrlimit(resource, &limits);
    setrlimit(resource, &(struct rlimit){value, limits.rlim_max});
}

static void print_state(FILE *output, pthread_key_t key) {
    fprintf(output, "%d %d %p %s", fetestexcept(FE_ALL_EXCEPT), fegetround(), pthread_getspecific(key),
            setlocale(LC_ALL, NULL));
    for (int i = 1; i < SIGSYS; i++) {
        struct sigaction action;
        sigaction(i, NULL, &action);
        fprintf(output, " %d", action.sa_handler == SIG_DFL ? 0 : action.sa_handler == SIG_IGN ? 1 : 2);
    }
    for (int i = 0; i < 64; i++)
        fputc(fcntl(i, F_GETFD) < 0 ? '.' : 'x', output);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    fprintf(output, " %ld %d\n", (long)files.rlim_cur, dlerror() != NULL);
}

static rlim_t address_space(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%ld", &pages) != 1 || fclose(file) != 0)
        abort();
    return (rlim_t)(pages * getpagesize());
}

// The receives are not recorded, so the replay on rank 0 has to keep all the sends.
static void flood(void) {
    if (rank == 0)
        TARE_PAUSE();
    for (int i = 0; i < 400000; i++) {
        if (rank == 1)
            MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
        if (rank == 0)
            MPI_Recv(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    TARE_RESUME();
}

int main(int count, char **words) {
    what = words[1];
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, (void *)42);
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (is("go_on") || is("keep"))
        in_parallel();
    exchange(is("keep") || is("file_size") ? 3000 : 10);
    if (is("atexit")) {
        int attribute;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, communicate, &attribute, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, attribute, NULL);
        return atexit(finalize);
    }
    if (is("state")) {
        limit(RLIMIT_NOFILE, 500);
        feclearexcept(FE_ALL_EXCEPT);
        fesetround(FE_UPWARD);
    }
    if (is("memory") && atoi(words[2]) > 20)
        flood();
    if (is("memory") && rank == 0)
        limit(RLIMIT_AS, address_space() + ((rlim_t)atoi(words[2]) << 20));
    if (is("file_size") && rank == 0)
        limit(RLIMIT_FSIZE, 20000);
    MPI_Finalize();
    limit(RLIMIT_AS, RLIM_INFINITY);
    limit(RLIMIT_FSIZE, RLIM_INFINITY);
    if (is("state") && rank == 0)
        print_state(stdout, key);
    if (is("go_on") || is("keep"))
        go_on();
    leaf();
    if (is("keep"))
        execlp("true", "true", NULL);
    if (is("killed") && rank == 1)
        raise(SIGKILL);
    if (is("execl") && rank == 0)
        execlp("echo", "echo", "next", NULL);
    if (is("failed_exec") && execl("/", "/", NULL) < 0)
        leaf();
    if (is("quick_exit"))
        quick_exit(0);
    if (is("pthread_exit"))
        pthread_exit(NULL);
    for (int file = 3; is("close") && file < 1024; file++)
        close(file);
    if (is("fork") && fork() == 0)
        _exit(0);
    if (is("stays") && rank == 0)
        while (access("go", F_OK) != 0)
            usleep(10000);
    wait(NULL);
    return is("status") && rank == 1 ? 3 : 0;
}
