// Mutexes and condition variables. A lock that nobody waits for is soon only counted. A thread that has to
// wait says so in `attention`, and then the holder records its release.
#include "adapters/pthread/locks.h"
#include "adapters/pthread/pthread_adapter.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/single_threaded.h>

enum { BUCKETS = 1024, EVENTS = 6 }; // of a lock and its unlock

static _Atomic uint32_t attention[BUCKETS];
static bool has_interposer; // which must see a lock as a lock, and not as a try

static _Atomic uint32_t *attention_for(const pthread_mutex_t *mutex) {
    return &attention[(uintptr_t)mutex * 0x9e3779b97f4a7c15u >> 54];
}

static bool is_acquired(int result) {
    return result == 0 || result == EOWNERDEAD;
}

// The attention that was raised for the wait lasts until the release.
static int end_wait(uintptr_t token, pthread_mutex_t *mutex, int result, bool acquired) {
    if (token && acquired) {
        tare_take_turn(tare_lock_turns((uintptr_t)mutex), OTF2_PARADIGM_PTHREAD);
    } else {
        --*attention_for(mutex);
    }
    tare_call_leave(token, acquired);
    return result;
}

static int lock(pthread_mutex_t *mutex) {
    static struct tare_call call = PTHREAD_CALL("pthread_mutex_lock", WRAPPER);
    if (__libc_single_threaded || !tare_is_recording())
        return pthread_mutex_lock(mutex);
    if (!tare_call_is_worth_timing(&call)) {
        if (has_interposer && !__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED))
            return pthread_mutex_lock(mutex);
        const int result = has_interposer ? EBUSY : pthread_mutex_trylock(mutex);
        if (result != EBUSY)
            return result;
        if (!tare_call_is_affordable(&call, EVENTS))
            return pthread_mutex_lock(mutex);
    }
    ++*attention_for(mutex);
    const uintptr_t token = tare_call_enter(&call);
    const int result = pthread_mutex_lock(mutex);
    return end_wait(token, mutex, result, is_acquired(result));
}

static int try_lock(pthread_mutex_t *mutex) {
    static struct tare_call call = PTHREAD_CALL("pthread_mutex_trylock", WRAPPER);
    if (__libc_single_threaded || !tare_is_recording() || !tare_call_is_worth_timing(&call))
        return pthread_mutex_trylock(mutex);
    ++*attention_for(mutex);
    const uintptr_t token = tare_call_enter(&call);
    const int result = pthread_mutex_trylock(mutex);
    return end_wait(token, mutex, result, is_acquired(result));
}

static bool is_held(const pthread_mutex_t *mutex) {
    return mutex->__data.__owner == tare_thread_id();
}

// Enters `call` and records the release, or returns 0.
__attribute__((always_inline)) static inline uintptr_t begin_release(struct tare_call *call,
                                                                     pthread_mutex_t *mutex, bool wanted) {
    struct tare_lock_turns *turns =
        wanted || *attention_for(mutex) ? tare_lock_turns((uintptr_t)mutex) : NULL;
    const bool was_recorded = tare_holds_turn(turns);
    if (!was_recorded && !(turns && is_held(mutex) && (wanted || tare_may_spend(EVENTS))))
        return 0;
    const uintptr_t token = tare_call_enter(call);
    if (was_recorded)
        --*attention_for(mutex);
    else
        tare_take_turn(turns, OTF2_PARADIGM_PTHREAD);
    tare_end_turn(turns, OTF2_PARADIGM_PTHREAD);
    return token;
}

static int unlock(pthread_mutex_t *mutex) {
    static struct tare_call call = PTHREAD_CALL("pthread_mutex_unlock", WRAPPER);
    if (__libc_single_threaded)
        return pthread_mutex_unlock(mutex);
    const uintptr_t token =
        *attention_for(mutex) && tare_may_operate() ? begin_release(&call, mutex, false) : 0;
    if (!token) {
        tare_call_count(&call);
        return pthread_mutex_unlock(mutex);
    }
    const int result = pthread_mutex_unlock(mutex);
    tare_call_leave(token, false);
    return result;
}

// The waiter depends on whoever last released the mutex, which is whoever changed the condition.
#define CONDITION_WAIT(name, ...)                                                                            \
    static struct tare_call call =                                                                           \
        TARE_CALL_OF_CLASS(#name, "PTHREAD", PTHREAD, WRAPPER, TARE_CLASS_CONDITION);                        \
    const uintptr_t token = tare_may_operate() ? begin_release(&call, mutex, tare_may_spend(EVENTS)) : 0;    \
    if (!token) {                                                                                            \
        tare_call_count(&call);                                                                              \
        return name(condition, mutex, ##__VA_ARGS__);                                                        \
    }                                                                                                        \
    ++*attention_for(mutex);                                                                                 \
    const int result = name(condition, mutex, ##__VA_ARGS__);                                                \
    return end_wait(token, mutex, result, is_held(mutex))

static int wait_for_condition(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    CONDITION_WAIT(pthread_cond_wait);
}

static int wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    CONDITION_WAIT(pthread_cond_timedwait, deadline);
}

static int wait_on_clock(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                         const struct timespec *deadline) {
    CONDITION_WAIT(pthread_cond_clockwait, clock, deadline);
}

#define WAKE(name)                                                                                           \
    static struct tare_call call = PTHREAD_CALL(#name, WRAPPER);                                             \
    const bool timed = !__libc_single_threaded && tare_is_recording() && tare_call_is_worth_timing(&call);   \
    const uintptr_t token = timed ? tare_call_enter(&call) : 0;                                              \
    const int result = name(condition);                                                                      \
    tare_call_leave(token, false);                                                                           \
    return result

static int wake_one(pthread_cond_t *condition) {
    WAKE(pthread_cond_signal);
}

static int wake_all(pthread_cond_t *condition) {
    WAKE(pthread_cond_broadcast);
}

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding bindings[] = {
        TARE_BINDING("pthread_cond_broadcast", wake_all),
        TARE_BINDING("pthread_cond_clockwait", wait_on_clock),
        TARE_BINDING("pthread_cond_signal", wake_one),
        TARE_BINDING("pthread_cond_timedwait", wait_until),
        TARE_BINDING("pthread_cond_wait", wait_for_condition),
        TARE_BINDING("pthread_mutex_lock", lock),
        TARE_BINDING("pthread_mutex_trylock", try_lock),
        TARE_BINDING("pthread_mutex_unlock", unlock),
    };
    if (!tare_is_measuring())
        return;
    has_interposer = tare_is_interposed("pthread_mutex_lock") || tare_is_interposed("pthread_mutex_trylock");
    tare_bind(bindings, sizeof bindings / sizeof *bindings, TARE_IN_PROGRAM);
}
