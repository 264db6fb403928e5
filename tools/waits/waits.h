// Who waited for whom, why, and what it cost: wait states, their causes, the critical path and POP
// efficiencies.
#pragma once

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
    double excess; // how much longer a culprit took there than the waiter, or the critical path than the mean
    uint32_t rank, thread;
    bool is_device;
    uint64_t site; // stands for the place; for a wait, with its call
    GArray *parts; // of merged rows, largest first
    // The rest is of a wait.
    enum pattern pattern;
    struct place call;
    const char *path, *callers; // the latter are the nearest few of the user's around its own function
    double out_of_order;
    GArray *causes;
    uint64_t main_cause; // a site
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

// All workers call this, and worker 0 gets the result. A worker that is alone makes the profile of another
// tool's archive in the same pass, and leaves it in the run.
bool analyse_waits(Waits *waits, Run *run, const struct selection *selection, const struct tare_team *team,
                   GError **error);

// rows.c
static inline struct wait_row *wait_row_at(const GArray *rows, uint32_t index) {
    return &g_array_index(rows, struct wait_row, index);
}
double seconds_of(const GArray *rows);
enum { BY_THREAD = 1, BY_SITE = 2, BY_PATTERN = 4, BY_CALLERS = 8, BY_CAUSE = 16 };
// One row for all that are alike in these respects, largest first. It is their largest, with the times of
// all.
GArray *merge_rows(const GArray *rows, unsigned by);
// The causes of these waits, merged.
GArray *gather_causes(const GArray *waits, unsigned by);
// The threads that have a part in these rows, but none with under a tenth of the largest part.
GArray *find_party(const GArray *rows);

// tables.c
// For a table of waits or causes, one with a row for all who share a place. Others stay as they are.
struct listing group_waits(const Report *report, struct listing table);
// The report refers to `waits`.
void add_waits(Report *report, const Waits *waits);
json_t *describe_efficiency(const Report *report);
void print_waits(const Report *report);
