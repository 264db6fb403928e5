// The formats of `tare export`. Each is one function and one row of the table in tools/export.c.
#pragma once

#include "common/summary.h"

struct export {
    char **runs; // as the user named them, ending in NULL; none means the newest
    const struct selection *selection;
    const char *path;  // of --output, or NULL
    const char *table; // of --table, or NULL
    FILE *file;        // unless the format is a folder
    bool with_samples;
};

typedef void exporter(const struct export *request);
exporter export_perfetto, export_pprof, export_folded, export_csv, export_otf2, export_extrap;
