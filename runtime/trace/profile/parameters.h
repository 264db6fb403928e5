// The parameters of a run, and numbers as people type them.
#pragma once

#include "trace/definitions.h"

// Its texts are interned.
struct tare_parameter {
    const char *name;
    const char *text; // NULL if it is a number
    double number;
};

// NULL if the array has none of this name.
struct tare_parameter *tare_find_parameter(const GArray *parameters, const char *name);
// Adds it, or replaces the one of its name.
void tare_set_parameter(GArray *parameters, struct tare_parameter parameter);
json_t *tare_parameters_to_json(const GArray *parameters);
void tare_parameters_from_json(GArray *parameters, json_t *object);

// Adds those of a list such as "n=1,000, solver=cg steps=10". A value that is not clearly a number stays
// text. Returns what is no part of any parameter, interned.
const char *tare_parse_parameters(const char *text, GArray *parameters);

// The whole text must be one finite number, and have no other reading: 1e6, 1d6, 1_000_000 and 1,000,000 are,
// and 1,5 and 100,200 are not.
bool tare_parse_number(const char *text, double *number);
// The same, as C writes numbers.
bool tare_parse_plain_number(const char *text, double *number);
