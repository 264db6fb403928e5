#include "model/law.h"
#include "trace/definitions.h"

#include <math.h>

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

double term_value(Term term, const Point *point) {
    double value = 1;
    for (int i = 0; i < MOST_PARAMETERS; i++)
        if (term.factors[i])
            value *= factor_value(term.factors[i], point->at[i]);
    return value;
}

double law_value(const Law *law, const Point *point) {
    double sum = 0;
    for (int i = 0; i < law->count; i++)
        sum += law->coefficients[i] * term_value(law->terms[i], point);
    return sum;
}

// The terms stay in one order, the constant first, so that equal laws are equal in memory.
bool add_term(Law *law, Term term, double coefficient) {
    int place = 0;
    while (place < law->count && law->terms[place].key < term.key)
        place++;
    if (place < law->count && law->terms[place].key == term.key) {
        law->coefficients[place] += coefficient;
        return true;
    }
    if (law->count == MOST_TERMS)
        return false;
    for (int i = law->count++; i > place; i--) {
        law->terms[i] = law->terms[i - 1];
        law->coefficients[i] = law->coefficients[i - 1];
    }
    law->terms[place] = term;
    law->coefficients[place] = coefficient;
    return true;
}

int leading_factor(const Law *law, int parameter) {
    int leading = FIRST_FACTOR - 1;
    for (int i = 0; i < law->count; i++)
        if (law->coefficients[i] > 0)
            leading = MAX(leading, law->terms[i].factors[parameter]);
    return leading < FIRST_FACTOR ? 0 : leading;
}

static void append_term(GString *text, Term term, const char *const *names) {
    const char *times = "";
    for (int i = 0; i < MOST_PARAMETERS; i++) {
        const struct factor *factor = factor_at(term.factors[i]);
        if (factor->numerator) {
            g_string_append(g_string_append(text, times), names[i]);
            if (factor->denominator > 1)
                g_string_append_printf(text, "^(%d/%d)", factor->numerator, factor->denominator);
            else if (factor->numerator != 1)
                g_string_append_printf(text, factor->numerator < 0 ? "^(%d)" : "^%d", factor->numerator);
            times = " * ";
        }
        if (factor->logarithms) {
            g_string_append_printf(text, "%slog2(%s)%s", times, names[i], factor->logarithms > 1 ? "^2" : "");
            times = " * ";
        }
    }
}

const char *format_law(const Law *law, const char *const *names) {
    g_autoptr(GString) text = g_string_new(law->count ? "" : "0");
    for (int i = 0; i < law->count; i++) {
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_ascii_formatd(number, sizeof number, "%.6g", fabs(law->coefficients[i]));
        g_string_append(text, law->coefficients[i] < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
        if (!law->terms[i].key || !g_str_equal(number, "1"))
            g_string_append(g_string_append(text, number), law->terms[i].key ? " * " : "");
        append_term(text, law->terms[i], names);
    }
    return tare_intern(text->str);
}

static bool is_outgrown(const Law *law, int index) {
    for (int other = 0; other < law->count; other++) {
        bool outgrows = other != index && law->coefficients[other] > 0;
        for (int i = 0; i < MOST_PARAMETERS; i++)
            outgrows &= law->terms[other].factors[i] >= law->terms[index].factors[i];
        if (outgrows)
            return true;
    }
    return false;
}

const char *format_growth(const Law *law, const char *const *names) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < law->count; i++) {
        if (law->coefficients[i] <= 0 || is_outgrown(law, i))
            continue;
        g_string_append(g_string_append(text, text->len ? " + " : ""), law->terms[i].key ? "" : "1");
        append_term(text, law->terms[i], names);
    }
    g_string_append(text, text->len ? ")" : "1)");
    return tare_intern(g_string_prepend(text, "O(")->str);
}
