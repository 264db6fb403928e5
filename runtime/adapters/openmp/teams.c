// Parallel regions, work sharing and barriers.
#include "adapters/openmp/ompt.h"

#include <stdatomic.h>
#include <string.h>

// The data of a parallel region is the address of its team, and above that how often the master has forked.
// The lowest bit says that it is summed up.
enum { ADDRESS_BITS = 48, KEPT_ENDS = 32, IS_SUMMED = 1 };

// Teams of one master, depth and size are taken to have the same members.
struct team_scope {
    uint32_t number;
    _Atomic bool sums_after[2]; // even and odd barriers
    char apart[64];             // what changes has cache lines of its own
    struct {
        _Atomic uint64_t round, time;
    } ends[KEPT_ENDS]; // of the latest teams' last barriers
    char apart_again[64];
    _Atomic bool is_defined[];
};

static struct team_scope *scope_of(const struct team *team, uint32_t size, uint32_t index) {
    static struct tare_map scopes;
    static struct tare_arena arena;
    const uint64_t key = (uintptr_t)team->first * 0x9e3779b97f4a7c15u + size;
    struct team_scope *scope = (void *)tare_map_get(&scopes, key);
    if (!scope) {
        // Two members may both define it; the key makes them one.
        const uint32_t number = tare_define_scope(&(struct tare_scope_entry){.key = key,
                                                                             .kind = TARE_SCOPE_TEAM,
                                                                             .paradigm = OTF2_PARADIGM_OPENMP,
                                                                             .is_local = true,
                                                                             .parent = TARE_NONE,
                                                                             .size = size,
                                                                             .first_group = size},
                                                  NULL, "");
        sigset_t signals;
        tare_lock(&signals);
        if (!(scope = (void *)tare_map_get(&scopes, key)) &&
            (scope = tare_arena_take(&arena, sizeof *scope + size))) {
            scope->number = number;
            tare_map_put(&scopes, key, (uintptr_t)scope);
        }
        tare_unlock(&signals);
    }
    if (scope && !scope->is_defined[index] && !atomic_exchange(&scope->is_defined[index], true))
        tare_define_member(scope->number, index);
    return scope;
}

static const struct team *keep_team(struct thread_state *state, struct place *place, const uint32_t *callers,
                                    uint32_t count) {
    const uint64_t hash =
        ((uintptr_t)place + (count ? callers[count - 1] + callers[count / 2] : 0)) * 0x9e3779b97f4a7c15u;
    struct team *first = state->forked + (state->team_count ? KEPT_TEAMS + state->team_count : 0),
                *team = state->team_count ? first : first + (hash >> 32) % KEPT_TEAMS;
    bool is_same = team->first && team->place == place && team->caller_count == count;
    for (uint32_t i = 0; is_same && i < count; i++)
        is_same = team->callers[i] == callers[i];
    if (!is_same) {
        team->first = first;
        team->place = place;
        team->caller_count = count;
        memcpy(team->callers, callers, count * sizeof *callers);
    }
    return team;
}

// The place of the last `teams` construct. The runtime forks each of its teams itself, from no address.
static struct place *_Atomic league;

static void on_parallel_begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *parallel,
                              unsigned requested, int flags, const void *return_address) {
    bool is_recording = tare_is_recording();
    if (!is_recording) {
        tare_start_thread(TARE_NONE);
        is_recording = tare_is_recording();
    }
    struct thread_state *state = own_state();
    struct place *place = return_address || tare_openmp_place ? place_of(return_address) : league;
    if (flags & ompt_parallel_league)
        league = place;
    parallel->value = 0;
    if (!state || state->team_count >= MOST_TEAMS || !is_recording)
        return;
    uint32_t callers[MOST_CALLERS];
    const struct team *team = keep_team(state, place, callers, tare_open_regions(callers, MOST_CALLERS));
    struct tare_call *call = construct_at(place, PARALLEL);
    const bool sums = call && tare_should_team_sum(call);
    parallel->value = ++state->fork_count << ADDRESS_BITS | (uintptr_t)team | (sums ? IS_SUMMED : 0);
    if (!sums)
        tare_operate_now(&(struct tare_operation){
            .kind = TARE_FORK, .detail = OTF2_PARADIGM_OPENMP, .scope = TARE_NONE, .peer = requested});
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags, const void *return_address) {
    if (parallel->value && !(parallel->value & IS_SUMMED))
        tare_operate(
            &(struct tare_operation){.kind = TARE_JOIN, .detail = OTF2_PARADIGM_OPENMP, .scope = TARE_NONE});
}

static void begin_membership(struct thread_state *state, uint64_t data, uint32_t size, uint32_t index) {
    const struct team *team =
        (const void *)((data & ~(uint64_t)IS_SUMMED) << (64 - ADDRESS_BITS) >> (64 - ADDRESS_BITS));
    if (index || !team) // else it has forked the team
        tare_start_thread(TARE_NONE);
    if (state->team_count++ >= MOST_TEAMS)
        return;
    struct membership *membership = &state->teams[state->team_count - 1];
    *membership = (struct membership){.members = team ? scope_of(team, size, index) : NULL,
                                      .round = data >> ADDRESS_BITS,
                                      .index = index,
                                      .is_traced = !(data & IS_SUMMED),
                                      .sums = data & IS_SUMMED,
                                      .open_count = state->open_count,
                                      .running_count = state->running_count};
    if (!membership->members)
        return;
    membership->place = team->place;
    membership->scope = membership->members->number;
    if (membership->is_traced)
        tare_operate_now(&(struct tare_operation){.kind = TARE_TEAM_BEGIN, .scope = membership->scope});
    else // the master has the fork and the join, and waits while a worker ends its last team
        tare_stamp_sums(index ? 1 : size > 1 ? 5 : 2);
    // A worker's time belongs under the function that has the region, as the master's does.
    if (index)
        membership->continuation = tare_continue_under(team->callers, team->caller_count);
    open_construct(construct_at(team->place, PARALLEL), true);
}

// A worker is told that its last barrier has ended only when it is next needed, so the master notes the time.
// If later teams have overwritten the note, the worker's barrier ends as early as the replay allows.
static void date_end(struct membership *membership) {
    __typeof__(*membership->members->ends) *end = &membership->members->ends[membership->round % KEPT_ENDS];
    membership->has_ended = true;
    if (membership->index == 0) {
        const uint64_t now = tare_call_time();
        atomic_store_explicit(&end->time, now, memory_order_relaxed);
        atomic_store_explicit(&end->round, membership->round, memory_order_release);
        tare_stamp_at(now);
        return;
    }
    __builtin_prefetch(openmp_state->last_parallel); // which is needed next, and is in the master's cache too
    if (end->round == membership->round)
        tare_stamp_at(end->time);
}

static void end_membership(struct thread_state *state) {
    const struct membership *membership = own_membership();
    state->team_count -= state->team_count > 0;
    if (!membership)
        return;
    if (!membership->has_ended) // a team of one has no barrier
        tare_stamp();
    state->running_count = membership->running_count;
    while (state->open_count > membership->open_count)
        close_construct(true);
    if (membership->continuation)
        tare_discontinue(membership->continuation);
    if (membership->is_traced)
        tare_operate(&(struct tare_operation){.kind = TARE_TEAM_END, .scope = membership->scope});
}

static void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task,
                             unsigned size, unsigned index, int flags) {
    struct thread_state *state = own_state();
    if (!state || flags & ompt_task_initial)
        return;
    if (endpoint == ompt_scope_begin)
        begin_membership(state, (state->last_parallel = parallel) ? parallel->value : 0, size, index);
    else
        end_membership(state);
}

// An implicit barrier has the place of the construct that it ends.
static struct place *note_place(const void *return_address) {
    struct place *place = place_of(return_address);
    if (own_membership())
        own_membership()->last_construct = place;
    return place;
}

// The end of a loop or of sections is not reported if they are cancelled. Then their barrier ends them.
static inline __attribute__((always_inline)) void set_in_loop(bool is_in_loop) {
    struct membership *membership = own_membership();
    if (!own_state())
        return;
    bool *was_in_loop = membership ? &membership->is_in_loop : &openmp_state->is_in_orphaned_loop;
    if (*was_in_loop)
        close_construct(false);
    *was_in_loop = is_in_loop;
}

static enum construct construct_of(ompt_work_t kind) {
    switch (kind) {
    case ompt_work_single_executor:
    case ompt_work_single_other:
        return SINGLE;
    case ompt_work_sections:
        return SECTIONS;
    case ompt_work_taskloop:
        return TASKLOOP;
    case ompt_work_workshare:
        return WORKSHARE;
    default:
        return LOOP;
    }
}

static void on_work(ompt_work_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *task, uint64_t count, const void *return_address) {
    const enum construct construct = construct_of(kind);
    const bool can_be_cancelled =
        construct == SECTIONS ||
        (construct == LOOP && kind != ompt_work_distribute && kind != ompt_work_scope);
    if (can_be_cancelled)
        set_in_loop(endpoint == ompt_scope_begin);
    if (endpoint == ompt_scope_begin) {
        struct place *place = note_place(return_address);
        if (kind == ompt_work_taskloop && own_state())
            openmp_state->taskloop = place;
        open_construct(construct_at(place, construct), false);
        if (kind == ompt_work_single_executor)
            open_construct(construct_at(place, SINGLE_BODY), true);
    } else if (!can_be_cancelled) {
        if (kind == ompt_work_taskloop && own_state())
            openmp_state->taskloop = NULL;
        close_construct(false);
        if (kind == ompt_work_single_executor)
            close_construct(true);
    }
}

static void on_masked(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel, ompt_data_t *task,
                      const void *return_address) {
    if (endpoint == ompt_scope_begin)
        open_construct(construct_at(place_of(return_address), MASKED), false);
    else
        close_construct(false);
}

// Within a traced region, the master decides before each barrier whether what follows is summed up. It cannot
// come to the next barrier but one before all have read that.
static void decide_on_sums(const struct membership *membership) {
    _Atomic bool *sums = &membership->members->sums_after[membership->barriers % 2];
    const bool should = tare_should_team_sum(NULL);
    if (should != atomic_load_explicit(sums, memory_order_relaxed))
        *sums = should;
}

static void follow_decision(struct membership *membership) {
    membership->sums = membership->members->sums_after[membership->barriers++ % 2];
}

static void begin_barrier(ompt_sync_region_t kind, const void *return_address) {
    const struct membership *membership = own_membership();
    if (membership && membership->is_traced && !membership->index)
        decide_on_sums(membership);
    const bool is_explicit = kind == ompt_sync_region_barrier_explicit;
    struct place *place;
    if (membership && kind == ompt_sync_region_barrier_implicit_parallel)
        place = membership->place;
    else if (membership && membership->last_construct && !is_explicit)
        place = membership->last_construct;
    else
        place = place_of(return_address);
    set_in_loop(false);
    open_construct(membership ? construct_at(place, is_explicit ? BARRIER : IMPLICIT_BARRIER) : NULL, false);
}

// This is the waiting alone: a task group's region would span its whole body.
static void on_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *task, const void *return_address) {
    const bool is_for_tasks = kind == ompt_sync_region_taskwait || kind == ompt_sync_region_taskgroup;
    if (endpoint != ompt_scope_begin) {
        const bool is_last = own_membership() && kind == ompt_sync_region_barrier_implicit_parallel;
        if (openmp_state && openmp_state->running_count)
            return_to_task(task);
        if (is_last)
            date_end(own_membership());
        close_construct(is_last);
        if (!is_last && !is_for_tasks && own_membership() && own_membership()->is_traced)
            follow_decision(own_membership());
    } else if (is_for_tasks) {
        struct tare_call *call =
            construct_at(place_of(return_address), kind == ompt_sync_region_taskwait ? TASKWAIT : TASKGROUP);
        const bool is_timed = call && (tare_call_is_worth_timing(call) || tare_call_is_affordable(call, 2));
        open_construct(is_timed ? call : NULL, false);
    } else {
        begin_barrier(kind, return_address);
    }
}

void register_teams(ompt_set_callback_t set) {
    ON(parallel_begin, on_parallel_begin);
    ON(parallel_end, on_parallel_end);
    ON(implicit_task, on_implicit_task);
    ON(work, on_work);
    ON(masked, on_masked);
    ON(sync_region_wait, on_wait);
}
