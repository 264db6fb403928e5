// A comparison as JSON.
#include "diff/changes.h"

static json_t *pair(double a, double b) {
    return JSON_ARRAY(JSON_VALUE(a), JSON_VALUE(b));
}

static json_t *with_times(json_t *row, const Comparison *comparison, struct change change,
                          const double *seconds) {
    json_t *runs = JSON_ARRAY(json_array(), json_array());
    for (uint32_t run = 0; run < comparison->repeats->len; run++)
        json_array_append_new(json_array_get(runs, run >= comparison->first_of_b), json_real(seconds[run]));
    return JSON_ADD(row, MEMBER("delta_s", change.b - change.a), MEMBER("seconds", pair(change.a, change.b)),
                    MEMBER("noise_s", change.noise), MEMBER("significant", change.stands_out),
                    MEMBER("runs_s", runs));
}

static json_t *describe_place(const char *key, const struct difference *row) {
    return JSON_OBJECT(MEMBER(key, row->item->name), MEMBER("file", row->file), MEMBER("line", row->line));
}

static json_t *describe_time(const Comparison *comparison, const struct difference *row) {
    const double *iterations = row->iterations_per_call;
    return JSON_ADD(
        with_times(describe_place("name", row), comparison, row->change, series(row->item, row->measure)),
        MEMBER("estimated", row->item->estimated), MEMBER("cause", cause_name(row)),
        MEMBER("calls", pair(row->counts[A], row->counts[B])), MEMBER("from_calls_s", row->from_calls),
        MEMBER("from_each_call_s", row->from_each_call), MEMBER("from_waiting_s", row->from_waiting),
        MEMBER("iterations_per_call",
               iterations[A] + iterations[B] > 0 ? pair(iterations[A], iterations[B]) : NULL));
}

static json_t *rank_or_null(uint32_t rank) {
    return rank == TARE_NONE ? json_null() : json_integer(rank);
}

static const struct {
    const char *key, *count_key, *measure_key;
} keys[SECTIONS] = {[OF_REGIONS] = {.key = "regions"},
                    [OF_PATHS] = {.key = "callpaths"},
                    [OF_CALLS] = {"calls", NULL, "calls"},
                    [OF_LOOPS] = {"loops", "entries", "iterations"},
                    [OF_MESSAGES] = {"messages", "count", "bytes"},
                    [OF_COUNTERS] = {"counters", NULL, "values"}};

static json_t *describe_difference(const Comparison *comparison, enum section section,
                                   const struct difference *row) {
    const struct item *item = row->item;
    if (section == OF_REGIONS)
        return describe_time(comparison, row);
    if (section == OF_PATHS) {
        g_autoptr(GArray) names = names_on_path(item);
        return JSON_ADD(describe_time(comparison, row), MEMBER("path", tare_json_texts(names)),
                        MEMBER("inclusive", (bool)(row->measure == INCLUSIVE)));
    }
    json_t *object = section == OF_MESSAGES
                         ? JSON_OBJECT(MEMBER("kind", item->name), MEMBER("from", rank_or_null(item->from)),
                                       MEMBER("to", rank_or_null(item->to)))
                         : describe_place(section == OF_LOOPS ? "function" : "name", row);
    if (keys[section].count_key)
        JSON_ADD(object, MEMBER(keys[section].count_key, pair(row->counts[A], row->counts[B])));
    return JSON_ADD(object, MEMBER("counter", item->counter), MEMBER("delta", row->delta),
                    MEMBER("significant", row->change.stands_out),
                    MEMBER(keys[section].measure_key, pair(row->change.a, row->change.b)));
}

static json_t *describe_side(const Changes *changes, enum side side) {
    const Comparison *comparison = changes->comparison;
    json_t *runs = json_array();
    for (uint32_t run = first_of(comparison, side); run < end_of(comparison, side); run++)
        json_array_append_new(runs, describe_run(&repeat_at(comparison, run)->summary));
    return JSON_OBJECT(
        MEMBER("runs", runs),
        MEMBER("selection", comparison->ranks[side] ? JSON_VALUE(comparison->ranks[side]) : json_null()),
        MEMBER("ranks", first_repeat(comparison, side)->ranks), MEMBER("total_s", changes->total_time[side]));
}

json_t *describe_changes(const Changes *changes) {
    const Comparison *comparison = changes->comparison;
    json_t *settings = json_array();
    for (enum fact fact = 0; fact < FACTS; fact++)
        if (is_other_setting(changes, fact))
            json_array_append_new(
                settings,
                JSON_OBJECT(MEMBER("name", fact_headings[fact]),
                            MEMBER("values", JSON_ARRAY(JSON_VALUE(changes->facts[A].texts[fact]),
                                                        JSON_VALUE(changes->facts[B].texts[fact])))));
    json_t *document = JSON_OBJECT(
        MEMBER("format", 1u),
        MEMBER("sides", JSON_ARRAY(describe_side(changes, A), describe_side(changes, B))),
        MEMBER("settings", settings), MEMBER("per_rank", comparison->per_rank),
        MEMBER("runtime", with_times(json_object(), comparison, changes->runtime, changes->runtimes)),
        MEMBER("notes", tare_json_texts(changes->notes)));
    for (enum section section = 0; section < SECTIONS; section++) {
        json_t *rows = json_array();
        TARE_FOR_EACH (const struct difference, row, changes->sections[section])
            json_array_append_new(rows, describe_difference(comparison, section, row));
        json_object_set_new(document, keys[section].key, rows);
    }
    return JSON_ADD(document, MEMBER("alignment", json_incref(changes->alignment)),
                    MEMBER("failures", changes->failures ? tare_json_texts(changes->failures) : NULL));
}
