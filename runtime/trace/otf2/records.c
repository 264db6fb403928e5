#include "trace/otf2/records.h"

#include <stdatomic.h>
#include <sys/resource.h>

const char *const tare_attribute_names[] = {"tare: communicator and rank", "tare: bytes", "tare: exact value",
                                            "tare: tag", NULL};
#define X(identifier, name, timing) name,
const char *const tare_parameter_names[] = {"tare: only counted from here on", "tare: timed again",
                                            "tare: caller of the parallel region",
                                            TARE_OWN_OPERATIONS(X) NULL};

static const char *_Atomic problem;

void tare_otf2_note_problem(const char *text) {
    if (!problem)
        problem = g_intern_string(text);
}

static OTF2_ErrorCode note_problem(void *unused, const char *file, uint64_t line, const char *function,
                                   OTF2_ErrorCode code, const char *format, va_list arguments) {
    (void)unused, (void)file, (void)line, (void)function;
    g_autofree char *detail = g_strdup_vprintf(format ? format : "", arguments);
    if (code > OTF2_SUCCESS)
        tare_otf2_note_problem(TARE_PATH("%s (%s)", OTF2_Error_GetDescription(code), g_strstrip(detail)));
    return code;
}

void tare_otf2_prepare(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    OTF2_Error_RegisterCallback(note_problem, NULL);
    problem = NULL;
}

const char *tare_otf2_problem(void) {
    return atomic_exchange(&problem, NULL);
}
