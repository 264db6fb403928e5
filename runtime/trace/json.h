// Writes typed data as JSON. Nothing computes with these values.
#ifndef TARE_TRACE_JSON_H
#define TARE_TRACE_JSON_H

#include <glib.h>
#include <jansson.h>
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
// Of an array of texts.
json_t *tare_json_texts(const GArray *texts);

static inline json_t *tare_json_as_is(json_t *value) {
    return value;
}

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

// The list ends in NULL, and its values are taken over.
json_t *tare_json_array(json_t *const *values);

#define JSON_ARRAY(...) tare_json_array((json_t *const[]){__VA_ARGS__, NULL})
#define MEMBER(key, value) {key, JSON_VALUE(value)}
#define JSON_ADD(object, ...) tare_json_add(object, (const struct tare_json_member[]){__VA_ARGS__, {0}})
#define JSON_OBJECT(...) JSON_ADD(json_object(), __VA_ARGS__)

#endif
