// Describes a record once, for making, freeing, storing and loading it.
#ifndef TARE_TRACE_PROFILE_LAYOUT_H
#define TARE_TRACE_PROFILE_LAYOUT_H

#include "trace/definitions.h"

// The run's numbers for the regions and loops of one file.
struct tare_numbering {
    GArray *regions, *loops;
};

// A C type, and its form in JSON. A record has fields and no functions: it is stored as an object, or as an
// array if its fields have no keys.
struct tare_type {
    size_t size;
    const struct tare_field *fields; // ends in one without a type
    json_t *(*store)(const void *value);
    // False if the JSON does not have this form.
    bool (*load)(void *value, json_t *json, const struct tare_numbering *numbering);
};

enum {
    TARE_LIST = 1,     // the member is a GArray of the type
    TARE_OPTIONAL = 2, // it is not stored if it is empty
    TARE_BULK = 4,     // a list that can be too long to hold as JSON
};

struct tare_field {
    const char *key;
    size_t offset;
    const struct tare_type *type;
    unsigned flags;
};

// For bool, uint32_t (TARE_NONE is null), uint64_t, an interned text, a double that is finite, and any
// double.
extern const struct tare_type tare_flag_type, tare_number_type, tare_count_type, tare_text_type,
    tare_time_type, tare_real_type;

static inline void *tare_member(const void *record, const struct tare_field *field) {
    return (char *)record + field->offset;
}

// Gives a zeroed value its empty texts and lists. Clearing frees the lists.
void tare_init_value(void *value, const struct tare_type *type);
void tare_clear_value(void *value, const struct tare_type *type);

// Leaves out the bulk.
json_t *tare_store_value(const void *value, const struct tare_type *type);
// A member that is missing stays as it was, and an unknown one is ignored.
bool tare_load_value(void *value, const struct tare_type *type, json_t *json,
                     const struct tare_numbering *numbering);
// Appends a new element to a list, and returns it.
void *tare_add_element(GArray *list, const struct tare_type *type);

#endif
