// The classes of regions that come without one: those of other tools' archives, and of runs from before
// adapters gave them. This is the only place that draws conclusions from a region's name.
#include "spool/gpu.h"
#include "trace/definitions.h"

#include <otf2/otf2.h>

static uint32_t class_of_call(const char *name) {
    static const char *const patterns[TARE_CLASS_COUNT] = {
        [TARE_CLASS_STARTS] = "^((mpi|shmem)_init(_thread)?|start_pes)$",
        [TARE_CLASS_ENDS] = "^(mpi|shmem)_finalize$",
        [TARE_CLASS_POLLS] =
            "^(mpi_(test(?!_cancelled).*|i.*probe|win_test|request_get_status)|shmem.*_test(_lock)?)$",
        [TARE_CLASS_CONDITION] = "^pthread_cond_.*wait$",
    };
    static GRegex *compiled[TARE_CLASS_COUNT];
    for (uint32_t class = 0; class < TARE_CLASS_COUNT; class ++) {
        if (patterns[class] && !compiled[class])
            compiled[class] = g_regex_new(patterns[class], G_REGEX_CASELESS, 0, NULL);
        if (patterns[class] && g_regex_match(compiled[class], name, 0, NULL))
            return class;
    }
    return TARE_CLASS_WAITS;
}

static uint32_t class_of_construct(uint32_t role) {
    switch (role) {
    case OTF2_REGION_ROLE_BARRIER:
    case OTF2_REGION_ROLE_IMPLICIT_BARRIER:
    case OTF2_REGION_ROLE_CRITICAL:
    case OTF2_REGION_ROLE_ORDERED:
    case OTF2_REGION_ROLE_WRAPPER:
    case OTF2_REGION_ROLE_TASK_WAIT:
        return TARE_CLASS_WAITS;
    case OTF2_REGION_ROLE_TASK_CREATE:
    case OTF2_REGION_ROLE_FLUSH:
        return TARE_CLASS_SERVICE;
    default:
        return TARE_CLASS_BODY;
    }
}

uint32_t tare_region_class_of(const struct tare_region *region) {
    switch (region->kind) {
    case TARE_REGION_MPI:
    case TARE_REGION_SHMEM:
    case TARE_REGION_PTHREAD:
        return class_of_call(region->name);
    case TARE_REGION_UPC:
        return region->role == OTF2_REGION_ROLE_LOOP ? TARE_CLASS_BODY : TARE_CLASS_WAITS;
    case TARE_REGION_OPENMP:
        return class_of_construct(region->role);
    case TARE_REGION_CUDA:
        if (g_str_equal(region->file, TARE_KERNEL_FILE))
            return TARE_CLASS_KERNEL;
        return g_str_equal(region->file, TARE_COPY_FILE) ? TARE_CLASS_COPY : TARE_CLASS_SERVICE;
    case TARE_REGION_FUNCTION:
    case TARE_REGION_LOOP:
    case TARE_REGION_USER:
    case TARE_REGION_CALLERS:
    case TARE_REGION_SAMPLED:
    case TARE_REGION_SYSTEM:
    case TARE_REGION_OTHER:
        return TARE_CLASS_WORK;
    default:
        return TARE_CLASS_SERVICE;
    }
}
