"""Samples: against perf, against their own error bar, and what they cost."""
import subprocess
import time

from support import real
from support.tare import ROOT, TARE, build, flags, report, run, tare
from . import perf
from .programs import PROGRAMS
from .timing import best, last_run, show, show_ratio, timed

QUIET = {"status": None, "stdout": subprocess.DEVNULL}


def lammps(steps):
    return ["lmp", "-in", real.WORKLOADS / "melt.lmp", "-var", "steps", steps, "-log", "none"]


def against_perf(folder, label, plain, ours):
    counts = perf.record(folder, *plain)
    timed(folder, *ours, **QUIET)
    perf.compare(label, counts, report(last_run(folder), libraries=True))


def error_bar(folder):
    """One loop has two callers, who give it a quarter and three quarters of its work."""
    program = build(folder / "sampled", ROOT / "test/programs/sampled.c", "-O2", "-lm", plain=True)
    covered, runs = 0, 100
    for _ in range(runs):
        timed(folder, TARE, "run", program, "shares", env={"SECONDS_EACH": 0.5})
        result = report(last_run(folder))
        share = result.region("three_quarters")["inclusive_s"] / result.region("shares")["inclusive_s"]
        covered += abs(share - 0.75) <= result["share_error"]
    show(f"the stated error covers the true share, of {runs} runs", f"{covered}", "95", covered >= 95)


def naming(folder):
    """The finish of a killed run, in which the names take nearly all the time."""
    run("timeout", "-s", "KILL", 10, TARE, "run", "--output", folder / "killed", *lammps(9000), cwd=folder, **QUIET)
    start = time.perf_counter()
    tare("recover", folder / "killed")
    seconds = time.perf_counter() - start
    show("LAMMPS: the finish, with its names", f"{seconds:.3f} s", "at most 0.2 s", seconds <= 0.2)


def main(folder, rounds):
    against_perf(folder, "LAMMPS", lammps(850), [TARE, "run", *lammps(850)])
    naming(folder)
    for name in ("bzip2", "lua"):
        make, prepare, _ = PROGRAMS[name]
        plain, arguments = make(folder / f"{name}-plain", "-g"), prepare(folder)
        against_perf(folder, name, [plain, *arguments], [make(folder / name, " ".join(flags())), *arguments])
        times = best(rounds, plain=lambda: timed(folder, plain, *arguments, **QUIET)[0],
                     ours=lambda: timed(folder, TARE, "run", plain, *arguments, **QUIET)[0])
        show_ratio(f"{name}: slowdown under tare run ({times['plain']:.1f} s)", times["ours"] / times["plain"], 1.01)
    error_bar(folder)
