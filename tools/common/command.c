#include "common/command.h"

#include <sys/stat.h>

struct input_place reading;
GError *failure;
static char *draft; // NULL for a link, a pipe or a device, which is written in place

void fail(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *cause = g_strdup_vprintf(pattern, arguments);
    va_end(arguments);
    if (reading.path)
        cause = reading.line ? g_strdup_printf("%s:%u: %s", reading.path, reading.line, cause)
                             : g_strdup_printf("%s: %s", reading.path, cause);
    fflush(stdout);
    fprintf(stderr, "tare: %s\n", cause);
    discard_output();
    exit(BAD_INPUT);
}

int choose(const char *option, const char *word, const char *const *choices) {
    for (int i = 0; choices[i]; i++)
        if (g_ascii_strcasecmp(word, choices[i]) == 0)
            return i;
    fail("%s is \"%s\", but must be one of: %s", option, word, g_strjoinv(", ", (char **)choices));
}

char *library_path(const char *name) {
    return g_canonicalize_filename(g_build_filename("..", "..", "lib", "tare", name, NULL),
                                   g_file_read_link("/proc/self/exe", NULL));
}

FILE *open_output(const char *path) {
    if (!path || g_str_equal(path, "-"))
        return stdout;
    struct stat status;
    const bool is_plain = lstat(path, &status) != 0 || S_ISREG(status.st_mode);
    char *name = is_plain ? g_strdup_printf("%s.%d", path, getpid()) : NULL;
    FILE *file = name ? fopen(name, "wx") : fopen(path, "w");
    require(file, "cannot write %s: %s", path, g_strerror(errno));
    draft = name;
    return file;
}

void close_output(FILE *file, const char *path) {
    if (file != stdout && (ferror(file) || fclose(file) != 0 || (draft && rename(draft, path) != 0)))
        fail("cannot write %s: %s", path, g_strerror(errno)); // main() checks the standard output
    draft = NULL;
}

void discard_output(void) {
    if (draft)
        unlink(draft);
}
