// Lists what changed, and why.
#include "diff/history.h"
#include "diff/noise.h"

#include <math.h>

struct comparer {
    const Comparison *comparison;
    Ledger ledger;
    Judge judge;
    enum { NOT_ASKED, MEASURED, UNKNOWN } waiting; // the traces are read only if the answer depends on them
    json_t *notes;
};

static void note(const struct comparer *listing, const char *sentence) {
    json_array_append_new(listing->notes, tare_json_text(sentence));
}

static json_t *pair(double a, double b) {
    return json_pack("[f f]", a, b);
}

static json_t *both_means(const struct comparer *listing, const double *values) {
    return pair(mean_of(listing->comparison, A, values), mean_of(listing->comparison, B, values));
}

static json_t *time_row(const Comparison *comparison, struct change change, const double *seconds) {
    json_t *runs = json_pack("[[] []]");
    for (uint32_t run = 0; run < comparison->repeats->len; run++)
        json_array_append_new(json_array_get(runs, run >= comparison->first_of_b), json_real(seconds[run]));
    return json_pack("{sf so sf sb so}", "delta_s", change.b - change.a, "seconds", pair(change.a, change.b),
                     "noise_s", change.noise, "significant", change.stands_out, "runs_s", runs);
}

// Takes the rest of the row.
static json_t *placed(const struct item *item, const char *key, json_t *rest) {
    json_t *row =
        json_pack("{ss ss sI}", key, item->name, "file", item->file, "line", (json_int_t)item->line);
    json_object_update_new(row, rest);
    return row;
}

static const char *largest_part(double delta, double calls, double work, double waiting) {
    if (delta == 0)
        return "unchanged";
    if (calls / delta >= MAX(work / delta, waiting / delta))
        return delta > 0 ? "called more often" : "called less often";
    if (waiting / delta > work / delta)
        return delta > 0 ? "waits longer" : "waits less";
    return delta > 0 ? "slower for each call" : "faster for each call";
}

// The three parts add up to the change.
static void add_cause(struct comparer *listing, json_t *row, const struct item *item, struct change change,
                      bool inclusive) {
    const bool waits = can_wait(item) && !inclusive;
    if (waits && listing->waiting == NOT_ASKED)
        listing->waiting = measure_waiting(&listing->ledger) ? MEASURED : UNKNOWN;
    double calls[SIDES], each[SIDES], waiting[SIDES], iterations[SIDES];
    for (enum side side = A; side < SIDES; side++) {
        const double seconds = mean_of(listing->comparison, side, series(item, EXCLUSIVE)),
                     waited = mean_of(listing->comparison, side, series(item, WAITING));
        calls[side] = mean_of(listing->comparison, side, series(item, COUNT));
        const double divisor = calls[side] > 0 ? calls[side] : 1;
        each[side] = (side == A ? change.a : change.b) / divisor;
        waiting[side] = !waits                        ? 0
                        : listing->waiting == UNKNOWN ? each[side]
                        : seconds > 0                 ? each[side] * MIN(waited / seconds, 1)
                                                      : 0;
        iterations[side] = mean_of(listing->comparison, side, series(item, AMOUNT)) / divisor;
    }
    const double delta = change.b - change.a,
                 usual_calls = calls[A] > 0 && calls[B] > 0 ? (calls[A] + calls[B]) / 2 : 0,
                 from_calls = usual_calls > 0 ? (calls[B] - calls[A]) * (each[A] + each[B]) / 2 : delta,
                 from_waiting = usual_calls * (waiting[B] - waiting[A]),
                 from_work = usual_calls * (each[B] - waiting[B] - (each[A] - waiting[A]));
    const char *cause = calls[A] == 0 && change.a == 0 ? "new"
                        : calls[B] == 0 && change.b == 0
                            ? "gone"
                            : largest_part(delta, from_calls, from_work, from_waiting);
    json_object_update_new(row, json_pack("{ss so sf sf sf}", "cause", cause, "calls",
                                          pair(calls[A], calls[B]), "from_calls_s", from_calls,
                                          "from_each_call_s", from_work, "from_waiting_s", from_waiting));
    if (iterations[A] > 0 || iterations[B] > 0)
        json_object_set_new(row, "iterations_per_call", pair(iterations[A], iterations[B]));
}

static json_t *timed_item(struct comparer *listing, const struct item *item, enum measure measure,
                          struct change change) {
    json_t *row = placed(item, "name", time_row(listing->comparison, change, series(item, measure)));
    json_object_set_new(row, "estimated", json_boolean(item->estimated));
    add_cause(listing, row, item, change, measure == INCLUSIVE);
    return row;
}

static double larger_mean(const struct comparer *listing, const struct item *item, enum measure measure) {
    return MAX(mean_of(listing->comparison, A, series(item, measure)),
               mean_of(listing->comparison, B, series(item, measure)));
}

static bool is_listed(const struct comparer *listing, struct change change) {
    return change.stands_out || (listing->comparison->all_rows && (change.a > 0 || change.b > 0));
}

static json_t *list_regions(struct comparer *listing) {
    const GPtrArray *items = listing->ledger.books[REGIONS];
    json_t *rows = json_array();
    const char *doubt = NULL;
    double largest = listing->judge.least_time;
    for (uint32_t i = 0; i < items->len; i++) {
        const struct item *item = items->pdata[i];
        const struct change change = judge_time(&listing->judge, item, EXCLUSIVE);
        if (is_listed(listing, change))
            json_array_append_new(rows, timed_item(listing, item, EXCLUSIVE, change));
        if (!change.stands_out && fabs(change.b - change.a) > largest) {
            largest = fabs(change.b - change.a);
            doubt = format(
                "The largest difference that may be noise is %s in %s, where about %s would stand out.",
                format_seconds(largest), shorten(item->name, 60), format_seconds(change.noise));
        }
    }
    if (doubt)
        note(listing, doubt);
    sort_by(rows, "delta_s");
    return rows;
}

// A change that is spread over many callees shows only in the inclusive time of the deepest path above them.
static json_t *list_paths(struct comparer *listing) {
    const GPtrArray *items = listing->ledger.books[PATHS];
    g_autofree bool *explained = g_new0(bool, items->len + 1);
    json_t *rows = json_array();
    for (uint32_t i = items->len; i-- > 0;) {
        const struct item *item = items->pdata[i];
        if (!listing->comparison->all_rows &&
            larger_mean(listing, item, INCLUSIVE) < listing->judge.least_time)
            continue;
        const struct change own = judge_time(&listing->judge, item, EXCLUSIVE),
                            whole = judge_time(&listing->judge, item, INCLUSIVE);
        const bool inclusive = whole.stands_out && !own.stands_out && !explained[item->number];
        if (item->parent)
            explained[item->parent->number] |= explained[item->number] || own.stands_out || whole.stands_out;
        if (!inclusive && !is_listed(listing, own))
            continue;
        json_t *row = timed_item(listing, item, inclusive ? INCLUSIVE : EXCLUSIVE, inclusive ? whole : own),
               *names = json_array();
        for (const struct item *step = item; step; step = step->parent) {
            json_array_insert_new(names, 0, json_string(step->name));
            if (!integer_at(row, "line") && step->line) // a library's call is shown at its caller
                json_object_update_new(
                    row, json_pack("{ss sI}", "file", step->file, "line", (json_int_t)step->line));
        }
        json_object_update_new(row, json_pack("{so sb}", "path", names, "inclusive", inclusive));
        json_array_append_new(rows, row);
    }
    sort_by(rows, "delta_s");
    return rows;
}

static json_t *rank_or_null(uint32_t rank) {
    return rank == TARE_NONE ? json_null() : json_integer(rank);
}

static bool all_runs_have(const Comparison *comparison, const char *counter) {
    bool have = true;
    for (uint32_t run = 0; run < comparison->repeats->len; run++)
        have &= g_ptr_array_find_with_equal_func(repeat_at(comparison, run)->summary.definitions.counters,
                                                 counter, g_str_equal, NULL);
    return have;
}

// The keys name the COUNT and the AMOUNT of the book's items, or are NULL. The last of them gives "delta".
static json_t *list_counts(struct comparer *listing, enum book book, const char *count_key,
                           const char *amount_key) {
    const GPtrArray *items = listing->ledger.books[book];
    json_t *rows = json_array();
    for (uint32_t i = 0; i < items->len; i++) {
        const struct item *item = items->pdata[i];
        const double *values = series(item, amount_key ? AMOUNT : COUNT);
        const struct change count = judge_count(&listing->judge, series(item, COUNT), items->len),
                            amount = (book == COUNTERS ? judge_counter : judge_count)(&listing->judge, values,
                                                                                      items->len);
        if ((!is_listed(listing, amount) && !is_listed(listing, count)) ||
            (book == COUNTERS && !all_runs_have(listing->comparison, item->counter)))
            continue;
        json_t *row = book == MESSAGES ? json_pack("{ss so so}", "kind", item->name, "from",
                                                   rank_or_null(item->from), "to", rank_or_null(item->to))
                                       : placed(item, book == LOOPS ? "function" : "name",
                                                json_pack("{ss*}", "counter", item->counter));
        json_object_update_new(row, json_pack("{sf sb}", "delta", amount.b - amount.a, "significant",
                                              amount.stands_out || count.stands_out));
        if (count_key)
            json_object_set_new(row, count_key, both_means(listing, series(item, COUNT)));
        if (amount_key)
            json_object_set_new(row, amount_key, pair(amount.a, amount.b));
        json_array_append_new(rows, row);
    }
    sort_by(rows, "delta");
    return rows;
}

static json_t *describe_side(const struct comparer *listing, enum side side) {
    const Comparison *comparison = listing->comparison;
    json_t *runs = json_array();
    for (uint32_t run = first_of(comparison, side); run < end_of(comparison, side); run++) {
        json_t *row = describe_run(&repeat_at(comparison, run)->summary);
        json_array_append_new(runs, row);
        if (!is_set(row, "complete"))
            note(listing, format("%s is incomplete, so it may lack part of the work.", text_at(row, "run")));
    }
    static const struct {
        enum fact fact;
        const char *name;
    } settings[] = {
        {PARAMETERS, "parameters"}, {RANKS, "ranks"}, {COMPILERS, "compilers"}, {REVISION, "revision"}};
    const struct facts first = facts_of(&repeat_at(comparison, first_of(comparison, side))->summary);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        bool varies = false;
        for (uint32_t run = first_of(comparison, side); run < end_of(comparison, side); run++)
            varies |= facts_of(&repeat_at(comparison, run)->summary).texts[settings[i].fact] !=
                      first.texts[settings[i].fact];
        if (varies)
            note(listing, format("The runs of %c count as repeats, but differ in their %s.", "AB"[side],
                                 settings[i].name));
    }
    double total = 0;
    for (uint32_t i = 0; i < listing->ledger.books[REGIONS]->len; i++)
        total += mean_of(comparison, side, series(listing->ledger.books[REGIONS]->pdata[i], EXCLUSIVE));
    return json_pack("{so ss? sI sf}", "runs", runs, "selection", comparison->ranks[side], "ranks",
                     (json_int_t)repeat_at(comparison, first_of(comparison, side))->ranks, "total_s", total);
}

static json_t *list_settings(const Comparison *comparison) {
    json_t *rows = json_array();
    const struct facts a = facts_of(&repeat_at(comparison, 0)->summary),
                       b = facts_of(&repeat_at(comparison, comparison->first_of_b)->summary);
    for (enum fact fact = 0; fact < FACTS; fact++)
        if (a.texts[fact] != b.texts[fact])
            json_array_append_new(rows, json_pack("{ss s[s s]}", "name", fact_headings[fact], "values",
                                                  a.texts[fact], b.texts[fact]));
    return rows;
}

static void note_method(const struct comparer *listing) {
    const Comparison *comparison = listing->comparison;
    if (comparison->per_rank)
        note(listing, "Times and counts are means for one rank.");
    else if (repeat_at(comparison, 0)->ranks != repeat_at(comparison, comparison->first_of_b)->ranks)
        note(listing,
             "Times and counts are sums over all ranks, which perfect strong scaling keeps equal. For weak "
             "scaling use --per-rank.");
    if (comparison->repeats->len == SIDES)
        note(listing, format("With one run on each side, times are taken to vary by %g%% (--noise), and "
                             "counts not at all. "
                             "Repeats measure both, and show smaller changes.",
                             100 * comparison->noise));
    if (fabs(log(listing->judge.common_factor)) > 0.05)
        note(listing,
             format("The typical region takes %.2f times as long in B. A factor that all share may come "
                    "from the machine.",
                    listing->judge.common_factor));
    if (listing->waiting == UNKNOWN)
        note(listing,
             "Not every run has a whole trace, so all time in communication and synchronisation counts as "
             "waiting.");
}

json_t *compare(const Comparison *comparison) {
    struct comparer listing = {.comparison = comparison, .notes = json_array()};
    fill_ledger(&listing.ledger, comparison);
    prepare_judge(&listing.judge, &listing.ledger);
    g_autofree double *runtimes = g_new(double, comparison->repeats->len);
    for (uint32_t run = 0; run < comparison->repeats->len; run++)
        runtimes[run] = repeat_at(comparison, run)->summary.runtime;
    json_t *sides = json_array();
    for (enum side side = A; side < SIDES; side++)
        json_array_append_new(sides, describe_side(&listing, side));
    json_t *document = json_pack("{si so so sb so so}", "format", 1, "sides", sides, "settings",
                                 comparison->across_ranks ? json_array() : list_settings(comparison),
                                 "per_rank", comparison->per_rank, "runtime",
                                 time_row(comparison, judge_runtime(&listing.judge, runtimes), runtimes),
                                 "notes", listing.notes);
    json_object_set_new(document, "regions", list_regions(&listing));
    json_object_set_new(document, "callpaths", list_paths(&listing));
    json_object_set_new(document, "calls", list_counts(&listing, REGIONS, "calls", NULL));
    json_object_set_new(document, "loops", list_counts(&listing, LOOPS, "entries", "iterations"));
    json_object_set_new(document, "messages", list_counts(&listing, MESSAGES, "count", "bytes"));
    json_object_set_new(document, "counters", list_counts(&listing, COUNTERS, NULL, "values"));
    note_method(&listing);
    clear_judge(&listing.judge);
    clear_ledger(&listing.ledger);
    return document;
}
