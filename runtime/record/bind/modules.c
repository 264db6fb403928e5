// Loads Tare's modules, and keeps the program's dlerror as it is meanwhile.
#include "record/adapter.h"
#include "record/bind/loaded.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

// $ORIGIN would mean the folder of whoever calls the loader, which may be another tool's wrapper. The path
// that the loader knows may be relative, and the program may change its directory.
static void find_folder(void *unused) {
    (void)unused;
    const struct tare_object *self = tare_object_at(folder);
    if (*folder || !self)
        return;
    size_t length = self->path[0] != '/' && getcwd(folder, sizeof folder - 1) ? strlen(folder) : 0;
    if (length)
        folder[length++] = '/';
    const size_t rest = (size_t)(basename(self->path) - self->path);
    if (length + rest < sizeof folder)
        memcpy(folder + length, self->path, rest);
}

__attribute__((constructor(101))) static void start(void) {
    tare_with_objects(find_folder, NULL);
}

char *tare_module_path(const char *name, char path[PATH_MAX]) {
    tare_with_objects(find_folder, NULL);
    snprintf(path, PATH_MAX, "%s%s", folder, name);
    return path;
}

// The C library keeps a thread's pending error in this variable, and any call of the loader replaces it.
static int find_pending_error(struct dl_phdr_info *info, size_t size, void *place) {
    (void)size;
    struct tare_object object;
    tare_object_read(&object, info);
    const ElfW(Sym) *symbol =
        strcmp(object.soname, LIBC_SO) == 0 && info->dlpi_tls_data
            ? tare_object_definition(&object, tare_symbol_name("__libc_dlerror_result"), NULL)
            : NULL;
    if (symbol)
        *(void **)place = (char *)info->dlpi_tls_data + symbol->st_value;
    return symbol != NULL;
}

struct tare_loader_state tare_loader_work_begin(void) {
    struct tare_loader_state state = {.saved_errno = errno};
    dl_iterate_phdr(find_pending_error, &state.place);
    if (state.place) {
        state.pending_error = *state.place;
        *state.place = NULL;
    }
    return state;
}

void tare_loader_work_end(struct tare_loader_state state) {
    dlerror();
    dlerror(); // frees the text that the first has returned
    if (state.place)
        *state.place = state.pending_error;
    errno = state.saved_errno;
}

void *tare_load_module(const char *name, int flags, const char *symbol, char problem[TARE_PROBLEM_SIZE]) {
    char path[PATH_MAX];
    const struct tare_loader_state state = tare_loader_work_begin();
    tare_note_request(name, TARE_BY_TARE);
    void *found = dlopen(tare_module_path(name, path), flags | RTLD_NODELETE);
    if (found && symbol)
        found = dlsym(found, symbol);
    if (!found)
        snprintf(problem, TARE_PROBLEM_SIZE, "%s", dlerror());
    tare_bind_again();
    tare_loader_work_end(state);
    return found;
}
