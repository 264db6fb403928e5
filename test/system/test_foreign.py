"""What other tools put into their archives, and the rules in libotf2's headers."""
import contextlib
import re
import types

import _otf2
import otf2
import pytest
from otf2.enums import (CollectiveOp, CommFlag, GroupFlag, GroupType, InterruptGeneratorMode, IoOperationFlag,
                        IoOperationMode, IoParadigmClass, IoParadigmFlag, LocationGroupType, LocationType, MetricMode,
                        MetricOccurrence, MetricScope, Paradigm, RegionRole, Type)

from support.tare import report, run, tare


@contextlib.contextmanager
def job(folder, ranks=1):
    """A tick is a millisecond."""
    with otf2.writer.open(str(folder), timer_resolution=1000) as archive:
        define = archive.definitions
        node = define.system_tree_node("node")
        groups = [define.location_group(f"rank {rank}", system_tree_parent=node) for rank in range(ranks)]
        masters = [define.location("master", group=group) for group in groups]
        define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=masters)

        def communicator(order, group_flags=GroupFlag.NONE, **keywords):
            return define.comm(str(order), define.group(
                str(order), group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, group_flags=group_flags,
                members=[masters[rank] for rank in order]), **keywords)

        def region(name):
            return define.region(name, paradigm=Paradigm.MPI if name.startswith("MPI_") else Paradigm.USER)

        yield types.SimpleNamespace(define=define, node=node, groups=groups, masters=masters, region=region,
                                    communicator=communicator, writer=archive.event_writer_from_location,
                                    events=[archive.event_writer_from_location(master) for master in masters],
                                    archive=archive)


def checked(folder):
    """The report, which a copy by `tare export` must give too."""
    tare("check", folder)
    tare("export", "--format", "otf2", "-o", folder / "copy", folder / "traces.otf2")
    tare("check", folder / "copy")
    result, copy = report(folder / "traces.otf2"), report(folder / "copy")
    assert copy["traffic"] == result["traffic"]
    assert seconds(copy) == seconds(result)
    return result


def seconds(result):
    return {path: round(row["exclusive_s"], 3) for path, row in result.paths.items()}


def test_events_with_global_ranks(tmp_path):
    with job(tmp_path, 3) as j:
        part = j.communicator([2, 1], GroupFlag.GLOBAL_MEMBERS)
        window = j.define.rma_win("window", part)
        j.events[0].enter(0, j.region("idle"))
        j.events[0].leave(600, j.region("idle"))
        for rank, start in (1, 300), (2, 100):
            events = j.events[rank]
            events.enter(start, j.region("MPI_Sendrecv"))
            events.mpi_send(301, 2, part, 7, 8) if rank == 1 else events.mpi_recv(305, 1, part, 7, 8)
            events.leave(310, j.region("MPI_Sendrecv"))
            events.enter(320 if rank == 1 else 420, j.region("MPI_Bcast"))
            events.mpi_collective_begin(421)
            events.mpi_collective_end(430, CollectiveOp.BCAST, part, 2, 8, 8)
            events.leave(431, j.region("MPI_Bcast"))
        j.events[2].rma_put(500, window, 1, 64, 1)
    result = checked(tmp_path)
    assert {(row["kind"], row["from"], row["to"]) for row in result["traffic"]} == {("send", 1, 2), ("put", 2, 1)}
    assert {(row["pattern"], row["rank"]): round(row["seconds"], 2) for row in result["waits"]} == {
        ("late_sender", 2): 0.2, ("late_broadcast", 1): 0.1}


def test_metric_locations_give_values_and_no_threads(tmp_path):
    with job(tmp_path, 2) as j:
        def metric(name, **keywords):
            return j.define.metric_class([j.define.metric_member(name, metric_mode=MetricMode.ABSOLUTE_POINT,
                                                                 **keywords)], MetricOccurrence.ASYNCHRONOUS)

        for rank, events in enumerate(j.events):
            events.enter(100, j.region("main"))
            events.metric(150, metric("drift", value_type=Type.INT64), [-3 - rank])
            events.leave(900, j.region("main"))
        for name, group in ("socket", j.groups[1]), ("fan", j.groups[1]), ("rack", j.define.location_group(
                "rack", system_tree_parent=j.node)):
            recorder = j.define.location(name, type=LocationType.METRIC, group=group)
            instance = j.define.metric_instance(metric(name, value_type=Type.UINT64, exponent=-1), recorder,
                                                MetricScope.SYSTEM_TREE_NODE, j.node)
            for time in range(0, 1000, 5):
                j.writer(recorder).metric(time, instance, [time])
    result = checked(tmp_path)
    assert [(row["rank"], row["thread"], row["time_s"]) for row in result["threads"]] == [(0, 0, 0.8), (1, 0, 0.8)]
    assert {row["name"]: (row["count"], row["min"], round(row["max"], 6)) for row in result["values"]} == {
        "drift": (2, -4, -3)} | dict.fromkeys(["socket", "fan", "rack"], (200, 0, 99.5))


def test_samples_and_calls_with_calling_contexts(tmp_path):
    with job(tmp_path) as j:
        def context(path, line=1):
            return path and j.define.calling_context(j.region(path[-1]), j.define.source_code_location("a.c", line),
                                                     context(path[:-1]) or None)

        timer, events = j.define.interrupt_generator("timer", InterruptGeneratorMode.TIME, period=1), j.events[0]
        deep = ["main", *(f"level {level}" for level in range(100))]
        for time, path, line in [(0, ["main"], 1), (100, ["main", "solve"], 1), (200, ["main", "solve"], 2),
                                 (300, deep, 1), (350, ["main", "check", "solve"], 1)]:
            events.calling_context_sample(time, context(path, line), len(path) + 1, timer)
        events.calling_context_enter(400, context(["main", "store", "write"]), 3)
        events.calling_context_sample(430, context(["main", "store", "write", "copy"]), 2, timer)
        events.calling_context_leave(450, context(["main", "store", "write"], 5))
        events.calling_context_sample(470, context(["main"]), 1, timer)
        events.calling_context_sample(500, context(["main"]), 1, timer)
    result = checked(tmp_path)
    assert {path: time for path, time in seconds(result).items() if time} == {
        "main": 0.13, "main/solve": 0.2, "/".join(deep): 0.05, "main/check/solve": 0.05, "main/store": 0.02,
        "main/store/write": 0.03, "main/store/write/copy": 0.02}
    assert (result.calls["write"], result.calls["solve"]) == (1, 0)


def test_samples_inside_a_call_leave_its_wait_whole(tmp_path):
    with job(tmp_path, 2) as j:
        world = j.communicator([0, 1])
        timer = j.define.interrupt_generator("timer", InterruptGeneratorMode.TIME, period=1)
        send, receive = (j.define.calling_context(j.region(name), None, None) for name in ("MPI_Send", "MPI_Recv"))
        j.events[0].calling_context_enter(300, send, 2)
        j.events[0].mpi_send(301, 1, world, 0, 8)
        j.events[0].calling_context_leave(302, send)
        j.events[1].calling_context_enter(100, receive, 2)
        j.events[1].calling_context_sample(250, j.define.calling_context(j.region("poll"), None, receive), 2, timer)
        j.events[1].mpi_recv(305, 0, world, 0, 8)
        j.events[1].calling_context_leave(306, receive)
    assert [(row["call"], row["seconds"]) for row in checked(tmp_path)["waits"]] == [("MPI_Recv", pytest.approx(0.2))]


def test_tasks_that_interleave(tmp_path):
    with job(tmp_path) as j:
        j.define.group("threads", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.OPENMP, members=j.masters)
        team = j.define.comm("team", j.define.group("team", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.OPENMP,
                                                    members=j.masters))
        events = j.events[0]
        tasks = {number: j.define.region(f"task {number}", paradigm=Paradigm.OPENMP, region_role=RegionRole.TASK)
                 for number in (1, 2)}
        events.enter(0, j.region("main"))
        events.thread_fork(0, Paradigm.OPENMP, 1)
        events.thread_team_begin(0, team)
        for number, start in (1, 100), (2, 200):
            events.thread_task_switch(start, team, 0, number)
            events.enter(start, tasks[number])
        for number, start, end in (1, 400, 430), (2, 430, 440):
            events.thread_task_switch(start, team, 0, number)
            events.leave(end, tasks[number])
            events.thread_task_complete(end, team, 0, number)
        events.thread_task_switch(440, team, 0, 0)
        events.thread_team_end(500, team)
        events.thread_join(500, Paradigm.OPENMP)
        events.leave(500, j.region("main"))
    result = checked(tmp_path)
    assert seconds(result) == {"main": 0.16, "main/task 1": 0.13, "main/task 2": 0.21}
    assert set(result.calls.values()) == {1}


@pytest.mark.parametrize("length, status", [(999, 0), (998, 1)])
def test_the_clock_may_lack_the_last_tick(tmp_path, length, status):
    with job(tmp_path) as j:
        j.events[0].enter(0, j.region("main"))
        j.events[0].leave(1000, j.region("main"))
        j.archive._last_timestamp = length
    tare("check", tmp_path, status=status)


def communicator_events(record, flags, enclosure):
    def write(j):
        made = j.communicator([0], flags=flags)
        j.events[0].mpi_collective_begin(1)
        getattr(j.events[0], record)(2, made)
        j.events[0].mpi_collective_end(3, enclosure, made, _otf2.COLLECTIVE_ROOT_NONE.value, 0, 0)
    return write


def window_without_flag(j):
    j.events[0].rma_win_create(1, j.define.rma_win("window", j.communicator([0])))


def file_events(opens, issues):
    def write(j):
        posix = j.define.io_paradigm("POSIX", "POSIX", IoParadigmClass.SERIAL, IoParadigmFlag.OS)
        handle = j.define.io_handle("file", j.define.io_regular_file("file", j.node), posix)
        if opens:
            j.events[0].io_create_handle(1, handle, *(kind(0) for kind in (
                otf2.IoAccessMode, otf2.IoCreationFlag, otf2.IoStatusFlag)))
        j.events[0].io_operation_begin(2, handle, IoOperationMode.READ, IoOperationFlag.NON_BLOCKING, 8, 1)
        if issues:
            j.events[0].io_operation_issued(3, handle, 1)
        j.events[0].io_operation_complete(4, handle, 8, 1)
    return write


def device(location_type, group_type, has_creator):
    def write(j):
        group = j.define.location_group("device", location_group_type=group_type, system_tree_parent=j.node,
                                        creating_location_group=j.groups[0] if has_creator else None)
        j.writer(j.define.location("stream", type=location_type, group=group))
    return write


def program(begin, end):
    def write(j):
        j.events[0].program_begin(begin, "program", [])
        if end:
            j.events[0].program_end(end, 0)
        worker = j.writer(j.define.location("worker", group=j.groups[0]))
        worker.enter(10, j.region("work"))
        worker.leave(20, j.region("work"))
    return write


def never_left(j):
    j.events[0].enter(1, j.region("100%s"))


def stranger(j):
    j.events[0].mpi_send(1, 1, j.communicator([0], GroupFlag.GLOBAL_MEMBERS), 0, 8)


EVENTS, STREAM, PROCESS, ACCELERATOR = (CommFlag.CREATE_DESTROY_EVENTS, LocationType.ACCELERATOR_STREAM,
                                        LocationGroupType.PROCESS, LocationGroupType.ACCELERATOR)


@pytest.mark.parametrize("write, flaw", [
    (communicator_events("comm_create", EVENTS, CollectiveOp.CREATE_HANDLE), None),
    (communicator_events("comm_destroy", EVENTS, CollectiveOp.DESTROY_HANDLE), None),
    (communicator_events("comm_create", CommFlag.NONE, CollectiveOp.CREATE_HANDLE), "CREATE_DESTROY_EVENTS"),
    (communicator_events("comm_destroy", EVENTS, CollectiveOp.BARRIER), "outside a collective"),
    (window_without_flag, "CREATE_DESTROY_EVENTS"), (stranger, "names rank 1"),
    (never_left, "100%s is never left"),
    (file_events(True, True), None), (file_events(True, False), "not issued"), (file_events(False, True), "no active"),
    (device(STREAM, ACCELERATOR, True), None), (device(STREAM, ACCELERATOR, False), "not created by a process"),
    (device(STREAM, PROCESS, False), "stream in the group of a process"),
    (device(LocationType.CPU_THREAD, ACCELERATOR, True), "thread in the group of an accelerator"),
    (program(10, 20), None), (program(11, 20), "before its program"), (program(1, 19), "after that ends"),
    (program(1, None), "ends 0 times")])
def test_check_knows_the_rules(tmp_path, write, flaw):
    with job(tmp_path) as j:
        write(j)
    assert (flaw or "is valid") in " ".join(tare("check", tmp_path, status=bool(flaw)).stdout.split())


def test_tare_keeps_the_rules_and_scalascas_habits(lab):
    program = lab.build("messages.c", "-O1", compiler="mpicc")
    lab.measure("mpirun", "-n", 4, program, "one argument", "two")
    text = run("otf2-print", "-A", lab.last / "traces.otf2").stdout
    counts = {record: len(re.findall(f"^{record} ", text, re.M)) for record in (
        "MPI_ISEND", "MPI_ISEND_COMPLETE", "COMM_CREATE", "RMA_WIN_CREATE", "PROGRAM_BEGIN")}
    assert counts["MPI_ISEND"] == counts["MPI_ISEND_COMPLETE"] and all(counts.values())
    assert re.search(f'PROGRAM_BEGIN.*Name: "{program}".* 2 Arguments: "one argument" <\\d+>, "two"', text)
    assert not re.search("MPI_COLLECTIVE_END.*(ALLOCATE|_HANDLE)", text)
