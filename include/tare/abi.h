// The contract between generated code and the runtime. Programs do not include this file.
//
// Each translation unit has a table, which describes it, and on each thread a block of slots: first one
// `tare_probe` for each place where a region starts, then plain 64-bit counters. Generated code finds the
// block through a cell that belongs to the thread. Until the runtime fills the cell it leads to the unit's
// spare block, whose countdowns have run out, so nothing needs a constructor or a test for null.
#ifndef TARE_ABI_H
#define TARE_ABI_H

#include <assert.h>
#include <stdint.h>

#define TARE_ABI_VERSION 1u
#define TARE_NONE UINT32_MAX
#define TARE_ESTIMATED                                                                                       \
    0x80000000u // in the kind of a region or the ordinal of a loop: its counts are not exact
#define TARE_CHAIN_SECTION ".tare.inlined"
#define TARE_PRODUCER_MARK " with Tare" // ends DW_AT_producer of a unit that was compiled with the flag
#define TARE_KEY_MARK 0x7a3eu           // the low 16 bits of every chain's key

enum tare_region_kind { TARE_REGION_FUNCTION, TARE_REGION_LOOP }; // the runtime adds more
static inline uint32_t tare_file_hash(const char *path) {
    uint32_t hash = 2166136261u; // FNV-1a
    while (*path)
        hash = (hash ^ (unsigned char)*path++) * 16777619u;
    return hash;
}

enum tare_quantity { TARE_CALLS, TARE_ENTRIES, TARE_ITERATIONS };

// A table is this header, then its terms, chains, regions, loops, their extents, the region of each probe,
// and its strings. It holds no pointers: the runtime copies it into the spool as it is. Strings are offsets
// into the last part. In a table with probes, the first string names the compiler and its code-generation
// options.
struct tare_table {
    uint32_t size; // in bytes, a multiple of 8
    uint16_t fortran, has_extents;
    uint32_t term_count, chain_count, region_count, loop_count, probe_count, counter_count;
};

// Adds `factor` times a slot to a quantity of a region or loop. Counts that rise together share one slot.
struct tare_term {
    uint32_t slot; // probes first, then counters
    uint32_t subject;
    uint32_t quantity;
    uint32_t factor;
};

// The inlined regions that an instruction belongs to, as a list from the innermost outwards.
struct tare_chain {
    uint64_t key;
    uint32_t region;
    uint32_t outer; // a chain, or TARE_NONE
};

struct tare_region_entry {
    uint32_t name, linker_name, file, line, kind;
};

struct tare_loop_entry {
    uint32_t region, file, line;
    uint32_t ordinal; // tells apart the loops of one function
};

// Where the statement of a loop starts in its line, and where it ends.
struct tare_loop_extent {
    uint32_t column, end_line, end_column;
};

// TARE_CHAIN_SECTION is an array of these, in no order. Each holds up to the next address that has one.
// The mark alone is the key of the empty chain. The section has no symbols for its bounds, since those would
// keep the linker from dropping the functions that it refers to. It ends where the marks do.
struct __attribute__((packed)) tare_chain_label {
    int32_t offset; // of the instruction, from this field
    uint64_t key;
};

// Generated code subtracts 1 from `countdown` and calls the runtime when it turns negative.
// The probe has been passed `granted - max(countdown, 0)` times.
struct tare_probe {
    int64_t countdown;
    uint64_t granted;
    uint64_t reserved[2]; // the runtime's
};

struct tare_module {
    uint32_t version;
    uint32_t number; // 0 until the runtime has met the unit
    const struct tare_table *table;
    struct tare_probe *spare;
    const struct tare_chain_label *labels, *labels_end; // some of those of its executable or library
};

// A function whose twin is the runtime's, which saves compiling one. It takes at most four integers or
// pointers, and gives at most one.
struct tare_twinned {
    struct tare_module *module;
    uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t);
    uint64_t index; // of its probe
};
enum { TARE_TWIN_ARGUMENTS = 4 };

static_assert(sizeof(struct tare_table) == 32 && sizeof(struct tare_term) == 16 &&
                  sizeof(struct tare_chain) == 16 && sizeof(struct tare_chain_label) == 12 &&
                  sizeof(struct tare_probe) == 32 && sizeof(struct tare_module) == 40,
              "the plugin lays these out by hand");

#ifndef __cplusplus
#pragma GCC visibility push(default)

// In an executable a cell is a thread-local pointer to the block. Static thread-local space is scarce for
// libraries, so theirs is `tare_cells[module->number]`, the block's distance from the spare, and `cell` is
// null.
extern _Thread_local intptr_t *tare_cells __attribute__((tls_model("initial-exec")));

// "FILE:LINE", set before each call that starts an OpenMP construct.
extern _Thread_local const char *tare_openmp_place __attribute__((tls_model("initial-exec")));

// Set before each call of MPI or OpenSHMEM that may wait: the hash of the file's path << 32 | the line.
extern _Thread_local uint64_t tare_call_site __attribute__((tls_model("initial-exec")));

// Set during each call that allocates for the program, and else null.
extern _Thread_local const struct tare_allocation_place {
    uint64_t key; // a hash of the text
    char text[];  // the function, the file, Fortran's variable and the line; each ends in a zero
} *tare_allocation_place __attribute__((tls_model("initial-exec")));

// Called by a function's twin, which then calls the function again: the probe lets that one call pass.
// `frame` is the address of the twin's return address. Returns a token for tare_leave, or 0 for "not timed".
uintptr_t tare_enter(struct tare_probe *probe, uintptr_t frame, struct tare_module *module, uint32_t index,
                     intptr_t *cell, const void *function);

// The same for a probe in the middle of its function. `function` is null unless the region is that function.
uintptr_t tare_enter_inline(struct tare_probe *probe, struct tare_module *module, uint32_t index,
                            intptr_t *cell, const void *function);

void tare_leave(uintptr_t token);

uint64_t tare_twin(uint64_t first, uint64_t second, uint64_t third, uint64_t fourth,
                   const struct tare_twinned *twinned, intptr_t *cell);

// Called where an exception was caught or a long jump has landed.
void tare_unwound(void);

#pragma GCC visibility pop
#endif
#endif
