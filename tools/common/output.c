#include "common/output.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

// NULL for a link, a pipe or a device, which is written in place.
static char *draft;

FILE *open_output(const char *path, GError **error) {
    if (!path || g_str_equal(path, "-"))
        return stdout;
    struct stat status;
    draft = lstat(path, &status) != 0 || S_ISREG(status.st_mode) ? g_strdup_printf("%s.%d", path, getpid())
                                                                 : NULL;
    FILE *file = draft ? fopen(draft, "wx") : fopen(path, "w");
    if (!file)
        tare_set_error(error, "cannot write %s: %s", path, g_strerror(errno));
    return file;
}

bool close_output(FILE *file, const char *path, GError **error) {
    if (file == stdout) // which main() checks
        return !*error;
    const bool failed = ferror(file);
    if (fclose(file) != 0 || failed || (draft && !*error && rename(draft, path) != 0))
        tare_set_error(error, "cannot write %s: %s", path, g_strerror(errno));
    if (*error)
        discard_output();
    g_clear_pointer(&draft, g_free);
    return !*error;
}

void discard_output(void) {
    if (draft)
        unlink(draft);
}
