#include "record/buffer.h"
#include "record/clock.h"
#include "record/counters.h"
#include "record/run.h"
#include "record/settings.h"
#include "record/slots.h"
#include "record/sums.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STEP_WORDS = 4096,
    PAGE_WORDS = 1024,
    FIRST_RING_WORDS = 2048, // enough for many a short thread, which then costs little disk and time
    MOST_BACKLOG_WORDS = 16 << 20,
    FIRST_BLOCKS = 4096,
    FILE_SIZE = TARE_BLOCKS_OFFSET + FIRST_BLOCKS,
};

static _Atomic bool frozen, held;

static void rewind_ring(struct tare_thread *thread, uint64_t position) {
    thread->cursor = thread->limit = thread->ring;
    thread->fast_limit = thread->call_limit = NULL;
    thread->bias = position - (uintptr_t)thread->ring / sizeof *thread->ring;
}

// With a file, so that a thread that never started is no damage.
uint32_t tare_buffer_reserve(struct tare_thread *creator) {
    const struct tare_thread_file empty = {.folded_from = UINT64_MAX};
    return tare_run_is_open() && !frozen &&
                   tare_write_at(tare_spool_path(creator->path, "thread", tare_process->thread_count), 0,
                                 &empty, sizeof empty)
               ? tare_process->thread_count++
               : TARE_NONE;
}

void tare_buffer_give_back(uint32_t number) {
    if (!frozen && number != TARE_NONE && number + 1 == tare_process->thread_count)
        tare_process->thread_count--;
}

static uint32_t *ring_in_file(const struct tare_thread *thread) {
    return (uint32_t *)((char *)thread->file + TARE_RING_OFFSET);
}

// The backlog doubles as it grows.
static size_t backlog_size(const struct tare_thread *thread) {
    return (size_t)(thread->ring_end - thread->backlog) * sizeof *thread->backlog;
}

static void drop_backlog(struct tare_thread *thread) {
    if (thread->backlog)
        tare_unmap(thread->backlog, backlog_size(thread));
    thread->backlog = NULL;
}

// The ring keeps what it holds, for the finish. Counts go on; probes that still fire write to memory.
static void stop_recording(struct tare_thread *thread) {
    drop_backlog(thread);
    thread->recording = false;
    thread->written = &thread->discarded_position;
    thread->ring = thread->scratch;
    rewind_ring(thread, 0);
}

// A thread with a backlog has been counted already, in case it is killed.
static void lose_events(struct tare_thread *thread) {
    tare_report_loss(TARE_LOST_EVENTS, !thread->backlog);
    stop_recording(thread);
}

// A store into a page takes the disk space of all of it.
static size_t whole_pages(size_t size) {
    const size_t page = (size_t)getpagesize();
    return (size + page - 1) / page * page;
}

void tare_buffer_open(struct tare_thread *thread, uint32_t reserved_number) {
    thread->number = TARE_NONE;
    tare_forget_operations(thread);
    stop_recording(thread);
    if (!tare_run_is_open() || frozen)
        return;
    const uint32_t number = reserved_number != TARE_NONE ? reserved_number : tare_process->thread_count;
    thread->file =
        tare_map_file_with_hole(tare_spool_path(thread->path, "thread", number), FILE_SIZE,
                                whole_pages(TARE_RING_OFFSET + FIRST_RING_WORDS * sizeof *thread->ring),
                                whole_pages(TARE_BLOCKS_OFFSET + 1) - (size_t)getpagesize());
    if (!thread->file) {
        tare_report_loss(TARE_LOST_THREADS, 1);
        return;
    }
    *thread->file = (struct tare_thread_file){.folded_from = UINT64_MAX, .tid = (uint32_t)gettid()};
    thread->number = number;
    tare_process->thread_count += reserved_number == TARE_NONE;
    thread->recording = true;
    thread->written = &thread->file->written;
    thread->ring = ring_in_file(thread);
    thread->ring_end = thread->ring + FIRST_RING_WORDS;
    thread->block_space = (char *)thread->file + TARE_BLOCKS_OFFSET;
    thread->block_space_end = thread->block_space + FIRST_BLOCKS;
    rewind_ring(thread, 0);
    if (tare_settings.mode != TARE_MODE_PROFILE)
        return;
    if (tare_buffer_prepare_tree(thread))
        tare_buffer_fold_from_here(thread);
    else
        lose_events(thread);
}

static bool grow_ring(struct tare_thread *thread) {
    const size_t words = (size_t)(thread->ring_end - thread->ring);
    if (frozen || thread->backlog || words == TARE_RING_WORDS ||
        !tare_write_at(tare_spool_path(thread->path, "thread", thread->number),
                       TARE_RING_OFFSET + words * sizeof *thread->ring, NULL,
                       (TARE_RING_WORDS - words) * sizeof *thread->ring))
        return false;
    thread->ring_end = thread->ring + TARE_RING_WORDS;
    return true;
}

static struct tare_tree *resize_tree(void *owner, size_t old_size, size_t size) {
    struct tare_thread *thread = owner;
    struct tare_tree_file *file =
        tare_map_file(tare_spool_path(thread->path, "tree", thread->number), 0, sizeof *file + size, false);
    if (!file) {
        if (old_size)
            tare_report_loss(TARE_FOLDED_PATHS, 1);
        return NULL;
    }
    if (old_size)
        tare_unmap(thread->tree_file, thread->tree_file_size);
    thread->tree_file = file;
    thread->tree_file_size = sizeof *file + size;
    return (struct tare_tree *)(file + 1);
}

static void fold_ring(struct tare_thread *thread) {
    struct tare_tree_file *state = thread->tree_state;
    __atomic_store_n(&state->folding, 1, __ATOMIC_SEQ_CST);
    const uint64_t float_state = tare_save_float_state(); // the user's values are added up
    tare_fold_words(state, &thread->tree, (struct tare_words){thread->ring, thread->cursor});
    tare_restore_float_state(float_state);
    state->folded = thread->file->written;
    __atomic_store_n(&state->folding, 0, __ATOMIC_SEQ_CST);
}

static bool append(struct tare_thread *thread, const uint32_t *words, uint64_t count) {
    return count == 0 || tare_write_at(tare_spool_path(thread->path, "events", thread->number),
                                       thread->file->drained * sizeof *words, words, count * sizeof *words);
}

// Empties the ring, and then the backlog. Both counts move in one store, so that the file is always valid.
static bool append_events(struct tare_thread *thread) {
    typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    struct tare_thread_file *file = thread->file;
    if (!append(thread, ring_in_file(thread), file->written - file->drained))
        return false;
    __atomic_store_n(&file->drained, file->written, __ATOMIC_SEQ_CST);
    if (!thread->backlog)
        return true;
    if (!append(thread, thread->backlog, (uint64_t)(thread->cursor - thread->backlog)))
        return false;
    *(volatile pair *)&file->written = (pair){thread->backlog_written, thread->backlog_written};
    drop_backlog(thread);
    tare_count_incident(TARE_LOST_EVENTS, (uint64_t)-1);
    thread->written = &file->written;
    thread->ring = ring_in_file(thread);
    thread->ring_end = thread->ring + FIRST_RING_WORDS;
    return true;
}

// Goes on in memory, in the hope that the shortage passes.
static void extend_backlog(struct tare_thread *thread) {
    const int cause = errno;
    const uint64_t position = *thread->written;
    const size_t used = thread->backlog ? (size_t)(thread->cursor - thread->backlog) : 0;
    const size_t words = 2 * used + TARE_RING_WORDS;
    uint32_t *backlog = words <= MOST_BACKLOG_WORDS ? tare_memory(words * sizeof *backlog) : NULL;
    errno = cause;
    if (!backlog) {
        lose_events(thread);
        return;
    }
    if (thread->backlog)
        memcpy(backlog, thread->backlog, used * sizeof *backlog);
    else
        tare_count_incident(TARE_LOST_EVENTS, 1);
    drop_backlog(thread);
    thread->backlog = backlog;
    thread->backlog_written = position;
    thread->written = &thread->backlog_written;
    thread->ring = backlog + used;
    thread->ring_end = backlog + words;
    rewind_ring(thread, position);
}

static void drain(struct tare_thread *thread) {
    for (thread->draining = true; held; thread->draining = true) {
        thread->draining = false;
        sched_yield();
    }
    if (frozen) {
        stop_recording(thread);
    } else if (!thread->tree_state && !append_events(thread)) {
        extend_backlog(thread);
    } else {
        if (thread->tree_state)
            fold_ring(thread);
        __atomic_store_n(&thread->file->drained, thread->file->written, __ATOMIC_SEQ_CST);
        rewind_ring(thread, thread->file->written);
        tare_run_note_clock();
    }
    thread->draining = false;
}

// These two take the lock, which a drain must not.
static void store_definitions_and_counts(struct tare_thread *thread) {
    if (frozen || tare_locked || !(tare_definitions_are_unsaved || thread->has_unsaved_counts))
        return;
    sigset_t signals;
    tare_lock(&signals);
    tare_definitions_save();
    tare_slots_save(thread);
    tare_unlock(&signals);
}

void tare_store_what_waits(struct tare_thread *thread) {
    sigset_t signals;
    tare_block_signals(&signals);
    store_definitions_and_counts(thread);
    if (tare_definitions_are_unsaved || thread->has_unsaved_counts)
        tare_report_loss(TARE_LOST_UNITS, 0);
    if (thread->backlog)
        drain(thread);
    if (thread->backlog)
        lose_events(thread);
    tare_restore_signals(&signals);
}

void tare_buffer_extend(struct tare_thread *thread) {
    store_definitions_and_counts(thread);
    if (thread->recording && thread->cursor + 2 * TARE_BUFFER_SLACK >= thread->ring_end && !grow_ring(thread))
        drain(thread);
    if (!thread->recording) {
        stop_recording(thread);
        return;
    }
    uint32_t *end = thread->ring_end - TARE_BUFFER_SLACK;
    thread->limit = thread->cursor + STEP_WORDS < end ? thread->cursor + STEP_WORDS : end;
    // Page faults belong here, where their time is taken out.
    for (volatile uint32_t *word = thread->cursor; word < thread->limit + TARE_BUFFER_SLACK;
         word += PAGE_WORDS)
        *word = 0;
    const bool fast = tare_settings.mode == TARE_MODE_FULL && tare_has_cycle_clock && !tare_counter_count;
    thread->fast_limit = fast ? thread->limit : NULL;
}

bool tare_buffer_prepare_tree(struct tare_thread *thread) {
    // The state has a mapping of its own, because the tree moves when it grows.
    if (!thread->tree_start)
        thread->tree_start = tare_map_file(tare_spool_path(thread->path, "tree", thread->number), 0,
                                           sizeof *thread->tree_state, false);
    thread->tree = (struct tare_tree_handle){.resize = resize_tree, .owner = thread};
    return thread->tree_start && tare_tree_create(&thread->tree, tare_counter_count);
}

void tare_buffer_fold_from_here(struct tare_thread *thread) {
    drain(thread);
    if (thread->backlog)
        lose_events(thread);
    if (!thread->recording)
        return;
    struct tare_tree_file *state = thread->tree_state = thread->tree_start;
    state->decoder.counter_count = state->fold.counter_count = tare_counter_count;
    state->decoder.region_count = TARE_NONE - TARE_CODE_ENTER;
    state->decoder.scope_count = TARE_NONE;
    state->decoder.keep_raw = tare_settings.raw;
    state->folded = thread->file->written;
    __atomic_store_n(&thread->file->folded_from, thread->file->written, __ATOMIC_SEQ_CST);
}

void tare_buffer_trim(struct tare_thread *thread) {
    if (frozen || !thread->file || thread->written != &thread->file->written ||
        thread->ring_end - thread->ring < TARE_RING_WORDS)
        return;
    if (thread->tree_state)
        drain(thread);
    if (thread->tree_state || append_events(thread))
        madvise(thread->ring, TARE_RING_WORDS * sizeof *thread->ring, MADV_REMOVE);
}

void tare_buffer_release(struct tare_thread *thread) {
    drop_backlog(thread);
    tare_release_sums(thread);
    if (thread->file)
        tare_unmap(thread->file, FILE_SIZE);
    if (thread->tree_start)
        tare_unmap(thread->tree_start, sizeof *thread->tree_start);
    if (thread->tree_file)
        tare_unmap(thread->tree_file, thread->tree_file_size);
}

// A drain runs with signals blocked and takes no lock, so it ends.
static void wait_for_drains(void) {
    for (const struct tare_thread *thread = tare_threads; thread; thread = thread->next)
        while (thread->draining && thread != tare_self)
            sched_yield();
}

void tare_buffers_freeze(void) {
    sigset_t signals;
    tare_lock(&signals);
    frozen = true;
    wait_for_drains();
    tare_unlock(&signals);
}

void tare_buffers_hold(bool now_held) {
    held = now_held;
    if (now_held)
        wait_for_drains();
}

void tare_buffers_reset(void) {
    frozen = false;
}
