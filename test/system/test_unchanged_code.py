"""Counting leaves the optimiser's decisions, and so the results, as they are without the flag."""
import random
import re

import pytest

from support.loop_nests import C, Fortran, Nests, vectorised
from support.noise import timing, up_to_three_tries
from support.tare import CC, LLVM, build, flags, report, run, tare

FAST = "-O3 -march=native -ffast-math"
GUARDED = """static inline float poly(float x) { float p = 0; for (int j = 0; j < 4; j++) p = p * x + j; return p; }
    float a[4096], b[4096];
    __attribute__((noinline)) void apply(int n) { for (int i = 0; i < n; i++) b[i] = a[i] > .3f ? poly(a[i]) : 0; }
    int main(int count, char **words) { for (int k = 0; k < 4096; k += 4) a[k] = 1; apply(4092 + count); }"""


def counts(result):
    return {(loop["line"], loop["end_line"]): (loop["entries"], loop["iterations"]) for loop in result["loops"]
            if not loop["counts_estimated"]}


def lowered(lab, text, *options):
    """The IR of the function `f` after the pass, as the verifier has accepted it."""
    code = run(CC, *flags(), *options, "-S", "-emit-llvm", "-o", "-", lab.write("a.c", text)).stdout
    run(f"opt-{LLVM}", "-passes=verify", "-disable-output", input=code)
    assert "call i64 @llvm.annotation" not in code and "@llvm.assume(i1 true" not in code
    return re.search(r"^define .*? @f\(.*?^}", code, re.M | re.S)[0]


def updates(code):
    return len(re.findall(r"store i64 .*!nosanitize", code))


@pytest.mark.parametrize("options", ["-O2", FAST])
@pytest.mark.parametrize("language, seed", [(C, 0), (C, 1), (C, 2), (Fortran, 0), (Fortran, 1)])
def test_random_nests_are_vectorised_alike_and_give_the_same_bits(lab, language, seed, options):
    source = lab.write(f"a{language.suffix}", Nests(random.Random(seed), language()).program())
    plain, ours = (vectorised(lab.folder / name, source, options, name == "plain") for name in ("plain", "ours"))
    assert ours == plain and plain
    optimised = counts(lab.measure(lab.folder / "ours"))
    assert lab.output.stdout == run(lab.folder / "plain").stdout
    if options == "-O2":  # else rounding may decide a condition
        assert optimised.items() <= counts(lab.measure(lab.build(source, "-O0"))).items() and len(optimised) > 20


@pytest.mark.parametrize("options", ["-O2", "-O3 -march=native"])
def test_a_short_loop_under_a_condition_is_counted_in_vectors(lab, options):
    source = lab.write("a.c", GUARDED)
    plain, ours = (vectorised(lab.folder / name, source, options, name == "plain") for name in ("plain", "ours"))
    result = lab.measure(lab.folder / "ours")
    assert ours == plain and plain and result.loops[1] == (1024, 4096) and result.calls["poly"] == 1024
    assert not any(row["counts_estimated"] for row in result["loops"] + result["regions"])


@pytest.mark.parametrize("options", ["-O2 -ffast-math", "-O2 -flto=thin"])
def test_a_count_that_gives_way_is_marked_and_can_be_had(lab, options):
    source = lab.write("a.c", GUARDED)
    result = lab.measure(lab.build(source, *options.split()))
    assert [loop["line"] for loop in result["loops"] if loop["counts_estimated"]] == [1]
    assert result.region("poly")["counts_estimated"] and result.loops[3] == (1, 4093)
    assert re.search(r"~16,372 +~4,093 .*--exact", tare("report", lab.last).stdout, re.S)
    exact = lab.measure(lab.build(source, *options.split(), tare_options=["--exact"]))
    assert exact.loops[1] == (1024, 4096) and "--exact" not in str(exact["notes"])


@pytest.mark.parametrize("kind", ["-flto", "-flto=thin"])
def test_a_function_from_another_file_is_inlined_and_vectorised(lab, kind):
    part = lab.write("part.c", "float scale(float x) { return 0.5f * x + 1; }")
    source = lab.write("a.c", """float scale(float), a[2048];
        int main(int n, char **v) { for (int i = 0; i < 2047 + n; i++) a[i] = scale(a[i]); return a[n] > 5; }""")
    program = lab.build(source, part, "-O2", kind, "-fuse-ld=lld")
    assert re.search(r"addps|fadd\s+v|fmla\s+v", run(f"llvm-objdump-{LLVM}", "-d", program).stdout)
    assert lab.measure(program).loops == {2: (1, 2048)}


@pytest.mark.parametrize("made_with_flag", [False, True])
def test_a_profile_is_used_whole(lab, made_with_flag):
    source = lab.write("a.c", """#include <stdio.h>
        static inline void each(int n) { for (int i = 0; i < n; i++) putchar(10); }
        int main(int count, char **words) {
            for (int i = 0; i < 10; i++) {
                if (i % 3) each(2);
                for (int j = 0; j < count; j++) {}
            }
        }""")
    lab.run(lab.build(source, "-O2", "-fprofile-generate", plain=not made_with_flag), LLVM_PROFILE_FILE="raw")
    run(f"llvm-profdata-{LLVM}", "merge", "raw", "-o", "profile", cwd=lab.folder)
    for plain in True, False:
        program = lab.build(source, "-O2", "-Werror", "-fprofile-use=profile", plain=plain)
    assert lab.measure(program).loops == {2: (6, 12), 4: (1, 10), 6: (10, 10)}


def test_a_nest_of_known_size_needs_only_its_probe(lab):
    code = lowered(lab, """void f(double (*a)[100]) {
        for (int j = 0; j < 50; j++) for (int i = 1; i < 100; i++) a[j][i] += a[j][i - 1]; }""", "-O2")
    assert updates(code) == 1


def test_no_counter_is_stored_inside_a_vectorised_loop(lab):
    code = lowered(lab, GUARDED.replace("apply", "f"), "-O2")
    body = re.search(r"^vector\.body:.*?^\s*br ", code, re.M | re.S)[0]
    assert updates(body) == 0 < updates(code) and re.search(r"phi <\d+ x i32>", body)


def test_a_cycle_with_two_ways_in_is_not_taken_for_one_trip(lab):
    source = lab.write("a.c", """volatile int sink;
        int main(int count, char **words) {
            for (int i = 0; i < 9 + count; i++) {
                int left = 3;
                if (sink) goto second;
            first: sink = 0;
            second: for (int k = 0; k < 2; k++) sink = 0;
                if (--left > sink) goto first;
            }
        }""")
    assert lab.measure(lab.build(source, "-O2")).loops[7] == (30, 60)


@up_to_three_tries
@pytest.mark.parametrize("mode", ["auto", "full"])
def test_the_compensated_total_is_the_plain_programs(lab, mode):
    source = lab.write("a.c", """#include <stdio.h>
        #include <time.h>
        __attribute__((noinline)) double work(double x) { for (int i = 0; i < 400; i++) x = 1 / (x + i); return x; }
        int main(void) {
            double x = 1;
            for (int i = 0; i < 200000; i++) x = work(x);
            printf("%f %f", (double)clock() / CLOCKS_PER_SEC, x);
        }""")
    plain = float(run(build(lab.folder / "plain", source, "-O2", plain=True)).stdout.split()[0])
    lab.run(lab.build(source, "-O2"), mode=mode)
    result = report(lab.last)
    assert 0 < result["uncertainty_s"] < 0.05 * result["runtime_s"] < 0.05 * result["raw_runtime_s"]
    with timing():
        assert result["runtime_s"] - result["threads"][0]["preempted_s"] == pytest.approx(plain, rel=0.15)
