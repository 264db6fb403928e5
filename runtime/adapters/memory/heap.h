// The blocks that are allocated now, and the totals that follow from them. All of these keep errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What is known about a block; all zero for one that was not recorded.
struct tare_heap_block {
    uint64_t account : 18, size : 46;
};

// False without memory.
bool tare_heap_prepare(void);

// `caller` is the allocator's return address. A block that a library has resized stays its `earlier` owner's.
void tare_heap_add(void *address, size_t size, const void *caller, struct tare_heap_block earlier);
// Call before the block is freed: afterwards another thread may have its address.
struct tare_heap_block tare_heap_remove(void *address);
// Undoes that.
void tare_heap_restore(void *address, struct tare_heap_block block);
