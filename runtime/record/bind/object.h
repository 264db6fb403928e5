// An ELF object as the loader has mapped it: its symbols, its references to others, and its segments. Asking
// the loader instead would allocate, and would wipe out an error that the program has yet to read.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct tare_object {
    uintptr_t base;
    const ElfW(Phdr) * headers;
    size_t header_count;
    const char *path, *soname; // "" for the executable; without a SONAME, the file's name
    const ElfW(Dyn) * dynamic;
    ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash, *old_hash;
    const ElfW(Versym) * versions;
    const ElfW(Verdef) * defined_versions;
    const ElfW(Verneed) * needed_versions;
    struct {
        const ElfW(Rela) * first, *end;
    } relocations[2]; // of data, and of calls

    // What loaded.c knows about it.
    struct tare_object *next;
    uint64_t path_hash;
    const char *mark;   // the symbol that gave it its kind, or NULL
    unsigned kind;      // a tare_object_kind; 0 for the loader and for Tare's own
    unsigned batch;     // objects that were first seen together have the same
    bool is_own;        // the runtime, or one of its modules
    bool is_dependency; // has its kind only because middleware needs it
    bool has_new_kind;  // since bind.c last saw it
    bool was_served_as_middleware;
    bool is_definer;      // of functions that have wrappers
    unsigned seen_tables; // how many of bind.c's tables have been looked up in it
};

// A name, with its hash.
struct tare_symbol_name {
    const char *text;
    uint32_t hash;
};

struct tare_symbol_name tare_symbol_name(const char *text);
// Fills in the first part of the structure, and clears the rest.
void tare_object_read(struct tare_object *object, const struct dl_phdr_info *info);

// The object's definition of this version of the name, or without `version` of the default one. May be NULL.
const ElfW(Sym) * tare_object_definition(const struct tare_object *object, struct tare_symbol_name name,
                                         const char *version);
// The version that the object asks for with one of its symbols, or NULL.
const char *tare_object_version(const struct tare_object *object, const ElfW(Sym) * symbol);
size_t tare_object_symbol_count(const struct tare_object *object);
// The undefined symbols all have lower numbers than this.
size_t tare_object_import_bound(const struct tare_object *object);
bool tare_object_imports(const struct tare_object *object, const char *name);
// The segment that holds the address, or NULL.
const ElfW(Phdr) * tare_object_segment(const struct tare_object *object, const void *address);

static inline void *tare_object_address(const struct tare_object *object, const ElfW(Sym) * symbol) {
    return symbol ? (void *)(object->base + symbol->st_value) : NULL;
}
