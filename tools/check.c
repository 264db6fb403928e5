// tare check
#include "check/check.h"
#include "common/summary.h"
#include "trace/finish/finish.h"

static enum status check(char **operands) {
    Run run = {0};
    MUST(look_for_finished_run(operands[0], &run, &failure));
    if (!run.directory)
        return check_archive(run.anchor) ? SUCCEEDED : CHECK_FAILED;
    MUST(tare_run_is_finished(run.directory) || tare_finish(run.directory, &failure));
    const Summary *summary = read_summary(&run, NULL, false, &failure);
    MUST(!g_error_matches(failure, G_FILE_ERROR, G_FILE_ERROR_NOMEM)); // which is no flaw of the run
    if (!summary) {
        print_paragraph("", "%s", failure->message);
        return CHECK_FAILED;
    }
    if (!summary->run->is_complete)
        print_paragraph("", "The run is incomplete: the program died.");
    if (run.anchor)
        return check_archive(run.anchor) ? SUCCEEDED : CHECK_FAILED;
    const bool needs_none = summary->run->mode == TARE_MODE_PROFILE;
    print_paragraph(
        "", needs_none ? "%s has a valid profile, and no trace by choice" : "%s has lost its traces.otf2",
        run.directory);
    return needs_none ? SUCCEEDED : CHECK_FAILED;
}

COMMAND(check, check, "[RUN]", "Validate a trace: definitions, nesting, order and matched messages",
        "  tare check\n  tare check scorep-app/traces.otf2\n");
