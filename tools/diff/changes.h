// What changed between the sides of a comparison, and why. The text, the JSON and the page are views of it.
#pragma once

#include "diff/align.h"
#include "diff/noise.h"

// The first two are about times, and the others about counts.
enum section { OF_REGIONS, OF_PATHS, OF_CALLS, OF_LOOPS, OF_MESSAGES, OF_COUNTERS, SECTIONS };
extern const struct section_form {
    const char *key, *count_key, *measure_key; // in the JSON
    const char *title, *headings;              // in the text
} sections[SECTIONS];

enum cause { NEW, GONE, UNCHANGED, BY_CALLS_MADE, BY_EACH_CALL, BY_WAITING };

struct difference {
    const struct item *item;
    struct place place; // a library's call is shown at its caller
    enum measure measure;
    struct change change; // of that measure
    double delta;
    double counts[SIDES]; // of calls, entries or messages
    // For a time. The three parts add up to `delta`.
    enum cause cause;
    double from_calls, from_each_call, from_waiting, iterations_per_call[SIDES];
};

typedef struct {
    const Comparison *comparison;
    Ledger ledger;
    Judge judge;
    enum { NOT_ASKED, MEASURED, UNKNOWN } waiting; // the traces are read only if the answer depends on them
    struct facts facts[SIDES];                     // of the first run of each side
    double total_time[SIDES], *runtimes;
    struct change runtime;
    GArray *sections[SECTIONS];
    GArray *notes, *failures;          // sentences; `failures` is NULL without a gate
    const struct alignment *alignment; // or NULL
} Changes;

Changes *find_changes(const Comparison *comparison);
// Fills in `failures`, which stays empty if B is no regression. The limits are percentages; a negative one is
// not checked.
void apply_gate(Changes *changes, double total_limit, double region_limit);

const char *cause_name(const struct difference *row);
// The names on a call path, from the outermost.
GArray *names_on_path(const struct item *path);

static inline bool is_other_setting(const Changes *changes, enum fact fact) {
    return !changes->comparison->across_ranks &&
           changes->facts[A].texts[fact] != changes->facts[B].texts[fact];
}

json_t *describe_changes(const Changes *changes);
void print_changes(const Changes *changes, size_t most_rows);
