// Writes an OTF2 archive. It follows Score-P's conventions, except where those break a common reader
// (docs/formats.md). Ranks may write their events apart, each as a part that is later added to the archive.
#pragma once

#include "spool/event.h"
#include "trace/definitions.h"
#include "trace/otf2/records.h"
#include "trace/profile/call_tree.h"

struct tare_run_facts {
    uint32_t ranks, mode, paradigm;
    gboolean is_raw, interleaves_tasks;
    double ticks_per_second;
    uint64_t origin, date; // the first tick, and its nanoseconds since 1970 or 0
    char counters[TARE_MAX_COUNTERS][128];
};

struct tare_location_facts {
    uint32_t rank, thread;
    const char *name, *host;
    gboolean is_device, lacks_events;
    uint32_t thread_count, program; // of its rank; the region that stands for the program, or TARE_NONE
    int64_t status;                 // or OTF2_UNDEFINED_INT64
    uint64_t event_count, first_time, last_time; // the writer finds these
};

// The numbers that a part's own definitions got in the run.
struct tare_renumbering {
    GArray *regions, *loops, *scopes;
};

// What the archive's definitions are made of.
struct tare_unified {
    struct tare_run_facts facts;
    struct tare_definitions definitions;
    struct tare_counts shared; // so many definitions come first in every part, and have the same references
    GArray *locations;         // of tare_location_facts; the writer adds each as it is closed
    GArray *parts;             // of tare_renumbering
    // If the caller sets this up, it gets the calling contexts, whose records replace enters and leaves.
    struct tare_call_tree contexts;
    uint64_t sample_microseconds;
};

// Of a part only the events are written. `longest_list` is no less than the number of locations.
struct tare_writer *tare_writer_open(struct tare_unified *run, const char *folder, uint64_t longest_list,
                                     bool is_part, GError **error);
bool tare_writer_close(struct tare_writer *writer, GError **error);
// Writes the definitions for events that have been written in parts, one for each rank.
bool tare_join_parts(struct tare_unified *run, const char *folder, GError **error);

// A rank's first thread is opened before its others.
struct tare_location_writer *tare_location_open(struct tare_writer *writer, struct tare_location_facts facts);
// Times must rise strictly.
void tare_location_write(struct tare_location_writer *location, const struct tare_event *event);
void tare_location_write_steps(struct tare_location_writer *location, const struct tare_step *steps,
                               uint32_t count);
// Instead of those two, for a caller that writes one location after the other: open once, then encode.
void tare_open_events(struct tare_location_writer *location);
void tare_encode(struct tare_location_writer *location, const struct tare_event *event);
// With calling contexts: these regions, from the outermost, lie below those that are open.
void tare_encode_sample(struct tare_location_writer *location, uint64_t time, const uint32_t *regions,
                        uint32_t count);
// Ends with the thread's counts, if there are any, and frees the location.
void tare_location_close(struct tare_location_writer *location, const struct tare_tallies *tallies);

// The rest is for the parts of the writer.

struct tare_writer {
    struct tare_unified *run;
    const struct tare_definitions *definitions; // the run's
    const char *folder, *problem;
    bool is_part;
    OTF2_Archive *archive;
    struct open_rank *ranks;
    GHashTable *first_arguments; // the string of each program's first argument
    OTF2_StringRef argument_count;
    uint32_t late_references[TARE_SORT_PLAIN]; // the first of each sort after those of the shared scopes
    OTF2_LocationRef empty_definitions;        // a location that has such a file
    struct tare_relay *relay;
    // While the definitions are written:
    OTF2_GlobalDefWriter *output;
    uint32_t string_count, parameter_count, group_count;
    uint32_t *first_location; // of each rank, and one more
};

struct tare_location_writer {
    struct tare_writer *writer;
    struct batch *batch; // events that have yet to be encoded
    uint32_t counter_count;
    struct tare_location_facts facts;
    // The encoder's:
    OTF2_EvtWriter *events; // NULL before the first batch
    OTF2_AttributeList *attributes;
    bool started, is_at_team_begin;
    uint64_t time;
    uint32_t context;           // a path of the contexts, whose references are less by 1
    uint32_t team_count, depth; // of the regions that were entered in a team
    bool is_caller[TARE_MAX_DEPTH];
};

// Strings and parameters are numbered by rule, so that parts need not agree on them. The empty string and the
// programs' arguments come first.
static inline OTF2_StringRef tare_region_name_string(const struct tare_writer *writer, uint32_t region) {
    return 1 + writer->argument_count + TARE_STRINGS_PER_REGION * region;
}

static inline OTF2_LocationRef tare_location_reference(const struct tare_writer *writer,
                                                       const struct tare_location_facts *facts) {
    return (uint64_t)facts->thread * writer->run->facts.ranks + facts->rank;
}

// relay.c. Any other use of libotf2 needs a flush first, which waits until the location's events are encoded.
void tare_relay_flush(struct tare_location_writer *location);
void tare_relay_free(struct tare_relay *relay);
// writer_definitions.c
void tare_number_definitions(struct tare_writer *writer);
void tare_write_definitions(struct tare_writer *writer);
// The path and the arguments that a program's region stands for. Free them with g_strfreev.
char **tare_program_words(const struct tare_region *region);
