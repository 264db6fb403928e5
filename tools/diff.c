// tare diff
#include "common/command.h"
#include "diff/changes.h"
#include "page/page.h"

static gboolean as_json, all_rows, per_rank, aligned;
static int top = 10;
static char *page, *ranks, *against, *noise, *total_threshold, *region_threshold;

// Leaves `value` as it is if the option was not given.
static bool parse_percentage(const char *option, const char *text, double *value, GError **error) {
    if (!text)
        return true;
    char *end;
    *value = g_ascii_strtod(text, &end);
    return (end != text && !end[*end == '%'] && *value >= 0 && *value <= 1e6) ||
           tare_fail(error, "%s takes a percentage such as 5 or 2.5%%, not '%s'", option, text);
}

static enum status diff(char **operands, GError **error) {
    double noise_percent = 5, total_limit = -1, region_limit = -1;
    if (!parse_percentage("--noise", noise, &noise_percent, error) ||
        !parse_percentage("--threshold", total_threshold, &total_limit, error) ||
        !parse_percentage("--region-threshold", region_threshold, &region_limit, error))
        return BAD_INPUT;
    g_auto(Comparison)
        comparison = {.per_rank = per_rank, .all_rows = all_rows, .noise = noise_percent / 100};
    if (!load_comparison(&comparison, operands, ranks, against, error))
        return BAD_INPUT;
    g_auto(Changes) changes;
    find_changes(&changes, &comparison);
    if (aligned && !(changes.alignment = align_traces(&comparison, error)))
        return BAD_INPUT;
    const bool passed =
        (!total_threshold && !region_threshold) || passes_gate(&changes, total_limit, region_limit);
    g_autoptr(json_t) data = page ? describe_changes(&changes) : NULL;
    if (page && !write_page(page, "Comparison", data, (const char *[]){"diff/page.js", NULL}, error))
        return BAD_INPUT;
    if (as_json)
        print_json(describe_changes(&changes), NULL);
    else if (g_strcmp0(page, "-") != 0)
        print_changes(&changes, all_rows || top <= 0 ? SIZE_MAX : (size_t)top);
    return passed ? SUCCEEDED : CHECK_FAILED;
}

static const GOptionEntry options[] = {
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
    TEXT("noise", noise, "PERCENT", "How much times vary where repeats do not tell (default: 5)"),
    {0},
};

const struct command diff_command = {
    "diff",
    "[A [B] | A... vs B...]",
    "Show what changed between runs or ranks, and why",
    "  tare diff                         the two newest runs\n"
    "  tare diff old-* vs new-*          with repeats; or two folders of runs\n"
    "  tare diff --threshold 5 old new   a gate for CI\n"
    "  tare diff --align run             the busiest rank against the others\n",
    options,
    0,
    G_MAXINT,
    diff};
