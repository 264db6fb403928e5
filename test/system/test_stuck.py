"""A job that hangs shows the time up to now, or up to its death, in the call where it stands."""
import contextlib
import os
import shutil
import subprocess
import time

import pytest

from conftest import PROGRAMS
from support.noise import timing, up_to_three_tries
from support.tare import ENVIRONMENT, build, report, run, tare


@pytest.fixture(scope="module")
def stuck(tmp_path_factory):
    return build(tmp_path_factory.mktemp("stuck") / "stuck", PROGRAMS / "stuck.c", "-O2")


@contextlib.contextmanager
def hanging(lab, *command, mode="auto"):
    """Gives the job and a clock that starts when it hangs."""
    shutil.rmtree(lab.folder / "run", ignore_errors=True)
    (lab.folder / "stuck").unlink(missing_ok=True)
    with subprocess.Popen(command, cwd=lab.folder, stderr=subprocess.DEVNULL,
                          env=ENVIRONMENT | {"TARE_OUTPUT": "run", "TARE_MODE": mode}) as job:
        try:
            while not (lab.folder / "stuck").exists():
                assert job.poll() is None
                time.sleep(0.002)
            start = time.monotonic()
            time.sleep(0.3)
            yield job, lambda: time.monotonic() - start
        finally:
            job.terminate()


def assert_between(result, calls, least, most, threads=1):
    with timing():
        for call in calls:
            assert least - 0.05 < result.region(call)["exclusive_s"] / threads < most + 0.05


@pytest.mark.parametrize("how, calls, mode", [
    ("spins", ["spins"], "auto"), ("sleeps", ["sleeps"], "profile"), ("reads", ["reads"], "full"),
    ("locks", ["pthread_join", "pthread_mutex_lock"], "auto")])
@up_to_three_tries
def test_alive_and_killed(lab, stuck, how, calls, mode):
    with hanging(lab, stuck, how, mode=mode) as (job, clock):
        assert_between(report(lab.folder / "run"), calls, 0.3, clock())
        time.sleep(0.15)
        killed = clock()
        job.kill()
        job.wait()
        dead = clock()
    time.sleep(0.15)
    run("cp", "-r", "run", "undated", cwd=lab.folder)
    assert_between(report(lab.folder / "undated"), calls, 0, dead)
    if how != "spins" and run("stat", "-fc%T", lab.folder).stdout.strip() == "tmpfs":
        pytest.skip("tmpfs does not date the death of a process")
    assert_between(report(lab.folder / "run"), calls, killed, dead)
    tare("check", lab.folder / "run")


@up_to_three_tries
def test_seen_from_another_host(lab, stuck):
    with hanging(lab, stuck, "sleeps") as (_, clock):
        with open(lab.folder / "run/spool/0/process", "r+b") as process:
            offset = process.read().index(os.uname().nodename.encode() + b"\0", 200)
            os.pwrite(process.fileno(), b"elsewhere\0", offset)
        assert_between(report(lab.folder / "run"), ["sleeps"], 0.3, clock())


@up_to_three_tries
def test_ranks_that_wait_for_each_other(lab):
    program = lab.build("stuck.c", "-O2", "-DWITH_MPI", compiler="mpicc")
    with hanging(lab, "mpirun", "-n", "2", program) as (job, clock):
        assert_between(report(lab.folder / "run"), ["MPI_Recv"], 0.3, clock(), threads=2)
        killed = clock()
    for _ in range(100):  # the launcher does not wait for the ranks that it kills
        if tare("recover", lab.folder / "run", status=None).returncode == 0:
            break
        time.sleep(0.05)
    assert_between(report(lab.folder / "run"), ["MPI_Recv"], killed, clock(), threads=2)
