// The lines of source around the places that a page names.
#include "common/source.h"
#include "page/page.h"

enum { LINES_BEFORE = 1, LINES_AFTER = 14, LONGEST_LINE = 200, MOST_PLACES = 1000 };

// NULL if the file is gone.
static json_t *describe_source(const Summary *summary, const char *path, const json_t *wanted) {
    bool has_changed;
    g_auto(GStrv) text = read_source(summary, path, &has_changed);
    json_t *lines = text ? json_object() : NULL;
    for (uint32_t i = 0; text && text[i]; i++) {
        char key[16];
        g_snprintf(key, sizeof key, "%u", i + 1);
        text[i][strnlen(text[i], LONGEST_LINE)] = '\0';
        if (json_object_get(wanted, key))
            json_object_set_new(lines, key, tare_json_text(text[i]));
    }
    return text ? JSON_OBJECT(MEMBER("lines", lines), MEMBER("changed", has_changed)) : NULL;
}

static void want_lines(json_t *files, const json_t *row) {
    const char *path = json_string_value(json_object_get(row, "file"));
    const json_int_t line = json_integer_value(json_object_get(row, "line"));
    for (json_int_t number = line - LINES_BEFORE; path && line && number <= line + LINES_AFTER; number++)
        json_object_set(tare_json_inner(files, path), format("%lld", number), json_true());
}

json_t *make_sources(json_t *data, const Summary *summary) {
    g_autoptr(json_t) files = json_object();
    JSON_FOR_EACH_MEMBER (key, table, data)
        for (size_t i = 0; i < MIN(json_array_size(table), MOST_PLACES); i++)
            want_lines(files, json_array_get(table, i));
    json_t *sources = json_object();
    JSON_FOR_EACH_MEMBER (path, wanted, files)
        json_object_set_new(sources, path, describe_source(summary, path, wanted));
    return sources;
}
