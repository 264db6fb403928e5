// Tasks nest on the thread that runs them. An untied task that is suspended is left, and entered again where
// it resumes. Once they are frequent, tasks are timed only as far as the budget lasts.
#include "adapters/openmp/ompt.h"

#include <stdlib.h>

struct task {
    struct tare_call *call;
    uint64_t identity; // its creator's index in the team, and its number there
    uint64_t outer;    // while it runs: the identity of the task that it interrupted
    const ompt_data_t *interrupted;
    bool is_running;
};

static void record(uint8_t kind, const struct membership *membership, uint64_t identity) {
    tare_operate(&(struct tare_operation){.kind = kind,
                                          .scope = membership->scope,
                                          .peer = identity ? (uint32_t)(identity >> 32) : membership->index,
                                          .tag = (uint32_t)identity});
}

static void on_create(ompt_data_t *parent, const ompt_frame_t *frame, ompt_data_t *created, int flags,
                      int has_dependences, const void *return_address) {
    struct membership *membership = own_membership();
    struct place *place = place_of(return_address);
    struct tare_call *call = construct_at(place, TASK), *creation = construct_at(place, CREATE_TASK);
    created->ptr = NULL;
    if (!membership || !call || !creation || !(flags & ompt_task_explicit) || !tare_is_recording())
        return;
    if (!tare_call_is_worth_timing(call) && !tare_call_is_affordable(call, 8)) {
        tare_call_count(creation);
        return;
    }
    struct task *task = created->ptr = malloc(sizeof *task);
    if (!task)
        return;
    *task = (struct task){call, (uint64_t)membership->index << 32 | ++membership->task_count, 0, NULL, false};
    const uintptr_t token = tare_construct_enter(creation, false);
    record(TARE_TASK_CREATE, membership, task->identity);
    tare_call_leave(token, true);
}

static void on_schedule(ompt_data_t *prior_data, ompt_task_status_t status, ompt_data_t *next_data) {
    struct membership *membership = own_membership();
    struct task *prior = prior_data ? prior_data->ptr : NULL, *next = next_data ? next_data->ptr : NULL;
    const bool ends =
        status == ompt_task_complete || status == ompt_task_cancel || status == ompt_task_detach;
    if (!membership || (!ends && status != ompt_task_switch && status != ompt_task_yield))
        return;
    // Going back to the task that it interrupted, without being complete, is how an untied task is suspended.
    const bool returns = ends || (prior && prior->is_running && next_data == prior->interrupted);
    const bool has_left = prior && prior->is_running && returns;
    if (has_left) {
        close_construct(false);
        if (ends)
            record(TARE_TASK_COMPLETE, membership, prior->identity);
        record(TARE_TASK_SWITCH, membership, membership->task = prior->outer);
        prior->is_running = false;
    }
    if (prior && ends) {
        prior_data->ptr = NULL;
        free(prior);
    }
    if (next && !next->is_running) {
        next->is_running = true;
        next->outer = membership->task;
        next->interrupted = prior_data;
        if (!has_left)
            tare_stamp();
        record(TARE_TASK_SWITCH, membership, membership->task = next->identity);
        open_construct(next->call, true);
    }
}

void register_tasks(ompt_set_callback_t set) {
    ON(task_create, on_create);
    ON(task_schedule, on_schedule);
}
