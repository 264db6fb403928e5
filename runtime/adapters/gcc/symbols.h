// What the module tare-symbols.so knows about a function. Only programs that call the hooks load it.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

// Texts are cut to fit, and empty if unknown.
struct tare_symbol {
    char name[4096], linker_name[4096], file[PATH_MAX];
    uint32_t line;
    bool fortran, compiler_made;
};

// Fills in what it finds. Never calls malloc; calls must not overlap. `stale` says that an object has gone.
typedef void tare_symbol_finder(uintptr_t function, bool stale, struct tare_symbol *symbol);
__attribute__((visibility("default"))) tare_symbol_finder tare_find_symbol;
