// tare run
#include "common/command.h"
#include "spool/options.h"

#include <elf.h>
#include <errno.h>
#include <unistd.h>

static char *values[TARE_OPTION_COUNT];

static const char *const variables[] = {
#define X(name, flag, argument, help) "TARE_" #name,
    TARE_OPTIONS(X)
#undef X
};

// Such a program loads no library, so it can leave a run only if the runtime is inside it.
static bool is_static_without_tare(const char *name) {
    g_autofree char *path = g_find_program_in_path(name);
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, false, NULL) : NULL;
    const size_t size = file ? g_mapped_file_get_length(file) : 0;
    const Elf64_Ehdr *start = size > sizeof *start ? (void *)g_mapped_file_get_contents(file) : NULL;
    if (!start || memcmp(start, ELFMAG, SELFMAG) != 0 || start->e_phoff > size ||
        start->e_phnum > (size - start->e_phoff) / sizeof(Elf64_Phdr))
        return false;
    const Elf64_Phdr *headers = (const void *)((const char *)start + start->e_phoff);
    for (size_t i = 0; i < start->e_phnum; i++)
        if (headers[i].p_type == PT_INTERP)
            return false;
    return !memmem(start, size, TARE_STARTED_VARIABLE, strlen(TARE_STARTED_VARIABLE));
}

static enum status run_program(char **operands, GError **error) {
    if (values[TARE_OPTION_MODE] &&
        choose("--mode", values[TARE_OPTION_MODE], (const char *[]){TARE_MODE_NAMES, NULL}, error) < 0)
        return BAD_INPUT;
    if (values[TARE_OPTION_TIMESTAMPS] && choose("--timestamps", values[TARE_OPTION_TIMESTAMPS],
                                                 (const char *[]){TARE_TIMESTAMP_NAMES, NULL}, error) < 0)
        return BAD_INPUT;
    for (int i = 0; i < TARE_OPTION_COUNT; i++)
        if (values[i])
            g_setenv(variables[i], values[i], true);
    const char *others = g_getenv("LD_PRELOAD");
    g_autofree char *runtime = library_path("libtare-runtime.so"),
                    *preload = others ? g_strconcat(others, ":", runtime, NULL) : g_strdup(runtime);
    g_setenv("LD_PRELOAD", preload, true);
    // GCC's AddressSanitizer insists on being the first library, lest another take the names that it defines.
    // The runtime defines none of them.
    const char *sanitizer = g_getenv("ASAN_OPTIONS");
    g_autofree char *lenient = g_strjoin(":", "verify_asan_link_order=0", sanitizer, NULL);
    g_setenv("ASAN_OPTIONS", lenient, true);
    g_autofree char *process = g_strdup_printf("%d", getpid());
    g_setenv(TARE_STARTED_VARIABLE, process, true);
    if (is_static_without_tare(operands[0]))
        g_printerr("tare: %s is linked statically and without the flag, so it is not measured\n",
                   operands[0]);
    execvp(operands[0], operands);
    tare_set_error(error, "cannot run %s: %s", operands[0], g_strerror(errno));
    return BAD_INPUT;
}

static const GOptionEntry options[] = {
#define X(name, flag, argument, help) TEXT(flag, values[TARE_OPTION_##name], argument, help),
    TARE_OPTIONS(X)
#undef X
        {0},
};

const struct command run_command = {
    "run",
    "PROGRAM [ARGUMENT...]",
    "Run a program with these options; also trace the libraries of one built without the flag",
    "  tare run --mode full --counters PAPI_TOT_INS ./app\n"
    "  mpirun -np 4 tare run lmp -in melt.in\n",
    options,
    1,
    G_MAXINT,
    run_program};
