// Sentences on how far the numbers can be trusted, and on whatever was lost or repaired.
#include "report/report.h"

double total_uncertainty(const Summary *summary) {
    // What stays in, on real programs: up to this much for a loop's entry and for a counted call. Where that
    // adds up to more, the optimiser has taken the counts out of their loops.
    const double for_entry = 1e-9, for_call = 0.5e-9, most_of_counting = 0.1, of_sampling = 0.01;
    const uint32_t threads = summary->threads->len;
    double of_events = 0;
    for (uint32_t i = 0; i < threads; i++)
        of_events = MAX(of_events, thread_at(summary, i)->uncertainty);
    const double entries = SUM(i, summary->definitions.loops->len, (double)summary->loops[i].entries),
                 calls = SUM(i, summary->definitions.regions->len,
                             (double)totals_of(summary, i)->totals.calls -
                                 (double)totals_of(summary, i)->totals.timed_calls);
    return of_events + of_sampling * summary->runtime +
           MIN((for_entry * entries + for_call * MAX(calls, 0)) / MAX(threads, 1),
               most_of_counting * summary->runtime);
}

static void note_compensation(const Summary *summary, GArray *notes) {
    const double uncertainty = total_uncertainty(summary),
                 clamped = SUM(i, summary->threads->len, thread_at(summary, i)->clamped);
    if (!summary->run->is_compensated) {
        add_sentence(notes, "Times are as measured, with the tool's own overhead in them.");
        return;
    }
    add_sentence(notes, "Tare took %s of its own out of %s. The total is good to about %s (%s).",
                 format_seconds(MAX(summary->raw_runtime - summary->runtime, 0)),
                 format_seconds(summary->raw_runtime), format_seconds(uncertainty),
                 format_percent(uncertainty, summary->runtime));
    if (uncertainty > 0.15 * summary->runtime && summary->run->mode == TARE_MODE_FULL)
        add_sentence(
            notes, "Timing every call cost a lot here. Regions under 100 ns a call may be far off, and come "
                   "out too short if they wait on one chain of results. The default mode does better.");
    if (clamped > 0.001 * summary->runtime)
        add_sentence(notes, "%s of overhead stayed in, because time would have run backwards.",
                     format_seconds(clamped));
}

static void note_estimates(const Summary *summary, GArray *notes) {
    uint32_t estimated = 0;
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++)
        estimated += totals_of(summary, i)->totals.timed_calls < totals_of(summary, i)->totals.calls;
    const double points = 100 * share_error(summary);
    if (estimated)
        add_sentence(
            notes, "%u short and frequent %s not timed on every call. All calls were counted.%s%s", estimated,
            estimated == 1 ? "region was" : "regions were",
            ANY(i, summary->threads->len, thread_at(summary, i)->sampled)
                ? ""
                : " Their times came from spot checks or stayed with the caller.",
            summary->definitions.counters->len ? " Their counters stay with the nearest timed caller." : "");
    const struct tare_definitions *definitions = &summary->definitions;
    if (ANY(i, definitions->loops->len,
            tare_loop(definitions, i)->counts_are_estimated && summary->loops[i].entries) ||
        ANY(i, definitions->regions->len,
            tare_region(definitions, i)->counts_are_estimated && totals_of(summary, i)->totals.calls))
        add_sentence(
            notes,
            "Counts with a ~ are guesses, because counting there would have changed the optimised code. "
            "Build with `tare flags --exact` to count them all the same.");
    if (points > 20)
        add_sentence(notes, "Times with a ~ came from too few samples to trust.");
    else if (points > 0)
        add_sentence(notes, "Times with a ~ came from samples, and each share is good to %.1f points.",
                     points);
    TARE_FOR_EACH (const struct tare_module_facts, module, summary->run->modules)
        if (module->is_missing)
            add_sentence(
                notes,
                "%s was gone or rebuilt when the run was finished, so samples in it have no lines or names.",
                module->path);
}

static void note_parameters(const struct tare_run_profile *run, GArray *notes) {
    if (*run->unread_parameters)
        add_sentence(notes,
                     "Parameters are written name=value, and each once, so this part of "
                     "TARE_PARAMS is not used: %s",
                     run->unread_parameters);
    TARE_FOR_EACH (const struct tare_parameter, parameter, run->parameters)
        if (parameter->text && g_ascii_isdigit(parameter->text[strspn(parameter->text, "+-.")]))
            add_sentence(notes,
                         "The parameter %s=%s is kept as text, because it is not clearly one number. "
                         "To model it, write it like 1500, 1.5 or 1e6.",
                         parameter->name, parameter->text);
}

void add_notes(Report *report) {
    static const char *const incidents[] = {
#define X(identifier, key, sentence) sentence,
        TARE_INCIDENTS(X)
#undef X
    };
    const Summary *summary = report->summary;
    const struct tare_run_profile *run = summary->run;
    GArray *notes = report->notes = add_table(report, NULL, sizeof(char *), NULL);
    if (summary->source.is_live && !run->is_complete)
        add_sentence(notes, "This run is still going; these are its numbers so far.");
    else if (!run->is_complete)
        add_sentence(notes,
                     "This run is incomplete: the program died. It has all that was recorded until then.");
    if (!run->is_complete && report->gpu)
        add_sentence(notes,
                     "It may lack the last 0.3 s of the work on GPUs, and what ran beside unfinished work.");
    if (!report->regions->len && summary->selection->has_window)
        add_sentence(notes, "This part of the run has no data: no region was open in it.");
    else if (!report->regions->len && !report->files->len && !report->heap)
        add_sentence(notes,
                     "This run has no data: no function, named region or library call was recorded. Check "
                     "that the sources were compiled with `tare flags`, and that no filter or pause "
                     "leaves everything out.");
    note_parameters(run, notes);
    if (summary->selection->has_window)
        add_sentence(
            notes,
            "This part of the run comes from the trace, so only timed calls are counted, and loops are not.");
    else
        note_compensation(summary, notes);
    note_estimates(summary, notes);
    if (summary->selection->under)
        add_sentence(notes,
                     "Times and shares are those under %s. The counts of its loops, the threads and the "
                     "efficiency are "
                     "those of the whole run.",
                     summary->selection->under);
    if (run->ranks > 1 && (run->mode == TARE_MODE_PROFILE || summary->incidents[TARE_TRACE_LIMIT]))
        add_sentence(
            notes, "A profile keeps no messages, so it has no waits, and how far Tare has delayed each rank "
                   "through the others is an estimate.");
    if (run->lacks_counted_calls)
        add_sentence(notes,
                     "This shows only the timed calls in the trace. The rest are in profile.jsonl, which is "
                     "not beside it.");
    double paused = 0;
    for (uint32_t i = 0; i < summary->threads->len; i++)
        paused = paused > 0 ? paused : thread_at(summary, i)->paused;
    if (paused > 0)
        add_sentence(notes, "Recording was paused for %s.", format_seconds(paused));
    for (size_t i = 0; i < G_N_ELEMENTS(incidents); i++)
        if (summary->incidents[i])
            add_sentence(notes, "%s: %s.", incidents[i], format_count(summary->incidents[i]));
}
