"""Builds programs with Tare's flag, runs them, and reads the results as a user would."""
import functools
import json
import os
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TARE_BUILD", ROOT / "build")).resolve()
TARE = BUILD / "bin" / "tare"
LLVM = os.environ.get("TARE_LLVM", "19")
CC, CXX = f"clang-{LLVM}", f"clang++-{LLVM}"
FC = "flang-new-19" if LLVM == "19" else f"flang-{LLVM}"

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("TARE_")} | {
    "OMPI_CC": CC, "OMPI_CXX": CXX, "OSHMEM_CC": CC, "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe", "COLUMNS": "120"}


class CommandFailed(AssertionError):
    pass


def run(*command, cwd=None, env=None, status=0, timeout=300, **options):
    """Runs a command and insists on its exit status, unless that is None."""
    result = subprocess.run([str(word) for word in command], cwd=cwd, timeout=timeout, text=True, errors="replace",
                            env=ENVIRONMENT | {name: str(value) for name, value in (env or {}).items()},
                            **({"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options))
    if status not in (None, result.returncode):
        raise CommandFailed(f"{shlex.join(result.args)} gave {result.returncode}:\n"
                            f"{(result.stdout or '')[-3000:]}{result.stderr[-3000:]}")
    return result


def tare(*arguments, **options):
    return run(TARE, *arguments, **options)


@functools.cache
def flags(*options):
    return tuple(tare("flags", *options).stdout.split())


def compiler_for(source):
    suffix = Path(source).suffix.lower()
    return FC if suffix in (".f", ".f90") else CXX if suffix in (".cpp", ".cc") else CC


def build(output, source, *options, plain=False, compiler=None, tare_options=()):
    fortran = ("--fortran",) if compiler_for(source) == FC else ()
    result = run(compiler or compiler_for(source), *(() if plain else flags(*fortran, *tare_options)), source,
                 *options, "-o", output, cwd=Path(output).parent)
    assert plain or result.stderr == "", result.stderr
    return Path(output)


class Report(dict):
    """The JSON of `tare report`, with look-ups by name."""

    def region(self, name):
        found = [region for region in self["regions"] if region["name"] == name]
        assert len(found) == 1, f"{name} is not once among {[region['name'] for region in self['regions']]}"
        return found[0]

    @property
    def calls(self):
        totals = {}
        for region in self["regions"]:
            if region["calls"] is not None:
                totals[region["name"]] = totals.get(region["name"], 0) + region["calls"]
        return totals

    @property
    def paths(self):
        names = []
        for path in self["callpaths"]:
            names.append((names[path["parent"]] + "/" if path["parent"] >= 0 else "") + path["name"])
        return dict(zip(names, self["callpaths"]))

    @property
    def loops(self):
        return {loop["line"]: (loop["entries"], loop["iterations"]) for loop in self["loops"]}


def report(directory, *options, libraries=False):
    """The test programs sleep or read the clock in place of work, so that counts as their own time."""
    options += () if libraries else ("--fold-libraries",)
    return Report(json.loads(tare("report", "--json", *options, directory).stdout))
