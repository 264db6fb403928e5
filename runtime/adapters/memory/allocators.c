// The allocator that the process uses: the C library's, or one that has taken its place. Fortran's
// allocations, and strdup and its kin, end in one of these.
#include "adapters/memory/heap.h"
#include "record/adapter.h"
#include "record/settings.h"
#include "record/system.h"

#include <gnu/lib-names.h>
#include <stdio.h>

#define CALLER __builtin_return_address(0)

// One of an allocator's functions may call another. This is the block that the inner one has recorded.
static TARE_THREAD_LOCAL void *recorded;

static void *added(void *address, size_t size, const void *caller, struct tare_heap_block earlier) {
    if (address != recorded)
        tare_heap_add(address, size, caller, earlier);
    return recorded = address;
}

// A resize to nothing may free the block.
static void *resized(void *old, struct tare_heap_block earlier, void *address, size_t size,
                     const void *caller) {
    if (!address && size)
        tare_heap_restore(old, earlier);
    return added(address, size, caller, earlier);
}

static size_t product(size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

// The arguments are all integers or pointers, three at most, so one signature passes on any of them.
typedef void *allocator(size_t first, size_t second, size_t third);
#define ARGUMENTS size_t first, size_t second, size_t third

#define ALLOCATES(function, size)                                                                            \
    static allocator *real_##function;                                                                       \
    static void *watch_##function(ARGUMENTS) {                                                               \
        recorded = NULL;                                                                                     \
        return added(real_##function(first, second, third), size, CALLER, (struct tare_heap_block){0});      \
    }

#define ALLOCATES_INTO(function)                                                                             \
    static int (*real_##function)(void **address, size_t alignment, size_t size);                            \
    static int watch_##function(void **address, size_t alignment, size_t size) {                             \
        recorded = NULL;                                                                                     \
        const int result = real_##function(address, alignment, size);                                        \
        if (result == 0)                                                                                     \
            added(*address, size, CALLER, (struct tare_heap_block){0});                                      \
        return result;                                                                                       \
    }

#define RESIZES(function, size)                                                                              \
    static allocator *real_##function;                                                                       \
    static void *watch_##function(ARGUMENTS) {                                                               \
        const struct tare_heap_block earlier = tare_heap_remove((void *)first);                              \
        recorded = NULL;                                                                                     \
        return resized((void *)first, earlier, real_##function(first, second, third), size, CALLER);         \
    }

#define FREES(function)                                                                                      \
    static allocator *real_##function;                                                                       \
    static void *watch_##function(ARGUMENTS) {                                                               \
        tare_heap_remove((void *)first);                                                                     \
        return real_##function(first, second, third);                                                        \
    }

// C's, and those that jemalloc and TBB add. The names that tcmalloc adds are aliases.
// clang-format off
#define C_FUNCTIONS(ALLOCATES, ALLOCATES_INTO, RESIZES, FREES)                                               \
    ALLOCATES(malloc, first) ALLOCATES(calloc, first * second) ALLOCATES(valloc, first) ALLOCATES(pvalloc, first) \
    ALLOCATES(memalign, second) ALLOCATES(aligned_alloc, second) ALLOCATES_INTO(posix_memalign)              \
    RESIZES(realloc, second) FREES(free) FREES(free_sized) FREES(free_aligned_sized)                         \
    ALLOCATES(mallocx, first) RESIZES(rallocx, second) FREES(dallocx) FREES(sdallocx)                        \
    ALLOCATES(scalable_malloc, first) ALLOCATES(scalable_calloc, first * second)                             \
    ALLOCATES(scalable_aligned_malloc, first) ALLOCATES_INTO(scalable_posix_memalign)                        \
    RESIZES(scalable_realloc, second) RESIZES(scalable_aligned_realloc, second)                              \
    FREES(scalable_free) FREES(scalable_aligned_free)

// The C and C++ libraries build these on the functions above, but other allocators do not: new and delete, for
// single objects and for arrays, with and without alignment, size and std::nothrow.
#define OPERATORS(ALLOCATES, FREES, new, delete)                                                             \
    ALLOCATES(new, first) ALLOCATES(new##RKSt9nothrow_t, first) ALLOCATES(new##St11align_val_t, first)       \
    ALLOCATES(new##St11align_val_tRKSt9nothrow_t, first)                                                     \
    FREES(delete) FREES(delete##m) FREES(delete##RKSt9nothrow_t) FREES(delete##St11align_val_t)              \
    FREES(delete##mSt11align_val_t) FREES(delete##St11align_val_tRKSt9nothrow_t)
#define DERIVED_FUNCTIONS(ALLOCATES, RESIZES, FREES)                                                         \
    OPERATORS(ALLOCATES, FREES, _Znwm, _ZdlPv) OPERATORS(ALLOCATES, FREES, _Znam, _ZdaPv)                    \
    RESIZES(reallocarray, product(second, third))

C_FUNCTIONS(ALLOCATES, ALLOCATES_INTO, RESIZES, FREES)
DERIVED_FUNCTIONS(ALLOCATES, RESIZES, FREES)
// clang-format on

// The line is the caller's, but the buffer that the stream may get on the way is not.
static ssize_t watch_getdelim(char **line, size_t *size, int delimiter, FILE *stream) {
    const struct tare_allocation_place *place = tare_allocation_place;
    const bool is_new = place && line && !*line;
    tare_allocation_place = NULL;
    // NOLINTNEXTLINE(clang-analyzer-unix.API): the C library answers a NULL with EINVAL
    const ssize_t length = getdelim(line, size, delimiter, stream);
    tare_allocation_place = place;
    if (is_new)
        tare_heap_add(*line, *size, CALLER, (struct tare_heap_block){0});
    return length;
}

static ssize_t watch_getline(char **line, size_t *size, FILE *stream) {
    return watch_getdelim(line, size, '\n', stream);
}

#define WATCH(function, ...)                                                                                 \
    {.name = #function, .replacement = watch_##function, .original = &real_##function},
#define WATCH_ALONE(function) WATCH(function, )

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding in_c[] = {C_FUNCTIONS(WATCH, WATCH_ALONE, WATCH, WATCH_ALONE)},
                                     derived[] = {DERIVED_FUNCTIONS(WATCH, WATCH, WATCH_ALONE)},
                                     of_lines[] = {TARE_BINDING("getdelim", watch_getdelim),
                                                   TARE_BINDING("getline", watch_getline)};
    if (!tare_is_measuring() || !tare_settings.memory)
        return;
    const struct tare_definer of_malloc = tare_first_definer("malloc", TARE_IN_ANY, NULL),
                              of_new = tare_first_definer("_Znwm", TARE_IN_ANY, "malloc");
    if (of_malloc.is_executable || (of_new.is_executable && !of_new.has_import))
        tare_note_gap(TARE_UNSEEN_ALLOCATOR);
    if (of_malloc.is_executable)
        return;
    if (!tare_heap_prepare()) {
        tare_note_incident(TARE_LOST_ACCOUNTS, 1);
        tare_adapter_say("allocations are not recorded: the system refused the memory for that");
        return;
    }
    unsigned objects = TARE_IN_ANY;
#ifdef __SANITIZE_THREAD__ // it calls the C library in threads that it has yet to set up
    objects &= ~(unsigned)TARE_IN_C_LIBRARY;
#endif
    tare_bind(in_c, sizeof in_c / sizeof *in_c, objects);
    if ((of_new.address && !of_new.has_import) || tare_is_interposed("malloc"))
        tare_bind(derived, sizeof derived / sizeof *derived, objects);
    tare_bind_library(LIBC_SO, of_lines, sizeof of_lines / sizeof *of_lines, objects);
}
