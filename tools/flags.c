// tare flags
#include "common/command.h"
#include "filter/filter.h"

#include <stdio.h>

static char *filter_path;
static gboolean fortran, gcc, loops, streams;

static void keep_error(void *error, bool is_error, const char *message) {
    if (is_error)
        tare_set_error(error, "%s", message);
    else
        fprintf(stderr, "tare: %s\n", message);
}

// The digest makes a compiler cache see a changed file.
static char *filter_option(GError **error) {
    struct tare_filter *filter = tare_filter_load(filter_path, keep_error, error);
    if (!filter)
        return NULL;
    tare_filter_free(filter);
    g_autofree char *text = NULL, *absolute = g_canonicalize_filename(filter_path, NULL);
    size_t size;
    if (!g_file_get_contents(absolute, &text, &size, error))
        return NULL;
    GString *option = g_string_new("-tare-filter=");
    for (const char *byte = absolute; *byte; byte++)
        g_string_append_printf(option, "%02x", (unsigned char)*byte);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size);
    g_string_append_printf(option, ":%.16s", digest);
    return g_string_free(option, false);
}

static void print_for_compiler(const char *first, const char *second) {
    const char *pass_on = fortran ? "-Xflang" : "-Xclang";
    printf(" %s %s %s %s", pass_on, first, pass_on, second);
}

static enum status print_for_gcc(GError **error) {
    if (filter_path || loops || streams) {
        tare_set_error(error,
                       "--gcc goes without --filter, --loops and --streams; TARE_FILTER filters at run time");
        return BAD_INPUT;
    }
    g_autofree char *headers = library_path("../../include"), *runtime = library_path("libtare-runtime.so");
    // GCC puts the hooks even into what it inlines, such as each operator of the standard library.
    // There are no commas, since nvcc splits options at them.
#define EXCLUDE " -finstrument-functions-exclude-file-list="
    printf("-finstrument-functions" EXCLUDE "/usr/include/" EXCLUDE "/include/c++/" EXCLUDE
           "/lib/gcc/" EXCLUDE "/include/crt/"
           " -DTARE_ENABLED=1 -idirafter%s -Xlinker --push-state -Xlinker --no-as-needed -Xlinker %s "
           "-Xlinker --pop-state\n",
           headers, runtime);
    return SUCCEEDED;
}

static enum status print_flags(char **operands, GError **error) {
    (void)operands;
    if (gcc)
        return print_for_gcc(error);
    g_autofree char *filter = filter_path ? filter_option(error) : NULL;
    if (*error)
        return BAD_INPUT;
    g_autofree char *configuration = library_path(fortran ? "flang.cfg" : "clang.cfg"),
                    *plugin = library_path("tare-plugin.so");
    if (fortran && !g_file_test(configuration, G_FILE_TEST_EXISTS)) {
        tare_set_error(error, "this Tare was built without Fortran: configure it with -DTARE_FORTRAN=ON");
        return BAD_INPUT;
    }
    // The file of flags has an absolute path, which is stale if the installation has been moved.
    g_autofree char *indirect = library_path("clang.flags"), *text = NULL,
                    *quoted = g_strconcat("\"", configuration, NULL);
    if (!fortran && g_file_get_contents(indirect, &text, NULL, NULL) && strstr(text, quoted))
        printf("@%s", indirect);
    else
        printf("--config=%s", configuration);
    if (filter || loops || streams) {
        fputs(fortran ? "" : " --start-no-unused-arguments", stdout);
        print_for_compiler("-load", plugin); // early, so that its options are known
        if (filter)
            print_for_compiler("-mllvm", filter);
        if (loops)
            print_for_compiler("-mllvm", "-tare-loops=1");
        if (streams)
            print_for_compiler("-mllvm", "-tare-streams");
        fputs(fortran ? "" : " --end-no-unused-arguments", stdout);
    }
    putchar('\n');
    return SUCCEEDED;
}

static const GOptionEntry options[] = {
    TEXT("filter", filter_path, "FILE", "Leave out what this Score-P or TAU filter drops"),
    FLAG("fortran", fortran, "For Flang"),
    FLAG("gcc", gcc, "For gcc, g++ and gfortran"),
    FLAG("loops", loops, "Also time each outermost loop as a region"),
    FLAG("streams", streams, "Also sample the memory accesses of loops, to diagnose prefetching"),
    {0},
};

const struct command flags_command = {"flags",
                                      "",
                                      "Print what to add to compile and link lines",
                                      "  clang $(tare flags) -O2 app.c -o app\n"
                                      "  g++ $(tare flags --gcc) -g -O2 app.cpp -o app\n"
                                      "  cmake -DCMAKE_C_FLAGS=\"$(tare flags)\" ..\n"
                                      "  flang-new $(tare flags --fortran) -O2 app.f90 -o app\n",
                                      options,
                                      0,
                                      0,
                                      print_flags};
