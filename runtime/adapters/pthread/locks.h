// The turns of locks, for any model. Only recorded acquisitions get a turn, and each of those has a recorded
// release, so the chain stays whole however many others are only counted.
#pragma once

#include "record/adapter.h"

// The lock itself protects this.
struct tare_lock_turns {
    uint32_t id, turn, depth;
    const void *holder; // the thread whose acquisition was recorded
};

#pragma GCC visibility push(default)
// NULL without memory.
struct tare_lock_turns *tare_lock_turns(uintptr_t lock);
bool tare_holds_turn(const struct tare_lock_turns *turns);
// Both record the operation, while the lock is held. The first is a stamp too.
void tare_take_turn(struct tare_lock_turns *turns, OTF2_Paradigm model);
void tare_end_turn(struct tare_lock_turns *turns, OTF2_Paradigm model);
#pragma GCC visibility pop
