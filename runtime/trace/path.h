// TARE_PATH("%s/spool/%u", directory, rank) is a path that lasts until the end of the enclosing block.
#pragma once

#include <glib.h>
#include <limits.h>

#define TARE_PATH(...) tare_format_path((char[PATH_MAX + 1]){0}, __VA_ARGS__)

// One that had to be cut is too long for any system call, so it cannot name another file.
G_GNUC_PRINTF(2, 3) static inline const char *tare_format_path(char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(path, PATH_MAX + 1, format, arguments);
    va_end(arguments);
    return path;
}
