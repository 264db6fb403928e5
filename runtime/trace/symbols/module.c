#include "trace/symbols/module.h"
#include "spool/frame_index.h"
#include "trace/path.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <gnu/lib-names.h>
#include <sys/stat.h>

struct symbol {
    uint64_t start, size;
    const char *name;
};

static const char *build_id_of(Elf *elf) {
    const uint8_t *bytes;
    const ssize_t size = dwelf_elf_gnu_build_id(elf, (const void **)&bytes);
    g_autoptr(GString) text = g_string_new(NULL);
    for (ssize_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return tare_intern(text->str);
}

// NULL unless it is the same build: by its id, or else by being older than the run.
static Elf *open_build(const char *path, const char *build_id, double date) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (descriptor < 0)
        return NULL;
    Elf *elf = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)
                   ? elf_begin(descriptor, ELF_C_READ_MMAP, NULL)
                   : NULL;
    if (elf && (gelf_getclass(elf) != ELFCLASS64 || build_id_of(elf) != build_id ||
                (!*build_id && (double)status.st_mtime > date) || elf_cntl(elf, ELF_C_FDREAD) != 0))
        g_clear_pointer(&elf, elf_end);
    close(descriptor);
    return elf;
}

// Where GDB looks, but for its servers.
static Elf *open_debug_file(const struct tare_module_file *module) {
    const char *id = module->facts->build_id, *link = dwelf_elf_gnu_debuglink(module->elf, &(GElf_Word){0});
    g_autofree char *folder = g_path_get_dirname(module->facts->path);
    Elf *elf =
        *id ? open_build(TARE_PATH("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2), id, 0) : NULL;
    if (!elf && link && *id)
        elf = open_build(TARE_PATH("%s/%s", folder, link), id, 0)
                  ?: open_build(TARE_PATH("%s/.debug/%s", folder, link), id, 0);
    return elf;
}

static const char *name_of_symbol(Elf *elf, Elf_Scn *table, size_t index, GElf_Sym *symbol) {
    const Elf64_Shdr *header = elf64_getshdr(table);
    return header && gelf_getsym(elf_getdata(table, NULL), (int)index, symbol)
               ? elf_strptr(elf, header->sh_link, symbol->st_name)
               : NULL;
}

static void read_symbols(struct tare_module_file *module, Elf *elf, Elf_Scn *table, bool are_exported) {
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 1; (name = name_of_symbol(elf, table, i, &symbol)); i++) {
        const int type = GELF_ST_TYPE(symbol.st_info);
        module->has_fortran |= g_str_has_prefix(name, "_gfortran_") || g_str_has_prefix(name, "_FortranA");
        if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC))
            continue;
        if (are_exported)
            g_hash_table_add(module->exports, (char *)name);
        if (type == STT_FUNC && symbol.st_size)
            APPEND(module->symbols, struct symbol, symbol.st_value, symbol.st_size, name);
    }
}

static void read_imports(struct tare_module_file *module, Elf_Scn *relocations) {
    Elf_Scn *table = elf_getscn(module->elf, elf64_getshdr(relocations)->sh_link);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(elf_getdata(relocations, NULL), i, &relocation); i++) {
        const size_t index = GELF_R_SYM(relocation.r_info);
        const char *name = index ? name_of_symbol(module->elf, table, index, &symbol) : NULL;
        if (name && symbol.st_shndx == SHN_UNDEF)
            g_hash_table_insert(module->imports, (void *)relocation.r_offset, (char *)name);
    }
}

static void read_sections(struct tare_module_file *module, Elf *elf) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM))
            read_symbols(module, elf, section, header->sh_type == SHT_DYNSYM);
        else if (header && header->sh_type == SHT_RELA && header->sh_flags & SHF_ALLOC)
            read_imports(module, section);
    }
}

// Of several names for one function, the one with the fewest underscores and then the shortest comes last.
static int by_start(const void *a, const void *b) {
    const struct symbol *left = a, *right = b;
    if (left->start != right->start)
        return TARE_COMPARE(left->start, right->start);
    return TARE_COMPARE(strspn(right->name, "_"), strspn(left->name, "_"))
               ?: TARE_COMPARE(strlen(right->name), strlen(left->name));
}

void tare_open_module(struct tare_module_file *module, const struct tare_module_facts *facts, double date) {
    static const char *const c_library[] = {LIBC_SO, LIBM_SO, LD_SO, "libmvec.so.1", "linux-vdso.so.1", NULL};
    elf_version(EV_CURRENT);
    *module = (struct tare_module_file){
        facts, tare_intern(basename(facts->path)), .symbols = NEW_ROWS(struct symbol),
        g_hash_table_new(g_str_hash, g_str_equal), g_hash_table_new(NULL, NULL)};
    // A program that was rebuilt while it ran is still there, as the process that has started this one.
    module->elf =
        open_build(facts->path, facts->build_id, date)
            ?: (*facts->build_id ? open_build(TARE_PATH("/proc/%d/exe", getppid()), facts->build_id, 0)
                                 : NULL);
    if (g_strv_contains(c_library, module->name))
        module->role = TARE_C_LIBRARY;
    else if (module->elf)
        module->debug_elf = open_debug_file(module);
    read_sections(module, module->elf);
    read_sections(module, module->debug_elf);
    g_array_sort(module->symbols, by_start);
    if (tare_module_exports(module, "omp_get_thread_num") && tare_module_exports(module, "GOMP_parallel"))
        module->role = TARE_OPENMP_RUNTIME;
}

void tare_close_module(struct tare_module_file *module) {
    g_array_unref(module->symbols);
    g_hash_table_unref(module->exports);
    g_hash_table_unref(module->imports);
    elf_end(module->elf);
    elf_end(module->debug_elf);
}

bool tare_module_exports(const struct tare_module_file *module, const char *name) {
    return g_hash_table_contains(module->exports, name);
}

const char *tare_symbol_at(const struct tare_module_file *module, uint64_t offset) {
    const struct symbol *symbols = (const void *)module->symbols->data;
    uint32_t low = 0, high = module->symbols->len;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (symbols[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low && offset - symbols[low - 1].start < symbols[low - 1].size ? symbols[low - 1].name : NULL;
}

// The segment of this type that has these bytes; NULL if there is none. A size of 0 takes any such segment.
static const Elf64_Phdr *segment_with(const struct tare_module_file *module, uint32_t type, uint64_t offset,
                                      size_t size) {
    size_t count = 0, file_size = 0;
    const Elf64_Phdr *headers = module->elf ? elf64_getphdr(module->elf) : NULL;
    if (headers && elf_rawfile(module->elf, &file_size))
        elf_getphdrnum(module->elf, &count);
    for (const Elf64_Phdr *header = headers; count--; header++)
        if (header->p_type == type && header->p_offset <= file_size &&
            header->p_filesz <= file_size - header->p_offset && size <= header->p_filesz &&
            (!size || offset - header->p_vaddr <= header->p_filesz - size))
            return header;
    return NULL;
}

static bool read_code(const struct tare_module_file *module, uint64_t offset, void *into, size_t size) {
    const Elf64_Phdr *segment = segment_with(module, PT_LOAD, offset, size);
    return segment &&
           memcpy(into, elf_rawfile(module->elf, NULL) + segment->p_offset + (offset - segment->p_vaddr),
                  size);
}

uint64_t tare_function_start(const struct tare_module_file *module, uint64_t offset) {
    const Elf64_Phdr *index = segment_with(module, PT_GNU_EH_FRAME, 0, 0);
    const struct tare_indexed_function *function =
        index && index->p_offset % 4 == 0
            ? tare_find_indexed((const void *)(elf_rawfile(module->elf, NULL) + index->p_offset),
                                index->p_filesz, (int64_t)(offset - index->p_vaddr))
            : NULL;
    return function ? index->p_vaddr + (uint64_t)(int64_t)function->start : offset;
}

bool tare_is_stub(const struct tare_module_file *module, uint64_t offset) {
    size_t names;
    if (!module->elf || elf_getshdrstrndx(module->elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_flags & SHF_EXECINSTR && offset - header->sh_addr < header->sh_size)
            return g_str_has_prefix(elf_strptr(module->elf, names, header->sh_name) ?: "", ".plt");
    }
    return false;
}

#ifdef __x86_64__
// Of an instruction that ends in a distance from its end.
static uint64_t target_of(const uint8_t *instruction_end, uint64_t end) {
    int32_t distance;
    memcpy(&distance, instruction_end - sizeof distance, sizeof distance);
    return end + (uint64_t)(int64_t)distance;
}

uint64_t tare_offset_called(const struct tare_module_file *module, uint64_t offset) {
    uint8_t call[5];
    return read_code(module, offset - sizeof call, call, sizeof call) && call[0] == 0xe8
               ? target_of(call + sizeof call, offset)
               : 0;
}

// `call *slot(%rip)`, or a call of a stub that has `jmp *slot(%rip)` after `endbr64` and `bnd`, or without.
static uint64_t slot_called(const struct tare_module_file *module, uint64_t end) {
    uint8_t call[6], stub[11];
    if (!read_code(module, end - sizeof call, call, sizeof call))
        return 0;
    if (call[0] == 0xff && call[1] == 0x15)
        return target_of(call + sizeof call, end);
    const uint64_t target = tare_offset_called(module, end);
    if (!target || !read_code(module, target, stub, sizeof stub))
        return 0;
    size_t at = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += stub[at] == 0xf2;
    return stub[at] == 0xff && stub[at + 1] == 0x25 ? target_of(stub + at + 6, target + at + 6) : 0;
}
#else
uint64_t tare_offset_called(const struct tare_module_file *module, uint64_t offset) {
    uint32_t call;
    return read_code(module, offset - sizeof call, &call, sizeof call) && call >> 26 == 0x25
               ? offset - sizeof call + (uint64_t)(int64_t)((int32_t)(call << 6) >> 4)
               : 0;
}

// `bl` of a stub that has `adrp x16` and `ldr x17`, after `bti c` or without.
static uint64_t slot_called(const struct tare_module_file *module, uint64_t end) {
    uint32_t stub[3];
    const uint64_t target = tare_offset_called(module, end);
    if (!target || !read_code(module, target, stub, sizeof stub))
        return 0;
    const uint32_t at = stub[0] == 0xd503245f, page = stub[at], load = stub[at + 1];
    const int64_t pages = (int32_t)((page >> 5 << 13) | (page >> 29 & 3) << 11) >> 11;
    return (page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211
               ? ((target + 4 * at) & ~(uint64_t)4095) + (uint64_t)(pages * 4096) + (load >> 10 & 4095) * 8
               : 0;
}
#endif

const char *tare_import_called(const struct tare_module_file *module, uint64_t offset) {
    return g_hash_table_lookup(module->imports, (void *)slot_called(module, offset));
}
