// tare recover, and the same for a program that ends normally.
#include "common/command.h"
#include "common/run.h"
#include "common/summary.h"
#include "report/report.h"
#include "trace/finish/finish.h"
#include "trace/spool/spool.h"

static enum status recover(char **operands, GError **error) {
    g_auto(Run) run = {0};
    if (!find_run(operands[0], &run, error))
        return BAD_INPUT;
    if (!run.directory) {
        tare_set_error(error, "%s is an archive without a spool, so there is nothing to recover", run.anchor);
        return BAD_INPUT;
    }
    const bool was_finished = tare_run_is_finished(run.directory);
    g_auto(Summary) summary = {0};
    if (!tare_finish(run.directory, error) || !load_summary(&summary, &run, NULL, error))
        return BAD_INPUT;
    printf("%s %s\n", was_finished ? "Already finished:" : "Recovered", run.directory);
    print_last_places(&summary);
    return SUCCEEDED;
}

const struct command recover_command = {"recover",
                                        "[RUN]",
                                        "Finish the run of a job that died",
                                        "  tare recover tare-app-20270102-093000\n",
                                        NULL,
                                        0,
                                        1,
                                        recover};

static enum status finish(char **operands, GError **error) {
    char *slash;
    const unsigned long rank = strtoul(operands[2] ? operands[2] : "", &slash, 10),
                        ranks = *slash ? strtoul(slash + 1, NULL, 10) : 0;
    if (ranks > TARE_MOST_RANKS || rank >= MAX(ranks, 1))
        tare_set_error(error, "%s is no rank of a job", operands[2]);
    return !*error && tare_finish_rank(operands[0], operands[1], (uint32_t)rank, (uint32_t)ranks) ? SUCCEEDED
                                                                                                  : BAD_INPUT;
}

const struct command finish_command = {
    "finish", "DIRECTORY PROGRAM-SPELLING [RANK/RANKS]", "What a program runs at its exit", NULL, NULL, 2, 3,
    finish};
