// Redirects calls between objects by rewriting their tables of addresses. Unlike exporting the same names,
// this works whatever the order of loading, reaches calls of a library's second names (PMPI_), costs nothing
// where it is not wanted, and stays invisible to a configure script.
#include "record/adapter.h"
#include "record/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
enum { FUNCTION_SLOT = R_X86_64_JUMP_SLOT, DATA_SLOT = R_X86_64_GLOB_DAT, VARIABLE = R_X86_64_64 };
#else
enum { FUNCTION_SLOT = R_AARCH64_JUMP_SLOT, DATA_SLOT = R_AARCH64_GLOB_DAT, VARIABLE = R_AARCH64_ABS64 };
#endif

enum { MOST_TABLES = 16 };

struct table {
    const struct tare_binding *bindings;
    void *const *originals; // may be NULL
    size_t count;
    unsigned object_kinds;
};

static struct table tables[MOST_TABLES];
static _Atomic unsigned table_count;
_Atomic bool tare_hooks_are_imported;

// The first match decides. The loader and the sanitizers call what they mean to.
static const struct {
    const char *pattern;
    unsigned kind;
} kinds[] = {
    {"libtare-*", 0},
    {"tare-*.so", 0},
    {"libc.so*", TARE_IN_C_LIBRARY},
    {"ld-linux*", 0},
    {"libgcc_s*", 0},
    {"lib[atlmu]*san.so*", 0},
    {"libclang_rt*", 0},
    {"linux-vdso*", 0},
    {"libomp.so*", TARE_IN_OPENMP},
    {"libiomp5*", TARE_IN_OPENMP},
    {"libgomp*", TARE_IN_OPENMP},
    {"libmpi.so*", TARE_IN_MIDDLEWARE},
    {"liboshmem*", TARE_IN_MIDDLEWARE},
    {"mca_*", TARE_IN_MIDDLEWARE},
    {"libmca_*", TARE_IN_MIDDLEWARE},
    {"libopen-[pr]*", TARE_IN_MIDDLEWARE},
    {"libpmi*", TARE_IN_MIDDLEWARE},
    {"libprrte*", TARE_IN_MIDDLEWARE},
    {"libevent*", TARE_IN_MIDDLEWARE},
    {"libhwloc*", TARE_IN_MIDDLEWARE},
    {"hwloc_*", TARE_IN_MIDDLEWARE},
    {"libuc[cmpst][._]*", TARE_IN_MIDDLEWARE},
    {"libfabric*", TARE_IN_MIDDLEWARE},
    {"libpsm*", TARE_IN_MIDDLEWARE},
    {"libinfinipath*", TARE_IN_MIDDLEWARE},
    {"libibverbs*", TARE_IN_MIDDLEWARE},
    {"librdmacm*", TARE_IN_MIDDLEWARE},
    {"libnl-*", TARE_IN_MIDDLEWARE},
    {"libcudart*", TARE_IN_CUDA_RUNTIME},
    {"libcuda*", TARE_IN_MIDDLEWARE},
    {"libcupti*", TARE_IN_MIDDLEWARE},
    {"libnvidia-*", TARE_IN_MIDDLEWARE},
};

static unsigned kind_of(const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].pattern[0] == name[0] && fnmatch(kinds[i].pattern, name, 0) == 0)
            return kinds[i].kind;
    return TARE_IN_PROGRAM;
}

struct object {
    const struct dl_phdr_info *info;
    unsigned kind;
    const ElfW(Sym) * symbols;
    const char *strings;
    uintptr_t protected_start, protected_end;
};

static struct object object_of(const struct dl_phdr_info *info) {
    struct object object = {.info = info, .kind = kind_of(info->dlpi_name)};
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++)
        if (header->p_type == PT_GNU_RELRO) {
            object.protected_start = info->dlpi_addr + header->p_vaddr;
            object.protected_end = object.protected_start + header->p_memsz;
        }
    return object;
}

static int compare_name(const void *name, const void *binding) {
    return strcmp(name, ((const struct tare_binding *)binding)->name);
}

static void store(const struct object *object, void **slot, void *value) {
    const uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)slot & ~(page_size - 1);
    const bool is_protected =
        page + page_size > object->protected_start && page + page_size <= object->protected_end;
    if (*slot == value || (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0))
        return;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
}

static void rewrite(const struct object *object, const ElfW(Rela) * relocations, size_t size) {
    for (size_t i = 0; relocations && i < size / sizeof *relocations; i++) {
        const uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        const ElfW(Sym) *symbol = &object->symbols[ELF64_R_SYM(relocations[i].r_info)];
        void **slot = (void **)(object->info->dlpi_addr + relocations[i].r_offset);
        // A weak reference to a function that does not exist must stay null.
        if ((type != FUNCTION_SLOT && type != DATA_SLOT && type != VARIABLE) || !*slot)
            continue;
        if (strcmp(object->strings + symbol->st_name, "__cyg_profile_func_enter") == 0)
            tare_hooks_are_imported = true;
        for (unsigned t = 0; t < table_count; t++) {
            const struct tare_binding *binding =
                tables[t].object_kinds & object->kind && (type != VARIABLE || tables[t].originals)
                    ? bsearch(object->strings + symbol->st_name, tables[t].bindings, tables[t].count,
                              sizeof *binding, compare_name)
                    : NULL;
            if (binding && binding->replacement &&
                (type != VARIABLE || *slot == tables[t].originals[binding - tables[t].bindings]))
                store(object, slot, binding->replacement);
        }
    }
}

// An object that another thread is still loading is not ready, and its protection is about to change.
static bool is_ready(const struct dl_phdr_info *info) {
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD)
            return _dl_find_object((void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr), &found) == 0;
#endif
    return info != NULL;
}

static unsigned long long seen_loads;
static unsigned seen_tables;

// The loader's lock is held, so two of these never run at once.
static int visit_object(struct dl_phdr_info *info, size_t size, void *is_first) {
    (void)size;
    if (*(bool *)is_first && info->dlpi_adds == seen_loads && table_count == seen_tables)
        return 1;
    if (*(bool *)is_first) {
        seen_loads = info->dlpi_adds;
        seen_tables = table_count;
    }
    *(bool *)is_first = false;
    struct object object = object_of(info);
    if (object.kind && !is_ready(info))
        object.kind = seen_tables = 0;
    uintptr_t values[DT_NUM] = {0};
    for (const ElfW(Phdr) *header = info->dlpi_phdr;
         object.kind && header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        for (const ElfW(Dyn) *entry = (const void *)(info->dlpi_addr + header->p_vaddr);
             header->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag < DT_NUM)
                values[entry->d_tag] = entry->d_un.d_ptr; // the loader has made the addresses absolute
    }
    object.symbols = (const void *)values[DT_SYMTAB];
    object.strings = (const char *)values[DT_STRTAB];
    if (values[DT_SYMTAB] > info->dlpi_addr) {
        rewrite(&object, (const void *)values[DT_RELA], values[DT_RELASZ]);
        rewrite(&object, (const void *)values[DT_JMPREL], values[DT_PLTRELSZ]);
    }
    return 0;
}

void tare_bind_again(void) {
    const int saved_errno = errno;
    bool is_first = true;
    if (table_count)
        dl_iterate_phdr(visit_object, &is_first);
    errno = saved_errno;
}

static int store_if_inside(struct dl_phdr_info *info, size_t size, void *slot_and_value) {
    (void)size;
    void **slot = ((void **)slot_and_value)[0];
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++)
        if (header->p_type == PT_LOAD && header->p_flags & PF_W &&
            (uintptr_t)slot - (info->dlpi_addr + header->p_vaddr) < header->p_memsz) {
            const struct object object = object_of(info);
            store(&object, slot, ((void **)slot_and_value)[1]);
            return 1;
        }
    return 0;
}

void tare_bind_slot(void **slot, void *replacement) {
    dl_iterate_phdr(store_if_inside, (void *[]){slot, replacement});
}

void tare_bind(const struct tare_binding *bindings, size_t count, unsigned object_kinds) {
    tare_bind_with_variables(bindings, NULL, count, object_kinds);
}

void tare_bind_with_variables(const struct tare_binding *bindings, void *const *originals, size_t count,
                              unsigned object_kinds) {
    sigset_t signals;
    tare_lock(&signals);
    if (table_count < MOST_TABLES) {
        tables[table_count] = (struct table){bindings, originals, count, object_kinds};
        table_count++;
    }
    tare_unlock(&signals);
    tare_bind_again();
}
