// Adds a thread's events up into its call tree. The finish does so for a trace; in `profile` mode the program
// does so whenever its ring is full. Like the decoder, the state holds no pointers.
#pragma once

#include "spool/decoder.h"
#include "spool/tree.h"

struct tare_fold {
    uint64_t first_time, first_raw_time, time, raw_time;
    uint64_t paused_ticks;
    uint64_t counters[TARE_MAX_COUNTERS];
    uint32_t counter_count, paused, started;
    uint32_t node, depth;
    uint32_t callers[TARE_MAX_DEPTH]; // frames beyond these belong to the deepest one
};

// The file `tree-N`: this, then the tree.
struct tare_tree_file {
    uint64_t folding; // not 0 while the tree is part of the way through the ring
    uint64_t folded;  // the words before this one are in the tree
    struct tare_decoder decoder;
    struct tare_fold fold;
};

void tare_fold(struct tare_fold *fold, struct tare_tree_handle *handle, const struct tare_event *event);
void tare_fold_steps(struct tare_fold *fold, struct tare_tree_handle *handle, const struct tare_step *steps,
                     uint32_t count);

// Decodes and folds all the whole records.
void tare_fold_words(struct tare_tree_file *state, struct tare_tree_handle *handle, struct tare_words words);
