// The regions of this process. Each gets one number, however many translation units hold a copy of it.
// Everything is copied out of the program, which may unload a library at any time.
#pragma once

#include "record/labels.h"
#include "spool/format.h"

enum { TARE_MAX_UNITS = 1 << 17 };

struct tare_unit {
    struct tare_unit *next;
    uint32_t number;
    const struct tare_table *table;
    const uint32_t *regions; // TARE_NONE for those that the filter dropped
    struct tare_labels *labels;
    struct tare_definition record; // the table and the regions follow
};

// An out-of-line function that has been called.
struct tare_function {
    uint32_t region;
    const struct tare_unit *unit;
};

struct tare_inlined {
    uint32_t region;
    const struct tare_inlined *outer;
};

// Rises whenever an address may have changed its meaning.
extern _Atomic uint32_t tare_definitions_version;

// An address in the library that makes the regions of each kind, or 0.
extern _Atomic uintptr_t tare_library_of_kind[TARE_REGION_KIND_COUNT];

// Whether the disk has refused some.
extern _Atomic bool tare_definitions_are_unsaved;

// These four need the lock.
const struct tare_unit *tare_define_unit(struct tare_module *module);
void tare_define_function(const void *address, const struct tare_unit *unit, uint32_t region);
// Writes all definitions to a new spool.
void tare_definitions_start(void);
void tare_definitions_save(void);

// A region that has no probe. It is known by name and kind alone. TARE_NONE if the filter drops it.
uint32_t tare_define_region(const char *name, size_t length, const char *file, uint32_t line, uint32_t kind);

// A unit for such a region with two counters, the first of which counts calls. NULL without memory. Needs the
// lock.
struct tare_module *tare_define_counter(const char *name, const char *file, uint32_t line, uint32_t kind);

// A record that is no unit, made of two parts and a name, either of which may be NULL. Returns a scope's
// number.
uint32_t tare_define_record(enum tare_definition_type type, const void *head, size_t head_size,
                            const void *rest, size_t rest_size, const char *name);

uint32_t tare_region_count(void);
const struct tare_function *tare_function_at(uintptr_t start);
// The innermost inlined region at an address of this function, or NULL.
const struct tare_inlined *tare_inlined_at(const struct tare_function *function, uintptr_t start,
                                           uintptr_t address);
