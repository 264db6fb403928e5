// The operating system, as code may use it that runs in signal handlers, inside the program's own malloc, and
// on threads that can be cancelled. It makes bare system calls, which sanitizers do not see. No descriptor
// stays open: the program may close or reuse any of them.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TARE_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define TARE_EXPORT __attribute__((visibility("default")))

// For the start of the handler of Tare's signal, of which no sanitizer knows.
#define TARE_UNSANITIZED __attribute__((no_sanitize("thread")))

// Leaves errno alone, and returns the negated number of an error.
__attribute__((always_inline)) static inline long tare_system_call(long number, long first, long second,
                                                                   long third, long fourth) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second,
                     x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

// memory.c

// Zeroed, and only resident where it is touched. NULL on failure, also if Tare has had its share of the
// address space.
void *tare_memory(size_t size);
// The same for a part of a file, or with -1 for memory.
void *tare_map(size_t size, int descriptor, uint64_t offset);
void tare_unmap(void *address, size_t size);
// Puts one of these mappings in the place of another of its size.
bool tare_move_mapping(void *from, void *to, size_t size);

enum { TARE_MOST_MAPPINGS = 40000 }; // of the usual 65,530
struct tare_address_range {
    uintptr_t start, end;
};
// Returns how many there are.
size_t tare_list_mappings(struct tare_address_range ranges[TARE_MOST_MAPPINGS]);

// Whether the eight bytes at this address can be read.
bool tare_is_readable(uintptr_t address);

// Small pieces that are only freed together.
struct tare_arena {
    struct tare_arena_chunk *chunk;
    size_t used, total;
};
void *tare_arena_take(struct tare_arena *arena, size_t size);
// The arena may lie in one of its own pieces.
void tare_arena_free(struct tare_arena *arena);

// storage.c. These work even if the program has used up its descriptors. They set errno on failure, and
// create the file if need be.

// Writes zeros if `bytes` is NULL. After a failure the file is no longer than it was.
bool tare_write_at(const char *path, uint64_t offset, const void *bytes, size_t size);
// Reserves the disk space first, since a store into a hole on a full disk kills the program. With `hold`, the
// file stays locked for as long as this process keeps the mapping.
void *tare_map_file(const char *path, uint64_t offset, size_t size, bool hold);
// The same for a new file, but for a hole, which the caller must write before it stores into it.
void *tare_map_file_with_hole(const char *path, size_t size, size_t hole_start, size_t hole_end);
// Reads up to `size` bytes, and returns how many.
size_t tare_read_start(const char *path, void *bytes, size_t size);

// lock.c

// The one lock, for rare work. It holds signals back, so that a handler cannot ask for it again.
void tare_lock(sigset_t *saved_signals);
bool tare_try_lock(sigset_t *saved_signals);
void tare_unlock(const sigset_t *saved_signals);
bool tare_lock_is_free(void);
void tare_block_signals(sigset_t *saved_signals);
void tare_restore_signals(const sigset_t *saved_signals);
// True while this thread holds the lock. Program code that runs then was called by Tare.
extern TARE_THREAD_LOCAL bool tare_locked;

// surroundings.c

// As in adapter.h.
TARE_EXPORT uint64_t tare_save_float_state(void);
TARE_EXPORT void tare_restore_float_state(uint64_t saved);

// The rank that mpirun or srun gave this process; 0 if there is none.
unsigned long tare_launcher_rank(void);

// Writes "tare: ..." as one line, unless descriptor 2 is no longer what it was at the start. In a job only
// rank 0 speaks, since all would say the same; what the others lose is counted in the run.
__attribute__((format(printf, 1, 2))) void tare_say(const char *format, ...);
extern bool tare_speaks; // even if this is not rank 0
void tare_note_surroundings(void);
bool tare_stderr_is_unchanged(void);
const char *tare_error_text(int number);
