// The executable or library that holds an address. All of this may run in the handler of Tare's signal.
#pragma once

#include <link.h>
#include <stdbool.h>

struct tare_segment {
    uintptr_t base, start, end; // the last two bound the segment
    bool is_executable;         // the segment
    const char *path;           // as the loader has it, so "" for the program
    const ElfW(Phdr) * headers;
    size_t header_count;
};

// Call from a constructor.
void tare_code_prepare(void);

// False if the address is in no module.
bool tare_find_code(uintptr_t address, struct tare_segment *code);
// The first program header of a type, or NULL.
const ElfW(Phdr) * tare_code_header(const struct tare_segment *code, uint32_t type);
// Returns its size, which is 0 if there is none.
size_t tare_build_id(const struct tare_segment *code, const uint8_t **bytes);
// Whether it is the runtime's library, or one of its modules.
bool tare_is_own_code(const struct tare_segment *code);
// The program's for "".
const char *tare_code_path(const struct tare_segment *code);
