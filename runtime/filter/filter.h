// Score-P and TAU filter files: one parser and one matcher for the compiler, the runtime and `tare filter`.
// Uses the C library alone, because it runs inside the user's program.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tare_filter;

// The strings belong to the caller.
struct tare_filter_subject {
    const char *name;        // as shown: `solve`, `double ns::sum<double>(double*, int)`, `grid::flux`
    const char *linker_name; // NULL for a region that the user named
    const char *file;        // NULL if unknown
    bool fortran;
    bool compile_time; // patterns then also see the name without return type and parameters, as in Score-P
};

// The strings belong to the filter.
struct tare_filter_verdict {
    bool kept;
    const char *reason;  // a phrase such as "excluded by" or "no pattern matches"
    const char *pattern; // the pattern that decided, or NULL
    unsigned line;       // its line
};

// Receives one whole sentence, "FILE:LINE: cause", without a line end.
typedef void tare_filter_listener(void *context, bool is_error, const char *message);

// Both return NULL after exactly one error. `path` only labels the messages of `parse`.
struct tare_filter *tare_filter_load(const char *path, tare_filter_listener *listener, void *context);
struct tare_filter *tare_filter_parse(const char *path, const char *text, size_t size,
                                      tare_filter_listener *listener, void *context);
void tare_filter_free(struct tare_filter *filter);

// Notes which patterns matched, so calls on one filter must not overlap. Allocates nothing.
struct tare_filter_verdict tare_filter_decide(struct tare_filter *filter,
                                              const struct tare_filter_subject *subject);

// How many levels of the subject's loops are to be timed as regions (TAU's `loops` command); 0 for none.
unsigned tare_filter_loop_levels(struct tare_filter *filter, const struct tare_filter_subject *subject);

// Visits, in file order, each pattern that has matched no subject so far.
void tare_filter_each_unmatched(const struct tare_filter *filter,
                                void (*visit)(void *context, const char *pattern, unsigned line),
                                void *context);

#ifdef __cplusplus
}
#endif
