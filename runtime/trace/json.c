#include "trace/json.h"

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

json_t *tare_json_as_is(json_t *value) {
    return value;
}

json_t *tare_json_texts(const GArray *texts) {
    return JSON_LIST(i, texts->len, g_array_index(texts, const char *, i));
}

json_t *tare_json_inner(json_t *object, const char *key) {
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *tare_json_add(json_t *object, const struct tare_json_member *members) {
    for (; members->key; members++)
        json_object_set_new(object, members->key, members->value);
    return object;
}
