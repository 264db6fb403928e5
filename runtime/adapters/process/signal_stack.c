// The program's alternate stack for signals. Tare's stands in while it has none, and stays out of sight.
#include "record/adapter.h"

#include <gnu/lib-names.h>
#include <signal.h>

static int watch_sigaltstack(const stack_t *wanted, stack_t *old) {
    const int result = sigaltstack(wanted, old);
    if (result == 0 && old && tare_is_own_stack(old->ss_sp))
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (result == 0 && wanted)
        tare_signal_stack_has_changed();
    return result;
}

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding bindings[] = {{.name = "sigaltstack", .replacement = watch_sigaltstack}};
    if (tare_is_measuring())
        tare_bind_library(LIBC_SO, bindings, 1, TARE_IN_PROGRAM);
}
