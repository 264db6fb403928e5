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
// Hands its records over, and frees it.
void tare_profile_send(struct tare_profile *profile, struct tare_profile_sink sink);

struct tare_run_profile *tare_describe_archive(const struct tare_archive *archive);
bool tare_profile_from_archive(const char *anchor, struct tare_profile_sink sink, GError **error);

// One location's part in that, for those who read its events anyway. The caller sets the first three members.
struct tare_import {
    struct tare_archive *archive;
    uint32_t index;
    struct tare_profile *profile;
    struct tare_builder *builder;
};

void tare_import_open(struct tare_import *self);
// A tare_event_sink.
void tare_import_event(void *import, const struct tare_event *event);
void tare_import_close(struct tare_import *self);

#endif
