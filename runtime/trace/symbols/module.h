// An executable or a library, as its file describes it. Offsets are addresses as the file has them, and the
// texts last as long as the module.
#pragma once

#include "trace/profile/profile.h"

#include <elfutils/libdw.h>

enum tare_module_role { TARE_ANY_MODULE, TARE_C_LIBRARY, TARE_OPENMP_RUNTIME };

struct tare_module_file {
    const struct tare_module_facts *facts;
    const char *name; // interned
    enum tare_module_role role;
    Elf *elf, *debug_elf; // NULL if there is no such file; the latter holds what was stripped from the former
    GArray *symbols;
    GHashTable *exports, *imports; // names; and names by the place of their address
    bool has_fortran;
};

// Without its file, as after it has been rebuilt, the module knows nothing. `date` is that of the run.
void tare_open_module(struct tare_module_file *module, const struct tare_module_facts *facts, double date);
void tare_close_module(struct tare_module_file *module);

// These may return NULL.
const char *tare_symbol_at(const struct tare_module_file *module, uint64_t offset);
// The function of another module's that the call which ends at this offset goes to.
const char *tare_import_called(const struct tare_module_file *module, uint64_t offset);

// The same for a direct call of the module's own code; or 0.
uint64_t tare_offset_called(const struct tare_module_file *module, uint64_t offset);
bool tare_module_exports(const struct tare_module_file *module, const char *name);
// Whether this is in one of the linker's stubs.
bool tare_is_stub(const struct tare_module_file *module, uint64_t offset);
// By the unwind tables; the offset itself if they do not know.
uint64_t tare_function_start(const struct tare_module_file *module, uint64_t offset);

// dwarf.c: a function that an address is in, and the place in it. Its texts are interned, and empty if
// unknown.
struct tare_debug_frame {
    const char *linker_name, *name, *function_file, *file;
    uint32_t function_line, line, column;
    bool lacks_line; // the place is only that of code nearby
};

struct tare_debug_address {
    uint64_t offset;
    GArray *frames; // outermost first; NULL without debug information
    const char *unit_file;
    bool has_flag, is_fortran; // how its unit was compiled
};

// Fills in all that follows the offsets, which are sorted.
void tare_read_debug_frames(const struct tare_module_file *module, struct tare_debug_address *addresses,
                            size_t count);
