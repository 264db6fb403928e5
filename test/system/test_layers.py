"""Folders depend on each other only as the table in docs/architecture.md says."""
import re

from support.tare import ROOT

SEARCHED = ("include/", "runtime/", "tools/")
SOURCES = sorted(str(path.relative_to(ROOT)) for top in (*SEARCHED, "plugin/") for path in (ROOT / top).rglob("*")
                 if path.suffix in (".c", ".h", ".cpp"))


def read_table():
    """All that each folder may use. A row can name only the folders above it, so there is no cycle."""
    allowed = {}
    for folders, uses in re.findall(r"(?m)^\| (`\S+/`.*?) \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text()):
        named = set(re.findall(r"`(\S+?)`", uses))
        reached = named.union(*(allowed[name] for name in named if name.endswith("/")))
        allowed |= dict.fromkeys(re.findall(r"`(\S+?)`", folders), reached)
    return allowed


ALLOWED = read_table()


def folder_of(path):
    return max((folder for folder in ALLOWED if path.startswith(folder)), key=len)


def may_include(source, header):
    own = folder_of(source)
    return folder_of(header) == own or bool({header, folder_of(header)} & ALLOWED[own])


def includes_of(source):
    for name in re.findall(r'(?m)^#include ["<](\S+)[">]', (ROOT / source).read_text()):
        yield from (top + name for top in SEARCHED if top + name in SOURCES)


def test_every_include_is_in_the_table():
    edges = [(source, header) for source in SOURCES for header in includes_of(source)]
    assert len(edges) > len(SOURCES) / 2
    assert [edge for edge in edges if not may_include(*edge)] == []


def test_every_folder_has_its_row():
    folders = {source.rpartition("/")[0] + "/" for source in SOURCES if not source.startswith("include/")}
    assert folders - {"runtime/record/bind/", "runtime/record/sample/"} == set(ALLOWED) - {"include/"}


def test_the_table_forbids_something():
    assert may_include("tools/report/text.c", "runtime/trace/definitions.h")
    assert not may_include("tools/waits/walk.c", "tools/report/report.h")
    assert not may_include("runtime/adapters/openmp/tasks.c", "runtime/record/thread.h")
    assert not may_include("runtime/record/run.c", "runtime/trace/definitions.h")
