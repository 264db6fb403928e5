// When an allocation fails, GLib aborts, jansson leaves data out and libotf2 may crash. So the command stands
// in for the allocator's functions, and ends before any of them sees a failure. Nothing is lost by that: a
// finish can be interrupted anywhere, and results replace earlier files only when they are whole.
#include "common/command.h"

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))

static _Noreturn void give_up(void) {
    static const char sentence[] =
        "tare: there is not enough memory; all that was recorded is kept, so run this "
        "command, or `tare recover`, where more is free\n";
    discard_output();
    G_GNUC_UNUSED const ssize_t written = write(STDERR_FILENO, sentence, sizeof sentence - 1);
    _exit(BAD_INPUT);
}

// The next definition may be a preloaded allocator's, whose `free` is then the one in use.
static struct {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
} next;

// The first allocation comes before any thread. False within dlsym, which can do without its own.
static bool find_allocator(void) {
    static volatile bool is_looking;
    if (!next.posix_memalign && !is_looking) {
        is_looking = true;
        next.malloc = dlsym(RTLD_NEXT, "malloc");
        next.calloc = dlsym(RTLD_NEXT, "calloc");
        next.realloc = dlsym(RTLD_NEXT, "realloc");
        next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    }
    return next.posix_memalign != NULL;
}

static void *checked(void *block, size_t size) {
    if (!block && size)
        give_up();
    return block;
}

EXPORTED void *malloc(size_t size) {
    return find_allocator() ? checked(next.malloc(size), size) : NULL;
}

EXPORTED void *calloc(size_t count, size_t size) {
    return find_allocator() ? checked(next.calloc(count, size), MIN(count, size)) : NULL;
}

EXPORTED void *realloc(void *block, size_t size) {
    return find_allocator() ? checked(next.realloc(block, size), size) : NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    const int status = find_allocator() ? next.posix_memalign(block, alignment, size) : ENOMEM;
    if (status == ENOMEM)
        give_up();
    return status;
}
