#include "model/law.h"
#include "common/text.h"

// Extra-P's 42 pairs of exponents, with the falling ones of strong scaling and a few steeper ones.
// clang-format off
static const struct factor factors[] = {
    {-2, 1, 0, RARE},  {-3, 2, 0, RARE},  {-1, 1, 0, COMMON}, {-1, 1, 1, RARE}, {-3, 4, 0, RARE},
    {-2, 3, 0, KNOWN}, {-1, 2, 0, KNOWN}, {-1, 3, 0, RARE},   {-1, 4, 0, RARE},
    {0, 1, 0, RARE},   {0, 1, 1, COMMON}, {0, 1, 2, KNOWN},
    {1, 4, 0, RARE},   {1, 4, 1, RARE},   {1, 4, 2, RARE},
    {1, 3, 0, KNOWN},  {1, 3, 1, RARE},   {1, 3, 2, RARE},
    {1, 2, 0, COMMON}, {1, 2, 1, RARE},   {1, 2, 2, RARE},
    {2, 3, 0, KNOWN},  {2, 3, 1, RARE},   {2, 3, 2, RARE},
    {3, 4, 0, RARE},   {3, 4, 1, RARE},   {3, 4, 2, RARE},    {4, 5, 0, RARE},
    {1, 1, 0, COMMON}, {1, 1, 1, COMMON}, {1, 1, 2, RARE},
    {5, 4, 0, RARE},   {5, 4, 1, RARE},   {4, 3, 0, RARE},    {4, 3, 1, RARE},
    {3, 2, 0, KNOWN},  {3, 2, 1, RARE},   {3, 2, 2, RARE},    {5, 3, 0, RARE},  {7, 4, 0, RARE},
    {2, 1, 0, COMMON}, {2, 1, 1, KNOWN},  {2, 1, 2, RARE},    {9, 4, 0, RARE},  {7, 3, 0, RARE},
    {5, 2, 0, RARE},   {5, 2, 1, RARE},   {5, 2, 2, RARE},    {8, 3, 0, RARE},  {11, 4, 0, RARE},
    {3, 1, 0, COMMON}, {3, 1, 1, RARE},   {7, 2, 0, RARE},    {4, 1, 0, RARE},  {5, 1, 0, RARE},
    {6, 1, 0, RARE}};
// clang-format on
G_STATIC_ASSERT(G_N_ELEMENTS(factors) == FACTORS);

const struct factor *factor_at(int number) {
    return &factors[number - FIRST_FACTOR];
}

double factor_value(int number, double x) {
    const struct factor *factor = factor_at(number);
    double value = factor->numerator ? pow(x, (double)factor->numerator / factor->denominator) : 1;
    for (int i = 0; i < factor->logarithms; i++)
        value *= log2(x);
    return value;
}

int compare_points(const Point *a, const Point *b, uint32_t ignored) {
    for (uint32_t i = 0; i < MOST_PARAMETERS; i++)
        if (i != ignored && a->at[i] != b->at[i])
            return TARE_COMPARE(a->at[i], b->at[i]);
    return 0;
}

double term_value(Term term, const Point *point) {
    double value = 1;
    for (int i = 0; i < MOST_PARAMETERS; i++)
        if (term.factors[i])
            value *= factor_value(term.factors[i], point->at[i]);
    return value;
}

double law_value(const Law *law, const Point *point) {
    return SUM(i, law->count, law->coefficients[i] * term_value(law->terms[i], point));
}

// The terms stay in one order, the constant first, so that equal laws are equal in memory.
bool add_term(Law *law, Term term, double coefficient) {
    uint32_t place = 0;
    while (place < law->count && law->terms[place].key < term.key)
        place++;
    if (place < law->count && law->terms[place].key == term.key) {
        law->coefficients[place] += coefficient;
        return true;
    }
    if (law->count == MOST_TERMS)
        return false;
    for (uint32_t i = law->count++; i > place; i--) {
        law->terms[i] = law->terms[i - 1];
        law->coefficients[i] = law->coefficients[i - 1];
    }
    law->terms[place] = term;
    law->coefficients[place] = coefficient;
    return true;
}

int leading_factor(const Law *law, uint32_t parameter) {
    int leading = FIRST_FACTOR - 1;
    for (uint32_t i = 0; i < law->count; i++)
        if (law->coefficients[i] > 0)
            leading = MAX(leading, law->terms[i].factors[parameter]);
    return leading < FIRST_FACTOR ? 0 : leading;
}

// "" for the constant term.
static const char *format_term(Term term, const char *const *names) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < MOST_PARAMETERS; i++) {
        const struct factor *factor = factor_at(term.factors[i]);
        if (factor->numerator)
            g_string_append_printf(text, "%s%s", text->len ? " * " : "", names[i]);
        if (factor->denominator > 1)
            g_string_append_printf(text, "^(%d/%d)", factor->numerator, factor->denominator);
        else if (factor->numerator && factor->numerator != 1)
            g_string_append_printf(text, factor->numerator < 0 ? "^(%d)" : "^%d", factor->numerator);
        if (factor->logarithms)
            g_string_append_printf(text, "%slog2(%s)%s", text->len ? " * " : "", names[i],
                                   factor->logarithms > 1 ? "^2" : "");
    }
    return tare_intern(text->str);
}

const char *format_law(const Law *law, const char *const *names) {
    g_autoptr(GString) text = g_string_new(law->count ? "" : "0");
    for (uint32_t i = 0; i < law->count; i++) {
        const char *number = format("%.6g", fabs(law->coefficients[i])),
                   *term = format_term(law->terms[i], names);
        g_string_append(text, law->coefficients[i] < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
        g_string_append(text, !*term                     ? number
                              : g_str_equal(number, "1") ? term
                                                         : format("%s * %s", number, term));
    }
    return tare_intern(text->str);
}

static bool outgrows(Term term, Term other) {
    return !ANY(i, MOST_PARAMETERS, term.factors[i] < other.factors[i]);
}

const char *format_growth(const Law *law, const char *const *names) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < law->count; i++)
        if (law->coefficients[i] > 0 &&
            !ANY(j, law->count, j != i && law->coefficients[j] > 0 && outgrows(law->terms[j], law->terms[i])))
            g_string_append_printf(text, "%s%s", text->len ? " + " : "",
                                   law->terms[i].key ? format_term(law->terms[i], names) : "1");
    return format("O(%s)", text->len ? text->str : "1");
}
