// Searches a module's .eh_frame_hdr, which lists its functions by address (Linux Standard Base, 10.6.2).
#pragma once

#include <stddef.h>
#include <stdint.h>

// Both are distances from the header.
struct tare_indexed_function {
    int32_t start, entry;
};

// The last that starts at or before this distance from the header, or NULL.
static inline const struct tare_indexed_function *tare_find_indexed(const uint32_t *header, size_t size,
                                                                    int64_t distance) {
    enum { USUAL_ENCODINGS = 0x3b031b01 }; // version 1, and 32 bits for everything
    if (size < 3 * sizeof *header || header[0] != USUAL_ENCODINGS || header[2] > (size - 12) / 8)
        return NULL;
    const struct tare_indexed_function *functions = (const void *)(header + 3);
    size_t low = 0, high = header[2];
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (functions[middle].start <= distance)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &functions[low - 1] : NULL;
}
