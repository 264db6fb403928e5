"""What Tare adds to a call of OpenSHMEM, against the two clock reads that it needs."""
from pathlib import Path

from support.tare import build
from .timing import show, timed

SOURCE = Path(__file__).with_name("shmem.c")


def main(folder, rounds):
    programs = [build(folder / name, SOURCE, "-O2", compiler="oshcc", plain=name == "plain")
                for name in ("plain", "ours")]
    plain, ours = {}, {}
    for _ in range(rounds):
        for program, times in zip(programs, (plain, ours)):
            output = timed(folder, "mpirun", "-np", 1, "--mca", "memory", "^patcher", program)[1].stdout
            for name, time in map(str.split, output.splitlines()):
                times[name] = min(float(time), times.get(name, float("inf")))
    clock = plain.pop("clock")
    show("two bare clock reads", f"{clock:.1f} ns")
    for name, time in plain.items():
        show(f"{name}: {ours[name] - time:.1f} ns on top of {time:.1f}", f"{(ours[name] - time) / clock:.3f}x")
