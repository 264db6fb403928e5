#include "adapters/mpi/mpi_adapter.h"

#include <pthread.h>
#include <stdatomic.h>

#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) heap_allocate(size)
#define uthash_free(bytes, size) heap_free(bytes)
#define HASH_FUNCTION(key, size, hash)                                                                       \
    ((hash) = (unsigned)(*(const uintptr_t *)(key) * 0x9e3779b97f4a7c15u >> 32))
#include <uthash.h>

struct value {
    struct value *next;
    max_align_t bytes[];
};

// MPI uses its handles again and again, so an entry stays when it has no values.
struct entry {
    uintptr_t handle;
    struct value *first, *last;
    UT_hash_handle hh;
};

static struct entry *tables[SORTS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static inline struct entry *lock_and_find(enum sort sort, uintptr_t handle) {
    if (has_threads)
        pthread_mutex_lock(&mutex);
    struct entry *entry;
    HASH_FIND(hh, tables[sort], &handle, sizeof handle, entry);
    return entry;
}

static inline void unlock(void) {
    if (has_threads)
        pthread_mutex_unlock(&mutex);
}

void *new_value(size_t size) {
    struct value *value = heap_allocate(sizeof *value + size);
    return value ? value->bytes : NULL;
}

void *attach_value(enum sort sort, uintptr_t handle, void *bytes) {
    struct value *value = (void *)((char *)bytes - offsetof(struct value, bytes));
    struct entry *entry = lock_and_find(sort, handle);
    if (!entry && (entry = heap_allocate(sizeof *entry))) {
        *entry = (struct entry){.handle = handle};
        HASH_ADD(hh, tables[sort], handle, sizeof handle, entry);
    }
    if (entry) {
        value->next = NULL;
        if (entry->first)
            entry->last->next = value;
        else
            entry->first = value;
        entry->last = value;
    }
    unlock();
    if (!entry)
        heap_free(value);
    return entry ? bytes : NULL;
}

void *remember(enum sort sort, uintptr_t handle, const void *bytes, size_t size) {
    void *value = new_value(size);
    return value ? attach_value(sort, handle, memcpy(value, bytes, size)) : NULL;
}

void *recall(enum sort sort, uintptr_t handle) {
    const struct entry *entry = lock_and_find(sort, handle);
    void *bytes = entry && entry->first ? entry->first->bytes : NULL;
    unlock();
    return bytes;
}

void *detach_value(enum sort sort, uintptr_t handle) {
    struct entry *entry = lock_and_find(sort, handle);
    struct value *value = entry ? entry->first : NULL;
    if (value)
        entry->first = value->next;
    unlock();
    return value ? value->bytes : NULL;
}

void free_value(void *bytes) {
    heap_free((char *)bytes - offsetof(struct value, bytes));
}

bool forget(enum sort sort, uintptr_t handle, void *bytes, size_t size) {
    void *value = detach_value(sort, handle);
    if (!value)
        return false;
    if (size)
        memcpy(bytes, value, size);
    free_value(value);
    return true;
}

uint64_t new_id(void) {
    static _Atomic uint64_t last;
    if (has_threads)
        return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
    // An atomic addition would wait until the last message has left the core.
    atomic_store_explicit(&last, atomic_load_explicit(&last, memory_order_relaxed) + 1, memory_order_relaxed);
    return atomic_load_explicit(&last, memory_order_relaxed);
}
