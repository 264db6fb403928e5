#include "adapters/gcc/functions.h"
#include "adapters/gcc/symbols.h"
#include "record/adapter.h"
#include "record/map.h"
#include "record/run.h"
#include "record/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct tare_hooked_function *_Atomic tare_hook_cache[TARE_HOOK_CACHE_SIZE][2];

static tare_symbol_finder *_Atomic find_symbol;
static TARE_THREAD_LOCAL volatile bool loading; // the loader may call the program's own malloc
// Written under the lock.
static struct tare_map by_address;
static struct tare_arena arena;
static struct tare_hooked_function *_Atomic functions;
static bool stale;

static struct tare_hooked_function *new_function(const struct tare_symbol *symbol) {
    const char *texts[] = {"-finstrument-functions", *symbol->name ? symbol->name : symbol->linker_name,
                           symbol->linker_name, symbol->file};
    uint32_t offsets[5] = {0};
    for (int i = 0; i < 4; i++)
        offsets[i + 1] = offsets[i] + (uint32_t)strlen(texts[i]) + 1;
    const size_t size =
        (sizeof(struct tare_term) + sizeof(struct tare_region_entry) + sizeof(uint32_t) + offsets[4] + 7) /
        8 * 8;
    struct tare_hooked_function *function = tare_arena_take(&arena, sizeof *function + size);
    if (!function)
        return NULL;
    const bool is_region = !symbol->compiler_made;
    function->module = (struct tare_module){
        .version = TARE_ABI_VERSION, .table = &function->table, .spare = &function->spare};
    function->table = (struct tare_table){.size = (uint32_t)(sizeof function->table + size),
                                          .fortran = symbol->fortran,
                                          .term_count = is_region,
                                          .region_count = is_region,
                                          .probe_count = 1};
    const struct tare_table_parts parts = tare_table_parts(function->module.table);
    if (is_region) {
        *(struct tare_term *)parts.terms = (struct tare_term){.quantity = TARE_CALLS, .factor = 1};
        *(struct tare_region_entry *)parts.regions = (struct tare_region_entry){
            offsets[1], offsets[2], offsets[3], symbol->line, TARE_REGION_FUNCTION};
    }
    *(uint32_t *)parts.probes = is_region ? 0 : TARE_NONE;
    for (int i = 0; i < 4; i++)
        memcpy((char *)parts.strings + offsets[i], texts[i], offsets[i + 1] - offsets[i]);
    return function;
}

// Without a symbol, the name is what addr2line needs.
static void name_by_object(const void *address, const Dl_info *object, struct tare_symbol *symbol) {
    if (object->dli_sname && object->dli_saddr == address)
        snprintf(symbol->linker_name, sizeof symbol->linker_name, "%s", object->dli_sname);
    else
        snprintf(symbol->linker_name, sizeof symbol->linker_name, "%s+%#tx",
                 object->dli_fname ? basename(object->dli_fname) : "",
                 (const char *)address - (const char *)object->dli_fbase);
}

static struct tare_hooked_function *look_up(const void *address) {
    struct tare_hooked_function *function = (void *)tare_map_get(&by_address, (uintptr_t)address);
    return function && function->address == address ? function : NULL;
}

// With `object`, settles for what the loader knows; without it, returns NULL if the module knows nothing.
static struct tare_hooked_function *define(const void *address, const Dl_info *object) {
    static struct tare_symbol symbol; // kept off the stack, which may be small
    struct tare_hooked_function *known = look_up(address);
    if (known)
        return known;
    memset(&symbol, 0, sizeof symbol);
    if (object)
        name_by_object(address, object, &symbol);
    else if (find_symbol) {
        find_symbol((uintptr_t)address, stale, &symbol);
        stale = false;
    }
    struct tare_hooked_function *function = *symbol.linker_name ? new_function(&symbol) : NULL;
    if (!function || !tare_map_put(&by_address, (uintptr_t)address, (uintptr_t)function))
        return NULL;
    function->address = address;
    function->next = functions;
    functions = function;
    return function;
}

static struct tare_hooked_function *define_locked(const void *address, const Dl_info *object) {
    sigset_t signals;
    tare_lock(&signals);
    struct tare_hooked_function *function = define(address, object);
    tare_unlock(&signals);
    return function;
}

static struct tare_hooked_function *introduce(const void *address) {
    if (!tare_is_measuring() || loading)
        return NULL;
    const int saved_errno = errno;
    struct tare_hooked_function *function = NULL;
    const struct tare_thread *thread = tare_thread();
    if (thread) {
        const bool is_outermost = !thread->busy;
        int cancel_state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); // files are opened
        tare_own_work_begin();
        if (!(function = define_locked(address, NULL))) {
            Dl_info object = {0};
            dladdr(address, &object); // takes the loader's lock, under which constructors ask for ours
            if (!(function = define_locked(address, &object)))
                tare_report_loss(TARE_LOST_UNITS, 1);
        }
        if (is_outermost)
            tare_own_work_end();
        pthread_setcancelstate(cancel_state, NULL);
    }
    errno = saved_errno;
    return function;
}

struct tare_hooked_function *tare_meet_function(const void *address) {
    struct tare_hooked_function *function = look_up(address);
    if (function || (function = introduce(address))) {
        struct tare_hooked_function *_Atomic *line = tare_hook_cache_line(address);
        atomic_store_explicit(&line[1], line[0], memory_order_release);
        atomic_store_explicit(&line[0], function, memory_order_release);
    }
    return function;
}

static bool is_loaded(const void *address) {
#if __GLIBC_PREREQ(2, 35)
    return _dl_find_object((void *)address, &(struct dl_find_object){0}) == 0;
#else
    return dladdr(address, &(Dl_info){0});
#endif
}

// Another library may come to lie at the same addresses.
static int close_and_forget(void *handle) {
    const int result = dlclose(handle);
    for (struct tare_hooked_function *function = functions; function; function = function->next) {
        if (!function->address || is_loaded(function->address))
            continue;
        sigset_t signals;
        tare_lock(&signals);
        function->address = NULL;
        stale = true;
        tare_unlock(&signals);
    }
    return result;
}

void tare_load_symbols_if_wanted(void) {
    static const struct tare_binding bindings[] = {TARE_BINDING("dlclose", close_and_forget)};
    static atomic_flag tried = ATOMIC_FLAG_INIT;
    if (!tare_hooks_are_imported || atomic_flag_test_and_set(&tried))
        return;
    loading = true;
    char problem[TARE_PROBLEM_SIZE];
    find_symbol =
        (tare_symbol_finder *)tare_load_module("tare-symbols.so", RTLD_NOW, "tare_find_symbol", problem);
    if (!find_symbol)
        tare_adapter_say("functions compiled with -finstrument-functions are named by address: %s", problem);
    loading = false;
    tare_bind_library(LIBC_SO, bindings, 1, TARE_IN_PROGRAM);
}
