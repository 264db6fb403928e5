// Makes a profile from an archive that has none.
#ifndef TARE_TRACE_PROFILE_IMPORT_H
#define TARE_TRACE_PROFILE_IMPORT_H

#include "trace/profile/builder.h"

struct tare_archive;

// A whole profile in memory. Reading an archive may define more regions, so its run is described last.
struct tare_profile {
    struct tare_run_profile *run;
    GPtrArray *threads, *processes;
};

struct tare_profile *tare_profile_new(void);
void tare_profile_free(struct tare_profile *profile);
// Hands its records over.
void tare_profile_send(struct tare_profile *profile, struct tare_profile_sink sink);

struct tare_run_profile *tare_describe_archive(const struct tare_archive *archive);
bool tare_profile_from_archive(const char *anchor, struct tare_profile_sink sink, GError **error);

// One location's part in that, for a replay that has other work too. Without `profile` it is only opened.
struct tare_import {
    struct tare_archive *archive;
    struct tare_builder *builder;
    struct tare_profile *profile;
    uint32_t index;
};

struct tare_stream *tare_import_open(struct tare_import *self);
void tare_import_event(struct tare_import *self, struct tare_replay_location *location,
                       const struct tare_event *event);
void tare_import_close(struct tare_import *self);

#endif
