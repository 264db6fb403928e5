#include "report/accounts.h"

static bool is_system_header(const char *path) {
    return g_str_has_prefix(path, "/usr/include/") || strstr(path, "/include/c++/");
}

json_t *locate_account(const Summary *summary, const json_t *account) {
    const struct tare_region *own = &(struct tare_region){.name = "", .linker_name = "", .file = ""};
    g_autoptr(GString) names = g_string_new(NULL);
    json_t *step;
    size_t i;
    json_array_foreach(json_object_get(account, "path"), i, step) {
        const uint64_t number = (uint64_t)json_integer_value(step);
        const struct tare_region *region = json_is_integer(step) && number < summary->definitions.regions->len
                                               ? tare_region(&summary->definitions, (uint32_t)number)
                                               : NULL;
        g_string_append_printf(names, "%s%s", i ? " > " : "", region ? region->name : "...");
        if (region && is_users(region) && !is_system_header(region->file))
            own = region;
    }
    return with_region(json_pack("{so}", "callpath", tare_json_text(names->str)), "function", own);
}

json_t *row_like(json_t *rows, json_t *identity) {
    g_autofree char *key = json_dumps(identity, JSON_COMPACT);
    if (json_object_get(rows, key))
        json_decref(identity);
    else
        json_object_set_new(rows, key, identity);
    return json_object_get(rows, key);
}

json_t *sorted_rows(json_t *rows, const char *key) {
    json_t *array = json_array(), *row;
    const char *identity;
    json_object_foreach(rows, identity, row) json_array_append(array, row);
    json_decref(rows);
    sort_by(array, key);
    return array;
}

void add_finding_at(json_t *report, const json_t *row, double seconds, const char *text) {
    json_array_append_new(json_object_get(report, "findings"),
                          json_pack("{so sf ss sI}", "text", tare_json_text(text), "seconds", seconds, "file",
                                    text_at(row, "file"), "line", integer_at(row, "line")));
}
