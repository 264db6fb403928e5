// The order is that of the OpenMP specification, with Archer last as in LLVM's runtime.
#include "adapters/openmp/other_tool.h"
#include "record/adapter.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef ompt_start_tool_result_t *tool_starter(unsigned version, const char *runtime);

static tool_starter *starter_in(void *handle) {
    const struct tare_loader_state state = tare_loader_work_begin();
    tool_starter *starter = (tool_starter *)dlsym(handle, "ompt_start_tool");
    tare_loader_work_end(state);
    return starter;
}

static bool is_tares(tool_starter *starter) {
    return tare_library_at(starter).identity == tare_library_at(is_tares).identity;
}

ompt_start_tool_result_t *start_next_tool(unsigned version, const char *runtime) {
    tool_starter *starter = starter_in(RTLD_NEXT);
    return starter ? starter(version, runtime) : NULL;
}

ompt_start_tool_result_t *start_linked_tool(unsigned version, const char *runtime) {
    tool_starter *starter = starter_in(RTLD_DEFAULT);
    return starter && !is_tares(starter) ? starter(version, runtime) : start_next_tool(version, runtime);
}

static ompt_start_tool_result_t *start_tool_in(const char *path, unsigned version, const char *runtime) {
    // Through a sanitizer's dlopen, as the runtime's call would go: that one searches the executable's paths.
    static void *(*const volatile first_dlopen)(const char *, int) = dlopen;
    const struct tare_loader_state state = tare_loader_work_begin();
    void *library = first_dlopen(path, RTLD_LAZY);
    tare_loader_work_end(state);
    tool_starter *starter = library ? starter_in(library) : NULL;
    return starter && !is_tares(starter) ? starter(version, runtime) : NULL;
}

ompt_start_tool_result_t *start_listed_tool(unsigned version, const char *runtime) {
    static char path[PATH_MAX];
    ompt_start_tool_result_t *tool = NULL;
    for (const char *list = getenv("OMP_TOOL_LIBRARIES"); !tool && list && *list; list += *list == ':') {
        const size_t length = strcspn(list, ":");
        if (length && length < sizeof path) {
            *(char *)mempcpy(path, list, length) = '\0';
            tool = start_tool_in(path, version, runtime);
        }
        list += length;
    }
    // Without ThreadSanitizer it would decline.
    return tool || !tare_first_definer("__tsan_init", TARE_IN_ANY, NULL).address
               ? tool
               : start_tool_in("libarcher.so", version, runtime);
}
