// tare diff
#include "diff/changes.h"
#include "page/page.h"

static gboolean as_json, all_rows, per_rank, aligned;
static int top = 10;
static char *page, *ranks, *against, *noise = "5", *total_threshold, *region_threshold;

// -1 if the option was not given.
static double parse_percentage(const char *option, const char *text) {
    char *end = NULL;
    const double value = text ? g_ascii_strtod(text, &end) : -1;
    require(!text || (end != text && !end[*end == '%'] && value >= 0 && value <= 1e6),
            "%s takes a percentage such as 5 or 2.5%%, not '%s'", option, text);
    return value;
}

static enum status diff(char **operands) {
    const double total_limit = parse_percentage("--threshold", total_threshold),
                 region_limit = parse_percentage("--region-threshold", region_threshold);
    Comparison comparison = {.per_rank = per_rank, all_rows, parse_percentage("--noise", noise) / 100};
    load_comparison(&comparison, operands, ranks, against);
    Changes *changes = find_changes(&comparison);
    changes->alignment = aligned ? align_traces(&comparison) : NULL;
    if (total_threshold || region_threshold)
        apply_gate(changes, total_limit, region_limit);
    if (page)
        write_page(page, "Comparison", describe_changes(changes), "diff/page.js");
    if (as_json)
        print_json(describe_changes(changes), NULL);
    else if (g_strcmp0(page, "-") != 0)
        print_changes(changes, all_rows || top <= 0 ? SIZE_MAX : (size_t)top);
    return changes->failures && changes->failures->len ? CHECK_FAILED : SUCCEEDED;
}

COMMAND(diff, diff, "[A [B] | A... vs B...]", "Show what changed between runs or ranks, and why",
        "  tare diff                         the two newest runs\n"
        "  tare diff old-* vs new-*          with repeats; or two folders of runs\n"
        "  tare diff --threshold 5 old new   a gate for CI\n"
        "  tare diff --align run             the busiest rank against the others\n",
        FLAG("json", as_json, "Print all of it as JSON"),
        TEXT("html", page, "FILE", "Also write a page with plots"),
        NUMBER("top", top, "N", "Show this many rows of each table (default: 10)"),
        FLAG("all", all_rows, "Show all rows, also those that may be noise (?)"),
        TEXT("ranks", ranks, "LIST", "Only these ranks, such as 0,4-7"),
        TEXT("against", against, "LIST", "Other ranks for B"),
        FLAG("per-rank", per_rank, "Compare means for one rank, not sums"),
        FLAG("align", aligned, "Show where the traces' calls and messages part"),
        TEXT("threshold", total_threshold, "PERCENT", "Exit with 1 if the program got slower by more"),
        TEXT("region-threshold", region_threshold, "PERCENT", "Exit with 1 if any region got slower by more"),
        TEXT("noise", noise, "PERCENT", "How much times vary where repeats do not tell (default: 5)"));
