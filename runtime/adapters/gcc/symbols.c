// Names and source lines through GCC's own libbacktrace and demangler, which both do without malloc.
#include "adapters/gcc/symbols.h"
#include "filter/fortran_names.h"
#include "filter/generated.h"

#include <backtrace.h>
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libsupc++ has no header for it
int __gcclibcxx_demangle_callback(const char *name, void (*append)(const char *, size_t, void *),
                                  void *context);

static bool has_fortran;

__attribute__((constructor)) static void look_for_fortran(void) {
    has_fortran = dlsym(RTLD_DEFAULT, "_gfortran_set_args") != NULL;
}

static void ignore_error(void *context, const char *message, int number) {
    (void)context, (void)message, (void)number;
}

// A suffix after a dot tells apart local copies.
static void take_name(void *context, uintptr_t address, const char *name, uintptr_t start, uintptr_t size) {
    (void)size;
    struct tare_symbol *symbol = context;
    if (name && address == start)
        snprintf(symbol->linker_name, sizeof symbol->linker_name, "%.*s", (int)strcspn(name, "."), name);
}

// Inlined functions come first, so the last call is the one that counts.
static int take_place(void *context, uintptr_t address, const char *file, int line, const char *function) {
    (void)address, (void)function;
    struct tare_symbol *symbol = context;
    snprintf(symbol->file, sizeof symbol->file, "%s", file ? file : "");
    symbol->line = (uint32_t)line;
    return 0;
}

static void append_to_name(const char *text, size_t length, void *context) {
    struct tare_symbol *symbol = context;
    const size_t used = strlen(symbol->name);
    snprintf(symbol->name + used, sizeof symbol->name - used, "%.*s", (int)length, text);
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads) {
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

// Filters match the path, so it is written as the plugin writes it: without "." and "..".
static void remove_dots(char *path) {
    for (char *dot; (dot = strstr(path, "/./"));)
        memmove(dot, dot + 2, strlen(dot + 1));
    for (char *dots, *start;
         (dots = strstr(path, "/../")) && (start = memrchr(path, '/', (size_t)(dots - path)));)
        memmove(start, dots + 3, strlen(dots + 2));
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_in_underscore(const char *name) {
    return name[strlen(name) - 1] == '_';
}

static const char *end_of_module(const char *name) {
    return starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
}

// Without a file, the `main` that calls the main program cannot be told from a C program's, and keeps its
// name.
static void name_fortran(struct tare_symbol *symbol) {
    if (*symbol->file || strcmp(symbol->linker_name, "MAIN__") != 0)
        tare_fortran_name(symbol->linker_name, symbol->name, sizeof symbol->name);
}

void tare_find_symbol(uintptr_t function, bool stale, struct tare_symbol *symbol) {
    // A state knows the objects that were loaded when it was first used, and cannot be freed.
    static struct backtrace_state *state;
    static unsigned long long known_loads;
    if (state && !stale)
        backtrace_syminfo(state, function, take_name, ignore_error, symbol);
    unsigned long long loads = known_loads;
    if (!*symbol->linker_name)
        dl_iterate_phdr(count_loads, &loads);
    if (loads != known_loads || stale) {
        known_loads = loads;
        if ((state = backtrace_create_state(NULL, false, ignore_error, NULL)))
            backtrace_syminfo(state, function, take_name, ignore_error, symbol);
    }
    const char *name = symbol->linker_name;
    if (!*name)
        return;
    backtrace_pcinfo(state, function, take_place, ignore_error, symbol);
    remove_dots(symbol->file);
    const char *suffix = strrchr(symbol->file, '.');
    symbol->fortran = suffix
                          ? (suffix[1] | 0x20) == 'f'
                          : end_of_module(name) || (has_fortran && *name != '_' && ends_in_underscore(name));
    symbol->compiler_made = symbol->fortran ? strcmp(name, "main") == 0 : tare_is_generated(name);
    if (symbol->fortran)
        name_fortran(symbol);
    else if (starts_with(name, "_Z") && __gcclibcxx_demangle_callback(name, append_to_name, symbol) != 0)
        *symbol->name = '\0';
}
