"""Each export is read back by a reader that is not Tare's."""
import csv
import gzip
import importlib.util
import io
import json
import random
import re
import shutil
from collections import Counter
from xml.etree import ElementTree

import otf2
import pytest

from support import samples
from support.samples import HOSTILE, RANKS, STEPS
from support.tare import ROOT, report, run, tare

PPROF = "/usr/share/gocode/src/github.com/google/pprof/proto"
FLAME_GRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
WORK = STEPS * sum(100 * (rank + 1) for rank in range(RANKS))  # microseconds
SCORE_P = ("planted-waits", "ping-pong-otf2", "ping-pong-otf2-papi")


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return samples.hybrid(tmp_path_factory.mktemp("hybrid"))


def export(kind, source, *options):
    return tare("export", "--format", kind, *options, source).stdout


def records(folder):
    """By rank and thread, as OTF2's own Python module reads them."""
    with otf2.reader.open(str(folder / "traces.otf2")) as archive:
        threads, found = {}, {}
        for location in archive.definitions.locations:
            threads.setdefault(location.group, []).append(location)
        ranks = list(threads)
        for location, event in archive.events:
            fields = {name: getattr(value, "name", value) for name, value in vars(event).items()
                      if name not in ("attributes", "metric")}
            if not type(event).__name__.startswith("Program"):
                found.setdefault((ranks.index(location.group), threads[location.group].index(location)), []).append(
                    fields | {"record": type(event).__name__})
        return found


def cut(source, folder, *options):
    shutil.rmtree(folder, ignore_errors=True)
    export("otf2", source, "--output", folder, *options)
    assert "not complete" not in tare("check", folder).stdout
    return folder


def slices_and_flows(text):
    """A flow is its two ends, each with the slice that is open there."""
    stacks, slices, flows = {}, [], {}
    for event in json.loads(text)["traceEvents"]:
        stack = stacks.setdefault(event["tid"], [])
        if event["ph"] == "B":
            stack.append(event)
        elif event["ph"] == "E":
            begin = stack.pop()
            slices.append(begin | {"dur": event["ts"] - begin["ts"], "args": event.get("args")})
        elif event["ph"] in "sf":
            assert event["ph"] not in flows.setdefault(event["id"], {})
            path = "/".join(one["name"] for one in stack[1:])
            flows[event["id"]][event["ph"]] = (event["pid"] - 1, path, event["ts"])
    assert not any(stacks.values())
    return slices, [(flow["s"], flow["f"]) for flow in flows.values()]


def test_perfetto_has_tracks_flows_and_counters(hybrid):
    text = export("perfetto", hybrid)
    slices, flows = slices_and_flows(text)
    assert sum(one["dur"] for one in slices if one["name"] == "work") == WORK
    assert set(HOSTILE) <= {one["name"] for one in slices} and r'\\"' not in text  # which Perfetto misreads
    assert len({one["tid"] for one in slices}) == 2 * RANKS
    assert sorted(flows) == sorted(
        ((rank, "MPI_Isend", 1000 * step + 100 * rank + 112),
         ((rank + 1) % RANKS, "MPI_Waitall/received", 1000 * step + 480 + 5 * ((rank + 1) % RANKS)))
        for rank in range(RANKS) for step in range(STEPS))
    assert next(one for one in slices if one["name"] == "MPI_Isend")["args"] == {"bytes": 100, "peer": 1}
    counts = [event for event in json.loads(text)["traceEvents"] if event["ph"] == "C"]
    assert {event["name"] for event in counts} == {"CYCLES, thread 0", "CYCLES, thread 1"}
    assert all(event["args"]["total"] == 3 * event["ts"] for event in counts)


def test_perfetto_keeps_the_ranks_and_times_of_a_part(hybrid):
    slices, flows = slices_and_flows(export("perfetto", hybrid, "--ranks", "1-2", "--time", "0.0013:0.0036"))
    assert [(send[0], send[2]) for send, _ in sorted(flows)] == [(1, 2212), (1, 3212)]
    assert all(1290 <= one["ts"] and one["ts"] + one["dur"] <= 3610 and one["pid"] in (2, 3) for one in slices)


def read_pprof(source, folder):
    run("protoc", f"-I{PPROF}", f"--python_out={folder}", "profile.proto")
    specification = importlib.util.spec_from_file_location("profile_pb2", folder / "profile_pb2.py")
    specification.loader.exec_module(module := importlib.util.module_from_spec(specification))
    export("pprof", source, "-o", folder / "profile.gz")
    profile = module.Profile.FromString(gzip.decompress((folder / "profile.gz").read_bytes()))
    text = profile.string_table
    functions = {function.id: function for function in profile.function}
    names = {place.id: text[functions[place.line[0].function_id].name] for place in profile.location}
    assert text[0] == "" and text[profile.default_sample_type] == "time"
    return {tuple(names[place] for place in reversed(sample.location_id)):
            dict(zip((text[kind.type] for kind in profile.sample_type), sample.value)) for sample in profile.sample}


def test_pprof_follows_its_schema(hybrid, tmp_path):
    paths = read_pprof(hybrid, tmp_path)
    assert paths["main", "work"] == {"calls": RANKS * STEPS, "time": 1000 * WORK, "CYCLES": 3 * WORK}
    assert all(paths["main", name]["time"] == 10_000 for name in HOSTILE)


def draw_folded(source):
    drawn = run("perl", FLAME_GRAPH, "--minwidth", "0", input=export("folded", source))
    assert drawn.stderr == ""
    titles = [title.text for title in ElementTree.fromstring(drawn.stdout).findall(".//{*}title")]
    return {name: int(count.replace(",", "")) for title in titles
            for name, count in re.findall(r"(.*) \(([\d,]+) samples", title)}


def test_flamegraph_draws_the_folded_stacks(hybrid):
    frames = draw_folded(hybrid)
    assert frames["work"] == 1000 * WORK and frames["main"] == RANKS * 6_000_000
    assert [frames[name] for name in ("a:b", "two lines", "step_1", "operator-)")] == [10_000] * 4  # it has no <>
    assert len(frames) == len(report(hybrid)["regions"]) + 1  # and "all"
    assert "main;work 2000000\n" in export("folded", hybrid, "--ranks", "3")


def read_csv(source, folder, *options):
    export("csv", source, "-o", folder / "table.csv", *options)
    return list(csv.DictReader(io.StringIO((folder / "table.csv").read_bytes().decode(), newline=""), strict=True))


def test_csv_keeps_names_as_text(hybrid, tmp_path):
    rows = {row["name"]: row for row in read_csv(hybrid, tmp_path)}
    assert float(rows["work"]["exclusive_s"]) == pytest.approx(WORK / 1e6)
    assert (rows["work"]["calls"], rows["work"]["counters.CYCLES"]) == (str(RANKS * STEPS), str(3 * WORK))
    assert {"'" + name if name[0] in "=@" else name for name in HOSTILE} <= set(rows)
    assert [(row["from"], row["to"], row["bytes"]) for row in read_csv(hybrid, tmp_path, "--table", "traffic")] == \
        [(str(rank), str((rank + 1) % RANKS), "510") for rank in range(RANKS)]


def test_csv_has_the_waits(hybrid, tmp_path):
    # Only rank 0 receives from a rank that works longer, by 300 ticks in each step.
    late = [row for row in read_csv(hybrid, tmp_path, "--table", "waits") if row["pattern"] == "late_sender"]
    assert [(row["rank"], float(row["seconds"])) for row in late] == [("0", pytest.approx(STEPS * 291e-6))]


def test_the_profile_of_some_seconds(hybrid, tmp_path):
    window = ("--time", "0.00106:0.0016")  # from 50 ticks into the second step's work, until its messages are done
    work = next(row for row in read_csv(hybrid, tmp_path, *window) if row["name"] == "work")
    assert float(work["exclusive_s"]) == pytest.approx(800e-6, rel=0.02) and work["calls"] == str(RANKS)
    assert [row["bytes"] for row in read_csv(hybrid, tmp_path, *window, "--table", "traffic")] == ["101"] * RANKS
    assert int(re.search(r"work (\d+)", export("folded", hybrid, *window, "--ranks", "3"))[1]) == \
        pytest.approx(350_000, rel=0.02)
    main = next(row for row in read_csv(hybrid, tmp_path, *window) if row["name"] == "main")
    assert int(main["inclusive_counters.CYCLES"]) == pytest.approx(3 * RANKS * 550, rel=0.1)


def test_a_cut_of_everything_has_the_same_records(hybrid, tmp_path):
    assert records(cut(hybrid, tmp_path / "all")) == records(hybrid)


def test_a_cut_by_rank_numbers_the_rest_anew(hybrid, tmp_path):
    found = records(cut(hybrid, tmp_path / "part", "--ranks", "2-3"))
    assert sorted(found) == [(0, 0), (0, 1), (1, 0), (1, 1)]

    def of(rank, record, field):
        return [event[field] for event in found[rank, 0] if event["record"] == record]

    # Only rank 2 to rank 3 remains, and on the reverse communicator those are 1 and 0.
    assert (of(0, "MpiIsend", "receiver"), of(1, "MpiIrecv", "sender")) == ([0] * STEPS, [1] * STEPS)
    assert of(1, "MpiIsend", "time") == of(1, "MpiIsendComplete", "time") == of(0, "MpiIrecv", "time") == []
    assert of(1, "MpiCollectiveEnd", "root") == [0] * STEPS
    assert report(tmp_path / "part").region("work")["exclusive_s"] == pytest.approx(STEPS * 700e-6)


@pytest.mark.parametrize("ranks", ["0-3", "0,1,3"])
def test_a_cut_is_valid_wherever_its_edges_fall(hybrid, tmp_path, ranks):
    pairs = [("Enter", "Leave"), ("MpiCollectiveBegin", "MpiCollectiveEnd"), ("ThreadFork", "ThreadJoin"),
             ("ThreadTeamBegin", "ThreadTeamEnd")]
    for shift in range(0, 1000, 19):
        start, end = 1000 + shift, 3000 + 7 * shift % 1000
        folder = cut(hybrid, tmp_path / "part", "--ranks", ranks, "--time", f"{start}.5e-6:{end}.5e-6")
        found = records(folder)
        for events in found.values():
            counts = Counter(event["record"] for event in events)
            assert all(counts[first] == counts[second] for first, second in pairs), (start, end)
            assert start - 10 <= events[0]["time"] and events[-1]["time"] <= end + 10
        assert len({sum(event["record"] == "MpiCollectiveEnd" for event in events)
                    for (_, thread), events in found.items() if thread == 0}) == 1
        # A message is there exactly if both of its ends were inside, and its length tells its step.
        expected = [100 + step for step in range(STEPS) if start <= 1000 * step + 112 and 1000 * step + 485 <= end]
        assert [event["msg_length"] for event in found[0, 0] if event["record"] == "MpiIsend"] == expected
        assert [event["msg_length"] for event in found[1, 0] if event["record"] in ("MpiIrecv", "MpiRecv")] == expected


@pytest.mark.parametrize("name", SCORE_P)
def test_archives_of_score_p(data, tmp_path, name):
    source = data / "traces" / name
    original, whole = records(source), report(source)
    assert records(cut(source, tmp_path / "all")) == original
    run("otf2-print", "--silent", "-Werror", tmp_path / "all" / "traces.otf2")
    half = whole["runtime_s"] / 2
    assert report(cut(source, tmp_path / "part", "--time", f"{half}:"))["runtime_s"] == pytest.approx(half, rel=0.01)
    slices, flows = slices_and_flows(export("perfetto", source))
    counts = Counter(event["record"] for events in original.values() for event in events)
    assert (len(slices) - len(flows), len(flows)) == (counts["Enter"], counts["MpiSend"] + counts["MpiIsend"])
    assert sum(values["calls"] for values in read_pprof(source, tmp_path).values()) == counts["Enter"]


def test_a_run_of_tares(lab):
    whole = lab.measure(lab.build(ROOT / "docs" / "examples" / "heat.c", "-O2", "-lm"))
    assert draw_folded(lab.last)["main"] == pytest.approx(1e9 * whole.region("main")["inclusive_s"], abs=100)
    assert {int(row["line"]): (int(row["entries"]), int(row["iterations"]))
            for row in read_csv(lab.last, lab.folder, "--table", "loops")} == whole.loops
    slices, _ = slices_and_flows(export("perfetto", lab.last))
    assert Counter(one["name"] for one in slices if one.get("cat") != "sample")["main"] == 1
    part = report(cut(lab.last, lab.folder / "part", "--time", f"{whole['runtime_s'] / 2}:"))
    assert part["runtime_s"] == pytest.approx(whole["runtime_s"] / 2, rel=0.01)
    assert (part["mode"] == "partial archive") == any(region["estimated"] for region in whole["regions"])


@pytest.mark.parametrize("source, launcher", [("messages.c", ["mpirun", "-np", 4]), ("openmp.c", [])])
def test_cuts_through_the_records_of_real_programs(lab, source, launcher):
    lab.run(*launcher, lab.build(source, "-O1", "-w", "-fopenmp", compiler="mpicc"))
    printed = run("otf2-print", "-A", lab.last / "traces.otf2").stdout
    rate, origin = map(int, re.search(r"Ticks per Seconds: (\d+), Global Offset: (\d+)", printed).groups())
    times = sorted((int(time) - origin) / rate
                   for time in re.findall(r"^(?:MPI|RMA|THREAD)\w+ +\d+ +(\d+)", printed, re.M))
    chance = random.Random(1)
    for _ in range(15):
        start, end = sorted(chance.sample(times, 2))
        ranks = chance.sample("0123", chance.randint(1, 4)) if launcher else "0"
        cut(lab.last, lab.folder / "part", "--time", f"{start}:{end + 1e-9}", "--ranks", ",".join(ranks))


def test_memory_does_not_grow_with_the_trace(tmp_path):
    small, large = (samples.wide(tmp_path / f"wide{steps}", 2, 10, steps) for steps in (20_000, 300_000))
    for options in (["export", "--format", "perfetto"], ["report", "--html", "-"],
                    ["export", "--format", "otf2", "--time", "1:", "-o", tmp_path / "part"]):
        peaks = []
        for source in (small, large):
            shutil.rmtree(tmp_path / "part", ignore_errors=True)
            peaks.append(samples.peak_megabytes(*options, source))
        # libotf2 fills a buffer of 4 MB. A copy of it and 3 MB of events are on their way between two threads.
        assert peaks[1] < peaks[0] + 5, options


@pytest.mark.parametrize("options, message", [
    ([], "perfetto, pprof, folded, csv, otf2"), (["--format", "otf2"], "needs --output FOLDER"),
    (["--format", "otf2", "-o", "."], "is not empty"), (["--format", "csv", "--table", "nothing"], "regions"),
    (["--format", "folded", "--table", "loops"], "no use for --table"), (["--format", "csv", "."], "takes one run"),
    (["--format", "perfetto", "--ranks", "9"], "none of these ranks"),
    (["--format", "perfetto", "--time", "5:"], "the trace ends at 0.006 s"),
    (["--format", "csv", "-o", "missing/table.csv"], "cannot write missing/table.csv"),
    (["--format", "pprof", "-o", "/dev/full"], "No space left"),
    (["--format", "perfetto", "-o", "/dev/full"], "No space left")])
def test_bad_requests(hybrid, options, message):
    assert message in tare("export", *options, hybrid, cwd=hybrid, status=2).stderr


def test_a_damaged_trace_leaves_the_earlier_output(hybrid, tmp_path):
    damaged = shutil.copytree(hybrid, tmp_path / "damaged")
    (damaged / "traces" / "1.evt").unlink()
    (tmp_path / "old").write_text("earlier")
    for options in ("export --format perfetto -o", "export --format csv -o", "report --html"):
        assert "the events of rank 1" in tare(*options.split(), tmp_path / "old", damaged, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["damaged", "old"]
    assert (tmp_path / "old").read_text() == "earlier"
