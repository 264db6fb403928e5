// Tasks nest on the thread that runs them. An untied task that is suspended is left, and goes on where it
// resumes without counting as another call. Once they are frequent, tasks are timed only as far as the budget
// lasts.
#include "adapters/openmp/ompt.h"

#include <string.h>

// All that is known about a task fits into the word that the OpenMP runtime keeps for it.
struct task {
    uint64_t construct : 16; // 0 if it is not recorded
    uint64_t is_timed : 1, has_started : 1;
    uint64_t creator : 15, number : 31; // its index in the team, and the count of its tasks there
};

static_assert(sizeof(struct task) == sizeof(ompt_data_t), "");

static struct task task_in(const ompt_data_t *data) {
    struct task task = {0};
    if (data)
        memcpy(&task, data, sizeof task);
    return task;
}

static uint64_t identity_of(struct task task) {
    return (uint64_t)task.creator << 32 | task.number;
}

static void record(uint8_t kind, const struct membership *membership, uint64_t identity) {
    if (!membership->sums)
        tare_operate(
            &(struct tare_operation){.kind = kind,
                                     .scope = membership->scope,
                                     .peer = identity ? (uint32_t)(identity >> 32) : membership->index,
                                     .tag = (uint32_t)identity});
}

static void on_create(ompt_data_t *parent, const ompt_frame_t *frame, ompt_data_t *created, int flags,
                      int has_dependences, const void *return_address) {
    struct membership *membership = own_membership();
    struct place *place = openmp_state && openmp_state->taskloop && !tare_openmp_place
                              ? openmp_state->taskloop
                              : place_of(return_address);
    struct tare_call *creation = construct_at(place, CREATE_TASK);
    created->value = 0;
    if (!creation || !construct_at(place, TASK) || !(flags & ompt_task_explicit) || !tare_is_recording())
        return;
    if (!membership) { // Outside a team it runs at once, and its time is its creator's.
        for (struct tare_call *call = creation; call <= &place->calls[TASK]; call++)
            if (tare_call_is_worth_timing(call))
                tare_call_count(call);
        return;
    }
    struct task task = {.construct = place->task_number, .creator = membership->index & INT16_MAX};
    task.is_timed = tare_call_is_worth_timing(creation) || tare_call_is_affordable(creation, 8);
    if (task.is_timed) {
        task.number = ++membership->task_count & INT32_MAX;
        const uintptr_t token = enter_construct(creation, false);
        record(TARE_TASK_CREATE, membership, identity_of(task));
        tare_call_leave(token, true);
    }
    memcpy(created, &task, sizeof task);
}

// NULL if the thread runs no timed task of its present team.
static struct running_task *running_task(const struct membership *membership) {
    struct thread_state *state = openmp_state;
    return state->running_count > membership->running_count ? &state->running[state->running_count - 1]
                                                            : NULL;
}

static void leave_task(struct membership *membership, bool is_complete) {
    const struct running_task *task = &openmp_state->running[--openmp_state->running_count];
    if (task->was_resumed) {
        tare_stamp();
        tare_discontinue(task->token);
    } else {
        tare_call_leave(task->token, false);
    }
    if (is_complete)
        record(TARE_TASK_COMPLETE, membership, membership->task);
    record(TARE_TASK_SWITCH, membership, membership->task = task->outer);
}

static inline void return_within(struct membership *membership, const ompt_data_t *current) {
    const struct running_task *running = running_task(membership);
    if (running && running->interrupted == current && running->data != current)
        leave_task(membership, false);
}

void return_to_task(const ompt_data_t *current) {
    if (own_membership())
        return_within(own_membership(), current);
}

static void enter_task(struct membership *membership, ompt_data_t *data, const ompt_data_t *interrupted) {
    struct task task = task_in(data);
    struct tare_call *call = &task_places[task.construct]->calls[TASK];
    const bool resumes = task.has_started;
    if (!resumes) {
        task.has_started = true;
        memcpy(data, &task, sizeof task);
    }
    if (!task.is_timed || openmp_state->running_count == MOST_OPEN) {
        // It is counted here, because a task that is cancelled never starts.
        if (!resumes && tare_call_is_worth_timing(call))
            tare_call_count(call);
        return;
    }
    struct running_task *running = &openmp_state->running[openmp_state->running_count++];
    *running = (struct running_task){data, interrupted, membership->task, 0, resumes};
    tare_stamp();
    record(TARE_TASK_SWITCH, membership, membership->task = identity_of(task));
    if (!resumes)
        running->token = enter_construct(call, true);
    else if (call->region && tare_is_recording())
        running->token = tare_continue_under(&(uint32_t){call->region - 1}, 1);
}

static void on_schedule(ompt_data_t *prior, ompt_task_status_t status, ompt_data_t *next) {
    struct membership *membership = own_membership();
    const bool ends =
        status == ompt_task_complete || status == ompt_task_cancel || status == ompt_task_detach;
    if (!membership || (!ends && status != ompt_task_switch && status != ompt_task_yield))
        return;
    return_within(membership, prior);
    // Going back to the task that it interrupted, without being complete, is how an untied task is suspended.
    const struct running_task *running = running_task(membership);
    if (running && running->data == prior && (ends || next == running->interrupted))
        leave_task(membership, ends);
    else if (!ends && (uint16_t)task_in(next).construct && !(running && running->data == next))
        enter_task(membership, next, prior);
}

void register_tasks(ompt_set_callback_t set) {
    ON(task_create, on_create);
    ON(task_schedule, on_schedule);
}
