// The labels that tell which inlined regions an address belongs to, for one executable or library.
#pragma once

#include "tare/abi.h"

// NULL without memory, or if the module has none. Needs the lock.
struct tare_labels *tare_labels_of(const struct tare_module *module);

// The key of the last label from `start` up to `address`, or 0. Takes the lock the first time, to sort them.
uint64_t tare_label_at(struct tare_labels *labels, uintptr_t start, uintptr_t address);
