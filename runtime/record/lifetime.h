// The part of adapter.h that is about the process and its threads' stacks. All of these keep errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Around a fork that runs no handlers of pthread_atfork.
void tare_before_fork(void);
void tare_after_fork(bool in_child);
// For what an adapter must reset in any forked child. Call from a constructor.
void tare_when_forked(void (*reset)(void));

// Before _exit. That is a regular end for a forked child, and for a rank that has left its job.
void tare_before_quick_exit(int status);
// So is an exec, if it succeeds. The first returns what the second needs.
bool tare_before_exec(void);
void tare_after_failed_exec(bool was_ended);

// Samples the first thread of a program that has no probes to start its run. If it may, it makes one once it
// has worked for a while.
void tare_sample_from_start(bool may_make_run);
// Whether the runtime is not only preloaded.
bool tare_is_linked_with_runtime(void);

// Around a call that is no region and may sleep, which no timer would see.
uint64_t tare_sleep_begin(void);
void tare_sleep_end(uint64_t start);

bool tare_is_own_stack(const void *address);
void tare_signal_stack_has_changed(void);
