// A file that the user named for a command's result. An earlier file is replaced only by a whole new one.
#ifndef TARE_TOOLS_OUTPUT_H
#define TARE_TOOLS_OUTPUT_H

#include "trace/error.h"

#include <stdio.h>

// NULL and "-" mean the standard output.
FILE *open_output(const char *path, GError **error);
// If writing has failed, or `error` was already set, this is false and discards what was written.
bool close_output(FILE *file, const char *path, GError **error);
// For a command that must end at once. Only one output is open at a time.
void discard_output(void);

#endif
