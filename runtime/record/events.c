#include "record/events.h"
#include "record/buffer.h"
#include "record/calibrate.h"
#include "record/clock.h"
#include "record/counters.h"
#include "record/disk.h"
#include "record/interrupts.h"
#include "record/run.h"
#include "record/stack.h"
#include "record/sums.h"

// A system call makes the CPU forget where functions return to, so as few as possible are open around it.
#define AROUND_READ __attribute__((always_inline)) static inline

AROUND_READ bool read_counters(struct tare_thread *thread, long long *counts) {
    if (thread->counters < 0)
        return false;
    if (tare_counter_source->read(thread->counters, counts) == 0)
        return true;
    thread->counters = -1; // the program has closed PAPI's descriptors
    tare_count_incident(TARE_LOST_COUNTERS, 1);
    return false;
}

void tare_visit_begin_at(struct tare_visit *visit, struct tare_thread *thread, uint64_t time) {
    thread->busy = (uintptr_t)visit;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    visit->thread = thread;
    // Work of the program's that is still under way would end within the visit, and be removed with it.
    // Beside the reading of a counter, the wait for it costs little.
    if (thread->counters >= 0)
        tare_finish_instructions();
    visit->start = tare_now();
    visit->time = visit->start - thread->own_ticks;
    visit->heavy = false;
    visit->backdate = time;
    tare_renew_handler();
}

void tare_visit_begin(struct tare_visit *visit, struct tare_thread *thread) {
    tare_visit_begin_at(visit, thread, 0);
}

void tare_visit_weigh(struct tare_visit *visit) {
    visit->heavy = visit->heavy || read_counters(visit->thread, visit->counts);
}

// Reads the counters if `needed` or heavy, and then the clock. False if there are no counts.
AROUND_READ bool settle(struct tare_visit *visit, bool needed, long long *counts) {
    struct tare_thread *thread = visit->thread;
    const bool counted = (needed || visit->heavy) && read_counters(thread, counts);
    for (uint32_t i = 0; counted && i < tare_counter_count; i++) {
        thread->own_counts[i] += visit->heavy ? counts[i] - visit->counts[i] : 0;
        counts[i] -= thread->own_counts[i];
    }
    visit->heavy = false;
    const uint64_t now = tare_now();
    thread->own_ticks += now > visit->start ? now - visit->start : 0;
    visit->start = now;
    return counted;
}

void tare_visit_close(const struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    const bool is_settled =
        thread->own_ticks == thread->reported_own_ticks && !thread->counted_calls && !thread->sums.has_time;
    thread->call_limit =
        is_settled && thread->recording && tare_has_cycle_clock && !tare_counter_count ? thread->limit : NULL;
    tare_release(thread);
}

void tare_visit_end(struct tare_visit *visit) {
    long long counts[TARE_MAX_COUNTERS];
    settle(visit, false, counts);
    // The fast path would not report it.
    struct tare_thread *thread = visit->thread;
    if (thread->sums.has_time) {
        tare_sum_own_time(thread);
    } else if (thread->fast_limit && thread->cursor < thread->limit + TARE_BUFFER_SLACK / 2) {
        tare_put(thread, TARE_CODE_OWN, &(uint64_t){thread->own_ticks - thread->reported_own_ticks},
                 sizeof(uint64_t));
        thread->reported_own_ticks = thread->own_ticks;
    }
    tare_visit_close(visit);
}

// Brings the stream up to the present: what is written next happens now.
AROUND_READ void stamp(struct tare_visit *visit, bool with_counters) {
    struct tare_thread *thread = visit->thread;
    long long counts[TARE_MAX_COUNTERS];
    if (visit->backdate) { // Tare's own time and the counters belong to what came after
        tare_put_time(thread, visit->backdate);
        return;
    }
    if (settle(visit, with_counters, counts) && with_counters)
        tare_put(thread, TARE_CODE_COUNTERS, counts, tare_counter_count * sizeof *counts);
    tare_put(thread, TARE_CODE_OWN, &(uint64_t){thread->own_ticks - thread->reported_own_ticks},
             sizeof(uint64_t));
    thread->reported_own_ticks = thread->own_ticks;
    if (thread->counted_calls || thread->counting_ticks) {
        const uint64_t ticks = thread->counted_calls * thread->count_cost >> TARE_COST_SHIFT;
        tare_put(thread, TARE_CODE_COUNTING, &(uint64_t){ticks + thread->counting_ticks}, sizeof ticks);
        thread->counted_calls = thread->counting_ticks = 0;
    }
    tare_put(thread, TARE_CODE_TIME, &(uint64_t){visit->start - thread->last_time}, sizeof(uint64_t));
    thread->last_time = visit->start;
}

// A stream starts inside the frames that are open, `earlier` ticks ago.
static void start_stream(struct tare_visit *visit, uint64_t earlier) {
    struct tare_thread *thread = visit->thread;
    tare_buffer_extend(thread);
    struct tare_costs costs = tare_calibrate(thread);
    long long counts[TARE_MAX_COUNTERS];
    if (settle(visit, true, counts))
        for (uint32_t i = 0; i < tare_counter_count; i++)
            thread->own_counts[i] += counts[i];
    thread->reported_own_ticks = thread->own_ticks;
    thread->last_time = visit->start - earlier;
    tare_forget_operations(thread);
    tare_put(thread, TARE_CODE_START, &thread->last_time, sizeof thread->last_time);
    tare_put(thread, TARE_CODE_COSTS, &costs, tare_costs_size());
    for (const struct tare_frame *frame = thread->frames + 1; frame <= thread->top; frame++) {
        if (thread->cursor >= thread->limit)
            tare_buffer_extend(thread);
        tare_put_untimed(thread, TARE_CODE_BRACKET, &frame->region, sizeof frame->region);
    }
}

void tare_record_start(struct tare_thread *thread, uint64_t earlier) {
    sigset_t signals;
    tare_block_signals(&signals);
    struct tare_visit visit;
    tare_visit_begin(&visit, thread);
    start_stream(&visit, earlier);
    tare_visit_close(&visit);
    tare_restore_signals(&signals);
}

static void upkeep(void *argument) {
    struct tare_visit *visit = argument;
    struct tare_thread *thread = visit->thread;
    sigset_t signals;
    tare_visit_weigh(visit);
    tare_block_signals(&signals); // a handler that jumps out must not leave a drain half done
    tare_buffer_extend(thread);
    if (tare_trace_is_over_limit(thread) && tare_buffer_prepare_tree(thread)) {
        stamp(visit, true);
        tare_put(thread, TARE_CODE_STOP, NULL, 0);
        tare_count_incident(TARE_TRACE_LIMIT, 1);
        tare_buffer_fold_from_here(thread);
        start_stream(visit, 0);
    } else if (thread->recording && visit->start >= thread->next_calibration) {
        struct tare_costs costs = tare_calibrate(thread);
        tare_put(thread, TARE_CODE_COSTS, &costs, tare_costs_size());
    }
    tare_restore_signals(&signals);
}

void tare_visit_reserve(struct tare_visit *visit) {
    if (visit->thread->sums.has_time)
        tare_end_sums(visit);
    if (visit->thread->cursor >= visit->thread->limit)
        tare_with_room(upkeep, visit);
}

static void push(struct tare_thread *thread, struct tare_frame frame) {
    frame.depth = (uint16_t)(thread->top->depth + 1);
    thread->top[1] = frame;
    thread->top++;
}

void tare_record_untimed_frame(struct tare_thread *thread, struct tare_frame frame) {
    tare_put_untimed(thread, TARE_CODE_BRACKET, &frame.region, sizeof frame.region);
    push(thread, frame);
}

void tare_record_callers(struct tare_thread *thread, uintptr_t key, const struct tare_path *callers) {
    for (uint32_t i = 0; i < callers->length; i++)
        tare_record_untimed_frame(
            thread,
            (struct tare_frame){.key = key, .region = callers->regions[i], .kind = TARE_FRAME_BRACKET});
}

void tare_record_callers_left(struct tare_thread *thread) {
    while (thread->top->kind == TARE_FRAME_BRACKET) {
        thread->top--;
        thread->top->children += thread->top[1].children;
        tare_put_untimed(thread, TARE_CODE_UNBRACKET, NULL, 0);
    }
}

// If a handler jumps out halfway, the stream may have one frame more than the stack, but never one less.
bool tare_record_enter(struct tare_visit *visit, struct tare_frame frame, const struct tare_path *callers) {
    struct tare_thread *thread = visit->thread;
    if (thread->top->depth + callers->length + 2 >= TARE_MAX_DEPTH) {
        tare_count_incident(TARE_TOO_DEEP, 1);
        return false;
    }
    tare_visit_reserve(visit);
    stamp(visit, true);
    tare_record_callers(thread, frame.key, callers);
    if (frame.region < TARE_NEAR_REGIONS)
        tare_put_event(thread, TARE_CODE_ENTER + frame.region);
    else
        tare_put_untimed(thread, TARE_CODE_ENTER_FAR, &frame.region, sizeof frame.region);
    frame.start = visit->time;
    push(thread, frame);
    return true;
}

void tare_record_pop(struct tare_thread *thread, uint64_t time) {
    const bool timed = thread->top->kind != TARE_FRAME_CONTINUED;
    if (thread->top->is_summed)
        tare_put_operation(thread, 0,
                           (uint64_t[]){TARE_PARTS_OF(((struct tare_operation){.kind = TARE_HALF_TRACED,
                                                                               .detail = TARE_HALF_TRACED,
                                                                               .scope = TARE_NONE,
                                                                               .peer = TARE_NONE}))});
    const uint64_t duration = timed ? time - thread->top->start : 0;
    thread->top--;
    if (timed)
        tare_put_event(thread, TARE_CODE_LEAVE);
    else
        tare_put_untimed(thread, TARE_CODE_UNBRACKET, NULL, 0);
    thread->top->children += duration;
    tare_record_callers_left(thread);
}

void tare_record_time(struct tare_visit *visit) {
    tare_visit_reserve(visit);
    stamp(visit, true);
}

void tare_record_leave(struct tare_visit *visit) {
    tare_record_time(visit);
    tare_record_pop(visit->thread, visit->time);
}

void tare_record_abandoned(struct tare_visit *visit) {
    tare_count_incident(visit->thread->top->kind == TARE_FRAME_NAMED ? TARE_UNMATCHED_BEGINS : TARE_UNWOUND,
                        1);
    tare_record_leave(visit);
}

void tare_record_dead_frames(struct tare_visit *visit, uintptr_t key) {
    while (visit->thread->top->key < key)
        tare_record_abandoned(visit);
}

void tare_record_note(struct tare_visit *visit, enum tare_code code, const void *payload, size_t size) {
    tare_visit_reserve(visit);
    stamp(visit, code == TARE_CODE_PAUSE || code == TARE_CODE_RESUME);
    tare_put_untimed(visit->thread, code, payload, size);
}

void tare_record_spot(struct tare_visit *visit, uint64_t calls, uint64_t ticks,
                      const struct tare_path *path) {
    struct tare_thread *thread = visit->thread;
    const uint32_t node = thread->sums.has_time ? tare_sum_node(visit, path, TARE_NONE) : 0;
    if (node) {
        tare_tree_node(thread->sums.tree.tree, node)->spot_calls += calls;
        tare_tree_node(thread->sums.tree.tree, node)->spot_ticks += ticks;
        return;
    }
    uint32_t payload[4 + TARE_MAX_PATH];
    memcpy(payload, (uint64_t[]){calls, ticks}, 4 * sizeof *payload);
    memcpy(payload + 4, path->regions, path->length * sizeof *payload);
    tare_visit_reserve(visit);
    stamp(visit, false); // so that a thread that only counts is known to have lived until now
    tare_put(thread, TARE_CODE_SPOT, payload, (4 + path->length) * sizeof *payload);
}

void tare_record_stop(struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    tare_record_time(visit);
    tare_put(thread, TARE_CODE_CLOSE_TO, &(uint32_t){0}, sizeof(uint32_t));
    if (thread->has_last_operation)
        tare_put_operation(thread, 0, (uint64_t[]){TARE_PARTS_OF(thread->last_operation)});
    tare_put(thread, TARE_CODE_STOP, NULL, 0);
}
