// The spool: what a process leaves on disk while it runs. docs/formats.md describes the files.
// Each is valid at every instant, because the process may be killed at any of them.
#pragma once

#include "tare/abi.h"

#include <stdbool.h>
#include <stddef.h>

#define TARE_SPOOL_MAGIC "TARESPL"
#define TARE_SPOOL_VERSION 3u // 2 lacks the stacks and the sums, and has TARE_CODE_SAMPLE instead
#define TARE_PROFILE_FILE "profile.jsonl"
#define TARE_UNKNOWN_CALLERS_NAME "(unknown callers)"
#define TARE_GAP_NAME "(between windows)"

enum {
    TARE_MAX_COUNTERS = 10, // more break Pipit
    TARE_MAX_DEPTH = 2048,  // of recorded frames
    TARE_MAX_PATH = 64,     // untimed callers between two timed frames
    TARE_RING_WORDS = 32768,
    TARE_RING_OFFSET = 4096, // in a thread file; its blocks of slots follow the ring
    TARE_BLOCKS_OFFSET = TARE_RING_OFFSET + TARE_RING_WORDS * 4,
    TARE_UNKNOWN_CALLERS = 0, // the first region of every process
    TARE_SAMPLE_NANOSECONDS =
        1987000,         // no round number, so that it does not keep step with a program's timers
    TARE_COST_SHIFT = 8, // costs are in 1/256 of a tick or count
};

// The kinds of region, from TARE_REGION_FUNCTION on: identifier, name in the profile, OTF2 paradigm.
#define TARE_REGION_KINDS(X)                                                                                 \
    X(USER, "user", USER)                                                                                    \
    X(NAME, "name", USER) /* of a value or a parameter */                                                    \
    X(ARTIFICIAL, "artificial", MEASUREMENT_SYSTEM)                                                          \
    X(PROGRAM, "program", MEASUREMENT_SYSTEM)                                                                \
    X(MPI, "mpi", MPI)                                                                                       \
    X(OPENMP, "openmp", OPENMP)                                                                              \
    X(PTHREAD, "pthread", PTHREAD)                                                                           \
    X(SHMEM, "shmem", SHMEM)                                                                                 \
    X(UPC, "upc", UPC)                                                                                       \
    X(CUDA, "cuda", CUDA)                                                                                    \
    X(IO, "io", NONE)                                                                                        \
    X(CALLERS, "callers", SAMPLING) /* of a library call, in a program without probes */                     \
    X(SAMPLED, "sampled", SAMPLING) /* a function that only samples have seen */                             \
    X(SYSTEM, "system", SAMPLING)   /* in the kernel, or off the CPU */                                      \
    X(OTHER, "other", UNKNOWN)      /* from another tool's archive */

enum {
    TARE_REGION_LAST_COMPILED = TARE_REGION_LOOP,
#define X(identifier, name, paradigm) TARE_REGION_##identifier,
    TARE_REGION_KINDS(X)
#undef X
        TARE_REGION_KIND_COUNT
};

// What time in a region means to the analyses: identifier, and name in the profile and the archive. In the
// spool, a region's `kind` has its kind, its OTF2 role << 8 and its class << 16. Add at the end.
#define TARE_REGION_CLASSES(X)                                                                               \
    X(WORK, "work")           /* the user's code */                                                          \
    X(BODY, "body")           /* the user's code inside a construct, such as an OpenMP loop or task */       \
    X(SERVICE, "service")     /* a call that waits for no other thread or rank: I/O, a launch */             \
    X(STARTS, "starts")       /* MPI_Init */                                                                 \
    X(ENDS, "ends")           /* MPI_Finalize */                                                             \
    X(WAITS, "waits")         /* communicates or synchronises */                                             \
    X(POLLS, "polls")         /* MPI_Test */                                                                 \
    X(CONDITION, "condition") /* waits on a condition variable */                                            \
    X(KERNEL, "kernel")                                                                                      \
    X(COPY, "copy")                                                                                          \
    X(GAP, "gap") /* only in a trace, for the time in which calls were summed up instead */

enum tare_region_class {
    TARE_CLASS_UNSET, // it follows from the region's kind and role
#define X(identifier, name) TARE_CLASS_##identifier,
    TARE_REGION_CLASSES(X)
#undef X
        TARE_CLASS_COUNT
};

enum tare_mode { TARE_MODE_AUTO, TARE_MODE_FULL, TARE_MODE_PROFILE, TARE_MODE_OFF };

// What was dropped or repaired: identifier, key in the profile, and what the report says is counted.
// The order is part of the format: add at the end.
#define TARE_INCIDENTS(X)                                                                                    \
    X(LOST_EVENTS, "lost_events",                                                                            \
      "Threads whose events could not be stored, and that went on only counting")                            \
    X(LOST_THREADS, "lost_threads", "Threads that could not be recorded")                                    \
    X(LOST_UNITS, "lost_units", "Source files that could not be counted on some thread")                     \
    X(LOST_COUNTERS, "lost_counters", "Counters are not measured. Threads that lost them")                   \
    X(NO_COUNTERS, "no_counters", "Counters are not measured. Processes that could not start them")          \
    X(TRACE_LIMIT, "trace_limit",                                                                            \
      "Threads that reached the trace size limit, or Tare's share of the free disk space, and went on as a " \
      "profile")                                                                                             \
    X(NO_SAMPLER, "no_sampler",                                                                              \
      "Estimated times are rough; `tare doctor` may know why. Threads that could not be sampled")            \
    X(TOO_DEEP, "too_deep", "Calls that were nested too deeply to be timed")                                 \
    X(REENTERED, "reentered", "Calls that interrupted a probe and were not timed")                           \
    X(UNWOUND, "unwound", "Regions that were left by an exception or a jump")                                \
    X(UNMATCHED_BEGINS, "unmatched_begins", "Named regions that were closed for want of an end")             \
    X(UNMATCHED_ENDS, "unmatched_ends", "Ends of named regions that had no begin")                           \
    X(FOLDED_PATHS, "folded_paths", "Calls past the limit on call paths, shown under unknown callers")       \
    X(UNMATCHED_WAITS, "unmatched_waits",                                                                    \
      "Receives or waits without a partner, compensated on their own rank")                                  \
    X(CAUSAL_CLAMPS, "causal_clamps", "Receives or waits that were moved behind their partner")              \
    X(DAMAGED, "damaged", "Spool files that were damaged, and were read up to the damage")                   \
    X(LOST_DEVICE_WORK, "lost_device_work",                                                                  \
      "GPU kernels and copies that were dropped, or had not ended at exit")                                  \
    X(DEVICE_OVERLAPS, "device_overlaps",                                                                    \
      "GPU kernels and copies that overlapped in one stream, and were cut")                                  \
    X(LOST_ACCOUNTS, "lost_accounts", "Allocations and file operations that could not be recorded")          \
    X(UNTRACED_MPI, "untraced_mpi",                                                                          \
      "MPI or OpenSHMEM is not measured. Processes with such a library that Tare could not trace")           \
    X(PARTIAL_JOB, "partial_job",                                                                            \
      "Messages are not traced, because not every rank has Tare and the same TARE_OUTPUT. "                  \
      "Ranks of this run that stayed apart")                                                                 \
    X(OTHER_JOBS, "other_jobs",                                                                              \
      "The traffic with ranks of other jobs, such as MPI_Comm_spawn starts, is missing, "                    \
      "and so are the waits for it. Links to such jobs")                                                     \
    X(UNTRACED_CUDA, "untraced_cuda",                                                                        \
      "The work on GPUs is not measured. Processes whose CUDA Tare could not trace")                         \
    X(UNTRACED_OPENMP, "untraced_openmp",                                                                    \
      "OpenMP constructs and their waits are not measured, which needs the tool interface of LLVM's "        \
      "runtime. "                                                                                            \
      "Processes with another runtime, or with that interface off")                                          \
    X(UNSEEN_ALLOCATOR, "unseen_allocator",                                                                  \
      "The heap and the leaks lack the blocks of an allocator inside the executable. Processes with one")    \
    X(UNSEEN_IO, "unseen_io",                                                                                \
      "What goes through mapped files and asynchronous I/O is not among the files' bytes. Such calls")       \
    X(NOT_REDIRECTED, "not_redirected",                                                                      \
      "Files, memory, locks and MPI are not measured in a statically linked program, and locks not in one "  \
      "that has its own, as with Clang's sanitizers. Such processes")                                        \
    X(FORKS, "forks",                                                                                        \
      "Forked children are not in this report. One that did measured work has a run inside this one, named " \
      "child-PID. Forks")                                                                                    \
    X(CHILD_TIME, "child_time",                                                                              \
      "Processes that the program started are not in this report. Milliseconds of their CPU time")           \
    X(LOST_SAMPLES, "lost_samples",                                                                          \
      "Estimated times are rough. Processes that could not store all their samples")                         \
    X(UNDESCRIBED_CALLS, "undescribed_calls",                                                                \
      "The traffic and the waits of calls that are newer than Tare's description of their library are "      \
      "missing. Such calls")

enum tare_incident {
#define X(identifier, key, sentence) TARE_##identifier,
    TARE_INCIDENTS(X)
#undef X
        TARE_INCIDENT_COUNT
};

struct tare_clock_pair {
    uint64_t ticks, nanoseconds;
};

// One moment, on this process's clock and on rank 0's.
struct tare_clock_match {
    uint64_t ticks, reference;
};

// The file `process`. The process holds an flock on it for as long as it lives.
struct tare_process_file {
    char magic[8];
    uint32_t version, mode, raw, pid;
    uint32_t ended; // by exit, with `status`
    int32_t status;
    uint32_t thread_count, counter_count;
    uint64_t start_date; // nanoseconds since 1970, at `first`
    struct tare_clock_pair first, latest[2];
    uint32_t latest_index, cycle_clock;
    uint32_t job_size, paradigm;        // 0 unless the process is one of a job; its rank names its folder
    struct tare_clock_match matches[2]; // at the start and the end of the job; zero if not taken
    uint64_t incidents[31];
    uint64_t alive_ticks; // when a thread was last seen to run; 0 if never
    char counters[TARE_MAX_COUNTERS][128];
    char host[72];
    char program[1024], parameters[1024], note[1024];
    uint32_t command_size;
    char command[4092]; // each argument ends in a zero
};

// The file `texts` has the parameters, the note and the command, each ending in a zero, if any of them was
// cut in `process`. Linux allows a process 6 MiB of arguments and environment.
enum { TARE_MOST_TEXTS = 8 << 20 };

// The file `definitions` is a series of records. Units, regions and scopes are each numbered in order.
enum tare_definition_type {
    TARE_DEFINES_UNIT,  // a table, then the number of each of its regions: TARE_NONE if the filter dropped it
    TARE_DEFINES_SCOPE, // a tare_scope_entry, its ranges, its name
    TARE_DEFINES_MEMBER, // a tare_member_entry
    TARE_DEFINES_MODULE, // the name of the file that holds the code of the following units; may be empty
};

struct tare_definition {
    uint32_t type;
    uint32_t size; // of the whole record, a multiple of 8
};

enum tare_scope_kind {
    TARE_SCOPE_COMMUNICATOR, // of ranks
    TARE_SCOPE_SELF,         // each rank alone
    TARE_SCOPE_TEAM,         // of threads of one process; without a size, all of them
    TARE_SCOPE_GROUP,        // of ranks
    TARE_SCOPE_WINDOW,       // over its parent
    TARE_SCOPE_FILE,         // an open one, shared by its parent if it has one
    TARE_SCOPE_KIND_COUNT
};

struct tare_scope_entry {
    uint64_t key;            // the same in each process that has this scope
    uint32_t kind, paradigm; // an OTF2_Paradigm
    uint32_t is_local;       // the key means something in this process only
    uint32_t parent;
    uint32_t size,
        first_group; // an intercommunicator lists one group and then the other; else these are equal
    uint32_t range_count, padding;
};

struct tare_range {
    uint32_t first, count;
    int32_t stride;
};

struct tare_member_entry {
    uint32_t scope, index, thread, padding;
};

// The start of the file `thread-N`. The file `events-N` has the first `drained` words, the ring the rest.
struct tare_thread_file {
    uint64_t written, drained;
    uint64_t folded_from; // the words from here on went into `tree-N` instead; UINT64_MAX while tracing
    uint64_t blocks_size;
    uint32_t tid, sampled;
    uint32_t is_device;
    uint32_t sample_nanoseconds; // of CPU time for each sample; 0 means TARE_SAMPLE_NANOSECONDS
    char name[32];               // may be empty
    // Spool 2 ends here. The file `samples-N` has `samples_stored` of the first `samples_drained`.
    uint64_t sampler; // names the thread in the stacks
    uint64_t cpu_nanoseconds, system_nanoseconds, preempted_nanoseconds;
    uint64_t samples_written, samples_drained, samples_stored;
    uint32_t gap_region; // 0 if there is no file `sums-N`
    uint32_t is_summing; // the stream has yet to hear of the time up to `summed_until`
    uint32_t summed_node, padding;
    uint64_t summed_until;
};

// Precedes each block of slots.
struct tare_block {
    uint32_t unit, size; // with this header, a multiple of 32
    uint64_t padding[3];
};

// An event starts with one word: a code in the low bits and the ticks since the previous event in the high
// ones. Any other record has the number of words that follow it there instead.
enum { TARE_CODE_BITS = 18, TARE_DELTA_BITS = 32 - TARE_CODE_BITS };

// An operation is mostly the same as the last of its kind, which writer and reader keep in a slot. Its code
// gives the slot, and below that a bit for each 64-bit part of `struct tare_operation` that follows, and one
// for a tag that is one more, as the turns of a lock and the numbers of tasks are.
enum {
    TARE_OPERATION_SLOTS = 64,
    TARE_OPERATION_PARTS = 5,
    TARE_NEXT_TAG = 1 << TARE_OPERATION_PARTS,
    TARE_OPERATION_BITS = TARE_OPERATION_PARTS + 1
};

enum tare_code {
    TARE_CODE_START = 1,   // u64 time. No frame is open
    TARE_CODE_STOP,        // closes all frames
    TARE_CODE_TIME,        // i64 ticks that pass
    TARE_CODE_OWN,         // u64 ticks that Tare took since the previous event
    TARE_CODE_COUNTING,    // u64 ticks that counting took lately, at unknown moments
    TARE_CODE_COSTS,       // u32 cost of an event, u32 its uncertainty, u64 its cost in each counter
    TARE_CODE_COUNTERS,    // u64 value of each counter at the next event
    TARE_CODE_ENTER_FAR,   // u32 region, too large for a code
    TARE_CODE_BRACKET,     // u32 region: an untimed caller of the event that follows
    TARE_CODE_UNBRACKET,   //
    TARE_CODE_SAMPLE,      // u64 ticks, u32 path from below the innermost frame
    TARE_CODE_SPOT,        // u64 calls, u64 their estimated ticks, u32 path
    TARE_CODE_COUNTED,     // u32 region that is only counted from now on
    TARE_CODE_TIMED_AGAIN, // u32 region
    TARE_CODE_VALUE,       // u32 name, double
    TARE_CODE_PARAMETER,   // u32 name, double
    TARE_CODE_PAUSE,       //
    TARE_CODE_RESUME,      //
    TARE_CODE_CLOSE_TO,    // u32 how many frames stay open
    TARE_CODE_GAP,         // u32 its region. From here on the thread's time goes to its sums
    TARE_CODE_SKIP,        // u32 the same, u64 ticks that went there
    // The events:
    TARE_CODE_OPERATION = 64,
    TARE_CODE_LEAVE = TARE_CODE_OPERATION + (TARE_OPERATION_SLOTS << TARE_OPERATION_BITS),
    TARE_CODE_ENTER, // plus the region
    TARE_NEAR_REGIONS = (1 << TARE_CODE_BITS) - TARE_CODE_ENTER,
};

static_assert(TARE_INCIDENT_COUNT <= 31 && sizeof(struct tare_block) == sizeof(struct tare_probe) &&
                  sizeof(struct tare_process_file) == 8920 && sizeof(struct tare_thread_file) == 160,
              "a change of layout needs a new TARE_SPOOL_VERSION");

// The parts of a table.
struct tare_table_parts {
    const struct tare_term *terms;
    const struct tare_chain *chains;
    const struct tare_region_entry *regions;
    const struct tare_loop_entry *loops;
    const struct tare_loop_extent *extents; // NULL in a table without them
    const uint32_t *probes;
    const char *strings;
};

static inline struct tare_table_parts tare_table_parts(const struct tare_table *table) {
    struct tare_table_parts parts;
    parts.terms = (const void *)(table + 1);
    parts.chains = (const void *)(parts.terms + table->term_count);
    parts.regions = (const void *)(parts.chains + table->chain_count);
    parts.loops = (const void *)(parts.regions + table->region_count);
    parts.extents = table->has_extents ? (const void *)(parts.loops + table->loop_count) : NULL;
    parts.probes = parts.extents ? (const void *)(parts.extents + table->loop_count)
                                 : (const void *)(parts.loops + table->loop_count);
    parts.strings = (const void *)(parts.probes + table->probe_count);
    return parts;
}

static inline size_t tare_slots_size(const struct tare_table *table) {
    return table->probe_count * sizeof(struct tare_probe) + table->counter_count * sizeof(uint64_t);
}

// The top byte of a countdown is not part of the number: it is set to make the probe run out early.
static inline int64_t tare_probe_remaining(const struct tare_probe *probe) {
    return (int64_t)((uint64_t)probe->countdown << 8) >> 8;
}

static inline uint64_t tare_probe_passes(const struct tare_probe *probe) {
    return probe->granted - (uint64_t)(tare_probe_remaining(probe) > 0 ? tare_probe_remaining(probe) : 0);
}
