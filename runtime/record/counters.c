#include "record/counters.h"
#include "record/binding.h"
#include "record/run.h"
#include "record/system.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

uint32_t tare_counter_count;
const char *tare_counter_names[TARE_MAX_COUNTERS];
const struct tare_counter_source *tare_counter_source;

static char problem[512];

static bool load_library(void) {
#ifdef TARE_STATIC
    snprintf(problem, sizeof problem, "a statically linked program cannot load PAPI");
#else
    char path[PATH_MAX];
    const struct tare_loader_state state = tare_loader_work_begin();
    void *library = dlmopen(LM_ID_NEWLM, tare_module_path("tare-papi.so", path), RTLD_NOW);
    tare_counter_source = library ? dlsym(library, "tare_papi") : NULL;
    if (!tare_counter_source)
        snprintf(problem, sizeof problem, "%s", dlerror());
    tare_loader_work_end(state);
#endif
    return tare_counter_source != NULL;
}

static bool try_events(char *list) {
    uint32_t count = 0;
    for (char *rest, *name = strtok_r(list, ",; \t\r\n", &rest); name;
         name = strtok_r(NULL, ",; \t\r\n", &rest)) {
        if (count == TARE_MAX_COUNTERS) {
            snprintf(problem, sizeof problem, "TARE_COUNTERS may name at most %d events", TARE_MAX_COUNTERS);
            return false;
        }
        tare_counter_names[count++] = name;
    }
    if (count == 0)
        return true;
    const int handle =
        load_library() ? tare_counter_source->open(tare_counter_names, count, problem, sizeof problem) : -1;
    if (handle < 0)
        return false;
    tare_counter_source->close(handle);
    tare_counter_count = count;
    return true;
}

void tare_counters_load(const char *list) {
    static char *names;
    names = list ? strdup(list) : NULL;
    if (names && !try_events(names))
        tare_say("%s; this run measures time only", problem);
}

int tare_counters_open(void) {
    if (!tare_counter_count)
        return -1;
    const uint64_t float_state = tare_save_float_state();
    const int handle =
        tare_counter_source->open(tare_counter_names, tare_counter_count, problem, sizeof problem);
    tare_restore_float_state(float_state);
    if (handle < 0) {
        if (!tare_process->incidents[TARE_LOST_COUNTERS])
            tare_say("%s; this run measures time only", problem);
        tare_count_incident(TARE_LOST_COUNTERS, 1);
    }
    return handle;
}
