// Makes a summary from an archive alone, for whoever reads its events.
#pragma once

#include "common/summary.h"
#include "trace/profile/builder.h"

// One location's part.
struct import {
    Summary *summary;
    const struct tare_archive_location *location;
    struct tare_builder *builder;
    struct tare_thread_profile *sampled; // the caller may set this, to a thread whose stacks it is to get
};

// Call this before the events are read, and again after them, which name the program.
void describe_archive(Summary *summary, const struct tare_archive *archive);
struct import begin_import(Summary *summary, const struct tare_archive *archive, uint32_t location);
void import_event(void *import, const struct tare_event *event);
void end_import(const struct import *import);

// All of that.
bool import_archive(Summary *summary, GError **error);
