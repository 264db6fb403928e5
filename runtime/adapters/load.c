// Loads an adapter's module when its library appears in the process, at the start or through dlopen.
#include "adapters/gcc/functions.h"
#include "record/adapter.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_LIBRARIES = 32 };

static struct module {
    const char *mark;
    const char *built_for; // the library's SONAME; "" if Tare was built without it
    const char *name;
    uint32_t kind;
    enum tare_incident if_untraced;
    atomic_flag is_loaded, has_complained;
} modules[] = {
    {.mark = TARE_MARK_OF_MPI,
     .built_for = TARE_MPI_LIBRARY,
     .name = "tare-mpi.so",
     .kind = TARE_REGION_MPI,
     .if_untraced = TARE_UNTRACED_MPI},
    {.mark = TARE_MARK_OF_SHMEM,
     .built_for = TARE_SHMEM_LIBRARY,
     .name = "tare-shmem.so",
     .kind = TARE_REGION_SHMEM,
     .if_untraced = TARE_UNTRACED_MPI},
    // The driver and not the runtime, which loads it at the first call: CUPTI would not survive a fork before
    // that.
    {.mark = TARE_MARK_OF_CUDA,
     .built_for = TARE_CUDA_DRIVER,
     .name = "tare-cuda.so",
     .kind = TARE_REGION_CUDA,
     .if_untraced = TARE_UNTRACED_CUDA},
};

// OpenSHMEM has dropped its bindings for Fortran, and they have no wrappers.
static bool uses_shmem_in_fortran(const struct module *module) {
    return strcmp(module->mark, TARE_MARK_OF_SHMEM) == 0 &&
           (tare_is_imported("shmem_init_") || tare_is_imported("start_pes_"));
}

static void load(struct module *module, const struct tare_library *library) {
    char problem[TARE_PROBLEM_SIZE];
    tare_note_library(module->kind, library->identity);
    if (uses_shmem_in_fortran(module))
        tare_note_gap(module->if_untraced);
    if (!*module->built_for || strcmp(library->soname, module->built_for) != 0) {
        if (atomic_flag_test_and_set(&module->has_complained))
            return;
        tare_note_gap(module->if_untraced);
        tare_adapter_say("the calls of %s are not traced: Tare was built for %s",
                         library->is_executable ? "a library inside the executable" : library->soname,
                         *module->built_for ? module->built_for : "no such library");
    } else if (!atomic_flag_test_and_set(&module->is_loaded) &&
               !tare_load_module(module->name, RTLD_LAZY, NULL, problem)) {
        tare_note_gap(module->if_untraced);
        tare_adapter_say("the calls of %s are not traced: %s", library->soname, problem);
    }
}

__attribute__((noinline)) static void load_modules(void) {
    struct tare_library libraries[MOST_LIBRARIES];
    const size_t count = tare_marked_libraries(libraries, MOST_LIBRARIES);
    for (struct module *module = modules; module < modules + sizeof modules / sizeof *modules; module++)
        for (size_t i = 0; i < count; i++)
            if (strcmp(libraries[i].mark, module->mark) == 0)
                load(module, &libraries[i]);
    tare_load_symbols_if_wanted();
}

static _Atomic unsigned served_batch;
static TARE_THREAD_LOCAL const char *requested_by_middleware;

static bool is_for_program(const void *caller) {
    return !(tare_library_at(caller).kind & (TARE_IN_MIDDLEWARE | TARE_IN_OPENMP));
}

// Middleware calls the loader from its constructors, when it is not ready for a module.
__attribute__((noinline)) static void look_for_news(const void *caller) {
    const unsigned batch = tare_bind_again();
    if (batch != served_batch && !requested_by_middleware && is_for_program(caller)) {
        served_batch = batch;
        load_modules();
    }
}

// What the loader does depends on who calls it, so these must end in a tail call. A library is hardly ever
// used before a dlsym or another dlopen.
static void *watch_dlopen(const char *path, int flags) {
    look_for_news(__builtin_return_address(0));
    if (path != requested_by_middleware)
        tare_note_request(path,
                          is_for_program(__builtin_return_address(0)) ? TARE_BY_PROGRAM : TARE_BY_MIDDLEWARE);
    requested_by_middleware = NULL;
    return dlopen(path, flags);
}

// In front of another tool's dlopen, which would hide who is calling.
static void *watch_middleware_dlopen(const char *path, int flags) {
    static void *(*const volatile first_dlopen)(const char *, int) = dlopen; // a variable is not redirected
    tare_note_request(path, TARE_BY_MIDDLEWARE);
    requested_by_middleware = path;
    return first_dlopen(path, flags);
}

static void *watch_dlsym(void *handle, const char *name) {
    if (handle != RTLD_NEXT) // those who ask for this are wrappers, and may be inside malloc
        look_for_news(__builtin_return_address(0));
    return dlsym(handle, name);
}

static void *watch_dlvsym(void *handle, const char *name, const char *version) {
    if (handle != RTLD_NEXT)
        look_for_news(__builtin_return_address(0));
    return dlvsym(handle, name, version);
}

// Programs find a library by asking where one of its functions is.
static int watch_dladdr1(const void *address, Dl_info *info, void **extra, int flags) {
    const char *name;
    const int found = dladdr1(tare_wrapped_function(address, &name), info, extra, flags);
    if (found && name) {
        info->dli_sname = name;
        info->dli_saddr = (void *)address;
    }
    return found;
}

static int watch_dladdr(const void *address, Dl_info *info) {
    return watch_dladdr1(address, info, NULL, 0);
}

// The handler of a sample makes the run of a program that only computes. A sanitizer would not survive that,
// and MPI's launcher, which has Open MPI's base, must leave the run to its ranks.
static void sample_preloaded(void) {
    tare_sample_from_start(!tare_first_definer("__sanitizer_set_report_path", TARE_IN_ANY, NULL).address &&
                           !tare_first_definer("opal_progress", TARE_IN_ANY, NULL).address);
}

// After those of the adapters, so that all their tables are applied in one pass.
__attribute__((constructor(103))) static void start(void) {
    static const struct tare_binding bindings[] = {
        TARE_BINDING("dlopen", watch_dlopen), TARE_BINDING("dlsym", watch_dlsym),
        TARE_BINDING("dlvsym", watch_dlvsym), TARE_BINDING("dladdr", watch_dladdr),
        TARE_BINDING("dladdr1", watch_dladdr1)};
    static const struct tare_binding in_middleware[] = {TARE_BINDING("dlopen", watch_middleware_dlopen)};
    if (!tare_is_measuring())
        return;
    if (tare_is_interposed("dlopen"))
        tare_bind(in_middleware, 1, TARE_IN_MIDDLEWARE | TARE_IN_OPENMP);
    tare_bind_library(LIBC_SO, bindings, sizeof bindings / sizeof *bindings,
                      TARE_IN_ANY & ~TARE_IN_C_LIBRARY);
    served_batch = tare_bind_again();
    tare_note_library(TARE_REGION_IO, gnu_get_libc_version);
    tare_note_library(TARE_REGION_PTHREAD, gnu_get_libc_version);
    if (!tare_is_linked_with_runtime())
        sample_preloaded();
    load_modules();
}
