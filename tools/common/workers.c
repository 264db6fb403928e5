#include "adapters/mpi/parallel.h"
#include "common/run.h"

#include <dlfcn.h>

const struct tare_team *start_workers(void) {
    const char *size = g_getenv("OMPI_COMM_WORLD_SIZE");
    if (!size || g_str_equal(size, "1"))
        return TARE_ALONE;
    // It is global since MPI's components look for its symbols.
    void *module = dlopen(library_path("tare-parallel.so"), RTLD_NOW | RTLD_GLOBAL);
    const struct tare_parallel *parallel = module ? dlsym(module, "tare_parallel") : NULL;
    require(parallel, "cannot work under mpirun: %s", dlerror());
    const struct tare_team *team = parallel->start();
    atexit(parallel->stop);
    return team;
}
