// This process's place on disk: the run directory, and in it the process's folder of the spool.
#pragma once

#include "spool/format.h"

#include <limits.h>

// Never NULL; in memory only until the run is open, or if it could not be opened.
extern struct tare_process_file *tare_process;

// Notes the working directory, before the program can change it.
void tare_run_prepare(void);

// Creates the run on the first call. False if nothing is being recorded. Needs the lock.
bool tare_run_open(void);
bool tare_run_is_open(void);
// In a forked child: lets go of the parent's run. The child's own will be inside it.
void tare_run_detach(void);

// A run starts at its first event, unless it is a forked child's, or has none.
void tare_run_start_at_birth(void);
// For such a run; 0 for others.
uint64_t tare_run_birth(void);
// Whether TARE_OUTPUT is set, and no process has made its run there.
bool tare_output_is_unused(void);
// Removes the files of a run that has had only one thread.
void tare_run_delete(void);

// Makes this process a rank of another run. Needs the lock, and the buffers held.
void tare_run_move(const char *directory, size_t name_offset, uint32_t rank);
// The directory that a run is made in. Returns `path`.
char *tare_run_parent(char *path);

uint32_t tare_run_rank(void);
// Follows the run if it is renamed, as tare_spool_path does.
const char *tare_run_directory(void);
// As the user would type it.
const char *tare_run_name(void);

// The path of a file of this process's spool; `number` is TARE_NONE for the files that have none.
// Returns `path`, which has room for PATH_MAX bytes.
char *tare_spool_path(char *path, const char *name, uint32_t number);

// Keeps the rate of the clock on disk up to date.
void tare_run_note_clock(void);

static inline void tare_count_incident(enum tare_incident incident, uint64_t count) {
    __atomic_fetch_add(&tare_process->incidents[incident], count, __ATOMIC_RELAXED);
}

// Counts a loss whose cause is in errno, and tells the user about the first.
void tare_report_loss(enum tare_incident incident, uint64_t count);
