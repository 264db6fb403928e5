// Everything that is recorded for one thread. Only the thread itself touches it, except where noted.
#pragma once

#include "record/fork.h"
#include "record/sample/usage.h"
#include "record/system.h"
#include "record/windows.h"
#include "spool/fold.h"

#include <limits.h>

enum tare_frame_kind {
    TARE_FRAME_TWIN,
    TARE_FRAME_INLINE,
    TARE_FRAME_LOOP,
    TARE_FRAME_NAMED,
    TARE_FRAME_CONSTRUCT, // of a programming model; it has no place on the real stack
    TARE_FRAME_CONTINUED, // another thread's region, which this one works for
    TARE_FRAME_BRACKET,   // an untimed caller of the frame above; closes with it
    TARE_FRAME_ROOT,
};

#define TARE_ROOT_KEY (((uintptr_t)1 << 48) - 1)

// A region that is being timed.
struct tare_frame {
    uintptr_t key;   // an address on the stack; the frame is dead once the stack pointer is above it
    uintptr_t floor; // the real frame that holds the region is the first whose caller's stack reaches this
    uint32_t region;
    uint8_t kind;
    bool is_summed; // its call is in the sums, and its operations are left out
    uint16_t depth;
    uint32_t node;            // in the sums, while they have the thread's time
    struct tare_site *site;   // NULL if nobody wants its duration
    uint64_t start, children; // on the thread's net clock
};

// One call of a counted region that is timed as a spot check. It appears in the profile only.
struct tare_spot {
    uintptr_t key;
    struct tare_site *site;
    uint64_t start, children, calls, period;
};

// A timed call of a function that was compiled with -finstrument-functions.
struct tare_hooked_call {
    const void *function, *call_site;
    uintptr_t hook, stack_pointer, token;
    uint64_t untimed_inside; // open calls of the same function from the same site
};

// The payload of TARE_CODE_COSTS.
struct tare_costs {
    uint32_t event, uncertainty;
    uint64_t counters[TARE_MAX_COUNTERS];
};

// A stay in the slow path (events.h).
struct tare_visit {
    struct tare_thread *thread;
    uint64_t start;    // of the part that is not yet in the thread's own ticks
    uint64_t time;     // of the visit, on the net clock
    uint64_t backdate; // if not 0, when its event happened
    bool heavy;        // the counters were read at `start`
    long long counts[TARE_MAX_COUNTERS];
};

// See sums.h.
struct tare_sums {
    bool has_time, is_full;
    uint32_t cost;          // of an event, shifted by TARE_COST_SHIFT
    uint16_t written_depth; // of the frames that the stream has seen open
    uint64_t since, gap;    // when the stream stopped; the last gap in which the tree had to grow
    struct tare_tree_handle tree;
    size_t size;
};

enum { TARE_MAX_SPOTS = 8 };

struct tare_thread {
    // The fast path's. Its conditions are folded into `fast_limit`, which is NULL if it may not be used.
    uint32_t *cursor, *fast_limit;
    uint32_t *call_limit; // the same for adapters: NULL if an event needs more than the clock
    uint64_t last_time;
    struct tare_frame *top, *deepest;
    volatile uintptr_t busy; // a stack address while a probe runs, which keeps signal handlers out
    uint64_t *written;       // in the file: the position of the cursor, as `cursor / 4 + bias`
    uint64_t bias;
    struct tare_windows windows;
    struct tare_sums sums;

    uint32_t *ring, *limit, *ring_end;
    struct tare_thread_file *file;
    bool recording; // false if there is no file, or events no longer reach it
    bool dormant;   // in a forked child that has yet to make its run
    uint32_t number;
    uint32_t *backlog; // events that the disk has refused so far; it ends in the ring
    uint64_t backlog_written;
    uint64_t other_words, untimed_events, archive_bytes, spool_words; // to estimate the size of the trace
    struct tare_tree_file *tree_start, *tree_file;
    struct tare_tree_file *tree_state; // the first of those; NULL while tracing
    size_t tree_file_size;
    struct tare_tree_handle tree;

    uint64_t own_ticks, reported_own_ticks; // spent in Tare; the net clock leaves them out
    uint64_t counted_calls;                 // since their cost was last reported
    uint64_t counting_ticks;                // that samples have found in GCC's hooks since then
    uint32_t spot_cost, count_cost;         // shifted by TARE_COST_SHIFT
    struct tare_costs costs;
    uint64_t next_calibration;
    bool calibrating;
    int counters; // a handle, or -1
    long long own_counts[TARE_MAX_COUNTERS];

    // The default mode's.
    bool has_counted;
    bool has_untimed_callers; // since it has counted, or since the program has no probes
    uint32_t counted_sites, spot_count;
    int64_t budget; // events
    uint64_t budget_time, random;
    struct tare_spot spots[TARE_MAX_SPOTS];
    struct tare_site *watched_sites;
    uint64_t next_watch;

    struct tare_bursts *bursts; // of `tare flags --streams`; in the arena

    // Under the lock or atomic, from any thread. Calibration saves and restores all that comes before.
    struct tare_thread *next, **link;
    struct tare_attachment *attachments, **attachment_of_unit;
    uint32_t attachment_room;
    bool has_unsaved_counts;
    intptr_t *cells, **cells_pointer; // the second is the address of its tare_cells
    struct tare_mapping *mappings;
    char *block_space, *block_space_end;
    struct tare_arena arena; // holds this structure too
    unsigned destructor_rounds;
    _Atomic bool draining;

    struct tare_caller_cache *caller_cache;
    struct tare_schedule schedule;  // when its record started
    uint64_t unstored_microseconds; // of samples that were left out of the timeline
    struct tare_visit own_work;
    bool has_last_operation;
    struct tare_operation last_operation;
    uint64_t operations[TARE_OPERATION_SLOTS][TARE_OPERATION_PARTS];
    uint64_t discarded_position;
    _Alignas(
        8) uint32_t scratch[4096]; // stands in for the ring while calibrating, or when nothing is recorded
    char path[PATH_MAX];           // kept off the stack, which may be small
    struct tare_frame frames[TARE_MAX_DEPTH];
    uint32_t hooked_count;
    struct tare_hooked_call *hooked,
        no_hooked_call; // the first stays empty, and is alone until more are needed
};

extern TARE_THREAD_LOCAL struct tare_thread *tare_self;
extern struct tare_thread *tare_threads; // under the lock

// The calling thread, started or woken if need be. NULL before the runtime is ready, inside it, or without
// memory.
struct tare_thread *tare_thread(void);
// The same for a new thread whose creator has reserved its number.
struct tare_thread *tare_numbered_thread(uint32_t reserved_number);
void tare_threads_prepare(void);
// Closes the thread's frames and its stream.
void tare_thread_stop(struct tare_thread *thread);
// False without memory.
bool tare_prepare_hooked_calls(struct tare_thread *thread);
// In a forked child, under the lock: the one thread that is left starts afresh and dormant, inside the same
// frames. `is_late` says that its old slots may still be in use.
void tare_thread_restart_in_child(bool is_late);
// In a child that cannot be measured: lets go of the parent's slots.
void tare_threads_give_up(void);

// Marks the thread busy, unless it is, or is a copy of the parent's.
static inline bool tare_claim(struct tare_thread *thread, uintptr_t stack_address) {
    if (thread->busy || tare_is_unnoticed_child())
        return false;
    thread->busy = stack_address;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static inline uint64_t tare_random(struct tare_thread *thread) {
    thread->random = thread->random * 6364136223846793005u + 1442695040888963407u;
    return thread->random >> 16;
}

static inline void tare_release(struct tare_thread *thread) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = 0;
}

static inline bool tare_frame_is_open_above(const struct tare_frame *frame, uint32_t region) {
    while (frame->kind != TARE_FRAME_ROOT && frame->region != region)
        frame--;
    return frame->kind != TARE_FRAME_ROOT;
}
