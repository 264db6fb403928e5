// Writes an OTF2 archive. Each worker of the team writes the events of its own locations, and worker 0 the
// definitions. It follows Score-P's conventions, except where those break a common reader (docs/formats.md).
#ifndef TARE_TRACE_OTF2_WRITER_H
#define TARE_TRACE_OTF2_WRITER_H

#include "spool/event.h"
#include "trace/otf2/records.h"
#include "trace/spool/spool.h"
#include "trace/team.h"

struct tare_location_facts {
    uint32_t rank, thread;
    const char *name, *host;
    bool is_device, is_cut_short;
    uint32_t program; // on a rank's first thread, the region that stands for its program; else TARE_NONE
    int64_t status;   // or OTF2_UNDEFINED_INT64
};

// The caller sets the first group of members.
struct tare_writer {
    const struct tare_team *team;
    struct tare_definitions *definitions;
    uint32_t rank_count;
    uint64_t location_count; // or more
    uint64_t date;           // nanoseconds since 1970, or 0

    OTF2_Archive *archive;
    json_t *locations; // this worker's
    char *problem;
    void *spare_chunk; // of the smallest size; its pages are already there
};

struct tare_location_writer {
    struct tare_writer *writer;
    struct tare_location_facts facts;
    OTF2_EvtWriter *events;
    OTF2_AttributeList *attributes;
    uint32_t counter_count;
    bool started, paused;
    uint64_t first_time, time;
};

// The numbers that the archive's parameters have, so that workers need not agree on them.
enum {
    TARE_PARAMETER_COUNTED,
    TARE_PARAMETER_TIMED,
    TARE_PARAMETER_OPERATIONS,
    TARE_PARAMETER_REGIONS = TARE_PARAMETER_OPERATIONS + TARE_OPERATION_END - TARE_LAST_RECORD - 1
};

static inline OTF2_ParameterRef tare_loop_parameter(const struct tare_definitions *definitions,
                                                    uint32_t loop) {
    return TARE_PARAMETER_REGIONS + definitions->regions->len + 2 * loop; // entries, then iterations
}

// All workers call these two. Opening numbers the scopes.
bool tare_writer_open(struct tare_writer *writer, const char *folder, GError **error);
bool tare_writer_close(struct tare_writer *writer, double ticks_per_second, uint32_t paradigm,
                       GError **error);
// Makes the closing fail with the first problem that is not NULL.
void tare_writer_fail(struct tare_writer *writer, const char *problem);

void tare_location_open(struct tare_location_writer *location, struct tare_writer *writer,
                        struct tare_location_facts facts);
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
// Ends with the thread's counts, if there are any. `origin` dates a location that had no events.
void tare_location_close(struct tare_location_writer *location, const struct tare_tallies *tallies,
                         uint64_t origin);

// A bit for each.
uint64_t tare_paradigms_in_use(const struct tare_definitions *definitions);
// For worker 0. `notes` has what each location's writer noted; each rank has at least one.
void tare_write_definitions(const struct tare_writer *writer, json_t *notes, double ticks_per_second,
                            uint32_t paradigm);

#endif
