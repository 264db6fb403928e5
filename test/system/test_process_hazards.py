import json
import os
import random
import resource
import signal
import subprocess
import sys
import time

import pytest

from conftest import PROGRAMS
from support.kills import kill_and_recover
from support.tare import ENVIRONMENT, TARE, build, report, run, tare


@pytest.fixture(scope="module", params=["-O0", "-O2", "-O2 -flto"])
def any_build(request, tmp_path_factory):
    return build(tmp_path_factory.mktemp("process") / "process", PROGRAMS / "process.c", *request.param.split())


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("process") / "process", PROGRAMS / "process.c", "-O2")


in_both_modes = pytest.mark.parametrize("mode", ["auto", "full"])


def iterations(result, function):
    return [(loop["entries"], loop["iterations"]) for loop in result["loops"] if loop["function"] == function]


@in_both_modes
def test_early_exits(lab, any_build, mode):
    for result in (lab.measure(any_build, "end", "exit", status=4, mode=mode),
                   lab.measure(any_build, "pthread_exit", mode=mode)):
        assert result["complete"] and result.calls["leaf"] == 42 and iterations(result, "end_here") == [(1, 42)]
    result = lab.measure(any_build, "detached", mode=mode)
    assert result.calls["in_child"] >= 200000 and "damaged" not in result["incidents"]


def test_an_immediate_exit_with_success_is_no_death(lab, program):
    result = lab.measure(program, "end", "_exit(0)")
    assert result["complete"] and result.calls["leaf"] == 42


@in_both_modes
def test_every_death_leaves_a_run(lab, any_build, mode):
    deaths = {"_exit": 4, "abort": -6} | {str(int(s)): -s for s in (signal.SIGSEGV, signal.SIGTERM, signal.SIGKILL)}
    for how, status in deaths.items():
        lab.run(any_build, "end", how, status=status, mode=mode)
        assert "end_deeper > end_here" in tare("recover", lab.last).stdout
        tare("check", lab.last)
        result = report(lab.last)
        assert not result["complete"] and result.calls["leaf"] == 42 and iterations(result, "end_here") == [(1, 42)]


@in_both_modes
def test_forks_keep_their_own_data(lab, any_build, mode):
    result = lab.measure(any_build, "fork", mode=mode)
    assert result.calls["leaf"] == 40000 and "in_child" not in result.calls
    (child,) = lab.last.glob("child-*")
    tare("check", child)
    assert {name: count for name, count in report(child).calls.items() if count} == {"in_child": 7}
    assert "main/forks/in_child" in report(child).paths


@in_both_modes
def test_a_handler_on_a_fast_timer(lab, any_build, mode):
    result = lab.measure(any_build, "timer", mode=mode)
    assert (result.calls["leaf"], result.calls["in_handler"]) == (1000000, int(lab.output.stdout))
    assert "damaged" not in result["incidents"]
    result = lab.measure(any_build, "jump", mode=mode)
    assert result.paths["main/in_child"]["timed_calls"] == 1 and "damaged" not in result["incidents"]


@in_both_modes
def test_closed_descriptors_and_a_changed_directory(lab, any_build, mode):
    assert lab.measure(any_build, "descriptors", mode=mode).calls["leaf"] == 100000
    assert (lab.folder / "own").read_text() == "mine"


def test_signal_handling_and_descriptors_are_untouched(lab, program):
    assert lab.run(program, "signals").stdout == run(lab.build("process.c", plain=True), "signals").stdout


@in_both_modes
def test_libraries_at_the_same_address_keep_their_names(lab, program, mode):
    libraries = [lab.build(lab.write(f"{name}.c", f"void {name}(void) {{}} void entry(void) {{ {name}(); }}"),
                           "-shared", "-fPIC", "-Wl,--no-undefined") for name in "ab"]
    result = lab.measure(program, "dlopen", *libraries, libraries[0], mode=mode)
    assert (result.calls["a"], result.calls["b"], result.calls["entry"]) == (2, 1, 3)
    result = lab.measure(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{libraries[1]}').entry()", mode=mode)
    assert result.calls == {"entry": 1, "b": 1}


def test_five_thousand_threads(lab, program):
    result = lab.measure(program, "threads")
    assert result.calls["leaf"] == 50000 and len(result["threads"]) == 5001


def test_ten_thousand_functions(lab):
    count = 10000
    text = "".join(f"void f{i}(void) {{}}\n" for i in range(count))
    source = lab.write("many.c", text + "int main(void) {" + "".join(f"f{i}();" for i in range(count)) + "}")
    assert list(lab.measure(lab.build(source)).calls.values()) == [1] * (count + 1)


def test_random_kills_recover_exact_counts(lab):
    target, generator = lab.build("kill_target.c", "-O2"), random.Random(1)
    for mode in ["auto", "full", "profile"] * 5:
        kill_and_recover(lab.folder, [target], generator, mode)


def test_a_live_run_is_reported_but_not_recovered(lab, program):
    directory = lab.folder / "live"
    with subprocess.Popen([program, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          env=ENVIRONMENT | {"TARE_OUTPUT": str(directory)}) as job:
        job.stdout.readline()
        assert "still running" in tare("recover", directory, status=2).stderr
        assert report(directory).calls["leaf"] == 10 and not report(directory)["complete"]
        job.communicate()
    assert report(directory)["complete"]


def test_a_process_of_another_host_counts_as_live_where_the_mount_hides_locks(lab, program):
    lab.run(program, "end", "9", status=-9)
    process = lab.last / "spool" / "0" / "process"
    host = os.uname().nodename.encode().ljust(65, b"\0")
    process.write_bytes(process.read_bytes().replace(host, b"elsewhere".ljust(65, b"\0"), 1))
    mounts = lab.build(lab.write("mounts.c", """
        #include <stdio.h>
        FILE *setmntent(const char *path, const char *mode) { return fopen("mounts", mode); }"""),
                       "-shared", "-fPIC", plain=True)
    for options, status in (("rw,nolock", 2), ("rw,localflock", 2), ("rw,local_lock=none", 0)):
        lab.write("mounts", f"server:/home {lab.folder} nfs {options} 0 0\n")
        tare("recover", lab.last, cwd=lab.folder, env={"LD_PRELOAD": mounts}, status=status)


def test_recovery_can_be_interrupted_and_repeated(lab, program):
    lab.run("sh", "-c", f"timeout -s KILL 0.1 {program} calls 9999999999", status=137, mode="full")
    for delay in (0.002, 0.01, 0.03, 0.06):
        with subprocess.Popen([TARE, "recover", lab.last], stdout=subprocess.DEVNULL) as recovery:
            time.sleep(delay)
            recovery.kill()
    tare("recover", lab.last)
    first = report(lab.last)
    tare("recover", lab.last)
    tare("check", lab.last)
    assert report(lab.last) == first and sorted(os.listdir(lab.last)) == ["profile.jsonl", "traces", "traces.def",
                                                                          "traces.otf2"]


@pytest.mark.parametrize("limit", [0, 10000, 150000, 1000000])
def test_a_full_disk_gives_one_message_and_no_harm(lab, program, limit):
    result = run(program, "calls", 1000000, env={"TARE_OUTPUT": lab.folder / "run", "TARE_MODE": "full"},
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "File too large" in result.stderr and result.stderr.count("File too large") == 1
    if limit > 140000:
        assert report(lab.folder / "run").calls["leaf"] == 1000000
        assert report(lab.folder / "run")["incidents"] == {"lost_events": 1}


def test_bad_settings_give_one_message_each(lab, program):
    for settings, words in (({"mode": "fulll"}, "TARE_MODE=fulll"), ({"filter": "missing"}, "No such file"),
                            ({"trace_limit": "much"}, "TARE_TRACE_LIMIT"), ({"moed": "full"}, "mean TARE_MODE")):
        assert lab.measure(program, "calls", 5, **settings).calls["leaf"] == 5
        assert words in lab.output.stderr and len(lab.output.stderr.splitlines()) == 2
    assert len(lab.run(program, "calls", 5, output="/proc/none/run").stderr.splitlines()) == 1
    assert lab.run(program, "calls", 5, mode="OFF").stderr == "" and not lab.last.exists()


def test_no_run_is_overwritten(lab, program):
    jobs = [subprocess.Popen([program, "calls", str(count)], cwd=lab.folder, stderr=subprocess.DEVNULL,
                             env=ENVIRONMENT | {"TARE_OUTPUT": "same"}) for count in range(1, 7)]
    assert [job.wait() for job in jobs] == [0] * 6
    assert sorted(report(path).calls["leaf"] for path in lab.folder.glob("same*")) == [1, 2, 3, 4, 5, 6]
    assert run(program, "calls", 9, cwd=lab.folder).stderr.startswith("tare: wrote the run tare-process-")
    assert json.loads(tare("report", "--json", cwd=lab.folder).stdout)["command"][-1] == "9"


def test_a_profile_is_not_overwritten_either(lab, program):
    for count in (1, 2):
        run(program, "calls", count, cwd=lab.folder, env={"TARE_OUTPUT": "same", "TARE_MODE": "profile"})
    assert [report(lab.folder / name).calls["leaf"] for name in ("same", "same-2")] == [1, 2]


def test_the_spool_can_live_elsewhere(lab, program):
    lab.run(program, "end", "9", status=-9, spool=lab.folder / "local")
    assert list((lab.folder / "local").glob("*/thread-0"))
    assert report(lab.last).calls["leaf"] == 42 and not list((lab.folder / "local").iterdir())


def test_a_run_holds_no_secrets(lab, program):
    for command in (("calls", 1), ("end", "9")):
        lab.run(program, *command, status=None, TOKEN="hunter2")
        assert not any(b"hunter2" in path.read_bytes() for path in lab.last.rglob("*") if path.is_file())
