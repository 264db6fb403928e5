// The start of the process. The run itself starts at the first probe.
#include "record/process.h"
#include "record/clock.h"
#include "record/code.h"
#include "record/counters.h"
#include "record/run.h"
#include "record/settings.h"
#include "record/thread.h"

#include <errno.h>

// Only a filter and counters need malloc, which the program may have replaced and not yet set up.
__attribute__((constructor(101))) static void load(void) {
    const int saved_errno = errno;
    const uint64_t float_state = tare_save_float_state();
    tare_forks_prepare();
    tare_code_prepare();
    tare_note_surroundings();
    tare_settings_read();
    if (!tare_settings.system_clock)
        tare_clock_choose();
    if (tare_settings.mode != TARE_MODE_OFF) {
        tare_counters_load(tare_settings.text[TARE_OPTION_COUNTERS]);
        tare_run_prepare();
        tare_exit_prepare();
    }
    tare_threads_prepare();
    tare_restore_float_state(float_state);
    errno = saved_errno;
}
