// Puts the samples into the summary's call tree. Time is only ever moved from a timed path to the paths that
// samples saw below it, so totals stay as they were measured.
#pragma once

#include "common/summary.h"

// A stack that some threads were sampled in.
struct sampled_stack {
    uint32_t timed, path; // the innermost timed path, and where its time goes; 0 for a thread without work
    uint32_t cause;       // the region that a wait is blamed on, or TARE_NONE
    uint32_t kind;        // of its leaf
    uint32_t first_address, address_count; // from the outermost
    double seconds;
};

struct samples {
    GArray *stacks, *addresses;
    GHashTable *numbers;   // of the stacks, by a hash of their rows
    GHashTable *unsampled; // by timed path: its time on the threads that had no sample there
    // call_paths.c's:
    GHashTable *callers;     // the path that such a region stands for, by its parent and itself
    GHashTable *model_calls; // regions, by a plain form of their names
    GHashTable *c_library;   // the names of its modules
    bool has_openmp;
};

struct samples *new_samples(void);
void free_samples(struct samples *samples);

// The thread's timed tree has been added, and `in_sum` has the summary's path for each of its own.
void share_out_thread(Summary *summary, struct thread_totals *thread, const uint32_t *in_sum);
// After the last thread.
void share_out_unsampled(Summary *summary);

// Of a row of a thread's stacks, as the archive names it; NULL if there is none.
const struct sampled_stack *stack_of_row(const Summary *summary, uint32_t rank, uint32_t thread,
                                         uint32_t row);
// The whole run with its samples, in the archive's numbers. NULL if it has no profile.
const Summary *load_samples(const Run *run, struct tare_archive *archive);

// call_paths.c
void prepare_call_paths(Summary *summary);
// The path of a timed region that is entered from `parent`, with the callers that it stands for or implies.
uint32_t place_timed_region(Summary *summary, uint32_t parent, uint32_t region);
// Fills in all but the addresses and the time. The rows go from the root to a leaf.
void place_stack(Summary *summary, const struct tare_stack_row *const *rows, uint32_t count,
                 struct sampled_stack *stack);
// The path for time off the CPU below this one.
uint32_t place_off_cpu(Summary *summary, uint32_t path);

// loops.c: which loops a place in the source is in.
struct loop_index *index_loops(const struct tare_definitions *definitions);
void free_loop_index(struct loop_index *index);
// These return TARE_NONE if there is none.
uint32_t innermost_loop(const Summary *summary, const struct tare_source_frame *frame);
uint32_t outer_loop(const Summary *summary, uint32_t loop);
// For loops that were timed as regions.
uint32_t region_of_loop(const Summary *summary, uint32_t loop);
uint32_t loop_of_region(const Summary *summary, uint32_t region);
