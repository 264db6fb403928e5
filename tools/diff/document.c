// A comparison as JSON.
#include "diff/changes.h"

static json_t *with_times(json_t *row, const Comparison *comparison, struct change change,
                          const double *seconds) {
    json_t *runs = JSON_LIST(side, SIDES,
                             JSON_LIST(i, count_on(comparison, side), seconds[comparison->first[side] + i]));
    return JSON_ADD(row, MEMBER("delta_s", change.b - change.a),
                    MEMBER("seconds", JSON_PAIR(change.a, change.b)), MEMBER("noise_s", change.noise),
                    MEMBER("significant", change.stands_out), MEMBER("runs_s", runs));
}

static json_t *describe_time(const Comparison *comparison, const struct difference *row) {
    const double *iterations = row->iterations_per_call;
    json_t *object = JSON_ADD(
        with_times(describe_place("name", row->place), comparison, row->change,
                   series(row->item, row->measure)),
        MEMBER("estimated", row->item->estimated), MEMBER("cause", cause_name(row)),
        MEMBER("calls", JSON_PAIR(row->counts[A], row->counts[B])), MEMBER("from_calls_s", row->from_calls),
        MEMBER("from_each_call_s", row->from_each_call), MEMBER("from_waiting_s", row->from_waiting));
    if (iterations[A] + iterations[B] > 0)
        JSON_ADD(object, MEMBER("iterations_per_call", JSON_PAIR(iterations[A], iterations[B])));
    return object;
}

static json_t *rank_or_null(uint32_t rank) {
    return rank == TARE_NONE ? json_null() : json_integer(rank);
}

static json_t *describe_difference(const Comparison *comparison, enum section section,
                                   const struct difference *row) {
    const struct item *item = row->item;
    if (section == OF_REGIONS)
        return describe_time(comparison, row);
    if (section == OF_PATHS)
        return JSON_ADD(describe_time(comparison, row), MEMBER("path", tare_json_texts(names_on_path(item))),
                        MEMBER("inclusive", (bool)(row->measure == INCLUSIVE)));
    json_t *object =
        section == OF_MESSAGES
            ? JSON_OBJECT(MEMBER("kind", row->place.function), MEMBER("from", rank_or_null(item->from)),
                          MEMBER("to", rank_or_null(item->to)))
            : describe_place(section == OF_LOOPS ? "function" : "name", row->place);
    if (sections[section].count_key)
        JSON_ADD(object, MEMBER(sections[section].count_key, JSON_PAIR(row->counts[A], row->counts[B])));
    return JSON_ADD(object, MEMBER("counter", item->counter), MEMBER("delta", row->delta),
                    MEMBER("significant", row->change.stands_out),
                    MEMBER(sections[section].measure_key, JSON_PAIR(row->change.a, row->change.b)));
}

static json_t *describe_side(const Changes *changes, enum side side) {
    const Comparison *comparison = changes->comparison;
    const struct repeat *first = first_repeat(comparison, side);
    return JSON_OBJECT(
        MEMBER("runs", JSON_LIST(i, count_on(comparison, side), describe_run(first[i].summary))),
        MEMBER("selection", JSON_VALUE(comparison->ranks[side]) ?: json_null()),
        MEMBER("ranks", first->ranks), MEMBER("total_s", changes->total_time[side]));
}

static json_t *describe_parting(const struct parting_group *group) {
    json_t *sides = json_array();
    for (const struct parting_side *side = group->sides; side < group->sides + SIDES; side++)
        json_array_append_new(sides, JSON_OBJECT(MEMBER("rank", side->rank), MEMBER("thread", side->thread),
                                                 MEMBER("time_s", side->time), MEMBER("length", side->length),
                                                 MEMBER("only", tare_json_texts(side->only))));
    return JSON_ADD(describe_place("region", place_of(group->region)), MEMBER("step", group->step),
                    MEMBER("after", group->after), MEMBER("sides", sides), MEMBER("count", group->count));
}

static json_t *describe_alignment(const struct alignment *all) {
    return JSON_OBJECT(
        MEMBER("summary", all->summary), MEMBER("places", all->places),
        MEMBER("steps", JSON_LIST(side, SIDES, all->steps[side])),
        MEMBER("unmatched", JSON_LIST(side, SIDES, all->unmatched[side])),
        MEMBER("partings", JSON_ROWS(struct parting_group, group, all->groups, describe_parting(group))));
}

json_t *describe_changes(const Changes *changes) {
    const Comparison *comparison = changes->comparison;
    json_t *settings = json_array();
    for (enum fact fact = 0; fact < FACTS; fact++)
        if (is_other_setting(changes, fact))
            json_array_append_new(settings,
                                  json_pack("{ss s[ss]}", "name", fact_headings[fact], "values",
                                            changes->facts[A].texts[fact], changes->facts[B].texts[fact]));
    json_t *document = JSON_OBJECT(
        MEMBER("format", 1u), MEMBER("sides", JSON_LIST(side, SIDES, describe_side(changes, side))),
        MEMBER("settings", settings), MEMBER("per_rank", comparison->per_rank),
        MEMBER("runtime", with_times(json_object(), comparison, changes->runtime, changes->runtimes)),
        MEMBER("notes", tare_json_texts(changes->notes)));
    for (enum section section = 0; section < SECTIONS; section++)
        json_object_set_new(document, sections[section].key,
                            JSON_ROWS(struct difference, row, changes->sections[section],
                                      describe_difference(comparison, section, row)));
    return JSON_ADD(document,
                    MEMBER("alignment", changes->alignment ? describe_alignment(changes->alignment) : NULL),
                    MEMBER("failures", changes->failures ? tare_json_texts(changes->failures) : NULL));
}
