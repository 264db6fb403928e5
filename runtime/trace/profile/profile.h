// The profile of a run: its facts, then for each rank its threads and its process. Times are seconds.
// Every text is interned, and every list is a GArray that its record owns. Regions and loops are numbers in
// the run's definitions.
#pragma once

#include "spool/accounts.h"
#include "trace/profile/call_tree.h"
#include "trace/profile/parameters.h"

enum { TARE_PROFILE_FORMAT = 1 };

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

enum tare_way { TARE_BY_SEND, TARE_BY_PUT, TARE_BY_GET, TARE_WAYS };
extern const char *const tare_way_names[], *const tare_mode_names[];

struct tare_traffic {
    uint32_t way, peer;
    uint64_t count, bytes;
};

struct tare_thread_profile {
    uint32_t rank, thread;
    const char *name;
    bool is_device, sampled;
    double sample_time; // that one sample stands for; 0 means TARE_SAMPLE_NANOSECONDS
    double start, length, raw_start, raw_length, paused, uncertainty, clamped;
    uint64_t folded_paths;
    struct tare_call_tree tree;
    GArray *calls, *loops, *values, *traffic;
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

// A profile is passed on record by record, the run first, so that memory does not grow with the number of
// threads. Each function takes its record over.
struct tare_profile_sink {
    void (*take_run)(void *context, struct tare_run_profile *run);
    void (*take_thread)(void *context, struct tare_thread_profile *thread);
    void (*take_process)(void *context, struct tare_process_profile *process);
    void *context;
    bool wants_outline; // then the definitions and the threads' lists may be left out, which is far faster
};

// Stores what it is given, as docs/formats.md describes. The caller checks and closes the file.
struct tare_profile_sink tare_profile_writer(FILE *file);

// Loads a stored profile, or merges the parts of one: a list of files that ends in NULL. Each part has a run
// and the records of some ranks. The facts are those of the first part, and the run is complete if all say
// so. Equal regions and loops get one number.
bool tare_profile_read(const char *const *paths, struct tare_profile_sink sink, GError **error);

json_t *tare_incidents_to_json(const uint64_t incidents[TARE_INCIDENT_COUNT]);
