// The waits' part of the report, as JSON and as text.
#include "waits/waits.h"

static const char *const patterns[] = {
#define X(identifier, name) name,
    PATTERNS(X)
#undef X
};

static json_t *with_place(json_t *object, const struct wait_row *row) {
    return JSON_ADD(object, MEMBER("region", row->place.function), MEMBER("file", row->place.file),
                    MEMBER("line", row->place.line));
}

static json_t *describe_wait(G_GNUC_UNUSED const void *report, const void *item) {
    const struct wait_row *row = item;
    return with_place(JSON_OBJECT(MEMBER("pattern", patterns[row->pattern]), MEMBER("seconds", row->seconds),
                                  MEMBER("out_of_order_s", row->out_of_order), MEMBER("callpath", row->path),
                                  MEMBER("call", row->call), MEMBER("rank", row->rank),
                                  MEMBER("thread", row->thread)),
                      row);
}

static json_t *describe_cause(G_GNUC_UNUSED const void *report, const void *item) {
    const struct wait_row *row = item;
    return with_place(JSON_OBJECT(MEMBER("seconds", row->seconds), MEMBER("rank", row->rank),
                                  MEMBER("thread", row->thread)),
                      row);
}

static json_t *describe_critical(G_GNUC_UNUSED const void *report, const void *item) {
    const struct wait_row *row = item;
    return with_place(JSON_OBJECT(MEMBER("seconds", row->seconds), MEMBER("imbalance_s", row->imbalance)),
                      row);
}

json_t *describe_efficiency(const Report *report) {
    const struct efficiency *efficiency = report->waits ? &report->waits->efficiency : NULL;
    if (!efficiency || !efficiency->parallel)
        return NULL;
    return JSON_OBJECT(
        MEMBER("parallel", efficiency->parallel), MEMBER("load_balance", efficiency->load_balance),
        MEMBER("communication", efficiency->communication),
        MEMBER("serialisation", efficiency->serialisation), MEMBER("transfer", efficiency->transfer));
}

void add_waits(Report *report, const Waits *waits) {
    if (waits->note)
        add_sentence(report->notes, "%s", waits->note);
    if (!waits->waits) {
        add_table(report, "waits", sizeof(struct wait_row), describe_wait);
        return;
    }
    report->waits = waits;
    const struct listing tables[] = {{"waits", waits->waits, describe_wait, report},
                                     {"causes", waits->causes, describe_cause, report},
                                     {"critical_path", waits->critical_path, describe_critical, report}};
    g_array_append_vals(report->tables, tables, G_N_ELEMENTS(tables));
    g_array_append_vals(report->findings, waits->findings->data, waits->findings->len);
    SORT_ROWS(report->findings, struct finding, seconds);
}

// Rows that differ only in whom they are about. Those with under a tenth of the largest part are not named.
struct group {
    const struct wait_row *largest;
    double seconds;
    GArray *members;
};

static GArray *group_rows(const Report *report, const GArray *rows) {
    GArray *groups = NEW_ROWS(struct group);
    g_autoptr(GHashTable) index = new_row_index();
    TARE_FOR_EACH (const struct wait_row, row, rows) {
        struct group *group =
            obtain_row(groups, index, &(struct group){.largest = row}, "%u %p %p %p %p %u", row->pattern,
                       row->call, row->callers, row->place.function, row->place.file, row->place.line);
        group->members = group->members ? group->members : NEW_ROWS(uint32_t);
        group->seconds += row->seconds;
        if (row->seconds >= group->largest->seconds / 10)
            g_array_append_vals(group->members, report->summary->run->ranks > 1 ? &row->rank : &row->thread,
                                1);
    }
    SORT_ROWS(groups, struct group, seconds);
    return groups;
}

static json_t *describe_group(const void *describe, const void *row) {
    const struct group *group = row;
    return JSON_ADD(((row_describer *)describe)(NULL, group->largest), MEMBER("seconds", group->seconds),
                    MEMBER("most_s", group->largest->seconds), MEMBER("ranks", format_ranks(group->members)));
}

struct listing group_waits(const Report *report, struct listing table) {
    if (table.describe != describe_wait && table.describe != describe_cause)
        return table;
    return (struct listing){table.key, group_rows(report, table.rows), describe_group, table.describe};
}

static bool is_shown(const Report *report, double seconds) {
    return seconds > (report->most_rows == SIZE_MAX ? 0 : report->summary->runtime / 1000);
}

void print_waits(const Report *report) {
    if (!report->waits)
        return;
    const char *who = report->summary->run->ranks > 1 ? "Ranks" : "Threads";
    g_autoptr(GArray) waits = group_rows(report, report->waits->waits),
                      causes = group_rows(report, report->waits->causes);
    struct table *table = new_table(format("Time|<Pattern|<%s|<Call|*Function|<Source", who));
    FOR_EACH_SHOWN (struct group, group, waits, report->most_rows) {
        const struct wait_row *row = group->largest;
        if (is_shown(report, group->seconds))
            add_cells(table, format_seconds(group->seconds),
                      format("%s%s", patterns[row->pattern],
                             row->out_of_order > row->seconds / 2 ? ", out of order" : ""),
                      format_ranks(group->members), shorten(row->call, 36),
                      *row->callers ? format("%s > %s", row->callers, row->place.function)
                                    : row->place.function,
                      format_source(row->place));
    }
    print_table(table, "Waiting, summed over those who wait");
    table = new_table(format("Waiting caused|<%s|*Region|<Source", who));
    FOR_EACH_SHOWN (struct group, group, causes, report->most_rows) {
        const struct place *place = &group->largest->place;
        if (is_shown(report, group->seconds))
            add_cells(table, format_seconds(group->seconds), format_ranks(group->members), place->function,
                      format_source(*place));
    }
    print_table(table, "Causes");
    table = new_table("On the path|Imbalance|*Region|<Source");
    FOR_EACH_SHOWN (struct wait_row, row, report->waits->critical_path, report->most_rows)
        if (is_shown(report, row->seconds))
            add_cells(table, format_seconds(row->seconds), format_seconds(row->imbalance),
                      row->place.function, format_source(row->place));
    print_table(table, "Critical path");

    const struct efficiency *efficiency = &report->waits->efficiency;
    if (!efficiency->parallel)
        return;
    print_heading("Efficiency");
    print_paragraph("  ",
                    "parallel %.0f%% = load balance %.0f%% x communication %.0f%% (serialisation %.0f%% x "
                    "transfer %.0f%%)",
                    100 * efficiency->parallel, 100 * efficiency->load_balance,
                    100 * efficiency->communication, 100 * efficiency->serialisation,
                    100 * efficiency->transfer);
}
