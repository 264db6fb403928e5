// The run's options, read once from the environment. A bad value gives one message and the default.
#pragma once

#include "filter/filter.h"
#include "spool/format.h"
#include "spool/options.h"

struct tare_settings {
    enum tare_mode mode;
    bool raw, system_clock, memory;
    uint64_t trace_limit;
    struct tare_filter *filter;
    const char *text[TARE_OPTION_COUNT]; // NULL if unset or empty
};

extern struct tare_settings tare_settings;

void tare_settings_read(void);
