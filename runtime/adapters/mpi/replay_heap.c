#include "adapters/mpi/replay_heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SMALLEST_CHUNK = 1 << 20, ROOM_FOR_MPI = 8 << 20, NEVER_FREED = 0 };

struct chunk {
    struct chunk *previous;
    size_t size;
};

// Precedes each block. With it, a block takes 2 to the power of `order` bytes.
struct block {
    struct block *next_free;
    size_t order;
};

static struct chunk *last_chunk;
static char *cursor, *end;
static struct block *free_blocks[64];
static void (*on_lack)(bool was_told);

static bool add_chunk(size_t size) {
    size = sizeof(struct chunk) + (size < SMALLEST_CHUNK ? SMALLEST_CHUNK : size);
    size = (size + 0xffff) & ~(size_t)0xffff; // a multiple of any size of page
    char *start = mmap(NULL, size + ROOM_FOR_MPI, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return false;
    munmap(start + size, ROOM_FOR_MPI);
    *(struct chunk *)start = (struct chunk){last_chunk, size};
    last_chunk = (struct chunk *)start;
    cursor = start + sizeof(struct chunk);
    end = start + size;
    return true;
}

static void *allocate(size_t size) {
    const size_t order =
        size < PTRDIFF_MAX / 2 ? 64 - (size_t)__builtin_clzll(size + sizeof(struct block)) : 62;
    const size_t whole = (size_t)1 << order;
    struct block *block = free_blocks[order];
    if (block) {
        free_blocks[order] = block->next_free;
    } else if ((size_t)(end - cursor) >= whole || add_chunk(whole)) {
        block = (struct block *)cursor;
        cursor += whole;
    } else {
        if (on_lack)
            on_lack(false);
        return NULL;
    }
    block->order = order;
    return block + 1;
}

// What the libraries took as they were loaded stays, for their destructors.
void open_heap(void (*give_up)(bool was_told)) {
    on_lack = give_up;
    last_chunk = NULL;
}

void close_heap(void) {
    for (struct chunk *previous; last_chunk; last_chunk = previous) {
        previous = last_chunk->previous;
        munmap(last_chunk, last_chunk->size);
    }
    memset(free_blocks, 0, sizeof free_blocks);
    cursor = end = NULL;
    on_lack = NULL;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
void *malloc(size_t size) {
    return allocate(size);
}

void free(void *bytes) {
    struct block *block = bytes ? (struct block *)bytes - 1 : NULL;
    if (!block || block->order == NEVER_FREED)
        return;
    block->next_free = free_blocks[block->order];
    free_blocks[block->order] = block;
}

void *calloc(size_t count, size_t size) {
    size_t total;
    void *bytes = allocate(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
    return bytes ? memset(bytes, 0, total) : NULL;
}

void *realloc(void *old, size_t size) {
    if (!old)
        return allocate(size);
    const size_t room = ((size_t)1 << ((struct block *)old - 1)->order) - sizeof(struct block);
    void *bytes = size <= room ? old : allocate(size);
    if (bytes && bytes != old) {
        memcpy(bytes, old, room);
        free(old);
    }
    return bytes;
}

// For the pages of GLib's slices, which it keeps for itself.
int posix_memalign(void **result, size_t alignment, size_t size) {
    char *bytes = allocate(size + alignment);
    if (!bytes)
        return ENOMEM;
    *result = bytes + (alignment - (uintptr_t)bytes % alignment);
    ((struct block *)*result - 1)->order = NEVER_FREED;
    return 0;
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
