// The regions, loops and counters of a whole run. Equal ones from different processes share a number.
// Their texts are interned.
#pragma once

#include "spool/format.h"
#include "trace/error.h"
#include "trace/json.h"

struct tare_region {
    const char *name, *linker_name, *file;
    uint32_t line, kind;
    uint32_t role;      // an OTF2_RegionRole
    uint32_t class;     // a tare_region_class; tare_add_region fills it in if it is unset
    const char *module; // the name of its program's or library's file; empty if that is not known
    bool counts_are_estimated;
};

// The user's own code, whether in a function or in the body of a construct.
static inline bool tare_is_work(const struct tare_region *region) {
    return region->class == TARE_CLASS_WORK || region->class == TARE_CLASS_BODY;
}

// False for communication and synchronisation, as the POP metrics have it, and for a gap in a trace.
static inline bool tare_is_useful(const struct tare_region *region) {
    return region->class < TARE_CLASS_STARTS || region->class == TARE_CLASS_KERNEL ||
           region->class == TARE_CLASS_COPY;
}

struct tare_loop {
    uint32_t region;
    const char *file;
    uint32_t line, ordinal;
    struct tare_loop_extent extent; // zero if it is not known
    bool counts_are_estimated;
};

// A communicator, team, group, window or file.
struct tare_scope {
    uint64_t key;
    enum tare_scope_kind kind;
    uint32_t paradigm, parent;
    const char *name;
    uint32_t size, first_group;
    uint32_t *members; // ranks; for a team, threads of `rank`
    uint32_t rank;
    gboolean has_lifetime; // events say when it is made or freed
    uint32_t reference;    // its number in an archive, among those of its sort
};

struct tare_definitions {
    GArray *regions, *loops, *scopes;
    GPtrArray *counters; // their names
    GHashTable *numbers;
};

// What the slots of one thread add up to. Both arrays are sorted by `subject`, a region or a loop of the run.
struct tare_tally {
    uint32_t subject;
    uint64_t counts[2]; // calls; or entries and iterations
};

struct tare_tallies {
    GArray *regions, *loops;
};

struct tare_counts {
    uint32_t regions, loops, scopes;
};

static inline struct tare_counts tare_count_definitions(const struct tare_definitions *definitions) {
    return (struct tare_counts){definitions->regions->len, definitions->loops->len, definitions->scopes->len};
}

void tare_definitions_init(struct tare_definitions *definitions);
void tare_definitions_clear(struct tare_definitions *definitions);

// Both then see what either adds, and each must be cleared.
void tare_definitions_share(struct tare_definitions *to, const struct tare_definitions *from);

// A copy in valid UTF-8 that lasts until the program ends. Equal texts get the same address, and NULL gives
// "".
const char *tare_intern(const char *text);
uint32_t tare_add_region(struct tare_definitions *definitions, struct tare_region region);
// Call trees need this one to come first.
void tare_add_unknown_callers(struct tare_definitions *definitions);
uint32_t tare_add_loop(struct tare_definitions *definitions, struct tare_loop loop);
// TARE_NONE if there is none.
uint32_t tare_find_scope(const struct tare_definitions *definitions, uint64_t key);
// Takes the members.
uint32_t tare_add_scope(struct tare_definitions *definitions, struct tare_scope scope);
void tare_add_counter(struct tare_definitions *definitions, const char *name);

static inline const struct tare_region *tare_region(const struct tare_definitions *definitions,
                                                    uint32_t number) {
    return &g_array_index(definitions->regions, struct tare_region, number);
}

static inline const struct tare_loop *tare_loop(const struct tare_definitions *definitions, uint32_t number) {
    return &g_array_index(definitions->loops, struct tare_loop, number);
}

static inline struct tare_scope *tare_scope(const struct tare_definitions *definitions, uint32_t number) {
    return &g_array_index(definitions->scopes, struct tare_scope, number);
}

// Whether some thread has summed calls up instead of tracing them.
bool tare_has_gaps(const struct tare_definitions *definitions);

// A window's or a file's communicator, or the scope itself. NULL if that has no ranks or threads.
const struct tare_scope *tare_scope_members(const struct tare_definitions *definitions, uint32_t number);

// The kind of another tool's region.
uint32_t tare_region_kind_of(uint32_t paradigm, uint32_t role);
// The class of one that comes without.
uint32_t tare_region_class_of(const struct tare_region *region);

// The first two end in NULL.
extern const char *const tare_region_kinds[], *const tare_region_classes[];
extern const uint8_t tare_region_paradigms[]; // by kind
uint32_t tare_find_name(const char *const *names, const char *name, uint32_t unknown);

// For a GTree whose keys are numbers.
static inline int tare_compare_pointers(const void *a, const void *b, void *unused) {
    (void)unused;
    return TARE_COMPARE((uintptr_t)a, (uintptr_t)b);
}

// A hash table whose keys are two numbers. GLib's own hash of a pointer would drop the first.
GHashTable *tare_pair_table_new(GDestroyNotify free_value);

static inline void *tare_pair(uint32_t first, uint32_t second) {
    return GSIZE_TO_POINTER((size_t)first << 32 | second);
}
