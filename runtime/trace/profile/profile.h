// The profile: one JSON object on each line, for the run, for each thread and for each process
// (docs/formats.md).
#ifndef TARE_TRACE_PROFILE_PROFILE_H
#define TARE_TRACE_PROFILE_PROFILE_H

#include "trace/profile/builder.h"

enum { TARE_PROFILE_FORMAT = 1 };

// Is shown each line, the run's first.
struct tare_profile_sink {
    void (*take)(void *context, json_t *line);
    void *context;
    bool wants_outline; // then lines may lack regions, loops and all that refers to them, which is far faster
};

json_t *tare_run_line(const struct tare_spool *first, const struct tare_definitions *definitions,
                      bool complete);
struct tare_archive;
json_t *tare_archive_run_line(const struct tare_archive *archive);
json_t *tare_process_line(const struct tare_spool *spool);
json_t *tare_thread_line(struct tare_builder *builder, const struct tare_tallies *tallies, uint32_t rank,
                         uint32_t thread, const char *name, bool is_device);

bool tare_profile_read(const char *path, struct tare_profile_sink sink, GError **error);
// The profile of an archive that has none.
bool tare_profile_from_archive(const char *anchor, struct tare_profile_sink sink, GError **error);

// One location's part in that, for a replay that has other work too. Without `lines` it is only opened.
struct tare_import {
    struct tare_archive *archive;
    struct tare_builder *builder;
    json_t *lines;
    uint32_t index;
};

struct tare_stream *tare_import_open(struct tare_import *self);
void tare_import_event(struct tare_import *self, struct tare_replay_location *location,
                       const struct tare_event *event);
void tare_import_close(struct tare_import *self);

#endif
