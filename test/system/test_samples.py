"""Time by line, loop and library, with the flag and without it."""
import json
import re
import shutil
import sys
from collections import Counter

import otf2
import pytest

from conftest import PROGRAMS
from support.noise import timing, up_to_three_tries
from support.tare import CC, TARE, build, report, run, tare

SOURCE = PROGRAMS / "sampled.c"
LINES = {match[1]: number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
         if (match := re.search(r"\S +// (.*)", text))}


@pytest.fixture(scope="module", params=["flag", "clang", "gcc"])
def command(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("sampled") / "sampled"
    if request.param == "flag":
        return [build(program, SOURCE, "-O2", "-lm")]
    return [TARE, "run", build(program, SOURCE, "-O2", "-g", "-lm", plain=True,
                               compiler=CC if request.param == "clang" else "gcc")]


def measure(lab, *command, **settings):
    lab.measure(*command, **settings)
    return report(lab.last, libraries=True)


def share(result, seconds):
    return seconds / sum(region["exclusive_s"] for region in result["regions"])


def path_ending(result, ending):
    return sum(path["inclusive_s"] for name, path in result.paths.items() if name.endswith(ending))


@up_to_three_tries
def test_callers_lines_and_loops_have_their_shares(lab, command):
    result = measure(lab, *command, "shares", SECONDS_EACH=1)
    hot = result["lines"][0]
    with timing():
        assert share(result, path_ending(result, "shares/three_quarters/divide")) == pytest.approx(0.75, abs=0.1)
        assert share(result, path_ending(result, "shares/one_quarter/divide")) == pytest.approx(0.25, abs=0.1)
        assert hot["function"] == "divide" and hot["line"] in (LINES["dividing"], LINES["dividing loop"])
        assert share(result, result.region("main")["inclusive_s"]) > 0.98
        if len(command) == 1:
            assert result["loops"][0]["line"] == LINES["dividing loop"]
            assert share(result, result["loops"][0]["exclusive_s"]) > 0.9
    assert re.search(rf"~.* {hot['line']} +.*// dividing", tare("report", "--source", "divide", lab.last).stdout)


@up_to_three_tries
def test_a_library_shows_under_the_line_that_calls_it_unless_it_is_folded(lab, command):
    result = measure(lab, *command, "power")
    call, folded = result["library_calls"][0], report(lab.last)
    with timing():
        assert (call["call"], call["module"], call["line"]) == ("pow", "libm.so.6", LINES["power"])
        assert share(result, path_ending(result, "power/pow")) > 0.6
        assert result["modules"][0]["module"] == "libm.so.6"
        assert share(folded, folded.region("power")["exclusive_s"]) > 0.9
    assert "pow" not in [region["name"] for region in folded["regions"]]


@up_to_three_tries
def test_the_kernel_has_its_own_rows(lab, command):
    result = measure(lab, *command, "fetch", "touch")
    thread = result["threads"][0]
    with timing():
        assert path_ending(result, "fetch/getrandom/(system call: getrandom)") > 0.8 * path_ending(result, "/fetch")
        assert path_ending(result, "touch/(page faults)") > 0.3 * path_ending(result, "/touch")
        assert thread["cpu_s"] == pytest.approx(0.6, rel=0.1) and thread["system_s"] > 0.6 * thread["cpu_s"]


@up_to_three_tries
def test_a_sleep_in_a_tail_call_of_a_counted_function_is_under_it(lab, command):
    result = measure(lab, *command, "naps")
    with timing():
        assert result.region("rarely_sleep")["inclusive_s"] == pytest.approx(0.3, rel=0.2)
        assert result["threads"][0]["cpu_s"] < 0.1


def test_recursion_through_another_function_keeps_its_samples(lab):
    source = lab.write("a.c", """#include <unistd.h>
        void b(int);
        __attribute__((noinline)) void a(int n) { b(n); usleep(1); }
        __attribute__((noinline)) void b(int n) { if (n) a(n - 1); else usleep(100000); usleep(1); }
        int main(void) { a(1); }""")
    assert measure(lab, lab.build(source, "-O2")).region("usleep")["inclusive_s"] > 0.08


@up_to_three_tries
def test_time_lost_to_another_process_is_told(lab):
    program = lab.build(SOURCE, "-O2", "-lm")
    result = measure(lab, "taskset", "-c", 0, "sh", "-c", 'timeout 2 yes > /dev/null & "$0" shares; kill $!', program)
    thread = result["threads"][0]
    with timing():
        assert thread["preempted_s"] == pytest.approx(thread["raw_time_s"] - thread["cpu_s"], abs=0.03)
        assert thread["preempted_s"] > 0.15


@pytest.mark.parametrize("mode", ["auto", "profile"])
def test_a_killed_run_keeps_its_samples(lab, command, mode):
    lab.run(*command, "power", "die", status=-9, mode=mode)
    result = report(lab.last, libraries=True)
    assert not result["complete"] and result.region("pow")["exclusive_s"] > 0.1


def test_a_profile_does_not_grow_with_the_run(lab, command):
    sizes = []
    for seconds in (0.2, 1.5):
        lab.run(*command, "shares", "die", status=-9, mode="profile", SECONDS_EACH=seconds)
        sizes.append(sum(path.stat().st_size for path in lab.last.rglob("*") if path.is_file()))
    assert sizes[0] == sizes[1]


def test_what_tare_itself_calls_is_not_the_programs(lab):
    source = lab.write("a.c", """#include <tare/tare.h>
        int main(void) { for (int i = 0; i < 10000000; i++) { TARE_BEGIN("step"); TARE_END("step"); } }""")
    result = measure(lab, lab.build(source, "-O2"), mode="profile")
    assert [name for name in result.paths if name.startswith("main/") and "(" not in name] == ["main/step"]


def test_a_run_needs_its_binary_no_more(lab):
    program = lab.build(SOURCE, "-O2", "-lm")
    before = measure(lab, program, "shares")
    program.unlink()
    assert before["lines"] and report(lab.last, libraries=True)["lines"] == before["lines"]


def test_a_binary_that_has_changed_gives_no_wrong_names(lab):
    program = lab.build(SOURCE, "-O2", "-g", "-lm", plain=True)
    lab.run(TARE, "run", program, "shares", "die", status=-9)
    shutil.copy(lab.build(SOURCE, "-O0", "-g", "-lm", plain=True), program)
    result = report(lab.last, libraries=True)
    assert not result["lines"] and result["modules"][0]["module"] == program.name
    assert not {"divide", "power", "shares"} & {region["name"] for region in result["regions"]}


def test_focus_on_a_region(lab, command):
    whole = measure(lab, *command, "shares", "power")
    part = report(lab.last, "--under", "shares", libraries=True)
    assert sum(region["exclusive_s"] for region in part["regions"]) == \
        pytest.approx(whole.region("shares")["inclusive_s"])
    assert part["lines"][0]["function"] == "divide" and "pow" not in [call["call"] for call in part["library_calls"]]
    assert "nothing" in tare("report", "--under", "nothing", lab.last, status=2).stderr


@up_to_three_tries
def test_sampled_functions_are_causes_and_start_up_can_be_left_out(lab):
    source = lab.write("a.c", """
        #include <mpi.h>
        static volatile double sink = 1;
        __attribute__((noinline)) void kernel(void) { for (int i = 0; i < 20; i++) sink = 1 / (sink + i); }
        __attribute__((noinline)) void drive(void) { for (int i = 0; i < 2000000; i++) kernel(); }
        int main(void) {
            int rank;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            if (rank) drive();
            MPI_Barrier(MPI_COMM_WORLD);
            return MPI_Finalize();
        }""")
    for command in ([lab.build(source, "-O2", compiler="mpicc")],
                    [TARE, "run", lab.build(source, "-O2", compiler="mpicc", plain=True)]):
        result, rest = measure(lab, "mpirun", "-n", 2, *command), report(lab.last, "--no-startup")
        assert "MPI_Init" in result.calls and "MPI_Init" not in rest.calls
        with timing():
            assert re.match(r"Rank 0 waits .* because rank 1 spends .* in kernel", result["findings"][0]["text"])
            assert share(rest, rest.region("kernel")["exclusive_s"]) == pytest.approx(0.5, abs=0.1)


@up_to_three_tries
@pytest.mark.parametrize("name, text", [
    ("a.c", """double kernel(double x) { for (int i = 0; i < 60; i++) x = 1 / (x + i); return x; }
        int main(void) {
            double sum = 0;
            #pragma omp parallel for reduction(+ : sum)
            for (int i = 0; i < 1500000; i++) sum += kernel(i);
            return sum < 0;
        }"""),
    ("a.f90", """real(8) function kernel(k); kernel = k; do i = 1, 60; kernel = 1 / (kernel + i); end do; end
        program p
        real(8) :: sum = 0, kernel
        !$omp parallel do reduction(+ : sum)
        do i = 1, 1500000
            do j = 1, 1
                sum = sum + kernel(i)
            end do
        end do
        if (sum < 0) stop 1
        end""")], ids=["c", "fortran"])
def test_a_function_inlined_into_a_parallel_loop_has_the_time(lab, name, text):
    result = measure(lab, lab.build(lab.write(name, text), "-O2", "-fopenmp"), OMP_NUM_THREADS=2)
    assert lab.output.stderr == f"tare: wrote the run {lab.last}\n"
    loops = {loop["line"]: loop for loop in result["loops"]}
    assert loops[4]["iterations"] == 1500000 and (name == "a.c" or loops[6]["entries"] == 1500000)
    with timing():
        assert result.region("kernel")["exclusive_s"] > 0.75 * loops[4]["inclusive_s"] > 0.1


def test_the_threads_of_c11_are_sampled(lab):
    source = lab.write("a.c", """#include <threads.h>
        static volatile double sink;
        int work(void *unused) { for (long i = 0; i < 30000000; i++) sink = 1 / (sink + 1); return -7; }
        int main(void) { thrd_t t; int got; thrd_create(&t, work, 0); thrd_join(t, &got); return got != -7; }""")
    result = measure(lab, TARE, "run", lab.build(source, "-O2", plain=True))
    assert result.region("work")["exclusive_s"] > 0.5 * result.region("thrd_join")["exclusive_s"] > 0


def test_fortrans_main_program_is_there_without_a_loop(lab):
    result = lab.measure(lab.build(lab.write("a.f90", "call sleep(0_8)\nprint *, 1\nend\n"), "-O2"))
    assert result.calls["main"] == 1


@up_to_three_tries
def test_an_extension_of_python(lab):
    library = lab.build(SOURCE, "-O2", "-g", "-shared", "-fPIC", "-lm", plain=True, output="libextension.so")
    script = f"import ctypes; ctypes.CDLL('{library}').divide(ctypes.c_long(60_000_000))"
    result = measure(lab, TARE, "run", sys.executable, "-c", script)
    with timing():
        assert (result["regions"][0]["name"], result["regions"][0]["module"]) == ("divide", library.name)
        assert result["lines"][0]["file"] == str(SOURCE)
        assert any("_PyEval_EvalFrameDefault" in name for name in result.paths if name.endswith("/divide"))


@up_to_three_tries
def test_cpp_names_keep_their_functor_and_headers_count_for_the_users_line(lab):
    source = lab.write("a.cpp", """#include <algorithm>
        #include <vector>
        namespace Portable::Detail {
        struct Policy;
        template <class Functor, class = Policy, class = std::vector<std::vector<long>>> struct ParallelFor {
            template <class Tag> [[gnu::noinline]] static void execute(Functor f, const std::vector<double> &) { f(); }
        };
        }
        using Portable::Detail::ParallelFor;
        static std::vector<double> values(1000, 1);
        static volatile double sink;
        struct Flux { void operator()() const {
            for (int i = 0; i < 30000000; i++)
                sink = std::max(std::clamp(values[i % 512] / (sink + 1), 0.1, 9.0), values[7]);
        } };
        int main() {
            ParallelFor<Flux>::execute<void>({}, values);
            auto update = [] { sink = 0; };
            ParallelFor<decltype(update)>::execute<void>(update, values);
        }""")
    result = measure(lab, lab.build(source, "-O2", "-std=c++17"))
    text = tare("report", lab.last, env={"COLUMNS": 100}).stdout
    assert "ParallelFor<Flux>::execute" in text and "ParallelFor<main::$_0>::execute" in text
    assert {line["file"] for line in result["lines"] if line["exclusive_s"] > 0.01} == {str(source)}
    with timing():
        assert result["lines"][0]["line"] == 14


@up_to_three_tries
def test_exports_carry_the_samples(lab, command):
    result = measure(lab, *command, "power")
    expected = share(result, result.region("pow")["exclusive_s"]) * result["threads"][0]["cpu_s"]
    assert any(line.rpartition(" ")[0].endswith(";power;pow")
               for line in tare("export", "--format", "folded", lab.last).stdout.splitlines())
    opened, seconds = [], Counter()
    for event in json.loads(tare("export", "--format", "perfetto", lab.last).stdout)["traceEvents"]:
        if event["tid"] == 2 and event["ph"] == "B":
            opened.append(event)
        elif event["tid"] == 2 and event["ph"] == "E":
            seconds[opened[-1]["name"]] += 1e-6 * (event["ts"] - opened[-1]["ts"])
            opened.pop()
    tare("export", "--format", "otf2", "--samples", "--output", lab.folder / f"copy{lab.count}", lab.last)
    anchor = lab.folder / f"copy{lab.count}" / "traces.otf2"
    run("otf2-print", "--silent", "-Werror", anchor)
    with otf2.reader.open(str(anchor)) as trace:
        samples = [event for _, event in trace.events if isinstance(event, otf2.events.CallingContextSample)]
        in_pow = [sample for sample in samples if sample.calling_context.region.name == "pow"]
        assert {sample.calling_context.parent.region.name for sample in in_pow} == {"power"}
        with timing():
            assert not opened and 0.85 * expected < seconds["pow"] < 1.15 * result.region("pow")["exclusive_s"]
            assert 1e-6 * samples[0].interrupt_generator.period * len(in_pow) == pytest.approx(expected, rel=0.15)


@up_to_three_tries
def test_diff_names_a_function_that_was_only_sampled(lab):
    program, runs = lab.build(SOURCE, "-O2", "-lm", plain=True), []
    for words in (["shares"], ["shares", "power"], ["shares"]):
        lab.run(TARE, "run", program, *words)
        runs.append(lab.last)
    with timing():
        assert re.search(r"\bpow\b", tare("diff", *runs[:2]).stdout)
        assert "No region, loop or message changed" in tare("diff", runs[0], runs[2]).stdout
