// "Did you mean", for options, commands and variables.
#pragma once

#include <stdbool.h>
#include <string.h>

// True if the two agree but for a stretch of at most two letters, or one starts the other.
static inline bool tare_is_typo_of(const char *typed, const char *known) {
    size_t left = strlen(typed), right = strlen(known), same = 0;
    while (same < left && same < right && (typed[same] | 0x20) == (known[same] | 0x20))
        same++;
    if (same >= 4 && (same == left || same == right))
        return true;
    for (; left > same && right > same && (typed[left - 1] | 0x20) == (known[right - 1] | 0x20); right--)
        left--;
    return left - same <= 2 && right - same <= 2 && strlen(known) - (right - same) >= 2;
}
