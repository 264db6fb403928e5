// Reads Extra-P's text format.
#include "model/input.h"

#define SPACE " \t"

struct parser {
    Dataset *dataset;
    const char *path, *callpath, *metric;
    GPtrArray *names;
    GArray *points;
    uint32_t rows; // DATA lines since the last REGION or METRIC
};

static char *next_word(char **rest) {
    return strtok_r(NULL, SPACE, rest);
}

static bool take_number(const char *word, double *number, GError **error) {
    return tare_parse_plain_number(word, number) ||
           tare_fail(error, "\"%.40s\" is not a number%s", word,
                     strchr(word, ',') ? "; write a decimal point, and spaces between numbers" : "");
}

static bool take_parameters(struct parser *parser, char *rest, GError **error) {
    if (parser->points->len)
        return tare_fail(error, "PARAMETER must come before POINTS");
    for (char *name; (name = next_word(&rest));) {
        if (g_ptr_array_find_with_equal_func(parser->names, name, g_str_equal, NULL))
            return tare_fail(error, "the parameter %.40s is named twice", name);
        if (parser->names->len == MOST_PARAMETERS)
            return tare_fail(error, "there are more than %d parameters", MOST_PARAMETERS);
        g_ptr_array_add(parser->names, name);
    }
    return true;
}

static bool take_point(struct parser *parser, char *coordinates, GError **error) {
    g_autoptr(GArray) setting = NEW_ROWS(struct tare_parameter);
    uint32_t count = 0, point;
    double value;
    for (char *word; (word = next_word(&coordinates)); count++) {
        if (!take_number(word, &value, error))
            return false;
        if (count < parser->names->len)
            tare_set_parameter(
                setting, (struct tare_parameter){tare_intern(parser->names->pdata[count]), .number = value});
    }
    if (count != parser->names->len)
        return tare_fail(error, "a point needs one value for each of the %u parameters, in parentheses",
                         parser->names->len);
    if (!obtain_point(parser->dataset, setting, parser->path, &point, error))
        return false;
    g_array_append_val(parser->points, point);
    return true;
}

static bool take_points(struct parser *parser, char *rest, GError **error) {
    if (!parser->names->len)
        return tare_fail(error, "PARAMETER must come before POINTS");
    while (rest && *(rest += strspn(rest, SPACE))) {
        const bool is_enclosed = *rest == '(';
        char *coordinates = strsep(&rest, is_enclosed ? ")" : SPACE) + is_enclosed;
        if (is_enclosed && !rest)
            return tare_fail(error, "a parenthesis is not closed");
        if (!take_point(parser, coordinates, error))
            return false;
    }
    return true;
}

static bool take_data(struct parser *parser, char *rest, GError **error) {
    if (parser->rows == parser->points->len)
        return tare_fail(error, "there are more DATA lines than the %u POINTS", parser->points->len);
    const uint32_t point = g_array_index(parser->points, uint32_t, parser->rows++);
    // A line without values is a point that was not measured.
    struct series *series =
        *rest ? obtain_series(parser->dataset, parser->callpath, parser->metric, NULL) : NULL;
    double value;
    for (char *word; (word = next_word(&rest));)
        if (!take_number(word, &value, error) || !add_sample(series, point, value, error))
            return false;
    return true;
}

// Nothing says which points the lines of a short block belong to.
static bool end_block(struct parser *parser, GError **error) {
    const uint32_t rows = parser->rows;
    parser->rows = 0;
    return rows == 0 || rows == parser->points->len ||
           tare_fail(error,
                     "%.80s has %u DATA lines for %u POINTS; write DATA alone where nothing was measured",
                     parser->callpath, rows, parser->points->len);
}

static bool take_name(struct parser *parser, const char **name, const char *rest, GError **error) {
    if (!end_block(parser, error))
        return false;
    *name = rest;
    return *rest || tare_fail(error, "the name is missing");
}

static bool take_line(struct parser *parser, char *rest, GError **error) {
    const char *keyword = next_word(&rest);
    rest += strspn(rest, SPACE);
    if (g_ascii_strcasecmp(keyword, "DATA") == 0)
        return take_data(parser, rest, error);
    if (g_ascii_strcasecmp(keyword, "REGION") == 0)
        return take_name(parser, &parser->callpath, rest, error);
    if (g_ascii_strcasecmp(keyword, "METRIC") == 0)
        return take_name(parser, &parser->metric, rest, error);
    if (g_ascii_strcasecmp(keyword, "POINTS") == 0)
        return take_points(parser, rest, error);
    if (g_ascii_strcasecmp(keyword, "PARAMETER") == 0)
        return take_parameters(parser, rest, error);
    return tare_fail(error, "\"%.40s\" is none of PARAMETER, POINTS, METRIC, REGION and DATA", keyword);
}

bool read_extrap_text(Dataset *dataset, const char *path, char *text, GError **error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(uint32_t));
    struct parser parser = {dataset, path, UNNAMED_CALLPATH, UNNAMED_METRIC, names, points, 0};
    size_t number = 1;
    for (char *line; (line = next_line(&text)); number++)
        if ((*line && *line != '#' && !take_line(&parser, line, error)) ||
            (!text && !end_block(&parser, error))) {
            g_prefix_error(error, "%s:%zu: ", path, number);
            return false;
        }
    return true;
}
