// Writes the wrappers of a library from its preprocessed header and a description. It runs when Tare is
// built. Usage: generate PREFIX HEADER DESCRIPTION OUTPUT, where PREFIX is "PMPI_" or the like: a letter that
// marks the library's second names, and then the start of its usual ones.
//
// The description is a series of rules. The first whose pattern matches a function's whole name, less the
// prefix, decides. `#include` lines are copied.
//
//   PATTERN ROLE [MANNER]
//       < a statement before the real call, if the call is recorded
//       ( a statement before the real call, always
//       = an expression instead of the real call
//       ) a statement after it, always
//       > a statement after it, if the call is recorded and succeeded
//
// Both of a function's names are bound, since Fortran bindings call the second. But they also call `cheap`
// functions for themselves, and skip some that the user calls. So if such a rule has no statements, the
// Fortran routine is wrapped instead. In statements, $1 is the first argument, $-1 the last, \1 the pattern's
// first group, and $Type the first argument of that type ($Type* of that pointer type), or NULL. The manners
// `starts`, `ends` and `polls` give the region that class; any other call has the class `waits`. Calls with
// those first two, `cheap` or `kept`, and those of files and memory, are never summed up. The included header
// defines WRAP_ENTER, WRAP_LEAVE and WRAP_SUCCEEDED.
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct rule {
    GRegex *pattern;
    char *role, *manner;
    GPtrArray *statements;
};

static char *read_file(const char *path) {
    g_autoptr(GError) error = NULL;
    char *text;
    if (!g_file_get_contents(path, &text, NULL, &error))
        g_error("%s", error->message);
    return text;
}

static char *replace(char *text, const char *pattern, const char *replacement) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *old = text;
    return g_regex_replace(regex, old, -1, 0, replacement, 0, NULL);
}

static GArray *read_rules(const char *path, GString *output) {
    GArray *rules = g_array_new(false, false, sizeof(struct rule));
    g_autofree char *text = read_file(path);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "#include")) {
            g_string_append_printf(output, "%s\n", *line);
        } else if (**line == ' ') {
            g_ptr_array_add(g_array_index(rules, struct rule, rules->len - 1).statements,
                            g_strdup(g_strstrip(*line)));
        } else if (**line && **line != '#') {
            char **words = g_regex_split_simple(" +", *line, 0, 0);
            g_autofree char *whole = g_strdup_printf("^(?:%s)$", words[0]);
            const struct rule rule = {g_regex_new(whole, 0, 0, NULL), words[1], words[2] ? words[2] : "plain",
                                      g_ptr_array_new()};
            g_array_append_val(rules, rule);
            g_free(words);
        }
    }
    return rules;
}

// Without the parameters' names, which some headers leave out.
static GPtrArray *parameter_types(const char *list) {
    GPtrArray *types = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) parameters = g_strsplit(list, ",", -1);
    for (char **parameter = parameters; *parameter; parameter++) {
        char *type = replace(g_strdup(g_strstrip(*parameter)),
                             "^((?:(?:const|volatile|struct) "
                             ")*+\\w+\\b.*?)\\b(?!(?:char|short|int|long|double|const|_Complex)\\b)[A-Za-z_]"
                             "\\w* ?((?:\\[\\w*\\])*)$",
                             "\\1\\2");
        g_ptr_array_add(types, g_strstrip(replace(type, " *\\* *", "*")));
        if (g_str_equal(types->pdata[types->len - 1], "void") ||
            g_str_equal(types->pdata[types->len - 1], "..."))
            g_ptr_array_set_size(types, (int)types->len - 1);
    }
    return types;
}

static gboolean expand_argument(const GMatchInfo *match, GString *result, void *types) {
    g_autofree char *type = g_match_info_fetch(match, 1);
    const long number = strtol(type, NULL, 10);
    unsigned index;
    if (number)
        g_string_append_printf(result, "a%ld", number > 0 ? number : ((GPtrArray *)types)->len + 1 + number);
    else if (g_ptr_array_find_with_equal_func(types, type, g_str_equal, &index))
        g_string_append_printf(result, "a%u", index + 1);
    else
        g_string_append(result, "NULL");
    return false;
}

static void write_statements(GString *output, const struct rule *rule, char sign, const char *lead,
                             const GMatchInfo *name, GPtrArray *types) {
    g_autoptr(GRegex) argument = g_regex_new("\\$(-?\\d+|[A-Za-z_]\\w*\\*?)", 0, 0, NULL);
    for (unsigned i = 0; i < rule->statements->len; i++) {
        const char *statement = rule->statements->pdata[i];
        if (statement[0] != sign)
            continue;
        g_autofree char *text = g_match_info_expand_references(name, statement + 2, NULL);
        g_autofree char *code = g_regex_replace_eval(argument, text, -1, 0, 0, expand_argument, types, NULL);
        g_string_append_printf(output, "    %s%s;\n", lead, code);
    }
}

static const char *class_of(const struct rule *rule) {
    static const char *const classes[] = {"STARTS", "ENDS", "POLLS"};
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        if (g_ascii_strcasecmp(rule->manner, classes[i]) == 0)
            return classes[i];
    return "WAITS";
}

static void write_enter(GString *output, const char *name, const struct rule *rule) {
    const bool may_be_summed = !g_regex_match_simple("^(starts|ends|cheap|kept)$", rule->manner, 0, 0) &&
                               !g_regex_match_simple("ALLOCATE|FILE", rule->role, 0, 0);
    g_string_append_printf(output, "    WRAP_ENTER(\"%s\", %s, %s, %s, %d);\n", name + 1, rule->role,
                           class_of(rule), rule->manner, may_be_summed);
}

static void write_wrapper(GString *output, const char *name, const char *result, const char *list,
                          const struct rule *rule, const GMatchInfo *match) {
    g_autoptr(GPtrArray) types = parameter_types(list);
    g_autoptr(GString) parameters = g_string_new(types->len ? "" : "void"), arguments = g_string_new(NULL);
    for (unsigned i = 1; i <= types->len; i++) {
        g_string_append_printf(parameters, "%s__typeof__(%s) a%u", i > 1 ? ", " : "",
                               (char *)types->pdata[i - 1], i);
        g_string_append_printf(arguments, "%sa%u", i > 1 ? ", " : "", i);
    }
    const bool returns = !g_str_equal(result, "void");
    g_string_append_printf(output, "\nstatic %s wrap_%s(%s) {\n", result, name + 1, parameters->str);
    write_enter(output, name, rule);
    write_statements(output, rule, '(', "", match, types);
    write_statements(output, rule, '<', "if (call.token) ", match, types);
    g_autofree char *lead = returns ? g_strdup_printf("%s result = ", result) : g_strdup("");
    const size_t before = output->len;
    write_statements(output, rule, '=', lead, match, types);
    if (output->len == before)
        g_string_append_printf(output, "    %s%s(%s);\n", lead, name, arguments->str);
    write_statements(output, rule, ')', "", match, types);
    write_statements(output, rule, '>', "if (call.token && WRAP_SUCCEEDED(result)) ", match, types);
    g_string_append_printf(output, "    WRAP_LEAVE();\n%s}\n", returns ? "    return result;\n" : "");
}

// Fortran passes addresses: those of the arguments and of the status, and then the length of each string. It
// does no harm to pass on more than there are.
static void write_fortran_wrapper(GString *output, GString *bindings, const char *name, const char *result,
                                  const char *list, const struct rule *rule) {
    g_autoptr(GPtrArray) types = parameter_types(list);
    unsigned count = types->len + 1;
    for (unsigned i = 0; i < types->len; i++)
        count += strstr(types->pdata[i], "char") != NULL;
    g_autoptr(GString) parameters = g_string_new(NULL), arguments = g_string_new(NULL);
    for (unsigned i = 1; i <= count; i++) {
        g_string_append_printf(parameters, "%svoid *a%u", i > 1 ? ", " : "", i);
        g_string_append_printf(arguments, "%sa%u", i > 1 ? ", " : "", i);
    }
    g_autofree char *routine = g_ascii_strdown(name, -1);
    g_string_append_printf(output, "\nstatic %s (*real_%s)(%s);\n", result, routine, parameters->str);
    g_string_append_printf(output, "static %s wrap_%s(%s) {\n", result, routine, parameters->str);
    write_enter(output, name, rule);
    g_string_append_printf(output, "    %s result = real_%s(%s);\n    WRAP_LEAVE();\n    return result;\n}\n",
                           result, routine, arguments->str);
    // Its other names, and the one that `use mpi_f08` calls, are aliases.
    g_string_append_printf(bindings, "    {.name = \"%s_\", .replacement = wrap_%s, .original = &real_%s},\n",
                           routine, routine, routine);
}

static void write_function(GString *output, GString *bindings, char **parts, const struct rule *rule,
                           const GMatchInfo *match) {
    const char *result = g_strstrip(parts[1]), *name = parts[2];
    const bool is_in_fortran =
        g_str_has_prefix(name, "PMPI_") && g_str_equal(rule->manner, "cheap") && !rule->statements->len;
    write_wrapper(output, name, result, parts[3], rule, match);
    // The second name comes last, so that it is the one that a wrapper of both stands for.
    for (int skipped = 1; skipped >= 0; skipped--)
        g_string_append_printf(bindings, "    {.name = \"%s\", .replacement = wrap_%s, .except_in = %s},\n",
                               name + skipped, name + 1, is_in_fortran ? "TARE_IN_FORTRAN_BINDINGS" : "0");
    if (is_in_fortran &&
        !g_regex_match_simple("^PMPI_T_|_(f2c|c2f|c2f08|f082c)$", name, 0, 0)) // these are C's alone
        write_fortran_wrapper(output, bindings, name, result, parts[3], rule);
}

int main(int count, char **arguments) {
    if (count != 5)
        g_error("usage: generate PREFIX HEADER DESCRIPTION OUTPUT");
    const char *prefix = arguments[1];
    g_autoptr(GString) output = g_string_new("// Generated; edit the description instead.\n");
    const GArray *rules = read_rules(arguments[3], output);
    g_autofree char *header = replace(
        replace(read_file(arguments[2]), "__attribute__ *(\\((?:[^()]++|(?1))*\\))|\\bextern\\b|^#.*", ""),
        "\\s+", " ");
    g_autofree char *shape =
        g_strdup_printf("(?<=[;}]) *([\\w ]+?[ *]+)(%s\\w+) ?\\(([^()]*)\\) ?(?=;)", prefix);
    g_autoptr(GRegex) prototype = g_regex_new(shape, 0, 0, NULL);
    g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) bindings = g_string_new(NULL);
    g_autoptr(GMatchInfo) found = NULL;
    for (g_regex_match(prototype, header, 0, &found); g_match_info_matches(found);
         g_match_info_next(found, NULL)) {
        char **parts = g_match_info_fetch_all(found), *name = parts[2];
        for (unsigned i = 0; i < rules->len && !g_hash_table_contains(written, name); i++) {
            const struct rule *rule = &g_array_index(rules, struct rule, i);
            g_autoptr(GMatchInfo) match = NULL;
            if (!g_regex_match(rule->pattern, name + strlen(prefix), 0, &match))
                continue;
            write_function(output, bindings, parts, rule, match);
            g_hash_table_add(written, name);
        }
        g_free(parts);
    }
    g_string_append(output, "\nstruct tare_binding wrappers[] = {\n");
    g_string_append(output, bindings->str);
    g_string_append(output, "};\nconst size_t wrapper_count = sizeof wrappers / sizeof *wrappers;\n");
    return g_file_set_contents(arguments[4], output->str, -1, NULL) ? EXIT_SUCCESS : EXIT_FAILURE;
}
