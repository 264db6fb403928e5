// Memory for what an adapter knows about a library's handles. The program's malloc would set up an arena for
// the calling thread, and change where the program's own blocks lie.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// True until the adapter knows that no two threads call the library at once.
extern bool has_threads;

// NULL without memory.
void *heap_allocate(size_t size);
// `bytes` may be NULL.
void heap_free(void *bytes);
