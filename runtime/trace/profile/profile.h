// The profile of a run: its facts, then for each rank its threads and its process. Times are seconds.
// Every text is interned, and every list is a GArray that its record owns. Regions and loops are numbers in
// the run's definitions.
#pragma once

#include "spool/accounts.h"
#include "spool/operation.h"
#include "spool/stacks.h"
#include "trace/profile/call_tree.h"
#include "trace/profile/parameters.h"

enum { TARE_PROFILE_FORMAT = 2 }; // 1 has no stacks; its trees have the time of samples in them

// A file that samples have seen code of.
struct tare_module_facts {
    uint32_t id;
    const char *path, *build_id;
    bool is_missing; // at the finish
};

enum tare_frame_role {
    TARE_FRAME_SHOWN,
    TARE_FRAME_HIDDEN,   // its time is its caller's, but its lines are its own
    TARE_FRAME_OUTLINED, // the body of an OpenMP construct of the function
    TARE_FRAME_UNNAMED,  // it has no symbol
    TARE_FRAME_STUB,     // the linker's or Tare's
};

// A function that an address is in, inlined or not, and the place in it.
struct tare_source_frame {
    uint64_t address;
    uint32_t region, role;
    const char *file;
    uint32_t line, column;
    uint32_t callee; // the function that the instruction calls by name, or TARE_NONE
    bool lacks_line; // the place is only that of code nearby
    bool is_foreign; // it was inlined from a header that is not the project's
    bool is_in_c_library, is_in_openmp;
};

struct tare_run_profile {
    uint32_t mode;            // a tare_mode
    bool is_archive;          // it was made from a trace alone, which has no mode, command, date or note
    bool lacks_counted_calls; // of such a trace
    bool is_compensated, is_complete;
    uint32_t ranks;
    double date; // since 1970
    const char *program, *note, *revision;
    GArray *command, *compilers; // of texts
    GArray *parameters;
    const char *unread_parameters; // what was typed as such, and not understood
    struct tare_definitions definitions;
    GArray *modules;
    GArray *frames;    // by address, and then from the outermost
    GArray *addresses; // that have no frames yet, as in a part
    GHashTable *noted; // of those and the modules
    // In a later part of a profile: this many definitions are those of the first part, and are not stored.
    uint32_t shared_regions, shared_loops;
};

struct tare_region_count {
    uint32_t region;
    uint64_t calls, timed_calls;
    double counted_from; // when it was first only counted; INFINITY if never
};

struct tare_loop_count {
    uint32_t loop;
    uint64_t entries, iterations;
};

// Of TARE_VALUE. These numbers need not be finite.
struct tare_value {
    const char *name;
    uint64_t count;
    double sum, min, max, last;
};

extern const char *const tare_way_names[], *const tare_mode_names[];

struct tare_traffic {
    uint32_t way, peer;
    uint64_t count, bytes;
};

// A tare_stack_node. Rows are numbered from 1, and the parent 0 is the root.
struct tare_stack_row {
    uint32_t parent, kind, region;
    uint64_t address;
    double seconds;
};

// A path of the thread's tree that has calls from between windows, and only those.
struct tare_summed_path {
    uint32_t path;
    uint64_t bytes; // that they moved
};

struct tare_thread_profile {
    uint32_t rank, thread;
    const char *name;
    bool is_device, sampled;
    double sample_time; // that one sample stands for; 0 means TARE_SAMPLE_NANOSECONDS
    double start, length, raw_start, raw_length, paused, uncertainty, clamped;
    double cpu, system, preempted; // raw; all 0 if they are not known
    double summed, raw_summed;     // of its length
    uint64_t folded_paths;
    struct tare_call_tree tree; // as timed; a reader adds what the stacks tell
    GArray *calls, *loops, *values, *traffic, *stacks, *sums;
    GArray *parameters; // of two with one name, the later holds
    GArray *open;       // the regions that it was in when it died
};

struct tare_heap_sample {
    double time;
    uint64_t most_bytes, last_bytes;
};

struct tare_heap_profile {
    uint64_t peak_bytes, bytes;
    double peak_time, step; // the step is 0 if the heap was not followed
    GArray *timeline;
};

// In these two, `path` has regions from the outermost. TARE_NONE stands for callers that are left out.
struct tare_allocation_site {
    GArray *path;
    const char *function, *file, *variable;
    uint32_t line;
    bool is_own; // of the user's code
    uint64_t allocations, allocated_bytes, blocks, bytes, peak_bytes;
};

struct tare_file_access {
    GArray *path;
    const char *file;
    struct tare_file_totals {
        uint64_t calls, bytes;
        double seconds;
    } uses[TARE_FILE_USES];
};

// A tare_stream_tally. Its two lists of uint64_t may lack the zeros at the end.
struct tare_stream_line {
    const char *function, *loop_file, *file;
    uint32_t loop_line, line;
    uint64_t samples, references;
    GArray *misses, *concurrency;
};

struct tare_process_profile {
    uint32_t rank, pid;
    const char *host;
    bool ended;
    uint32_t status; // TARE_NONE if it is not known
    uint64_t incidents[TARE_INCIDENT_COUNT];
    struct tare_heap_profile heap;
    GArray *allocations, *files, *streams;
};

// New records have empty texts and lists. The run gets a share of the definitions.
struct tare_run_profile *tare_run_profile_new(const struct tare_definitions *definitions);
struct tare_thread_profile *tare_thread_profile_new(uint32_t counter_count);
struct tare_process_profile *tare_process_profile_new(void);
void tare_run_profile_free(struct tare_run_profile *run);
void tare_thread_profile_free(struct tare_thread_profile *thread);
void tare_process_profile_free(struct tare_process_profile *process);

// addresses.c. The first two ignore what they have had before.
void tare_note_address(struct tare_run_profile *run, uint64_t address);
void tare_note_module(struct tare_run_profile *run, struct tare_module_facts module);
// The outermost of `count`; NULL if there is none.
const struct tare_source_frame *tare_frames_at(const struct tare_run_profile *run, uint64_t address,
                                               uint32_t *count);
// Of a region of the kind TARE_REGION_CALLERS, from the outermost. Its linker name lists them, after a "?" if
// the outer ones were not found.
GArray *tare_addresses_of_callers(const struct tare_region *callers);

// A profile is passed on record by record, the run first, so that memory does not grow with the number of
// threads. Each function takes its record over.
struct tare_profile_sink {
    void (*take_run)(void *context, struct tare_run_profile *run);
    void (*take_thread)(void *context, struct tare_thread_profile *thread);
    void (*take_process)(void *context, struct tare_process_profile *process);
    void *context;
    bool wants_outline; // then the definitions and the threads' lists may be left out, which is far faster
    struct tare_definitions *definitions; // if not NULL, a reader adds the profile's to these
};

// Stores what it is given, as docs/formats.md describes. The caller checks and closes the file.
struct tare_profile_sink tare_profile_writer(FILE *file);

// Loads a stored profile, or merges the parts of one: a list of files that ends in NULL. Each part has a run
// and the records of some ranks. The facts are those of the first part, and the run is complete if all say
// so. Equal regions and loops get one number.
bool tare_profile_read(const char *const *paths, struct tare_profile_sink sink, GError **error);

json_t *tare_incidents_to_json(const uint64_t incidents[TARE_INCIDENT_COUNT]);
