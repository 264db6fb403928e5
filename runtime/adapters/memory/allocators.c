// The allocators of the C library. Those of C++ and Fortran, and strdup and its kin, end in one of them.
#include "adapters/memory/heap.h"
#include "record/adapter.h"
#include "record/settings.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#define CALLER __builtin_return_address(0)

static void *added(void *address, size_t size, const void *caller) {
    tare_heap_add(address, size, caller, (struct tare_heap_block){0});
    return address;
}

static void *watch_malloc(size_t size) {
    return added(malloc(size), size, CALLER);
}

static void *watch_calloc(size_t count, size_t size) {
    return added(calloc(count, size), count * size, CALLER);
}

static void *watch_aligned_alloc(size_t alignment, size_t size) {
    return added(aligned_alloc(alignment, size), size, CALLER);
}

static void *watch_memalign(size_t alignment, size_t size) {
    return added(memalign(alignment, size), size, CALLER);
}

static void *watch_valloc(size_t size) {
    return added(valloc(size), size, CALLER);
}

static int watch_posix_memalign(void **address, size_t alignment, size_t size) {
    const int result = posix_memalign(address, alignment, size);
    if (result == 0)
        added(*address, size, CALLER);
    return result;
}

static void *watch_realloc(void *old, size_t size) {
    const struct tare_heap_block earlier = tare_heap_remove(old);
    const volatile uintptr_t kept = (uintptr_t)old; // the compiler takes any later use for a mistake
    void *address = realloc(old, size);
    if (address)
        tare_heap_add(address, size, CALLER, earlier);
    else if (size)
        tare_heap_restore((void *)kept, earlier);
    return address;
}

static void watch_free(void *address) {
    tare_heap_remove(address);
    free(address);
}

// The line is the caller's, but the buffer that the stream may get on the way is not.
static ssize_t watch_getdelim(char **line, size_t *size, int delimiter, FILE *stream) {
    const struct tare_allocation_place *place = tare_allocation_place;
    const bool is_new = place && !*line;
    tare_allocation_place = NULL;
    const ssize_t length = getdelim(line, size, delimiter, stream);
    tare_allocation_place = place;
    if (is_new)
        added(*line, *size, CALLER);
    return length;
}

static ssize_t watch_getline(char **line, size_t *size, FILE *stream) {
    return watch_getdelim(line, size, '\n', stream);
}

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding bindings[] = {{"__getdelim", watch_getdelim},
                                                   {"aligned_alloc", watch_aligned_alloc},
                                                   {"calloc", watch_calloc},
                                                   {"free", watch_free},
                                                   {"getdelim", watch_getdelim},
                                                   {"getline", watch_getline},
                                                   {"malloc", watch_malloc},
                                                   {"memalign", watch_memalign},
                                                   {"posix_memalign", watch_posix_memalign},
                                                   {"realloc", watch_realloc},
                                                   {"valloc", watch_valloc}};
    enum { COUNT = sizeof bindings / sizeof *bindings };
    static void *originals[COUNT];
    if (!tare_is_measuring() || !tare_settings.memory)
        return;
    if (!tare_heap_prepare()) {
        tare_adapter_say("allocations are not recorded: the system refused the memory for that");
        return;
    }
    // Taking their addresses here could lead the calls above back through the executable's table.
    for (size_t i = 0; i < COUNT; i++)
        originals[i] = dlsym(RTLD_DEFAULT, bindings[i].name);
    unsigned objects = TARE_IN_PROGRAM | TARE_IN_OPENMP | TARE_IN_MIDDLEWARE | TARE_IN_CUDA_RUNTIME;
#ifndef __SANITIZE_THREAD__ // it calls the C library in threads that it has yet to set up
    objects |= TARE_IN_C_LIBRARY;
#endif
    tare_bind_with_variables(bindings, originals, COUNT, objects);
}
