"""The finish of a long run, which uses two cores, and of a wide one."""
import os
import resource
import shutil

import pytest

from support.samples import peak_megabytes
from support.tare import report, run, tare

LONG = """
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
__attribute__((noinline)) void leaf(void) { __asm__ volatile(""); }
int main(int count, char **words) {
    #pragma omp parallel num_threads(2)
    for (int i = 0; i < atoi(words[1]); i++) {
        for (int j = 0; j < 100; j++)
            leaf();
        #pragma omp barrier
    }
    raise(SIGKILL);
}"""


def killed_run(lab, steps, **settings):
    program = lab.build(lab.write("long.c", LONG), "-O2", "-fopenmp")
    lab.run(program, steps, status=-9, mode="full", OMP_WAIT_POLICY="passive", **settings)
    return lab.last


def files_of(folder):
    return {path.name: path.read_bytes() for path in [*folder.glob("traces/*"), folder / "profile.jsonl"]}


@pytest.mark.parametrize("steps, settings", [(5000, {}), (1000, {"counters": "perf::PAGE-FAULTS"})])
def test_one_core_and_two_write_the_same(lab, steps, settings):
    copy = shutil.copytree(killed_run(lab, steps, **settings), lab.folder / "copy")
    tare("recover", lab.last)
    tare("recover", copy, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    assert files_of(lab.last) == files_of(copy)
    run("otf2-print", "--silent", "--warnings-as-errors", lab.last / "traces.otf2")
    assert report(lab.last / "traces.otf2").calls["leaf"] == 200 * steps


@pytest.mark.parametrize("limit", [1_000_000, 6_000_000, 12_000_000])
def test_a_trace_that_does_not_fit_leaves_the_spool(lab, limit):
    killed_run(lab, 5000)
    failure = tare("recover", lab.last, status=2,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "too large" in failure.stderr and os.listdir(lab.last) == ["spool"]
    tare("recover", lab.last)
    assert report(lab.last / "traces.otf2").calls["leaf"] == 1_000_000


WIDE = """
#include <pthread.h>
#include <signal.h>
static pthread_barrier_t all;
static pthread_t threads[1000];
static void *meet(void *unused) { pthread_barrier_wait(&all); return unused; }
int main(void) {
    pthread_barrier_init(&all, 0, 1000);
    for (int i = 0; i < 1000; i++) pthread_create(threads + i, 0, meet, 0);
    for (int i = 0; i < 1000; i++) pthread_join(threads[i], 0);
    raise(SIGKILL);
}"""


def test_short_threads_that_live_together_get_no_chunk_of_libotf2_each(lab):
    lab.run(lab.build(lab.write("wide.c", WIDE), "-O2"), status=-9)
    assert peak_megabytes("recover", lab.last) < 80  # a chunk has 256 KiB
    tare("check", lab.last)
    assert report(lab.last / "traces.otf2").calls["meet"] == 1000
