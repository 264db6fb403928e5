// What the callbacks of OpenMP's tool interface share.
#pragma once

#include "adapters/openmp/constructs.h"
#include "adapters/pthread/locks.h"

#include <omp-tools.h>

enum { MOST_OPEN = 1024, MOST_TEAMS = 32, MOST_HELD = 64, MOST_CALLERS = 64, KEPT_TEAMS = 64 };

struct held_lock {
    ompt_wait_id_t lock;
    struct tare_lock_turns turns;
    struct place *place;
};

// A parallel region that a thread has forked. Its workers read this as they start. The last few are kept, so
// that they stay in the workers' caches.
struct team {
    _Alignas(64) struct place *place;
    const struct team *first; // of those with its master and depth
    uint32_t caller_count, callers[MOST_CALLERS];
};

// The calling thread's part in a team.
struct membership {
    struct team_scope *members; // NULL if the region is not recorded
    uint32_t scope, index, task_count;
    uint32_t open_count, running_count; // before the team began
    bool has_ended, is_in_loop;
    bool is_traced, sums; // its start and its end; the constructs up to the next barrier
    uint32_t barriers;
    uint64_t round;
    uintptr_t continuation;
    struct place *place, *last_construct;
    uint64_t task; // the running one's creator and number; 0 for the implicit task
};

struct running_task {
    const ompt_data_t *data, *interrupted;
    uint64_t outer; // the membership's `task` before it
    uintptr_t token;
    bool was_resumed;
};

struct thread_state {
    uint32_t open_count, team_count, running_count;
    bool is_in_orphaned_loop; // outside any recorded team
    uint64_t fork_count;
    const ompt_data_t *last_parallel;
    uintptr_t open[MOST_OPEN]; // the tokens of the open constructs; 0 for those that are not recorded
    struct membership teams[MOST_TEAMS];
    struct place *taskloop; // whose tasks the runtime is creating
    struct place *lock_place;
    ompt_wait_id_t last_lock; // spares the map
    struct tare_lock_turns *last_turns;
    uint64_t lock_request;
    uint32_t held_count;
    struct held_lock held[MOST_HELD];
    struct running_task running[MOST_OPEN];
    struct team
        forked[KEPT_TEAMS + MOST_TEAMS]; // one for each depth of nesting follows those of the outermost
};

extern TARE_THREAD_LOCAL struct thread_state *openmp_state;

// NULL without memory.
static inline struct thread_state *own_state(void) {
    return openmp_state ? openmp_state : (openmp_state = tare_memory(sizeof *openmp_state));
}

// NULL outside a recorded team.
static inline struct membership *own_membership(void) {
    struct thread_state *state = openmp_state;
    struct membership *membership =
        state && state->team_count - 1 < MOST_TEAMS ? &state->teams[state->team_count - 1] : NULL;
    return membership && membership->members ? membership : NULL;
}

// As the team has it. Outside one, the thread decides alone.
static inline uintptr_t enter_construct(struct tare_call *call, bool stamped) {
    const struct membership *membership = own_membership();
    return (membership ? membership->sums : tare_should_team_sum(NULL)) ? tare_construct_sum(call, stamped)
                                                                        : tare_construct_enter(call, stamped);
}

static inline void keep_open(uintptr_t token) {
    struct thread_state *state = own_state();
    if (state && state->open_count++ < MOST_OPEN)
        state->open[state->open_count - 1] = token;
}

static inline bool can_open(const struct tare_call *call) {
    return call && own_state() && openmp_state->open_count < MOST_OPEN;
}

// `call` may be NULL, which keeps the nesting without recording anything.
static inline void open_construct(struct tare_call *call, bool stamped) {
    keep_open(can_open(call) ? enter_construct(call, stamped) : 0);
}

static inline void close_construct(bool stamped) {
    struct thread_state *state = openmp_state;
    if (!state || !state->open_count)
        return;
    if (--state->open_count < MOST_OPEN)
        tare_call_leave(state->open[state->open_count], stamped);
}

// If another thread reports that an untied task is complete, nothing is said to the one that ran its last
// part.
void return_to_task(const ompt_data_t *current);

void register_teams(ompt_set_callback_t set);
void register_tasks(ompt_set_callback_t set);
void register_locks(ompt_set_callback_t set);

#define ON(event, function) set(ompt_callback_##event, (ompt_callback_t)(function))
#pragma GCC diagnostic ignored "-Wunused-parameter" // OpenMP fixes the callbacks' signatures
