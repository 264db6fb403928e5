#include "adapters/openmp/constructs.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct tare_map by_text, by_address;
static struct tare_arena arena;
static uint16_t task_place_count;
struct place *task_places[UINT16_MAX + 1];
TARE_THREAD_LOCAL struct known_place last_place;

static struct place *add_place(const char *text) {
    const uint64_t key = tare_hash(0, text, strlen(text));
    struct place *place = (void *)tare_map_get(&by_text, key);
    const char *colon = strrchr(text, ':'), *name = strrchr(text, '/') ? strrchr(text, '/') + 1 : text;
    if (place || !(place = tare_arena_take(&arena, sizeof *place + strlen(name) + strlen(text) + 2)))
        return place;
    char *file =
        stpcpy(place->label, name) + 1; // NOLINT(clang-analyzer-security.insecureAPI.strcpy): sized above
    place->file = colon ? memcpy(file, text, (size_t)(colon - text)) : "OMP";
    place->line = colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
    tare_map_put(&by_text, key, (uintptr_t)place);
    return place;
}

__attribute__((noinline)) static struct place *meet_place(uintptr_t key, const char *text,
                                                          const void *return_address) {
    // Relative to its object, so that all ranks agree.
    char address[32];
    Dl_info object = {0};
    if (!text && return_address)
        dladdr(return_address, &object);
    snprintf(address, sizeof address, "%#zx",
             (size_t)((uintptr_t)return_address - (uintptr_t)object.dli_fbase));
    sigset_t signals;
    tare_lock(&signals);
    struct place *place = add_place(text ? text : address);
    if (place)
        tare_map_put(&by_address, key, (uintptr_t)place);
    tare_unlock(&signals);
    return place;
}

struct place *find_place(uintptr_t key, const char *text, const void *return_address) {
    struct place *place = (void *)tare_map_get(&by_address, key);
    last_place = (struct known_place){key, place ? place : meet_place(key, text, return_address)};
    return last_place.place;
}

struct tare_call *name_construct(struct place *place, enum construct construct) {
    static const struct tare_call kinds[] = {
#define X(identifier, name, role, class) TARE_CALL_OF_CLASS(name, NULL, OPENMP, role, TARE_CLASS_##class),
        CONSTRUCTS(X)
#undef X
    };
    struct tare_call *call = &place->calls[construct];
    sigset_t signals;
    tare_lock(&signals);
    const size_t size = strlen(kinds[construct].name) + strlen(place->label) + sizeof "!$omp  @";
    char *name = call->name ? NULL : tare_arena_take(&arena, size);
    if (name) {
        snprintf(name, size, "!$omp %s @%s", kinds[construct].name, place->label);
        call->file = place->file;
        call->line = place->line;
        call->kind = kinds[construct].kind;
        call->may_be_summed = construct < CRITICAL; // the others have a budget of their own
        if (construct == TASK && task_place_count < UINT16_MAX)
            task_places[place->task_number = ++task_place_count] = place;
        __atomic_store_n(&call->name, name, __ATOMIC_RELEASE);
    }
    tare_unlock(&signals);
    return call->name ? call : NULL;
}
