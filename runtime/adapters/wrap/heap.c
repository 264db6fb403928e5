#include "adapters/wrap/heap.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

enum { SMALLEST_CHUNK = 1 << 16 };

// Precedes each block. With it, a block takes 2 to the power of `order` bytes.
struct block {
    struct block *next_free;
    size_t order;
};

bool has_threads = true;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct block *free_blocks[64];
static char *cursor, *end;

static struct block *new_block(size_t size) {
    if ((size_t)(end - cursor) < size) {
        const size_t length = size > SMALLEST_CHUNK ? size : SMALLEST_CHUNK;
        const int saved_errno = errno;
        char *chunk = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        errno = saved_errno;
        if (chunk == MAP_FAILED)
            return NULL;
        cursor = chunk;
        end = chunk + length;
    }
    cursor += size;
    return (struct block *)(cursor - size);
}

void *heap_allocate(size_t size) {
    const size_t order = 64 - (size_t)__builtin_clzll(size + sizeof(struct block));
    if (has_threads)
        pthread_mutex_lock(&mutex);
    struct block *block = free_blocks[order] ? free_blocks[order] : new_block((size_t)1 << order);
    if (block) {
        free_blocks[order] = block->next_free;
        block->order = order;
    }
    if (has_threads)
        pthread_mutex_unlock(&mutex);
    return block ? block + 1 : NULL;
}

void heap_free(void *bytes) {
    if (!bytes)
        return;
    struct block *block = (struct block *)bytes - 1;
    if (has_threads)
        pthread_mutex_lock(&mutex);
    block->next_free = free_blocks[block->order];
    free_blocks[block->order] = block;
    if (has_threads)
        pthread_mutex_unlock(&mutex);
}
