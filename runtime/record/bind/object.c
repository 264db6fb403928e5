#include "record/bind/object.h"

#include <string.h>

enum { HIDDEN_VERSION = 0x8000 }; // marks a version that is not the default one

struct tare_symbol_name tare_symbol_name(const char *text) {
    uint32_t hash = 5381;
    for (const char *letter = text; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    return (struct tare_symbol_name){text, hash};
}

void tare_object_read(struct tare_object *object, const struct dl_phdr_info *info) {
    static const ElfW(Dyn) no_entries;
    *object = (struct tare_object){.base = info->dlpi_addr,
                                   .headers = info->dlpi_phdr,
                                   .header_count = info->dlpi_phnum,
                                   .path = info->dlpi_name,
                                   .dynamic = &no_entries};
    for (size_t i = 0; i < object->header_count; i++)
        if (object->headers[i].p_type == PT_DYNAMIC)
            object->dynamic = (const void *)(object->base + object->headers[i].p_vaddr);
    uintptr_t numbers[DT_NUM] = {0};
    void *addresses[DT_NUM] = {0};
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        // The loader makes some of the addresses absolute, and leaves others.
        void *address = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->base ? object->base : 0));
        if (entry->d_tag < DT_NUM) {
            numbers[entry->d_tag] = entry->d_un.d_val;
            addresses[entry->d_tag] = address;
        } else if (entry->d_tag == DT_GNU_HASH) {
            object->gnu_hash = address;
        } else if (entry->d_tag == DT_VERSYM) {
            object->versions = address;
        } else if (entry->d_tag == DT_VERDEF) {
            object->defined_versions = address;
        } else if (entry->d_tag == DT_VERNEED) {
            object->needed_versions = address;
        }
    }
    object->symbols = addresses[DT_SYMTAB];
    object->strings = addresses[DT_STRTAB];
    object->old_hash = addresses[DT_HASH];
    object->soname = addresses[DT_SONAME] ? object->strings + numbers[DT_SONAME] : basename(object->path);
    const ElfW(Rela) *of_data = addresses[DT_RELA], *of_calls = addresses[DT_JMPREL];
    if (of_data) {
        object->relocations[0].first = of_data;
        object->relocations[0].end = of_data + numbers[DT_RELASZ] / sizeof *of_data;
    }
    if (of_calls) {
        object->relocations[1].first = of_calls;
        object->relocations[1].end = of_calls + numbers[DT_PLTRELSZ] / sizeof *of_calls;
    }
}

static const void *further(const void *record, size_t offset) {
    return offset ? (const char *)record + offset : NULL;
}

const char *tare_object_version(const struct tare_object *object, const ElfW(Sym) * symbol) {
    const unsigned number =
        object->versions ? object->versions[symbol - object->symbols] & (HIDDEN_VERSION - 1u) : 0;
    if (number <= VER_NDX_GLOBAL)
        return NULL;
    for (const ElfW(Verdef) *version = object->defined_versions; version;
         version = further(version, version->vd_next))
        if (version->vd_ndx == number)
            return object->strings +
                   ((const ElfW(Verdaux) *)((const char *)version + version->vd_aux))->vda_name;
    for (const ElfW(Verneed) *file = object->needed_versions; file; file = further(file, file->vn_next))
        for (const ElfW(Vernaux) *version = further(file, file->vn_aux); version;
             version = further(version, version->vna_next))
            if (version->vna_other == number)
                return object->strings + version->vna_name;
    return NULL;
}

// A definition without a version serves any.
static bool matches(const struct tare_object *object, uint32_t index, const char *name, const char *version) {
    const ElfW(Sym) *symbol = &object->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || strcmp(object->strings + symbol->st_name, name) != 0)
        return false;
    const char *defined = version ? tare_object_version(object, symbol) : NULL;
    return defined ? strcmp(defined, version) == 0
                   : !(object->versions && object->versions[index] & HIDDEN_VERSION);
}

struct gnu_table {
    uint32_t bucket_count, first_symbol, filter_size, filter_shift;
    uint64_t filter[]; // then the buckets, and a word for each symbol from the first: its hash, odd at a
                       // chain's end
};

static const uint32_t *buckets_of(const struct gnu_table *table) {
    return (const uint32_t *)(table->filter + table->filter_size);
}

static uint32_t chain_word(const struct gnu_table *table, uint32_t index) {
    return buckets_of(table)[table->bucket_count + index - table->first_symbol];
}

static uint32_t find_in_gnu_table(const struct tare_object *object, struct tare_symbol_name name,
                                  const char *version) {
    const struct gnu_table *table = (const void *)object->gnu_hash;
    if (!table->bucket_count ||
        !(table->filter[name.hash / 64 & (table->filter_size - 1)] >> name.hash % 64 & 1))
        return 0;
    for (uint32_t index = buckets_of(table)[name.hash % table->bucket_count]; index; index++) {
        const uint32_t word = chain_word(table, index);
        if (word >> 1 == name.hash >> 1 && matches(object, index, name.text, version))
            return index;
        if (word & 1)
            break;
    }
    return 0;
}

static uint32_t find_in_old_table(const struct tare_object *object, const char *name, const char *version) {
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint32_t bucket_count = object->old_hash[0], *buckets = object->old_hash + 2;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !matches(object, index, name, version))
        index = buckets[bucket_count + index];
    return index;
}

const ElfW(Sym) * tare_object_definition(const struct tare_object *object, struct tare_symbol_name name,
                                         const char *version) {
    const uint32_t index = object->gnu_hash   ? find_in_gnu_table(object, name, version)
                           : object->old_hash ? find_in_old_table(object, name.text, version)
                                              : 0;
    return index ? &object->symbols[index] : NULL;
}

size_t tare_object_symbol_count(const struct tare_object *object) {
    if (object->old_hash)
        return object->old_hash[1];
    const struct gnu_table *table = (const void *)object->gnu_hash;
    if (!table)
        return 0;
    uint32_t last = 0;
    for (uint32_t i = table->bucket_count; i > 0 && !last; i--) // the symbols are sorted by bucket
        last = buckets_of(table)[i - 1];
    while (last && !(chain_word(table, last) & 1))
        last++;
    return last ? last + 1 : table->first_symbol;
}

// GNU's table leaves out the undefined symbols, which come first. An empty one does not say how many they
// are.
size_t tare_object_import_bound(const struct tare_object *object) {
    const struct gnu_table *table = (const void *)object->gnu_hash;
    if (!table)
        return tare_object_symbol_count(object);
    size_t bound = table->first_symbol;
    for (int i = 0; i < 2 && table->first_symbol <= 1; i++)
        for (const ElfW(Rela) *each = object->relocations[i].first; each != object->relocations[i].end;
             each++)
            bound = ELF64_R_SYM(each->r_info) < bound ? bound : ELF64_R_SYM(each->r_info) + 1;
    return bound;
}

bool tare_object_imports(const struct tare_object *object, const char *name) {
    for (size_t i = 1, bound = tare_object_import_bound(object); i < bound; i++)
        if (object->symbols[i].st_shndx == SHN_UNDEF &&
            strcmp(object->strings + object->symbols[i].st_name, name) == 0)
            return true;
    return false;
}

const ElfW(Phdr) * tare_object_segment(const struct tare_object *object, const void *address) {
    for (const ElfW(Phdr) *header = object->headers; header < object->headers + object->header_count;
         header++)
        if (header->p_type == PT_LOAD &&
            (uintptr_t)address - (object->base + header->p_vaddr) < header->p_memsz)
            return header;
    return NULL;
}
