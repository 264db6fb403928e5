import random
import re

import pytest

from conftest import PROGRAMS
from support.random_programs import generate
from support.tare import CC, flags, run

LEVELS = ["-O0", "-O1", "-O2", "-O3", "-O2 -flto=thin", "-O3 -flto", "-O2 -flto=thin -fuse-ld=lld", "-O2 -g0 -fPIC"]


def stated_loops(name):
    lines = (PROGRAMS / name).read_text().splitlines()
    return {number: (int(match[1]), int(match[2])) for number, line in enumerate(lines, 1)
            if (match := re.search(r"loop (\d+) (\d+)$", line))}


@pytest.mark.parametrize("level", LEVELS)
def test_c_loops_count_the_same_however_they_are_optimised(lab, level):
    result = lab.measure(lab.build("loops.c", *level.split()))
    assert lab.output.stdout == run(lab.build("loops.c", plain=True)).stdout
    estimated = {loop["line"]: stated_loops("loops.c")[loop["line"]] for loop in result["loops"]
                 if loop["counts_estimated"]}
    assert result.loops | estimated == stated_loops("loops.c") and len(estimated) == ("thin" in level)
    assert result.calls == {"main": 1, "clear": 101, "dot3": 900, "find": 2, "shapes": 1}
    assert (result.region("find")["file"], result.region("find")["line"]) == (str(PROGRAMS / "loops.c"), 26)


@pytest.mark.parametrize("level", LEVELS[:4] + ["-O2 -flto"])
def test_fortran_loops_and_names(lab, level):
    result = lab.measure(lab.build("loops.f90", *level.split()))
    # Unoptimised code has Flang's runtime fill an array.
    assert result.loops == stated_loops("loops.f90") | ({} if level == "-O0" else {34: (1, 100)})
    assert result.calls == {"main": 1, "grid::flux": 3}
    assert result.region("grid::flux")["line"] == 5


def test_inlining_and_vectorisation_are_unchanged(lab):
    def remarks(*options):
        text = run(CC, *options, "-O3", "-Rpass=inline|loop-vectorize|loop-idiom", "-c", PROGRAMS / "loops.c",
                   cwd=lab.folder).stderr
        return sorted(re.findall(r"loops.c:(\d+):\d+: remark: ('\w+' inlined into|vectorized loop|Transformed)", text))

    assert remarks(*flags()) == remarks() and len({kind for _, kind in remarks()}) >= 3


def test_a_pure_function_with_a_loop_is_still_hoisted(lab):
    source = lab.write("a.c", """
        __attribute__((noinline)) static int length(const char *s) { int n = 0; while (s[n] > 1) n++; return n; }
        int main(int c, char **v) { int s = 0; for (int i = 0; i < length(v[0]); i++) s += v[0][i]; return !s; }""")
    assert lab.measure(lab.build(source, "-O2")).calls["length"] == 1


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_agree_with_their_own_counts(lab, seed):
    generator = random.Random(seed)
    source = lab.write("random.cpp", generate(generator))
    result = lab.measure(lab.build(source, "-w", *LEVELS[seed].split()), mode=generator.choice(["auto", "full"]))
    assert lab.output.stdout == run(lab.build(source, "-w", "-O1", plain=True)).stdout
    own = {int(line): (int(a), int(b)) for line, a, b in map(str.split, lab.output.stdout.splitlines()[:-1])}
    assert {f"f{i}(int)": own[i][0] for i in own if i < 8} == {name: count for name, count in result.calls.items()
                                                               if name != "main" and count}
    assert all(result.loops[line] == own[line] for line in own if line >= 8) and len(own) > 3
