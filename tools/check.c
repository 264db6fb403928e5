// tare check
#include "check/check.h"
#include "common/command.h"
#include "common/summary.h"
#include "common/text.h"
#include "trace/finish/finish.h"

static enum status check(char **operands, GError **error) {
    g_auto(Run) run = {0};
    if (!find_finished_run(operands[0], &run, error))
        return BAD_INPUT;
    if (!run.directory)
        return check_archive(run.anchor) ? SUCCEEDED : CHECK_FAILED;
    if (!tare_run_is_finished(run.directory) && !tare_finish(run.directory, error))
        return BAD_INPUT;
    g_auto(Summary) summary = {0};
    g_autoptr(GError) flaw = NULL;
    if (!load_summary(&summary, &run, NULL, &flaw)) {
        if (g_error_matches(flaw, G_FILE_ERROR, G_FILE_ERROR_NOMEM)) // which is no flaw of the run
            tare_set_error(error, "%s", flaw->message);
        else
            print_paragraph("", flaw->message);
        return CHECK_FAILED;
    }
    if (!summary.run->is_complete)
        print_paragraph("", "The run is incomplete: the program died.");
    if (run.anchor)
        return check_archive(run.anchor) ? SUCCEEDED : CHECK_FAILED;
    const bool needs_none = summary.run->mode == TARE_MODE_PROFILE;
    print_paragraph("", format(needs_none ? "%s has a valid profile, and no trace by choice"
                                          : "%s has lost its traces.otf2",
                               run.directory));
    return needs_none ? SUCCEEDED : CHECK_FAILED;
}

const struct command check_command = {"check",
                                      "[RUN]",
                                      "Validate a trace: definitions, nesting, order and matched messages",
                                      "  tare check\n  tare check scorep-app/traces.otf2\n",
                                      NULL,
                                      0,
                                      1,
                                      check};
