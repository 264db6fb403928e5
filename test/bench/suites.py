"""The test suites of real projects from Debian's sources, with the flag and without, run by an ordinary user."""
import os
import re
import shutil

from support.real import unpack
from support.tare import BUILD, CC, CXX, run
from support.user import NOBODY, new_user, open_folder
from .timing import show

GOOGLE_TEST = """find_package(GTest REQUIRED)
add_library(gtest INTERFACE)
target_link_libraries(gtest INTERFACE GTest::gmock)
"""
CTEST = r"Test +#\d+: (\S+) \.+[ *]*(\w+)"


def with_cmake(folder, flags, *options):
    run("cmake", "-S", folder, "-B", folder / "out", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
        f"-DCMAKE_C_COMPILER={CC}", f"-DCMAKE_CXX_COMPILER={CXX}", f"-DCMAKE_C_FLAGS={flags}",
        f"-DCMAKE_CXX_FLAGS={flags}", *options)
    run("cmake", "--build", folder / "out", "-j2", timeout=3000)


def fmt(folder, flags):
    """Debian's source lacks the copy of GoogleTest."""
    (unpack("fmtlib", folder) / "test/gtest").mkdir()
    (folder / "test/gtest/CMakeLists.txt").write_text(GOOGLE_TEST)
    with_cmake(folder, flags, "-DFMT_DOC=OFF", "-DCMAKE_CXX_STANDARD=17", "-DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-O2")


def sqlite(folder, flags):
    run("./configure", cwd=unpack("sqlite3", folder), env={"CC": CC, "CFLAGS": f"-O2 {flags}"})
    run("make", "testfixture", cwd=folder, timeout=3000)


def zstd(folder, flags):
    for program in ("fuzzer", "zstreamtest", "poolTests", "invalidDictionaries"):
        tests = (folder if program != "fuzzer" else unpack("libzstd", folder)) / "tests"
        run("make", "-j2", program, f"CC={CC}", f"MOREFLAGS={flags}", cwd=tests, timeout=3000)


def libgc(folder, flags):
    with_cmake(unpack("libgc", folder), flags, "-Dbuild_tests=ON", "-Denable_cplusplus=ON")


def p4est(folder, flags):
    run("./bootstrap", cwd=unpack("p4est", folder))
    run("./configure", "--enable-mpi", "--without-blas", "--disable-shared", "CC=mpicc", f"CFLAGS=-O2 {flags}",
        cwd=folder)
    run("make", "-j2", "check", "TESTS=", cwd=folder, timeout=3000)


# How to build it, how to run its tests, and what a test and its result look like in the output.
PROJECTS = {
    "fmt": (fmt, "cd out; ctest -V", r"\[ +(OK|FAILED|SKIPPED) +\] (\S+)|" + CTEST),
    "sqlite": (sqlite, "./testfixture test/veryquick.test --verbose=1",
               r"(?m)^(\S+)\.\.\. (Ok)$|^! (\S+) (expected)|(\d+) errors out of (\d+) tests"),
    "zstd": (zstd, 'cd tests; for test in "fuzzer -s1 -i100 -v" "zstreamtest -s1 -i100 -v" '
                   '"zstreamtest --newapi -s1 -t1 -i100" "zstreamtest --mt -s1 -t1 -i100" poolTests invalidDictionaries; '
                   'do ./$test && echo "$test: status 0" || echo "$test: status $?"; done',
             r"(?m)^test *(\d+) : .*?(OK)|^(.*): status (\d+)$"),
    "libgc": (libgc, "cd out; ctest", CTEST),
    "p4est": (p4est, "export OMPI_MCA_rmaps_base_oversubscribe=1; make -k check", r"(?m)^(PASS|FAIL|ERROR): (\S+)"),
}


def results_of(user, folder, name, mode):
    """Each test's result, and how many runs Tare made. The traces are limited, to spare the disk."""
    _, script, pattern = PROJECTS[name]
    runs = user.folder / "runs"
    if os.getuid() == 0:
        run("chown", "-R", f"{NOBODY}:{NOBODY}", folder)
    output = user.shell(f"export TARE_MODE={mode} TARE_OUTPUT={runs}/run TARE_TRACE_LIMIT=50M OMPI_CC={CC}; "
                        f"cd {folder}; exec 2>&1; {script}", status=None, timeout=7200).stdout
    made = len(list(runs.glob("run*")))
    shutil.rmtree(runs, ignore_errors=True)
    return sorted(re.findall(pattern, output)), made


def compare(user, name):
    expected, _ = results_of(user, user.folder / f"{name}-plain", name, "off")
    for mode in ("auto", "full"):
        found, runs = results_of(user, user.folder / name, name, mode)
        differences = sorted(set(found) ^ set(expected))
        show(f"{name}, {mode}: {len(found):,} results of {len(expected):,}, in {runs} runs", f"{len(differences)} differ",
             "none", expected and runs and found == expected)
        for difference in differences[:20]:
            print("   ", "with Tare:" if difference in found else "plain:", *filter(None, difference))


def main(folder, rounds, *names):
    with open_folder() as prefix, new_user() as user:
        run("cmake", "--install", BUILD, "--prefix", prefix)
        flag = run(prefix / "bin/tare", "flags").stdout.strip()
        for name in names or PROJECTS:
            PROJECTS[name][0](user.folder / f"{name}-plain", "")
            PROJECTS[name][0](user.folder / name, flag)
            compare(user, name)
