#include "trace/profile/layout.h"

#include <math.h>

// Sums and squares of times must stay finite, whatever a damaged file says.
static const double LONGEST_TIME = 1e20;

static json_t *store_flag(const void *value) {
    return json_boolean(*(const bool *)value);
}

static bool load_flag(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    *(bool *)value = json_is_true(json);
    return json_is_boolean(json);
}

static json_t *store_number(const void *value) {
    return *(const uint32_t *)value == TARE_NONE ? json_null() : json_integer(*(const uint32_t *)value);
}

static bool load_number(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    *(uint32_t *)value = json_is_null(json) ? TARE_NONE : (uint32_t)json_integer_value(json);
    return json_is_null(json) || json_is_integer(json);
}

static json_t *store_count(const void *value) {
    return tare_json_count(*(const uint64_t *)value);
}

static bool load_count(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    *(uint64_t *)value = (uint64_t)json_integer_value(json);
    return json_is_integer(json) && json_integer_value(json) >= 0;
}

static json_t *store_text(const void *value) {
    return tare_json_text(*(const char *const *)value);
}

static bool load_text(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    *(const char **)value = tare_intern(json_string_value(json));
    return json_is_string(json);
}

static json_t *store_real(const void *value) {
    return tare_json_real(*(const double *)value);
}

static bool load_time(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    *(double *)value = CLAMP(json_number_value(json), -LONGEST_TIME, LONGEST_TIME);
    return json_is_number(json);
}

// Null stands for any number that is not finite.
static bool load_real(void *value, json_t *json, G_GNUC_UNUSED const struct tare_numbering *numbering) {
    if (json_is_string(json))
        *(double *)value = g_ascii_strtod(json_string_value(json), NULL);
    else
        *(double *)value = json_is_null(json) ? NAN : json_number_value(json);
    return json_is_number(json) || !isfinite(*(double *)value);
}

const struct tare_type tare_flag_type = {sizeof(bool), NULL, store_flag, load_flag},
                       tare_number_type = {sizeof(uint32_t), NULL, store_number, load_number},
                       tare_count_type = {sizeof(uint64_t), NULL, store_count, load_count},
                       tare_text_type = {sizeof(char *), NULL, store_text, load_text},
                       tare_time_type = {sizeof(double), NULL, store_real, load_time},
                       tare_real_type = {sizeof(double), NULL, store_real, load_real};

void tare_init_value(void *value, const struct tare_type *type) {
    if (type == &tare_text_type)
        *(const char **)value = "";
    for (const struct tare_field *field = type->fields; field && field->type; field++)
        if (field->flags & TARE_LIST)
            *(GArray **)tare_member(value, field) = g_array_new(false, true, (guint)field->type->size);
        else
            tare_init_value(tare_member(value, field), field->type);
}

void tare_clear_value(void *value, const struct tare_type *type) {
    for (const struct tare_field *field = type->fields; field && field->type; field++) {
        if (!(field->flags & TARE_LIST)) {
            tare_clear_value(tare_member(value, field), field->type);
            continue;
        }
        GArray *list = *(GArray **)tare_member(value, field);
        for (uint32_t i = 0; i < list->len; i++)
            tare_clear_value(list->data + i * field->type->size, field->type);
        g_array_unref(list);
    }
}

void *tare_add_element(GArray *list, const struct tare_type *type) {
    g_array_set_size(list, list->len + 1);
    void *element = list->data + (list->len - 1) * type->size;
    tare_init_value(element, type);
    return element;
}

static bool is_empty(json_t *json) {
    const char *key;
    json_t *member;
    json_object_foreach(json, key, member) if (!is_empty(member)) return false;
    return !json_string_length(json) && !json_array_size(json) && json_number_value(json) == 0;
}

static json_t *store_field(const void *member, const struct tare_field *field) {
    if (!(field->flags & TARE_LIST))
        return tare_store_value(member, field->type);
    const GArray *list = *(GArray *const *)member;
    json_t *elements = json_array();
    for (uint32_t i = 0; i < list->len; i++)
        json_array_append_new(elements, tare_store_value(list->data + i * field->type->size, field->type));
    return elements;
}

json_t *tare_store_value(const void *value, const struct tare_type *type) {
    if (!type->fields)
        return type->store(value);
    json_t *record = type->fields->key ? json_object() : json_array();
    for (const struct tare_field *field = type->fields; field->type; field++) {
        g_autoptr(json_t) member =
            field->flags & TARE_BULK ? NULL : store_field(tare_member(value, field), field);
        if (!field->key)
            json_array_append(record, member);
        else if (!(field->flags & TARE_OPTIONAL && is_empty(member)))
            json_object_set_nocheck(record, field->key, member);
    }
    return record;
}

static bool load_field(void *member, const struct tare_field *field, json_t *json,
                       const struct tare_numbering *numbering) {
    if (!(field->flags & TARE_LIST))
        return tare_load_value(member, field->type, json, numbering);
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!tare_load_value(tare_add_element(*(GArray **)member, field->type), field->type,
                             json_array_get(json, i), numbering))
            return false;
    return json_is_array(json);
}

bool tare_load_value(void *value, const struct tare_type *type, json_t *json,
                     const struct tare_numbering *numbering) {
    if (!type->fields)
        return type->load(value, json, numbering);
    for (size_t i = 0; type->fields[i].type; i++) {
        const struct tare_field *field = &type->fields[i];
        json_t *member = field->key ? json_object_get(json, field->key) : json_array_get(json, i);
        if (member ? !load_field(tare_member(value, field), field, member, numbering) : !field->key)
            return false;
    }
    return json_is_object(json) || !type->fields->key;
}
