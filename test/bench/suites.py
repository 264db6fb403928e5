"""The test suites of real projects from Debian's sources, with the flag and without, run by an ordinary user.

KEEP names a folder, open to all users, that keeps the builds for the next time. Empty it when the plugin changes.
"""
import json
import os
import re
import shutil
from pathlib import Path

from support.real import unpack
from support.tare import BUILD, CC, CXX, run
from support.user import NOBODY, User, open_folder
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
                   '"zstreamtest --newapi -s1 -t1 -i100" "zstreamtest --mt -s1 -t1 -i100" '
                   'poolTests invalidDictionaries; '
                   'do ./$test && echo "$test: status 0" || echo "$test: status $?"; done',
             r"(?m)^test *(\d+) : .*?(OK)|^(.*): status (\d+)$"),
    "libgc": (libgc, "cd out; ctest", CTEST),
    "p4est": (p4est, "export OMPI_MCA_rmaps_base_oversubscribe=1; make -k check", r"(?m)^(PASS|FAIL|ERROR): (\S+)"),
}


def results_of(work, name, mode, flags):
    """Each test's result, and how many runs Tare made. The traces are limited, to spare the disk."""
    make, script, pattern = PROJECTS[name]
    folder = work / f"{name}-{'flags' if flags else 'plain'}"  # of one length, which some tests have in their names
    runs = work / f"{name}-runs"
    if not (folder / "built").exists():
        make(folder, flags)
        (folder / "built").touch()
    shutil.rmtree(runs, ignore_errors=True)
    runs.mkdir()
    user = User(folder)
    if os.getuid() == 0:
        run("chown", "-R", f"{NOBODY}:{NOBODY}", folder, runs)
    output = user.shell(f"export TARE_MODE={mode} TARE_OUTPUT={runs}/run TARE_TRACE_LIMIT=50M OMPI_CC={CC}; "
                        f"exec 2>&1; {script}", status=None, timeout=7200).stdout
    (work / f"{name}-{mode}.log").write_text(output)
    output = re.sub(r"tare: wrote the run .*\n", "", output)  # a child's may split a test's line
    return sorted(" ".join(filter(None, each)) for each in re.findall(pattern, output)), len(list(runs.iterdir()))


def compare(work, name, flags):
    kept = work / f"{name}-plain.json"
    if not kept.exists():
        kept.write_text(json.dumps(results_of(work, name, "off", "")[0]))
    expected = json.loads(kept.read_text())
    for mode in ("auto", "full"):
        found, runs = results_of(work, name, mode, flags)
        differences = sorted(set(found) ^ set(expected))
        show(f"{name}, {mode}: {len(found):,} results of {len(expected):,}, in {runs} runs",
             f"{len(differences)} differ", "none", expected and runs and found == expected)
        for difference in differences[:20]:
            print("   ", "with Tare:" if difference in found else "plain:", difference, flush=True)


def main(folder, rounds, *names):
    with open_folder() as temporary:
        work = Path(os.environ.get("KEEP", temporary)).resolve()
        run("cmake", "--install", BUILD, "--prefix", work / "tare")
        for name in names or PROJECTS:
            compare(work, name, run(work / "tare/bin/tare", "flags").stdout.strip())
