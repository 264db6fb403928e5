// The forms in which a function's name may be written in a filter. Nothing here allocates.
#pragma once

#include "filter/rules.h"

// Offsets of the qualified name within a signature. A return type precedes `begin`; at `end` is either the
// parameter list or the end of the string.
struct filter_span {
    size_t begin, end;
};
struct filter_span tare_filter_find_name(const char *signature);

// Rewrites a pattern in place from the spelling of source code to that of VIEW_SIGNATURE. Passes NULL
// through.
char *tare_filter_respell_signature(char *pattern);

// Visits every form of the subject. Each text lasts only for its visit.
typedef void filter_form_visitor(void *context, enum filter_view view, const char *text);
void tare_filter_each_form(struct tare_filter *filter, const struct tare_filter_subject *subject,
                           filter_form_visitor *visit, void *context);
