"""Compensation across two ranks or threads, and the cost of a message and of an OpenMP construct."""
from pathlib import Path

from support.tare import build, report
from .probes import COUNTER, FULL, SOURCE
from .timing import best, last_run, show, show_ratio, timed

MEETINGS = Path(__file__).with_name("meetings.c")
LAUNCHERS = dict.fromkeys(("master", "halo", "allreduce", "pingpong"), ("mpirun", "-np", 2))
# Where a tight loop happens to lie can halve its speed.
OPTIONS = "-O2", "-fopenmp", "-falign-functions=64", "-falign-loops=64"
TWO_THREADS = {"OMP_NUM_THREADS": 2, "OMP_PROC_BIND": "true"}


def own_times(folder, program, pattern, *sizes, env=None):
    """Time and waiting time of the first, then of the second, by the program's own clock."""
    launcher = LAUNCHERS.get(pattern, ())
    lines = timed(folder, *launcher, program, pattern, *sizes, env=({} if launcher else TWO_THREADS) | (env or {}))
    return tuple(float(word) for line in sorted(lines[1].stdout.splitlines()) for word in line.split()[1:])


def reported_times(directory):
    paths = report(directory)["callpaths"]
    for name in ("first", "second"):
        index = next(index for index, path in enumerate(paths) if path["name"] == name)
        yield paths[index]["inclusive_s"]
        yield sum(path["inclusive_s"] for path in paths if path["parent"] == index and path["name"] != "seen")


def compensation(folder, rounds, plain, ours, most=5,
                 settings=((10, FULL), (20, FULL), (500, COUNTER), (1000, COUNTER), (2000, COUNTER))):
    step = min(own_times(folder, plain, "alone", 1, 1000, 4000)[0] for _ in range(3)) / 4e6
    for pattern in ("master", "halo", "allreduce", "barrier"):
        for nanoseconds, env in settings:
            sizes = 200, 400_000 // nanoseconds, round(nanoseconds * 1e-9 / step)

            def measure():
                raw = own_times(folder, ours, pattern, *sizes, env=env)[2]
                return raw, *reported_times(last_run(folder))

            times = best(rounds, plain=lambda: own_times(folder, plain, pattern, *sizes), ours=measure)
            true, (raw, *found) = times["plain"], times["ours"]
            error = 100 * max((a - b for a, b in zip(found, true)), key=abs) / true[0]
            # The second has next to no probes, so subtracting on each alone leaves it its raw time.
            show(f"{pattern}, {nanoseconds} ns a call{', counter' * ('TARE_COUNTERS' in env)} "
                 f"(subtracting alone: {100 * (raw - true[2]) / true[0]:+.0f}%)", f"{error:+.1f}%", f"within {most}%",
                 abs(error) <= most)


def default_mode(*arguments):
    counter = COUNTER | {"TARE_MODE": "auto"}
    compensation(*arguments, 3, ((20, {}), (2000, {}), (20, counter), (2000, counter)))


def overlap(folder, rounds, *_):
    """Two programs that take different times, but look the same once each call reads the clock."""
    plain, ours = (build(folder / name, SOURCE, "-O2", "-lpapi", plain=name == "bare") for name in ("bare", "probed"))
    calls, steps = 5_000_000, 8

    def reported(what):
        timed(folder, ours, what, calls, steps, env=FULL)
        result = report(last_run(folder))
        return [1e9 * result[key] / calls for key in ("raw_runtime_s", "runtime_s")]

    for what, words in ("call", "each needs the last one's result"), ("apart", "they are independent"):
        times = best(rounds, plain=lambda: float(timed(folder, plain, what, calls, steps)[1].stdout),
                     ours=lambda: reported(what))
        show(f"ns a call if {words}: plain, raw, compensated",
             " ".join(f"{time:.1f}" for time in (times["plain"], *times["ours"])))


def costs(folder, rounds, plain, ours):
    clock = build(folder / "clock", SOURCE, "-O2", "-lpapi", plain=True)
    read = min(float(timed(folder, clock, "clock", 10**7)[1].stdout) for _ in range(rounds)) / 2

    def added(pattern, count, *sizes, env=FULL, ours=ours):
        times = best(rounds, **{name: lambda program=program: own_times(folder, program, pattern, count, *sizes,
                                                                        env=env)
                                for name, program in (("plain", plain), ("ours", ours))})
        return 1e9 * (times["ours"][0] - times["plain"][0]) / count

    for what, calls in ("a zero-byte message gains", 0), ("  where some function is only counted,", 100_000):
        message = added("pingpong", 200_000, 0, calls, env={}) / 2
        show_ratio(f"{what} {message:.0f} ns; in clock reads", message / read, 9)
    one, two = (added("alone", 1, 5_000_000, 1, env=FULL | {"OMP_NUM_THREADS": threads}) for threads in (1, 2))
    show_ratio("probe cost on two threads against one", two / one, 1.1)
    tool = build(folder / "tool.so", MEETINGS.with_name("clock_tool.c"), "-O2", "-shared", "-fPIC", plain=True)
    with_tool = build(folder / "with_tool", MEETINGS, *OPTIONS, tool, compiler="mpicc", plain=True)
    for pattern, reads in (("barrier", 2), ("critical", 3), ("fork", 8)):
        cost = added(pattern, 200_000, 0, 0)
        show(f"OpenMP {pattern} gains {cost:.0f} ns; against its {reads} clock reads", f"{cost / reads / read:.3f}x")
        show("  with default settings", f"{added(pattern, 200_000, 0, 0, env={}):.0f} ns")
        floor = added(pattern, 200_000, 0, 0, ours=with_tool)
        show(f"  with a tool that only reads the clock, {floor:.0f} ns", f"{floor / reads / read:.3f}x")


def main(folder, rounds, *names):
    plain, ours = (build(folder / name, MEETINGS, *OPTIONS, compiler="mpicc", plain=name == "plain")
                   for name in ("plain", "ours"))
    for part in compensation, default_mode, overlap, costs:
        if part.__name__ in names or not names:
            part(folder, rounds, plain, ours)
