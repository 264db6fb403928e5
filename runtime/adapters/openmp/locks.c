// Locks, critical sections and ordered blocks.
#include "adapters/openmp/ompt.h"

static bool is_block(ompt_mutex_t kind) {
    return kind == ompt_mutex_critical || kind == ompt_mutex_ordered;
}

static struct tare_lock_turns *turns_of(struct thread_state *state, ompt_wait_id_t lock) {
    if (state->last_lock != lock) {
        state->last_turns = tare_lock_turns(lock);
        state->last_lock = lock;
    }
    return state->last_turns;
}

// A lock may be held across barriers and between teams, so it is never summed up.
static void open_traced(struct tare_call *call, bool stamped) {
    keep_open(can_open(call) ? tare_construct_enter(call, stamped) : 0);
}

// A test that fails is never told of again, so the call is entered only once it has succeeded.
static void on_acquire(ompt_mutex_t kind, unsigned hint, unsigned implementation, ompt_wait_id_t lock,
                       const void *return_address) {
    struct thread_state *state = own_state();
    if (!state || kind == ompt_mutex_atomic)
        return;
    state->lock_place = place_of(return_address);
    struct tare_call *call = construct_at(state->lock_place, kind == ompt_mutex_critical  ? CRITICAL
                                                             : kind == ompt_mutex_ordered ? ORDERED
                                                                                          : SET_LOCK);
    const bool timed =
        call && tare_is_recording() && (tare_call_is_worth_timing(call) || tare_call_is_affordable(call, 6));
    state->lock_request = timed && !is_block(kind) ? tare_call_time() : 0;
    if (is_block(kind))
        open_traced(timed ? call : NULL, false);
}

static void on_acquired(ompt_mutex_t kind, ompt_wait_id_t lock, const void *return_address) {
    struct thread_state *state = own_state();
    if (!state || kind == ompt_mutex_atomic)
        return;
    const uintptr_t token =
        is_block(kind) ? state->open[(state->open_count - 1) % MOST_OPEN]
        : state->lock_request
            ? tare_call_enter_since(construct_at(state->lock_place, SET_LOCK), state->lock_request)
            : 0;
    // The runtime tells of a release after the fact, when the next thread may have the lock. So the turn is
    // kept here.
    struct tare_lock_turns *turns = token && state->held_count < MOST_HELD ? turns_of(state, lock) : NULL;
    if (turns) {
        turns->holder = NULL;
        tare_take_turn(turns, OTF2_PARADIGM_OPENMP);
        state->held[state->held_count++] = (struct held_lock){lock, *turns, state->lock_place};
    } else if (token) {
        tare_stamp();
    }
    struct tare_call *body =
        is_block(kind)
            ? construct_at(state->lock_place, kind == ompt_mutex_critical ? CRITICAL_BODY : ORDERED_BODY)
            : NULL;
    if (body && !token)
        tare_call_count(body);
    if (is_block(kind))
        open_traced(token ? body : NULL, true);
    else
        tare_call_leave(token, true);
}

static void on_released(ompt_mutex_t kind, ompt_wait_id_t lock, const void *return_address) {
    struct thread_state *state = own_state();
    if (!state || kind == ompt_mutex_atomic)
        return;
    uint32_t at = 0;
    while (at < state->held_count && state->held[at].lock != lock)
        at++;
    if (is_block(kind))
        close_construct(false);
    if (at < state->held_count) {
        struct held_lock held = state->held[at];
        state->held[at] = state->held[--state->held_count];
        const uintptr_t token =
            is_block(kind) ? 0 : tare_construct_enter(construct_at(held.place, UNSET_LOCK), false);
        tare_end_turn(&held.turns, OTF2_PARADIGM_OPENMP);
        tare_call_leave(token, true);
    }
    if (is_block(kind))
        close_construct(true);
}

void register_locks(ompt_set_callback_t set) {
    ON(mutex_acquire, on_acquire);
    ON(mutex_acquired, on_acquired);
    ON(mutex_released, on_released);
}
