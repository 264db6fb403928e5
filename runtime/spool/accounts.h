// The spool's files of running totals. They are mapped and updated in place, so they are exact in every mode,
// and when the process is killed.
#pragma once

#include <assert.h>
#include <stdint.h>

enum {
    TARE_ACCOUNTS_BLOCK = 65536, // the file `accounts` is made of these; a size of 0 ends the accounts in one
    TARE_MOST_ACCOUNTS = 1 << 17,
    TARE_ACCOUNT_DEPTH = 16,
    TARE_HEAP_STEPS = 256,
};

enum tare_account_kind {
    TARE_ACCOUNT_PROGRAM_HEAP, // allocations by the user's code
    TARE_ACCOUNT_LIBRARY_HEAP,
    TARE_ACCOUNT_FILE,
};

enum tare_file_use { TARE_READING, TARE_WRITING, TARE_OTHER_USE, TARE_FILE_USES };

// The totals of one place of allocation, or of one file, under one call path.
struct tare_account {
    uint32_t size; // a multiple of 8, and stored last
    uint32_t number, kind, line;
    uint32_t depth, is_cut; // whether outer callers are left out
    uint32_t regions[TARE_ACCOUNT_DEPTH];
    union {
        struct {
            uint64_t allocations, allocated_bytes, blocks, bytes;
            // What it held when the heap reached `peak`. At any later peak it held `bytes`.
            uint64_t bytes_at_peak, peak;
        } heap;
        struct {
            uint64_t calls, bytes, ticks;
        } uses[TARE_FILE_USES];
    };
    char text[]; // the function, the file and the variable; each ends in a zero
};

// The file `heap`. Step i starts `i << step_shift` ticks after the process; one without news is all zero.
struct tare_heap_file {
    uint64_t bytes, peak, peak_ticks, step_shift;
    struct tare_heap_step {
        uint64_t most, last; // each plus 1
    } steps[TARE_HEAP_STEPS];
};

static_assert(sizeof(struct tare_account) == 160 && sizeof(struct tare_heap_file) == 4128,
              "a change of layout needs a new TARE_SPOOL_VERSION");
