// Decides whether B is a regression.
#include "diff/changes.h"

static void check(Changes *changes, const char *what, double growth, double base, double limit) {
    if (limit >= 0 && growth > base * limit / 100)
        add_sentence(changes->failures, "%s grew by %s (%s), and %g%% is allowed.", what,
                     format_seconds(growth), format_percent(growth, base), limit);
}

void apply_gate(Changes *changes, double total_limit, double region_limit) {
    const Comparison *comparison = changes->comparison;
    changes->failures = NEW_ROWS(const char *);
    FOR_EACH_RUN (run, comparison, B)
        if (!comparison->repeats[run].summary->run->is_complete) // a program that died early looks fast
            add_sentence(changes->failures, "%s is incomplete.",
                         comparison->repeats[run].summary->source.name);
    // Regions can stand out where the runtime does not. Their gains count too, as when work moves between
    // them.
    double net = 0;
    TARE_FOR_EACH (const struct difference, row, changes->sections[OF_REGIONS]) {
        net += row->change.stands_out ? row->delta : 0;
        if (row->change.stands_out && row->change.a > 0)
            check(changes, row->place.function, row->delta, row->change.a, region_limit);
    }
    const struct change runtime = changes->runtime;
    if (runtime.stands_out)
        check(changes, "The runtime", runtime.b - runtime.a, runtime.a, total_limit);
    else if (first_repeat(comparison, A)->ranks == first_repeat(comparison, B)->ranks &&
             runtime.b > runtime.a)
        check(changes, "The total time of the regions", net, changes->total_time[A], total_limit);
    if (total_limit >= 0 && !changes->failures->len && runtime.noise > runtime.a * total_limit / 100)
        add_sentence(changes->notes,
                     "Noise can hide a growth of the runtime by %s, which is more than the "
                     "threshold. More repeats make the gate tighter.",
                     format_percent(runtime.noise, runtime.a));
}
