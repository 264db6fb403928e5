"""MPI_Finalize completes inside the call, the ranks are independent afterwards, and nothing that they do is lost."""
import os
import re
import shutil
import subprocess
import time

import pytest

from conftest import PROGRAMS
from support.tare import BUILD, ENVIRONMENT, build, report, run, tare

LATE = """
void work(int count) __attribute__((alias("NAME")));
void NAME(int count) { for (volatile int i = 0; i < count; i++) {} }
"""
OPTIONS = "-O1", "-fopenmp", "-lm", f"-I{BUILD}/include"


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endings")
    for i in range(2):
        (folder / f"late{i}.c").write_text(LATE.replace("NAME", f"late{i}"))
        build(folder / f"late{i}.so", folder / f"late{i}.c", "-O1", "-shared", "-fPIC")
    return build(folder / "endings", PROGRAMS / "endings.c", *OPTIONS, compiler="mpicc")


def launch(lab, endings, ranks, *words, **settings):
    for library in endings.parent.glob("*.so"):
        shutil.copy(library, lab.folder)
    return lab.run("mpirun", "-np", ranks, endings, *words, timeout=60, OMP_WAIT_POLICY="passive", **settings)


def events(directory):
    """Of each location, as an independent reader shows them, without the numbers of definitions."""
    found = {}
    for line in run("otf2-print", "-Werror", directory / "traces.otf2").stdout.splitlines():
        if match := re.match(r"([A-Z_0-9]+) +(\d+) +(\d+)(.*)", line):
            fields = re.sub(r" <\d+>", "", match[4]).strip()
            found.setdefault(int(match[2]), []).append((match[1], int(match[3]), fields))
    return found


@pytest.mark.parametrize("what", ["quick_exit", "pthread_exit", "close", "fork", "failed_exec", "atexit"])
def test_the_run_is_finished_however_the_ranks_leave(lab, endings, what):
    assert launch(lab, endings, 2, what).stderr == f"tare: wrote the run {lab.last}\n"
    assert not (lab.last / "spool").exists()
    assert f"{22 if what == 'atexit' else 20} messages matched" in tare("check", lab.last).stdout
    result = report(lab.last)
    assert result["complete"] and result.calls["leaf"] == {"atexit": 220, "failed_exec": 204}.get(what, 202)


@pytest.mark.parametrize("what, status", [("execl", 0), ("status", 3), ("killed", 137)])
def test_the_next_command_finishes_what_is_left(lab, endings, what, status):
    assert ("next" in launch(lab, endings, 2, what, status=status).stdout) == (what == "execl")
    result = report(lab.last)
    assert result.calls["MPI_Finalize"] == 2 and (result["complete"] == (what == "execl") or what == "status")
    assert result.calls["MPI_Sendrecv_replace"] == 20


@pytest.mark.parametrize("mode", ["full", "profile"])
def test_what_is_new_after_the_call_keeps_its_name(lab, endings, mode):
    launch(lab, endings, 3, "go_on", mode=mode, spool=lab.folder / "local")
    assert os.listdir(lab.folder / "local") == [] and "spool" not in os.listdir(lab.last)
    tare("check", lab.last)
    for rank in range(3):
        result = report(lab.last, "--ranks", rank)
        late = [path.split("/")[-2:] for path in result.paths if re.search(r"/late\d$", path)]
        assert sorted(late) == sorted([f"step {(rank + i) % 3}", f"late{(rank + i) % 2}"] for i in range(3))
        assert sum(loop["iterations"] for loop in result["loops"] if "late" in loop["file"]) == 3 * (10 * rank + 1)
        assert [value["name"] for value in result["values"]] == [f"file{rank}"] and result.calls["in_thread"] == 1
    for rank, own in events(lab.last).items() if mode == "full" else ():
        if rank < 3:
            text = "\n".join(f"{kind} {rest}" for kind, _, rest in own)
            assert re.findall(r'ENTER Region: "(step \d|late\d)"', text) == \
                [name for i in range(3) for name in (f"step {(rank + i) % 3}", f"late{(rank + i) % 2}")]
            assert f'Parameter: "file{rank}", Value: {rank}' in text
            assert re.search(rf'"iterations of the loop in late{rank % 2} [^"]*", Value: {20 * rank + 2}\n', text)


def test_parts_equal_one_replay_of_the_whole_job(lab, endings):
    """The ranks leave by exec, so their spools stay. Without `unified`, one process finishes them all."""
    launch(lab, endings, 3, "keep", mode="full")
    whole = shutil.copytree(lab.last, lab.folder / "whole")
    (whole / "spool" / "unified").unlink()
    tare("recover", whole)
    tare("recover", lab.last)
    parts, serial = events(lab.last), events(whole)
    assert len(parts[0]) > 12000 and parts.keys() == serial.keys()
    for location in serial:  # the totals at the end come in the order of the definitions
        assert [event for event in parts[location] if event[0] != "PARAMETER_UINT64"] == \
            [event for event in serial[location] if event[0] != "PARAMETER_UINT64"]
        assert sorted(event[::2] for event in parts[location]) == sorted(event[::2] for event in serial[location])


def test_no_rank_waits_for_one_that_stays(lab, endings):
    directory = lab.folder / "run"
    job = subprocess.Popen(["mpirun", "-np", "3", endings, "stays"], cwd=lab.folder, stderr=subprocess.PIPE, text=True,
                           env=ENVIRONMENT | {"TARE_OUTPUT": str(directory)})
    try:
        deadline = time.monotonic() + 60
        while not all((directory / "spool" / name).exists() for name in ("met-1", "met-2")):
            assert job.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        assert report(directory).calls["MPI_Finalize"] == 3
        assert "still running" in tare("recover", directory, status=2).stderr
    finally:
        lab.write("go", "")
    assert job.communicate(timeout=60)[1] == f"tare: wrote the run {directory}\n" and report(directory)["complete"]


def test_the_call_leaves_the_state_of_the_process_alone(lab, endings):
    plain = lab.build("endings.c", *OPTIONS, compiler="mpicc", plain=True)
    assert launch(lab, endings, 2, "state").stdout == run("mpirun", "-np", 2, plain, "state").stdout != ""


@pytest.mark.parametrize("words", [("memory", 2), ("memory", 26), ("file_size",)])
def test_a_rank_that_cannot_replay_harms_nobody(lab, endings, words):
    assert launch(lab, endings, 2, *words, mode="full").stderr == f"tare: wrote the run {lab.last}\n"
    result = report(lab.last)
    assert result["complete"] and result.calls["MPI_Finalize"] == 2 and "damaged" not in result["incidents"]
