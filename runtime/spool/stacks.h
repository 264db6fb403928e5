// Samples as the program stores them: raw addresses, which the finish names.
//
// The file `stacks` is a tree of the call stacks that the process's threads were seen in. From the root, a
// stack has its timed regions, then its machine frames, then a leaf with one thread's time there.
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

// Identifier, and name in the profile. The order is part of the spool format.
#define TARE_STACK_KINDS(X)                                                                                  \
    X(TIMED, "timed")       /* the value is a region that was being timed */                                 \
    X(BOUNDARY, "boundary") /* the next frame holds the innermost of those */                                \
    X(GAP, "gap")           /* the outer frames were not found */                                            \
    X(PROBED, "probed")     /* a region in the next frame, in case it is stripped; or TARE_NONE */           \
    X(ADDRESS, "address")   /* within a call, or in the last frame the next instruction */                   \
    X(MODULE, "module")     /* below the root: its id. The chain below it is "BUILD-ID PATH", */             \
    X(TEXT, "text")         /* eight bytes at a time */                                                      \
    X(RUNNING, "running")   /* the leaves, whose value is the thread's `sampler` */                          \
    X(SYSTEM_CALL, "system call")                                                                            \
    X(PAGE_FAULT, "page fault")                                                                              \
    X(ASLEEP, "asleep")                                                                                      \
    X(IN_CALL, "in call") /* that was recorded only afterwards, and has this time itself */

enum tare_stack_kind {
    TARE_STACK_UNUSED,
#define X(identifier, name) TARE_STACK_##identifier,
    TARE_STACK_KINDS(X)
#undef X
        TARE_STACK_KIND_COUNT
};

static inline bool tare_is_leaf(uint32_t kind) {
    return kind >= TARE_STACK_RUNNING;
}

// Node 0 is the root. A parent comes before its children.
struct tare_stack_node {
    uint64_t value, nanoseconds;
    uint32_t parent, next; // the latter in a bucket of the process's hash table
    uint32_t kind;         // stored last
    uint32_t is_described; // a module, by its chain
};

// An address is a module's id and an offset as the module's file has it, so it means the same in all
// processes. The id is a hash of the file's name and build id. The address 0 is in no module.
static inline uint64_t tare_address_in(uint32_t module, uint64_t offset) {
    return offset >> 32 ? 0 : (uint64_t)module << 32 | offset;
}

// When a thread was at a leaf. Its latest ones are in a ring in its file, and the others in `samples-N`.
struct tare_sample {
    uint64_t time; // at the end
    uint32_t leaf, microseconds;
};

enum { TARE_SAMPLES_OFFSET = 256, TARE_RING_SAMPLES = 240, TARE_MOST_STACK_NODES = 1 << 22 };

static_assert(sizeof(struct tare_stack_node) == 32 && sizeof(struct tare_sample) == 16,
              "part of the spool format");
