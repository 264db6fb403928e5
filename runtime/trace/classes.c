// The classes of regions that come without one: those of other tools' archives, and of runs from before
// adapters gave them. This is the only place that draws conclusions from a region's name.
#include "spool/gpu.h"
#include "trace/definitions.h"

#include <otf2/otf2.h>

static const char *const names[] = {"",
#define X(identifier, name) name,
                                    TARE_REGION_CLASSES(X)
#undef X
};

const char *tare_region_class_name(uint32_t class) {
    return names[class];
}

uint32_t tare_region_class_named(const char *name) {
    for (uint32_t i = 0; i < TARE_CLASS_COUNT; i++)
        if (g_str_equal(name, names[i]))
            return i;
    return TARE_CLASS_UNSET;
}

static uint32_t class_of_call(const char *name) {
    static const struct {
        const char *pattern;
        uint32_t class;
    } rules[] = {
        {"mpi_init", TARE_CLASS_STARTS},
        {"mpi_init_thread", TARE_CLASS_STARTS},
        {"shmem_init", TARE_CLASS_STARTS},
        {"shmem_init_thread", TARE_CLASS_STARTS},
        {"start_pes", TARE_CLASS_STARTS},
        {"mpi_finalize", TARE_CLASS_ENDS},
        {"shmem_finalize", TARE_CLASS_ENDS},
        {"mpi_test_cancelled", TARE_CLASS_WAITS},
        {"mpi_test*", TARE_CLASS_POLLS},
        {"mpi_i*probe", TARE_CLASS_POLLS},
        {"mpi_win_test", TARE_CLASS_POLLS},
        {"mpi_request_get_status", TARE_CLASS_POLLS},
        {"shmem*_test", TARE_CLASS_POLLS},
        {"shmem_test_lock", TARE_CLASS_POLLS},
        {"pthread_cond_*wait", TARE_CLASS_CONDITION},
    };
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_pattern_match_simple(rules[i].pattern, lower))
            return rules[i].class;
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
    case TARE_REGION_OTHER:
        return TARE_CLASS_WORK;
    default:
        return TARE_CLASS_SERVICE;
    }
}
