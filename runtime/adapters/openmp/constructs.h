// The regions of OpenMP's constructs: one for each kind of construct at each place in the source.
#pragma once

#include "record/adapter.h"

// Identifier, name, role, class. The names are Score-P's, by which Scalasca knows them.
// clang-format off
#define CONSTRUCTS(X) \
    X(PARALLEL, "parallel", PARALLEL, BODY) \
    X(LOOP, "for/do", LOOP, BODY) \
    X(SECTIONS, "sections", SECTIONS, BODY) \
    X(SINGLE, "single", SINGLE, BODY) \
    X(SINGLE_BODY, "single sblock", SINGLE_SBLOCK, BODY) \
    X(WORKSHARE, "workshare", WORKSHARE, BODY) \
    X(MASKED, "masked", MASTER, BODY) \
    X(BARRIER, "barrier", BARRIER, WAITS) \
    X(IMPLICIT_BARRIER, "implicit barrier", IMPLICIT_BARRIER, WAITS) \
    X(CRITICAL, "critical", CRITICAL, WAITS) \
    X(CRITICAL_BODY, "critical sblock", CRITICAL_SBLOCK, BODY) \
    X(ORDERED, "ordered", ORDERED, WAITS) \
    X(ORDERED_BODY, "ordered sblock", ORDERED_SBLOCK, BODY) \
    X(SET_LOCK, "set lock", WRAPPER, WAITS) \
    X(UNSET_LOCK, "unset lock", WRAPPER, WAITS) \
    X(CREATE_TASK, "create task", TASK_CREATE, SERVICE) \
    X(TASK, "task", TASK, BODY) \
    X(TASKLOOP, "taskloop", TASK_CREATE, SERVICE) \
    X(TASKWAIT, "taskwait", TASK_WAIT, WAITS) \
    X(TASKGROUP, "taskgroup", TASK_WAIT, WAITS)
// clang-format on

enum construct {
#define X(identifier, name, role, class) identifier,
    CONSTRUCTS(X)
#undef X
        CONSTRUCT_COUNT
};

struct place {
    struct tare_call calls[CONSTRUCT_COUNT];
    const char *file;
    uint32_t line;
    uint16_t task_number; // its index in `task_places`, once it has a task; else 0
    char label[];         // "f.c:12", or an address in code that was built without the flag
};

extern struct place *task_places[UINT16_MAX + 1];

extern TARE_THREAD_LOCAL struct known_place {
    uintptr_t key;
    struct place *place;
} last_place;

struct place *find_place(uintptr_t key, const char *text, const void *return_address);
struct tare_call *name_construct(struct place *place, enum construct construct);

// Where the runtime was called from. NULL without memory.
static inline struct place *place_of(const void *return_address) {
    const char *text = tare_openmp_place;
    tare_openmp_place = NULL; // the next call may come from code without the flag
    const uintptr_t key = text ? (uintptr_t)text : (uintptr_t)return_address + 1;
    return key == last_place.key ? last_place.place : find_place(key, text, return_address);
}

// NULL if `place` is.
static inline struct tare_call *construct_at(struct place *place, enum construct construct) {
    if (!place)
        return NULL;
    return __atomic_load_n(&place->calls[construct].name, __ATOMIC_ACQUIRE)
               ? &place->calls[construct]
               : name_construct(place, construct);
}
