// The slow way to record: with counters, callers and upkeep. Tare measures how long such a visit takes, and
// that time is removed whole.
#pragma once

#include "record/callers.h"
#include "record/thread.h"

// Marks the thread busy, which it must not be.
void tare_visit_begin(struct tare_visit *visit, struct tare_thread *thread);
// The same for an event that happened at an earlier time, unless that is 0.
void tare_visit_begin_at(struct tare_visit *visit, struct tare_thread *thread, uint64_t time);
// Call before work that would show in the counters.
void tare_visit_weigh(struct tare_visit *visit);
// For a visit that ends with work after its last event, or has none.
void tare_visit_end(struct tare_visit *visit);
// For a visit that ends with an event.
void tare_visit_close(const struct tare_visit *visit);

// Makes room for TARE_BUFFER_SLACK words, and takes the thread's time back from its sums.
void tare_visit_reserve(struct tare_visit *visit);

// Opens the frame under its untimed callers. False if the stack is full.
bool tare_record_enter(struct tare_visit *visit, struct tare_frame frame, const struct tare_path *callers);
// The next four write no time of their own. `time` is on the net clock.
void tare_record_untimed_frame(struct tare_thread *thread, struct tare_frame frame);
void tare_record_callers(struct tare_thread *thread, uintptr_t key, const struct tare_path *callers);
void tare_record_callers_left(struct tare_thread *thread);
void tare_record_pop(struct tare_thread *thread, uint64_t time);
// Brings the stream up to the present, for the operations or the leave that follow.
void tare_record_time(struct tare_visit *visit);
// Closes the innermost frame.
void tare_record_leave(struct tare_visit *visit);
// Closes the frames whose key is below this address, which the program has left without telling.
void tare_record_dead_frames(struct tare_visit *visit, uintptr_t key);
void tare_record_abandoned(struct tare_visit *visit);

// A record that happens at a time but is no enter or leave.
void tare_record_note(struct tare_visit *visit, enum tare_code code, const void *payload, size_t size);
// So many calls of this path, below the innermost frame, took about so long.
void tare_record_spot(struct tare_visit *visit, uint64_t calls, uint64_t ticks, const struct tare_path *path);

// The thread has been running for `earlier` ticks.
void tare_record_start(struct tare_thread *thread, uint64_t earlier);
void tare_record_stop(struct tare_visit *visit);

static inline uintptr_t tare_frame_token(const struct tare_frame *frame) {
    return frame->key ^ (uintptr_t)frame->depth << 48;
}
