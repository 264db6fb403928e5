// Memory without malloc, within a share of what the system allows the process.
#include "record/system.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ADDRESS_SPACE_DIVISOR = 4, // of `ulimit -v` and `ulimit -d`
    LEAST_CHUNK = 16384,
};

static _Atomic size_t mapped_bytes, mapping_count;

// A hash set without a lock. An entry is the number of a mapping's first page, and below that its pages.
enum { SLOTS = 65536, PAGE_BITS = 12, COUNT_BITS = 28 };
static _Atomic uint64_t mappings[SLOTS];

static uint64_t entry_for(const void *address, size_t size) {
    return (uintptr_t)address >> PAGE_BITS << COUNT_BITS | (((size - 1) >> PAGE_BITS) + 1);
}

// Neighbours get neighbouring slots, so that few pages of the set are touched.
static void replace_entry(uint64_t old, uint64_t entry) {
    const size_t first = ((old | entry) >> COUNT_BITS) / 8;
    for (size_t i = first; i < first + SLOTS; i++)
        if (atomic_compare_exchange_strong(&mappings[i % SLOTS], &(uint64_t){old}, entry))
            return;
}

size_t tare_list_mappings(struct tare_address_range ranges[TARE_MOST_MAPPINGS]) {
    size_t count = 0;
    for (size_t i = 0; i < SLOTS && count < TARE_MOST_MAPPINGS; i++) {
        const uint64_t entry = mappings[i], first = entry >> COUNT_BITS, pages = entry % (1 << COUNT_BITS);
        if (entry)
            ranges[count++] = (struct tare_address_range){first << PAGE_BITS, (first + pages) << PAGE_BITS};
    }
    return count;
}

static bool is_within(unsigned resource, size_t bytes) {
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || bytes <= limit.rlim_cur / ADDRESS_SPACE_DIVISOR;
}

void *tare_map(size_t size, int descriptor, uint64_t offset) {
    if (mapping_count >= TARE_MOST_MAPPINGS || !is_within(RLIMIT_AS, mapped_bytes + size) ||
        !is_within(RLIMIT_DATA, mapped_bytes + size)) {
        errno = ENOMEM;
        return NULL;
    }
    const int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, descriptor, offset);
    if (memory == MAP_FAILED)
        return NULL;
    syscall(SYS_munlock, memory, size); // the program may have asked for all future mappings to be locked
    mapped_bytes += size;
    mapping_count++;
    replace_entry(0, entry_for(memory, size));
    return memory;
}

void *tare_memory(size_t size) {
    return tare_map(size, -1, 0);
}

static void forget(const void *address, size_t size) {
    replace_entry(entry_for(address, size), 0);
    mapped_bytes -= size;
    mapping_count--;
}

void tare_unmap(void *address, size_t size) {
    forget(address, size);
    syscall(SYS_munmap, address, size);
}

bool tare_move_mapping(void *from, void *to, size_t size) {
    forget(from, size);
    return syscall(SYS_mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) != -1;
}

// The kernel reads the signal set before it rejects the request.
bool tare_is_readable(uintptr_t address) {
    return address && tare_system_call(SYS_rt_sigprocmask, -1, (long)address, 0, _NSIG / 8) == -EINVAL;
}

struct tare_arena_chunk {
    struct tare_arena_chunk *previous;
    size_t size;
    _Alignas(32) char bytes[];
};

void *tare_arena_take(struct tare_arena *arena, size_t size) {
    size = (size + 31) & ~(size_t)31;
    if (!arena->chunk || arena->used + size > arena->chunk->size) {
        const size_t capacity = size + LEAST_CHUNK + arena->total / 4;
        struct tare_arena_chunk *chunk = tare_memory(sizeof *chunk + capacity);
        if (!chunk)
            return NULL;
        *chunk = (struct tare_arena_chunk){arena->chunk, capacity};
        *arena = (struct tare_arena){chunk, 0, arena->total + capacity};
    }
    arena->used += size;
    return arena->chunk->bytes + arena->used - size;
}

void tare_arena_free(struct tare_arena *arena) {
    struct tare_arena_chunk *chunk = arena->chunk;
    *arena = (struct tare_arena){0};
    for (struct tare_arena_chunk *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        tare_unmap(chunk, sizeof *chunk + chunk->size);
    }
}
