// Takes the addresses of wrapped functions in every way, and writes one byte through each.
// With -DLIBRARY it is a library, which the program is linked with, or loads later.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct functions {
    ssize_t (*write)(int, const void *, size_t);
    int (*lock)(pthread_mutex_t *);
    void (*free)(void *);
};

#define FUNCTIONS {write, pthread_mutex_lock, free}

#ifdef LIBRARY
const struct functions in_data = FUNCTIONS;
struct functions *in_heap;

__attribute__((constructor)) static void remember(void) {
    in_heap = malloc(sizeof *in_heap);
    *in_heap = (struct functions)FUNCTIONS;
}
#else
static const struct functions constant = FUNCTIONS;
static struct functions variable = FUNCTIONS;
static _Thread_local struct functions of_thread = FUNCTIONS;
static int file;

static void use(const char *way, const volatile struct functions *functions) {
    printf("%s: %d %d %d\n", way, functions->write == write, functions->lock == pthread_mutex_lock,
           functions->free == free);
    functions->write(file, "x", 1);
}

static void look_up(const char *way, void *handle) {
    use(way, &(struct functions){dlsym(handle, "write"), dlsym(handle, "pthread_mutex_lock"),
                                 dlsym(handle, "free")});
}

static void *in_thread(void *unused) {
    use("another thread", &of_thread);
    return unused;
}

int main(int count, char **libraries) {
    file = open("bytes.dat", O_WRONLY | O_CREAT, 0600);
    use("constant", &constant);
    use("variable", &variable);
    use("first thread", &of_thread);
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    look_up("default", RTLD_DEFAULT);
    look_up("next", RTLD_NEXT);
    look_up("handle", dlopen("libc.so.6", RTLD_LAZY));
    for (int i = 1; i < count; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY);
        use("library's data", dlsym(library, "in_data"));
        use("library's heap", *(struct functions **)dlsym(library, "in_heap"));
    }
    Dl_info place;
    dladdr(dlsym(RTLD_NEXT, "pthread_mutex_lock"), &place);
    puts(place.dli_fname);
}
#endif
