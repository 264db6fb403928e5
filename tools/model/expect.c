// Checks models against a file of lines such as `halo: bytes O(n^(2/3))`.
#include "model/forecast.h"

enum { LONGEST_LINE = 1 << 16, MOST_BOUND_TERMS = 16 };
// How probable it must be that a law grows faster than expected.
static const double ALMOST_SURE = 0.95, EVEN_ODDS = 0.5;
// So that n^0.33 means the cube root.
static const double EXPONENT_SLACK = 0.01;

const char *const verdict_names[] = {[HOLDS] = "holds", [UNCLEAR] = "unclear", [VIOLATED] = "violated"};

struct growth {
    double powers[MOST_PARAMETERS], logarithms[MOST_PARAMETERS];
};

// The law between the parentheses of O().
struct bound {
    const Dataset *dataset;
    char *rest; // that is still to be parsed
    int count;
    struct growth terms[MOST_BOUND_TERMS];
    bool is_named[MOST_PARAMETERS];
};

static bool accept(struct bound *bound, const char *word) {
    bound->rest += strspn(bound->rest, " \t");
    const bool found = g_ascii_strncasecmp(bound->rest, word, strlen(word)) == 0;
    bound->rest += found ? strlen(word) : 0;
    return found;
}

static void expect(const struct bound *bound, bool is_there, const char *wanted) {
    require(is_there, "expected %s %s", wanted,
            *bound->rest ? format("at \"%.30s\"", bound->rest) : "at the end of the law");
}

static double parse_decimal(struct bound *bound) {
    char *end;
    const double number = g_ascii_strtod(bound->rest, &end);
    expect(bound, end != bound->rest && isfinite(number), "a number");
    bound->rest = end;
    return number;
}

// ^2, ^1.5 or ^(3/2); 1 if there is none.
static double parse_exponent(struct bound *bound) {
    const double raised = accept(bound, "\u00b2") ? 2 : accept(bound, "\u00b3") ? 3 : 1;
    if (!accept(bound, "^") && !accept(bound, "**"))
        return raised;
    if (!accept(bound, "("))
        return parse_decimal(bound);
    const double numerator = parse_decimal(bound),
                 denominator = accept(bound, "/") ? parse_decimal(bound) : 1;
    expect(bound, accept(bound, ")"), "a closing parenthesis");
    require(denominator != 0, "an exponent divides by zero");
    return numerator / denominator;
}

// The parameter that is named here, or -1. Of `n` and `nx`, the longer wins.
static int accept_parameter(struct bound *bound) {
    const char *const *names = bound->dataset->names;
    int found = -1;
    accept(bound, "");
    for (int i = 0; names[i]; i++)
        if (*names[i] && g_str_has_prefix(bound->rest, names[i]) &&
            !g_ascii_isalnum(bound->rest[strlen(names[i])]) &&
            (found < 0 || strlen(names[i]) > strlen(names[found])))
            found = i;
    bound->rest += found < 0 ? 0 : strlen(names[found]);
    return found;
}

// n^2, log p, log^2(p), log2(p)^2, sqrt(n) or a number. `exponent` is -1 after a division.
static void parse_factor(struct bound *bound, struct growth *term, double exponent) {
    int parameter = accept_parameter(bound);
    double *exponents = term->powers;
    if (parameter < 0 && g_ascii_isdigit(*bound->rest)) {
        parse_decimal(bound);
        return;
    }
    if (parameter < 0) {
        if (accept(bound, "log2") || accept(bound, "log"))
            exponents = term->logarithms;
        else if (accept(bound, "sqrt"))
            exponent /= 2;
        exponent *= parse_exponent(bound);
        const bool is_open = accept(bound, "(");
        parameter = accept_parameter(bound);
        expect(bound, parameter >= 0,
               format("one of the parameters that vary (%s)", format_names(bound->dataset)));
        expect(bound, !is_open || accept(bound, ")"), "a closing parenthesis");
    }
    exponents[parameter] += exponent * parse_exponent(bound);
    bound->is_named[parameter] = true;
}

static void parse_bound(struct bound *bound) {
    do {
        require(bound->count < MOST_BOUND_TERMS, "the law has more than %d terms", MOST_BOUND_TERMS);
        struct growth *term = &bound->terms[bound->count++];
        parse_factor(bound, term, 1);
        while (accept(bound, "") && *bound->rest && *bound->rest != '+')
            parse_factor(bound, term, !accept(bound, "*") && accept(bound, "/") ? -1 : 1);
    } while (accept(bound, "+"));
    // O(1) speaks of all parameters.
    if (!memchr(bound->is_named, true, sizeof bound->is_named))
        memset(bound->is_named, true, sizeof bound->is_named);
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
    for (uint32_t i = 0; i < model->candidate_count; i++) {
        const Law *law = &model->candidates[i].law;
        if (ANY(j, law->count, law->coefficients[j] > 0 && !is_within(law->terms[j], bound)))
            probability += model->candidates[i].probability;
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

static void check(Forecast *forecast, const char *pattern, const char *metric, char *law) {
    const char *text = format("%s: %s%sO(%s)", pattern, metric, *metric ? " " : "", law);
    metric = *metric ? metric : model_at(forecast, 0)->series->metric;
    struct bound bound = {forecast->dataset, .rest = law};
    parse_bound(&bound);
    const struct model *worst = NULL;
    double most = -1;
    TARE_FOR_EACH (const struct model, model, forecast->models) {
        if (most >= ALMOST_SURE || g_ascii_strcasecmp(model->series->metric, metric) != 0 ||
            !is_covered(pattern, model->series))
            continue;
        const double probability = probability_of_excess(model, &bound);
        if (!worst || (probability >= EVEN_ODDS && probability > most)) {
            worst = model;
            most = probability;
        }
    }
    require(worst, "no call path that matches \"%.200s\" has the metric %.80s", pattern, metric);
    const enum verdict verdict = most >= ALMOST_SURE ? VIOLATED : most >= EVEN_ODDS ? UNCLEAR : HOLDS;
    APPEND(forecast->expectations, struct expectation, text, reading.line, verdict, worst);
}

void check_expectations(Forecast *forecast, const char *path) {
    GRegex *form = g_regex_new("^(.+?):(?:\\s++(\\S++)\\s++|\\s*+)O\\s*+\\(([^#]*)\\)\\s*+(?:#.*)?$",
                               G_REGEX_CASELESS, 0, NULL);
    for (char *rest = read_text_file(path), *line; (line = next_line(&rest));) {
        if (*line == '#')
            continue;
        g_autoptr(GMatchInfo) match = NULL;
        require(strlen(line) <= LONGEST_LINE, "the line is longer than 64 KiB");
        require(g_regex_match(form, line, 0, &match),
                "expected `REGION: [METRIC] O(LAW)`, such as `solve: O(n log n)`");
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        check(forecast, g_strchomp(parts[1]), parts[2], parts[3]);
    }
    reading.path = NULL;
    require(forecast->expectations->len, "%s has no expectations", path);
}
