// tare filter
#include "filter/filter.h"
#include "common/summary.h"

// A region is worth dropping if it is called this often and takes less than this each time.
enum { FREQUENT_CALLS = 10000 };
static double short_microseconds = 1;
static char *explained;

static void print_pattern(const char *name) {
    g_autofree char *keyword = g_ascii_strup(name, -1);
    if (g_str_has_prefix(keyword, "SCOREP_") ||
        g_strv_contains((const char *[]){"INCLUDE", "EXCLUDE", "MANGLED", "DEMANGLED", NULL}, keyword))
        putchar('\\');
    for (; *name; name++)
        printf(g_ascii_iscntrl(*name) || *name == '\\' ? "?"
               : strchr(" #*?[]!", *name)              ? "\\%c"
                                                       : "%c",
               *name);
}

static bool is_short_and_frequent(const struct tare_totals *totals) {
    return totals->calls >= FREQUENT_CALLS &&
           totals->time.inclusive < short_microseconds * 1e-6 * (double)totals->calls;
}

static void suggest(const Summary *summary) {
    // Static functions may share a name, and a pattern would drop them all.
    g_autoptr(GHashTable) needed = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++)
        if (totals_of(summary, i)->totals.calls && !is_short_and_frequent(&totals_of(summary, i)->totals))
            g_hash_table_add(needed, (char *)tare_region(&summary->definitions, i)->linker_name);
    printf("# Functions with at least %d calls of under %g us each. Use with: tare flags --filter FILE\n"
           "SCOREP_REGION_NAMES_BEGIN\n  EXCLUDE MANGLED\n",
           FREQUENT_CALLS, short_microseconds);
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        const struct tare_region *region = tare_region(&summary->definitions, i);
        const struct tare_totals *totals = &totals_of(summary, i)->totals;
        if (region->kind != TARE_REGION_FUNCTION || !is_short_and_frequent(totals) ||
            g_hash_table_contains(needed, region->linker_name))
            continue;
        printf("    # %s: %s calls of %s\n    ", shorten(region->name, 200), format_count(totals->calls),
               format_seconds(totals->time.inclusive / (double)totals->calls));
        print_pattern(*region->linker_name ? region->linker_name : region->name);
        putchar('\n');
    }
    puts("SCOREP_REGION_NAMES_END");
}

static void tell(G_GNUC_UNUSED void *context, bool is_error, const char *message) {
    require(!is_error, "%s", message);
    print_paragraph("Warning: ", "%s", message);
}

static void add_unmatched(void *table, const char *pattern, unsigned line) {
    add_cells(table, format("%u", line), pattern);
}

static const char *why(struct tare_filter_verdict verdict) {
    return verdict.pattern
               ? format("%s %s (line %u)", verdict.reason, shorten(verdict.pattern, 40), verdict.line)
               : verdict.reason;
}

static bool is_fortran(const struct tare_region *region) {
    return g_str_has_prefix(region->linker_name, "_Q") ||
           g_str_equal(region->linker_name, format("%s_", region->name));
}

static void explain(struct tare_filter *filter, const Summary *summary) {
    struct table *table = new_table("<Verdict|<Why|*Function|<Source");
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        const struct tare_region *region = tare_region(&summary->definitions, i);
        if (region->kind > TARE_REGION_USER)
            continue;
        struct tare_filter_subject subject = {region->name,
                                              region->kind == TARE_REGION_USER ? NULL : region->linker_name,
                                              *region->file ? region->file : NULL, is_fortran(region), false};
        const struct tare_filter_verdict running = tare_filter_decide(filter, &subject);
        subject.compile_time = region->kind == TARE_REGION_FUNCTION;
        const struct tare_filter_verdict compiling = tare_filter_decide(filter, &subject);
        const char *place = format_source(*region);
        const bool same = running.kept == compiling.kept;
        add_cells(table, format("%s%s", running.kept ? "kept" : "dropped", same ? "" : " at run time"),
                  why(running), region->name, place);
        if (!same)
            add_cells(table, format("%s at compile time", compiling.kept ? "kept" : "dropped"),
                      why(compiling), region->name, place);
    }
    print_table(table, format("The functions of %s", summary->source.name));
    table = new_table("Line|*Pattern");
    tare_filter_each_unmatched(filter, add_unmatched, table);
    print_table(table, "Patterns that never matched");
}

static enum status run_filter(char **operands) {
    struct tare_filter *filter = explained ? tare_filter_load(explained, tell, NULL) : NULL;
    if (!filter)
        suggest(load_summary(operands[0], NULL));
    else if (operands[0] || look_for_run(NULL, &(Run){0}, NULL))
        explain(filter, load_summary(operands[0], NULL));
    else
        print_paragraph("", "%s is a valid filter. Name a run to see what it keeps.", explained);
    return SUCCEEDED;
}

COMMAND(filter, run_filter, "[RUN]", "Suggest a filter from a run, or explain what a filter keeps",
        "  tare filter > hot.filt\n  tare filter --explain hot.filt tare-app-20270102-093000\n",
        TEXT("explain", explained, "FILE", "Say why this filter keeps or drops each function of the run"),
        REAL("shorter-than", short_microseconds, "US",
             "Suggest functions under this many microseconds a call (default: 1)"));
