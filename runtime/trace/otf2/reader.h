// Reads an OTF2 archive, Tare's or any other tool's.
#pragma once

#include "spool/stacks.h"
#include "trace/otf2/records.h"
#include "trace/replay/replay.h"

struct tare_archive_location {
    OTF2_LocationRef reference;
    uint32_t rank, thread;
    const char *name, *host;
    bool is_device;
    uint64_t event_count; // as the definitions claim
    // If the caller gives it an array, the stream appends its tare_samples, which are no events. Their leaves
    // are rows of the profile's stacks. It reads them no later than the event that follows.
    GArray *samples;
};

struct tare_archive_rank {
    uint32_t thread_count;
    uint32_t begins, ends; // of its program, once the events have been read
    uint64_t begin, end;
};

// Told of whatever breaks OTF2's rules, in a sentence.
typedef void tare_flaw_listener(void *context, const char *flaw);

// The tables of definitions by reference, after those of the sorts of scopes. Numbers are stored plus 1.
enum {
    TARE_STRINGS = TARE_SORT_PLAIN,
    TARE_REGIONS,
    TARE_PARAMETERS,
    TARE_METRICS,
    TARE_METRIC_MEMBERS,
    TARE_CONTEXTS,
    TARE_NODES,
    TARE_LOCATIONS,
    TARE_LOCATION_GROUPS,
    TARE_GROUPS,
    TARE_PATHS,
    TARE_TABLE_COUNT
};

struct tare_archive {
    struct tare_definitions definitions; // a scope's key is its number
    GArray *locations;                   // by rank, then thread
    GArray *recorders; // locations that only record metrics; their values join their rank's first thread
    struct tare_archive_rank *ranks;
    uint32_t rank_count, paradigm;
    double ticks_per_second;
    uint64_t origin, length;
    bool claims_complete; // no message was lost, by its own account
    bool interleaves_tasks;
    bool has_rules;     // those that came with OTF2 3.0; older archives, and Tare's first, do not keep them
    bool skips_regions; // the caller may set this; streams then lack their enters and leaves
    // These are known once the events have been read.
    const char *program;
    bool has_counted; // Tare stopped timing some region
    bool has_samples;
    GError *damage; // the first reason why events could not be read

    tare_flaw_listener *listener;
    void *context;
    char *folder;
    OTF2_Reader *reader;
    OTF2_EvtReaderCallbacks *callbacks;
    GHashTable *tables[TARE_TABLE_COUNT];
    GPtrArray *owned;               // what the tables point to
    const struct group *lists[256]; // of locations, by paradigm
    GHashTable *callees;            // call paths, by their caller and region
    GHashTable *places;             // by scope and global rank, where events have the latter
    bool has_global_ranks;          // and some differ from their places
    uint32_t attributes[TARE_ATTRIBUTE_TAG + 1], metric;
    OTF2_StringRef first_region_name;
    GArray *region_numbers; // for the low references, which are nearly all
};

// `listener` may be NULL. Close the archive even after a failure.
bool tare_archive_open(struct tare_archive *archive, const char *anchor, tare_flaw_listener *listener,
                       void *context, GError **error);
void tare_archive_close(struct tare_archive *archive);

static inline struct tare_archive_location *tare_archive_location(const struct tare_archive *archive,
                                                                  uint32_t index) {
    return &g_array_index(archive->locations, struct tare_archive_location, index);
}

// Starts with START and ends with STOP, unless there are no events. Time never falls. Each location can be
// read once.
struct tare_stream *tare_archive_stream(struct tare_archive *archive, uint32_t index);

// Replays this worker's locations. Each one's data is its element of `states`.
struct tare_replay_totals tare_replay_archive(struct tare_archive *archive, const struct tare_team *team,
                                              const struct tare_replay_client *client, void *states,
                                              size_t state_size);

G_GNUC_PRINTF(2, 3) void tare_archive_flaw(const struct tare_archive *archive, const char *format, ...);
#define TARE_FLAW_AT(archive, location, format, ...)                                                         \
    tare_archive_flaw(archive, "rank %u, thread %u: " format, (location)->rank, (location)->thread,          \
                      ##__VA_ARGS__)

// The rest is for the two halves of the reader.

// A class of metrics is an array of these, and ends in one without a name.
struct tare_metric {
    const char *name;
    double scale;
    bool is_total;
    uint32_t region; // names its values; TARE_NONE for a counter
};

// Calling contexts that differ only in their lines share one.
struct tare_context {
    const struct tare_context *caller;
    uint32_t number, region, depth;
};
extern const struct tare_context tare_no_context;

// NULL if it is not there, which is a flaw unless the reference is OTF2's for none.
void *tare_defined(const struct tare_archive *archive, unsigned table, uint64_t reference);

static inline uint32_t tare_number_of(const struct tare_archive *archive, unsigned table,
                                      uint64_t reference) {
    return GPOINTER_TO_UINT(tare_defined(archive, table, reference)) - 1;
}

OTF2_EvtReaderCallbacks *tare_event_callbacks(void);
