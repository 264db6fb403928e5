"""What tracing adds to a launch, beside what CUPTI alone adds. It needs a GPU."""
from pathlib import Path

from support.cuda import HAS_GPU, linking, nvcc
from support.tare import ROOT, build, report
from .timing import best, last_run, show, timed


def main(folder, rounds):
    if not HAS_GPU:
        print("There is no GPU.")
        return
    tool = build(folder / "tool.so", Path(__file__).with_name("cupti_tool.c"), "-O2", "-shared", "-fPIC",
                 *linking("cupti"), plain=True)

    def compare(measure, plain, ours):
        return best(rounds, plain=lambda: measure(plain), floor=lambda: measure(plain, env={"LD_PRELOAD": tool}),
                    ours=lambda: measure(ours))

    programs = nvcc(folder / "plain", plain=True), nvcc(folder / "ours")
    for scene, count in ("flood", 100_000), ("lockstep", 10_000):
        def own_time(program, env=None):
            return float(timed(folder, program, scene, count, env=env)[1].stdout.split()[1])

        times = compare(own_time, *programs)
        show(f"{scene}, us a kernel: plain, with CUPTI alone, with Tare",
             " ".join(f"{1e6 * time / count:.2f}" for time in times.values()))
    programs = [build(folder / name, ROOT / "docs/examples/eigensolver.c", "-O2", *linking("cusolver", "cudart", "m"),
                      plain=name == "plain") for name in ("plain", "ours")]
    times = compare(lambda program, env=None: timed(folder, program, 2048, 32, env=env)[0], *programs)
    show("the eigensolver, s for the process: the same three", " ".join(f"{time:.2f}" for time in times.values()))
    show("  its kernels", sum(row["calls"] for row in report(last_run(folder))["gpu"]["kernels"]))
