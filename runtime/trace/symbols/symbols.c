#include "trace/symbols/symbols.h"
#include "filter/fortran_names.h"
#include "filter/generated.h"
#include "trace/symbols/module.h"

#include <inttypes.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): its header is C++
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

struct namer {
    struct tare_run_profile *run;
    GArray *modules;    // of tare_module_file
    GHashTable *probed; // lists of functions, by their linker name
    GHashTable *by_file;
};

static const struct tare_region *region_at(const struct namer *namer, uint32_t number) {
    return tare_region(&namer->run->definitions, number);
}

static void add_to_list(GHashTable *lists, const char *key, uint32_t region) {
    if (!g_hash_table_contains(lists, key))
        g_hash_table_insert(lists, (char *)key, NEW_ROWS(uint32_t));
    g_array_append_val(g_hash_table_lookup(lists, key), region);
}

// Static functions may share a name. TARE_NONE if it is none that has a probe.
static uint32_t find_probed(const struct namer *namer, const char *linker_name, const char *file,
                            const struct tare_module_file *module, bool has_flag) {
    const GArray *candidates = g_hash_table_lookup(namer->probed, linker_name);
    for (uint32_t i = 0; candidates && i < candidates->len; i++) {
        const struct tare_region *region = region_at(namer, g_array_index(candidates, uint32_t, i));
        const bool is_alone = candidates->len == 1 && (has_flag || !*file || !*region->file);
        if ((has_flag || region->module == module->name) && (region->file == file || is_alone))
            return g_array_index(candidates, uint32_t, i);
    }
    return TARE_NONE;
}

// The function that an OpenMP body was cut out of is the last one that starts above it.
static uint32_t find_owner(const struct namer *namer, const struct tare_debug_frame *body) {
    const GArray *candidates = g_hash_table_lookup(namer->by_file, body->function_file);
    uint32_t owner = TARE_NONE, line = 0;
    for (uint32_t i = 0; candidates && i < candidates->len; i++) {
        const struct tare_region *region = region_at(namer, g_array_index(candidates, uint32_t, i));
        if (region->line > line && region->line <= body->function_line) {
            owner = g_array_index(candidates, uint32_t, i);
            line = region->line;
        }
    }
    return owner;
}

static uint32_t add_sampled(const struct namer *namer, const struct tare_module_file *module,
                            const char *linker_name, const char *file, uint32_t line, bool is_fortran) {
    g_autofree char *name =
        g_str_has_prefix(linker_name, "_Z") ? __cxa_demangle(linker_name, NULL, NULL, NULL) : NULL;
    if (!name && is_fortran)
        tare_fortran_name(linker_name, name = g_malloc(2 * strlen(linker_name) + 8),
                          2 * strlen(linker_name) + 8);
    return tare_add_region(&namer->run->definitions,
                           (struct tare_region){name ?: linker_name, linker_name, file, line,
                                                TARE_REGION_SAMPLED, .module = module->name});
}

// What follows a dot names a copy or a part: solve.cold, solve.constprop.0, solve.omp_outlined.
static const char *without_suffix(const char *name) {
    g_autofree char *start = g_strndup(name, strcspn(name, ".@"));
    return tare_intern(start);
}

// A header of the system's, or of a library that is installed outside the project.
static bool is_foreign(const char *file, const char *unit_file) {
    const char *folder = strstr(file, "/include/");
    return g_str_has_prefix(file, "/usr/include/") || strstr(file, "/include/c++/") ||
           (folder && *unit_file && strncmp(file, unit_file, (size_t)(folder - file) + 1) != 0);
}

static bool looks_like_fortran(const struct tare_module_file *module, const char *name) {
    return module->has_fortran && (g_str_has_prefix(name, "_Q") || strstr(name, "_MOD_") ||
                                   (*name != '_' && g_str_has_suffix(name, "_")));
}

// `symbol` is NULL for an inlined function.
static void name_frame(const struct namer *namer, const struct tare_module_file *module,
                       const struct tare_debug_address *address, const struct tare_debug_frame *found,
                       const char *symbol, struct tare_source_frame *frame) {
    const char *whole = symbol
                            ?: *found->linker_name ? found->linker_name
                                                   : found->name,
               *name = without_suffix(whole);
    const bool is_fortran = address->frames ? address->is_fortran : looks_like_fortran(module, name),
               is_outlined = strstr(whole, ".omp") || strstr(whole, "._omp_fn");
    frame->region = find_probed(namer, name, found->function_file, module, address->has_flag);
    if (frame->region == TARE_NONE && is_outlined && address->has_flag && !*name)
        frame->region = find_owner(namer, found);
    frame->role = is_outlined ? TARE_FRAME_OUTLINED : TARE_FRAME_SHOWN;
    if (frame->region == TARE_NONE) {
        frame->region = add_sampled(namer, module, *name ? name : whole, found->function_file,
                                    found->function_line, is_fortran);
        // With the flag, what is no region belongs to its caller. Fortran's `main` calls the main program.
        if (address->has_flag || !*name || tare_is_generated(name) || g_str_equal(name, "_start") ||
            (module->has_fortran && g_str_equal(name, "main") && (!address->frames || is_fortran)))
            frame->role = TARE_FRAME_HIDDEN;
    }
    frame->is_foreign = !symbol && is_foreign(found->function_file, address->unit_file);
    if (frame->is_foreign && region_at(namer, frame->region)->kind == TARE_REGION_SAMPLED)
        frame->role = TARE_FRAME_HIDDEN;
    if (g_str_has_suffix(whole, ".tare")) // a twin
        frame->role = TARE_FRAME_STUB;
}

// Stripped libraries export little but their entries, and these may jump on. So the call has the better name.
static uint32_t find_callee(const struct namer *namer, const struct tare_module_file *caller,
                            uint64_t offset) {
    const char *name = tare_import_called(caller, offset + 1);
    TARE_FOR_EACH (const struct tare_module_file, module, namer->modules)
        if (name && tare_module_exports(module, name))
            return add_sampled(namer, module, name, "", 0, looks_like_fortran(module, name));
    return TARE_NONE;
}

static void add_frames(const struct namer *namer, const struct tare_module_file *module,
                       const struct tare_debug_address *address) {
    static const struct tare_debug_frame unknown = {"", "", "", .file = ""};
    const char *symbol = tare_symbol_at(module, address->offset);
    const uint32_t count = address->frames ? address->frames->len : 1;
    for (uint32_t i = 0; i < count; i++) {
        const struct tare_debug_frame *found =
            address->frames ? &g_array_index(address->frames, struct tare_debug_frame, i) : &unknown;
        struct tare_source_frame frame = {
            tare_address_in(module->facts->id, address->offset),
            .file = found->file,
            found->line,
            found->column,
            .callee = i + 1 < count ? TARE_NONE : find_callee(namer, module, address->offset),
            .lacks_line = found->lacks_line,
            .is_in_c_library = module->role == TARE_C_LIBRARY,
            .is_in_openmp = module->role == TARE_OPENMP_RUNTIME};
        if (i || symbol || *found->name || *found->linker_name) {
            name_frame(namer, module, address, found,
                       i ? NULL : symbol ?: *found->linker_name ? found->linker_name : found->name, &frame);
        } else {
            g_autofree char *name =
                g_strdup_printf("%s+%#" PRIx64, module->name, tare_function_start(module, address->offset));
            frame.region = add_sampled(namer, module,
                                       module->role == TARE_ANY_MODULE && module->elf ? name : module->name,
                                       "", 0, false);
            frame.role = tare_is_stub(module, address->offset) ? TARE_FRAME_STUB : TARE_FRAME_UNNAMED;
        }
        g_array_append_val(namer->run->frames, frame);
    }
}

static int by_address(const void *a, const void *b) {
    return TARE_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

// A function that ends in a tail call has left the stack, but the call of it tells that it was there. Returns
// its address, or 0.
static uint64_t own_callee(const struct tare_module_file *module, uint64_t address) {
    const uint64_t offset =
        module->role == TARE_ANY_MODULE ? tare_offset_called(module, (uint64_t)(uint32_t)address + 1) : 0;
    return offset && tare_symbol_at(module, offset) ? tare_address_in(module->facts->id, offset) : 0;
}

static void name_addresses(const struct namer *namer, const struct tare_module_file *module,
                           const uint64_t *first, const uint64_t *end) {
    g_autoptr(GArray) wanted = NEW_ROWS(uint64_t);
    for (const uint64_t *address = first; address < end; address++) {
        const uint64_t both[] = {*address, own_callee(module, *address)};
        g_array_append_vals(wanted, both, both[1] ? 2 : 1);
    }
    g_array_sort(wanted, by_address);
    g_autofree struct tare_debug_address *addresses = g_new0(struct tare_debug_address, wanted->len);
    size_t count = 0;
    TARE_FOR_EACH (const uint64_t, address, wanted)
        if (!count || addresses[count - 1].offset != (uint32_t)*address)
            addresses[count++] = (struct tare_debug_address){(uint32_t)*address, .unit_file = ""};
    tare_read_debug_frames(module, addresses, count);
    for (size_t i = 0; i < count; i++) {
        add_frames(namer, module, &addresses[i]);
        g_clear_pointer(&addresses[i].frames, g_array_unref);
    }
    for (const uint64_t *address = first; address < end; address++) {
        uint32_t length;
        const struct tare_source_frame *callee =
                                           tare_frames_at(namer->run, own_callee(module, *address), &length),
                                       *caller = tare_frames_at(namer->run, *address, &length);
        if (callee && callee->role == TARE_FRAME_SHOWN)
            ((struct tare_source_frame *)caller)[length - 1].callee = callee->region;
    }
}

// For viewers of the archive, and for the place of a wait.
static void name_callers(struct tare_run_profile *run, struct tare_region *callers) {
    g_autoptr(GArray) addresses = tare_addresses_of_callers(callers);
    callers->name = tare_intern(TARE_UNKNOWN_CALLERS_NAME);
    TARE_FOR_EACH (const uint64_t, address, addresses) {
        uint32_t count;
        const struct tare_source_frame *frame = tare_frames_at(run, *address, &count);
        for (; count--; frame++) {
            if (frame->is_in_c_library || frame->role == TARE_FRAME_HIDDEN || frame->role == TARE_FRAME_STUB)
                continue;
            callers->name = tare_region(&run->definitions, frame->region)->name;
            callers->file = frame->file;
            callers->line = frame->line;
        }
    }
}

static int by_id(const void *a, const void *b) {
    return TARE_COMPARE(((const struct tare_module_facts *)a)->id, ((const struct tare_module_facts *)b)->id);
}

static void index_regions(const struct namer *namer) {
    for (uint32_t i = 0; i < namer->run->definitions.regions->len; i++) {
        const struct tare_region *region = region_at(namer, i);
        g_autoptr(GArray) callers =
            region->kind == TARE_REGION_CALLERS ? tare_addresses_of_callers(region) : NULL;
        for (uint32_t j = 0; callers && j < callers->len; j++)
            tare_note_address(namer->run, g_array_index(callers, uint64_t, j));
        if (region->kind == TARE_REGION_FUNCTION && namer->run->modules->len) {
            add_to_list(namer->probed, without_suffix(region->linker_name), i);
            add_to_list(namer->by_file, region->file, i);
        }
    }
}

void tare_find_frames(struct tare_run_profile *run) {
    g_autoptr(GHashTable) probed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                          by_file = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) modules = g_array_set_size(NEW_ROWS(struct tare_module_file), run->modules->len);
    g_array_set_clear_func(modules, (GDestroyNotify)tare_close_module);
    const struct namer namer = {run, modules, probed, by_file};
    index_regions(&namer);
    g_array_sort(run->modules, by_id);
    g_array_sort(run->addresses, by_address);
    struct tare_module_facts *facts = (void *)run->modules->data;
    TARE_FOR_EACH (struct tare_module_file, module, modules) {
        tare_open_module(module, facts, run->date);
        facts++->is_missing = !module->elf && module->role != TARE_C_LIBRARY;
    }
    const uint64_t *addresses = (const void *)run->addresses->data;
    uint32_t next = 0;
    TARE_FOR_EACH (const struct tare_module_file, module, modules) {
        while (next < run->addresses->len && addresses[next] >> 32 < module->facts->id)
            next++;
        const uint32_t first = next;
        while (next < run->addresses->len && addresses[next] >> 32 == module->facts->id)
            next++;
        if (next > first)
            name_addresses(&namer, module, addresses + first, addresses + next);
    }
    g_array_set_size(run->addresses, 0);
    TARE_FOR_EACH (struct tare_region, region, run->definitions.regions)
        if (region->kind == TARE_REGION_CALLERS)
            name_callers(run, region);
}
