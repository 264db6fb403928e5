// The operating system, as code may use it that runs in signal handlers, inside the program's own malloc, and
// on threads that can be cancelled. No descriptor stays open: the program may close or reuse any of them.
#ifndef TARE_RECORD_SYSTEM_H
#define TARE_RECORD_SYSTEM_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TARE_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define TARE_EXPORT __attribute__((visibility("default")))

// Zeroed, and only resident where it is touched. NULL on failure.
void *tare_memory(size_t size);

// Small pieces that are only freed together.
struct tare_arena {
    struct tare_arena_chunk *chunk;
    size_t used;
};
void *tare_arena_take(struct tare_arena *arena, size_t size);
void tare_arena_free(struct tare_arena *arena);

// These set errno on failure, and create the file if need be.
bool tare_write_at(const char *path, uint64_t offset, const void *bytes, size_t size);
// Reserves the disk space first, since a store into a hole on a full disk kills the program. With `hold`, the
// file stays locked for as long as this process keeps the mapping.
void *tare_map_file(const char *path, uint64_t offset, size_t size, bool hold);
// Reads up to `size` bytes, and returns how many.
size_t tare_read_start(const char *path, void *bytes, size_t size);

// The one lock, for rare work. It holds signals back, so that a handler cannot ask for it again.
void tare_lock(sigset_t *saved_signals);
void tare_unlock(const sigset_t *saved_signals);
// For a thread without signals or thread-local data.
bool tare_try_bare_lock(void);
void tare_bare_unlock(void);
void tare_block_signals(sigset_t *saved_signals);
// True while this thread holds the lock. Program code that runs then was called by Tare.
extern TARE_THREAD_LOCAL bool tare_locked;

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

#endif
