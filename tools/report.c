// tare report
#include "report/report.h"
#include "common/command.h"
#include "common/workers.h"
#include "page/report.h"
#include "waits/waits.h"

static gboolean as_json, all_rows;
static int top = 15;
static char *sort_key, *page, *ranks, *window;

static enum status run_report(char **operands, GError **error) {
    g_auto(Run) run = {0};
    g_auto(Summary) summary = {0};
    __attribute__((cleanup(clear_selection))) struct selection selection;
    static const char *const orders[] = {
        [BY_EXCLUSIVE] = "exclusive", [BY_INCLUSIVE] = "inclusive", [BY_CALLS] = "calls", NULL};
    const int order = sort_key ? choose("--sort", sort_key, orders, error) : BY_EXCLUSIVE;
    const struct tare_team *team =
        parse_selection(&selection, ranks, window, error) && order >= 0 ? start_workers(error) : NULL;
    if (!team)
        return BAD_INPUT;
    find_finished_run(operands[0], &run, error);
    g_auto(Waits) waits = {0};
    const bool analysed =
        tare_team_agree(team, error) && analyse_waits(&waits, &run, &selection, team, error);
    if (team->rank != 0) {
        g_clear_error(error); // worker 0 tells
        return SUCCEEDED;
    }
    if (!analysed || !load_summary(&summary, &run, &selection, error))
        return BAD_INPUT;
    g_auto(Report) report;
    make_report(&report, &summary, run.anchor);
    add_waits(&report, &waits);
    if (order != BY_EXCLUSIVE)
        sort_regions(report.regions, &summary, (enum region_order)order);
    if (page && !write_report_page(page, &report, &run, error))
        return BAD_INPUT;
    report.most_rows = all_rows || top <= 0 ? SIZE_MAX : (size_t)top;
    if (as_json)
        print_json(describe_report(&report), report.tables);
    else if (!page)
        print_report(&report);
    return SUCCEEDED;
}

static const GOptionEntry options[] = {
    FLAG("json", as_json, "Print all of it as JSON"),
    TEXT("html", page, "FILE", "Write it as a page to share, with charts and source lines"),
    NUMBER("top", top, "N", "Show this many rows of each table (default: 15)"),
    FLAG("all", all_rows, "Show all rows"),
    TEXT("sort", sort_key, "KEY", "Sort regions by exclusive (default) or inclusive time, or by calls"),
    SELECTION_OPTIONS(ranks, window),
    {0},
};

const struct command report_command = {"report",
                                       "[RUN]",
                                       "Show where the time went, and why",
                                       "  tare report                  the newest run in this directory\n"
                                       "  tare report --sort calls --top 40 tare-app-20270102-093000\n"
                                       "  tare report --json scorep-app/traces.otf2\n",
                                       options,
                                       0,
                                       1,
                                       run_report};
