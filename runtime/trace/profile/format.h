// Describes each record of the profile once, for making, freeing, storing and loading it (docs/formats.md).
#pragma once

#include "trace/profile/profile.h"

// A C type and its form in JSON.
enum tare_form {
    TARE_FLAG,
    TARE_NUMBER, // uint32_t; TARE_NONE is null
    TARE_COUNT,  // uint64_t
    TARE_TEXT,
    TARE_TIME,   // a finite double
    TARE_MOMENT, // the same, or INFINITY as null
    TARE_REAL,   // any double
    TARE_REGION, // these three are numbers of definitions, and a caller may be TARE_NONE
    TARE_CALLER,
    TARE_LOOP,
    TARE_NAME,       // a uint32_t, as one of `names`
    TARE_PARAMETERS, // a GArray of them, as an object
    TARE_INCIDENT_COUNTS,
    TARE_RECORD, // an object, or an array if its fields have no keys
};

struct tare_type {
    enum tare_form form;
    size_t size;
    const struct tare_field *fields; // ends in one without a type
    const char *const *names;        // ends in NULL
    uint32_t unknown; // what another name, of a later version, stands for; TARE_NONE refuses it
};

enum {
    TARE_LIST = 1,             // the member is a GArray of the type
    TARE_OPTIONAL = 2,         // it is not stored if it is empty
    TARE_BULK = 4 | TARE_LIST, // it can be too long to hold as JSON
};

struct tare_field {
    const char *key;
    size_t offset;
    const struct tare_type *type;
    unsigned flags;
};

// Definitions as one file has them, where a loop's region is a number of that file; or the run's numbers for
// them.
struct tare_file_definitions {
    GArray *regions, *loops, *counters;
};

// format.c
extern const struct tare_type tare_run_type, tare_definitions_type, tare_thread_type, tare_process_type;
// Of the run too, but in a line of their own, since they refer to its regions.
extern const struct tare_type tare_symbols_type;
// The rows of "tree" depend on the run's counters and on each other, so no type describes them.
json_t *tare_store_path(const struct tare_call_tree *tree, uint32_t index);
bool tare_load_path(struct tare_call_tree *tree, json_t *row, const struct tare_file_definitions *numbers);

// layout.c. A new value has empty texts and lists; `zeros` is its memory.
void *tare_init_value(void *zeros, const struct tare_type *type);
void tare_clear_value(void *value, const struct tare_type *type);
// Leaves out the bulk.
json_t *tare_store_value(const void *value, const struct tare_type *type);
// False if the JSON does not have this form. A member that is missing stays as it was, and an unknown one is
// ignored.
bool tare_load_value(void *value, const struct tare_type *type, json_t *json,
                     const struct tare_file_definitions *numbers);
// The same, into a new element of a list.
bool tare_load_element(GArray *list, const struct tare_type *type, json_t *json,
                       const struct tare_file_definitions *numbers);

static inline GArray *tare_list_in(const void *record, const struct tare_field *field) {
    return G_STRUCT_MEMBER(GArray *, record, field->offset);
}
