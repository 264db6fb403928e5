#include "record/code.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const ElfW(Phdr) * program_headers;
static size_t program_header_count, own_folder_length;
static const char *own_folder;
static char program_path[PATH_MAX];

void tare_code_prepare(void) {
    program_headers = (const void *)getauxval(AT_PHDR);
    program_header_count = getauxval(AT_PHNUM);
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        *program_path = '\0';
    struct tare_segment own;
    if (tare_find_code((uintptr_t)tare_code_prepare, &own) && strrchr(own.path, '/')) {
        own_folder = own.path;
        own_folder_length = (size_t)(strrchr(own.path, '/') - own.path) + 1;
    }
}

// `start` is that of the first segment.
static bool look_in(const struct link_map *map, const ElfW(Ehdr) * start, uintptr_t address,
                    struct tare_segment *code) {
    *code = (struct tare_segment){map->l_addr, .path = map->l_name ? map->l_name : "", program_headers,
                                  program_header_count};
    if (*code->path) {
        if (!start || start->e_ident[EI_MAG0] != ELFMAG0 || start->e_ident[EI_MAG1] != ELFMAG1)
            return false;
        code->headers = (const void *)((const char *)start + start->e_phoff);
        code->header_count = start->e_phnum;
    }
    for (const ElfW(Phdr) *header = code->headers; header < code->headers + code->header_count; header++) {
        code->start = code->base + header->p_vaddr;
        code->end = code->start + header->p_memsz;
        code->is_executable = header->p_flags & PF_X && header->p_flags & PF_R;
        if (header->p_type == PT_LOAD && address >= code->start && address < code->end)
            return true;
    }
    return false;
}

bool tare_find_code(uintptr_t address, struct tare_segment *code) {
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 &&
           look_in(found.dlfo_link_map, found.dlfo_map_start, address, code);
#else // dl_iterate_phdr takes a lock that the interrupted code may hold
    for (const struct link_map *map = _r_debug.r_map; map && _r_debug.r_state == RT_CONSISTENT;
         map = map->l_next)
        if (look_in(map, (const void *)map->l_addr, address, code))
            return true;
    return false;
#endif
}

const ElfW(Phdr) * tare_code_header(const struct tare_segment *code, uint32_t type) {
    for (size_t i = 0; i < code->header_count; i++)
        if (code->headers[i].p_type == type)
            return &code->headers[i];
    return NULL;
}

size_t tare_build_id(const struct tare_segment *code, const uint8_t **bytes) {
    enum { GNU = 0x554e47 };
    for (const ElfW(Phdr) *header = code->headers; header < code->headers + code->header_count; header++) {
        const uintptr_t end = code->base + header->p_vaddr + header->p_memsz,
                        mask = header->p_align == 8 ? 7 : 3;
        for (uintptr_t at = end - header->p_memsz;
             header->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) < end;) {
            const ElfW(Nhdr) *note = (const void *)at;
            *bytes = (const uint8_t *)((at + sizeof *note + note->n_namesz + mask) & ~mask);
            at = ((uintptr_t)*bytes + note->n_descsz + mask) & ~mask;
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && *(uint32_t *)(note + 1) == GNU &&
                at <= end)
                return note->n_descsz;
        }
    }
    return 0;
}

bool tare_is_own_code(const struct tare_segment *code) {
    size_t same = 0;
    while (same < own_folder_length && code->path[same] == own_folder[same])
        same++;
    return own_folder && same == own_folder_length;
}

const char *tare_code_path(const struct tare_segment *code) {
    return *code->path ? code->path : program_path;
}
