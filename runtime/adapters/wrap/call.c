#include "adapters/wrap/call.h"

#include <dlfcn.h>
#include <link.h>

void bind_wrappers(const char *library) {
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    for (size_t i = 0; i < wrapper_count; i++) {
        void *first = dlsym(RTLD_DEFAULT, wrappers[i].name);
        Dl_info other;
        // An executable that is not position-independent has stubs, which count as definitions.
        const ElfW(Sym) *symbol = NULL;
        if (first && first != dlsym(handle, wrappers[i].name) &&
            dladdr1(first, &other, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
            symbol->st_shndx != SHN_UNDEF)
            wrappers[i].replacement = NULL;
    }
    dlerror();
    tare_bind(wrappers, wrapper_count, TARE_IN_PROGRAM);
}
