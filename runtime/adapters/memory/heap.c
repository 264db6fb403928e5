#include "adapters/memory/heap.h"
#include "record/accounts.h"
#include "record/clock.h"
#include "record/definitions.h"
#include "record/early.h"
#include "record/run.h"
#include "record/thread.h"
#include "record/unwind.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Blocks are found by their address in a shadow of the heap, which is read without a lock and is as local as
// the heap is. It is made piece by piece, so that it takes half of the heap's address space at most. Few
// allocators hand out odd multiples of 8, so those have a shadow of their own.
enum {
    ADDRESS_BITS = 48,
    AREA_BITS = 32,
    PIECE_BITS = 17,
    AREAS = 1 << (ADDRESS_BITS - AREA_BITS),
    AREA_PIECES = 2 << (AREA_BITS - PIECE_BITS),
    PIECE_BLOCKS = 1 << (PIECE_BITS - 4),
    FIRST_STEP_SHIFT = 12,
    NEWS_SHIFT = 8, // a change is worth reading the clock for if it is this power of two below the peak
};

struct area {
    struct tare_heap_block *_Atomic pieces[AREA_PIECES];
};

static struct area *_Atomic *areas;
static struct tare_heap_file *_Atomic heap;
static _Atomic bool heap_failed;
static _Atomic uint64_t noted_bytes;

static struct area *_Atomic *area_of(uintptr_t address) {
    return &areas[(address >> AREA_BITS) % AREAS];
}

static struct tare_heap_block *_Atomic *piece_of(struct area *area, uintptr_t address) {
    return &area->pieces[((address >> PIECE_BITS) * 2 + (address >> 3 & 1)) % AREA_PIECES];
}

static struct tare_heap_block *shadow_of(const void *block) {
    const uintptr_t address = (uintptr_t)block;
    struct area *area = *area_of(address);
    struct tare_heap_block *piece = area ? *piece_of(area, address) : NULL;
    return piece ? &piece[address / 16 % PIECE_BLOCKS] : NULL;
}

// Pieces are cut from larger mappings, since a process may have only so many. Needs the lock.
static struct tare_heap_block *new_piece(void) {
    static struct tare_heap_block *spare;
    static size_t spare_count, count;
    if (!spare_count) {
        const size_t wanted = count / 8 + 4;
        spare = tare_memory(wanted * PIECE_BLOCKS * sizeof *spare);
        spare_count = spare ? wanted : 0;
        count += spare_count;
    }
    return spare_count ? spare + --spare_count * PIECE_BLOCKS : NULL;
}

__attribute__((noinline)) static struct tare_heap_block *make_shadow_of(const void *block) {
    if (tare_locked)
        return NULL;
    const uintptr_t address = (uintptr_t)block;
    const int saved_errno = errno;
    sigset_t signals;
    tare_lock(&signals);
    if (!*area_of(address))
        *area_of(address) = tare_memory(sizeof(struct area));
    if (*area_of(address) && !shadow_of(block))
        *piece_of(*area_of(address), address) = new_piece();
    tare_unlock(&signals);
    errno = saved_errno;
    return shadow_of(block);
}

// The peak and the heap's course take no lock. Of two threads that change them at one moment, either may win.
static uint64_t get(const uint64_t *value) {
    return __atomic_load_n(value, __ATOMIC_RELAXED);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it
static void set(uint64_t *value, uint64_t to) {
    __atomic_store_n(value, to, __ATOMIC_RELAXED);
}

static void set_step(struct tare_heap_step *step, uint64_t most, uint64_t last) {
    set(&step->most, most);
    set(&step->last, last);
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static void widen_steps(struct tare_heap_file *file, uint64_t ticks) {
    const int saved_errno = errno;
    sigset_t signals;
    tare_lock(&signals);
    for (; ticks >> file->step_shift >= TARE_HEAP_STEPS; set(&file->step_shift, file->step_shift + 1)) {
        for (size_t i = 0; i < TARE_HEAP_STEPS / 2; i++) {
            const struct tare_heap_step *pair = &file->steps[2 * i];
            set_step(&file->steps[i], larger(get(&pair[0].most), get(&pair[1].most)),
                     get(&pair[get(&pair[1].last) != 0].last));
        }
        for (size_t i = TARE_HEAP_STEPS / 2; i < TARE_HEAP_STEPS; i++)
            set_step(&file->steps[i], 0, 0);
    }
    tare_unlock(&signals);
    errno = saved_errno;
}

static void note_size(struct tare_heap_file *file, uint64_t bytes) {
    uint64_t peak = get(&file->peak);
    const bool is_peak = bytes > peak;
    if (!is_peak && (uint64_t)llabs((long long)(bytes - noted_bytes)) <= peak >> NEWS_SHIFT)
        return;
    const uint64_t start = tare_run_is_open() ? tare_process->first.ticks : tare_run_birth();
    const uint64_t ticks = larger(tare_now(), start) - start;
    while (bytes > peak &&
           !__atomic_compare_exchange_n(&file->peak, &peak, bytes, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
    if (is_peak)
        set(&file->peak_ticks, ticks);
    if (ticks >> get(&file->step_shift) >= TARE_HEAP_STEPS && !tare_locked)
        widen_steps(file, ticks);
    const uint64_t step = ticks >> get(&file->step_shift);
    if (step < TARE_HEAP_STEPS)
        set_step(&file->steps[step], larger(get(&file->steps[step].most), bytes + 1), bytes + 1);
    atomic_store_explicit(&noted_bytes, bytes, memory_order_relaxed);
}

// `blocks` is 1 or -1.
static void change(struct tare_heap_block block, int blocks) {
    struct tare_heap_file *file = heap;
    struct tare_account *account = tare_accounts[block.account];
    const uint64_t bytes = (uint64_t)block.size * (uint64_t)blocks;
    const uint64_t peak = get(&file->peak);
    if (get(&account->heap.peak) != peak) {
        set(&account->heap.bytes_at_peak, get(&account->heap.bytes));
        set(&account->heap.peak, peak);
    }
    tare_add_to(&account->heap.blocks, (uint64_t)blocks);
    tare_add_to(&account->heap.bytes, bytes);
    note_size(file, tare_add_to(&file->bytes, bytes));
}

// Needs the lock.
static void map_heap(void) {
    if (heap || heap_failed)
        return;
    struct tare_heap_file *file = tare_map_totals("heap", 0, sizeof *file);
    heap_failed = !file;
    if (file)
        file->step_shift = FIRST_STEP_SHIFT;
    else
        tare_report_loss(TARE_LOST_ACCOUNTS, 1);
    heap = file;
}

// The constructors of the program's variables may allocate before any probe has started the run.
static bool is_ready(bool may_start) {
    if (tare_locked || tare_process->ended)
        return false;
    const bool starts = may_start && !tare_run_is_open();
    if ((heap || heap_failed) && !starts)
        return heap;
    const int saved_errno = errno;
    if (starts)
        tare_thread();
    sigset_t signals;
    tare_lock(&signals);
    map_heap();
    tare_unlock(&signals);
    errno = saved_errno;
    return heap;
}

static const char *after(const char *text) {
    return text + strlen(text) + 1;
}

static struct tare_subject describe_place(const void *text) {
    const char *file = after(text), *variable = after(file);
    return (struct tare_subject){TARE_ACCOUNT_PROGRAM_HEAP, text, file, variable,
                                 (uint32_t)strtoul(after(variable), NULL, 10)};
}

// A call through a pointer has no place, but is still the program's own.
static struct tare_subject describe_caller(const void *caller) {
    uintptr_t start;
    tare_unwind_rule((uintptr_t)caller - 1, &start);
    return (struct tare_subject){.kind = start && tare_function_at(start) ? TARE_ACCOUNT_PROGRAM_HEAP
                                                                          : TARE_ACCOUNT_LIBRARY_HEAP};
}

void tare_heap_add(void *address, size_t size, const void *caller, struct tare_heap_block earlier) {
    const struct tare_allocation_place *place = tare_allocation_place;
    if (!address || !is_ready(place))
        return;
    struct tare_account *account = tare_accounts[earlier.account];
    if (place)
        account = tare_account_of(place->key, describe_place, place->text);
    else if (!account || account->kind != TARE_ACCOUNT_PROGRAM_HEAP)
        account = tare_account_of((uintptr_t)caller << 1, describe_caller, caller);
    if (!account)
        return;
    tare_add_to(&account->heap.allocations, 1);
    tare_add_to(&account->heap.allocated_bytes, size);
    tare_heap_restore(address, (struct tare_heap_block){account->number % (1u << 18), size % (1ull << 46)});
}

// Only the owner of a block touches its shadow, and the allocator orders the owners.
#define OWNED __attribute__((no_sanitize("thread")))

OWNED void tare_heap_restore(void *address, struct tare_heap_block block) {
    if (!block.account)
        return;
    struct tare_heap_block *shadow = shadow_of(address);
    if (!shadow && !(shadow = make_shadow_of(address))) {
        tare_count_incident(TARE_LOST_ACCOUNTS, 1);
        return;
    }
    if (shadow->account) // was freed out of sight
        change(*shadow, -1);
    *shadow = block;
    change(block, 1);
}

OWNED struct tare_heap_block tare_heap_remove(void *address) {
    struct tare_heap_block *shadow = shadow_of(address), block = {0};
    if (shadow && shadow->account) {
        block = *shadow;
        *shadow = (struct tare_heap_block){0};
        change(block, -1);
    }
    return block;
}

static void restart_in_child(void) {
    heap = NULL;
    heap_failed = false;
    noted_bytes = 0;
}

bool tare_heap_prepare(void) {
    tare_accounts_prepare();
    areas = tare_memory(AREAS * sizeof *areas);
    // What a child inherits is its parent's to account for.
    tare_when_forked(restart_in_child);
    return areas && madvise((void *)areas, AREAS * sizeof *areas, MADV_WIPEONFORK) == 0;
}
