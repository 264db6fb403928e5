// A thread's ring of words. It is part of the thread's file, so it outlives the process. A full ring is
// appended to the file of events or, for a profile, folded into the tree. While the disk refuses them, events
// wait in memory.
#pragma once

#include "record/clock.h"
#include "record/thread.h"

#include <string.h>

// This many words may be written whenever the cursor is below the limit.
enum { TARE_BUFFER_SLACK = 512 };

// Keeps the next thread number for one that is about to be created, and gives it back if that failed.
// TARE_NONE if there is none. Both need the lock.
uint32_t tare_buffer_reserve(struct tare_thread *creator);
void tare_buffer_give_back(uint32_t number);
// Makes the thread's file. It does not record if there is no run or no room. Needs the lock.
void tare_buffer_open(struct tare_thread *thread, uint32_t reserved_number);
// Gives back the ring's disk space, for a thread that has stopped.
void tare_buffer_trim(struct tare_thread *thread);
void tare_buffer_release(struct tare_thread *thread);

// Tries again to store what the disk has refused: definitions, counts and events. For a thread that stops.
void tare_store_what_waits(struct tare_thread *thread);

// Moves the limit on. Signals must be blocked for this and the next two.
void tare_buffer_extend(struct tare_thread *thread);
bool tare_buffer_prepare_tree(struct tare_thread *thread);
// The words from here on go into that tree. They must start a new stream.
void tare_buffer_fold_from_here(struct tare_thread *thread);

// After this no thread changes a file in a way that could confuse a reader.
void tare_buffers_freeze(void);
// While they are held no thread opens a file of the spool. Needs the lock.
void tare_buffers_hold(bool held);
void tare_buffers_reset(void);

// Whole records only: what is published is what a reader of the file sees.
static inline void tare_publish(struct tare_thread *thread, uint32_t *cursor) {
    thread->cursor = cursor;
    __atomic_store_n(thread->written, (uintptr_t)cursor / sizeof *cursor + thread->bias, __ATOMIC_RELEASE);
}

static inline void tare_put(struct tare_thread *thread, enum tare_code code, const void *payload,
                            size_t size) {
    const uint32_t length = (uint32_t)(size / sizeof(uint32_t));
    *thread->cursor = length << TARE_CODE_BITS | code;
    if (size)
        memcpy(thread->cursor + 1, payload, size);
    thread->other_words += 1 + length;
    tare_publish(thread, thread->cursor + 1 + length);
}

// For a record that becomes an event in the archive.
static inline void tare_put_untimed(struct tare_thread *thread, enum tare_code code, const void *payload,
                                    size_t size) {
    tare_put(thread, code, payload, size);
    thread->untimed_events++;
}

// Moves the stream on to this time, unless it is past that.
static inline void tare_put_time(struct tare_thread *thread, uint64_t time) {
    if (time <= thread->last_time)
        return;
    tare_put(thread, TARE_CODE_TIME, &(uint64_t){time - thread->last_time}, sizeof time);
    thread->last_time = time;
}

// Reads the cycle clock, and returns the high bits of the event that is written next.
static inline uint32_t tare_step_time(struct tare_thread *thread) {
    const uint64_t now = tare_cycles(), delta = now - thread->last_time;
    thread->last_time = now;
    if (__builtin_expect(delta >> TARE_DELTA_BITS == 0, 1))
        return (uint32_t)delta << TARE_CODE_BITS;
    tare_put(thread, TARE_CODE_TIME, &(uint64_t){delta}, sizeof delta);
    return 0;
}

static inline void tare_put_event(struct tare_thread *thread, uint32_t word) {
    *thread->cursor = word;
    tare_publish(thread, thread->cursor + 1);
}

static inline void tare_put_now(struct tare_thread *thread, uint32_t code) {
    tare_put_event(thread, tare_step_time(thread) | code);
}

// For when a reader may not have seen all that was written. The next operations are then written whole.
static inline void tare_forget_operations(struct tare_thread *thread) {
    memset(thread->operations, 0xff, sizeof thread->operations);
}

// Writes the parts that differ from the slot's; all of them if the first does.
static inline void tare_put_operation(struct tare_thread *thread, uint32_t time,
                                      const uint64_t parts[TARE_OPERATION_PARTS]) {
    const uint32_t slot = parts[0] % TARE_OPERATION_SLOTS;
    uint64_t *last = thread->operations[slot];
    uint32_t code = TARE_CODE_OPERATION + (slot << TARE_OPERATION_BITS), *cursor = thread->cursor + 1;
    const bool is_new = parts[0] != last[0];
#pragma GCC unroll 5
    for (unsigned i = 0; i < TARE_OPERATION_PARTS; i++) {
        if (__builtin_expect(is_new || parts[i] != last[i], 0)) {
            const bool is_next_tag = i == 1 && !is_new && parts[i] - last[i] == (uint64_t)1 << 32;
            last[i] = parts[i];
            if (is_next_tag) {
                code += TARE_NEXT_TAG;
                continue;
            }
            memcpy(cursor, &last[i], sizeof *last);
            cursor += 2;
            code += 1 << i;
            thread->other_words += 2;
        }
    }
    *thread->cursor = time | code;
    thread->untimed_events++; // in the archive it is as large as two events
    tare_publish(thread, cursor);
}
