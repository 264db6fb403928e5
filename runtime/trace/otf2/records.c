#include "trace/otf2/records.h"

#include <glib.h>
#include <sys/resource.h>

static _Thread_local char problem[512], reported[sizeof problem];

static OTF2_ErrorCode note_problem(void *unused, const char *file, uint64_t line, const char *function,
                                   OTF2_ErrorCode code, const char *format, va_list arguments) {
    (void)unused, (void)file, (void)line, (void)function;
    if (!problem[0] && code > OTF2_SUCCESS) {
        g_autofree char *detail = g_strdup_vprintf(format ? format : "", arguments);
        g_snprintf(problem, sizeof problem, "%s (%s)", OTF2_Error_GetDescription(code), g_strstrip(detail));
    }
    return code;
}

void tare_otf2_prepare(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    OTF2_Error_RegisterCallback(note_problem, NULL);
    problem[0] = '\0';
}

const char *tare_otf2_problem(void) {
    g_strlcpy(reported, problem, sizeof reported);
    problem[0] = '\0';
    return reported[0] ? reported : NULL;
}
