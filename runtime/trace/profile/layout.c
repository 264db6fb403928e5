// Makes, frees, stores and loads any value by the description of its type.
#include "trace/profile/format.h"

// Sums and squares of times must stay finite, whatever a damaged file says.
static const double LONGEST_TIME = 1e20;

#define KEY(identifier, key, sentence) key,
static const char *const incident_keys[] = {TARE_INCIDENTS(KEY)};

void *tare_init_value(void *value, const struct tare_type *type) {
    if (type->form == TARE_TEXT)
        *(const char **)value = "";
    if (type->form == TARE_PARAMETERS)
        *(GArray **)value = NEW_ROWS(struct tare_parameter);
    for (const struct tare_field *field = type->fields; field && field->type; field++)
        if (field->flags & TARE_LIST)
            G_STRUCT_MEMBER(GArray *, value, field->offset) =
                g_array_new(false, true, (guint)field->type->size);
        else
            tare_init_value((char *)value + field->offset, field->type);
    return value;
}

void tare_clear_value(void *value, const struct tare_type *type) {
    for (const struct tare_field *field = type->fields; field && field->type; field++) {
        const bool is_list = field->flags & TARE_LIST;
        for (uint32_t i = 0; is_list && field->type->fields && i < tare_list_in(value, field)->len; i++)
            tare_clear_value(tare_list_in(value, field)->data + i * field->type->size, field->type);
        if (is_list || field->type->form == TARE_PARAMETERS)
            g_array_unref(tare_list_in(value, field));
        else
            tare_clear_value((char *)value + field->offset, field->type);
    }
}

json_t *tare_incidents_to_json(const uint64_t incidents[TARE_INCIDENT_COUNT]) {
    return JSON_MAP(i, TARE_INCIDENT_COUNT, incident_keys[i],
                    incidents[i] ? tare_json_count(incidents[i]) : NULL);
}

static bool is_empty(json_t *json) {
    JSON_FOR_EACH_MEMBER (key, member, json)
        if (!is_empty(member))
            return false;
    return !json_is_true(json) && !json_string_length(json) && !json_array_size(json) &&
           json_number_value(json) == 0;
}

static json_t *store_record(const char *value, const struct tare_field *field) {
    json_t *record = field->key ? json_object() : json_array();
    for (; field->type; field++) {
        if (field->flags == TARE_BULK)
            continue;
        const GArray *list = field->flags & TARE_LIST ? tare_list_in(value, field) : NULL;
        g_autoptr(json_t) member =
            list ? JSON_LIST(i, list->len, tare_store_value(list->data + i * field->type->size, field->type))
                 : tare_store_value(value + field->offset, field->type);
        if (!field->key)
            json_array_append(record, member);
        else if (!(field->flags & TARE_OPTIONAL && is_empty(member)))
            json_object_set_nocheck(record, field->key, member);
    }
    return record;
}

json_t *tare_store_value(const void *value, const struct tare_type *type) {
    switch (type->form) {
    case TARE_FLAG:
        return json_boolean(*(const bool *)value);
    case TARE_COUNT:
        return tare_json_count(*(const uint64_t *)value);
    case TARE_TEXT:
        return tare_json_text(*(const char *const *)value);
    case TARE_TIME:
    case TARE_REAL:
        return tare_json_real(*(const double *)value);
    case TARE_MOMENT:
        return json_real(*(const double *)value) ?: json_null();
    case TARE_NAME:
        return json_string(type->names[*(const uint32_t *)value]);
    case TARE_PARAMETERS:
        return tare_parameters_to_json(*(GArray *const *)value);
    case TARE_INCIDENT_COUNTS:
        return tare_incidents_to_json(value);
    case TARE_RECORD:
        return store_record(value, type->fields);
    default:
        return *(const uint32_t *)value == TARE_NONE ? json_null() : json_integer(*(const uint32_t *)value);
    }
}

bool tare_load_element(GArray *list, const struct tare_type *type, json_t *json,
                       const struct tare_file_definitions *numbers) {
    g_array_set_size(list, list->len + 1);
    return tare_load_value(tare_init_value(list->data + (list->len - 1) * type->size, type), type, json,
                           numbers);
}

static bool load_field(char *record, const struct tare_field *field, json_t *json,
                       const struct tare_file_definitions *numbers) {
    if (!(field->flags & TARE_LIST))
        return tare_load_value(record + field->offset, field->type, json, numbers);
    JSON_FOR_EACH (element, json)
        if (!tare_load_element(tare_list_in(record, field), field->type, element, numbers))
            return false;
    return json_is_array(json);
}

bool tare_load_value(void *value, const struct tare_type *type, json_t *json,
                     const struct tare_file_definitions *numbers) {
    const uint64_t integer = json_is_integer(json) ? (uint64_t)json_integer_value(json) : UINT64_MAX;
    const char *text = json_string_value(json);
    uint32_t *number = value;
    double *real = value;
    switch (type->form) {
    case TARE_FLAG:
        *(bool *)value = json_is_true(json);
        return json_is_boolean(json);
    case TARE_NUMBER:
        *number = (uint32_t)integer;
        return json_is_null(json) || json_is_integer(json);
    case TARE_COUNT:
        *(uint64_t *)value = integer;
        return integer <= INT64_MAX;
    case TARE_TEXT:
        *(const char **)value = tare_intern(text);
        return text;
    case TARE_TIME:
    case TARE_MOMENT:
        *real = json_is_null(json) ? INFINITY : CLAMP(json_number_value(json), -LONGEST_TIME, LONGEST_TIME);
        return json_is_number(json) || (json_is_null(json) && type->form == TARE_MOMENT);
    case TARE_REAL: // null stands for any number that is not finite
        *real = text ? g_ascii_strtod(text, NULL) : json_is_null(json) ? NAN : json_number_value(json);
        return json_is_number(json) || !isfinite(*real);
    case TARE_NAME:
        *number = tare_find_name(type->names, text, type->unknown);
        return text && *number != TARE_NONE;
    case TARE_PARAMETERS:
        tare_parameters_from_json(*(GArray **)value, json);
        return json_is_object(json);
    case TARE_INCIDENT_COUNTS:
        for (size_t i = 0; i < TARE_INCIDENT_COUNT; i++)
            ((uint64_t *)value)[i] = (uint64_t)json_integer_value(json_object_get(json, incident_keys[i]));
        return json_is_object(json);
    case TARE_RECORD:
        for (const struct tare_field *field = type->fields; field->type; field++) {
            json_t *member = field->key ? json_object_get(json, field->key)
                                        : json_array_get(json, (size_t)(field - type->fields));
            if (member ? !load_field(value, field, member, numbers) : !field->key)
                return false;
        }
        return json_is_object(json) || !type->fields->key;
    default:;
        const GArray *in_run = type->form == TARE_LOOP ? numbers->loops : numbers->regions;
        *number = integer < in_run->len ? g_array_index(in_run, uint32_t, integer) : TARE_NONE;
        return *number != TARE_NONE || (json_is_null(json) && type->form == TARE_CALLER);
    }
}
