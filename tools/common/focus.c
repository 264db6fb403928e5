#include "common/focus.h"
#include "common/samples.h"

bool is_named(const struct tare_region *region, const char *name) {
    const size_t length = strlen(name);
    // In C++ a scope or a result may come before it, and template arguments or parameters after it.
    for (const char *at = region->name; length && (at = strstr(at, name)); at++)
        if ((at == region->name || at[-1] == ':' || at[-1] == ' ') && strchr("(<", at[length]) &&
            strcspn(region->name, "<") >= (size_t)(at - region->name) && region->kind != TARE_REGION_LOOP &&
            region->kind != TARE_REGION_SYSTEM)
            return true;
    return g_str_equal(region->name, name) || g_str_equal(region->linker_name, name) ||
           (strpbrk(name, "*?") && g_pattern_match_simple(name, region->name));
}

// Only the calls on the remaining paths count, and only the loops of their functions.
static void recount(Summary *summary) {
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++) {
        struct region_totals *region = totals_of(summary, i);
        region->totals.calls = region->totals.timed_calls = 0;
        region->seen = false;
    }
    for (uint32_t i = 1; i < summary->tree.paths->len; i++) {
        struct region_totals *region = totals_of(summary, path_at(summary, i)->region);
        region->totals.calls += path_at(summary, i)->totals.calls;
        region->totals.timed_calls += path_at(summary, i)->totals.timed_calls;
        region->seen = true;
    }
    for (uint32_t i = 0; i < summary->definitions.loops->len; i++)
        if (!totals_of(summary, tare_loop(&summary->definitions, i)->region)->seen)
            summary->loops[i] = (struct loop_totals){0};
}

void narrow_summary(Summary *summary) {
    const struct selection *selection = summary->selection;
    struct tare_call_tree whole = summary->tree;
    tare_call_tree_init(&summary->tree, whole.counter_count);
    g_autofree uint32_t *kept = g_new0(uint32_t, whole.paths->len);
    g_autofree bool *is_dropped = g_new0(bool, whole.paths->len);
    for (uint32_t i = 1; i < whole.paths->len; i++) {
        const struct tare_call_path *path = tare_path(&whole, i);
        const struct tare_region *region = tare_region(&summary->definitions, path->region);
        is_dropped[i] = is_dropped[path->parent] ||
                        (selection->skips_startup &&
                         (region->class == TARE_CLASS_STARTS || region->class == TARE_CLASS_ENDS));
        if (is_dropped[i]) {
            totals_of(summary, path->region)->seen = false;
        } else if (kept[path->parent] || !selection->under || is_named(region, selection->under)) {
            kept[i] = tare_obtain_path(&summary->tree, kept[path->parent], path->region,
                                       path->recursive && kept[path->parent]);
            tare_add_path_totals(&summary->tree, kept[i], &path->totals);
        }
    }
    tare_call_tree_clear(&whole);
    require(!selection->under || summary->tree.paths->len > 1,
            "--under: %s has no region named %s; `tare report --all` lists them", summary->source.name,
            selection->under);
    TARE_FOR_EACH (struct sampled_stack, stack, summary->samples->stacks) {
        stack->timed = kept[stack->timed];
        stack->path = kept[stack->path];
    }
    if (selection->under)
        recount(summary);
    for (uint32_t i = 1; i < summary->tree.paths->len; i++)
        totals_of(summary, path_at(summary, i)->region)->seen = true;
}
