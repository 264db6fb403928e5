"""Which operations the replay pairs, and what it makes of their times."""
import collections
import json
import re

import otf2
import pytest

from conftest import PROGRAMS
from support.noise import timing, up_to_three_tries
from support.tare import BUILD, TARE, build, report, run, tare

DELAY = 0.1  # in programs/patterns.c


def about(seconds):
    return pytest.approx(seconds, abs=0.25 * DELAY)


def waited(result, rank=0):
    """By pattern, and by the function that main called."""
    totals = collections.Counter()
    for row in result["waits"]:
        if row["rank"] == rank:
            totals[row["pattern"], row["callpath"].split(" > ")[1]] += row["seconds"]
    return totals


def records(folder):
    return run("otf2-print", folder / "traces.otf2").stdout


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    return build(tmp_path_factory.mktemp("patterns") / "patterns", PROGRAMS / "patterns.c", "-O2", compiler="mpicc")


def pairs_of_the_replay(folder):
    lines = [line.split() for line in run(BUILD / "test" / "pairs", folder / "traces.otf2").stdout.splitlines()]
    serials, received = collections.defaultdict(dict), collections.defaultdict(list)
    for _, rank, time, _ in (line for line in lines if line[0] == "send"):
        serials[rank][time] = len(serials[rank])
    for _, rank, sender, time, _ in (line for line in lines if line[0] == "receive"):
        received[int(rank)].append((int(sender), serials[sender][time]))
    return received


def pairs_of_the_export(folder):
    events = json.loads(tare("export", "--format", "perfetto", folder).stdout)["traceEvents"]
    counts, sends, received = collections.Counter(), {}, collections.defaultdict(list)
    for event in (event for event in events if event["ph"] == "s"):
        sends[event["id"]] = (event["pid"] - 1, counts[event["pid"]])
        counts[event["pid"]] += 1
    for event in (event for event in events if event["ph"] == "f"):
        received[event["pid"] - 1].append(sends[event["id"]])
    return received


@pytest.mark.parametrize("ranks, seeds", [(2, (0, 12)), (3, (12, 20))])
def test_random_programs_get_their_true_pairs(lab, ranks, seeds):
    result = lab.measure("mpirun", "-n", ranks, lab.build("random_messages.c", "-O1", compiler="mpicc"), *seeds)
    truth = {rank: [tuple(map(int, line.split())) for line in (lab.folder / f"got-{rank}").read_text().splitlines()]
             for rank in range(ranks)}
    assert all(len(pairs) > 1000 and pairs != sorted(pairs) for pairs in truth.values())
    assert pairs_of_the_replay(lab.last) == truth
    assert pairs_of_the_export(lab.last) == truth
    assert "unmatched_waits" not in result["incidents"]
    start, end = (result["runtime_s"] - back for back in (0.012, 0.004))
    tare("export", "--format", "otf2", "--time", f"{start}:{end}", "-o", lab.folder / "part", lab.last)
    tare("check", lab.folder / "part")


@pytest.mark.parametrize("mode", ["auto", "full"])
@up_to_three_tries
def test_polling_is_waiting(lab, patterns, mode):
    loops = "tight", "wrapped", "napping", "inspecting", "probing", "giving_up"
    found = waited(lab.measure("mpirun", "-n", 2, patterns, *loops, "working", "polled_send", mode=mode))
    with timing():
        assert {name: found["late_sender", name] for name in loops} == dict.fromkeys(loops, about(DELAY))
        assert found["late_sender", "working"] == about(0)
        assert found["late_receiver", "polled_send"] == about(DELAY)


@up_to_three_tries
def test_a_rank_that_only_polls_is_not_useful(lab, patterns):
    for way, efficiency in (("in_vain", 0.5), ("working", 1)):
        result = lab.measure("mpirun", "-n", 2, patterns, way, way)
        with timing():
            assert result["efficiency"]["parallel"] == pytest.approx(efficiency, abs=0.15), way


@up_to_three_tries
def test_receives_and_operators(lab, patterns):
    result = lab.measure("mpirun", "-n", 2, patterns, "overtaking", "posted_early", "posted_late", "own_operator",
                         "own_destructor")
    with timing():
        assert {key: seconds for key, seconds in waited(result).items() if seconds > DELAY / 4} == {
            ("late_sender", "overtaking"): about(DELAY), ("late_progress", "posted_early"): about(DELAY),
            ("late_receiver", "posted_late"): about(DELAY), ("wait_at_nxn", "own_operator"): about(2 * DELAY)}
    assert ("late_receiver", "posted_early") not in waited(result)


@up_to_three_tries
def test_a_wait_has_the_line_and_the_path_of_its_call(lab, patterns):
    source = (PROGRAMS / "patterns.c").read_text().splitlines()
    lines = {text.split("// ")[1]: number for number, text in enumerate(source, 1) if "; // " in text}
    result = lab.measure("mpirun", "-n", 2, patterns, "two_lines", "other_caller", "in_turn")
    with timing():
        assert {(row["callpath"], row["line"]): row["seconds"] for row in result["waits"]
                if row["seconds"] > DELAY / 4 and "in_turn" not in row["callpath"]} == {
            ("main > two_lines > sum > MPI_Allreduce", lines["in the wrapper"]): about(DELAY),
            ("main > other_caller > sum > MPI_Allreduce", lines["in the wrapper"]): about(2 * DELAY),
            ("main > two_lines > MPI_Barrier", lines["first line"]): about(DELAY),
            ("main > two_lines > MPI_Barrier", lines["second line"]): about(2 * DELAY)}
        texts = "\n".join(finding["text"] for finding in result["findings"])
        assert f"in sum (patterns.c:{lines['in the wrapper']}) at MPI_Allreduce, called from main > other_caller, " \
               "because rank 1 spends" in texts
        assert re.search(r"Ranks 0-1 wait .* in in_turn .* because the last to arrive \(ranks 0-1 in turn\)", texts)


@up_to_three_tries
def test_code_without_the_flag_is_work(lab):
    program = lab.folder / "plain"
    run("mpicc", "-O2", PROGRAMS / "patterns.c", "-o", program)
    result = lab.measure("mpirun", "-n", 2, TARE, "run", program, "other_caller")
    with timing():
        assert result["efficiency"]["parallel"] == pytest.approx(0.5, abs=0.1)
        assert any(re.match(r"Rank 0 waits .* at MPI_Allreduce, because rank 1 spends .* longer in \w+\.",
                            finding["text"]) for finding in result["findings"])


def test_calls_of_the_fortran_bindings_are_not_the_users(lab):
    """The bindings ask for sizes and topologies to convert arrays, and reach attributes by other names."""
    source = lab.write("counts.f90", """
        use mpi_f08
        integer :: one(2) = 1, got(4), key, rank
        integer(kind=MPI_ADDRESS_KIND) :: value = 1
        type(MPI_Comm) :: ring
        type(MPI_Datatype) :: types(2)
        logical :: found
        call MPI_Init()
        types = MPI_INTEGER
        call MPI_Cart_create(MPI_COMM_WORLD, 1, [2], [.true.], .false., ring)
        call MPI_Cart_rank(ring, [0], rank)
        call MPI_Allgatherv(one, 1, MPI_INTEGER, got, [1, 1], [0, 1], MPI_INTEGER, ring)
        call MPI_Alltoallw(one, [1, 1], [0, 4], types, got, [1, 1], [0, 4], types, ring)
        call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, value)
        call MPI_Comm_set_attr(ring, key, value)
        call MPI_Comm_get_attr(ring, key, value, found)
        call MPI_Finalize()
        end""")
    run("mpifort", source, "-o", lab.folder / "counts")
    result = lab.measure("mpirun", "-n", 2, TARE, "run", lab.folder / "counts")
    assert {name: calls for name, calls in result.calls.items() if name.startswith("MPI_")} \
        == dict.fromkeys(re.findall(r"call (\w+)", source.read_text()), 2)


def test_traffic_with_a_spawned_job_is_said_to_be_missing(lab):
    source = lab.write("spawn.c", """
        #include <mpi.h>
        int main(int count, char **words) {
            MPI_Comm other, both;
            MPI_Init(0, 0);
            MPI_Comm_get_parent(&other);
            const int is_child = other != MPI_COMM_NULL;
            if (!is_child) MPI_Comm_spawn(words[0], 0, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, 0);
            MPI_Sendrecv_replace(&count, 1, MPI_INT, 0, 0, 0, 0, other, MPI_STATUS_IGNORE);
            MPI_Intercomm_merge(other, is_child, &both), MPI_Barrier(both), MPI_Comm_free(&both);
            MPI_Comm_disconnect(&other);
            MPI_Finalize();
        }""")
    run("mpirun", "-n", 1, lab.build(source, "-O1", compiler="mpicc"), cwd=lab.folder)
    runs = list(lab.folder.glob("tare-*"))
    assert len(runs) == 2
    for folder in runs:
        tare("check", folder)
        assert any("traffic with ranks of other jobs" in note for note in report(folder)["notes"])


def test_many_pending_receives_complete_in_any_order(lab):
    source = lab.write("pending.c", """
        #include <mpi.h>
        enum { COUNT = 30000 };
        MPI_Request requests[COUNT];
        int main(void) {
            MPI_Init(0, 0);
            for (int i = 0; i < COUNT; i++) {
                MPI_Irecv(0, 0, MPI_INT, MPI_ANY_SOURCE, i % 2 ? MPI_ANY_TAG : i % 7, MPI_COMM_WORLD, requests + i);
                MPI_Send(0, 0, MPI_INT, 0, i % 7, MPI_COMM_WORLD);
            }
            for (long i = COUNT; i-- > 0;) MPI_Wait(requests + i * 7 % COUNT, MPI_STATUS_IGNORE);
            MPI_Finalize();
        }""")
    lab.run("mpirun", "-n", 1, lab.build(source, "-O1", compiler="mpicc"), mode="full")
    assert pairs_of_the_replay(lab.last)[0] == [(0, i * 7 % 30000) for i in reversed(range(30000))]


@up_to_three_tries
def test_collectives_among_neighbours(lab):
    """In a row of four, rank 1 is late, and rank 3 later still."""
    source = lab.write("row.c", """
        #include <mpi.h>
        #include <unistd.h>
        #define APART __attribute__((noinline, disable_tail_calls)) void
        int me, out[2], in[2];
        APART near(void) { if (me == 1) usleep(100000); }
        APART far(void) { if (me == 3) usleep(200000); }
        APART blocking(MPI_Comm row) { MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, row); }
        APART requested(MPI_Comm row) {
            MPI_Request request;
            MPI_Ineighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, row, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        int main(void) {
            MPI_Comm grid, graph;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &me);
            int sides[] = {me ? me - 1 : 1, me + 1}, count = me % 3 ? 2 : 1;
            MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){4}, (int[]){0}, 0, &grid);
            MPI_Dist_graph_create_adjacent(grid, count, sides, sides, count, sides, sides, MPI_INFO_NULL, 0, &graph);
            MPI_Barrier(grid), near(), far(), blocking(grid);
            MPI_Barrier(grid), near(), far(), requested(graph);
            MPI_Finalize();
        }""")
    result = lab.measure("mpirun", "-n", 4, lab.build(source, "-O1", compiler="mpicc"))
    part = lab.last / "part"
    tare("export", "--format", "otf2", "--ranks", "1-3", "-o", part, lab.last)
    with timing():
        for way in ("blocking", "requested"):
            assert [waited(result, rank)["wait_at_nxn", way] for rank in range(4)] == about([DELAY, 0, 2 * DELAY, 0])
            sentence = rf"Rank 0 waits .* in {way} .*because rank 1 spends .* in near"
            assert any(re.match(sentence, finding["text"]) for finding in result["findings"])
        assert waited(report(part), 1)["wait_at_nxn", "blocking"] == about(2 * DELAY)


def test_failures_callbacks_and_handles_leave_later_messages_right(lab):
    source = lab.write("mishaps.c", """
        #include <mpi.h>
        int me, words[2];
        void swap(MPI_Comm among, int tag) {
            MPI_Request send;
            MPI_Isend(&me, 1, MPI_INT, !me, tag, among, &send), MPI_Request_free(&send);
            MPI_Recv(words, 1, MPI_INT, !me, tag, among, MPI_STATUS_IGNORE);
        }
        int on_free(MPI_Comm freed, int key, void *value, void *state) {
            return swap(freed, 1), MPI_Barrier(freed);
        }
        void truncated(int way, MPI_Comm among) {
            MPI_Request request;
            if (me) MPI_Send(words, 2, MPI_INT, 0, 0, among);
            else if (way == 0) MPI_Recv(words, 1, MPI_INT, 1, 0, among, MPI_STATUS_IGNORE);
            else if (way == 1) MPI_Irecv(words, 1, MPI_INT, 1, 0, among, &request), MPI_Wait(&request, 0);
            else if (way == 2) MPI_Irecv(words, 1, MPI_INT, 1, 0, among, &request), MPI_Waitall(1, &request, 0);
            else MPI_Recv_init(words, 1, MPI_INT, 1, 0, among, &request), MPI_Start(&request), MPI_Wait(&request, 0);
            if (me) MPI_Send(words, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            else MPI_Irecv(words, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request), MPI_Wait(&request, 0);
        }
        int main(void) {
            int key;
            MPI_Comm copy;
            MPI_Request request;
            MPI_File file;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &me);
            MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
            MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key, 0);
            for (int way = 0; way < 4; way++) {
                MPI_Comm_dup(MPI_COMM_WORLD, &copy), MPI_Comm_set_attr(copy, key, 0);
                truncated(way, copy);
                if (me) MPI_Bcast(words, 1, MPI_INT, 7, copy), MPI_Ibcast(words, 1, MPI_INT, 7, copy, &request);
                MPI_Sendrecv(words, -1, MPI_INT, !me, 0, words, 1, MPI_INT, !me, 0, copy, MPI_STATUS_IGNORE);
                request = MPI_REQUEST_NULL, MPI_Test(&request, 0, MPI_STATUS_IGNORE);
                MPI_Comm_free(&copy);
            }
            MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
            MPI_File_iwrite_at(file, 4 * me, words, 1, MPI_INT, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_File_close(&file);
            MPI_Finalize();
        }""")
    lab.run("mpirun", "-n", 2, lab.build(source, "-O1", compiler="mpicc"))
    assert "16 messages matched" in tare("check", lab.last).stdout
    kinds = collections.Counter(re.findall(r"^([A-Z_]+) +\d", records(lab.last), re.M))
    assert kinds["MPI_ISEND"] == kinds["MPI_ISEND_COMPLETE"] == 8
    assert kinds["IO_OPERATION_BEGIN"] == kinds["IO_OPERATION_ISSUED"] == kinds["IO_OPERATION_COMPLETE"] == 2


@pytest.mark.parametrize("mode, threads", [("auto", 3), ("full", 3), ("full", 1)])
def test_untied_tasks_and_cancelled_constructs(lab, mode, threads):
    source = lab.write("tasks.c", """
        #include <stdio.h>
        #include <unistd.h>
        #define APART __attribute__((noinline)) void
        _Atomic int started;
        APART after(void) { usleep(100); }
        APART split(int depth) {
            for (int half = 0; depth && half < 2; half++) {
                #pragma omp task untied
                {
                    #pragma omp taskyield
                    split(depth - 1);
                    #pragma omp taskwait
                }
            }
        }
        int main(void) {
            #pragma omp parallel
            {
                #pragma omp for schedule(dynamic)
                for (int i = 0; i < 50; i++) {
                    #pragma omp cancel for if (i == 3)
                }
                after();
                #pragma omp single
                split(11);
                #pragma omp single
                #pragma omp taskgroup
                for (int i = 0; i < 5000; i++) {
                    #pragma omp task
                    if (++started > 3000) {
                        #pragma omp cancel taskgroup
                    }
                }
                after();
            }
            printf("%d", started);
        }""")
    result = lab.measure(lab.build(source, "-O2", "-fopenmp"), mode=mode, OMP_CANCELLATION="true",
                         OMP_NUM_THREADS=threads)
    assert result.calls["!$omp task @tasks.c:9"] == 2**12 - 2
    assert result.calls["!$omp task @tasks.c:30"] == int(lab.output.stdout) < 5000
    assert [(name, path["calls"]) for name, path in result.paths.items() if name.endswith("after")] \
        == [("main/!$omp parallel @tasks.c:18/after", 2 * threads)]


@up_to_three_tries
def test_the_body_of_a_construct_is_the_users_time(lab):
    source = lab.write("bodies.c", """
        #include <unistd.h>
        int main(void) {
            #pragma omp parallel num_threads(2)
            {
                #pragma omp cancel parallel if (0)
                #pragma omp for
                for (int i = 0; i < 2; i++) usleep(100000);
                #pragma omp task
                usleep(100000);
                #pragma omp barrier
            }
        }""")
    result = lab.measure(lab.build(source, "-O2", "-fopenmp"))
    assert result.calls["!$omp barrier @bodies.c:11"] == 2
    with timing():
        assert result["efficiency"]["parallel"] > 0.85
        assert sum(site["seconds"] for site in result["call_sites"]) < DELAY / 2
        assert all(thread["seconds_by_kind"]["openmp"] < DELAY / 4 for thread in result["threads"])


def test_workers_start_at_the_parallel_region(lab):
    source = lab.write("team.c", """
        #include <omp.h>
        #include <unistd.h>
        __attribute__((noinline)) void holder(void) {
            #pragma omp parallel num_threads(2)
            if (omp_get_thread_num() == 0) usleep(20000);
        }
        int main(void) { holder(), holder(); }""")
    result = lab.measure(lab.build(source, "-O2", "-fopenmp"))
    entered = re.findall(r'^ENTER +1 .*Region: "(.*?)( @.*)?"', records(lab.last), re.M)
    assert [name for name, _ in entered] == 2 * ["!$omp parallel", "!$omp implicit barrier"]
    tare("export", "--format", "otf2", "-o", lab.folder / "copy", lab.last)
    for one in (result, report(lab.last, "--time", "0:9"), report(lab.folder / "copy")):
        assert one.paths["main/holder/!$omp parallel @team.c:5"]["calls"] == 4 and one.calls["holder"] == 2
        assert {row["region"] for row in one["waits"]} == {"holder"}


def test_interleaved_tasks_of_another_tool(tmp_path):
    with otf2.writer.open(str(tmp_path / "trace"), timer_resolution=1000) as archive:
        define = archive.definitions
        group = define.location_group("process", system_tree_parent=define.system_tree_node("node"))
        place = define.location("thread", group=group)
        define.group("", group_type=otf2.GroupType.COMM_LOCATIONS, paradigm=otf2.Paradigm.OPENMP, members=[place])
        team = define.comm("", define.group("", group_type=otf2.GroupType.COMM_GROUP, paradigm=otf2.Paradigm.OPENMP,
                                            members=[place]))
        writer = archive.event_writer_from_location(place)
        main, one, two = map(define.region, ("main", "one", "two"))
        for record, *arguments in [
                ("enter", 0, main), ("thread_fork", 0, otf2.Paradigm.OPENMP, 1), ("thread_team_begin", 0, team),
                ("thread_task_switch", 10, team, 0, 1), ("enter", 10, one),
                ("thread_task_switch", 110, team, 0, 2), ("enter", 110, two),
                ("thread_task_switch", 310, team, 0, 1), ("leave", 710, one), ("thread_task_complete", 710, team, 0, 1),
                ("thread_task_switch", 710, team, 0, 0), ("thread_task_switch", 720, team, 0, 2), ("leave", 1520, two),
                ("thread_task_complete", 1520, team, 0, 2), ("thread_task_switch", 1520, team, 0, 0),
                ("thread_team_end", 1530, team), ("thread_join", 1530, otf2.Paradigm.OPENMP), ("leave", 1530, main)]:
            getattr(writer, record)(*arguments)
    tare("export", "--format", "otf2", "-o", tmp_path / "copy", tmp_path / "trace")
    for folder in (tmp_path / "trace", tmp_path / "copy"):
        tare("check", folder)
        assert {row["name"]: (row["calls"], round(row["exclusive_s"], 3)) for row in report(folder)["regions"]} \
            == {"main": (1, 0.03), "one": (1, 0.5), "two": (1, 1.0)}
    assert report(tmp_path / "trace").paths["main/one"]["inclusive_s"] == pytest.approx(0.5)
    assert report(tmp_path / "trace", "--time", "0.2:0.9").region("two")["exclusive_s"] == pytest.approx(0.29, abs=0.01)
    stack, slices = [], collections.Counter()
    for event in json.loads(tare("export", "--format", "perfetto", tmp_path / "trace").stdout)["traceEvents"]:
        if event["ph"] == "B":
            stack.append(event)
        elif event["ph"] == "E":
            begin = stack.pop()
            slices[begin["name"]] += event["ts"] - begin["ts"]
    assert slices == {"main": 1530000, "one": 500000, "two": 1000000}
