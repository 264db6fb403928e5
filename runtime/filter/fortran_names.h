// What Fortran's procedures are called in reports and filters. Nothing here allocates.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// From a linker name of Flang's or gfortran's, such as _QMgridPrelax or __grid_MOD_relax, makes grid::relax.
// Twice the size of the linker name is always enough.
void tare_fortran_name(const char *linker_name, char *name, size_t size);

#ifdef __cplusplus
}
#endif
