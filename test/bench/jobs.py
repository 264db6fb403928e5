"""Whole parallel jobs with default settings, finish included, against their plain builds."""
import collections
import os
import re
import statistics

from support import real
from support.tare import TARE, build, flags, report, run
from .timing import last_run, show, show_error, show_ratio, timed

RANKS, THREADS = ("mpirun", "-np", 2), ("env", "OMP_NUM_THREADS=2", "OMP_PROC_BIND=true")
PROFILE = {"TARE_MODE": "profile"}
# The source, its launcher, its arguments, and the slowdown that is allowed.
JOBS = {
    "halo": ("halo.c", RANKS, (2000, 150_000), 1.15),
    "short_halo": ("halo.c", RANKS, (200, 500_000), 1.7),
    "stencil": ("stencil.c", THREADS, (128, 80_000), 1.10),
} | {name: ("others.c", THREADS if name in ("locks", "tasks") else RANKS, (name, 700), 1.10)
     for name in ("wildcards", "neighbours", "one_sided", "uneven", "locks", "tasks")}


def programs(folder, source):
    return [build(folder / name, real.WORKLOADS / source, "-O2", "-fopenmp", "-Wl,--as-needed", compiler="mpicc",
                  plain=name == "plain") for name in ("plain", "ours")]


def reported(folder):
    """The time that the program's own timer spans."""
    result = report(last_run(folder))
    ends = sum(result.region(name)["inclusive_s"] for name in ("MPI_Init", "MPI_Finalize") if name in result.calls)
    return (result.region("main")["inclusive_s"] - ends) / result["ranks"] if ends else result["runtime_s"]


def median_ratio(rounds, ours, plain):
    """A guest's cores move about on the host, which can double the time of a message. So only runs that
    follow each other are compared."""
    return statistics.median(one[ours] / one[plain] for one in rounds)


def job(folder, rounds, name):
    source, launcher, arguments, allowed = JOBS[name]
    plain, ours = programs(folder, source)
    results = [{} for _ in range(rounds)]
    for one in results:
        one["ours"] = timed(folder, *launcher, ours, *arguments)[0]
        one["reported"] = reported(folder)
        one["plain"], output = timed(folder, *launcher, plain, *arguments)
        one["own"] = float(output.stdout)
        one["profile"] = timed(folder, *launcher, ours, *arguments, env=PROFILE)[0]
    step = statistics.median(one["own"] for one in results) / arguments[-1]
    show_ratio(f"{name}, steps of {1e6 * step:.1f} us", median_ratio(results, "ours", "plain"), allowed)
    show("  in profile mode", f"{median_ratio(results, 'profile', 'plain'):.3f}x")
    show_error("  reported time", median_ratio(results, "reported", "own"), 1, 3)


def hpcc(folder, rounds):
    plain, ours = (real.hpcc(folder / name, flag) for name, flag in (("plain_hpcc", ""), ("our_hpcc", flags()[0])))
    settings = (plain.parent / "hpccinf.txt").read_text().replace("200 Ns", "2000 Ns")
    (folder / "hpccinf.txt").write_text(re.sub(r"2 +Ps", "1 Ps", settings))
    results = [{program: timed(folder, *RANKS, program)[0] for program in (plain, ours)} for _ in range(rounds)]
    show_ratio("HPCC", median_ratio(results, ours, plain), 1.10)


def long_job(folder, _):
    """SECONDS=3600 gives the hour."""
    ours = programs(folder, "halo.c")[1]
    steps = 130_000 * int(os.environ.get("SECONDS", 120))
    seconds, output = timed(folder, *RANKS, ours, 2000, steps, timeout=10_000)
    result = report(last_run(folder))
    show(f"a job of {seconds:.0f} s: trace for each rank",
         f"{(last_run(folder) / 'traces' / '0.evt').stat().st_size / 1e6:.1f} MB")
    wait = seconds - float(output.stdout) - result.region("MPI_Init")["inclusive_s"] / 2
    show("  wait at its end", f"{100 * wait / seconds:.2f}%", "at most 2%", wait <= 0.02 * seconds)
    exact = result.calls["MPI_Allreduce"] == 4 * steps and result["traffic"][0]["count"] == 2 * steps
    show("  counts of calls and messages", "exact" if exact else "wrong", "exact", exact)
    text = run("otf2-print", "-L", 0, last_run(folder) / "traces.otf2").stdout
    times = [int(found) for found in re.findall(r"^MPI_IRECV +0 +(\d+)", text, re.M)]
    end = int(re.search(r"^PROGRAM_END +0 +(\d+)", text, re.M)[1])
    tenths = len({10 * (found - times[0]) // (end - times[0]) for found in times})
    show("  tenths of the run that have messages in the trace", f"{tenths}", "10", tenths == 10)


def large_jobs(folder, _):
    """The samples that perf takes in the finish. Ranks that wait for a core do not spin."""
    ours = programs(folder, "halo.c")[1]
    for ranks in 2, 8, 64:
        env = {"OMPI_MCA_mpi_yield_when_idle": 1}
        timed(folder, "perf", "record", "-q", "-F", 4000, "-o", "perf.data", "mpirun", "-np", ranks, ours, 20, 2000,
              env=env)
        rows = run("perf", "script", "-F", "comm,ip,dso", cwd=folder).stdout.splitlines()
        samples = sum(row.split()[0] == TARE.name or "tare-replay" in row or "libglib" in row for row in rows)
        show(f"CPU time of the finish for each of {ranks} ranks", f"{samples / 4 / ranks:.1f} ms")


def files(folder, _):
    ours = programs(folder, "halo.c")[1]
    timed(folder, "strace", "-f", "-o", "calls", "-e", "trace=%file", "mpirun", "-np", 4, ours, 2000, 20_000)
    calls = re.findall(r'^\d+ +(\w+)\([^"]*"[^"]*(tare-ours-[^"]*)"(.*)', (folder / "calls").read_text(), re.M)
    kinds = collections.Counter(call for call, *_ in calls)
    show("operations on paths in the run, for each of 4 ranks", f"{kinds.total() / 4:.0f}")
    show("  " + ", ".join(f"{call} {count / 4:.0f}" for call, count in kinds.most_common(6)), "")


def main(folder, rounds, *names):
    others = {"hpcc": hpcc, "long": long_job, "large": large_jobs, "files": files}
    for name in names or JOBS | others:
        if name in JOBS:
            job(folder, rounds, name)
        else:
            others[name](folder, rounds)
