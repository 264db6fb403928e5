#include "adapters/wrap/call.h"

void bind_wrappers(const char *library) {
    tare_bind_library(library, wrappers, wrapper_count, TARE_IN_PROGRAM | TARE_IN_FORTRAN_BINDINGS);
}
