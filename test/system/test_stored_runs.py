"""Runs that an earlier Tare has stored give the counts and times that it reported itself.

Each folder in the archive has a `run` and that version's `report.json`. The programs are hybrid.c (`trace`, `profile`,
and killed: `spool`, `profile-spool`), messages.c and threads.cpp, from test/programs.
"""
import collections
import json
import tarfile

import pytest

from support.tare import ROOT, Report, report, run, tare

# The tables, and the columns that tell their rows apart.
TABLES = {"regions": ("name", "file", "line"), "loops": ("function", "line"), "threads": ("rank", "thread"),
          "traffic": ("kind", "from", "to"), "values": ("name",), "files": ("name",), "leaks": ("function", "line")}
FACTS = "complete", "runtime_s", "raw_runtime_s", "parameters", "program", "command", "mode", "ranks", "counters"


def assert_holds(new, old, where):
    """A report may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{where}/{key}")
    else:
        assert new == (pytest.approx(old, rel=1e-9, abs=1e-9) if isinstance(old, float) else old), where


def rows(result, table):
    return {tuple(row[column] for column in TABLES[table]): row for row in result[table] or []}


def waits(result):
    totals = collections.Counter()
    for wait in result["waits"] or []:
        if wait["call"] != "MPI_Test":  # polling has become waiting
            totals[wait["pattern"], wait["rank"], wait["thread"]] += wait["seconds"]
    return {key: seconds for key, seconds in totals.items() if seconds > 0.01}


@pytest.mark.parametrize("name", ["trace", "profile", "spool", "profile-spool", "messages-trace", "threads-trace"])
def test_same_counts_and_times(tmp_path, name):
    with tarfile.open(ROOT / "test/stored/profile1-spool2.tar.xz") as archive:
        archive.extractall(tmp_path)
    directory = tmp_path / name / "run"
    old, new = Report(json.loads((tmp_path / name / "report.json").read_text())), report(directory)
    assert_holds(new, {fact: old[fact] for fact in FACTS}, name)
    for thread in old["threads"] + new["threads"]:  # the body of an OpenMP construct has become the user's time
        kinds = thread["seconds_by_kind"]
        kinds["user"] = kinds.get("user", 0) + kinds.pop("openmp", 0)
    for table in TABLES:
        assert rows(new, table).keys() == rows(old, table).keys()
        assert_holds(rows(new, table), rows(old, table), table)
    assert new.paths.keys() == old.paths.keys()
    assert_holds(new.paths, {path: {key: value for key, value in row.items() if key != "parent"}
                             for path, row in old.paths.items()}, "callpaths")
    assert waits(new) == pytest.approx(waits(old), rel=1e-6)
    tare("check", directory)
    if "profile" not in name:
        run("otf2-print", "--silent", "--warnings-as-errors", directory / "traces.otf2")
