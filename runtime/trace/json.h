// Writes typed data as JSON. Nothing computes with these values.
#pragma once

#include "trace/arrays.h"

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// Any bytes, or NULL for NULL.
json_t *tare_json_text(const char *text);
// JSON lacks some numbers. They become the texts "NaN", "Infinity" and "-Infinity".
json_t *tare_json_real(double value);
json_t *tare_json_count(uint64_t count);
// Of a count that was computed.
json_t *tare_json_whole(double count);
json_t *tare_json_flag(bool flag);
json_t *tare_json_as_is(json_t *value);
// Of an array of texts.
json_t *tare_json_texts(const GArray *texts);
// The object under this key, which is made if there is none.
json_t *tare_json_inner(json_t *object, const char *key);

// An int is left out on purpose: a comparison has that type, and would not come out as true or false.
#define JSON_VALUE(value)                                                                                    \
    _Generic((value),                                                                                        \
        bool: tare_json_flag,                                                                                \
        uint32_t: tare_json_count,                                                                           \
        uint64_t: tare_json_count,                                                                           \
        double: tare_json_real,                                                                              \
        char *: tare_json_text,                                                                              \
        const char *: tare_json_text,                                                                        \
        json_t *: tare_json_as_is)(value)

struct tare_json_member {
    const char *key;
    json_t *value; // is taken over; NULL leaves the member out
};

// The list ends in a member without a key. Returns the object.
json_t *tare_json_add(json_t *object, const struct tare_json_member *members);

#define MEMBER(key, value) {key, JSON_VALUE(value)}
#define JSON_ADD(object, ...) tare_json_add(object, (const struct tare_json_member[]){__VA_ARGS__, {0}})
#define JSON_OBJECT(...) JSON_ADD(json_object(), __VA_ARGS__)
#define JSON_PAIR(first, second) json_pack("[o o]", JSON_VALUE(first), JSON_VALUE(second))

// A list or an object with a value for each `index` below `count`, or for each `row` of a GArray.
#define JSON_LIST(index, count, value)                                                                       \
    TARE_GATHER(json_t *, index, count, json_array(),                                                        \
                json_array_append_new(index##_result, JSON_VALUE(value)))
#define JSON_MAP(index, count, key, value)                                                                   \
    TARE_GATHER(json_t *, index, count, json_object(),                                                       \
                json_object_set_new(index##_result, key, JSON_VALUE(value)))
#define JSON_ROWS(type, row, rows, value)                                                                    \
    JSON_LIST(row##_index, (rows)->len, ({                                                                   \
                  const type *row = (const type *)(rows)->data + row##_index;                                \
                  value;                                                                                     \
              }))

// For reading other tools' files. Neither loops over a value of another kind.
#define JSON_FOR_EACH(element, list)                                                                         \
    for (json_t *element##_list = (list), *element = NULL; element##_list; element##_list = NULL)            \
        for (size_t element##_index = 0; (element = json_array_get(element##_list, element##_index));        \
             element##_index++)
#define JSON_FOR_EACH_MEMBER(key, value, object)                                                             \
    for (const char *key = json_object_iter_key(json_object_iter(object)); key;                              \
         key = json_object_iter_key(json_object_iter_next(object, json_object_key_to_iter(key))))            \
        for (json_t *value = json_object_get(object, key); value; value = NULL)
