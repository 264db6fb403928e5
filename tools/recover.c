// tare recover, and the same for a program that ends normally.
#include "report/report.h"
#include "trace/finish/finish.h"
#include "trace/spool/spool.h"

static enum status recover(char **operands) {
    Run run = {0};
    MUST(look_for_run(operands[0], &run, &failure));
    require(run.directory, "%s is an archive without a spool, so there is nothing to recover", run.anchor);
    const bool was_finished = tare_run_is_finished(run.directory);
    MUST(tare_finish(run.directory, &failure));
    const Summary *summary = load_summary(run.directory, NULL);
    printf("%s %s\n", was_finished ? "Already finished:" : "Recovered", run.directory);
    print_last_places(summary);
    return SUCCEEDED;
}

COMMAND(recover, recover, "[RUN]", "Finish the run of a job that died",
        "  tare recover tare-app-20270102-093000\n");

static enum status finish(char **operands) {
    char *slash;
    const unsigned long rank = strtoul(operands[2] ? operands[2] : "", &slash, 10),
                        ranks = *slash ? strtoul(slash + 1, NULL, 10) : 0;
    require(ranks <= TARE_MOST_RANKS && rank < MAX(ranks, 1), "%s is no rank of a job", operands[2]);
    return tare_finish_rank(operands[0], operands[1], (uint32_t)rank, (uint32_t)ranks) ? SUCCEEDED
                                                                                       : BAD_INPUT;
}

COMMAND(finish, finish, "DIRECTORY PROGRAM-SPELLING [RANK/RANKS]", "What a program runs at its exit", NULL);
