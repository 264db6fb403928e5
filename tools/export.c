// tare export
#include "export/export.h"

enum trait { BINARY = 1, FOLDER = 2, SEVERAL_RUNS = 4, TABLES = 8, EVENTS = 16 };

static const struct {
    const char *name;
    exporter *write;
    unsigned traits;
} formats[] = {
    {"perfetto", export_perfetto, EVENTS},  {"pprof", export_pprof, BINARY},
    {"folded", export_folded, 0},           {"csv", export_csv, TABLES},
    {"otf2", export_otf2, FOLDER | EVENTS}, {"extrap", export_extrap, SEVERAL_RUNS},
};

static char *format_name = "", *output, *table;
static struct selection_options selected;
static gboolean with_samples;

static enum status export_runs(char **runs) {
    const char *names[G_N_ELEMENTS(formats) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        names[i] = formats[i].name;
    const int choice = choose("--format", format_name, names);
    const unsigned traits = formats[choice].traits;
    require(traits & SEVERAL_RUNS || !runs[0] || !runs[1], "--format %s takes one run", format_name);
    require(traits & TABLES || !table, "--format %s has no use for --table", format_name);
    require(traits & FOLDER || !with_samples, "--format %s has the samples in any case", format_name);
    require(!(traits & EVENTS) || !(selected.under || selected.skips_startup || selected.folds_libraries),
            "--format %s takes --ranks and --time, but not --under, --no-startup or --fold-libraries",
            format_name);
    if ((!output || g_str_equal(output, "-")) &&
        (traits & FOLDER || (traits & BINARY && isatty(STDOUT_FILENO))))
        fail("--format %s needs --output %s", format_name, traits & FOLDER ? "FOLDER" : "FILE");
    struct export request = {runs, parse_selection(&selected), output, table, stdout, with_samples};
    if (!(traits & FOLDER))
        request.file = open_output(output);
    formats[choice].write(&request);
    close_output(request.file, output);
    return SUCCEEDED;
}

COMMAND(export, export_runs, "[RUN...]", "Write a run in another tool's format",
        "  tare export --format perfetto --time 2:3 -o app.json      for ui.perfetto.dev\n"
        "  tare export --format pprof -o app.pb.gz\n"
        "  tare export --format folded | flamegraph.pl > app.svg\n"
        "  tare export --format csv --table loops\n"
        "  tare export --format extrap tare-app-* > app.json\n"
        "  tare export --format otf2 --ranks 0-7 --time 2:3 -o part  a smaller archive\n",
        TEXT("format", format_name, "FORMAT", "One of those in the examples"),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write here, not to the standard output", "PATH"},
        TEXT("table", table, "NAME",
             "For csv: regions (default), loops, callpaths, threads, traffic, waits, ..."),
        FLAG("samples", with_samples,
             "For otf2: write calling contexts with samples, and no enters and leaves"),
        SELECTION_OPTIONS(selected));
