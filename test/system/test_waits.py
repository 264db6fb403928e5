import collections
import json
import os
import re

import otf2
import pytest
from otf2.enums import CollectiveOp, GroupType, Paradigm

from support import samples
from support.noise import timing, up_to_three_tries
from support.tare import BUILD, TARE, report, run, tare

# Function: the pattern, who waits, and who is late. See programs/waits.c.
PLANTED = {
    "mpi": {"sender": ("late_sender", (1,), 0), "receiver": ("late_receiver", (2,), 3),
            "order": ("late_sender", (0,), 2), "barrier": ("wait_at_barrier", (0, 1, 3), 2),
            "all_to_all": ("wait_at_nxn", (0, 2, 3), 1), "broadcast": ("late_broadcast", (0, 1, 2), 3),
            "reduce": ("early_reduce", (1,), 0)},
    "openmp": {"barrier": ("wait_at_barrier", (0, 1, 3), 2), "locked": ("lock_contention", (1,), 3)},
    "shmem": {"barrier": ("wait_at_barrier", (0, 1, 3), 2), "value": ("wait_on_value", (1,), 3)}}


def waited(result, key="seconds", who="rank"):
    totals = collections.Counter()
    for row in result["waits"]:
        totals[row["pattern"], row["region"], row[who]] += row[key]
    return totals


def in_parallel(workers, *arguments, **options):
    return run("mpirun", "-n", workers, TARE, "report", "--json", *arguments, timeout=120, **options)


def made_up(folder, work, name="work", lost=None, steps=20):
    """Each step, rank r works for work[r] milliseconds, passes a message round a ring and joins an Allreduce. Each
    call takes 10 microseconds once its partners are there. The records of the kind `lost` are left out."""
    with otf2.writer.open(str(folder), timer_resolution=10**6) as archive:
        define = archive.definitions
        node = define.system_tree_node("node")
        places = [define.location("Master", group=define.location_group(f"MPI Rank {rank}", system_tree_parent=node))
                  for rank in range(len(work))]
        define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=places)
        world = define.comm("world", define.group("world", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI,
                                                  members=places))
        main, worker = (define.region(text, paradigm=Paradigm.COMPILER, source_file="made.c", begin_line_number=line)
                        for text, line in (("main", 1), (name, 9)))
        ring, total = (define.region(text, paradigm=Paradigm.MPI) for text in ("MPI_Sendrecv", "MPI_Allreduce"))
        period = 1000 * max(work) + 20
        for rank, place in enumerate(places):
            events = [("enter", 0, main)]
            for start in range(0, steps * period, period):
                done, passed = start + 1000 * work[rank], start + 1000 * max(work[rank], work[rank - 1]) + 10
                events += [("enter", start, worker), ("leave", done, worker), ("enter", done, ring),
                           ("mpi_send", done, (rank + 1) % len(work), world, 0, 8),
                           ("mpi_recv", passed, (rank - 1) % len(work), world, 0, 8), ("leave", passed, ring),
                           ("enter", passed, total), ("mpi_collective_begin", passed),
                           ("mpi_collective_end", start + period, CollectiveOp.ALLREDUCE, world, 0, 8, 8),
                           ("leave", start + period, total)]
            writer = archive.event_writer_from_location(place)
            for record, *arguments in [*events, ("leave", steps * period, main)] if steps else []:
                if record != lost or rank != 0:
                    getattr(writer, record)(*arguments)
    return folder


def test_the_waits_planted_in_a_trace_of_scorep(data):
    result = report(data / "traces" / "planted-waits")
    found = {key: seconds for key, seconds in waited(result).items() if key[1] != "main" and seconds > 0.002}
    assert found == pytest.approx({
        ("late_sender", "late_sender", 1): 0.2, ("late_receiver", "late_receiver", 2): 0.15,
        ("wait_at_nxn", "imbalance", 0): 0.3, ("wait_at_nxn", "imbalance", 1): 0.2,
        ("wait_at_nxn", "imbalance", 2): 0.1, ("late_sender", "reversed", 0): 0.12}, rel=0.02)
    for who, function, culprit in (("Rank 1 waits", "late_sender", 0), ("Rank 2 waits", "late_receiver", 3),
                                   ("Ranks 0-2 wait", "imbalance", 3), ("Rank 0 waits", "reversed", 3)):
        sentence = rf"{who} .* in {function} \(waits.c:\d+\) .*because rank {culprit} spends .* in work \(waits.c:10\)"
        assert any(re.match(sentence, finding["text"]) for finding in result["findings"]), function
    assert result["critical_path"][0]["region"] == "work"
    assert result["critical_path"][0]["seconds"] == pytest.approx(0.2 + 0.15 + 0.3 + 0.12, rel=0.02)
    assert result["efficiency"]["load_balance"] == pytest.approx(1.07 / 4 / 0.57, rel=0.02)


@pytest.mark.parametrize("name", ["ping-pong-otf2", "ping-pong-otf2-papi"])
def test_ping_pong(data, name):
    result = report(data / "traces" / name)
    assert "16 messages matched" in tare("check", data / "traces" / name).stdout
    assert result["findings"] == [] and [row["count"] for row in result["traffic"]] == [8, 8]
    for pattern, call in (("late_sender", "MPI_Recv"), ("late_receiver", "MPI_Send")):
        assert sum(row["seconds"] for row in result["waits"] if row["pattern"] == pattern) \
            < result.region(call)["exclusive_s"]
    assert sum(row["seconds"] for row in result["critical_path"]) == pytest.approx(result["runtime_s"], rel=0.01)
    assert 0 < sum(row["seconds"] for row in result["causes"]) <= 1.001 * sum(waited(result).values())
    assert all(0 < value <= 1 for value in result["efficiency"].values())


def compare_with_timers(result, output, planted, who):
    arrived = {(function, int(number)): float(time) for function, number, time in map(str.split, output.splitlines())}
    for function, (pattern, waiters, late) in planted.items():
        last = max(time for (name, _), time in arrived.items() if name == function)
        ended = last if pattern in ("wait_at_barrier", "wait_at_nxn", "early_reduce") else arrived[function, late]
        expected = {number: ended - arrived[function, number] for number in waiters}
        assert {number: waited(result, who=who)[pattern, function, number] for number in waiters} \
            == pytest.approx(expected, rel=0.02), function
        cause = next(row for row in result["causes"] if row["region"] == f"{function}_delay")
        assert cause[who] == late and cause["seconds"] > 0.7 * sum(expected.values()), function
    disorder = waited(result, "out_of_order_s")
    assert {key: seconds for key, seconds in disorder.items() if seconds} \
        == {key: seconds for key, seconds in waited(result).items() if key[:2] == ("late_sender", "order")}


@pytest.mark.parametrize("model, compiler, options, launcher", [
    ("mpi", "mpicc", (), ("mpirun", "-n", 4)), ("openmp", None, ("-fopenmp",), ()),
    ("shmem", "oshcc", ("-DSHMEM",), ("mpirun", "-n", 4, "--mca", "memory", "^patcher"))])
@up_to_three_tries
def test_planted_waits_agree_with_the_programs_own_timers(lab, model, compiler, options, launcher):
    if model == "shmem" and not list(BUILD.glob("lib/tare/*shmem*")):
        pytest.skip("this build has no adapter for OpenSHMEM")
    program = lab.build("waits.c", "-O1", "-g", *options, compiler=compiler)
    result = lab.measure(*launcher, program, mode="full")
    with timing():
        compare_with_timers(result, lab.output.stdout, PLANTED[model], "rank" if launcher else "thread")


def test_instructions_per_cycle(tmp_path):
    with otf2.writer.open(str(tmp_path / "trace"), timer_resolution=1000) as archive:
        define = archive.definitions
        group = define.location_group("process", system_tree_parent=define.system_tree_node("node"))
        counters = define.metric_class(
            [define.metric_member(name, metric_mode=otf2.MetricMode.ACCUMULATED_START, value_type=otf2.Type.UINT64)
             for name in ("PAPI_TOT_INS", "PAPI_TOT_CYC")], occurrence=otf2.MetricOccurrence.SYNCHRONOUS_STRICT)
        writer, region = archive.event_writer("thread", group=group), define.region("main")
        for time, record in enumerate((writer.enter, writer.leave)):
            writer.metric(time, counters, [500 * time, 200 * time])
            record(time, region)
    assert report(tmp_path / "trace").region("main")["derived"] == {"instructions per cycle": 2.5}
    assert "instructions per cycle" in tare("report", tmp_path / "trace").stdout


def test_a_balanced_program_gets_no_findings(tmp_path):
    archive = made_up(tmp_path / "trace", [100, 101, 99, 100])
    assert report(archive)["findings"] == [] and report(archive)["efficiency"]["parallel"] > 0.98
    assert "Findings" not in tare("report", archive).stdout


def test_an_imbalance_is_followed_to_its_source(tmp_path):
    """Rank 2 comes last to the Allreduce along with rank 1, but only because it waited for rank 1."""
    archive = made_up(tmp_path / "trace", [10, 30, 10, 10])
    result = report(archive)
    assert waited(result) == pytest.approx({("late_sender", "main", 2): 0.4, ("wait_at_nxn", "main", 0): 0.4,
                                            ("wait_at_nxn", "main", 3): 0.4})
    cause, path = result["causes"][0], result["critical_path"][0]
    assert (cause["rank"], cause["region"], cause["seconds"]) == (1, "work", pytest.approx(1.2, rel=0.01))
    assert (path["region"], path["seconds"], path["imbalance_s"]) \
        == ("work", pytest.approx(0.6, rel=0.01), pytest.approx(0.3, rel=0.01))
    assert result["efficiency"] == pytest.approx({"parallel": 15 / 30.02, "load_balance": 0.5, "serialisation": 1,
                                                  "communication": 30 / 30.02, "transfer": 30 / 30.02}, rel=1e-4)
    assert result["findings"][0]["text"] == "Ranks 0, 3 wait 400 ms (67%) in main (made.c:1) at MPI_Allreduce, " \
                                            "because rank 1 spends 400 ms longer in work (made.c:9)."
    assert waited(report(archive, "--ranks", "2", "--time", "0:0.02")) \
        == pytest.approx({("late_sender", "main", 2): 0.01})
    assert report(archive, "--ranks", "0,3")["efficiency"]["parallel"] == pytest.approx(10 / 30.02, rel=1e-4)
    assert report(archive, "--time", "0.005:0.02")["efficiency"]["parallel"] == pytest.approx(30 / 60, rel=1e-3)


@pytest.mark.parametrize("workers", [2, 5])
def test_workers_give_the_result_of_one_process(tmp_path, workers):
    archive = samples.hybrid(tmp_path / "trace") if workers == 2 else made_up(tmp_path / "trace", [10, 30, 10, 20])
    alone = report(archive)
    assert alone["waits"] and json.loads(in_parallel(workers, archive).stdout) == alone


@pytest.mark.parametrize("file", ["traces.otf2", "traces.def", "traces/1.evt"])
@pytest.mark.parametrize("damage", ["halved", "emptied", "missing"])
def test_damaged_files_get_a_message(tmp_path, file, damage):
    archive = made_up(tmp_path / "trace", [1, 2])
    path = archive / file
    path.unlink() if damage == "missing" else os.truncate(path, path.stat().st_size // 2 * (damage == "halved"))
    result = tare("report", archive, status=2, timeout=30)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert str(archive) in result.stderr or "rank 1" in result.stderr
    assert tare("check", archive, status=None, timeout=30).returncode in (1, 2)


def test_damage_that_another_worker_finds_is_told_once(tmp_path):
    archive = made_up(tmp_path / "trace", [1, 2])
    (archive / "traces" / "1.evt").unlink()
    result = in_parallel(2, archive, status=2)
    assert result.stdout == "" and result.stderr.count("tare: ") == 1


def test_an_empty_trace(tmp_path):
    assert "The trace is empty" in tare("report", made_up(tmp_path / "trace", [1, 1], steps=0), timeout=30).stdout


@pytest.mark.parametrize("lost, flaw", [("mpi_send", "Receives without a send"), ("mpi_recv", "Sends without a"),
                                        ("mpi_collective_end", "without their partners")])
def test_missing_partners_neither_hang_nor_hide_other_waits(tmp_path, lost, flaw):
    archive = made_up(tmp_path / "trace", [10, 30, 10, 10], lost=lost)
    assert flaw in tare("check", archive, status=1, timeout=30).stdout
    result = json.loads(tare("report", "--json", archive, timeout=30).stdout)
    assert waited(result)["late_sender", "main", 2] == pytest.approx(0.4)
    assert any("partner" in note for note in result["notes"])


@pytest.mark.parametrize("name", [*samples.HOSTILE, "%s%n", "\x1b[2J"])
def test_hostile_names_stay_text(tmp_path, name):
    archive = made_up(tmp_path / "trace", [10, 30], name=name, steps=2)
    result = report(archive)
    assert result["causes"][0]["region"] == result["critical_path"][0]["region"] == name
    text = tare("report", archive).stdout
    assert "\x1b" not in text and "\nlines" not in text
    assert text.count(name) >= 4 or not name.isprintable()
