// Who waited for whom, why, and what it cost: wait states, their causes, the critical path and POP
// efficiencies.
#ifndef TARE_TOOLS_WAITS_H
#define TARE_TOOLS_WAITS_H

#include "report/report.h"
#include "trace/team.h"

// clang-format off
#define PATTERNS(X) \
    X(LATE_SENDER, "late_sender") \
    X(LATE_RECEIVER, "late_receiver") \
    X(LATE_PROGRESS, "late_progress") \
    X(AT_BARRIER, "wait_at_barrier") \
    X(AT_NXN, "wait_at_nxn") \
    X(LATE_BROADCAST, "late_broadcast") \
    X(EARLY_REDUCE, "early_reduce") \
    X(CONTENTION, "lock_contention") \
    X(ON_VALUE, "wait_on_value") \
    X(LATE_PARTNER, "late_partner") \
    X(AT_JOIN, "wait_at_join") \
    X(ON_CONDITION, "wait_on_condition")
// clang-format on

enum pattern {
#define X(identifier, name) identifier,
    PATTERNS(X)
#undef X
        NO_PATTERN // for the start of a job or a thread, or of a device without work
};

// A wait, a cause, or a region on the critical path. Its texts are interned.
struct wait_row {
    struct place place;
    double seconds;
    uint32_t rank, thread; // of a wait or a cause
    double imbalance;      // on the critical path
    // The rest is of a wait.
    enum pattern pattern;
    const char *call, *path, *callers;
    double out_of_order;
};

struct efficiency {
    double parallel, load_balance, communication, serialisation, transfer; // all 0 if unknown
};

// The arrays are NULL if there is no trace of several threads.
typedef struct waits {
    GArray *waits, *causes, *critical_path, *findings;
    struct efficiency efficiency;
    const char *note; // or NULL
} Waits;

void clear_waits(Waits *waits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Waits, clear_waits)

// All workers call this, and worker 0 gets the result. A worker that is alone makes the profile of another
// tool's archive in the same pass, and leaves it in the run.
bool analyse_waits(Waits *waits, Run *run, const struct selection *selection, const struct tare_team *team,
                   GError **error);

// tables.c
// For a table of waits or causes, one with a row for all who share a place. Others stay as they are.
struct listing group_waits(const Report *report, struct listing table);
// The report refers to `waits`.
void add_waits(Report *report, const Waits *waits);
json_t *describe_efficiency(const Report *report);
void print_waits(const Report *report);

#endif
