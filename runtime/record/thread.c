#include "record/thread.h"
#include "record/buffer.h"
#include "record/clock.h"
#include "record/counters.h"
#include "record/definitions.h"
#include "record/events.h"
#include "record/run.h"
#include "record/sample/sampler.h"
#include "record/slots.h"
#include "record/stack.h"

#include <errno.h>
#include <pthread.h>

TARE_THREAD_LOCAL struct tare_thread *tare_self;
struct tare_thread *tare_threads;

static pthread_key_t end_key;
static bool ready;

// Each timed call puts a twin's frame on the program's stack, and a chain of tail calls has no end. So deeper
// calls are only counted, and twins take at most an eighth of the stack. The rest of the frames are for the
// regions that are always timed.
enum { DEEPEST_CALL = TARE_MAX_DEPTH / 2, STACK_PER_CALL = 8 * 64 };

static void enlist(struct tare_thread *thread) {
    thread->link = &tare_threads;
    thread->next = tare_threads;
    if (thread->next)
        thread->next->link = &thread->next;
    tare_threads = thread;
}

static void release(struct tare_thread *thread) {
    tare_slots_release(thread);
    tare_buffer_release(thread);
    tare_arena_free(&thread->arena);
}

// A thread that records nothing yet. Needs the lock.
static struct tare_thread *create(void) {
    struct tare_arena arena = {0};
    struct tare_thread *thread = tare_arena_take(&arena, sizeof *thread);
    if (!thread)
        return NULL;
    thread->arena = arena;
    const size_t calls = tare_stack_size() / STACK_PER_CALL;
    thread->top = thread->frames;
    thread->deepest = thread->frames + (calls && calls < DEEPEST_CALL ? calls : DEEPEST_CALL);
    *thread->top = (struct tare_frame){
        .key = TARE_ROOT_KEY, .floor = UINTPTR_MAX, .region = TARE_NONE, .kind = TARE_FRAME_ROOT};
    thread->hooked = &thread->no_hooked_call;
    thread->random = (uintptr_t)thread ^ tare_now();
    thread->number = TARE_NONE;
    thread->counters = -1;
    thread->dormant = true;
    tare_slots_prepare(thread);
    enlist(thread);
    pthread_setspecific(end_key, thread);
    return tare_self = thread;
}

// Gives it its file, in a run that it makes if need be. Needs the lock.
static void open_record(struct tare_thread *thread, uint32_t reserved_number) {
    const bool was_open = tare_run_is_open();
    if (tare_run_open() && !was_open)
        tare_definitions_start();
    thread->dormant = false;
    tare_buffer_open(thread, reserved_number);
    if (!thread->recording)
        return;
    tare_slots_save(thread);
    thread->counters = tare_counters_open();
    thread->busy = (uintptr_t)__builtin_frame_address(0); // until its stream has started
    thread->has_untimed_callers |= tare_lacks_probes;
    tare_sampler_attach(thread);
}

static TARE_THREAD_LOCAL bool has_failed;

static void start(void *reserved_number) {
    const bool is_first = tare_self || !tare_run_is_open();
    const uint64_t dormant_ticks = is_first && tare_run_birth() ? tare_now() - tare_run_birth() : 0;
    sigset_t signals;
    tare_lock(&signals);
    struct tare_thread *thread = tare_self ? tare_self : create(); // a signal handler may have been first
    const bool starts = thread && thread->dormant;
    if (starts)
        open_record(thread, *(uint32_t *)reserved_number);
    tare_unlock(&signals);
    has_failed = !thread;
    if (has_failed)
        tare_report_loss(TARE_LOST_THREADS, 1);
    else if (starts && thread->recording)
        tare_record_start(thread, dormant_ticks);
}

struct tare_thread *tare_numbered_thread(uint32_t reserved_number) {
    if (tare_is_unnoticed_child())
        tare_notice_fork();
    if (tare_locked)
        return NULL;
    if (tare_self ? tare_self->dormant : ready && !has_failed)
        tare_with_room(start, &reserved_number);
    return tare_self;
}

bool tare_prepare_hooked_calls(struct tare_thread *thread) {
    if (thread->hooked != &thread->no_hooked_call)
        return true;
    sigset_t signals;
    tare_lock(&signals);
    struct tare_hooked_call *calls = tare_arena_take(&thread->arena, TARE_MAX_DEPTH * sizeof *calls);
    if (calls)
        thread->hooked = calls;
    tare_unlock(&signals);
    return calls;
}

struct tare_thread *tare_thread(void) {
    return tare_numbered_thread(TARE_NONE);
}

void tare_thread_stop(struct tare_thread *thread) {
    if (thread->recording && !thread->busy) { // else the end came from a signal handler, in a probe
        struct tare_visit visit;
        tare_visit_begin(&visit, thread);
        tare_record_stop(&visit);
        tare_store_what_waits(thread);
    }
    tare_sampler_stop(thread);
    thread->busy = 0;
    thread->recording = thread->sums.has_time = false;
    thread->fast_limit = thread->call_limit = NULL;
    thread->top = thread->frames;
}

#ifdef __SANITIZE_THREAD__ // it forgets the thread in the last round
enum { LAST_ROUND = PTHREAD_DESTRUCTOR_ITERATIONS - 1 };
#else
enum { LAST_ROUND = PTHREAD_DESTRUCTOR_ITERATIONS };
#endif

// The program's own destructors may run after this one, so it waits for the last round.
static void end_thread(void *value) {
    struct tare_thread *thread = value;
    if (++thread->destructor_rounds < LAST_ROUND) {
        pthread_setspecific(end_key, thread);
        return;
    }
    const int saved_errno = errno;
    if (tare_is_unnoticed_child() && !(thread = tare_thread()))
        return;
    if (thread->busy) { // it was cancelled in a probe, which has published whole records only
        tare_forget_operations(thread);
        thread->busy = 0;
    }
    tare_thread_stop(thread);
    tare_forget_places();
    sigset_t signals;
    tare_lock(&signals);
    if (thread->counters >= 0)
        tare_counter_source->close(thread->counters);
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    tare_self = NULL;
    tare_slots_detach(thread);
    tare_buffer_trim(thread);
    tare_release_own_stack();
    tare_unlock(&signals);
    release(thread);
    errno = saved_errno;
}

void tare_threads_prepare(void) {
    ready = pthread_key_create(&end_key, end_thread) == 0;
}

// The tokens that the open regions hold must stay good.
static void inherit_frames(struct tare_thread *thread, const struct tare_thread *old) {
    thread->top += old->top - old->frames;
    for (ptrdiff_t i = 1; i <= old->top - old->frames; i++) {
        thread->frames[i] = old->frames[i];
        thread->frames[i].site = NULL;
    }
    struct tare_hooked_call *calls =
        old->hooked_count ? tare_arena_take(&thread->arena, TARE_MAX_DEPTH * sizeof *calls) : NULL;
    if (calls) {
        thread->hooked = memcpy(calls, old->hooked, (old->hooked_count + 1) * sizeof *calls);
        thread->hooked_count = old->hooked_count;
    }
    thread->has_counted = old->has_counted;
    thread->has_untimed_callers = old->has_untimed_callers;
}

void tare_thread_restart_in_child(bool is_late) {
    struct tare_thread *old = tare_self, *others = tare_threads;
    tare_threads = tare_self = NULL;
    if (old) {
        tare_slots_detach(old);
        pthread_setspecific(end_key, NULL);
        if (create()) {
            inherit_frames(tare_self, old);
            tare_slots_attach_like(tare_self, old);
        }
    }
    for (struct tare_thread *next; others; others = next) {
        next = others->next;
        if (others != old || !(is_late || old->busy)) // a signal handler that forked will return into it
            release(others);
    }
}

void tare_threads_give_up(void) {
    if (tare_self)
        tare_slots_detach(tare_self);
    pthread_setspecific(end_key, NULL);
    tare_threads = tare_self = NULL;
    ready = false;
}
