// tare report
#include "page/page.h"

static gboolean as_json, all_rows;
static int top = 15;
static char *sort_key = "exclusive", *page, *function;
static struct selection_options selected;

static enum status run_report(char **operands) {
    static const char *const orders[] = {
        [BY_EXCLUSIVE] = "exclusive", [BY_INCLUSIVE] = "inclusive", [BY_CALLS] = "calls", NULL};
    const enum region_order order = (enum region_order)choose("--sort", sort_key, orders);
    const struct selection *selection = parse_selection(&selected);
    if (function) {
        require(!as_json && !page,
                "--source goes without --json and --html; they have the lines of all functions");
        print_source(load_summary(operands[0], selection), function);
        return SUCCEEDED;
    }
    const struct tare_team *team = start_workers();
    Run run = {0};
    Waits waits = {0};
    look_for_finished_run(operands[0], &run, &failure);
    Summary *summary = new_summary(run, selection);
    const bool analysed = tare_team_agree(team, &failure) && analyse_waits(&waits, summary, team, &failure);
    if (team->rank != 0) // worker 0 tells
        return SUCCEEDED;
    MUST(analysed && read_summary(summary, false, &failure));
    Report *report = make_report(summary);
    add_waits(report, waits);
    if (order != BY_EXCLUSIVE)
        sort_regions(report->regions, summary, order);
    if (page)
        write_report_page(page, report);
    report->most_rows = all_rows || top <= 0 ? SIZE_MAX : (size_t)top;
    if (as_json)
        print_json(describe_report(report), report->tables);
    else if (!page)
        print_report(report);
    return SUCCEEDED;
}

COMMAND(report, run_report, "[RUN]", "Show where the time went, and why",
        "  tare report                  the newest run in this directory\n"
        "  tare report --sort calls --top 40 tare-app-20270102-093000\n"
        "  tare report --under solve --no-startup\n"
        "  tare report --source relax\n"
        "  tare report --json scorep-app/traces.otf2\n",
        FLAG("json", as_json, "Print all of it as JSON"),
        TEXT("html", page, "FILE", "Write it as a page to share, with charts and source lines"),
        NUMBER("top", top, "N", "Show this many rows of each table (default: 15)"),
        FLAG("all", all_rows, "Show all rows"),
        TEXT("sort", sort_key, "KEY", "Sort regions by exclusive (default) or inclusive time, or by calls"),
        TEXT("source", function, "FUNCTION", "Print its source, with the time and the counts of each line"),
        SELECTION_OPTIONS(selected));
