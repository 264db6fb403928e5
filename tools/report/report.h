// The report (docs/report.md): what the analyses make of a summary. The text, the JSON, the CSV and the page
// are views of it.
#pragma once

#include "waits/waits.h"

// The calls of a programming model from one function of the user's.
struct call_site {
    const struct tare_region *call, *caller;
    uint64_t calls;
    double seconds;
};

typedef struct {
    const Summary *summary;
    GArray *regions, *paths, *loops; // their numbers, in the order of showing
    uint32_t *path_rows;             // the place of each path in that order
    GArray *lines, *library_calls, *modules;
    GArray *call_sites, *findings, *notes, *streams, *files, *file_paths, *leaks;
    struct heap_report *heap; // these two are NULL if the run has no such thing
    struct gpu_report *gpu;
    Waits waits;

    GArray *tables;   // the listings that have a key of their own in the JSON
    GPtrArray *owned; // all the arrays of rows
    size_t most_rows; // of each table in the text
} Report;

enum region_order { BY_EXCLUSIVE, BY_INCLUSIVE, BY_CALLS, REGION_ORDERS };

Report *make_report(const Summary *summary);
void free_report(Report *report);
// Equal ones keep their order.
void sort_regions(GArray *regions, const Summary *summary, enum region_order order);
// At most `most` of `paths`, in their order. A path takes no longer than its parent, so they form a tree.
GArray *longest_paths(const Report *report, size_t most);

// document.c: the members of the JSON other than `tables`, and the rows of the basic tables.
json_t *describe_report(const Report *report);
row_describer describe_region, describe_path, describe_loop, describe_thread, describe_call_site,
    describe_route, describe_value, describe_finding;
// Null for a function that was only sampled.
json_t *describe_calls(const struct tare_region *region, uint64_t calls);
json_t *describe_kinds(const double seconds[TARE_REGION_KIND_COUNT]);
// Of two counters, such as instructions per cycle.
struct ratio {
    const char *name;
    uint32_t numerator, denominator;
};
enum { MOST_RATIOS = 6 };
uint32_t find_ratios(const Summary *summary, struct ratio ratios[MOST_RATIOS]);
// Not finite if nothing was counted.
static inline double ratio_in(const struct tare_totals *totals, const struct ratio *ratio) {
    return totals->counters[ratio->numerator].exclusive / totals->counters[ratio->denominator].exclusive;
}
// The numbers of calls that were not all timed come from samples.
static inline bool is_estimate(const struct tare_totals *totals) {
    return totals->timed_calls < totals->calls || !totals->calls;
}

// How far the runtime may be from that of the plain build, in seconds.
double total_uncertainty(const Summary *summary);
// Two standard deviations of a share of the total time, at worst; 0 without samples.
double share_error(const Summary *summary);

// listing.c
void print_source(const Summary *summary, const char *function);

// text.c
// With a ~, or empty for 0.
const char *format_estimate(double seconds);
void print_report(const Report *report);
// Where the threads were when the job died.
void print_last_places(const Summary *summary);

// Each part adds its rows and findings, and prints its tables.
typedef void part_adder(Report *report), part_printer(const Report *report);
part_adder add_lines, add_notes, add_streams, add_files, add_heap, add_gpu;
part_printer print_lines, print_libraries, print_streams, print_files, print_heap, print_gpu, print_waits;
json_t *describe_heap(const Report *report), *describe_gpu(const Report *report),
    *describe_efficiency(const Report *report);
// This part takes a pass over the trace, so the caller decides on it.
void add_waits(Report *report, Waits waits);
// For a table of waits or causes, one with a row for all who share a place. Others stay as they are.
struct listing group_waits(const Report *report, struct listing table);

// For those parts. The report owns the rows; with a key they are a table of its JSON.
GArray *add_table(Report *report, const char *key, size_t row_size, row_describer *describe);
void add_finding(Report *report, struct place place, double seconds, const char *text);
// The names on the path of an allocation or a file access. Sets `place` to the innermost of the user's
// regions.
const char *name_callers(const Summary *summary, const GArray *path, struct place *place);
