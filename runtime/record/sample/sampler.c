#include "record/sample/sampler.h"
#include "record/clock.h"
#include "record/counters.h"
#include "record/interrupts.h"
#include "record/probe.h"
#include "record/run.h"
#include "record/sample/frames.h"
#include "record/sample/stacks.h"
#include "record/sample/usage.h"
#include "record/settings.h"
#include "record/sites.h"
#include "record/slots.h"
#include "record/stack.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {                      // nanoseconds
    AT_ONCE = 50000,        // so that a thread that lives for less than a tick can be sampled
    BEFORE_EXEC = 10000000, // a forked child may reset all handlers before that
    WORTH_A_RUN = 100000000,
    LEAST_SLEEP = 20000,
};

TARE_THREAD_LOCAL struct tare_thread_file *tare_sampled;
_Atomic bool tare_lacks_probes;

static TARE_THREAD_LOCAL struct {
    struct tare_usage last;
    pid_t tid; // a child of vfork has another
    uint64_t sampled_cpu;
    uint64_t slept; // between the last two readings
} own;

// Stands in for the file of the one thread that is sampled before there is a run.
static union {
    struct tare_thread_file file;
    char page[TARE_RING_OFFSET];
} early;
static bool may_start_run;

static bool start(struct tare_thread_file *file, uint64_t first_nanoseconds) {
    static _Atomic uint32_t count;
    const uint64_t tick = tare_timer_resolution();
    file->sampler = ++count;
    file->sample_nanoseconds = tick > TARE_SAMPLE_NANOSECONDS ? (uint32_t)tick : TARE_SAMPLE_NANOSECONDS;
    own.tid = gettid();
    tare_stack_size();
    tare_read_usage(&own.last, false);
    own.sampled_cpu = own.last.cpu;
    file->sampled = tare_start_timer(first_nanoseconds);
    tare_sampled = file->sampled ? file : NULL;
    return file->sampled;
}

void tare_sample_from_start(bool may_make_run) {
    sigset_t signals;
    tare_lock(&signals);
    may_start_run = may_make_run;
    tare_lacks_probes = !tare_self;
    if (!tare_self) {
        tare_run_start_at_birth();
        start(&early.file, AT_ONCE);
    }
    tare_unlock(&signals);
}

void tare_sampler_restart_in_child(void) {
    tare_forget_timers();
    tare_forget_stacks();
    early.file = (struct tare_thread_file){0};
    if (tare_sampled)
        start(&early.file, BEFORE_EXEC);
}

void tare_sampler_attach(struct tare_thread *thread) {
    enum { FIRST = offsetof(struct tare_thread_file, sampler) };
    struct tare_thread_file *file = thread->file;
    if (tare_sampled == &early.file) {
        memcpy((char *)file + FIRST, early.page + FIRST, sizeof early - FIRST);
        file->sampled = true;
        file->sample_nanoseconds = early.file.sample_nanoseconds;
        tare_sampled = file;
    } else if (!start(file, AT_ONCE)) {
        tare_count_incident(TARE_NO_SAMPLER, 1);
    }
    const uint64_t earlier = own.last.cpu - file->cpu_nanoseconds;
    thread->schedule =
        (struct tare_schedule){earlier, earlier > BEFORE_EXEC ? tare_read_schedule(file->tid).waited : 0};
    // In profile mode the spool has its size from the start.
    if (tare_settings.mode == TARE_MODE_PROFILE || tare_counter_count)
        tare_grow_stacks();
    tare_save_stacks();
}

static void read_usage(struct tare_thread_file *file, bool with_ticks) {
    const struct tare_usage before = own.last;
    tare_read_usage(&own.last, with_ticks);
    own.slept = tare_add_usage(file, &before, &own.last);
}

void tare_sampler_stop(struct tare_thread *thread) {
    tare_stop_timer();
    tare_sampled = NULL;
    if (!thread->file || !thread->file->sampler)
        return;
    read_usage(thread->file, false);
    if (own.last.sleeps && thread->file->cpu_nanoseconds > thread->file->sample_nanoseconds)
        tare_complete_usage(thread->file, thread->schedule);
}

void tare_sampler_stop_others(void) {
    for (const struct tare_thread *thread = tare_threads; thread; thread = thread->next)
        if (thread != tare_self && thread->file)
            tare_complete_usage(thread->file, thread->schedule);
    if (!tare_save_stacks())
        tare_report_loss(TARE_LOST_SAMPLES, 1);
}

void tare_signal_stack_has_changed(void) {
    const int saved_errno = errno;
    if (tare_sampled && !tare_prepare_signal_stack()) {
        tare_stop_timer();
        tare_sampled->sampled = false;
        tare_sampled = NULL;
        tare_count_incident(TARE_NO_SAMPLER, 1);
    }
    errno = saved_errno;
}

// The stack that is being stored, down to its last node.
struct descent {
    uint32_t node, count;
    bool has_failed;
    uint64_t seen[128];
};

static void descend(struct descent *descent, enum tare_stack_kind kind, uint64_t value) {
    if (!descent->has_failed)
        descent->has_failed = !(descent->node = tare_store_node(descent->node, kind, value));
}

// Recursion would give each depth a stack of its own. So of a series of values that have come before, only
// the last one stays, which has made the next call.
static bool is_news(struct descent *descent, uint64_t value) {
    for (uint32_t i = descent->count; i-- > 0;)
        if (descent->seen[i] == value)
            return false;
    if (descent->count < sizeof descent->seen / sizeof *descent->seen)
        descent->seen[descent->count++] = value;
    return true;
}

static void add_timed_regions(struct descent *descent, const struct tare_thread *thread) {
    const struct tare_frame *shown = thread->frames;
    for (const struct tare_frame *frame = thread->frames + 1; frame <= thread->top; frame++) {
        const bool is_new = is_news(descent, frame->region);
        if (!is_new && frame < thread->top)
            continue;
        // Recursion through another function has a path of its own, so one of those must stay too.
        const struct tare_frame *last = is_new ? frame - 1 : frame, *other = last;
        while (other > shown && other->region == last->region)
            other--;
        if (other > shown)
            descend(descent, TARE_STACK_TIMED, other->region);
        if (last > shown)
            descend(descent, TARE_STACK_TIMED, last->region);
        if (is_new)
            descend(descent, TARE_STACK_TIMED, frame->region);
        shown = frame;
    }
}

static void add_inlined(struct descent *descent, const struct tare_inlined *inlined) {
    if (!inlined)
        return;
    add_inlined(descent, inlined->outer);
    if (inlined->region != TARE_NONE)
        descend(descent, TARE_STACK_PROBED, inlined->region);
}

static void add_frame(struct descent *descent, const struct tare_machine_frame *frame) {
    if (frame->has_probe)
        descend(descent, TARE_STACK_PROBED, frame->region);
    add_inlined(descent, frame->inlined);
    descend(descent, TARE_STACK_ADDRESS, frame->address);
}

// From the outermost of these.
static void add_frames(struct descent *descent, const struct tare_machine_frame *frames, uint32_t count) {
    bool was_new = true;
    descent->count = 0;
    for (uint32_t i = count; i-- > 0;) {
        const bool is_new = is_news(descent, frames[i].address);
        if (is_new && !was_new)
            add_frame(descent, &frames[i + 1]);
        if (is_new || i == 0)
            add_frame(descent, &frames[i]);
        was_new = is_new;
    }
}

struct request {
    struct tare_walker walker;
    enum tare_stack_kind kind;
    uint64_t nanoseconds;
};

// Returns the leaf; 0 if there is no room, or the thread was in Tare's own code.
static uint32_t store_stack(const struct request *request, const struct tare_thread *thread) {
    enum { FEW_FRAMES = 2 };
    struct tare_machine_frame frames[TARE_MOST_FRAMES + 1];
    struct tare_frames walk = {.walker = request->walker};
    const uintptr_t key = thread ? thread->top->key : TARE_ROOT_KEY;
    uint32_t count = 0, inside = 0; // the latter up to the frame that holds the timed region
    bool only_c_library = request->kind != TARE_STACK_ASLEEP;
    for (uintptr_t address = walk.walker.stack.address;
         !(count > FEW_FRAMES && tare_stacks_are_crowded()) && tare_next_frame(&walk, &frames[count]);
         address = walk.walker.stack.address) {
        const struct tare_machine_frame *frame = &frames[count];
        // Tare calls the C library by name for its own needs, and through a pointer for the program.
        if (frame->is_own && only_c_library && (!count || tare_call_target(address)))
            return 0;
        only_c_library &= frame->is_c_library;
        count += !frame->is_own;
        if (!inside && frame->top > key && key != TARE_ROOT_KEY)
            inside = count;
    }
    struct descent descent;
    descent.node = descent.count = 0;
    descent.has_failed = false;
    if (thread)
        add_timed_regions(&descent, thread);
    if (!walk.is_whole)
        descend(&descent, TARE_STACK_GAP, 0);
    add_frames(&descent, frames + inside, count - inside);
    if (inside) {
        descend(&descent, TARE_STACK_BOUNDARY, 0);
        add_frames(&descent, frames, inside);
    }
    descend(&descent, request->kind, tare_sampled->sampler);
    return descent.has_failed ? 0 : descent.node;
}

static void store_sample(const struct request *request, struct tare_thread *thread) {
    const uint32_t leaf = tare_paused ? 0 : store_stack(request, thread);
    if (leaf)
        tare_add_sample(tare_sampled, thread, leaf, own.last.ticks, request->nanoseconds);
}

// The kernel holds the signal back until the thread returns to the program, so its time is at that place.
static enum tare_stack_kind kind_of_sample(const ucontext_t *context, const struct tare_usage *before) {
    if (tare_follows_system_call(context))
        return TARE_STACK_SYSTEM_CALL;
    const bool was_in_kernel = own.last.system_by_ticks != before->system_by_ticks &&
                               (own.last.user_by_ticks == before->user_by_ticks || tare_resumes(context));
    return was_in_kernel && own.last.faults != before->faults ? TARE_STACK_PAGE_FAULT : TARE_STACK_RUNNING;
}

void tare_take_sample(const ucontext_t *context) {
    struct tare_thread *thread = tare_self;
    struct tare_thread_file *file = tare_sampled;
    if (!file || tare_process->ended)
        return;
    const struct tare_usage before = own.last;
    read_usage(file, true);
    __atomic_store_n(&tare_process->alive_ticks, own.last.ticks, __ATOMIC_RELAXED);
    // A long stay in the kernel has only one signal.
    const uint64_t period = file->sample_nanoseconds,
                   periods = (own.last.cpu - own.sampled_cpu + period / 4) / period ?: 1;
    own.sampled_cpu = own.last.cpu;
    if (thread && (thread->busy || !(thread->recording || thread->dormant)))
        return;
    const struct request request = {{tare_interrupted_stack(context), .is_interrupted = true},
                                    kind_of_sample(context, &before),
                                    periods * period};
    const uintptr_t address = request.walker.stack.address;
    if (address < (uintptr_t)tare_counting_start || address >= (uintptr_t)tare_counting_end)
        store_sample(&request, thread);
    else if (thread && thread->has_counted)
        thread->counting_ticks += tare_ticks(request.nanoseconds);
    if (thread)
        tare_expire_quiet_sites(thread, own.last.ticks);
    if (may_start_run && file == &early.file && file->cpu_nanoseconds > WORTH_A_RUN)
        tare_thread();
}

uint64_t tare_sleep_begin(void) {
    tare_renew_handler();
#ifdef __SANITIZE_THREAD__ // while a call sleeps, it takes atomic accesses for plain ones
    return 0;
#endif
    return tare_sampled ? tare_now() : 0;
}

struct sleep {
    uint64_t start;
    struct request request;
};

static void record_sleep(void *argument) {
    struct sleep *sleep = argument;
    const int saved_errno = errno;
    struct tare_thread *thread = tare_self;
    sigset_t signals;
    tare_block_signals(&signals);
    // A sample may have come just as the call ended, and have seen the sleep first.
    const uint64_t seen = own.last.ticks > sleep->start ? own.slept : 0;
    const struct tare_usage before = own.last;
    read_usage(tare_sampled, false);
    const uint64_t whole = (uint64_t)((__uint128_t)(own.last.ticks - sleep->start) *
                                      (own.last.wall - before.wall) / (own.last.ticks - before.ticks ?: 1));
    sleep->request.nanoseconds = own.slept + seen < whole ? own.slept + seen : whole;
    if (sleep->request.nanoseconds >= LEAST_SLEEP) {
        store_sample(&sleep->request, thread);
        if (thread && thread->counted_sites)
            tare_expire_callers(thread, sleep->request.walker.stack);
    }
    tare_restore_signals(&signals);
    errno = saved_errno;
}

void tare_sleep_end(uint64_t start) {
    if (start && tare_now() - start > tare_ticks(LEAST_SLEEP) && tare_sampled && !tare_locked &&
        own.tid == gettid() && !tare_process->ended && !(tare_self && tare_self->busy))
        tare_with_room(record_sleep,
                       &(struct sleep){start, {{.stack = TARE_CALLER_STACK()}, TARE_STACK_ASLEEP, 0}});
}
