"""Frequent communication is traced in windows. Its totals stay exact, and its waits are estimated."""
import collections
import os
import pty
import re
import shutil
import subprocess

import pytest

from conftest import PROGRAMS
from support.noise import timing, up_to_three_tries
from support.tare import BUILD, ENVIRONMENT, build, report, run, tare

pytestmark = pytest.mark.alone  # ranks that lose their cores communicate too seldom for windows
GAP = "(between windows)"
TWO_RANKS = "mpirun", "-n", 2
# On a busy machine, ranks and threads must share their cores quickly.
SHARING = {"OMPI_MCA_mpi_yield_when_idle": 1, "KMP_USE_YIELD": 1, "trace_limit": "8M"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("fine") / "fine", PROGRAMS / "fine_grained.c", "-O2", "-fopenmp",
                 compiler="mpicc")


def launch(lab, program, pattern, seconds=1, **settings):
    """The steps, and the seconds that each has worked."""
    launcher = () if pattern in ("forks", "barriers") else TWO_RANKS
    output = lab.run(*launcher, program, pattern, seconds, **SHARING | settings).stdout
    rows = sorted(map(str.split, output.splitlines()))
    return int(rows[0][1]), [float(row[2]) for row in rows]


def records(folder):
    """The kind, location, time and text of each, as an independent reader shows them."""
    text = run("otf2-print", "-Werror", folder / "traces.otf2").stdout
    return [(kind, int(location), int(time), rest)
            for kind, location, time, rest in re.findall(r"^([A-Z_0-9]+) +(\d+) +(\d+)(.*)", text, re.M)]


def assert_all_have_partners(folder):
    assert ":" not in tare("check", folder).stdout.partition(" is valid: ")[0]
    assert not {"unmatched_waits", "trace_limit"} & report(folder)["incidents"].keys()


def waited(result, who):
    return sum(row["seconds"] for row in result["waits"] if row["rank"] + row["thread"] == who)


@pytest.mark.parametrize("mode", ["auto", "profile"])
def test_calls_and_traffic_are_exact(lab, program, mode):
    steps, _ = launch(lab, program, "exchange", mode=mode)
    result = report(lab.last)
    for call in "MPI_Irecv", "MPI_Isend", "MPI_Waitall":
        path = result.paths[f"main/with_messages/exchange/{call}"]
        assert result.calls[call] == result.region(call)["timed_calls"] == path["calls"] == 2 * steps
    assert [(route["count"], route["bytes"]) for route in result["traffic"]] == [(steps, 4 * steps)] * 2
    assert GAP not in result.calls
    whole = sum(row["time_s"] for row in result["threads"])
    assert result.region("main")["inclusive_s"] == pytest.approx(whole, rel=0.02)


@pytest.mark.parametrize("pattern", ["exchange", "reduce"])
def test_the_trace_has_whole_operations_from_all_of_the_run(lab, program, pattern):
    steps, _ = launch(lab, program, pattern, 2.5, trace_limit="20M")
    assert_all_have_partners(lab.last)
    events = records(lab.last)
    counts = collections.Counter((kind, location) for kind, location, *_ in events)
    for own in 0, 1:
        assert counts["MPI_ISEND", own] == counts["MPI_ISEND_COMPLETE", own] == counts["MPI_IRECV", 1 - own] == \
            counts["MPI_IRECV_REQUEST", 1 - own]
        assert counts["MPI_COLLECTIVE_BEGIN", own] == counts["MPI_COLLECTIVE_END", 1 - own]
    assert any(GAP in text for *_, text in events)
    kind = "MPI_IRECV" if pattern == "exchange" else "MPI_COLLECTIVE_END"
    times = [time for found, location, time, _ in events if (found, location) == (kind, 0)]
    assert 1000 < len(times) < steps
    assert times[-3] - times[0] > 0.4 * (events[-1][2] - times[0])


def test_full_mode_and_counters_keep_every_message(lab, program):
    for settings in {"mode": "full"}, {"counters": "perf::TASK-CLOCK"}:
        steps, _ = launch(lab, program, "exchange", 0.3, trace_limit="4G", **settings)
        assert f"{2 * steps:,} messages matched" in tare("check", lab.last).stdout


@pytest.mark.parametrize("ranks", [2, 3])
def test_random_programs_keep_only_true_pairs(lab, ranks):
    """Here the length of a message has its serial number."""
    program = lab.build("random_messages.c", "-O1", compiler="mpicc")
    lab.run("mpirun", "-n", ranks, program, 0, 400 // ranks ** 2, **SHARING | {"trace_limit": "3M"})
    assert_all_have_partners(lab.last)
    lines = [line.split() for line in run(BUILD / "test" / "pairs", lab.last / "traces.otf2").stdout.splitlines()]
    lengths = {(rank, time): length for kind, rank, time, length, *_ in lines if kind == "send"}
    pairs = [(lengths[line[2], line[3]], line[4]) for line in lines if line[0] == "receive"]
    sent = sum(len((lab.folder / f"got-{rank}").read_text().splitlines()) for rank in range(ranks))
    assert 200 < len(pairs) < sent / 2 and all(out == got for out, got in pairs)
    assert sum(route["count"] for route in report(lab.last)["traffic"]) == sent


@up_to_three_tries
@pytest.mark.parametrize("pattern", ["exchange", "reduce", "forks", "barriers"])
def test_waits_and_their_cause_are_estimated(lab, program, pattern):
    steps, worked = launch(lab, program, pattern)
    assert_all_have_partners(lab.last)
    result = report(lab.last)
    assert result.calls["compute"] == (3 if pattern == "barriers" else 2) * steps
    assert all(row["estimated"] for row in result["waits"]) and "traced in windows" in " ".join(result["notes"])
    with timing():
        assert waited(result, 0) > 0.6 * 4e-6 * steps
        assert re.search(r"0 waits about .* because \w+ 1 spends .* in (compute|spin)", str(result["findings"]))


@up_to_three_tries
@pytest.mark.parametrize("pattern, share", [("checkpoint", 4 / 8), ("late", 1 / 8)])
def test_a_rare_long_wait_is_found(lab, program, pattern, share):
    launch(lab, program, pattern, 2)
    result = report(lab.last)
    with timing():
        assert sum(row["seconds"] for row in result["causes"] if row["region"] in ("checkpoint", "spin")
                   and row["rank"] == 1) > 0.7 * 2 * share


def test_a_killed_job_keeps_its_sums(lab, program):
    lab.run(*TWO_RANKS, program, "die", 0.7, status=None, **SHARING)
    tare("recover", lab.last)
    tare("check", lab.last)
    result = report(lab.last)
    assert result.calls["MPI_Waitall"] == result.calls["compute"] + 1
    assert [place["name"] for place in result["threads"][0]["last_place"]][-2:] == ["exchange", "MPI_Waitall"]
    assert result.region("MPI_Waitall")["exclusive_s"] > 0.3


def test_a_finish_in_one_process_drops_the_same_halves(lab, program):
    source = lab.write("leave.c", "#include <unistd.h>\n__attribute__((destructor)) static void leave(void) "
                                  '{ execl("/bin/true", "true", (char *)0); }')
    kept = lab.build("fine_grained.c", source, "-O2", "-fopenmp", compiler="mpicc")
    lab.run(*TWO_RANKS, kept, "exchange", 0.7, **SHARING)
    whole = shutil.copytree(lab.last, lab.folder / "whole")
    (whole / "spool" / "unified").unlink()
    for folder in whole, lab.last:
        tare("recover", folder)
        assert_all_have_partners(folder)
    assert [event[:2] for event in sorted(records(whole)) if event[0].startswith("MPI")] == \
        [event[:2] for event in sorted(records(lab.last)) if event[0].startswith("MPI")]


def test_other_commands_take_a_run_with_windows(lab, program):
    runs, steps = [], []
    for seconds in 0.4, 0.5, 0.6, 0.7, 0.8:
        steps.append(launch(lab, program, "exchange", seconds, params=f"n={seconds}")[0])
        runs.append(lab.last)
    text = tare("export", "--format", "extrap", *runs).stdout
    assert all(str(4 * count) in text for count in steps)
    assert "traced in windows" in tare("diff", "--align", *runs[:2]).stdout
    assert GAP in tare("report", "--time", "0.6:0.9", lab.last).stdout
    tare("export", "--format", "otf2", "--time", "0.3:0.9", "-o", lab.folder / "part", lab.last)
    tare("check", lab.folder / "part")


def test_a_long_finish_shows_its_progress_on_a_terminal(lab, program):
    lab.run(*TWO_RANKS, program, "die", 0.5, status=None, mode="full")
    ours, theirs = pty.openpty()
    slow = "strace", "-f", "-o", "/dev/null", "-e", "inject=pread64:delay_exit=150000:when=25..36"
    subprocess.run([*slow, BUILD / "bin" / "tare", "recover", lab.last], stderr=theirs, env=ENVIRONMENT, check=True)
    assert re.search(rb"tare: writing the trace: +\d+%", os.read(ours, 65536))
