"""Random loop nests with and without the flag: how often the vectoriser's choice or a result differs."""
import random

from support.loop_nests import KERNELS, C, Fortran, Nests, vectorised
from support.tare import run
from .timing import show


def main(folder, rounds):
    for language in C, Fortran:
        for options in "-O2", "-O3 -march=native -ffast-math":
            loops = other_loops = other_results = 0
            for seed in range(100, 100 + 2 * rounds):
                source = folder / f"a{language.suffix}"
                source.write_text(Nests(random.Random(seed), language()).program())
                plain, ours = (vectorised(folder / name, source, options, name == "plain")
                               for name in ("plain", "ours"))
                loops += plain.total()
                other_loops += max((plain - ours).total(), (ours - plain).total())
                rows = (run(folder / name, cwd=folder).stdout.splitlines() for name in ("plain", "ours"))
                other_results += sum(left != right for left, right in zip(*rows, strict=True))
            show(f"{language.__name__}, {options}: of {loops} vectorised loops differ", f"{other_loops}", "none",
                 not other_loops)
            show(f"  of {2 * rounds * KERNELS} results", f"{other_results}", "none", not other_results)
