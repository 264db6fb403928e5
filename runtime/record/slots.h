// Gives each thread its own block of slots for each translation unit that it runs, in the thread's file.
// All of these need the lock.
#pragma once

#include "record/definitions.h"
#include "record/thread.h"

struct tare_attachment {
    struct tare_attachment *next;
    const struct tare_unit *unit;
    struct tare_probe *block;      // in memory only until it is saved
    bool is_saved, counts_as_lost; // until then, in case the process is killed
    struct tare_probe *idle;       // in memory only: takes the counts while recording is paused
    struct tare_probe *spare;
    uint32_t module_number;
    intptr_t *cell; // NULL for a library's
};

extern _Atomic bool tare_paused;

void tare_slots_prepare(struct tare_thread *thread);
// Points the thread's cell for this unit at its block, which it makes if need be. NULL on failure.
const struct tare_attachment *tare_slots_attach(struct tare_thread *thread, struct tare_module *module,
                                                intptr_t *cell);
void tare_slots_attach_like(struct tare_thread *thread, const struct tare_thread *model);
// Moves the blocks that are in memory only into the thread's file, as far as there is room.
void tare_slots_save(struct tare_thread *thread);
// Whether any of them has counted something.
bool tare_slots_have_counted(const struct tare_thread *thread);
// Points the calling thread's cells back at the spare blocks.
void tare_slots_detach(struct tare_thread *thread);
void tare_slots_release(struct tare_thread *thread);

// For all threads.
void tare_slots_pause(bool paused);

// From the module's spare block to the calling thread's; 0 until the thread has met it. Other threads may
// number the module, and move the cells or the block.
static inline intptr_t tare_distance_of(const struct tare_module *module) {
    const uint32_t number = __atomic_load_n(&module->number, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&__atomic_load_n(&tare_cells, __ATOMIC_ACQUIRE)[number], __ATOMIC_RELAXED);
}

// Call before a module gets this number. False without memory.
bool tare_slots_make_room(uint32_t number);
