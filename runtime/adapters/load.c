// Loads an adapter's module when its library appears in the process, at the start or through dlopen.
#include "adapters/gcc/functions.h"
#include "record/adapter.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

struct module {
    const char *library;   // how its file name starts
    const char *built_for; // the whole name; "" if Tare was built without it
    const char *path;
    atomic_flag tried;
};

static struct module modules[] = {
    {"libmpi.so", TARE_MPI_LIBRARY, "$ORIGIN/tare-mpi.so", ATOMIC_FLAG_INIT},
    {"liboshmem.so", TARE_SHMEM_LIBRARY, "$ORIGIN/tare-shmem.so", ATOMIC_FLAG_INIT},
    // The driver and not the runtime, which loads it at the first call: CUPTI would not survive a fork before
    // that.
    {"libcuda.so", TARE_CUDA_DRIVER, "$ORIGIN/tare-cuda.so", ATOMIC_FLAG_INIT},
};

enum { MODULE_COUNT = sizeof modules / sizeof *modules };

struct search {
    unsigned long long loads;
    const char *found[MODULE_COUNT];
};

static _Atomic unsigned long long seen_loads;

static int find_libraries(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    search->loads = info->dlpi_adds;
    const char *name = strrchr(info->dlpi_name, '/') ? strrchr(info->dlpi_name, '/') + 1 : info->dlpi_name;
    for (size_t i = 0; i < MODULE_COUNT; i++)
        if (strncmp(name, modules[i].library, strlen(modules[i].library)) == 0)
            search->found[i] = name;
    return search->loads == seen_loads;
}

static void load(const struct module *module, const char *found) {
    // Asking for the library by the name that it was built for finds it under any file name.
    if (!*module->built_for || !dlopen(module->built_for, RTLD_LAZY | RTLD_NOLOAD))
        tare_adapter_say("the calls of %s are not traced: Tare was built for %s", found,
                         *module->built_for ? module->built_for : "no such library");
    else if (!dlopen(module->path, RTLD_LAZY | RTLD_NODELETE))
        tare_adapter_say("the calls of %s are not traced: %s", found, dlerror());
    dlerror();
}

__attribute__((noinline)) static void look_for_news(void) {
    const int saved_errno = errno;
    struct search search = {0};
    dl_iterate_phdr(find_libraries, &search);
    if (atomic_exchange(&seen_loads, search.loads) != search.loads) {
        for (size_t i = 0; i < MODULE_COUNT; i++)
            if (search.found[i] && !atomic_flag_test_and_set(&modules[i].tried))
                load(&modules[i], search.found[i]);
        tare_bind_again();
        tare_load_symbols_if_wanted();
    }
    errno = saved_errno;
}

// What dlopen and dlsym do depends on who calls them, so these must end in a tail call. A library is hardly
// ever used before a dlsym or another dlopen.
static void *watch_dlopen(const char *path, int flags) {
    look_for_news();
    return dlopen(path, flags);
}

static void *watch_dlsym(void *handle, const char *name) {
    if (handle != RTLD_NEXT) // those who ask for this are wrappers, and may be inside malloc
        look_for_news();
    return dlsym(handle, name);
}

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding bindings[] = {{"dlopen", watch_dlopen}, {"dlsym", watch_dlsym}};
    if (!tare_is_measuring())
        return;
    tare_bind(bindings, sizeof bindings / sizeof *bindings, TARE_IN_PROGRAM | TARE_IN_CUDA_RUNTIME);
    look_for_news();
}
