// Puts wrappers in the place of a library's functions. The library's own symbols are changed to say that the
// function is at the wrapper's address. So the loader, with all its rules of scope and version, sends there
// exactly what it would have sent to the function: lazy calls, dlsym, and the libraries that are yet to come.
// The addresses that it has handed out before are replaced wherever they are stored, which keeps pointers
// equal. Middleware and Tare itself then get the real function back in their own tables.
//
// Unlike exporting the same names, this works whatever the order of loading, reaches a library's second names
// (PMPI_), and stays invisible to a configure script.
#include "record/adapter.h"
#include "record/bind/loaded.h"
#include "record/bind/memory.h"
#include "record/map.h"
#include "record/system.h"

#include <gnu/lib-names.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __x86_64__
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, VARIABLE = R_X86_64_64 };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT, VARIABLE = R_AARCH64_ABS64 };
#endif

enum { MOST_TABLES = 32, MOST_DEFINERS = 16, FILTER_WORDS = 64, USUAL_FUNCTIONS = 128 };

struct table {
    const char *library; // NULL for the first definition of each name
    const struct tare_binding *bindings;
    size_t count;
    unsigned object_kinds;
};

// A function that has a wrapper.
struct function {
    uintptr_t original, replacement;
    const char *name;
    const struct tare_object *definer;
    unsigned definer_batch, object_kinds, pass;
};

// All of this is used inside tare_with_objects alone.
static struct table tables[MOST_TABLES];
static unsigned table_count, pass;
static struct tare_map by_address; // both of a function's
static bool is_started, has_sanitizer;
static const struct tare_object *c_library;

// What one pass has found to redirect.
static struct {
    struct tare_replacing replacing;
    unsigned object_kinds, first_batch;
    uint64_t filter[FILTER_WORDS]; // a bit for each function, by its address
} news;

static bool may_be_new(uintptr_t address) {
    return news.filter[address / 1024 % FILTER_WORDS] >> address / 16 % 64 & 1;
}

static const struct function *function_at(uintptr_t address) {
    const struct function *function = address ? (void *)tare_map_get(&by_address, address) : NULL;
    return function && function->definer->batch == function->definer_batch ? function
                                                                           : NULL; // else it was unloaded
}

static uintptr_t address_for(const struct function *function, unsigned object_kind) {
    return function->object_kinds & object_kind ? function->replacement : function->original;
}

static uintptr_t replace_if_new(uintptr_t address, unsigned object_kind) {
    const struct function *function = function_at(address);
    return function && function->pass == pass && function->object_kinds & object_kind ? function->replacement
                                                                                      : address;
}

static void add_function(struct tare_object *definer, const ElfW(Sym) * symbol, const struct table *table,
                         const struct tare_binding *binding) {
    static struct tare_arena arena;
    const uintptr_t original = (uintptr_t)tare_object_address(definer, symbol);
    if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    const struct function *alias = function_at(original);
    if (binding->original)
        *(uintptr_t *)binding->original = alias ? alias->original : original;
    if (alias)
        return;
    struct function *function = tare_arena_take(&arena, sizeof *function);
    if (!function)
        return;
    *function =
        (struct function){original,       (uintptr_t)binding->replacement,           binding->name, definer,
                          definer->batch, table->object_kinds & ~binding->except_in, pass};
    if (!tare_map_put(&by_address, function->replacement, (uintptr_t)function) ||
        !tare_map_put(&by_address, original, (uintptr_t)function))
        return;
    definer->is_definer = true;
    news.filter[original / 1024 % FILTER_WORDS] |= (uint64_t)1 << original / 16 % 64;
    news.object_kinds |= function->object_kinds;
    news.first_batch = definer->batch < news.first_batch ? definer->batch : news.first_batch;
    news.replacing.lowest = original < news.replacing.lowest ? original : news.replacing.lowest;
    news.replacing.highest = original > news.replacing.highest ? original : news.replacing.highest;
}

struct definition {
    struct tare_object *object;
    const ElfW(Sym) * symbol;
};

static struct definition definition_from(struct tare_object *object, struct tare_symbol_name name,
                                         const char *version) {
    for (; object; object = object->next) {
        const ElfW(Sym) *symbol = tare_object_definition(object, name, version);
        if (symbol)
            return (struct definition){object, symbol};
    }
    return (struct definition){0};
}

// The executable uses its own functions without asking the loader, so its pointers to them could not be kept
// equal to those of the libraries.
static void add_first_definitions(const struct table *table) {
    for (const struct tare_binding *binding = table->bindings; binding < table->bindings + table->count;
         binding++) {
        const struct definition first = definition_from(tare_objects, tare_symbol_name(binding->name), NULL);
        if (first.object && first.object != tare_objects)
            add_function(first.object, first.symbol, table, binding);
    }
}

static void add_definitions_of(struct tare_object *object, const struct table *table) {
    if (!table->library ||
        (strcmp(object->soname, table->library) != 0 &&
         !(object->kind == TARE_IN_FORTRAN_BINDINGS && tare_object_needs(object, table->library))))
        return;
    for (const struct tare_binding *binding = table->bindings; binding < table->bindings + table->count;
         binding++)
        add_function(object, tare_object_definition(object, tare_symbol_name(binding->name), NULL), table,
                     binding);
}

// Other names and versions at the same address are the same function, and pointers to them must stay equal.
static void change_symbols(const struct tare_object *object) {
    struct tare_edit edit = {.object = object};
    for (ElfW(Sym) *symbol = object->symbols, *end = symbol + tare_object_symbol_count(object); symbol < end;
         symbol++) {
        const uintptr_t address = object->base + symbol->st_value;
        const uintptr_t changed = may_be_new(address) ? replace_if_new(address, TARE_IN_PROGRAM) : address;
        if (changed != address && symbol->st_shndx != SHN_UNDEF &&
            !tare_edit_word(&edit, &symbol->st_value, symbol->st_value, changed - object->base))
            tare_note_gap(TARE_NOT_REDIRECTED);
    }
    tare_edit_end(&edit);
}

static struct {
    const struct tare_object *objects[MOST_DEFINERS];
    size_t count;
} definers;

// The wrapped function of this name, if there is one.
static const struct function *function_named(struct tare_symbol_name name, const char *version) {
    const struct function *function = NULL;
    for (size_t i = 0; i < definers.count && !function; i++)
        function = function_at((uintptr_t)tare_object_address(
            definers.objects[i], tare_object_definition(definers.objects[i], name, version)));
    return function;
}

// Whether the loader would resolve a lazy call to this function. The scopes of objects are its secret. The C
// library and what precedes it are in all of them; any other definition must be the only one.
static bool is_certain(const struct function *function, struct tare_symbol_name name, const char *version) {
    const struct definition first = definition_from(tare_objects, name, version);
    if (first.object != function->definer)
        return false;
    const struct definition second = definition_from(first.object->next, name, version);
    return !second.object || first.object->kind == TARE_IN_C_LIBRARY ||
           second.object->kind == TARE_IN_C_LIBRARY;
}

// A table that is not for the program has no symbols changed, and applies to the imports of its kinds.
static uintptr_t import_replacement(const struct tare_object *object, const char *name) {
    for (const struct table *table = tables; table < tables + table_count; table++)
        for (size_t i = 0; !(table->object_kinds & TARE_IN_PROGRAM) && table->object_kinds & object->kind &&
                           i < table->count;
             i++)
            if (strcmp(table->bindings[i].name, name) == 0)
                return (uintptr_t)table->bindings[i].replacement;
    return 0;
}

static bool is_first_definition(uintptr_t address, const char *name) {
    const struct definition first = definition_from(tare_objects, tare_symbol_name(name), NULL);
    const uintptr_t defined = first.object ? (uintptr_t)tare_object_address(first.object, first.symbol) : 0;
    return address == defined || (function_at(address) && function_at(address) == function_at(defined));
}

// A sanitizer checks the memory that these read and write. It cannot see Tare's locks, and would report
// races. So Tare's own calls go straight to the C library. Returns 0 for other names.
static uintptr_t past_sanitizers(const char *name) {
#ifndef __SANITIZE_THREAD__
    static const char *const starts[] = {"mem",      "str",   "stp",    "snprintf",       "vsnprintf",
                                         "readlink", "fstat", "getcwd", "dl_iterate_phdr"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        if (name[0] != starts[i][0] || strncmp(name, starts[i], strlen(starts[i])) != 0)
            continue;
        const ElfW(Sym) *symbol = tare_object_definition(c_library, tare_symbol_name(name), NULL);
        void *address = tare_object_address(c_library, symbol);
        return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
                   ? ((uintptr_t (*)(unsigned long))address)(getauxval(AT_HWCAP))
                   : (uintptr_t)address;
    }
#endif
    (void)name;
    return 0;
}

static uintptr_t value_for_slot(const struct tare_object *object, const ElfW(Rela) * relocation,
                                uintptr_t value) {
    const uint64_t type = ELF64_R_TYPE(relocation->r_info);
    const ElfW(Sym) *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
    const char *text = object->strings + symbol->st_name;
    const bool is_lazy = type == CALL_SLOT && tare_object_segment(object, (void *)value);
    const uintptr_t replacement = type == VARIABLE ? 0 : import_replacement(object, text);
    if (replacement && (is_lazy || value == replacement || is_first_definition(value, text)))
        return replacement;
    // A sanitizer must hear of a new mapping, or it remembers what was at those addresses.
    if (has_sanitizer && object->is_own && strcmp(text, "mmap") == 0 && !is_lazy && !function_at(value))
        return value;
    const uintptr_t unchecked =
        has_sanitizer && object->is_own && type != VARIABLE ? past_sanitizers(text) : 0;
    if (unchecked)
        return unchecked;
    const struct function *function = function_at(value);
    // In a wrapper the name means the function that it wraps, even if another object defines it first.
    if (!function &&
        (is_lazy || (object->is_own && type != VARIABLE && !tare_object_segment(c_library, (void *)value)))) {
        const struct tare_symbol_name name = tare_symbol_name(text);
        const char *version = function_named(name, NULL) ? tare_object_version(object, symbol) : NULL;
        function = function_named(name, version);
        if (function && !object->is_own && !is_certain(function, name, version))
            function = NULL;
    }
    return function && !(object->is_own && type == VARIABLE) ? address_for(function, object->kind) : value;
}

static void change_slots(const struct tare_object *object) {
    struct tare_edit edit = {.object = object};
    for (int i = 0; i < 2; i++)
        for (const ElfW(Rela) *each = object->relocations[i].first; each != object->relocations[i].end;
             each++) {
            const uint64_t type = ELF64_R_TYPE(each->r_info);
            uintptr_t *slot = (uintptr_t *)(object->base + each->r_offset);
            if ((type == CALL_SLOT || type == ADDRESS_SLOT || type == VARIABLE) &&
                (uintptr_t)slot % sizeof *slot == 0 &&
                ELF64_ST_TYPE(object->symbols[ELF64_R_SYM(each->r_info)].st_info) != STT_OBJECT) {
                const uintptr_t value = __atomic_load_n(slot, __ATOMIC_RELAXED);
                tare_edit_word(&edit, slot, value, value_for_slot(object, each, value));
            }
        }
    tare_edit_end(&edit);
}

static void find_news(unsigned first_new_table) {
    pass++;
    news.replacing = (struct tare_replacing){UINTPTR_MAX, 0, replace_if_new};
    news.object_kinds = 0;
    memset(news.filter, 0, sizeof news.filter);
    news.first_batch = tare_object_batch;
    for (const struct table *table = tables + first_new_table; table < tables + table_count; table++) {
        struct tare_object *holder = tare_object_at(table->bindings);
        if (holder)
            tare_object_adopt(holder);
        if (!table->library && table->object_kinds & TARE_IN_PROGRAM)
            add_first_definitions(table);
    }
    definers.count = 0;
    for (struct tare_object *object = tare_objects; object; object = object->next) {
        while (object->seen_tables < table_count)
            add_definitions_of(object, &tables[object->seen_tables++]);
        if (object->is_definer && definers.count < MOST_DEFINERS)
            definers.objects[definers.count++] = object;
    }
}

// The loader serves the program's objects. The C library calls only its allocator through a table, and the
// wrappers of that are for all, but in Tare's own build with a sanitizer.
static bool has_slots_to_change(const struct tare_object *object, bool has_news) {
    if (object->kind == TARE_IN_PROGRAM)
        return object->has_new_kind && object->was_served_as_middleware;
    if (object == c_library ? !has_sanitizer : !object->kind && !object->is_own)
        return false;
    return has_news || object->has_new_kind;
}

static void apply(void *batch) {
    static unsigned applied_tables, applied_batch;
    *(unsigned *)batch = tare_object_batch;
    if (!is_started) {
        if (!(c_library = tare_object_named(LIBC_SO))) { // for want of memory
            tare_note_gap(TARE_NOT_REDIRECTED);
            return;
        }
        has_sanitizer =
            definition_from(tare_objects, tare_symbol_name("__sanitizer_print_stack_trace"), NULL).object;
        tare_map_reserve(&by_address, 2 * (size_t)USUAL_FUNCTIONS);
    }
    is_started = true;
    if (applied_tables == table_count && applied_batch == tare_object_batch)
        return;
    find_news(applied_tables);
    const bool has_news = news.object_kinds || applied_tables != table_count;
    applied_tables = table_count;
    applied_batch = tare_object_batch;
    // First, since a wrapper may be called as soon as a symbol has changed.
    for (struct tare_object *object = tare_objects; object; object = object->next) {
        if (has_slots_to_change(object, has_news))
            change_slots(object);
        object->was_served_as_middleware = object->kind != TARE_IN_PROGRAM;
        object->has_new_kind = false;
    }
    if (!news.object_kinds)
        return;
    for (size_t i = 0; i < definers.count; i++)
        change_symbols(definers.objects[i]);
    // An object that is older than a library has not been linked to it.
    for (const struct tare_object *object = tare_objects; object; object = object->next)
        if (object->kind & news.object_kinds && object->batch >= news.first_batch)
            tare_replace_in_object(object, &news.replacing);
    tare_replace_in_heap(&news.replacing);
}

unsigned tare_bind_again(void) {
    unsigned batch = 0;
    tare_with_objects(apply, &batch);
    return batch;
}

static void add_table(void *table) {
    if (table_count < MOST_TABLES)
        tables[table_count++] = *(struct table *)table;
    if (is_started)
        apply(&(unsigned){0});
}

void tare_bind_library(const char *library, const struct tare_binding *bindings, size_t count,
                       unsigned object_kinds) {
    tare_with_objects(add_table, &(struct table){library, bindings, count, object_kinds});
}

void tare_bind(const struct tare_binding *bindings, size_t count, unsigned object_kinds) {
    tare_bind_library(NULL, bindings, count, object_kinds);
}

struct slots {
    void **const *slots;
    void *const *values;
    size_t count;
};

static void store_slots(void *context) {
    const struct slots *slots = context;
    struct tare_edit edit = {.object = tare_object_at(slots->slots[0])};
    for (size_t i = 0; i < slots->count; i++)
        if (!tare_edit_word(&edit, (uintptr_t *)slots->slots[i], (uintptr_t)*slots->slots[i],
                            (uintptr_t)slots->values[i]))
            tare_note_gap(TARE_NOT_REDIRECTED);
    tare_edit_end(&edit);
}

void tare_bind_slots(void **const *slots, void *const *values, size_t count) {
    if (count)
        tare_with_objects(store_slots, &(struct slots){slots, values, count});
}

static void find_original(void *context) {
    struct tare_binding *binding = context;
    const struct function *function = function_at((uintptr_t)binding->replacement);
    if (function)
        *binding = (struct tare_binding){.name = function->name, .replacement = (void *)function->original};
}

const void *tare_wrapped_function(const void *address, const char **name) {
    struct tare_binding binding = {.replacement = (void *)address};
    tare_with_objects(find_original, &binding);
    *name = binding.name;
    return binding.replacement;
}
