// Turns the operands of `tare diff` into two sides.
#include "diff/comparison.h"
#include "diff/history.h"

enum { MOST_REPEATS = 1000 };

void clear_comparison(Comparison *comparison) {
    for (uint32_t i = 0; comparison->repeats && i < comparison->repeats->len; i++) {
        clear_summary(&repeat_at(comparison, i)->summary);
        clear_run(&repeat_at(comparison, i)->run);
    }
    g_clear_pointer(&comparison->repeats, g_array_unref);
    for (enum side side = A; side < SIDES; side++) {
        clear_selection(&comparison->selections[side]);
        g_free(comparison->ranks[side]);
    }
}

// B stays empty if there is one operand.
static bool name_runs(char **operands, GPtrArray *names[SIDES], GError **error) {
    const uint32_t count = g_strv_length(operands);
    if (count == 0) {
        g_autoptr(GPtrArray) runs = list_runs(".");
        if (runs->len < SIDES)
            return tare_fail(error, "this directory does not have two runs; name what to compare");
        for (enum side side = A; side < SIDES; side++)
            g_ptr_array_add(names[side], g_strdup(runs->pdata[runs->len - SIDES + side]));
        return true;
    }
    uint32_t divider = 1;
    while (divider + 1 < count && !g_str_equal(operands[divider], "vs"))
        divider++;
    if (count > SIDES && divider + 1 == count)
        return tare_fail(error, "put `vs` between the repeats of A and those of B");
    for (uint32_t i = 0; i < count; i++)
        if ((count <= SIDES || i != divider) && !gather_runs(names[i >= divider], operands[i], error))
            return false;
    return names[A]->len + names[B]->len <= MOST_REPEATS ||
           tare_fail(error, "there are more than %d runs to compare", MOST_REPEATS);
}

static char *ranks_other_than(const struct selection *selection, uint32_t count) {
    GString *text = g_string_new(NULL);
    for (uint32_t rank = 0; rank < count; rank++) {
        const uint32_t first = rank;
        while (rank < count && !selects_rank(selection, rank))
            rank++;
        if (rank > first)
            g_string_append_printf(text, "%s%u", text->len ? "," : "", first);
        if (rank > first + 1)
            g_string_append_printf(text, "-%u", rank - 1);
    }
    return g_string_free(text, false);
}

// The one that the others wait for.
static uint32_t busiest_rank(const Summary *summary) {
    uint32_t busiest = 0;
    double most = 0, work = 0;
    for (uint32_t i = 0; i < summary->threads->len; i++) {
        const struct tare_thread_profile *thread = thread_at(summary, i);
        work = i && thread_at(summary, i - 1)->rank == thread->rank ? work : 0;
        work += g_array_index(summary->threads, struct thread_totals, i).by_kind[TARE_REGION_USER];
        busiest = work > most ? thread->rank : busiest;
        most = MAX(most, work);
    }
    return busiest;
}

// Within one run, a side that is not given has the ranks that the other lacks.
static bool choose_ranks(char *ranks[SIDES], const char *name, GError **error) {
    if (ranks[A] && ranks[B])
        return true;
    g_auto(Run) run = {0};
    g_auto(Summary) summary = {0};
    if (!find_finished_run(name, &run, error) || !load_summary(&summary, &run, NULL, error))
        return false;
    const uint32_t count = summary.processes->len;
    if (count < 2)
        return tare_fail(error, "%s has one rank; name another run to compare it with", name);
    if (!ranks[A] && !ranks[B])
        ranks[B] = g_strdup_printf("%u", busiest_rank(&summary));
    const enum side missing = ranks[A] ? B : A;
    __attribute__((cleanup(clear_selection))) struct selection given;
    if (!parse_selection(&given, ranks[!missing], NULL, error))
        return false;
    ranks[missing] = ranks_other_than(&given, count);
    return *ranks[missing] || tare_fail(error, "%s has no other ranks than %s", name, ranks[!missing]);
}

static bool load_side(Comparison *comparison, enum side side, const GPtrArray *names, GError **error) {
    if (!parse_selection(&comparison->selections[side], comparison->ranks[side], NULL, error))
        return false;
    for (uint32_t i = 0; i < names->len; i++) {
        g_array_set_size(comparison->repeats, comparison->repeats->len + 1);
        struct repeat *repeat = repeat_at(comparison, comparison->repeats->len - 1);
        if (!find_finished_run(names->pdata[i], &repeat->run, error) ||
            !load_summary(&repeat->summary, &repeat->run, &comparison->selections[side], error))
            return false;
        repeat->ranks = MAX(repeat->summary.processes->len, 1);
        repeat->scale = comparison->per_rank ? 1.0 / repeat->ranks : 1;
    }
    return true;
}

bool load_comparison(Comparison *comparison, char **operands, const char *ranks, const char *against,
                     GError **error) {
    g_autoptr(GPtrArray) of_a = g_ptr_array_new_with_free_func(g_free),
                         of_b = g_ptr_array_new_with_free_func(g_free);
    if (!name_runs(operands, (GPtrArray *[]){of_a, of_b}, error))
        return false;
    const bool within_run = of_b->len == 0;
    comparison->repeats = g_array_new(false, true, sizeof(struct repeat));
    comparison->first_of_b = of_a->len;
    comparison->ranks[A] = g_strdup(ranks);
    comparison->ranks[B] = g_strdup(against || within_run ? against : ranks);
    comparison->across_ranks = within_run || against;
    comparison->per_rank |= comparison->across_ranks;
    return (!within_run || choose_ranks(comparison->ranks, of_a->pdata[0], error)) &&
           load_side(comparison, A, of_a, error) && load_side(comparison, B, within_run ? of_a : of_b, error);
}
