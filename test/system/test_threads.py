import collections
import json

import pytest

from support.tare import run, tare
from system.test_counts import stated_loops
from system.test_mpi import records


def kinds(directory):
    return collections.Counter(record[0] for record in records(directory))


def test_every_lock_of_cpp_threads_is_traced_in_full_mode(lab):
    result = lab.measure(lab.build("threads.cpp", "-O2"), 2000, mode="full")
    found = kinds(lab.last)
    assert lab.output.stdout == "6000 60\n" and "unmatched_waits" not in result["incidents"]
    assert [found[f"THREAD_{kind}"] for kind in ("CREATE", "BEGIN", "END", "WAIT")] == [3] * 4
    assert found["THREAD_ACQUIRE_LOCK"] == found["THREAD_RELEASE_LOCK"] == 6066 + result.calls["pthread_cond_wait"]
    assert result.calls["pthread_barrier_wait"] == 3


def test_a_hot_lock_is_counted_and_does_not_flood_the_trace(lab):
    result = lab.measure(lab.build("threads.cpp", "-O2"), 1000000)
    assert result.calls["pthread_mutex_lock"] == result.calls["pthread_mutex_unlock"] == 3000066
    assert result.region("pthread_mutex_lock")["timed_calls"] < 100000 and "unmatched_waits" not in result["incidents"]


@pytest.mark.parametrize("level, mode", [("-O0", "full"), ("-O2", "auto"), ("-O3 -g -flto=thin", "full")])
def test_openmp_constructs_and_exact_loops(lab, level, mode):
    result = lab.measure(lab.build("openmp.c", "-fopenmp", *level.split()), mode=mode)
    assert lab.output.stdout == run(lab.build("openmp.c", "-fopenmp", plain=True)).stdout
    assert sorted(result.loops.values()) == sorted(stated_loops("openmp.c").values())
    assert {loop["function"] for loop in result["loops"]} == {"solve", "main"}
    calls = collections.Counter()
    for name, count in result.calls.items():
        calls[name.split(" @")[0].replace("!$omp ", "")] += count
    assert [calls[name] for name in ("parallel", "for/do", "critical", "barrier", "single sblock", "set lock",
                                     "create task")] == [12, 16, 6000, 6, 2, 6, 3946]
    assert not any("outlined" in name for name in result.calls) and "unmatched_waits" not in result["incidents"]
    assert result.paths["main/solve/!$omp parallel @openmp.c:24"]["calls"] == 6
    found = kinds(lab.last)
    assert (found["THREAD_FORK"], found["THREAD_JOIN"], found["THREAD_TEAM_BEGIN"], found["THREAD_TEAM_END"]) == \
        (5, 5, 12, 12)
    assert "openmp" in tare("report", lab.last).stdout


def test_threads_are_numbered_as_they_are_created(lab):
    source = lab.write("a.c", """
        #include <pthread.h>
        #include <tare/tare.h>
        static void *work(void *number) { TARE_VALUE("number", (long)number); return 0; }
        int main(void) {
            pthread_t threads[40];
            pthread_attr_t impossible;
            pthread_attr_init(&impossible);
            pthread_attr_setstacksize(&impossible, (size_t)1 << 60);
            for (long i = 0; i < 40; i++)
                if (pthread_create(&threads[i], &impossible, work, 0))
                    pthread_create(&threads[i], 0, work, (void *)(i + 1));
            for (long i = 0; i < 40; i++)
                pthread_join(threads[i], 0);
        }""")
    assert lab.measure(lab.build(source, "-O2"))["incidents"] == {}
    lines = map(json.loads, (lab.last / "profile.jsonl").read_text().splitlines())
    assert {line["thread"]: [value["last"] for value in line["values"]] for line in lines if "tree" in line} == \
        {number: [number] if number else [] for number in range(41)}


def test_openmp_in_fortran(lab):
    source = lab.write("a.f90", "integer :: i, a(1000)\n!$omp parallel do num_threads(2)\n"
                                "do i = 1, 1000\na(i) = i\nend do\n"
                                "print *, sum(a)\nend\n")
    result = lab.measure(lab.build(source, "-O2", "-fopenmp"))
    assert list(result.loops.values()) == [(1, 1000)] and \
        any(path.startswith("main/!$omp parallel @a.f90:") for path in result.paths)


def test_threads_that_are_cancelled_inside_a_probe_still_end(lab):
    source = lab.write("a.c", """#include <pthread.h>
        #include <unistd.h>
        static volatile long sum;
        __attribute__((noinline)) void tiny(void) { sum++; }
        static void *spin(void *unused) {
            pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0);
            for (;;)
                tiny();
        }
        int main(void) {
            for (int i = 0; i < 40; i++) {
                pthread_t thread;
                pthread_create(&thread, 0, spin, 0);
                usleep(300);
                pthread_cancel(thread);
                pthread_join(thread, 0);
            }
        }""")
    assert "unmatched_waits" not in lab.measure(lab.build(source, "-O2"), mode="full")["incidents"]
