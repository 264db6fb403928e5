// Writes an OTF2 archive. It follows Score-P's conventions, except where those break a common reader
// (docs/formats.md). Ranks may write their events apart, each as a part that is later added to the archive.
#ifndef TARE_TRACE_OTF2_WRITER_H
#define TARE_TRACE_OTF2_WRITER_H

#include "spool/event.h"
#include "trace/otf2/records.h"
#include "trace/spool/spool.h"

struct tare_location_facts {
    uint32_t rank, thread, thread_count; // the count is of its rank
    const char *name, *host;
    gboolean is_device, lacks_events;
    uint32_t program; // on a rank's first thread, the region that stands for its program; else TARE_NONE
    int64_t status;   // or OTF2_UNDEFINED_INT64
    uint64_t event_count, first_time, last_time; // the writer finds these
};

// The caller sets the first group of members.
struct tare_writer {
    struct tare_definitions *definitions;
    struct tare_counts shared; // so many definitions come first in every part, and have the same references
    uint32_t rank_count, paradigm;
    uint64_t longest_list; // no fewer than the locations, or the references that one part needs mapped
    uint64_t date;         // nanoseconds since 1970, or 0
    uint64_t origin;       // dates a location that has no events
    double ticks_per_second;
    bool is_part;      // then only events are written
    GArray *locations; // of tare_location_facts; each is added as it is closed

    OTF2_Archive *archive;
    GHashTable *open_ranks, *first_arguments;
    OTF2_StringRef argument_count;
    uint32_t late_references[TARE_SORT_PLAIN]; // the first of each sort after those of the shared scopes
    char *problem;
    void *spare_chunk; // of the smallest size; its pages are already there
};

struct tare_location_writer {
    struct tare_writer *writer;
    struct tare_location_facts facts;
    OTF2_EvtWriter *events;
    OTF2_AttributeList *attributes;
    uint32_t counter_count;
    bool started, is_at_team_begin;
    uint64_t time;
    uint32_t team_count, depth; // of the regions that were entered in a team
    bool is_caller[TARE_MAX_DEPTH];
};

// Parameters and strings are numbered by rule, so that parts need not agree on them. After these come one
// parameter for each region and two for each loop: first for the shared ones, then for the others.
enum {
    TARE_PARAMETER_COUNTED,
    TARE_PARAMETER_TIMED,
    TARE_PARAMETER_CALLER,
    TARE_PARAMETER_OPERATIONS,
    TARE_PARAMETER_REGIONS = TARE_PARAMETER_OPERATIONS + TARE_OPERATION_END - TARE_LAST_RECORD - 1
};

// The empty string and the programs' arguments come first.
static inline OTF2_StringRef tare_region_name_string(const struct tare_writer *writer, uint32_t region) {
    return 1 + writer->argument_count + TARE_STRINGS_PER_REGION * region;
}

// Opening numbers the scopes.
bool tare_writer_open(struct tare_writer *writer, const char *folder, GError **error);
bool tare_writer_close(struct tare_writer *writer, GError **error);
// Makes the closing fail with the first problem that is not NULL.
void tare_writer_fail(struct tare_writer *writer, const char *problem);

// Takes in a location that a part has written. `late` has the numbers of that part's own definitions.
void tare_writer_adopt(struct tare_writer *writer, const struct tare_location_facts *facts,
                       const struct tare_renumbering *late);

// A rank's first thread is opened before its others.
struct tare_location_writer *tare_location_open(struct tare_writer *writer, struct tare_location_facts facts);
// Times must rise strictly.
void tare_location_write(struct tare_location_writer *location, const struct tare_event *event);
void tare_location_write_steps(struct tare_location_writer *location, const struct tare_step *steps,
                               uint32_t count);
// The same for one step. The caller sets the location's time.
static inline void tare_write_step(OTF2_EvtWriter *events, uint64_t time, uint32_t region, bool leaves) {
    if (leaves)
        OTF2_EvtWriter_Leave(events, NULL, time, region);
    else
        OTF2_EvtWriter_Enter(events, NULL, time, region);
}
// Ends with the thread's counts, if there are any, and frees the location.
void tare_location_close(struct tare_location_writer *location, const struct tare_tallies *tallies);

// For the two halves of the writer.
void tare_number_definitions(struct tare_writer *writer);
void tare_write_definitions(const struct tare_writer *writer);
// The path and the arguments that a program's region stands for. Free them with g_strfreev.
char **tare_program_words(const struct tare_region *region);

static inline OTF2_LocationRef tare_location_reference(const struct tare_writer *writer,
                                                       const struct tare_location_facts *facts) {
    return (uint64_t)facts->thread * writer->rank_count + facts->rank;
}

#endif
