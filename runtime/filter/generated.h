// The functions that a C, C++ or CUDA compiler writes by itself. They are no regions, whatever the filter
// says.
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool tare_is_generated(const char *linker_name) {
    // Start-up code, thunks and thread-local wrappers; then what registers kernels, with its name mangled or
    // not.
    static const char *const starts[] = {"__cxx_global_", "_GLOBAL__",  "_Z41__static_init",
                                         "__clang_",      "__tls_init", "__omp_",
                                         "_ZTh",          "_ZTv",       "_ZTc",
                                         "_ZTW"},
                             *const cuda_starts[] = {"__cuda", "__sti__", "__nv_", "____nv_"};
    const char *bare = linker_name;
    if (strncmp(bare, "_Z", 2) == 0)
        bare += 2 + strspn(bare + 2, "L0123456789");
    bool found = strstr(linker_name, "__device_stub_") != NULL;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        found |= strncmp(linker_name, starts[i], strlen(starts[i])) == 0;
    for (size_t i = 0; i < sizeof cuda_starts / sizeof *cuda_starts; i++)
        found |= strncmp(bare, cuda_starts[i], strlen(cuda_starts[i])) == 0;
    return found;
}
