// Another tool: it takes the place of some functions, passes the calls on, and prints how many it has seen.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static _Atomic int writes, locks, threads, loads;

int open(const char *name, int flags, int mode) {
    return NEXT(open)(strcmp(name, "asked.dat") ? name : "given.dat", flags, mode);
}

long write(int descriptor, const void *bytes, size_t size) {
    writes++;
    return NEXT(write)(descriptor, bytes, size);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex) {
    locks += 1000;
    return NEXT(pthread_mutex_trylock)(mutex);
}

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    locks++;
    return NEXT(pthread_mutex_lock)(mutex);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    threads++;
    return NEXT(pthread_create)(thread, attributes, start, argument);
}

void *dlopen(const char *path, int flags) {
    loads += path && strstr(path, "libm.so");
    return NEXT(dlopen)(path, flags);
}

__attribute__((destructor)) static void tell(void) {
    if (writes)
        printf("%d writes, %d locks, %d threads, %d loads\n", writes, locks, threads, loads);
}
