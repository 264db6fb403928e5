// Reads an OTF2 archive, Tare's or any other tool's.
#ifndef TARE_TRACE_OTF2_READER_H
#define TARE_TRACE_OTF2_READER_H

#include "trace/definitions.h"
#include "trace/otf2/records.h"
#include "trace/replay/replay.h"

struct tare_archive_location {
    OTF2_LocationRef reference;
    uint32_t rank, thread;
    const char *name, *host;
    bool is_device;
    uint64_t event_count; // as the definitions claim
};

// Told of whatever breaks OTF2's rules, in a sentence.
typedef void tare_flaw_listener(void *context, const char *flaw);

struct tare_archive {
    struct tare_definitions definitions;
    GArray *locations; // by rank, then thread
    uint32_t rank_count, paradigm;
    double ticks_per_second;
    uint64_t origin, length;
    bool claims_complete; // no message was lost, by its own account
    char *creator, *folder;
    const char *program; // these two are known once the events have been read
    bool has_counted;    // Tare stopped timing some region
    GError *damage;      // the first reason why events could not be read

    tare_flaw_listener *listener;
    void *context;
    OTF2_Reader *reader;
    OTF2_EvtReaderCallbacks *callbacks;
    GHashTable *strings, *regions, *scopes[TARE_SORT_PLAIN],
        *parameters; // by reference; numbers are stored plus 1
    uint32_t attributes[TARE_ATTRIBUTE_COUNT], metric;
    OTF2_StringRef first_region_name;
    GArray *region_numbers; // for the low references, which are nearly all
};

// `listener` may be NULL. Close the archive even after a failure.
bool tare_archive_open(struct tare_archive *archive, const char *anchor, tare_flaw_listener *listener,
                       void *context, GError **error);
void tare_archive_close(struct tare_archive *archive);

static inline const struct tare_archive_location *tare_archive_location(const struct tare_archive *archive,
                                                                        uint32_t index) {
    return &g_array_index(archive->locations, struct tare_archive_location, index);
}

// Starts with START and ends with STOP, unless there are no events. Time never falls. Each location can be
// read once.
struct tare_stream *tare_archive_stream(struct tare_archive *archive, uint32_t location);

// Replays this worker's locations. Each one's data is its element of `states`.
struct tare_replay_totals tare_replay_archive(struct tare_archive *archive, const struct tare_team *team,
                                              const struct tare_replay_client *client, void *states,
                                              size_t state_size);

// For the two halves of the reader.
G_GNUC_PRINTF(2, 3) void tare_archive_flaw(const struct tare_archive *archive, const char *format, ...);
OTF2_EvtReaderCallbacks *tare_event_callbacks(void);

// TARE_NONE if it is not there.
static inline uint32_t tare_number_of(GHashTable *table, uint64_t reference) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, (void *)reference)) - 1;
}

// A parameter's number is an event kind, or this plus an operation kind.
enum { TARE_PARAMETER_IS_OPERATION = 256 };

#endif
