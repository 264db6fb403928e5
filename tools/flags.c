// tare flags
#include "common/text.h"
#include "filter/filter.h"

static char *filter_path;
static gboolean exact, fortran, gcc, loops, streams;

static void tell(G_GNUC_UNUSED void *context, bool is_error, const char *message) {
    require(!is_error, "%s", message);
    fprintf(stderr, "tare: %s\n", message);
}

// The digest makes a compiler cache see a changed file.
static const char *filter_option(void) {
    tare_filter_load(filter_path, tell, NULL);
    char *text, *absolute = g_canonicalize_filename(filter_path, NULL);
    size_t size;
    MUST(g_file_get_contents(absolute, &text, &size, &failure));
    return format("-tare-filter=%s:%.16s", JOIN(i, strlen(absolute), "", format("%02x", (guchar)absolute[i])),
                  g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size));
}

static void print_for_compiler(const char *first, const char *second) {
    const char *pass_on = fortran ? "-Xflang" : "-Xclang";
    printf(" %s %s %s %s", pass_on, first, pass_on, second);
}

// GCC puts the hooks even into what it inlines, such as each operator of the standard library.
// There are no commas, since nvcc splits options at them.
static void print_for_gcc(void) {
    require(!filter_path && !loops && !streams,
            "--gcc goes without --filter, --loops and --streams; TARE_FILTER filters at run time");
#define EXCLUDE " -finstrument-functions-exclude-file-list="
    printf("-finstrument-functions" EXCLUDE "/usr/include/" EXCLUDE "/include/c++/" EXCLUDE
           "/lib/gcc/" EXCLUDE "/include/crt/"
           " -DTARE_ENABLED=1 -idirafter%s -Xlinker --push-state -Xlinker --no-as-needed -Xlinker %s "
           "-Xlinker --pop-state",
           library_path("../../include"), library_path("libtare-runtime.so"));
}

static void print_for_llvm(void) {
    const char *filter = filter_path ? filter_option() : NULL,
               *configuration = library_path(fortran ? "flang.cfg" : "clang.cfg");
    require(!fortran || g_file_test(configuration, G_FILE_TEST_EXISTS),
            "this Tare was built without Fortran: configure it with -DTARE_FORTRAN=ON");
    // The file of flags has an absolute path, which is stale if the installation has been moved.
    char *indirect = library_path("clang.flags"), *text;
    if (!fortran && g_file_get_contents(indirect, &text, NULL, NULL) &&
        strstr(text, g_strconcat("\"", configuration, NULL)))
        printf("@%s", indirect);
    else
        printf("--config=%s", configuration);
    if (!filter && !loops && !streams && !exact)
        return;
    fputs(fortran ? "" : " --start-no-unused-arguments", stdout);
    print_for_compiler("-load", library_path("tare-plugin.so")); // early, so that its options are known
    if (filter)
        print_for_compiler("-mllvm", filter);
    if (exact)
        print_for_compiler("-mllvm", "-tare-exact");
    if (loops)
        print_for_compiler("-mllvm", "-tare-loops=1");
    if (streams)
        print_for_compiler("-mllvm", "-tare-streams");
    fputs(fortran ? "" : " --end-no-unused-arguments", stdout);
}

static enum status print_flags(G_GNUC_UNUSED char **operands) {
    (gcc ? print_for_gcc : print_for_llvm)();
    putchar('\n');
    return SUCCEEDED;
}

COMMAND(flags, print_flags, "", "Print what to add to compile and link lines",
        "  clang $(tare flags) -O2 app.c -o app\n"
        "  g++ $(tare flags --gcc) -g -O2 app.cpp -o app\n"
        "  cmake -DCMAKE_C_FLAGS=\"$(tare flags)\" ..\n"
        "  flang-new $(tare flags --fortran) -O2 app.f90 -o app\n",
        TEXT("filter", filter_path, "FILE", "Leave out what this Score-P or TAU filter drops"),
        FLAG("exact", exact, "Count exactly, even where that changes the optimised code"),
        FLAG("fortran", fortran, "For Flang"), FLAG("gcc", gcc, "For gcc, g++ and gfortran"),
        FLAG("loops", loops, "Also time each outermost loop as a region"),
        FLAG("streams", streams, "Also sample the memory accesses of loops, to diagnose prefetching"));
