// What the parsers of the two formats share. A function that returns false has reported one error.
#pragma once

#include "filter/rules.h"

#define FILTER_BLANKS " \t\f\v"

struct filter_parser {
    struct tare_filter *filter;
    const char *path;
    tare_filter_listener *listener;
    void *context;
    char *rest;    // the unread lines, each ended by a NUL
    char *end;     // just past the last of them
    unsigned line; // 0 while no line is to blame
};

// The next line without surrounding blanks, or NULL. It lasts as long as the filter and may be cut in place.
char *tare_filter_next_line(struct filter_parser *parser);

__attribute__((format(printf, 3, 4))) void tare_filter_report(const struct filter_parser *parser,
                                                              bool is_error, const char *format, ...);
#define FILTER_FAIL(parser, ...) (tare_filter_report(parser, true, __VA_ARGS__), false)
#define FILTER_WARN(parser, ...) (tare_filter_report(parser, false, __VA_ARGS__), true)

// Takes over `rule.loop_file`, and fills in the line.
bool tare_filter_add_rule(struct filter_parser *parser, struct filter_rule rule);
// Adds to the latest rule. Takes over `pattern`, where NULL stands for a failed allocation.
bool tare_filter_add_pattern(struct filter_parser *parser, enum filter_view view, char *pattern);

// Whether the first word of `text` is `keyword` in any letter case.
bool tare_filter_starts_with(const char *text, const char *keyword);
// Whether the first word of `text` opens or closes a block of that format, in any letter case.
bool tare_filter_is_scorep_keyword(const char *text);
bool tare_filter_is_tau_keyword(const char *text);

bool tare_filter_parse_scorep(struct filter_parser *parser);
bool tare_filter_parse_tau(struct filter_parser *parser);
