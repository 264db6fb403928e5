#include "record/definitions.h"
#include "record/code.h"
#include "record/map.h"
#include "record/run.h"
#include "record/settings.h"
#include "record/slots.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

_Atomic uint32_t tare_definitions_version;
_Atomic bool tare_definitions_are_unsaved;
_Atomic uintptr_t tare_library_of_kind[TARE_REGION_KIND_COUNT];

static struct tare_arena arena;
static struct tare_map by_identity, units, functions, chains;
static struct tare_unit *first_unit, **last_unit = &first_unit;
static uint32_t unit_count, module_count, scope_count;
static _Atomic uint32_t region_count;
static uint64_t file_size, window_start;
static char *window;
static struct tare_unit **first_unsaved = &first_unit;

// A region's number is stored plus 1, in 64 bits, so that neither 0 nor TARE_NONE looks absent.
static uint32_t number_region(const struct tare_table *table, const struct tare_region_entry *entry,
                              uint64_t identity) {
    const uint64_t known = tare_map_get(&by_identity, identity);
    if (known)
        return (uint32_t)(known - 1);
    const char *strings = tare_table_parts(table).strings, *file = strings + entry->file;
    const struct tare_filter_subject subject = {
        strings + entry->name, entry->kind == TARE_REGION_USER ? NULL : strings + entry->linker_name,
        *file ? file : NULL, table->fortran, false};
    const bool filterable = (entry->kind & ~TARE_ESTIMATED) <= TARE_REGION_USER && tare_settings.filter;
    const uint32_t number =
        filterable && !tare_filter_decide(tare_settings.filter, &subject).kept ? TARE_NONE : region_count++;
    tare_map_put(&by_identity, identity, (uint64_t)number + 1);
    return number;
}

// The end of the file is mapped, which spares opening it for each record. A reader stops at a size of 0.
static bool append(const struct tare_definition *record) {
    enum { WINDOW = 65536 };
    static char path[PATH_MAX];
    if (window && file_size + record->size <= window_start + WINDOW) {
        struct tare_definition *place = (void *)(window + (file_size - window_start));
        memcpy(place + 1, record + 1, record->size - sizeof *record);
        place->type = record->type;
        __atomic_store_n(&place->size, record->size, __ATOMIC_RELEASE);
        return true;
    }
    if (window)
        tare_unmap(window, WINDOW);
    window = NULL;
    if (!tare_write_at(tare_spool_path(path, "definitions", TARE_NONE), file_size, record, record->size))
        return false;
    window_start = (file_size + record->size) & ~(uint64_t)(getpagesize() - 1);
    window = tare_map_file(path, window_start, WINDOW, false);
    return true;
}

// What is not saved counts as lost, in case the process is killed.
void tare_definitions_save(void) {
    if (!tare_run_is_open())
        return;
    for (const struct tare_unit *unit; (unit = *first_unsaved); first_unsaved = &(*first_unsaved)->next) {
        if (!append(&unit->record))
            break;
        file_size += unit->record.size;
    }
    const bool are_unsaved = *first_unsaved;
    tare_count_incident(TARE_LOST_UNITS, (uint64_t)(are_unsaved - tare_definitions_are_unsaved));
    tare_definitions_are_unsaved = are_unsaved;
}

static struct tare_unit *new_unit(uint32_t table_size, uint32_t regions) {
    const uint64_t size =
        sizeof(struct tare_definition) + table_size + (regions + regions % 2) * sizeof(uint32_t);
    struct tare_unit *unit = tare_arena_take(&arena, sizeof *unit + size);
    if (!unit)
        return NULL;
    unit->record = (struct tare_definition){TARE_DEFINES_UNIT, (uint32_t)size};
    unit->table = (const void *)(&unit->record + 1);
    unit->regions = (const void *)((const char *)unit->table + table_size);
    return unit;
}

static void publish(struct tare_unit *unit) {
    unit->number = unit->record.type == TARE_DEFINES_UNIT ? unit_count++ : TARE_NONE;
    *last_unit = unit;
    last_unit = &unit->next;
    tare_definitions_save();
}

// Names the module at this address for the units that follow, unless it is that of the last.
static void define_module(uintptr_t address) {
    static const char *last = "";
    struct tare_segment code;
    const char *name = address && tare_find_code(address, &code) ? basename(tare_code_path(&code)) : "";
    struct tare_unit *unit = strcmp(name, last) ? new_unit((uint32_t)(strlen(name) + 8) / 8 * 8, 0) : NULL;
    if (!unit)
        return;
    unit->record.type = TARE_DEFINES_MODULE;
    last = memcpy((void *)unit->table, name, strlen(name));
    *last_unit = unit;
    last_unit = &unit->next;
}

static void define_chains(const struct tare_unit *unit) {
    const struct tare_chain *table = tare_table_parts(unit->table).chains;
    struct tare_inlined *list = tare_arena_take(&arena, unit->table->chain_count * sizeof *list);
    for (uint32_t i = 0; list && i < unit->table->chain_count; i++) {
        list[i] = (struct tare_inlined){unit->regions[table[i].region],
                                        table[i].outer == TARE_NONE ? NULL : &list[table[i].outer]};
        tare_map_put(&chains, table[i].key, (uintptr_t)&list[i]);
    }
}

const struct tare_unit *tare_define_unit(struct tare_module *module) {
    if (module->number)
        return (const void *)tare_map_get(&units, module->number);
    errno = ENOMEM;
    const struct tare_table *table = module->table;
    struct tare_unit *unit = module_count + 1 < TARE_MAX_UNITS && tare_slots_make_room(module_count + 1)
                                 ? new_unit(table->size, table->region_count)
                                 : NULL;
    if (!unit || !tare_map_put(&units, module_count + 1, (uintptr_t)unit))
        return NULL;
    memcpy((void *)unit->table, table, table->size);
    unit->labels = tare_labels_of(module);
    const struct tare_table_parts parts = tare_table_parts(table);
    for (uint32_t i = 0; i < table->region_count; i++) {
        const struct tare_region_entry *entry = &parts.regions[i];
        const char *name = parts.strings + entry->linker_name, *file = parts.strings + entry->file;
        const uint64_t identity = tare_hash(tare_hash(entry->line, file, strlen(file)), name, strlen(name));
        ((uint32_t *)unit->regions)[i] = number_region(table, entry, identity);
    }
    define_chains(unit);
    const uint32_t kind = table->region_count ? parts.regions->kind & 0xff : TARE_REGION_FUNCTION;
    define_module(module->labels ? (uintptr_t)table : tare_library_of_kind[kind]);
    publish(unit);
    tare_definitions_version++;
    __atomic_store_n(&module->number, ++module_count, __ATOMIC_RELEASE);
    return unit;
}

static uint32_t single_size(size_t length, const char *file, uint32_t terms) {
    const size_t size = sizeof(struct tare_table) + terms * sizeof(struct tare_term) +
                        sizeof(struct tare_region_entry) + length + strlen(file) + 2;
    return (uint32_t)(size + 7) / 8 * 8;
}

// A table of one region, in zeroed memory.
static void fill_single(struct tare_table *table, const char *name, size_t length, const char *file,
                        uint32_t line, uint32_t kind, uint32_t terms) {
    *table = (struct tare_table){.size = single_size(length, file, terms),
                                 .term_count = terms,
                                 .region_count = 1,
                                 .counter_count = 2 * terms};
    const struct tare_table_parts parts = tare_table_parts(table);
    *(struct tare_region_entry *)parts.regions =
        (struct tare_region_entry){0, 0, (uint32_t)length + 1, line, kind};
    memcpy((char *)parts.strings, name, length);
    memcpy((char *)parts.strings + length + 1, file, strlen(file) + 1);
}

static uint32_t define_region(const char *name, size_t length, const char *file, uint32_t line, uint32_t kind,
                              uint64_t identity) {
    const uint64_t known = tare_map_get(&by_identity, identity);
    if (known)
        return (uint32_t)(known - 1);
    struct tare_unit *unit = new_unit(single_size(length, file, 0), 1);
    if (!unit)
        return TARE_NONE;
    fill_single((struct tare_table *)unit->table, name, length, file, line, kind, 0);
    // Other threads may use the number at once, so it is on disk before they can find it.
    *(uint32_t *)unit->regions =
        number_region(unit->table, tare_table_parts(unit->table).regions, identity ^ 1);
    define_module(kind >> 16 == TARE_CLASS_BODY ? 0 : tare_library_of_kind[kind & 0xff]);
    publish(unit);
    tare_map_put(&by_identity, identity, (uint64_t)unit->regions[0] + 1);
    return unit->regions[0];
}

struct tare_module *tare_define_counter(const char *name, const char *file, uint32_t line, uint32_t kind) {
    struct tare_module *module = tare_arena_take(&arena, sizeof *module + single_size(strlen(name), file, 1));
    if (!module)
        return NULL;
    fill_single((struct tare_table *)(module + 1), name, strlen(name), file, line, kind, 1);
    ((struct tare_term *)tare_table_parts((struct tare_table *)(module + 1)).terms)->factor = 1;
    *module = (struct tare_module){
        .version = TARE_ABI_VERSION, .table = (const void *)(module + 1), .spare = (void *)module};
    return module;
}

uint32_t tare_define_record(enum tare_definition_type type, const void *head, size_t head_size,
                            const void *rest, size_t rest_size, const char *name) {
    const int saved_errno = errno;
    sigset_t signals;
    tare_lock(&signals);
    struct tare_unit *unit =
        new_unit((uint32_t)(head_size + rest_size + (name ? strlen(name) + 1 : 0) + 7) / 8 * 8, 0);
    const uint32_t scope = unit && type == TARE_DEFINES_SCOPE ? scope_count++ : TARE_NONE;
    if (unit) {
        char *bytes = mempcpy((void *)unit->table, head, head_size);
        bytes = rest ? mempcpy(bytes, rest, rest_size) : bytes;
        if (name)
            memcpy(bytes, name, strlen(name) + 1);
        unit->record.type = type;
        publish(unit);
    }
    tare_unlock(&signals);
    errno = saved_errno;
    return scope;
}

uint32_t tare_define_region(const char *name, size_t length, const char *file, uint32_t line, uint32_t kind) {
    enum { LONGEST_NAME = 65535 };
    length = length < LONGEST_NAME ? length : LONGEST_NAME;
    const uint64_t identity = tare_hash(kind, name, length) | 2, known = tare_map_get(&by_identity, identity);
    if (known)
        return (uint32_t)(known - 1);
    if (tare_locked)
        return define_region(name, length, file, line, kind, identity);
    sigset_t signals;
    tare_lock(&signals);
    const uint32_t region = define_region(name, length, file, line, kind, identity);
    tare_unlock(&signals);
    return region;
}

void tare_definitions_start(void) {
    file_size = 0;
    window = NULL; // in a forked child it is the parent's
    first_unsaved = &first_unit;
    tare_definitions_are_unsaved = false;
    for (const struct tare_unit *unit = first_unit; unit; unit = unit->next) {
        // A forked child is no member of its parent's job.
        struct tare_scope_entry *scope = unit->record.type == TARE_DEFINES_SCOPE ? (void *)unit->table : NULL;
        if (scope && scope->kind != TARE_SCOPE_TEAM)
            scope->size = scope->first_group = scope->range_count = 0;
    }
    tare_definitions_save();
    tare_define_region(TARE_UNKNOWN_CALLERS_NAME, strlen(TARE_UNKNOWN_CALLERS_NAME), "", 0,
                       TARE_REGION_ARTIFICIAL);
}

void tare_define_function(const void *address, const struct tare_unit *unit, uint32_t region) {
    struct tare_function *function = tare_arena_take(&arena, sizeof *function);
    if (!function)
        return;
    *function = (struct tare_function){region, unit};
    tare_map_put(&functions, (uintptr_t)address, (uintptr_t)function);
}

uint32_t tare_region_count(void) {
    return region_count;
}

const struct tare_function *tare_function_at(uintptr_t start) {
    return (const void *)tare_map_get(&functions, start);
}

const struct tare_inlined *tare_inlined_at(const struct tare_function *function, uintptr_t start,
                                           uintptr_t address) {
    const uint64_t key = function->unit->labels ? tare_label_at(function->unit->labels, start, address) : 0;
    return key ? (const void *)tare_map_get(&chains, key) : NULL;
}
