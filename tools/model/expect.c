#include "model/expect.h"
#include "common/text.h"
#include "model/input.h"

#include <math.h>

enum { LONGEST_LINE = 1 << 16, MOST_BOUND_TERMS = 16 };
// How probable it must be that a law grows faster than expected.
static const double ALMOST_SURE = 0.95, EVEN_ODDS = 0.5;
// So that n^0.33 means the cube root.
static const double EXPONENT_SLACK = 0.01;

const char *const verdict_names[] = {[HOLDS] = "holds", [UNCLEAR] = "unclear", [VIOLATED] = "violated"};

struct growth {
    double powers[MOST_PARAMETERS], logarithms[MOST_PARAMETERS];
};

struct bound {
    int count;
    struct growth terms[MOST_BOUND_TERMS];
    bool is_named[MOST_PARAMETERS];
};

struct parser {
    const Dataset *dataset;
    const char *at;
    struct bound *bound;
    GError **error;
};

static bool accept(struct parser *parser, const char *word) {
    parser->at += strspn(parser->at, " \t");
    const bool found = g_ascii_strncasecmp(parser->at, word, strlen(word)) == 0;
    parser->at += found ? strlen(word) : 0;
    return found;
}

static bool misplaced(const struct parser *parser, const char *wanted) {
    return tare_fail(parser->error, "expected %s %s", wanted,
                     *parser->at ? format("at \"%.30s\"", parser->at) : "at the end of the law");
}

static bool close_parenthesis(struct parser *parser, bool is_open) {
    return !is_open || accept(parser, ")") || misplaced(parser, "a closing parenthesis");
}

static bool parse_decimal(struct parser *parser, double *number) {
    char *end;
    *number = g_ascii_strtod(parser->at, &end);
    if (end == parser->at || !isfinite(*number))
        return misplaced(parser, "a number");
    parser->at = end;
    return true;
}

// Multiplies `*exponent` by what follows, if that is ^2, ^1.5 or ^(3/2).
static bool parse_exponent(struct parser *parser, double *exponent) {
    double numerator = accept(parser, "\u00b2") ? 2 : accept(parser, "\u00b3") ? 3 : 1, denominator = 1;
    if (accept(parser, "^") || accept(parser, "**")) {
        const bool is_open = accept(parser, "(");
        if (!parse_decimal(parser, &numerator) ||
            (is_open && accept(parser, "/") && !parse_decimal(parser, &denominator)) ||
            !close_parenthesis(parser, is_open))
            return false;
    }
    *exponent *= numerator / denominator;
    return denominator != 0 || tare_fail(parser->error, "an exponent divides by zero");
}

// The parameter that is named here, or -1. Of `n` and `nx`, the longer wins.
static int accept_parameter(struct parser *parser) {
    const char *const *names = parser->dataset->names;
    int found = -1;
    accept(parser, "");
    for (int i = 0; names[i]; i++)
        if (*names[i] && g_str_has_prefix(parser->at, names[i]) &&
            !g_ascii_isalnum(parser->at[strlen(names[i])]) &&
            (found < 0 || strlen(names[i]) > strlen(names[found])))
            found = i;
    parser->at += found < 0 ? 0 : strlen(names[found]);
    return found;
}

// n^2, log p, log^2(p), log2(p)^2, sqrt(n) or a number. `exponent` is -1 after a division.
static bool parse_factor(struct parser *parser, struct growth *term, double exponent) {
    int parameter = accept_parameter(parser);
    double *exponents = term->powers, ignored;
    if (parameter < 0 && g_ascii_isdigit(*parser->at))
        return parse_decimal(parser, &ignored);
    if (parameter < 0) {
        if (accept(parser, "log2") || accept(parser, "log"))
            exponents = term->logarithms;
        else if (accept(parser, "sqrt"))
            exponent /= 2;
        if (!parse_exponent(parser, &exponent))
            return false;
        const bool is_open = accept(parser, "(");
        if ((parameter = accept_parameter(parser)) < 0) {
            g_autofree char *names = g_strjoinv(", ", (char **)parser->dataset->names);
            return misplaced(parser, format("one of the parameters that vary (%s)", names));
        }
        if (!close_parenthesis(parser, is_open))
            return false;
    }
    if (!parse_exponent(parser, &exponent))
        return false;
    exponents[parameter] += exponent;
    parser->bound->is_named[parameter] = true;
    return true;
}

static bool parse_bound(struct parser *parser) {
    struct bound *bound = parser->bound;
    do {
        if (bound->count == MOST_BOUND_TERMS)
            return tare_fail(parser->error, "the law has more than %d terms", MOST_BOUND_TERMS);
        struct growth *term = &bound->terms[bound->count++];
        for (double exponent = 1;; exponent = !accept(parser, "*") && accept(parser, "/") ? -1 : 1) {
            if (!parse_factor(parser, term, exponent))
                return false;
            if (accept(parser, "") && (!*parser->at || *parser->at == '+'))
                break;
        }
    } while (accept(parser, "+"));
    // O(1) speaks of all parameters.
    if (!memchr(bound->is_named, true, sizeof bound->is_named))
        memset(bound->is_named, true, sizeof bound->is_named);
    return true;
}

static bool is_within(Term term, const struct bound *bound) {
    for (const struct growth *limit = bound->terms; limit < bound->terms + bound->count; limit++) {
        bool within = true;
        for (int i = 0; i < MOST_PARAMETERS; i++) {
            const struct factor *factor = factor_at(term.factors[i]);
            const double excess = (double)factor->numerator / factor->denominator - limit->powers[i];
            within &= !bound->is_named[i] || excess < -EXPONENT_SLACK ||
                      (excess <= EXPONENT_SLACK && factor->logarithms <= limit->logarithms[i]);
        }
        if (within)
            return true;
    }
    return false;
}

static double probability_of_excess(const struct model *model, const struct bound *bound) {
    double probability = 0;
    for (int i = 0; i < model->candidate_count; i++) {
        const Law *law = &model->candidates[i].law;
        bool exceeds = false;
        for (int j = 0; j < law->count; j++)
            exceeds |= law->coefficients[j] > 0 && !is_within(law->terms[j], bound);
        probability += exceeds * model->candidates[i].probability;
    }
    return model->candidate_count ? probability : EVEN_ODDS;
}

// Whether the pattern names the whole levels at the end of this path. C++'s parameter lists may be left out.
static bool names_end_of(const char *pattern, const char *path) {
    for (const char *start = path; start; start = strstr(start, PATH_SEPARATOR)) {
        start += start == path ? 0 : strlen(PATH_SEPARATOR);
        const char *list = g_str_has_prefix(start, pattern) ? start + strlen(pattern) : "";
        if (g_pattern_match_simple(pattern, start) || (*list == '(' && !strstr(list, PATH_SEPARATOR)))
            return true;
        start += *start != '\0';
    }
    return false;
}

// The cost of a region includes what it calls, and no part of a sum can grow faster than the sum. Calls are
// the region's own.
static bool is_covered(const char *pattern, const struct series *series) {
    g_autofree char *path = g_strdup(series->callpath);
    const bool includes_callees = !is_count(series->metric) || g_str_equal(series->metric, "iterations");
    while (!names_end_of(pattern, path)) {
        char *last = includes_callees ? g_strrstr(path, PATH_SEPARATOR) : NULL;
        if (!last)
            return false;
        *last = '\0';
    }
    return true;
}

static bool judge(const Forecast *forecast, const char *pattern, const char *metric,
                  const struct bound *bound, struct expectation *result, GError **error) {
    const struct model *worst = NULL;
    double most = -1;
    for (uint32_t i = 0; i < forecast->models->len && most < ALMOST_SURE; i++) {
        const struct model *model = model_at(forecast, i);
        if (g_ascii_strcasecmp(model->series->metric, metric) != 0 || !is_covered(pattern, model->series))
            continue;
        const double probability = probability_of_excess(model, bound);
        if (!worst || (probability >= EVEN_ODDS && probability > most)) {
            worst = model;
            most = probability;
        }
    }
    result->worst = worst;
    result->verdict = most >= ALMOST_SURE ? VIOLATED : most >= EVEN_ODDS ? UNCLEAR : HOLDS;
    return worst ||
           tare_fail(error, "no call path that matches \"%.200s\" has the metric %.80s", pattern, metric);
}

static bool check_line(const Forecast *forecast, const GRegex *form, const char *line,
                       struct expectation *result, GError **error) {
    g_autoptr(GMatchInfo) match = NULL;
    if (strlen(line) > LONGEST_LINE)
        return tare_fail(error, "the line is longer than 64 KiB");
    if (!g_regex_match(form, line, 0, &match))
        return tare_fail(error, "expected `REGION: [METRIC] O(LAW)`, such as `solve: O(n log n)`");
    g_autofree char *pattern = g_match_info_fetch(match, 1), *metric = g_match_info_fetch(match, 2),
                    *law = g_match_info_fetch(match, 3);
    struct bound bound = {0};
    result->text = format("%s: %s%sO(%s)", g_strchomp(pattern), metric, *metric ? " " : "", law);
    return parse_bound(&(struct parser){forecast->dataset, law, &bound, error}) &&
           judge(forecast, pattern, *metric ? metric : model_at(forecast, 0)->series->metric, &bound, result,
                 error);
}

bool check_expectations(const Forecast *forecast, const char *path, GArray *expectations, GError **error) {
    g_autofree char *text = read_text_file(path, error);
    if (!text)
        return false;
    g_autoptr(GRegex) form = g_regex_new(
        "^(.+?):(?:\\s++(\\S++)\\s++|\\s*+)O\\s*+\\(([^#]*)\\)\\s*+(?:#.*)?$", G_REGEX_CASELESS, 0, NULL);
    struct expectation result = {.line = 1};
    for (char *rest = text, *line; (line = next_line(&rest)); result.line++) {
        if (!*line || *line == '#')
            continue;
        if (!check_line(forecast, form, line, &result, error)) {
            g_prefix_error(error, "%s:%u: ", path, result.line);
            return false;
        }
        g_array_append_val(expectations, result);
    }
    return expectations->len || tare_fail(error, "%s has no expectations", path);
}
