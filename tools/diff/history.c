#include "diff/history.h"
#include "common/text.h"

const char *const run_facts[][2] = {{"command", "Command"},   {"parameters", "Parameters"},
                                    {"ranks", "Ranks"},       {"threads", "Threads"},
                                    {"hosts", "Host"},        {"compilers", "Compiler"},
                                    {"revision", "Revision"}, {"mode", "Mode"},
                                    {"note", "Note"},         {NULL, NULL}};

bool gather_runs(GPtrArray *names, const char *operand, GError **error) {
    g_auto(Run) run = {0};
    g_autoptr(GError) no_run = NULL;
    if (find_run(operand, &run, &no_run)) {
        g_ptr_array_add(names, g_strdup(operand));
        return true;
    }
    const uint32_t known = names->len;
    g_ptr_array_extend_and_steal(names, list_runs(operand));
    if (names->len == known && g_file_test(operand, G_FILE_TEST_IS_DIR))
        return tare_fail(error, "%s holds no run", g_str_equal(operand, ".") ? "this directory" : operand);
    return names->len > known || tare_fail(error, "%s", no_run->message);
}

static json_t *list_hosts(const Summary *summary) {
    g_autoptr(json_t) seen = json_object();
    json_t *hosts = json_array(), *process;
    size_t i;
    json_array_foreach(summary->processes, i, process) {
        const char *host = text_at(process, "host");
        if (*host && !json_object_get(seen, host))
            json_array_append_new(hosts, json_string(host));
        json_object_set_new(seen, host, json_true());
    }
    return hosts;
}

json_t *describe_run(const Summary *summary) {
    uint32_t threads = 0;
    for (uint32_t i = 0; i < summary->threads->len; i++)
        threads += !thread_at(summary, i)->is_device;
    json_t *row =
        json_pack("{so sf sO so si sb sb}", "run", tare_json_text(summary->name), "runtime_s",
                  summary->runtime, "parameters", summary->parameters, "hosts", list_hosts(summary),
                  "threads", threads, "complete", is_set(summary->run, "complete"), "live", summary->is_live);
    static const char *const copied[] = {"program", "command",   "date",     "ranks",
                                         "mode",    "compilers", "revision", "note"};
    for (size_t i = 0; i < G_N_ELEMENTS(copied); i++) {
        json_t *value = json_object_get(summary->run, copied[i]);
        json_object_set(row, copied[i], value ? value : json_null());
    }
    return row;
}

static const char *plain(const json_t *value) {
    return json_is_string(value)   ? json_string_value(value)
           : json_is_number(value) ? format("%.15g", json_number_value(value))
                                   : "";
}

static const char *as_argument(const char *word) {
    g_autofree char *quoted = g_shell_quote(word);
    return *word && !strpbrk(word, " \t\n'\"\\$`;&|<>()*?[]{}#~!") ? word : format("%s", quoted);
}

const char *fact_text(const json_t *row, const char *key) {
    enum { SHORT_COMMIT = 10, MOST_HOSTS = 3 };
    json_t *value = json_object_get(row, key), *part;
    const bool is_command = g_str_equal(key, "command");
    if (g_str_equal(key, "revision"))
        return format("%.*s%s", SHORT_COMMIT, plain(value), g_str_has_suffix(plain(value), "+") ? "+" : "");
    if (g_str_equal(key, "hosts") && json_array_size(value) > MOST_HOSTS)
        return format("%s and %zu more", plain(json_array_get(value, 0)), json_array_size(value) - 1);
    g_autoptr(GString) text = g_string_new(plain(value));
    const char *name;
    size_t i;
    json_object_foreach(value, name, part)
        g_string_append_printf(text, "%s%s=%s", text->len ? "," : "", name, plain(part));
    json_array_foreach(value, i, part) {
        g_string_append(text, i == 0 ? "" : is_command ? " " : ", ");
        g_string_append(text, is_command ? as_argument(plain(part)) : plain(part));
    }
    return format("%s", text->str);
}

bool fact_varies(const json_t *rows, const char *key) {
    for (size_t i = 1; i < json_array_size(rows); i++)
        if (!g_str_equal(fact_text(json_array_get(rows, 0), key), fact_text(json_array_get(rows, i), key)))
            return true;
    return false;
}
