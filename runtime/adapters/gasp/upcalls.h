// What only UPC code can tell. upcalls.upc defines these; the program's compiler compiles it.
#pragma once

#include <stddef.h>

#pragma GCC visibility push(default)
// Waits for all threads, and says which of how many this one is.
void tare_upc_meet(int *thread, int *threads);
// Both take the address of a pointer-to-shared, as events pass it.
int tare_upc_thread_of(const void *pointer);
size_t tare_upc_address_of(const void *pointer);
#pragma GCC visibility pop
