// Errors are sentences for the user, and name the file and the cause.
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

// Keeps an earlier error. Is false, so that it can be returned.
#define tare_fail(error, ...) (tare_set_error(error, __VA_ARGS__), false)
G_GNUC_PRINTF(2, 3) void tare_set_error(GError **error, const char *format, ...);
