"""Leaks, the peak and the heap over time."""
import re
import signal

import pytest

from support.tare import ROOT, report, run, tare


def planted(source):
    lines = (ROOT / "test" / "programs" / source).read_text().splitlines()
    return {number: (int(match[1]), int(match[2])) for number, line in enumerate(lines, 1)
            if (match := re.search(r"leaks (\d+) (\d+)", line))}


def found(result):
    return {leak["line"]: (leak["bytes"], leak["blocks"]) for leak in result["leaks"]}


@pytest.mark.parametrize("level, mode", [("-O0", "full"), ("-O2", "auto"), ("-O2", "profile")])
@pytest.mark.parametrize("source", ["leaks.c", "leaks.cpp", "leaks.f90"])
def test_planted_leaks_are_exact_and_clean_runs_have_none(lab, source, level, mode):
    program = lab.build(source, level)
    lab.run(program, memory=1, mode=mode)
    result = report(lab.last)
    assert found(result) == planted(source)
    assert all(leak["file"].endswith(source) for leak in result["leaks"])
    assert any("had not been freed" in finding["text"] for finding in result["findings"])
    lab.run(program, "tidy", memory=1, mode=mode)
    assert report(lab.last)["leaks"] == []


@pytest.mark.parametrize("source", ["leaks.c", "leaks.cpp", "leaks.f90"])
def test_valgrind_agrees(lab, source):
    """What the language runtime keeps is what Valgrind still finds in the tidy run."""
    plain = lab.build(source, "-O2", plain=True)

    def in_use(*arguments):
        text = run("valgrind", "--undef-value-errors=no", "--read-inline-info=no", plain, *arguments).stderr
        return [int(number.replace(",", "")) for number in re.search(r"exit: (\S+) bytes in (\S+)", text).groups()]

    leaks = lab.measure(lab.build(source, "-O2"), memory=1)["leaks"]
    assert [sum(leak[key] for leak in leaks) for key in ("bytes", "blocks")] == \
        [leaky - tidy for leaky, tidy in zip(in_use(), in_use("tidy"))]


def test_leaks_name_function_call_path_and_variable(lab):
    leaks = lab.measure(lab.build("leaks.c", "-O2", "-fno-pie", "-no-pie"), memory=1)["leaks"]
    assert [leak["callpath"] for leak in leaks if leak["function"] == "make"] == ["main > make"]
    assert re.search(r"5,000 +1 +main +leaks.c:\d+", tare("report", lab.last).stdout)
    leaks = lab.measure(lab.build("leaks.f90", "-O2", "-g"), memory=1)["leaks"]
    assert [(leak["function"], leak["variable"]) for leak in leaks] == \
        [("store::fill", "table"), ("store::fill", "lost")]


PHASES = """
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile a, *volatile b, *volatile c;
__attribute__((noinline)) void early(void) { a = malloc(3000000); }
__attribute__((noinline)) void brief(void) { b = malloc(5000000); usleep(20000); free(b); }
__attribute__((noinline)) void late(void) { c = malloc(4000000); }
int main(int argc, char **argv) {
    early(), brief(), usleep(20000), late();
    if (argc > 1)
        raise(SIGKILL);
    if (fork() == 0)
        free(a), b = malloc(77), exit(0);
    wait(0);
    free(c);
}
"""


def test_peak_holders_timeline_and_a_forked_child(lab):
    result = lab.measure(lab.build(lab.write("phases.c", PHASES), "-O2"), memory=1)
    memory = result["memory"]
    assert memory["peak_bytes"] == 8000000
    assert {row["function"]: row["peak_bytes"] for row in memory["holders"] if not row["library"]} == \
        {"brief": 5000000, "early": 3000000, "late": 0}
    assert max(most for _, most, _ in memory["timeline"]) == 8000000
    assert 3000000 in [last for _, _, last in memory["timeline"][1:-1]]
    assert [(leak["function"], leak["bytes"]) for leak in result["leaks"]] == [("early", 3000000)]
    assert [leak["bytes"] for leak in report(next(lab.last.glob("child-*")))["leaks"]] == [77]


def test_a_killed_run_keeps_its_heap_and_has_no_leaks(lab):
    lab.run(lab.build(lab.write("phases.c", PHASES), "-O2"), "die", memory=1, status=-signal.SIGKILL)
    result = report(lab.last)
    assert (result["memory"]["peak_bytes"], result["memory"]["bytes"], result["leaks"]) == (8000000, 7000000, [])


def test_off_by_default(lab):
    result = lab.measure(lab.build("leaks.c", "-O2"))
    assert "memory" not in result and result["leaks"] == []


def test_mpi_and_openmp_keep_their_own(lab):
    source = lab.write("job.c", """#include <mpi.h>
#include <stdlib.h>
void *volatile kept, *volatile late;
__attribute__((destructor)) static void tidy(void) { free(late); }
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    late = malloc(9);
    #pragma omp parallel num_threads(2)
    kept = malloc(50);
    MPI_Finalize();
}""")
    program = lab.build(source, "-O2", "-fopenmp", compiler="mpicc")
    result = lab.measure("mpirun", "-np", 2, program, memory=1)
    assert [(leak["function"], leak["line"], leak["bytes"], leak["blocks"]) for leak in result["leaks"]] == \
        [("main", 9, 200, 4)]


EVERY_ALLOCATOR = """#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <malloc.h>
#include <new>
struct alignas(256) Wide { char bytes[256]; };
void *volatile kept;
template <bool frees, class T> void keep(T *block, void (*release)(T *)) {
    kept = block;
    if (frees)
        release((T *)kept);
}
template <bool frees> void allocate() {
    void *aligned = 0;
    posix_memalign(&aligned, 64, 1000);
    for (void *block : {malloc(1000), calloc(10, 100), realloc(kept = malloc(5), 1000), reallocarray(0, 10, 100),
                        aligned, aligned_alloc(8, 1000), memalign(64, 1000), valloc(1000)})
        keep<frees, void>(block, free);
    keep<frees, long>(new long, [](long *block) { delete block; });
    keep<frees, char>(new char[1000], [](char *block) { delete[] block; });
    keep<frees, char>(new (std::nothrow) char[1000], [](char *block) { delete[] block; });
    keep<frees, Wide>(new Wide, [](Wide *block) { delete block; });
    keep<frees, Wide>(new (std::nothrow) Wide[2], [](Wide *block) { delete[] block; });
    keep<frees, char>(strdup("seven  "), [](char *block) { free(block); });
}
int main() { allocate<true>(), allocate<false>(); }
"""


def test_the_whole_family_of_each_allocator(lab):
    program = lab.build(lab.write("a.cpp", EVERY_ALLOCATOR), "-O1", "-w")
    for allocator in ("", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libtbbmalloc_proxy.so.2",
                      "libmimalloc.so.2"):
        lab.run(program, memory=1, LD_PRELOAD=allocator)
        result = report(lab.last)
        assert lab.output.stderr == f"tare: wrote the run {lab.last}\n" and result["incidents"] == {}
        assert [sum(leak[key] for leak in result["leaks"]) for key in ("blocks", "bytes")] == [14, 10784], allocator


def test_an_allocator_inside_the_executable_is_told(lab):
    source = lab.write("a.cpp", """static char pool[4096], *volatile kept;
        __attribute__((noinline)) void *operator new(unsigned long) { return pool; }
        int main() { kept = new char; }""")
    assert "unseen_allocator" in lab.measure(lab.build(source, "-O1", "-lstdc++", "-rdynamic"), memory=1)["incidents"]
