import collections
import itertools
import re

import pytest

from conftest import PROGRAMS
from support.noise import timing, up_to_three_tries
from support.tare import BUILD, TARE, build, run, tare
from .test_mpi import mpirun, records

LIBRARIES = BUILD / "lib" / "tare"


def oshrun(pes):
    return *mpirun(pes), "--mca", "memory", "^patcher"


def traffic(result):
    return {(row["kind"], row["from"], row["to"]): (row["count"], row["bytes"]) for row in result["traffic"]}


def fields(own, kind, pattern):
    return [re.search(pattern, record[3]).groups() for record in own if record[0] == kind]


def collectives(own):
    found = fields(own, "RMA_COLLECTIVE_END", r"Operation: (\w+).*Sent: (\d+), Received: (\d+)")
    return [(name, int(sent), int(received)) for name, sent, received in found]


def assert_others_read(directory):
    assert run("otf2-print", "--silent", "-Werror", directory / "traces.otf2").stderr == ""
    run("xvfb-run", "-a", "vite", directory / "traces.otf2", "-e", directory / "picture.svg", timeout=60)
    assert (directory / "picture.svg").read_text().count("<rect") > 10


@pytest.fixture(scope="module")
def shmem(tmp_path_factory):
    return build(tmp_path_factory.mktemp("shmem") / "shmem", PROGRAMS / "shmem.c", "-O2", compiler="oshcc")


def test_every_function_of_openshmem_has_a_wrapper():
    def names(text):
        return set(re.findall(r"\bpshmem\w+(?=\s*\(|$)", text, re.M))

    declared = names(run("oshcc", "-E", "-include", "pshmem.h", "-x", "c", "/dev/null").stdout)
    assert len(declared) > 700 and declared <= names(run("nm", "-Du", LIBRARIES / "tare-shmem.so").stdout)
    assert "OpenSHMEM" in tare("--version").stdout


def test_a_stencil_without_the_flag_or_a_finalize(lab):
    plain = lab.build("shmem.c", "-O2", compiler="oshcc", plain=True)
    result = lab.measure(*oshrun(3), TARE, "run", plain, "stencil", "return", timeout=60)
    assert lab.output.stdout == run(*oshrun(3), plain, "stencil", timeout=60).stdout != "" and result["complete"]
    assert traffic(result) == {("put", *pair): (20, 20 * 64 * 8) for pair in ((0, 1), (1, 0), (1, 2), (2, 1))}
    assert {name: calls for name, calls in result.calls.items() if name.startswith("shmem_")} == {
        "shmem_init": 3, "shmem_my_pe": 3, "shmem_n_pes": 3, "shmem_calloc": 3, "shmem_double_put": 40,
        "shmem_putmem_nbi": 40, "shmem_barrier_all": 63, "shmem_double_sum_to_all": 3, "shmem_free": 3}
    assert_others_read(lab.last)


def test_every_kind_of_openshmem_call(lab, shmem):
    result = lab.measure(*oshrun(3), shmem, "calls", timeout=60)
    assert result["complete"] and lab.output.stderr == f"tare: wrote the run {lab.last}\n"
    own = records(lab.last, 2)
    assert fields(own, "RMA_PUT", r"Remote: (\d+).*Bytes: (\d+)") == [("0", size) for size in ("2", "24", "32", "20")]
    assert fields(own, "RMA_GET", r"Bytes: (\d+)") == [("1",), ("6",), ("56",), ("8",)]
    assert fields(own, "RMA_ATOMIC", r"Type: (\w+), Sent: (\d+), Received: (\d+)") == [
        ("COMPARE_AND_SWAP", "16", "8"), ("SWAP", "8", "8"), ("FETCH_AND_ADD", "4", "4"),
        ("FETCH_AND_INCREMENT", "0", "8"), ("FETCH_AND_ACCUMULATE", "8", "8"), ("ACCUMULATE", "8", "0"),
        ("INCREMENT", "0", "0")]
    completers = [re.search(r'"(\w+)"', own[i - 1][3])[1] for i, record in enumerate(own)
                  if record[0] == "RMA_OP_COMPLETE_NON_BLOCKING" and own[i - 1][0] == "ENTER"]
    assert completers == ["shmem_ctx_quiet"]
    assert [row for row in collectives(own) if row[1:] != (0, 0)] == [
        ("BCAST", 0, 16), ("ALLGATHER", 36, 36), ("ALLTOALL", 48, 48)]
    assert sum('"Active set 0:2:2"' in record[-1] for record in own) == 1

    kinds = collections.Counter(record[0] for record in records(lab.last, 1))
    assert [kinds[f"RMA_{kind}"] for kind in ("ACQUIRE_LOCK", "RELEASE_LOCK", "WAIT_CHANGE")] == [1, 1, 1]
    assert result.region("shmem_long_test")["timed_calls"] == 1 and result.calls["shmem_long_test"] == 100001
    assert result.region("shmem_quiet")["timed_calls"] < 2000 and result.calls["shmem_quiet"] == 5004
    assert result.region("shmem_n_pes")["timed_calls"] < 2000 and result.calls["shmem_n_pes"] == 100003


@up_to_three_tries
def test_a_wait_on_a_value_shrinks_with_the_writers_probes(lab, shmem):
    result = lab.measure(*oshrun(2), shmem, "late", mode="full", timeout=60)
    wait, writer = result.region("shmem_long_wait_until"), result.region("prepare")
    probes = writer["raw_inclusive_s"] - writer["inclusive_s"]
    with timing():
        assert probes > 0.01 and wait["raw_inclusive_s"] - wait["inclusive_s"] == pytest.approx(probes, rel=0.3)


def test_coarray_fortran(lab):
    program = lab.build("coarrays.f90", "-fcoarray=lib", "-lcaf_openmpi", compiler="mpifort", plain=True)
    result = lab.measure(*mpirun(3), TARE, "run", program, timeout=60)
    assert lab.output.stdout == "660\n" and result["complete"]
    assert "OpenCoarrays left unreceived: 6" in tare("check", lab.last).stdout
    assert traffic(result) == ({("put", image, (image + 1) % 3): (10, 8000) for image in range(3)}
                               | {("get", (image + 1) % 3, image): (10, 400) for image in range(3)}
                               | {("send", *pair): (1, 4) for pair in itertools.permutations(range(3), 2)})
    assert_others_read(lab.last)
