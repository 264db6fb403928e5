#include "adapters/pthread/locks.h"
#include "record/adapter.h"

static struct tare_map by_address;
static struct tare_arena arena;
static uint32_t lock_count;
static TARE_THREAD_LOCAL char identity;

struct tare_lock_turns *tare_lock_turns(uintptr_t lock) {
    struct tare_lock_turns *turns = (void *)tare_map_get(&by_address, lock);
    if (turns || !lock)
        return turns;
    sigset_t signals;
    tare_lock(&signals);
    if (!(turns = (void *)tare_map_get(&by_address, lock)) &&
        (turns = tare_arena_take(&arena, sizeof *turns))) {
        turns->id = lock_count++;
        tare_map_put(&by_address, lock, (uintptr_t)turns);
    }
    tare_unlock(&signals);
    return turns;
}

bool tare_holds_turn(const struct tare_lock_turns *turns) {
    return turns && turns->holder == &identity;
}

void tare_take_turn(struct tare_lock_turns *turns, OTF2_Paradigm model) {
    if (!turns) {
        tare_stamp();
        return;
    }
    turns->depth = tare_holds_turn(turns) ? turns->depth + 1 : 1;
    turns->turn += turns->depth == 1;
    turns->holder = &identity;
    tare_operate_now(&(struct tare_operation){.kind = TARE_LOCK_ACQUIRE,
                                              .detail = model,
                                              .scope = TARE_NONE,
                                              .peer = turns->id,
                                              .tag = turns->turn});
}

void tare_end_turn(struct tare_lock_turns *turns, OTF2_Paradigm model) {
    if (--turns->depth == 0)
        turns->holder = NULL;
    tare_operate(&(struct tare_operation){.kind = TARE_LOCK_RELEASE,
                                          .detail = model,
                                          .scope = TARE_NONE,
                                          .peer = turns->id,
                                          .tag = turns->turn});
}
