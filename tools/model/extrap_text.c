// Reads Extra-P's text format.
#include "model/dataset.h"

#define SPACE " \t"

struct parser {
    Dataset *dataset;
    const char *callpath, *metric;
    GArray *parameters, *points;
    uint32_t rows; // DATA lines since the last REGION or METRIC
};

static char *next_word(char **rest) {
    return strtok_r(NULL, SPACE, rest);
}

static double number_in(const char *word) {
    double number;
    require(tare_parse_plain_number(word, &number), "\"%.40s\" is not a number%s", word,
            strchr(word, ',') ? "; write a decimal point, and spaces between numbers" : "");
    return number;
}

static void take_parameters(struct parser *parser, char *rest) {
    require(!parser->points->len, "PARAMETER must come before POINTS");
    for (char *name; (name = next_word(&rest));) {
        require(!tare_find_parameter(parser->parameters, name), "the parameter %.40s is named twice", name);
        require(parser->parameters->len < MOST_PARAMETERS, "there are more than %d parameters",
                MOST_PARAMETERS);
        APPEND(parser->parameters, struct tare_parameter, .name = tare_intern(name));
    }
}

static void take_points(struct parser *parser, char *rest) {
    require(parser->parameters->len, "PARAMETER must come before POINTS");
    while (rest && *(rest += strspn(rest, SPACE))) {
        const bool is_enclosed = *rest == '(';
        char *coordinates = strsep(&rest, is_enclosed ? ")" : SPACE) + is_enclosed;
        require(rest || !is_enclosed, "a parenthesis is not closed");
        g_autoptr(GArray) setting = g_array_copy(parser->parameters);
        uint32_t count = 0;
        for (char *word; (word = next_word(&coordinates)); count++)
            g_array_index(setting, struct tare_parameter, count % setting->len).number = number_in(word);
        require(count == setting->len,
                "a point needs one value for each of the %u parameters, in parentheses", setting->len);
        APPEND(parser->points, uint32_t, obtain_point(parser->dataset, setting, reading.path));
    }
}

// A line without values is a point that was not measured.
static void take_data(struct parser *parser, char *rest) {
    require(parser->rows < parser->points->len, "there are more DATA lines than the %u POINTS",
            parser->points->len);
    const uint32_t point = g_array_index(parser->points, uint32_t, parser->rows++);
    struct series *series =
        *rest ? obtain_series(parser->dataset, parser->callpath, parser->metric, NULL) : NULL;
    for (char *word; series && (word = next_word(&rest));)
        add_sample(series, point, number_in(word));
}

// Nothing says which points the lines of a short block belong to.
static void end_block(struct parser *parser) {
    require(parser->rows == 0 || parser->rows == parser->points->len,
            "%.80s has %u DATA lines for %u POINTS; write DATA alone where nothing was measured",
            parser->callpath, parser->rows, parser->points->len);
    parser->rows = 0;
}

static const char *begin_block(struct parser *parser, const char *name) {
    end_block(parser);
    require(*name, "the name is missing");
    return name;
}

void read_extrap_text(Dataset *dataset, char *text) {
    struct parser parser = {
        dataset, UNNAMED_CALLPATH, UNNAMED_METRIC, NEW_ROWS(struct tare_parameter), NEW_ROWS(uint32_t), 0};
    for (char *rest; (rest = next_line(&text));) {
        const char *keyword = next_word(&rest);
        rest += strspn(rest, SPACE);
        if (g_ascii_strcasecmp(keyword, "DATA") == 0)
            take_data(&parser, rest);
        else if (g_ascii_strcasecmp(keyword, "REGION") == 0)
            parser.callpath = begin_block(&parser, rest);
        else if (g_ascii_strcasecmp(keyword, "METRIC") == 0)
            parser.metric = begin_block(&parser, rest);
        else if (g_ascii_strcasecmp(keyword, "POINTS") == 0)
            take_points(&parser, rest);
        else if (g_ascii_strcasecmp(keyword, "PARAMETER") == 0)
            take_parameters(&parser, rest);
        else if (*keyword != '#')
            fail("\"%.40s\" is none of PARAMETER, POINTS, METRIC, REGION and DATA", keyword);
    }
    end_block(&parser);
}
