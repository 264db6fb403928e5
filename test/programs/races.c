// Makes many threads use every part of the runtime at once, for ThreadSanitizer. Prints how often `tiny` ran.
#include <dlfcn.h>
#include <omp-tools.h>
#include <omp.h>
#include <pthread.h>
#include <sanitizer/tsan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tare/tare.h>
#include <unistd.h>

enum { THREADS = 6, WAVES = 4, ROUNDS = 60, CALLS = 2000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static long arrivals;

__attribute__((noinline)) static long tiny(long value) {
    __asm__ volatile("" : "+r"(value));
    return value + 1;
}

static long use_everything(int round) {
    char name[32];
    long count = 0;
    snprintf(name, sizeof name, "phase %d", round % 16);
    TARE_BEGIN(name);
    for (int i = 0; i < CALLS; i++)
        count = tiny(count);
    TARE_VALUE(TARE_KEEP(name), round);
    FILE *file = fopen("/dev/null", "w");
    fwrite(name, 1, sizeof name, file);
    fclose(file);
    void *volatile block = malloc(round + 1);
    free(block);
    TARE_END(name);
    return count;
}

static void *work(void *unused) {
    long count = 0;
    for (int round = 0; round < ROUNDS; round++) {
        count += use_everything(round);
        pthread_mutex_lock(&mutex);
        const long wanted = (arrivals++ / THREADS + 1) * THREADS;
        pthread_cond_broadcast(&changed);
        while (arrivals < wanted)
            pthread_cond_wait(&changed, &mutex);
        pthread_mutex_unlock(&mutex);
        if (round % 20 == 0) {
            dlsym(RTLD_DEFAULT, "main");
            pthread_barrier_wait(&barrier);
            usleep(12000); // the watchdog's turn
        }
    }
    return (void *)count;
}

static void *pause_and_resume(void *unused) {
    for (int i = 0; i < 200; i++) {
        TARE_PAUSE();
        TARE_RESUME();
        usleep(200);
    }
    return NULL;
}

// The sanitizer cannot see how OpenMP's runtime orders threads. So this tool comes before Tare's and tells
// it.
#define UNSEEN __attribute__((no_instrument_function))
typedef void callback(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
static callback *callbacks[64];
static char teams, locks, tasks;

#define ORDER(event, before, after)                                                                          \
    UNSEEN static void on_##event(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,           \
                                  uintptr_t f) {                                                             \
        __tsan_acquire(before);                                                                              \
        callbacks[ompt_callback_##event](a, b, c, d, e, f);                                                  \
        __tsan_release(after);                                                                               \
    }
ORDER(parallel_begin, &teams, &teams)
ORDER(implicit_task, &teams, &teams)
ORDER(mutex_acquired, &locks, &locks)
ORDER(task_create, &tasks, &tasks)
ORDER(task_schedule, &tasks, &tasks)

static ompt_initialize_t real_initialize;
static ompt_function_lookup_t real_look_up;
static ompt_set_callback_t real_set;

UNSEEN static ompt_set_result_t set(ompt_callbacks_t event, ompt_callback_t function) {
    callback *const ordered[64] = {[ompt_callback_parallel_begin] = on_parallel_begin,
                                   [ompt_callback_implicit_task] = on_implicit_task,
                                   [ompt_callback_mutex_acquired] = on_mutex_acquired,
                                   [ompt_callback_task_create] = on_task_create,
                                   [ompt_callback_task_schedule] = on_task_schedule};
    callbacks[event] = (callback *)function;
    return real_set(event, ordered[event] ? (ompt_callback_t)ordered[event] : function);
}

UNSEEN static ompt_interface_fn_t look_up(const char *name) {
    return strcmp(name, "ompt_set_callback") == 0 ? (ompt_interface_fn_t)set : real_look_up(name);
}

UNSEEN static int initialize(ompt_function_lookup_t real, int device, ompt_data_t *data) {
    real_look_up = real;
    real_set = (ompt_set_callback_t)real("ompt_set_callback");
    return real_initialize(look_up, device, data);
}

// Tare gives the runtime this same structure later.
UNSEEN __attribute__((constructor)) static void come_between(void) {
    ompt_start_tool_result_t *(*start)(unsigned, const char *) = dlsym(RTLD_DEFAULT, "ompt_start_tool");
    ompt_start_tool_result_t *tares = start(0, "");
    real_initialize = tares->initialize;
    tares->initialize = initialize;
}

int main(int argument_count, char **arguments) {
    long total = 0;
    pthread_t threads[THREADS], pauser;
    pthread_barrier_init(&barrier, NULL, THREADS);
    if (argument_count > 1)
        pthread_create(&pauser, NULL, pause_and_resume, NULL);
    for (int wave = 0; wave < WAVES; wave++) {
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < THREADS; i++) {
            void *count;
            pthread_join(threads[i], &count);
            total += (long)count;
        }
    }
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel num_threads(2 + round % 3)
        {
            const long count = use_everything(round);
#pragma omp critical
            total += count;
#pragma omp task
            usleep(1);
        }
    }
    if (argument_count > 1)
        pthread_join(pauser, NULL);
    printf("%ld\n", total);
}
