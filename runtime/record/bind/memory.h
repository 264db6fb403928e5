// Reads and changes the memory of other objects, whatever its protection. Use it inside tare_with_objects.
#pragma once

#include "record/bind/object.h"

// A series of stores into one object, which may be NULL for the heap. What the loader has made read-only is
// writable from the first store there to the end.
struct tare_edit {
    const struct tare_object *object;
    uintptr_t start, end; // of the pages that have been made writable
    int protection;
};

// Leaves the word if another thread has changed it. False if the system refuses.
bool tare_edit_word(struct tare_edit *edit, uintptr_t *word, uintptr_t old, uintptr_t value);
void tare_edit_end(struct tare_edit *edit);

// Each word from `lowest` to `highest` is to become what `replace` returns for it.
struct tare_replacing {
    uintptr_t lowest, highest;
    uintptr_t (*replace)(uintptr_t word, unsigned object_kind);
};

// In the object's variables and tables of addresses.
void tare_replace_in_object(const struct tare_object *object, const struct tare_replacing *replacing);
// In the C library's heap, if that is small and no other thread can change its size.
void tare_replace_in_heap(const struct tare_replacing *replacing);
