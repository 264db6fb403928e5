// tare run
#include "common/text.h"
#include "spool/options.h"

#include <elf.h>

static char *values[TARE_OPTION_COUNT];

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

static enum status run_program(char **operands) {
    if (values[TARE_OPTION_MODE])
        choose("--mode", values[TARE_OPTION_MODE], (const char *[]){TARE_MODE_NAMES, NULL});
    if (values[TARE_OPTION_TIMESTAMPS])
        choose("--timestamps", values[TARE_OPTION_TIMESTAMPS], (const char *[]){TARE_TIMESTAMP_NAMES, NULL});
#define VARIABLE(name, flag, argument, help) "TARE_" #name,
    static const char *const variables[] = {TARE_OPTIONS(VARIABLE)};
    for (int i = 0; i < TARE_OPTION_COUNT; i++)
        if (values[i])
            g_setenv(variables[i], values[i], true);
    const char *others = g_getenv("LD_PRELOAD"), *runtime = library_path("libtare-runtime.so");
    g_setenv("LD_PRELOAD", others ? g_strconcat(others, ":", runtime, NULL) : runtime, true);
    // GCC's AddressSanitizer insists on being the first library, lest another take the names that it defines.
    // The runtime defines none of them.
    g_setenv("ASAN_OPTIONS", g_strjoin(":", "verify_asan_link_order=0", g_getenv("ASAN_OPTIONS"), NULL),
             true);
    g_setenv(TARE_STARTED_VARIABLE, format("%d", getpid()), true);
    if (is_static_without_tare(operands[0]))
        fprintf(stderr, "tare: %s is linked statically and without the flag, so it is not measured\n",
                operands[0]);
    execvp(operands[0], operands);
    fail("cannot run %s: %s", operands[0], g_strerror(errno));
}

#define OPTION(name, flag, argument, help) TEXT(flag, values[TARE_OPTION_##name], argument, help),
COMMAND(run, run_program, "PROGRAM [ARGUMENT...]",
        "Run a program with these options; also trace the libraries of one built without the flag",
        "  tare run --mode full --counters PAPI_TOT_INS ./app\n"
        "  mpirun -np 4 tare run lmp -in melt.in\n",
        TARE_OPTIONS(OPTION){0});
