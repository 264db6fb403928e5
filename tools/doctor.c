// tare doctor: tries each part for real, in a scratch folder, and says what to do about those that fail.
#include "common/text.h"
#include "spool/clock_source.h"

#define LLVM G_STRINGIFY(TARE_LLVM_MAJOR)

enum verdict { FINE, LIMITED, BROKEN };

static const char
    serial_source[] = "int main(void) { return 0; }\n",
    mpi_source[] = "#include <mpi.h>\n"
                   "int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }\n";

static const char *scratch, *said; // the second is the output of the last attempt
static bool any_broken;

static void tell(const char *part, enum verdict verdict, const char *finding, const char *remedy) {
    print_paragraph(format("%-9s%-9s", (const char *[]){"ok", "limited", "BROKEN"}[verdict], part), "%s",
                    finding);
    if (remedy)
        print_paragraph(format("%18s", ""), "Remedy: %s", remedy);
    any_broken |= verdict == BROKEN;
}

// The script is this file's own text; paths reach it as variables.
static bool attempt(const char *script) {
    enum { TIMED_OUT = 124 };
    const char *words[] = {"timeout", "-k5", "60", "sh", "-ec", format("exec 2>&1; %s", script), NULL};
    g_autofree char *output = NULL;
    g_autoptr(GError) error = NULL;
    int status = -1;
    g_spawn_sync(scratch, (char **)words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, &status,
                 &error);
    said = error                              ? format("%s", error->message)
           : WEXITSTATUS(status) == TIMED_OUT ? "no answer within a minute"
                                              : format("%.600s", g_strdelimit(g_strstrip(output), "\n", ' '));
    return status == 0;
}

// Builds and runs the program NAME, and looks for a region in its report.
static bool measure(const char *name, const char *compile, const char *source, const char *region) {
    g_file_set_contents(g_strdup_printf("%s/%s.c", scratch, name), source, -1, NULL);
    return attempt(
        format("p=%s; %s $p.c -o $p; TARE_OUTPUT=$p.run ./$p; \"$tare\" report --json $p.run >$p.json; "
               "grep -q '\"%s\"' $p.json || { echo 'The report lacks %s.'; exit 1; }",
               name, compile, region, region));
}

// Returns the compiler, if it works.
static const char *check_compiler(void) {
    const char *version = attempt("clang -dumpversion") ? said : NULL;
    const bool matches = version && g_str_has_prefix(version, LLVM ".");
    const char *clang = matches ? "clang" : "clang-" LLVM,
               *mismatch =
                   format("%s, and Tare was built for LLVM " LLVM ".",
                          version ? format("`clang` is version %s", version) : "There is no `clang` on PATH");
    if (!g_find_program_in_path(clang)) {
        tell("compiler", BROKEN, mismatch,
             "install Clang " LLVM " (apt-get install clang-" LLVM
             ") or load its module; or build Tare with -DTARE_LLVM_MAJOR for yours.");
        return NULL;
    }
    if (!measure("serial", format("%s $(\"$tare\" flags)", clang), serial_source, "main")) {
        tell("compiler", BROKEN, format("%s cannot build and measure a program: %s", clang, said),
             "build Tare against this Clang's own LLVM, in a path without blanks. TMPDIR must allow programs "
             "to run.");
        return NULL;
    }
    if (matches)
        tell("compiler", FINE, format("clang %s builds a program, which is measured.", version), NULL);
    else
        tell("compiler", LIMITED, format("%s %s builds a program, which is measured.", mismatch, clang),
             "type clang-" LLVM " and clang++-" LLVM " in place of clang and clang++.");
    return clang;
}

static void check_gcc(void) {
    if (!g_find_program_in_path("gcc"))
        return;
    if (measure("hooked", "gcc $(\"$tare\" flags --gcc)", serial_source, "main"))
        tell("gcc", FINE, "gcc builds a program, which is measured.", NULL);
    else
        tell("gcc", LIMITED, format("A program built by gcc is not measured by name: %s", said),
             "install g++, which brings libbacktrace.a and libsupc++.a, and build Tare again.");
}

static const char *setting_of_kernel(const char *path) {
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? format("%s", g_strstrip(text)) : "unknown";
}

static void check_clock(void) {
    const char *sources = setting_of_kernel(TARE_CLOCK_SOURCES);
    if (strstr(format(" %s ", sources), " " TARE_CYCLE_SOURCE " "))
        tell("clock", FINE, "The kernel trusts the cycle counter.", NULL);
    else
        tell("clock", LIMITED,
             format("The kernel does not offer the cycle counter (its clocks: %s), so events use the slower "
                    "system clock.",
                    sources),
             "see `dmesg | grep -i clocksource` for the cause. A virtual machine needs an invariant counter "
             "from its host.");
}

static void check_sampling(const char *clang) {
    static const char source[] = "__attribute__((noinline)) void tiny(void) { __asm__ volatile(\"\"); }\n"
                                 "int main(void) { for (int i = 0; i < 100000; i++) tiny(); }\n";
    if (measure("sampled", format("%s $(\"$tare\" flags)", clang), source, "tiny") &&
        !attempt("grep -q no_sampler sampled.json"))
        tell("sampling", FINE, "Short and frequent functions are sampled.", NULL);
    else
        tell("sampling", LIMITED,
             "No timer for samples can be had, so the times of short and frequent functions come from spot "
             "checks.",
             format("allow timer_create, and raise `ulimit -i`. Before Linux 5.10 (5.16 on AArch64), allow "
                    "perf_event_open instead: kernel.perf_event_paranoid is %s and must be 2 or less.",
                    setting_of_kernel("/proc/sys/kernel/perf_event_paranoid")));
}

static bool is_built_in(const char *module) {
    return g_file_test(library_path(module), G_FILE_TEST_EXISTS);
}

static bool can_count(const char *event) {
    return attempt(format("rm -rf counted; TARE_OUTPUT=counted TARE_COUNTERS=%s ./serial 2>said; "
                          "! grep 'time only' said",
                          event));
}

static void check_counters(void) {
    if (!is_built_in("tare-papi.so"))
        tell("counters", LIMITED, "Tare was built without PAPI.",
             "install PAPI (apt-get install libpapi-dev) and build Tare again.");
    else if (can_count("PAPI_TOT_INS"))
        tell("counters", FINE, "PAPI counts instructions.", NULL);
    else if (can_count("perf::TASK-CLOCK"))
        tell("counters", LIMITED, "PAPI counts software events, but not PAPI_TOT_INS.",
             "use perf::TASK-CLOCK and perf::PAGE-FAULTS, or what papi_native_avail lists. A virtual machine "
             "needs a PMU from its host.");
    else
        tell("counters", LIMITED, format("PAPI counts nothing: %s", said),
             "allow perf_event_open (kernel.perf_event_paranoid=2). papi_component_avail gives PAPI's "
             "reason.");
}

static void check_mpi(const char *clang) {
    if (!is_built_in("tare-mpi.so"))
        tell("MPI", LIMITED, "Tare was built without MPI.",
             "install Open MPI (apt-get install libopenmpi-dev) and build Tare again.");
    else if (!g_find_program_in_path("mpicc"))
        tell("MPI", LIMITED, "There is no `mpicc` on PATH.", "load the MPI that `tare --version` names.");
    else if (measure("parallel", format("OMPI_CC=%s mpicc $(\"$tare\" flags)", clang), mpi_source,
                     "MPI_Barrier"))
        tell("MPI", FINE,
             format("OMPI_CC=%s mpicc builds a program, whose calls are traced on one rank.", clang), NULL);
    else
        tell("MPI", BROKEN, format("An MPI program is not traced: %s", said),
             "load the MPI that `tare --version` names, or build Tare again with this one.");
}

static enum status examine(G_GNUC_UNUSED char **operands) {
    MUST(scratch = g_dir_make_tmp("tare-doctor-XXXXXX", &failure));
    for (char **name = g_listenv(); *name; name++)
        if (g_str_has_prefix(*name, "TARE_"))
            g_unsetenv(*name);
    g_setenv("tare", library_path("../../bin/tare"), true);
    g_setenv("scratch", scratch, true);
    const char *clang = check_compiler();
    check_gcc();
    check_clock();
    if (clang) {
        check_sampling(clang);
        check_counters();
        check_mpi(clang);
    } else {
        puts("Sampling, counters and MPI cannot be tried without the compiler.");
    }
    attempt("cd /; rm -rf \"$scratch\"");
    return any_broken ? CHECK_FAILED : SUCCEEDED;
}

COMMAND(doctor, examine, "", "Check the compiler, clock, sampling, counters and MPI, and give remedies",
        "  tare doctor\n  srun tare doctor    # on a compute node\n");
