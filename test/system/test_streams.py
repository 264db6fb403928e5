"""`tare flags --streams`: kernels that are built to defeat a prefetcher in one way each."""
import pytest

from conftest import PROGRAMS, Lab
from support.tare import report, tare

STREAMS = {"tare_options": ("--streams",)}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("streams"))
    return lab.build("streams.c", "-O2", **STREAMS), lab.build("streams.c", "-O2", plain=True)


def loops_of(result, function):
    return [loop for loop in result["streams"] if loop["function"] == function]


def findings_of(result):
    return [finding for finding in result["findings"] if "prefetcher" in finding["text"]]


@pytest.mark.parametrize("kernel, expected, streams, advice", [
    ("sequential", "well_prefetched", 2, None), ("backwards", "well_prefetched", 1, None),
    ("forty", "too_many_streams", 40, "40 streams"), ("split", "well_prefetched", 20, None),
    ("pieces", "streams_too_short", None, "contiguous"), ("columns", "stride_too_large", None, "Interchange"),
    ("gather", "irregular", None, "renumber"), ("cached", "cached", None, None)])
def test_each_kernel_gets_its_class(lab, kernels, kernel, expected, streams, advice):
    result = lab.measure(kernels[0], kernel, 12)
    checksum = lab.output.stdout.split()[0]
    loops = loops_of(result, kernel)
    assert [loop["class"] for loop in loops] == [expected] * (2 if kernel == "split" else 1)
    assert all(streams in (None, loop["streams"]) for loop in loops)
    assert expected == "cached" or all(loop[expected] > 0.8 * loop["misses"] for loop in loops)
    assert [(advice in finding["text"], finding["line"]) for finding in findings_of(result)] == \
        ([(True, loops[0]["line"])] if advice else [])
    assert lab.run(kernels[1], kernel, 12).stdout.split()[0] == checksum


def test_lines_counts_and_views(lab, kernels):
    result = lab.measure(kernels[0], "gather", 40, mode="profile")
    line = 1 + (PROGRAMS / "streams.c").read_text().split("// the irregular line")[0].count("\n")
    loop, = loops_of(result, "gather")
    assert (loop["line"], loop["lines"][0]["line"]) == (line - 1, line)
    iterations = 40 * (40 << 17) // 8
    assert result.loops[line - 1] == (40, iterations)
    assert loop["references"] == pytest.approx(3 * iterations, rel=0.35)
    assert "irregular" in tare("report", lab.last).stdout.split("Prefetching")[1]


def test_nothing_is_sampled_without_the_option(lab):
    program = lab.build("streams.c", "-O1")
    assert b"tare_sample_references" not in program.read_bytes()
    assert lab.measure(program, "gather", 1)["streams"] == []


def test_a_killed_run_keeps_its_tallies(lab):
    source = lab.write("rows.f90", """program rows
  real(8), allocatable :: a(:, :)
  allocate(a(2000, 2000))
  a = 1
  do i = 1, 2000
    do j = 1, 2000
      a(i, j) = a(i, j) + j
    end do
  end do
  if (a(7, 9) > 0) call abort()
end
""")
    lab.run(lab.build(source, "-O1", **STREAMS), status=-6)
    assert [loop["class"] for loop in report(lab.last)["streams"] if loop["line"] == 6] == ["stride_too_large"]


def test_threads_of_a_team(lab):
    source = lab.write("team.c", """#include <stdlib.h>
int main(void) {
    volatile double *a = calloc(2000 * 2000, 8);
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 2000; i++)
        for (int j = 0; j < 2000; j++)
            a[j * 2000 + i * 8 % 2000] += j;
}
""")
    result = lab.measure(lab.build(source, "-O2", "-fopenmp", **STREAMS))
    assert [loop["line"] for loop in result["streams"] if loop["stride_too_large"] > 0.9 * loop["misses"]] == [6]


@pytest.mark.parametrize("source, options", [("exceptions.cpp", "-O0"), ("exceptions.cpp", "-O3 -flto=thin"),
                                             ("loops.c", "-O2 -static")])
def test_output_and_counts_stay_the_same(lab, source, options):
    usual = lab.measure(lab.build(source, *options.split()))
    output = lab.output.stdout
    sampled = lab.measure(lab.build(source, *options.split(), **STREAMS))
    assert (lab.output.stdout, sampled.calls, sampled.loops) == (output, usual.calls, usual.loops)


def test_a_forked_child_has_its_own_tallies(lab):
    source = lab.write("a.c", """
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static double data[1 << 22];
        __attribute__((noinline)) void scan(int times) {
            while (times--)
                for (int i = 0; i < 1 << 22; i += 8) data[i] += times;
        }
        int main(void) {
            scan(8);
            if (fork()) return wait(0) < 0;
            scan(32);
            return data[8] < 0;
        }""")
    (own,) = loops_of(lab.measure(lab.build(source, "-O2", **STREAMS)), "scan")
    (childs,) = loops_of(report(next(lab.last.glob("child-*"))), "scan")
    assert childs["references"] == pytest.approx(4 * own["references"], rel=0.5)
