// The waits' part of the report, as JSON and as text.
#include "report/report.h"

static const char *const patterns[] = {
    [LATE_SENDER] = "late_sender",     [LATE_RECEIVER] = "late_receiver",
    [LATE_PROGRESS] = "late_progress", [WAIT_AT_BARRIER] = "wait_at_barrier",
    [WAIT_AT_NXN] = "wait_at_nxn",     [LATE_BROADCAST] = "late_broadcast",
    [EARLY_REDUCE] = "early_reduce",   [LOCK_CONTENTION] = "lock_contention",
    [WAIT_ON_VALUE] = "wait_on_value", [LATE_PARTNER] = "late_partner",
    [WAIT_AT_JOIN] = "wait_at_join",   [WAIT_ON_CONDITION] = "wait_on_condition",
};

static json_t *describe_cause(const void *report, const void *item) {
    const struct wait_row *row = item;
    return JSON_ADD(describe_place("region", row->place), MEMBER("seconds", row->seconds),
                    MEMBER("rank", row->rank), MEMBER("thread", row->thread),
                    MEMBER("estimated", ((const Report *)report)->waits.is_estimated));
}

static json_t *describe_wait(const void *report, const void *item) {
    const struct wait_row *row = item;
    return JSON_ADD(describe_cause(report, row), MEMBER("pattern", patterns[row->pattern]),
                    MEMBER("call", row->call.function), MEMBER("callpath", row->path),
                    MEMBER("out_of_order_s", row->out_of_order));
}

static json_t *describe_critical(G_GNUC_UNUSED const void *report, const void *item) {
    const struct wait_row *row = item;
    return JSON_ADD(describe_place("region", row->place), MEMBER("seconds", row->seconds),
                    MEMBER("imbalance_s", row->excess));
}

json_t *describe_efficiency(const Report *report) {
    const struct efficiency *efficiency = &report->waits.efficiency;
    if (efficiency->parallel <= 0)
        return NULL;
    return JSON_OBJECT(
        MEMBER("parallel", efficiency->parallel), MEMBER("load_balance", efficiency->load_balance),
        MEMBER("communication", efficiency->communication),
        MEMBER("serialisation", efficiency->serialisation), MEMBER("transfer", efficiency->transfer));
}

void add_waits(Report *report, Waits waits) {
    report->waits = waits;
    if (waits.is_estimated)
        add_sentence(report->notes, report->summary->run->is_archive
                                        ? "This run communicated too often to trace it all, and these are "
                                          "only the waits in its windows."
                                        : "This run communicated too often to trace it all, so it was traced "
                                          "in windows. The calls, bytes and time of "
                                          "all communication are measured. Waits, their causes and the "
                                          "critical path are estimates from the windows. "
                                          "TARE_MODE=full traces everything.");
    if (waits.note)
        add_sentence(report->notes, "%s", waits.note);
    APPEND(report->tables, struct listing, "waits", waits.waits ?: NEW_ROWS(struct wait_row), describe_wait,
           report);
    if (!waits.waits)
        return;
    APPEND(report->tables, struct listing, "causes", waits.causes, describe_cause, report);
    APPEND(report->tables, struct listing, "critical_path", waits.critical_path, describe_critical, report);
    g_array_append_vals(report->findings, waits.findings->data, waits.findings->len);
    SORT_ROWS(report->findings, struct finding, seconds);
}

static const char *name_sharers(const Report *report, const struct wait_row *group) {
    g_autoptr(GArray) party = find_party(group->parts), numbers = NEW_ROWS(uint32_t);
    TARE_FOR_EACH (const struct wait_row, row, party)
        g_array_append_vals(numbers, report->summary->run->ranks > 1 ? &row->rank : &row->thread, 1);
    return format_ranks(numbers);
}

static json_t *describe_group(const void *report, const void *row) {
    const struct wait_row *group = row;
    return JSON_ADD((group->path ? describe_wait : describe_cause)(report, group),
                    MEMBER("most_s", wait_row_at(group->parts, 0)->seconds),
                    MEMBER("ranks", name_sharers(report, group)));
}

struct listing group_waits(const Report *report, struct listing table) {
    if (table.describe != describe_wait && table.describe != describe_cause)
        return table;
    return (struct listing){table.key, merge_rows(table.rows, BY_SITE | BY_PATTERN | BY_CALLERS),
                            describe_group, report};
}

static bool is_shown(const Report *report, double seconds) {
    return seconds > (report->most_rows == SIZE_MAX ? 0 : report->summary->runtime / 1000);
}

static const char *format_wait(const Report *report, double seconds) {
    return format("%s%s", report->waits.is_estimated ? "~" : "", format_seconds(seconds));
}

void print_waits(const Report *report) {
    if (!report->waits.waits)
        return;
    const char *who = report->summary->run->ranks > 1 ? "Ranks" : "Threads";
    const GArray *waits = merge_rows(report->waits.waits, BY_SITE | BY_PATTERN | BY_CALLERS),
                 *causes = merge_rows(report->waits.causes, BY_SITE);
    struct table *table = new_table(format("Time|<Pattern|<%s|<Call|*Function|<Source", who));
    FOR_EACH_SHOWN (struct wait_row, row, waits, report->most_rows)
        if (is_shown(report, row->seconds))
            add_cells(table, format_wait(report, row->seconds),
                      format("%s%s", patterns[row->pattern],
                             row->out_of_order > row->seconds / 2 ? ", out of order" : ""),
                      name_sharers(report, row), shorten(row->call.function, 36),
                      format("%s%s%s", row->callers, *row->callers ? " > " : "", row->place.function),
                      format_source(row->place));
    print_table(table, "Waiting, summed over those who wait");
    table = new_table(format("Waiting caused|<%s|*Region|<Source", who));
    FOR_EACH_SHOWN (struct wait_row, row, causes, report->most_rows)
        if (is_shown(report, row->seconds))
            add_cells(table, format_wait(report, row->seconds), name_sharers(report, row),
                      row->place.function, format_source(row->place));
    print_table(table, "Causes");
    table = new_table("On the path|Imbalance|*Region|<Source");
    FOR_EACH_SHOWN (struct wait_row, row, report->waits.critical_path, report->most_rows)
        if (is_shown(report, row->seconds))
            add_cells(table, format_wait(report, row->seconds), format_wait(report, row->excess),
                      row->place.function, format_source(row->place));
    print_table(table, "Critical path");

    const struct efficiency *efficiency = &report->waits.efficiency;
    if (efficiency->parallel <= 0)
        return;
    print_heading("Efficiency");
    print_paragraph("  ",
                    "parallel %.0f%% = load balance %.0f%% x communication %.0f%% (serialisation %.0f%% x "
                    "transfer %.0f%%)",
                    100 * efficiency->parallel, 100 * efficiency->load_balance,
                    100 * efficiency->communication, 100 * efficiency->serialisation,
                    100 * efficiency->transfer);
}
