import json
import os
import shutil
from pathlib import Path

import otf2
import pytest

from support.noise import timing, up_to_three_tries
from support.tare import report, tare

TASK_CLOCK = "perf::TASK-CLOCK"


def events(directory):
    with otf2.reader.open(str(directory / "traces.otf2")) as trace:
        return [event for _, event in trace.events]


def size(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def test_full_mode_times_every_call_and_the_trace_has_the_counts(lab):
    lab.measure(lab.build("process.c", "-O2"), "calls", 5000, mode="full")
    found = events(lab.last)
    assert sum(isinstance(event, otf2.events.Enter) and event.region.name == "leaf" for event in found) == 5000
    assert all(a.time < b.time for a, b in zip(found, found[1:]))
    counts = {event.parameter.name.split(" at ")[0]: event.value for event in found
              if isinstance(event, otf2.events.ParameterUnsignedInt)}
    assert counts["iterations of the loop in repeat"] == counts["calls of leaf"] == 5000


@up_to_three_tries
def test_raw_timestamps_keep_the_overhead(lab):
    program = lab.build("process.c", "-O2")
    raw = lab.measure(program, "calls", 500000, mode="full", timestamps="raw")
    assert raw["runtime_s"] == pytest.approx(raw["raw_runtime_s"], rel=0.001)
    compensated = lab.measure(program, "calls", 500000, mode="full")
    with timing():
        assert compensated["runtime_s"] < 0.7 * compensated["raw_runtime_s"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@up_to_three_tries
def test_untimed_parents_stay_in_the_path_and_a_change_is_noticed(lab, level):
    result = lab.measure(lab.build("character.c", level))
    assert {path: row["calls"] for path, row in result.paths.items() if path.endswith("rare")} == {
        "main/parent/inlined/rare": 5, "main/jumps/rare": 5}
    assert result.region("parent")["estimated"] and result.region("parent")["counted_from_s"] > 0
    assert not result.region("rare")["estimated"] and result.calls["moody"] == 5000050
    with timing():
        assert result.region("moody")["exclusive_s"] > 0.4
    notes = [(event.parameter.name, event.string) for event in events(lab.last)
             if isinstance(event, otf2.events.ParameterString)]
    assert ("tare: only counted from here on", "parent") in notes and ("tare: timed again", "moody") in notes
    with timing():
        assert size(lab.last) < 500000


def denying(lab, call):
    """A launcher under which this system call fails."""
    return lab.build(lab.write("deny.c", """
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int count, char **arguments) {
            struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                BPF_JUMP(BPF_JMP | BPF_JEQ, CALL, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
            return execv(arguments[1], arguments + 1);
        }"""), f"-DCALL=SYS_{call}", plain=True)


def may_use_perf_events():
    return os.getuid() == 0 or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2


@pytest.mark.parametrize("kernel", ["this", "early"])
@up_to_three_tries
def test_a_hotspot_of_a_few_nanoseconds_is_found(lab, kernel):
    """An early kernel needs perf events for that, and this one does not."""
    if kernel == "early" and not may_use_perf_events():
        pytest.skip("this kernel denies perf events")
    launcher = ("setarch", "--uname-2.6") if kernel == "early" else (denying(lab, "perf_event_open"),)
    result = lab.measure(*launcher, lab.build("hotspot.c", "-O2"))
    assert result["incidents"] == {} and result.calls["tiny"] == 75000000
    with timing():
        assert result["regions"][0]["name"] == "tiny"


@pytest.mark.parametrize("threads", ["", "pthread_t t; pthread_create(&t, 0, idle, 0);"])
@up_to_three_tries
def test_a_counted_function_that_turns_slow_keeps_its_time(lab, threads):
    """The C library installs its own handler for Tare's signal when the first thread is created."""
    source = lab.write("a.c", f"""
        #include <pthread.h>
        #include <time.h>
        #include <unistd.h>
        #define APART __attribute__((noinline)) void
        APART spins(int slow) {{ if (slow) for (clock_t end = clock() + 10000; clock() < end;); }}
        APART naps(int slow) {{ if (slow) usleep(10000); }}
        void *idle(void *unused) {{ return unused; }}
        volatile int zero;
        int main(void) {{
            for (int i = 0; i < 2000000; i++) spins(zero), naps(zero);
            {threads}
            for (int i = 0; i < 20; i++) spins(!zero);
            for (int i = 0; i < 2000000; i++) naps(i % 100000 == 99999);
        }}""")
    result = lab.measure(lab.build(source, "-O2"))
    assert result.region("spins")["estimated"] and result.region("naps")["estimated"]
    with timing():
        assert min(result.region(name)["exclusive_s"] for name in ("spins", "naps")) > 0.17


def test_without_sampling_spot_checks_stand_in(lab):
    deny = denying(lab, "timer_create")
    source = lab.write("a.c", """
        __attribute__((noinline)) void work(void) { for (volatile int i = 0; i < 200; i++) continue; }
        int main(void) { for (int i = 0; i < 2000000; i++) work(); }""")
    result = lab.measure(deny, lab.build(source, "-O2"))
    assert result["incidents"] == {"no_sampler": 1} and result.region("work")["estimated"]
    assert 2e6 * 200 * 0.1e-9 < result.region("work")["exclusive_s"] <= result["runtime_s"]  # no core is faster


def test_a_profile_does_not_grow_with_the_run(lab):
    program = lab.build(lab.write("a.c", """
        #include <stdlib.h>
        void b(int n); volatile int sink;
        void a(int n) { if (n) b(n - 1); sink++; }
        void b(int n) { if (n) (n % 3 ? a : b)(n - 1); sink++; }
        int main(int c, char **v) { for (int i = 0; i < atoi(v[1]); i++) a(i % 300); abort(); }"""))
    sizes = []
    for count in (3000, 90000):
        lab.run(program, count, mode="profile", status=-6)
        sizes.append(size(lab.last))
        result = report(lab.last)
        assert result.calls["a"] + result.calls["b"] == count // 300 * sum(range(1, 301))
        assert result.region("a")["inclusive_s"] <= result["runtime_s"] and len(result["callpaths"]) <= 20
    assert sizes[1] <= sizes[0] + 8192 and not (lab.last / "traces.otf2").exists()


def test_a_trace_at_its_limit_goes_on_as_a_profile(lab):
    result = lab.measure(lab.build("process.c", "-O2"), "calls", 1000000, mode="full", trace_limit="1M")
    assert result.paths["main/repeat/leaf"]["timed_calls"] == 1000000 and result["incidents"] == {"trace_limit": 1}
    assert 900000 < size(lab.last / "traces") < 1200000 and "size limit" in tare("report", lab.last).stdout


@pytest.mark.parametrize("mode", ["full", "profile"])
def test_counters_belong_to_their_thread_and_region(lab, mode):
    source = lab.write("a.c", """
        #include <papi.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <sys/mman.h>
        void touch(long pages) {
            char *memory = mmap(0, pages * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
            for (long i = 0; i < pages; i++) memory[i * 4096] = 1;
        }
        void *worker(void *unused) { touch(100); return unused; }
        int main(void) {
            int events = PAPI_NULL;
            long long own;
            PAPI_library_init(PAPI_VER_CURRENT);
            if (PAPI_create_eventset(&events) || PAPI_add_named_event(events, "perf::PAGE-FAULTS") ||
                PAPI_start(events))
                return 0;
            touch(3000);
            PAPI_stop(events, &own);
            printf("%lld", own);
            for (int i = 0; i < 20; i++) { pthread_t t; pthread_create(&t, 0, worker, 0); pthread_join(t, 0); }
        }""")
    result = lab.measure(lab.build(source, "-lpapi"), counters=f"perf::PAGE-FAULTS, {TASK_CLOCK}", mode=mode)
    if not lab.output.stdout:
        pytest.skip("this kernel has no counters")
    assert int(lab.output.stdout) == pytest.approx(3000, abs=100)
    assert result.region("touch")["counters"]["perf::PAGE-FAULTS"] == pytest.approx(5000, abs=60)
    if mode == "full":
        found = events(lab.last)
        assert all(isinstance(before, otf2.events.Metric) and before.time == event.time
                   for before, event in zip(found, found[1:])
                   if isinstance(event, otf2.events.Enter) and event.region.name == "touch")


@pytest.mark.parametrize("counters", ["NO_SUCH_EVENT", ",".join([TASK_CLOCK] * 11)])
def test_an_unavailable_counter_gives_one_message_and_times(lab, counters):
    result = lab.measure(lab.build("process.c"), "calls", 5, counters=counters)
    assert "time only" in lab.output.stderr and len(lab.output.stderr.splitlines()) == 2
    assert result["counters"] == [] and "not measured" in tare("report", lab.last).stdout


def test_python_reads_the_profile_without_tare(lab):
    tare("run", "--output", lab.folder / "run", "--mode=full", lab.build("process.c"), "calls", 5)
    header, thread, process, *_ = map(json.loads, (lab.folder / "run" / "profile.jsonl").read_text().splitlines())
    assert header["format"] == 2 and header["mode"] == "full" and process["status"] == 0
    assert {header["regions"][row[0]]["name"]: row[1] for row in thread["calls"]}["leaf"] == 5


def test_other_tools_archives_are_read(data):
    for name in ("ping-pong-otf2", "ping-pong-otf2-papi"):
        assert "16 messages matched" in tare("check", data / "traces" / name).stdout
        result = report(data / "traces" / name / "traces.otf2")
        assert result.calls["MPI_Send"] == 16
    assert result.region("MPI_Send")["counters"]["PAPI_TOT_CYC"] > 0


def write_archive(folder, script):
    with otf2.writer.open(str(folder), timer_resolution=1000) as trace:
        node = trace.definitions.system_tree_node("host")
        locations = [trace.definitions.location("", group=trace.definitions.location_group(f"{rank}",
                                                                                           system_tree_parent=node))
                     for rank in range(2)]
        trace.definitions.group("", group_type=otf2.GroupType.COMM_LOCATIONS, paradigm=otf2.Paradigm.MPI,
                                members=locations)
        world = trace.definitions.comm("MPI_COMM_WORLD", trace.definitions.group(
            "all", group_type=otf2.GroupType.COMM_GROUP, paradigm=otf2.Paradigm.MPI, members=locations))
        script(*(trace.event_writer_from_location(location) for location in locations), world,
               trace.definitions.region("a"), trace.definitions.region("b"))


@pytest.mark.parametrize("words, script", [
    ("never left", lambda x, y, world, a, b: x.enter(1, a)),
    ("while b is open", lambda x, y, world, a, b: (x.enter(1, a), x.enter(2, b), x.leave(3, a), x.leave(4, b))),
    ("Sends without", lambda x, y, world, a, b: x.mpi_send(1, 1, world, 0, 8)),
    ("Receives without", lambda x, y, world, a, b: (x.mpi_recv(1, 1, world, 0, 8), y.mpi_recv(1, 0, world, 0, 8))),
    ("before it is sent", lambda x, y, world, a, b: (x.mpi_send(5, 1, world, 0, 8), y.mpi_recv(2, 0, world, 0, 8))),
])
def test_check_finds_planted_flaws(lab, words, script):
    write_archive(lab.folder / "flawed", script)
    assert words in tare("check", lab.folder / "flawed", status=1).stdout
    report(lab.folder / "flawed")


def test_damaged_runs_give_a_message(lab):
    lab.run(lab.build("process.c"), "calls", 100000, mode="full")
    for name in ("traces/0.evt", "traces.def", "traces.otf2", "profile.jsonl"):
        for keep in (0, 0.3, 0.9, None):
            copy = lab.folder / "copy"
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(lab.last, copy)
            whole = (copy / name).read_bytes()
            (copy / name).unlink() if keep is None else (copy / name).write_bytes(whole[:int(keep * len(whole))])
            verdict = tare("check", copy, status=None, timeout=20)
            assert verdict.returncode == (0 if (name, keep) == ("profile.jsonl", None) else 1), (name, keep, verdict)
    assert "neither a run" in tare("report", lab.folder, status=2).stderr
    assert "did you mean --json" in tare("report", "--jsno", status=2).stderr


def test_no_call_is_lost_when_a_countdown_at_zero_is_ended_early(lab):
    """The program rests after each call, from before the function comes to be only counted until after."""
    source = lab.write("rests.c", """#include <unistd.h>
        __attribute__((noinline)) void tiny(void) { __asm__ volatile(""); }
        int main(void) {
            for (int i = 0; i < 50000; i++) {
                tiny();
                if (i >= 1007 && i < 1015)
                    usleep(40000);
            }
        }""")
    result = lab.measure(lab.build(source, "-O2"))
    assert result.region("tiny")["calls"] == 50000 and result.region("tiny")["estimated"]
