// What both filter formats compile into. A rule is one entry of the file. It has one or more fnmatch
// patterns, each tried on one view of a subject. The filter owns all of this memory.
#pragma once

#include "filter/filter.h"

#include <locale.h>

enum filter_view {
    VIEW_PATH,
    VIEW_BASENAME,
    VIEW_NAME,           // as shown, and at compile time also bare
    VIEW_LINKER,         // the shown name stands in where there is none
    VIEW_BARE,           // without return type and parameters
    VIEW_SIGNATURE,      // without return type and blanks
    VIEW_IDENTIFIER,     // only of a name that has no parameter list, as in C
    VIEW_FORTRAN_SYMBOL, // as each Fortran compiler spells it
    VIEW_COUNT
};

enum filter_list { LIST_FILES, LIST_NAMES, LIST_LOOPS };

struct filter_rule {
    const char *text; // as written; points into the filter's text
    unsigned line;
    enum filter_list list;
    bool includes;
    bool matched;
    unsigned loop_levels;
    char *loop_file; // a pattern, or NULL for every file
};

struct filter_pattern {
    char *key; // without escapes unless `wild`
    size_t rule;
    enum filter_view view;
    bool wild;
};

enum { FILTER_SCRATCH_SIZE = 64 * 1024 };

struct tare_filter {
    char *text;
    bool tau;
    bool needs_include[LIST_LOOPS]; // a TAU include list drops what it does not name
    struct filter_rule *rules;      // in file order
    size_t rule_count, rule_capacity;
    struct filter_pattern *patterns; // by view; within a view the literal keys in order, then the wild ones
    size_t pattern_count, pattern_capacity;
    struct {
        size_t literal, wild, end;
    } views[VIEW_COUNT];
    locale_t c_locale;
    char scratch[FILTER_SCRATCH_SIZE]; // holds one derived name at a time, so that matching need not allocate
};

// Whether a pattern matches more than one string, judging by its first `length` characters.
bool tare_filter_is_wild(const char *pattern, size_t length);

// Orders the patterns for look-up, after the last one was added.
void tare_filter_index(struct tare_filter *filter);
