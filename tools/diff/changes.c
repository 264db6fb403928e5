#include "diff/changes.h"

const struct section_form sections[SECTIONS] = {
    [OF_REGIONS] = {"regions", NULL, NULL, "Regions", "Change|By|Exclusive|<Why|*Region|<Source"},
    [OF_PATHS] = {"callpaths", NULL, NULL, "Call paths", "Change|By|Time|<Why|*Path|<Source"},
    [OF_CALLS] = {"calls", NULL, "calls", "Calls", "Change|By|Calls|*Region|<Source"},
    [OF_LOOPS] = {"loops", "entries", "iterations", "Loops",
                  "Change|By|Iterations|Entries|*Function|<Source"},
    [OF_MESSAGES] = {"messages", "count", "bytes", "Messages", "Change|By|Bytes|Messages|<Kind|<Ranks"},
    [OF_COUNTERS] = {"counters", NULL, "values", "Counters", "Change|By|Value|<Counter|*Region|<Source"},
};

const char *cause_name(const struct difference *row) {
    static const char *const names[][2] = {[NEW] = {"new", "new"},
                                           [GONE] = {"gone", "gone"},
                                           [UNCHANGED] = {"unchanged", "unchanged"},
                                           [BY_CALLS_MADE] = {"called less often", "called more often"},
                                           [BY_EACH_CALL] = {"faster for each call", "slower for each call"},
                                           [BY_WAITING] = {"waits less", "waits longer"}};
    return names[row->cause][row->delta > 0];
}

GArray *names_on_path(const struct item *path) {
    GArray *names = NEW_ROWS(const char *);
    for (; path; path = path->parent)
        g_array_prepend_val(names, path->place.function);
    return names;
}

static enum cause cause_of(const struct difference *row) {
    if (row->counts[A] == 0 && row->change.a == 0)
        return NEW;
    if (row->counts[B] == 0 && row->change.b == 0)
        return GONE;
    if (row->delta == 0)
        return UNCHANGED;
    const double calls = row->from_calls / row->delta, work = row->from_each_call / row->delta,
                 waiting = row->from_waiting / row->delta;
    return calls >= MAX(work, waiting) ? BY_CALLS_MADE : waiting > work ? BY_WAITING : BY_EACH_CALL;
}

static void explain(Changes *changes, struct difference *row) {
    const struct item *item = row->item;
    const bool waits = can_wait(item) && row->measure == EXCLUSIVE;
    if (waits && changes->waiting == NOT_ASKED)
        changes->waiting = measure_waiting(&changes->ledger) ? MEASURED : UNKNOWN;
    const double *calls = row->counts;
    double each[SIDES], waiting[SIDES] = {0};
    for (enum side side = A; side < SIDES; side++) {
        const double seconds = mean_of(changes->comparison, side, series(item, EXCLUSIVE)),
                     waited = mean_of(changes->comparison, side, series(item, WAITING)),
                     divisor = calls[side] > 0 ? calls[side] : 1;
        each[side] = (side == A ? row->change.a : row->change.b) / divisor;
        if (waits && seconds > 0)
            waiting[side] = each[side] * (changes->waiting == UNKNOWN ? 1 : MIN(waited / seconds, 1));
        row->iterations_per_call[side] = mean_of(changes->comparison, side, series(item, AMOUNT)) / divisor;
    }
    const double usual_calls = calls[A] > 0 && calls[B] > 0 ? (calls[A] + calls[B]) / 2 : 0;
    row->from_calls = usual_calls > 0 ? (calls[B] - calls[A]) * (each[A] + each[B]) / 2 : row->delta;
    row->from_waiting = usual_calls * (waiting[B] - waiting[A]);
    row->from_each_call = usual_calls * (each[B] - waiting[B] - (each[A] - waiting[A]));
    row->cause = cause_of(row);
}

static void add_difference(Changes *changes, enum section section, const struct item *item,
                           enum measure measure, struct change change) {
    struct difference row = {item, item->place, measure, change, .delta = change.b - change.a};
    for (const struct item *caller = item->parent; caller && !row.place.line; caller = caller->parent)
        if (caller->place.line)
            row.place = (struct place){item->place.function, caller->place.file, caller->place.line};
    for (enum side side = A; side < SIDES; side++)
        row.counts[side] = mean_of(changes->comparison, side, series(item, COUNT));
    if (section <= OF_PATHS)
        explain(changes, &row);
    g_array_append_val(changes->sections[section], row);
}

static bool is_listed(const Changes *changes, struct change change) {
    return change.stands_out || (changes->comparison->all_rows && (change.a > 0 || change.b > 0));
}

static void list_regions(Changes *changes) {
    const struct item *doubted = NULL;
    double largest = changes->judge.least_time;
    TARE_FOR_EACH_POINTER (struct item, item, changes->ledger.items[REGIONS]) {
        const struct change change = judge_time(&changes->judge, item, EXCLUSIVE);
        if (is_listed(changes, change))
            add_difference(changes, OF_REGIONS, item, EXCLUSIVE, change);
        if (!change.stands_out && fabs(change.b - change.a) > largest) {
            largest = fabs(change.b - change.a);
            doubted = item;
        }
        for (enum side side = A; side < SIDES; side++)
            changes->total_time[side] += mean_of(changes->comparison, side, series(item, EXCLUSIVE));
    }
    if (doubted)
        add_sentence(changes->notes,
                     "The largest difference that may be noise is %s in %s, where about %s would stand out.",
                     format_seconds(largest), shorten(doubted->place.function, 60),
                     format_seconds(judge_time(&changes->judge, doubted, EXCLUSIVE).noise));
}

// A change that is spread over many callees shows only in the inclusive time of the deepest path above them.
static void list_paths(Changes *changes) {
    const Comparison *comparison = changes->comparison;
    const GPtrArray *items = changes->ledger.items[PATHS];
    g_autofree bool *explained = g_new0(bool, items->len + 1);
    for (uint32_t i = items->len; i-- > 0;) {
        const struct item *item = items->pdata[i];
        const double *seconds = series(item, INCLUSIVE);
        if (!comparison->all_rows &&
            MAX(mean_of(comparison, A, seconds), mean_of(comparison, B, seconds)) < changes->judge.least_time)
            continue;
        const struct change own = judge_time(&changes->judge, item, EXCLUSIVE),
                            whole = judge_time(&changes->judge, item, INCLUSIVE);
        if (whole.stands_out && !own.stands_out && !explained[item->number])
            add_difference(changes, OF_PATHS, item, INCLUSIVE, whole);
        else if (is_listed(changes, own))
            add_difference(changes, OF_PATHS, item, EXCLUSIVE, own);
        if (item->parent)
            explained[item->parent->number] |= explained[item->number] || own.stands_out || whole.stands_out;
    }
}

static bool some_run_lacks(const Comparison *comparison, const char *counter) {
    return ANY(run, comparison->count,
               !g_ptr_array_find(comparison->repeats[run].summary->definitions.counters, counter, NULL));
}

static void list_counts(Changes *changes, enum section section, enum subject subject, enum measure measure) {
    const GPtrArray *items = changes->ledger.items[subject];
    TARE_FOR_EACH_POINTER (struct item, item, items) {
        if (subject == COUNTERS && some_run_lacks(changes->comparison, item->counter))
            continue;
        const struct change count = judge_count(&changes->judge, series(item, COUNT), items->len);
        struct change change = (subject == COUNTERS ? judge_counter : judge_count)(
            &changes->judge, series(item, measure), items->len);
        change.stands_out |= count.stands_out;
        if (is_listed(changes, change) || is_listed(changes, count))
            add_difference(changes, section, item, measure, change);
    }
}

static void note_repeats(Changes *changes, enum side side) {
    static const char *const settings[FACTS] = {
        [PARAMETERS] = "parameters", [RANKS] = "ranks", [COMPILERS] = "compilers", [REVISION] = "revision"};
    const Comparison *comparison = changes->comparison;
    bool varies[FACTS] = {0};
    changes->facts[side] = facts_of(first_repeat(comparison, side)->summary);
    FOR_EACH_RUN (run, comparison, side) {
        const Summary *summary = comparison->repeats[run].summary;
        const struct facts facts = facts_of(summary);
        for (enum fact fact = 0; fact < FACTS; fact++)
            varies[fact] |= facts.texts[fact] != changes->facts[side].texts[fact];
        if (!summary->run->is_complete)
            add_sentence(changes->notes, "%s is incomplete, so it may lack part of the work.",
                         summary->source.name);
        changes->runtimes[run] = summary->runtime;
    }
    for (enum fact fact = 0; fact < FACTS; fact++)
        if (varies[fact] && settings[fact])
            add_sentence(changes->notes, "The runs of %c count as repeats, but differ in their %s.",
                         "AB"[side], settings[fact]);
}

static void note_method(const Changes *changes) {
    const Comparison *comparison = changes->comparison;
    GArray *notes = changes->notes;
    if (comparison->per_rank)
        add_sentence(notes, "Times and counts are means for one rank.");
    else if (first_repeat(comparison, A)->ranks != first_repeat(comparison, B)->ranks)
        add_sentence(notes,
                     "Times and counts are sums over all ranks, which perfect strong scaling keeps equal. "
                     "For weak scaling use --per-rank.");
    if (comparison->count == SIDES)
        add_sentence(notes,
                     "With one run on each side, times are taken to vary by %g%% (--noise), and "
                     "counts not at all. Repeats measure both, and show smaller changes.",
                     100 * comparison->noise);
    if (fabs(log(changes->judge.common_factor)) > 0.05)
        add_sentence(notes,
                     "The typical region takes %.2f times as long in B. A factor that all share "
                     "may come from the machine.",
                     changes->judge.common_factor);
    if (changes->waiting == UNKNOWN)
        add_sentence(notes,
                     "Not every run has a whole trace, so all time in communication and synchronisation "
                     "counts as waiting.");
}

Changes *find_changes(const Comparison *comparison) {
    Changes *changes = NEW(Changes, comparison, .runtimes = g_new(double, comparison->count),
                           .notes = NEW_ROWS(const char *));
    for (enum section section = 0; section < SECTIONS; section++)
        changes->sections[section] = NEW_ROWS(struct difference);
    fill_ledger(&changes->ledger, comparison);
    prepare_judge(&changes->judge, &changes->ledger);
    note_repeats(changes, A);
    note_repeats(changes, B);
    changes->runtime = judge_runtime(&changes->judge, changes->runtimes);
    list_regions(changes);
    list_paths(changes);
    list_counts(changes, OF_CALLS, REGIONS, COUNT);
    list_counts(changes, OF_LOOPS, LOOPS, AMOUNT);
    list_counts(changes, OF_MESSAGES, MESSAGES, AMOUNT);
    list_counts(changes, OF_COUNTERS, COUNTERS, AMOUNT);
    for (enum section section = 0; section < SECTIONS; section++)
        SORT_ROWS(changes->sections[section], struct difference, delta);
    note_method(changes);
    return changes;
}
