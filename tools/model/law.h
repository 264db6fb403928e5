// A scaling law: a sum of terms, each a coefficient times one factor x^i * log2(x)^j for each parameter.
#pragma once

#include "common/rows.h"

enum { MOST_PARAMETERS = 4, MOST_TERMS = 6 };

// Factors are numbered by how fast they grow. Factor 0 is the number 1, so the falling ones are negative.
enum { FIRST_FACTOR = -9, LINEAR_FACTOR = 19, LAST_FACTOR = 46, FACTORS = LAST_FACTOR - FIRST_FACTOR + 1 };

enum rarity { COMMON, KNOWN, RARE };

struct factor {
    int numerator, denominator, logarithms;
    enum rarity rarity;
};

const struct factor *factor_at(int number);
double factor_value(int number, double x);

typedef union {
    int8_t factors[MOST_PARAMETERS];
    uint32_t key; // 0 for the constant term
} Term;

typedef struct {
    uint32_t count;
    Term terms[MOST_TERMS];
    double coefficients[MOST_TERMS];
} Law;

typedef struct {
    double at[MOST_PARAMETERS];
} Point;

// For sorting. The parameter `ignored` may be TARE_NONE.
int compare_points(const Point *a, const Point *b, uint32_t ignored);
double term_value(Term term, const Point *point);
double law_value(const Law *law, const Point *point);
// Adds to the coefficient if the law has the term already. False if there is no room.
bool add_term(Law *law, Term term, double coefficient);
// The fastest-growing factor of this parameter among the terms that are positive.
int leading_factor(const Law *law, uint32_t parameter);

// "2 + 0.884 * log2(p) * s". These two are interned.
const char *format_law(const Law *law, const char *const *names);
// "O(log2(p) * s)"
const char *format_growth(const Law *law, const char *const *names);
