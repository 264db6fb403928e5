// Who waited for whom, why, and what it cost: wait states, their causes, the critical path and POP
// efficiencies.
#pragma once

#include "common/summary.h"

enum pattern {
    LATE_SENDER,
    LATE_RECEIVER,
    LATE_PROGRESS,
    WAIT_AT_BARRIER,
    WAIT_AT_NXN,
    LATE_BROADCAST,
    EARLY_REDUCE,
    LOCK_CONTENTION,
    WAIT_ON_VALUE,
    LATE_PARTNER,
    WAIT_AT_JOIN,
    WAIT_ON_CONDITION,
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
typedef struct {
    GArray *waits, *causes, *critical_path, *findings;
    struct efficiency efficiency;
    const char *note;  // or NULL
    bool is_estimated; // from the windows of a trace with gaps
} Waits;

// All workers call this, and worker 0 gets the result. A worker that is alone imports another tool's archive
// into an empty summary in the same pass.
bool analyse_waits(Waits *waits, Summary *summary, const struct tare_team *team, GError **error);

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
