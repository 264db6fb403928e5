#include "trace/profile/parameters.h"

static const double LARGEST_EXACT = 0x1p53;

struct tare_parameter *tare_find_parameter(const GArray *parameters, const char *name) {
    TARE_FOR_EACH (struct tare_parameter, parameter, parameters)
        if (g_str_equal(parameter->name, name))
            return parameter;
    return NULL;
}

void tare_set_parameter(GArray *parameters, struct tare_parameter parameter) {
    struct tare_parameter *known = tare_find_parameter(parameters, parameter.name);
    if (known)
        *known = parameter;
    else
        g_array_append_val(parameters, parameter);
}

// Reals are printed with 12 digits, which would change a seed or a size.
json_t *tare_parameters_to_json(const GArray *parameters) {
    json_t *object = json_object();
    TARE_FOR_EACH (const struct tare_parameter, parameter, parameters) {
        const double number = parameter->number;
        const bool is_long = fabs(number) >= 1e12 && fabs(number) <= LARGEST_EXACT && number == round(number);
        json_object_set_new(object, parameter->name,
                            parameter->text ? tare_json_text(parameter->text)
                            : is_long       ? json_integer((json_int_t)number)
                                            : tare_json_real(number));
    }
    return object;
}

void tare_parameters_from_json(GArray *parameters, json_t *object) {
    JSON_FOR_EACH_MEMBER (name, value, object) {
        const char *text = json_is_string(value) ? tare_intern(json_string_value(value)) : NULL;
        APPEND(parameters, struct tare_parameter, tare_intern(name), text,
               json_is_number(value) || text ? json_number_value(value) : NAN);
    }
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, 0, 0);
}

// A comma may also be a decimal mark and, like a space, may divide a list. But no fraction is written ",000",
// and no member of a list starts with 0.
static bool has_thousands(const char *text) {
    if (!matches("^[-+]?[1-9]\\d{0,2}([,_' ])\\d{3}(\\1\\d{3})*(\\.\\d+)?$", text))
        return false;
    return !strpbrk(text, ", ") || matches("[, ]000|[, ]0.*[,. ]|[, ].*[, ]0", text);
}

bool tare_parse_plain_number(const char *text, double *number) {
    char *end;
    *number = g_ascii_strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

bool tare_parse_number(const char *text, double *number) {
    // This turns no-break spaces and wide digits into plain ones.
    g_autofree char *normal = g_utf8_normalize(text, -1, G_NORMALIZE_ALL);
    g_autoptr(GString) plain = g_string_new(normal ? g_strstrip(normal) : "");
    g_string_replace(plain, "\u2212", "-", 0);
    if (strpbrk(plain->str, ",_' ") && has_thousands(plain->str))
        g_string_replace(plain, (char[]){*strpbrk(plain->str, ",_' "), '\0'}, "", 0);
    if (!strpbrk(plain->str, "xX"))
        g_strdelimit(plain->str, "dD", 'e'); // Fortran's exponent
    return tare_parse_plain_number(plain->str, number);
}

// clang-format off
static const char SETTING[] =
    "(?<name> [^=,;\\n]* ) = [ \\t]* (?|"
    "    \"(?<value> [^\"]* )\" | '(?<value> [^']* )' |"
    "    (?<value> (?:"
    "        (?! (?<=\\s) [A-Za-z_][\\w.]* \\s* = )"                   // up to the next "name=" after a space,
    "        (?: [^,;\\n] | , (?= \\s* [-+.]? \\d [^=,;\\s]*+ (?!=) ) )" // or to a comma that no number follows
    "    )*+ )"
    ") | [^,;\\n]+";
// clang-format on

// Returns the text that is not taken: all of the match, or an earlier setting of the same name.
static const char *add_setting(const GMatchInfo *match, GArray *parameters, GHashTable *as_typed) {
    g_autofree char *all = g_strstrip(g_match_info_fetch(match, 0)),
                    *name = g_match_info_fetch_named(match, "name"),
                    *value = g_match_info_fetch_named(match, "value");
    if (!name || !value || !*g_strstrip(name) || !*g_strstrip(value))
        return tare_intern(all);
    struct tare_parameter parameter = {.name = tare_intern(name)};
    if (!tare_parse_number(value, &parameter.number) ||
        (fabs(parameter.number) >= LARGEST_EXACT && !strpbrk(value, "eEdD")))
        parameter = (struct tare_parameter){parameter.name, tare_intern(value), 0};
    tare_set_parameter(parameters, parameter);
    const char *earlier = g_hash_table_lookup(as_typed, parameter.name);
    g_hash_table_insert(as_typed, (char *)parameter.name, (char *)tare_intern(all));
    return earlier && !g_str_equal(earlier, all) ? earlier : "";
}

const char *tare_parse_parameters(const char *text, GArray *parameters) {
    if (!*text)
        return "";
    g_autofree char *list = g_strstrip(g_utf8_make_valid(text, -1));
    // Files of variables for containers and batch systems pass their quotes on.
    if (matches("^(\"[^\"]*\"|'[^']*')$", list)) {
        list[strlen(list) - 1] = '\0';
        list[0] = ' ';
    }
    g_autoptr(GRegex) setting = g_regex_new(SETTING, G_REGEX_EXTENDED, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GHashTable) as_typed = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) unread = g_string_new(NULL);
    for (g_regex_match(setting, list, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        const char *rest = add_setting(match, parameters, as_typed);
        g_string_append_printf(unread, "%s%s", unread->len && *rest ? ", " : "", rest);
    }
    return tare_intern(unread->str);
}
