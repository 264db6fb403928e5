#include "trace/json.h"

#include <math.h>

json_t *tare_json_text(const char *text) {
    json_t *value = json_string(text);
    g_autofree char *valid = text && !value ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : value;
}

json_t *tare_json_real(double value) {
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

json_t *tare_json_count(uint64_t count) {
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

json_t *tare_json_whole(double count) {
    return json_integer((json_int_t)CLAMP(count, 0, 9e18));
}

json_t *tare_json_flag(bool flag) {
    return json_boolean(flag);
}

json_t *tare_json_texts(const GArray *texts) {
    json_t *list = json_array();
    for (uint32_t i = 0; i < texts->len; i++)
        json_array_append_new(list, tare_json_text(g_array_index(texts, const char *, i)));
    return list;
}

json_t *tare_json_array(json_t *const *values) {
    json_t *array = json_array();
    for (; *values; values++)
        json_array_append_new(array, *values);
    return array;
}

json_t *tare_json_add(json_t *object, const struct tare_json_member *members) {
    for (; members->key; members++)
        json_object_set_new(object, members->key, members->value);
    return object;
}
