// Turns the operands of `tare diff` into two sides.
#include "diff/comparison.h"

enum { MOST_REPEATS = 1000 };

// B stays empty if there is one operand.
static void name_runs(char **operands, GArray *names[SIDES]) {
    const uint32_t count = g_strv_length(operands);
    if (count == 0) {
        const GArray *runs = list_runs(".");
        require(runs->len >= SIDES, "this directory does not have two runs; name what to compare");
        for (enum side side = A; side < SIDES; side++)
            g_array_append_val(names[side], g_array_index(runs, char *, runs->len - SIDES + side));
    }
    uint32_t divider = 1;
    while (divider + 1 < count && !g_str_equal(operands[divider], "vs"))
        divider++;
    require(count <= SIDES || divider + 1 < count, "put `vs` between the repeats of A and those of B");
    for (uint32_t i = 0; i < count; i++)
        if (count <= SIDES || i != divider)
            gather_runs(names[i >= divider], operands[i]);
    require(names[A]->len + names[B]->len <= MOST_REPEATS, "there are more than %d runs to compare",
            MOST_REPEATS);
}

// The one that the others wait for.
static uint32_t busiest_rank(const Summary *summary) {
    uint32_t busiest = 0, rank = 0;
    double most = 0, work = 0;
    TARE_FOR_EACH (const struct thread_totals, thread, summary->threads) {
        work = (thread->facts->rank == rank ? work : 0) + thread->by_kind[TARE_REGION_USER];
        rank = thread->facts->rank;
        busiest = work > most ? rank : busiest;
        most = MAX(most, work);
    }
    return busiest;
}

// Within one run, a side that is not given has the ranks that the other lacks.
static void choose_ranks(const char *ranks[SIDES], const char *name) {
    g_autoptr(Summary) summary = load_summary(name, NULL);
    require(summary->processes->len > 1, "%s has one rank; name another run to compare it with", name);
    if (!ranks[A] && !ranks[B])
        ranks[B] = format("%u", busiest_rank(summary));
    const enum side missing = ranks[A] ? B : A;
    const struct selection *given = parse_selection(&(struct selection_options){.ranks = ranks[!missing]});
    GArray *others = NEW_ROWS(uint32_t);
    for (uint32_t rank = 0; rank < summary->processes->len; rank++)
        if (!selects_rank(given, rank))
            g_array_append_val(others, rank);
    require(others->len, "%s has no other ranks than %s", name, ranks[!missing]);
    ranks[missing] = format_ranges(others, ",", UINT32_MAX);
}

void load_comparison(Comparison *comparison, char **operands, const char *ranks, const char *against) {
    GArray *names[SIDES] = {NEW_ROWS(char *), NEW_ROWS(char *)}, *repeats = NEW_ROWS(struct repeat);
    name_runs(operands, names);
    const bool within_run = names[B]->len == 0;
    comparison->ranks[A] = ranks;
    comparison->ranks[B] = against || within_run ? against : ranks;
    comparison->across_ranks = within_run || against;
    comparison->per_rank |= comparison->across_ranks;
    if (within_run && !(ranks && against))
        choose_ranks(comparison->ranks, g_array_index(names[A], char *, 0));
    for (enum side side = A; side < SIDES; side++) {
        const struct selection *selection =
            parse_selection(&(struct selection_options){.ranks = comparison->ranks[side]});
        TARE_FOR_EACH (const char *, name, names[within_run ? A : side]) {
            Summary *summary = load_summary(*name, selection);
            const uint32_t count = MAX(summary->processes->len, 1);
            APPEND(repeats, struct repeat, summary, count, comparison->per_rank ? 1.0 / count : 1);
        }
        comparison->count = comparison->first[side + 1] = repeats->len;
    }
    comparison->repeats = (struct repeat *)repeats->data;
}
