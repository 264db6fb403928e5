// The process's tree of sampled stacks (spool/stacks.h). Any thread may add to it, also in the handler of
// Tare's signal. It lies in memory for as long as there is no run, or no room on the disk.
#pragma once

#include "record/code.h"
#include "spool/stacks.h"

// Finds or adds a node, and returns its number; 0 if there is no room just now.
uint32_t tare_store_node(uint32_t parent, enum tare_stack_kind kind, uint64_t value);
struct tare_stack_node *tare_stack_node(uint32_t number);
// Returns its id; 0 if there is no room just now.
uint32_t tare_store_module(const struct tare_segment *code);
// Whether there are so many nodes that new stacks should be short.
bool tare_stacks_are_crowded(void);

// These need the lock. The first gives the file its first size, and the second moves there what is in memory.
bool tare_grow_stacks(void);
bool tare_save_stacks(void);
// In a forked child.
void tare_forget_stacks(void);
