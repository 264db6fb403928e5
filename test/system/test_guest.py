"""The runtime leaves the program's state and resources alone. The scenes are in programs/guest.c."""
import os
import resource

import pytest

from conftest import PROGRAMS
from support.noise import timing, up_to_three_tries
from support.tare import ROOT, TARE, build, report, run, tare

CALLS = 300000
COUNTERS = "perf::TASK-CLOCK,perf::PAGE-FAULTS,perf::MINOR-FAULTS,perf::MAJOR-FAULTS"
# The loader's lazy binding takes more stack than the scenes leave.
OPTIONS = "-O2", "-lm", "-I", ROOT / "include", "-Wl,-z,now"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    return [build(folder / name, PROGRAMS / "guest.c", *OPTIONS, plain=name == "plain") for name in ("guest", "plain")]


@pytest.fixture
def play(lab, programs):
    """Runs a scene with and without Tare, insists on the same output, and returns the report."""
    def both(*scene, before=(), **settings):
        expected = run(*before, programs[1], *scene, cwd=lab.folder).stdout
        result = lab.measure(*before, programs[0], *scene, **settings)
        assert lab.output.stdout == expected
        return result

    return both


def limited(options):
    return "sh", "-c", f'ulimit {options}; exec "$@"', "-"


@pytest.mark.parametrize("mode", ["auto", "full", "profile"])
def test_floating_point_flags_and_traps(lab, programs, mode):
    assert lab.run(programs[0], "floats", mode=mode, trace_limit="1.1G").stdout == "0\n"
    assert report(lab.last)["values"][0]["count"] == 20000


def test_the_heap_the_time_zone_the_locale_and_random_numbers(play):
    assert play("library_state", note="a setting").calls["tiny"] == CALLS


def test_no_hidden_thread_hinders_a_namespace_or_a_raw_exit(play):
    assert play("one_thread", timeout=20).region("tiny")["estimated"]


def test_a_change_of_identity_reaches_all_threads(play):
    assert play("identity", timeout=20)["incidents"] == {}


@pytest.mark.parametrize("kernel", [(), ("setarch", "--uname-2.6")])
def test_samples_interrupt_no_call_and_leave_no_signal(play, kernel):
    assert play("naps", before=kernel).region("tiny")["estimated"]


def test_the_programs_stack_for_signals_is_its_own(play):
    assert play("signal_stacks")["incidents"].keys() <= {"no_sampler"}


@pytest.mark.parametrize("mode", ["auto", "profile"])
def test_stacks_that_are_nearly_full(play, mode):
    result = play("stacks", mode=mode)
    assert (result.calls["tiny"], result.calls["step"], result["incidents"]) == (300 * CALLS, 60000, {})


def test_timed_calls_leave_room_for_a_recursion(play):
    assert play("recursion", mode="full").calls["descend"] == 1001


def test_threads_leave_the_address_space_to_the_program(lab, programs, play):
    result = play("crowd", 500, before=limited("-v 1000000"))
    assert (result.calls["tiny"], result["incidents"]) == (500, {})
    assert lab.run(*limited("-v 1100000"), programs[0], "crowd", 1200).stdout == "700 1\n"
    result = report(lab.last)
    assert result.calls["tiny"] + result["incidents"]["lost_threads"] == 1200


@up_to_three_tries
def test_time_is_linear_in_live_threads(lab, programs):
    def seconds_for_each(threads):
        before = os.times()
        lab.run(programs[0], "crowd", threads)
        after = os.times()
        assert len(list(lab.last.glob("traces/*.evt"))) == threads + 1
        return (sum(after[2:4]) - sum(before[2:4])) / threads

    few, many = seconds_for_each(300), seconds_for_each(3000)
    with timing():
        assert many < 2.5 * few


@pytest.mark.parametrize("limit", ["-n 1024", "-Sn 1024"])
def test_counters_leave_the_descriptors_to_the_program(play, limit):
    result = play("crowd", 256, before=limited(limit), counters=COUNTERS)
    if "no_counters" in result["incidents"]:
        pytest.skip("PAPI has no counters here")
    has_room = limit == "-Sn 1024" and resource.getrlimit(resource.RLIMIT_NOFILE)[1] > 2100
    assert len(result["counters"]) == 4 if has_room else result["incidents"]["lost_counters"]


def test_timers_are_left_for_the_program(play):
    assert play("timers")["incidents"]["no_sampler"] >= 200


def test_the_run_is_named_though_stderr_closes_at_an_exec(lab):
    source = lab.write("a.c", "#include <fcntl.h>\nint main(void) { return fcntl(2, F_SETFD, FD_CLOEXEC); }")
    assert lab.run(lab.build(source)).stderr == f"tare: wrote the run {lab.last}\n"


def test_tcl_sees_no_failure(lab):
    program = lab.build(lab.write("a.c", "int main(void) {}"))
    assert lab.measure("tclsh8.6", lab.write("a.tcl", f"exec {program}")).calls == {"main": 1}


def test_locked_memory_is_the_programs(lab, play):
    drop = ("setpriv", "--bounding-set=-ipc_lock") if os.getuid() == 0 else ()
    assert play("locked_memory", before=drop).calls["step"] == 20000
    for megabytes, expected in ((5, "-1 0\n"), (8, "0 1\n")):
        assert play("all_memory", megabytes, before=drop) and lab.output.stdout == expected
    assert os.getuid() or play("all_memory", 8) and lab.output.stdout == "0 1\n"  # root has no limit


def test_a_full_table_of_descriptors_loses_nothing(play):
    result = play("no_descriptors")
    assert (result.calls["during"], result.calls["thread"], result["incidents"]) == (20000, 20000, {})


def on_a_small_disk(lab, program, scene):
    """Returns the scene's output. Its run is copied to lab.last."""
    private = "unshare", "--mount", *(("--map-root-user",) if os.getuid() else ())
    if run(*private, "true", status=None).returncode:
        pytest.skip("this user cannot mount a file system")
    script = f'mount -t tmpfs -o size=20m none "$PWD"; cd "$PWD"; TARE_OUTPUT=run {program} {scene}; cp -r run "$0"'
    (lab.folder / "disk").mkdir()
    lab.last = lab.folder / "copy"
    result = run(*private, "sh", "-ec", script, lab.last, cwd=lab.folder / "disk")
    assert result.stderr == "tare: wrote the run run\n"
    tare("check", lab.last)
    return result.stdout


def test_the_trace_leaves_the_disk_to_the_program(lab, programs):
    assert on_a_small_disk(lab, programs[0], "results") == "12 0\n"
    assert (report(lab.last).calls["step"], report(lab.last)["incidents"]) == (1000000, {"trace_limit": 1})


def test_a_disk_that_is_full_for_a_while_loses_nothing(lab, programs):
    assert on_a_small_disk(lab, programs[0], "no_space") == "0\n"
    result = report(lab.last / "traces.otf2")
    assert (result.calls["during"], result.calls["after"], report(lab.last)["incidents"]) == (20000, 20000, {})


def test_a_renamed_folder_is_followed(lab, programs):
    output = lab.run(programs[0], "renamed", "old", "new", output="old/run")
    assert output.stderr == f"tare: wrote the run {lab.folder}/new/run\n" and not os.listdir(lab.folder / "old")
    result = report(lab.folder / "new/run/traces.otf2")
    assert [result.calls[name] for name in ("before", "after", "thread")] == [20000] * 3


def children_of(directory):
    for child in directory.glob("child-*"):
        tare("check", child)
        yield report(child)


@pytest.mark.parametrize("mode", ["auto", "full"])
@pytest.mark.parametrize("scene, count", [("forks", 3), ("bare_fork", 1)])
def test_forks_without_handlers_keep_their_own_data(lab, play, scene, count, mode):
    result = play(scene, mode=mode)
    assert (result.calls["tiny"], result["incidents"]["forks"]) == (2 * CALLS, count) and "in_child" not in result.calls
    assert [(child["complete"], child.calls["tiny"]) for child in children_of(lab.last)] == [(True, CALLS)] * count
    assert "Forked children are not in this report" in tare("report", lab.last).stdout


@up_to_three_tries
def test_a_child_that_only_starts_a_program_leaves_nothing(lab, play):
    result = play("launches")
    assert result["incidents"]["forks"] == 20 and result["incidents"]["child_time"] > 0
    with timing():
        assert sorted(os.listdir(lab.last)) == ["profile.jsonl", "traces", "traces.def", "traces.otf2"]


def test_a_child_that_only_loops_has_its_counts_and_its_time(lab):
    source = lab.write("a.c", """
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            if (fork())
                return wait(0) < 0;
            for (int i = 0; i < 5; i++)
                usleep(10000);
            _exit(0);
        }""")
    lab.run(lab.build(source, "-O2"))
    (child,) = children_of(lab.last)
    assert list(child.loops.values()) == [(1, 5)] and child.region("main")["exclusive_s"] > 0.049


def test_an_exec_is_a_regular_end_unless_it_fails(play):
    result = play("replaced")
    assert result["complete"] and result.calls["tiny"] == 2 * CALLS


@up_to_three_tries
def test_timers_and_threads_stand_still_during_the_finish(lab, programs):
    output = lab.run(programs[0], "deadlines", status=None)
    assert output.returncode == 0 or not output.stderr and not (lab.last / "spool" / "lock").exists()
    with timing():  # the program had 60 ms to reach its exit
        assert output.stderr == f"tare: wrote the run {lab.last}\n"


def test_a_program_under_tare_run_sees_the_same(lab, programs):
    for scene in ("library_state", "naps", "signal_stacks", "identity"):
        assert lab.run(TARE, "run", programs[1], scene).stdout == run(programs[1], scene).stdout


def test_long_parameters_notes_and_commands_keep_their_ends(lab, programs):
    parameters, words = {f"parameter{i}": i for i in range(500)}, ["floats", *(f"word {i}" for i in range(3000))]
    result = lab.measure(programs[0], *words, note="n" * 5000 + "end",
                         params=",".join(f"{name}={value}" for name, value in parameters.items()))
    assert (result["parameters"], result["command"][1:]) == (parameters, words)
    assert "n" * 5000 + "end" in (lab.last / "profile.jsonl").read_text()


def test_a_run_without_probes_shows_its_samples_or_says_that_it_has_no_data(lab):
    plain = lab.build(lab.write("a.c", "#include <unistd.h>\nint main(void) { return usleep(30000); }"), "-c",
                      plain=True, output="a.o")
    for command in ([lab.build(plain)], [TARE, "run", lab.build(plain, plain=True)]):
        assert lab.measure(*command)["runtime_s"] > 0.029 and "(off CPU" in tare("report", lab.last).stdout
    lab.run(lab.build(lab.write("b.c", "#include <tare/tare.h>\nint main(void) { tare_pause(); }")),
            filter=lab.write("nothing", "SCOREP_REGION_NAMES_BEGIN EXCLUDE *"))
    assert ("no data" in tare("report", lab.last).stdout) == (not report(lab.last, libraries=True)["regions"])


def test_a_static_program_that_cannot_be_measured_is_told(lab):
    source = lab.write("a.c", "int main(void) {}")
    assert "is not measured" in lab.run(TARE, "run", lab.build(source, "-static", plain=True)).stderr
    assert lab.run(TARE, "run", lab.build(source, "-static")).stderr == f"tare: wrote the run {lab.last}\n"


def test_a_script_under_tare_run_leaves_the_run_to_its_program(lab, programs):
    tare("run", "bash", "-c", f"/bin/true; {programs[0]} floats; exit", cwd=lab.folder)
    assert [report(path).calls["tiny"] for path in lab.folder.glob("tare-*")] == [CALLS]
