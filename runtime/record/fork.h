// A forked child must not write into its parent's files, which it has mapped. It lies dormant, and makes a
// run of its own once it has something to record.
#pragma once

#include "record/lifetime.h"

#pragma GCC visibility push(hidden)

// The kernel clears this page in a child, however that was made.
extern volatile bool tare_fork_marker[];

static inline bool tare_is_unnoticed_child(void) {
    return __builtin_expect(!tare_fork_marker[0], 0);
}

void tare_notice_fork(void);

void tare_forks_prepare(void);

// Whether this is a forked child, and not a child of vfork within one.
bool tare_is_forked_child(void);
// Deletes the child's run, and leaves it dormant.
void tare_discard_child(void);

#pragma GCC visibility pop
