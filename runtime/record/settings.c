#include "record/settings.h"
#include "record/system.h"

#include "spool/suggest.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tare_settings tare_settings = {.trace_limit = (uint64_t)4 << 30};

static const char *const variables[] = {
#define X(name, flag, argument, help) "TARE_" #name,
    TARE_OPTIONS(X)
#undef X
};

static const char *const expected[] = {
#define X(name, flag, argument, help) help,
    TARE_OPTIONS(X)
#undef X
};

static void reject(enum tare_option option) {
    tare_say("%s=%s is not understood and is ignored; it sets: %s", variables[option],
             tare_settings.text[option], expected[option]);
}

// The first choice is the default.
static unsigned choose(enum tare_option option, const char *const *choices) {
    if (!tare_settings.text[option])
        return 0;
    for (unsigned i = 0; choices[i]; i++)
        if (strcasecmp(tare_settings.text[option], choices[i]) == 0)
            return i;
    reject(option);
    return 0;
}

static void read_size(enum tare_option option, uint64_t *size) {
    static const char units[] = "kmgt";
    if (!tare_settings.text[option])
        return;
    char *rest;
    double value = strtod(tare_settings.text[option], &rest);
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, *rest | 0x20) : NULL;
    if (unit) {
        value *= (double)((uint64_t)1024 << 10 * (unit - units));
        rest++;
    }
    if (value >= 1 && value < 1e18 && (!*rest || strcasecmp(rest, "b") == 0 || strcasecmp(rest, "ib") == 0))
        *size = (uint64_t)value;
    else
        reject(option);
}

static void report_filter(void *context, bool is_error, const char *message) {
    (void)context;
    tare_say("%s%s", message, is_error ? "; this run is not filtered" : "");
}

// Build systems run small programs to test the compiler, and these get the flag too.
static bool is_configure_probe(void) {
    static const char *const patterns[] = {"conftest", "conftest[-._]*", "*/cmTC_*",
                                           "cmTC_*",   "*/CMakeFiles/*", "*/meson-private/*"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (fnmatch(patterns[i], program_invocation_short_name, 0) == 0 ||
            fnmatch(patterns[i], program_invocation_name, 0) == 0)
            return true;
    return false;
}

static void report_typos(void) {
    for (char **entry = environ; entry && *entry; entry++) {
        char name[64] = "";
        if (sscanf(*entry, "TARE_%63[^=]", name) != 1)
            continue;
        const char *meant = NULL;
        for (int i = 0; i < TARE_OPTION_COUNT && (!meant || strcmp(name, meant) != 0); i++)
            if (strcmp(name, variables[i] + strlen("TARE_")) == 0 ||
                (!meant && tare_is_typo_of(name, variables[i] + strlen("TARE_"))))
                meant = variables[i] + strlen("TARE_");
        if (meant && strcmp(name, meant) != 0)
            tare_say("there is no setting TARE_%s; did you mean TARE_%s?", name, meant);
    }
}

void tare_settings_read(void) {
    static struct tare_arena copies;
    for (int i = 0; i < TARE_OPTION_COUNT; i++) {
        // A privileged program must not write where its caller says.
        const char *text = secure_getenv(variables[i]);
        char *copy = text && *text ? tare_arena_take(&copies, strlen(text) + 1) : NULL;
        tare_settings.text[i] = copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
    }
    tare_settings.mode = is_configure_probe()
                             ? TARE_MODE_OFF
                             : choose(TARE_OPTION_MODE, (const char *[]){TARE_MODE_NAMES, NULL});
    if (tare_settings.mode == TARE_MODE_OFF)
        return;
    report_typos();
    tare_settings.system_clock = choose(TARE_OPTION_CLOCK, (const char *[]){"cycles", "system", NULL});
    tare_settings.raw = choose(TARE_OPTION_TIMESTAMPS, (const char *[]){TARE_TIMESTAMP_NAMES, NULL});
    tare_settings.memory = choose(TARE_OPTION_MEMORY, (const char *[]){"0", "1", "no", "yes", "off", "on",
                                                                       "false", "true", NULL}) %
                           2;
    read_size(TARE_OPTION_TRACE_LIMIT, &tare_settings.trace_limit);
    if (tare_settings.text[TARE_OPTION_FILTER])
        tare_settings.filter = tare_filter_load(tare_settings.text[TARE_OPTION_FILTER], report_filter, NULL);
}
