#include "common/names.h"

#include <string.h>

enum { DEEPEST = 64 }; // template arguments below this depth are left out

static bool follows(const char *start, const char *at, const char *word) {
    return (size_t)(at - start) >= strlen(word) && g_str_has_prefix(at - strlen(word), word);
}

// The length of the symbol of `operator<<` or `operator()`, if one is here.
static size_t operator_at(const char *start, const char *at) {
    return !follows(start, at, "operator") ? 0 : g_str_has_prefix(at, "()") ? 2 : strspn(at, "<>-=");
}

// Steps over a character, an operator's symbol, or a pair of brackets with all in it.
static const char *next(const char *start, const char *at) {
    int depth = 0;
    do {
        const size_t symbol = operator_at(start, at);
        depth += symbol ? 0 : (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        at += symbol ?: 1;
    } while (*at && depth > 0);
    return at;
}

static bool opens(const char *start, const char *at, char bracket) {
    return *at == bracket && !operator_at(start, at);
}

// Of the brackets that start here.
static GStrv split_arguments(const char *start, const char *at) {
    g_autofree char *list = g_strndup(at + 1, (size_t)MAX(next(start, at) - at - 2, 0));
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (const char *first = list, *end; *first; first = end + strspn(end, ", ")) {
        for (end = first; *end && *end != ',';)
            end = next(list, end);
        g_autofree char *argument = g_strndup(first, (size_t)(end - first));
        g_strv_builder_add(arguments, g_strchomp(argument));
    }
    return g_strv_builder_end(arguments);
}

static bool is_built_in(const char *type) {
    return g_regex_match_simple("^([-(0-9]|(void|bool|char|short|int|long|unsigned|signed|float|double|true|"
                                "false)\\b)",
                                type, 0, 0);
}

static char *compact(const char *name, const char *library, int depth);

// The types that the user has given to the library, however deep in its own they are.
static void gather(GPtrArray *found, const char *start, const char *at, const char *library, int depth) {
    g_auto(GStrv) arguments = depth < DEEPEST ? split_arguments(start, at) : NULL;
    for (char **type = arguments; type && *type; type++) {
        if (!is_built_in(*type) && !g_str_has_prefix(*type, "std::") && !g_str_has_prefix(*type, library)) {
            g_autofree char *own = compact(*type, library, depth + 1);
            if (!g_ptr_array_find_with_equal_func(found, own, g_str_equal, NULL))
                g_ptr_array_add(found, g_steal_pointer(&own));
            continue;
        }
        for (const char *inner = *type; *inner; inner = next(*type, inner))
            if (opens(*type, inner, '<'))
                gather(found, *type, inner, library, depth + 1);
    }
}

// Without parameters. Of template arguments the user's types stay or, if there are none, the built-in ones.
static char *compact(const char *name, const char *library, int depth) {
    GString *result = g_string_new(NULL);
    for (const char *at = name; *at; at = next(name, at)) {
        if (opens(name, at, '<')) {
            g_autoptr(GPtrArray) kept = g_ptr_array_new_null_terminated(0, g_free, true);
            gather(kept, name, at, library, depth);
            g_auto(GStrv) arguments = kept->len || depth ? NULL : split_arguments(name, at);
            for (char **type = arguments; type && *type; type++)
                if (is_built_in(*type) && !g_str_equal(*type, "void"))
                    g_ptr_array_add(kept, g_strdup(*type));
            g_autofree char *list = kept->len ? g_strjoinv(", ", (char **)kept->pdata) : NULL;
            if (list)
                g_string_append_printf(result, "<%s>", list);
        } else if (!opens(name, at, '(')) {
            g_string_append_len(result, at, next(name, at) - at);
        }
    }
    g_string_replace(result, " const", "", 0);
    return g_strchomp(g_string_free(result, false));
}

// Where the parameters begin, or NULL if this is no C++ function. `*start` gets what follows the return type.
static const char *find_parameters(const char *name, const char **start) {
    *start = name;
    for (const char *at = name; *at; at = next(name, at)) {
        if (opens(name, at, '(') && at > name && at[-1] != ' ' && !follows(name, at, "decltype"))
            return at;
        if (*at == ' ' && !strstr(*start, "operator ") && at[1] != '<')
            *start = at + 1;
    }
    return NULL;
}

// All but the last two parts of each qualified name.
static void drop_namespaces(GString *name) {
    static GRegex *namespaces;
    namespaces = namespaces ?: g_regex_new("(?<![\\w:>])(\\w+::)+(?=\\w+(<|::))", 0, 0, NULL);
    g_autofree char *rest = g_regex_replace_literal(namespaces, name->str, -1, 0, "", 0, NULL);
    g_string_assign(name, rest ?: name->str);
}

bool abridge_name(GString *name, unsigned step) {
    const char *start;
    if (step == 0) {
        g_string_replace(name, "std::__cxx11::", "std::", 0);
        g_string_replace(name, "std::basic_string<char, std::char_traits<char>, std::allocator<char>>",
                         "std::string", 0);
        g_string_replace(name, "(anonymous namespace)::", "", 0);
    } else if (step == 1 && find_parameters(name->str, &start)) {
        const size_t outermost = strcspn(start, ":<(");
        g_autofree char *library =
                            start[outermost] == ':' ? g_strndup(start, outermost + 2) : g_strdup("std::"),
                        *shorter = compact(start, library, 0);
        g_string_assign(name, shorter);
    } else if (step == 2) {
        drop_namespaces(name);
    }
    return step <= 2;
}
