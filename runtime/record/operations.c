// The operations of adapters. Messages and collectives are numbered, traced or not, so that the finish can
// tell which of the traced ones have their partners in the trace too. Both ends come to the same number.
#include "record/calls.h"
#include "record/run.h"
#include "record/sums.h"

// A program may never repeat a tag, so those with the same remainder share a counter.
enum { TAG_CLASSES = 1021 };

enum family { SENDS = 1, RECEIVES, SIGNALS, AWAITS, COLLECTIVES };

bool tare_messages_are_concurrent;
static struct tare_map counters;

__attribute__((noinline)) static uint64_t *add_counter(uint64_t key) {
    static struct tare_arena arena;
    sigset_t signals;
    const int saved_errno = errno;
    tare_lock(&signals);
    uint64_t *counter = (void *)tare_map_get(&counters, key);
    if (!counter && (counter = tare_arena_take(&arena, sizeof *counter)) &&
        !tare_map_put(&counters, key, (uintptr_t)counter))
        counter = NULL;
    tare_unlock(&signals);
    errno = saved_errno;
    return counter;
}

// The counter's high half adds up a hash of each tag. So two ends agree on a number only if they have had the
// same tags, and then it is the same message. With one tag in a class, the numbers count up by one.
static inline uint64_t next_serial(enum family family, uint32_t scope, uint32_t peer, uint64_t tag,
                                   bool is_taken) {
    const uint64_t key = (((uint64_t)scope << 32 | peer) * 0x9e3779b97f4a7c15u +
                          (tag % TAG_CLASSES << 3 | family) * 0xc2b2ae3d27d4eb4fu)
                             ?: 1,
                   hash = tag * 0x9e3779b97f4a7c15u & ~(uint64_t)UINT32_MAX;
    uint64_t *counter = (void *)tare_map_get(&counters, key);
    if (!counter && !(counter = add_counter(key)))
        return (uintptr_t)&counter + family; // which no partner has
    // An atomic addition would wait until the last message has left the core.
    const uint64_t sum = !is_taken ? *counter + hash + 1
                         : tare_messages_are_concurrent
                             ? __atomic_add_fetch(counter, hash + 1, __ATOMIC_RELAXED)
                             : (*counter += hash + 1);
    return sum - (uint32_t)sum * hash;
}

// Returns whether it is of a kind that has a serial.
static inline bool number(struct tare_operation *operation) {
    const uint32_t scope = operation->scope, peer = operation->peer;
    switch (operation->kind) {
    case TARE_SEND:
    case TARE_ISEND:
        return (operation->received = next_serial(SENDS, scope, peer, operation->tag, true));
    case TARE_RECV:
    case TARE_IRECV:
    case TARE_PROBE:
        return (operation->received =
                    next_serial(RECEIVES, scope, peer, operation->tag, operation->kind != TARE_PROBE));
    case TARE_SIGNAL:
    case TARE_AWAIT:
        return peer != TARE_NONE &&
               (operation->received = next_serial(operation->kind == TARE_SIGNAL ? SIGNALS : AWAITS, scope,
                                                  peer, operation->id, true));
    case TARE_COLLECTIVE_END:
    case TARE_COLLECTIVE_REQUEST:
    case TARE_WINDOW_COLLECTIVE_END:
        // The calls that make or free something are always traced.
        return operation->detail < OTF2_COLLECTIVE_OP_CREATE_HANDLE &&
               (operation->tag = (uint32_t)next_serial(COLLECTIVES, scope, 0, 0, true));
    default:
        return false;
    }
}

// Without room for it, the traffic is lost.
static inline void sum_traffic(struct tare_thread *thread, const struct tare_operation *operation) {
    if (!thread->sums.tree.tree)
        return;
    if (operation->kind < TARE_LAST_RECORD &&
        operation->kind != TARE_COLLECTIVE_REQUEST) // as an archive has them
        tare_sum_at(thread, thread->top->node)->counters[0] += tare_bytes_moved(operation);
#pragma GCC unroll TARE_WAYS
    for (enum tare_way way = 0; way < TARE_WAYS; way++) {
        uint64_t bytes;
        if (!tare_is_traffic(operation, way, &bytes))
            continue;
        const uint32_t node = tare_tree_find(thread->sums.tree.tree, TARE_NODE_TRAFFIC + (unsigned)way,
                                             operation->scope, operation->peer)
                                  ?: tare_sum_obtain(thread, TARE_NODE_TRAFFIC + (unsigned)way,
                                                     operation->scope, operation->peer);
        tare_sum_at(thread, node)->calls += node != 0;
        tare_sum_at(thread, node)->counters[0] += bytes;
        if (!node)
            tare_count_incident(TARE_LOST_ACCOUNTS, 1);
    }
}

// Threads and locks have partners that know nothing of gaps.
static inline bool is_left_out(const struct tare_thread *thread, uint8_t kind) {
    const bool is_of_threads = kind == TARE_LOCK_ACQUIRE || kind == TARE_LOCK_RELEASE ||
                               (kind >= TARE_THREAD_CREATE && kind <= TARE_THREAD_END);
    return thread->top->is_summed ? !is_of_threads : kind == TARE_POLLED && thread->sums.has_time;
}

__attribute__((noinline)) static void put_slowly(struct tare_thread *thread, const uint64_t *parts,
                                                 bool now) {
    if (now)
        tare_stamp();
    if (!is_free(thread))
        return;
    make_room(thread);
    tare_claim(thread, (uintptr_t)&thread);
    tare_put_operation(thread, 0, parts);
    tare_release(thread);
}

void tare_operate_in_parts(uint64_t what, uint64_t whom, uint64_t bytes, uint64_t received, uint64_t id,
                           bool now) {
    struct tare_thread *thread = tare_self;
    if (!thread || tare_locked)
        return;
    struct tare_operation operation = {(uint8_t)what,
                                       (uint8_t)(what >> 8),
                                       (uint8_t)(what >> 16),
                                       0,
                                       (uint32_t)(what >> 32),
                                       (uint32_t)whom,
                                       (uint32_t)(whom >> 32),
                                       bytes,
                                       received,
                                       id};
    if (is_left_out(thread, operation.kind)) {
        if (now && !thread->sums.has_time)
            tare_stamp();
        if (tare_claim(thread, (uintptr_t)&thread)) {
            // With the adapter's work for it, an operation costs as much as an event.
            if (thread->sums.has_time)
                tare_sum_time(thread, now ? tare_now() : 0, (uint64_t)thread->sums.cost << now);
            sum_traffic(thread, &operation);
            tare_release(thread);
        }
        number(&operation);
        return;
    }
    // A team's start stands for its end too, and for the callers that its workers enter.
    thread->windows.credit -= number(&operation) + (operation.kind == TARE_TEAM_BEGIN ? 6 : 0);
    if (claim_to_hurry(thread, (uintptr_t)__builtin_dwarf_cfa())) {
        tare_put_operation(thread, now ? tare_step_time(thread) : 0, (uint64_t[]){TARE_PARTS_OF(operation)});
        tare_release(thread);
    } else {
        put_slowly(thread, (uint64_t[]){TARE_PARTS_OF(operation)}, now);
    }
}
