// The creation and joining of threads, and their barriers.
#include "adapters/pthread/pthread_adapter.h"
#include "record/adapter.h"

#include <errno.h>
#include <stdatomic.h>
#include <threads.h>

struct start {
    void *(*routine)(void *);
    void *argument;
    struct tare_operation operation;
    uint32_t number;
    struct start *next_spare;
};

const void *_Atomic tare_traced_openmp;

static struct tare_map ids, barrier_sizes; // by pthread_t, and by address

static void put(struct tare_map *map, uintptr_t key, uint64_t value) {
    sigset_t signals;
    tare_lock(&signals);
    tare_map_put(map, key, value);
    tare_unlock(&signals);
}

// Not from malloc: the first free on a thread gives it an arena of 64 MB.
static struct start *spare_starts;

static struct start *take_start(void) {
    static struct tare_arena arena;
    sigset_t signals;
    tare_lock(&signals);
    struct start *start = spare_starts ? spare_starts : tare_arena_take(&arena, sizeof *start);
    spare_starts = start ? start->next_spare : NULL;
    tare_unlock(&signals);
    return start;
}

static void give_back_start(struct start *start) {
    sigset_t signals;
    tare_lock(&signals);
    start->next_spare = spare_starts;
    spare_starts = start;
    tare_unlock(&signals);
}

static struct tare_operation about_thread(uint8_t kind, uint64_t id) {
    static _Atomic uint32_t scope; // plus 1. Two threads may both define it; the key makes them one.
    if (!scope)
        scope = 1 + tare_define_scope(&(struct tare_scope_entry){.key = OTF2_PARADIGM_PTHREAD,
                                                                 .kind = TARE_SCOPE_TEAM,
                                                                 .paradigm = OTF2_PARADIGM_PTHREAD,
                                                                 .is_local = true,
                                                                 .parent = TARE_NONE},
                                      NULL, "Threads");
    return (struct tare_operation){.kind = kind, .scope = scope - 1, .id = id};
}

static void *begin(void *argument) {
    struct start start = *(struct start *)argument;
    give_back_start(argument);
    tare_start_thread(start.number);
    tare_operate(&start.operation);
    start.operation.kind = TARE_THREAD_END;
    tare_operate_at_thread_end(&start.operation);
    return start.routine(start.argument);
}

// In the C library, C11's threads differ from these only in what their routine returns in its register.
static int create_c11(pthread_t *thread, __attribute__((unused)) const pthread_attr_t *attributes,
                      void *(*routine)(void *), void *argument) {
    return thrd_create(thread, (thrd_start_t)(void (*)(void))routine, argument);
}

// `call` is NULL for a thread that a runtime makes for itself.
static int create(__typeof__(create_c11) *make, struct tare_call *call, pthread_t *thread,
                  const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    static _Atomic uint64_t last_id;
    const int saved_errno = errno;
    tare_start_thread(TARE_NONE);
    struct start *start = tare_may_operate() ? take_start() : NULL;
    errno = saved_errno;
    if (!start)
        return make(thread, attributes, routine, argument);
    struct tare_operation operation = about_thread(TARE_THREAD_BEGIN, ++last_id);
    *start = (struct start){routine, argument, operation, tare_reserve_thread(), NULL};
    const uintptr_t token = call ? tare_call_enter(call) : 0;
    if (!token)
        tare_stamp();
    operation.kind = TARE_THREAD_CREATE;
    tare_operate(&operation);
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes)
        pthread_attr_getdetachstate(attributes, &state);
    const int result = make(thread, attributes, begin, start);
    if (result != 0) {
        tare_give_back_thread(start->number);
        give_back_start(start);
    } else if (call &&
               state == PTHREAD_CREATE_JOINABLE) { // a detached thread may have freed `*thread` by now
        put(&ids, (uintptr_t)*thread, operation.id);
    }
    tare_call_leave(token, false);
    return result;
}

static int create_for_program(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                              void *argument) {
    static struct tare_call call = PTHREAD_CALL("pthread_create", THREAD_CREATE);
    return create(pthread_create, &call, thread, attributes, routine, argument);
}

static int create_for_c11(thrd_t *thread, thrd_start_t routine, void *argument) {
    static struct tare_call call = PTHREAD_CALL("thrd_create", THREAD_CREATE);
    return create(create_c11, &call, thread, NULL, (void *(*)(void *))(void (*)(void))routine, argument);
}

static int create_for_runtime(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                              void *argument) {
    if (tare_library_at(__builtin_return_address(0)).identity != tare_traced_openmp)
        tare_note_gap(TARE_UNTRACED_OPENMP);
    return create(pthread_create, NULL, thread, attributes, routine, argument);
}

// The thread's name may have gone to a new one by now.
static void end_join(uintptr_t token, pthread_t thread, uint64_t id, int result) {
    if (id && result == 0) {
        const struct tare_operation operation = about_thread(TARE_THREAD_WAIT, id);
        tare_operate_now(&operation);
        sigset_t signals;
        tare_lock(&signals);
        if (tare_map_get(&ids, (uintptr_t)thread) == id)
            tare_map_put(&ids, (uintptr_t)thread, 0);
        tare_unlock(&signals);
    }
    tare_call_leave(token, id && result == 0);
}

// A join that fails or is cancelled leaves the thread to be joined by another.
#define JOIN(name, is_timed, ...)                                                                            \
    static struct tare_call call = PTHREAD_CALL(#name, THREAD_WAIT);                                         \
    uintptr_t token = (is_timed) && tare_is_recording() ? tare_call_enter(&call) : 0;                        \
    const uint64_t id = tare_map_get(&ids, (uintptr_t)thread);                                               \
    const int result = name(thread, value, ##__VA_ARGS__);                                                   \
    if (!(is_timed) && result == 0 && tare_is_recording())                                                   \
        token = tare_call_enter(&call);                                                                      \
    else if (!(is_timed))                                                                                    \
        tare_call_count(&call);                                                                              \
    end_join(token, thread, token ? id : 0, result);                                                         \
    return result

static int join(pthread_t thread, void **value) {
    JOIN(pthread_join, true);
}

static int join_c11(thrd_t thread, int *value) {
    JOIN(thrd_join, true);
}

static int try_to_join(pthread_t thread, void **value) {
    JOIN(pthread_tryjoin_np, false);
}

static int join_until(pthread_t thread, void **value, const struct timespec *deadline) {
    JOIN(pthread_timedjoin_np, true, deadline);
}

static int join_on_clock(pthread_t thread, void **value, clockid_t clock, const struct timespec *deadline) {
    JOIN(pthread_clockjoin_np, true, clock, deadline);
}

// One that is shared between processes counts as having one member here.
static int make_barrier(pthread_barrier_t *barrier, const pthread_barrierattr_t *attributes, unsigned count) {
    int sharing = PTHREAD_PROCESS_PRIVATE;
    if (attributes)
        pthread_barrierattr_getpshared(attributes, &sharing);
    put(&barrier_sizes, (uintptr_t)barrier, sharing == PTHREAD_PROCESS_PRIVATE ? count : 1);
    return pthread_barrier_init(barrier, attributes, count);
}

static int wait_at_barrier(pthread_barrier_t *barrier) {
    static struct tare_call call = PTHREAD_CALL("pthread_barrier_wait", BARRIER);
    const uintptr_t token = tare_is_recording() ? tare_call_enter(&call) : 0;
    const struct tare_operation operation = {.kind = TARE_THREAD_BARRIER,
                                             .scope = TARE_NONE,
                                             .id = (uintptr_t)barrier,
                                             .peer =
                                                 (uint32_t)tare_map_get(&barrier_sizes, (uintptr_t)barrier)};
    const int result = pthread_barrier_wait(barrier);
    if (token)
        tare_operate_now(&operation);
    tare_call_leave(token, true);
    return result;
}

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding in_program[] = {TARE_BINDING("pthread_barrier_init", make_barrier),
                                                     TARE_BINDING("pthread_barrier_wait", wait_at_barrier),
                                                     TARE_BINDING("pthread_create", create_for_program),
                                                     TARE_BINDING("thrd_create", create_for_c11),
                                                     TARE_BINDING("thrd_join", join_c11),
                                                     TARE_BINDING("pthread_join", join),
                                                     TARE_BINDING("pthread_tryjoin_np", try_to_join),
                                                     TARE_BINDING("pthread_timedjoin_np", join_until),
                                                     TARE_BINDING("pthread_clockjoin_np", join_on_clock)};
    static const struct tare_binding in_openmp[] = {TARE_BINDING("pthread_create", create_for_runtime)};
    if (!tare_is_measuring())
        return;
    if (tare_first_definer("pthread_create", TARE_IN_ANY, NULL).is_executable) // as Clang's sanitizers do
        tare_note_gap(TARE_NOT_REDIRECTED);
    tare_bind(in_program, sizeof in_program / sizeof *in_program, TARE_IN_PROGRAM);
    tare_bind(in_openmp, 1, TARE_IN_OPENMP);
}
