import collections
import random
import re

import pytest

from support import real
from support.kills import kill_and_recover
from support.noise import timing, up_to_three_tries
from support.tare import FC, LLVM, TARE, build, flags, report, run, tare
from conftest import PROGRAMS


def mpirun(ranks):
    return "mpirun", "-np", ranks


def records(directory, rank=None):
    """The lines of otf2-print, as an independent reader."""
    text = run("otf2-print", *(() if rank is None else ("-L", rank)), directory / "traces.otf2").stdout
    return [line.split(None, 3) for line in text.splitlines() if re.match(r"[A-Z_]+ +\d+ +\d+", line)]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return build(tmp_path_factory.mktemp("jobs") / "jobs", PROGRAMS / "jobs.cpp", "-O2", "-fopenmp",
                 "-DOMPI_SKIP_MPICXX",
                 compiler="mpicxx")


@pytest.mark.parametrize("level, mode", [("-O0", "full"), ("-O2", "auto"), ("-O2 -flto -no-pie", "auto")])
def test_every_kind_of_record(lab, level, mode):
    plain = lab.build("messages.c", "-w", compiler="mpicc", plain=True)
    result = lab.measure(*mpirun(4), lab.build("messages.c", "-w", *level.split(), compiler="mpicc"), mode=mode)
    assert lab.output.stderr == f"tare: wrote the run {lab.last}\n" and \
        [path.name for path in lab.last.glob("r*")] == []
    assert lab.output.stdout == run(*mpirun(4), plain, cwd=lab.folder).stdout
    assert "68 messages matched" in tare("check", lab.last).stdout and result["complete"]
    assert set(result["incidents"]) <= {"causal_clamps"}
    assert (result.calls["outside"], result.calls["MPI_Allreduce"], result.calls["MPI_Finalize"]) == (320000, 8, 4)
    assert result.region("MPI_Test")["timed_calls"] == 4 < result.calls["MPI_Test"]
    assert {"kind": "put", "from": 0, "to": 1, "count": 2, "bytes": 16} in result["traffic"]
    assert any(site["call"] == "MPI_Bcast" and site["caller"] == "collectives" for site in result["call_sites"]) or \
        level != "-O0"

    own = records(lab.last, 2)
    kinds = collections.Counter(record[0] for record in own)
    assert (kinds["MPI_ISEND"], kinds["MPI_ISEND_COMPLETE"], kinds["MPI_REQUEST_CANCELLED"]) == (7, 7, 1)
    assert [kinds[kind] for kind in ("RMA_PUT", "RMA_GET", "RMA_ATOMIC", "RMA_GROUP_SYNC", "COMM_CREATE")] == \
        [1, 1, 1, 4, 5]
    sizes = [re.search(r"Operation: (\w+).*Sent: (\d+), Received: (\d+)", record[3]).groups() for record in own
             if record[0] == "MPI_COLLECTIVE_END"]
    assert sizes[:6] == [("BCAST", "0", "8"), ("REDUCE", "0", "36"), ("ALLREDUCE", "12", "12"), ("GATHERV", "12", "0"),
                         ("ALLTOALL", "32", "32"), ("SCAN", "8", "12")]
    assert [re.search(r"Bytes Result: (\d+)", record[3])[1] for record in own
            if record[0] == "IO_OPERATION_COMPLETE"] == ["40", "20"]
    assert run("otf2-print", "--silent", "-Werror", lab.last / "traces.otf2").stderr == ""


@pytest.mark.parametrize("binding", [0, 1, 2])
def test_each_fortran_call_is_traced_once(lab, binding):
    if binding == 0:
        if LLVM != "19":
            pytest.skip("Flang 22 rejects the 128-bit reals in Debian's mpif.h")
        options = run("mpifort", "--showme:compile").stdout.split() + run("mpifort", "--showme:link").stdout.split()
        options = [word for word in options if word[:2] in ("-I", "-L", "-l")]
        command = [lab.build("bindings.F90", "-DBINDING=0", *options, compiler=FC)]
    else:
        command = [TARE, "run", lab.build("bindings.F90", f"-DBINDING={binding}", compiler="mpifort", plain=True)]
    result = lab.measure(*mpirun(2), *command)
    assert lab.output.stdout == "3\n"
    assert {name: count for name, count in result.calls.items() if name.startswith("MPI")} == {
        "MPI_Init": 2, "MPI_Comm_rank": 2, "MPI_Allreduce": 2, "MPI_Send": 1, "MPI_Recv": 1, "MPI_Finalize": 2}
    assert any("ALLREDUCE" in record[3] and "Sent: 4," in record[3] for record in records(lab.last) if len(record) > 3)


def test_only_a_library_has_the_flag(lab):
    library = lab.build(lab.write("a.c", "#include <mpi.h>\nvoid meet(void) { MPI_Barrier(MPI_COMM_WORLD); }"),
                        "-shared",
                        "-fPIC", compiler="mpicc")
    main = lab.write("b.c", "#include <mpi.h>\nvoid meet(void);\n"
                            "int main(void) { MPI_Init(0, 0); meet(); MPI_Finalize(); }")
    program = lab.build(main, library, compiler="mpicc", plain=True)
    assert lab.measure(*mpirun(2), program).paths["meet/MPI_Barrier"]["calls"] == 2


def test_mpi_that_is_loaded_later(lab):
    library = lab.build(lab.write("a.c", "#include <mpi.h>\nvoid job(void) { MPI_Init(0, 0); MPI_Finalize(); }"),
                        "-shared",
                        "-fPIC", compiler="mpicc", plain=True)
    script = f"import ctypes; ctypes.CDLL('{library}', ctypes.RTLD_GLOBAL).job()"
    assert lab.measure(*mpirun(2), TARE, "run", "/usr/bin/python3", "-c", script)["ranks"] == 2


@pytest.mark.parametrize("what, ranks, messages", [("", 1, 10), ("", 64, 640), ("threads", 2, 320), ("_exit", 2, 20)])
def test_jobs_of_many_shapes(lab, jobs, what, ranks, messages):
    result = lab.measure(*mpirun(ranks), jobs, WHAT=what)
    assert f"{messages} messages matched" in tare("check", lab.last).stdout
    assert result["complete"] and result.calls["MPI_Finalize"] == ranks and len(lab.output.stderr.splitlines()) == 1


def test_unmatched_messages_hang_nothing_and_are_found(lab, jobs):
    lab.run(*mpirun(3), jobs, WHAT="unmatched")
    assert "Sends without a receive: 3" in tare("check", lab.last, status=1).stdout


def test_an_aborted_job_shows_where_each_rank_was(lab, jobs):
    lab.run(*mpirun(4), jobs, WHAT="abort", status=7, spool=lab.folder / "local")
    text = tare("recover", lab.last).stdout
    assert "rank 2, thread 0: main > MPI_Abort" in text and "main > MPI_Barrier" in text
    assert "40 messages matched" in tare("check", lab.last).stdout and not report(lab.last)["complete"]


def test_a_job_that_never_finalizes_is_recorded(lab, jobs):
    lab.run(*mpirun(2), jobs, WHAT="forgets", status=None)
    assert report(lab.last).calls["MPI_Sendrecv_replace"] == 20


def test_several_programs_in_one_job(lab, jobs):
    assert lab.measure(*mpirun(1), jobs, ":", "-np", 2, jobs, mode="profile", trace_limit="bad")["ranks"] == 3
    assert lab.output.stderr.count("TARE_TRACE_LIMIT") == 1 and not list(lab.folder.glob(".tare*"))
    plain = lab.build("jobs.cpp", "-DOMPI_SKIP_MPICXX", compiler="mpicxx", plain=True)
    assert "not every rank" in lab.run(*mpirun(1), jobs, ":", "-np", 1, plain, timeout=30).stderr
    for script in (f'[ $PMIX_RANK = 0 ] && exec {TARE} run {plain}; exec {plain}',
                   f'[ $PMIX_RANK = 1 ] && export TARE_MODE=off; exec {jobs}'):
        assert "not every rank" in lab.run(*mpirun(3), "sh", "-c", script, timeout=30).stderr


@pytest.mark.parametrize("chosen, ranks", [("*", [5]), ("0", [1]), ("[0124]", 4 * [1]), ("[234]", 3 * [1])])
def test_ranks_with_and_without_tare_on_several_hosts(lab, chosen, ranks):
    """The hosts are daemons on this machine, which the launcher starts through a stand-in for ssh."""
    plain = lab.build("jobs.cpp", "-DOMPI_SKIP_MPICXX", compiler="mpicxx", plain=True)
    agent = lab.write("agent", f'#!/bin/sh\nexport TMPDIR={lab.folder}/$1; mkdir $TMPDIR; shift; exec sh -c "$*"\n')
    agent.chmod(0o755)
    script = f"case $PMIX_RANK in {chosen}) exec {TARE} run {plain};; esac; exec {plain}"
    output = lab.run(*mpirun(5), "--host", "a:1,b:2,c:2", "--mca", "plm_rsh_agent", agent, "--mca", "btl", "self,tcp",
                     "--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo",
                     "--mca", "plm_rsh_no_tree_spawn", 1, "sh", "-c", script, timeout=60)
    assert ("not every rank" in output.stderr) == (ranks != [5]) and not list(lab.folder.glob(".tare*"))
    assert [report(path.parent)["ranks"] for path in lab.folder.glob("run*/**/profile.jsonl")] == ranks


@pytest.mark.parametrize("options", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
def test_calls_under_counted_callers_keep_their_paths(lab, options):
    """Both ways reach the call at the same depth of the stack."""
    source = lab.write("ways.c", """
        #include <mpi.h>
        #define APART __attribute__((noinline, disable_tail_calls)) void
        APART meet(int really) { if (really) MPI_Barrier(MPI_COMM_SELF); }
        APART left(int really) { meet(really); }
        APART right(int really) { meet(really); }
        int main(void) {
            MPI_Init(0, 0);
            for (int i = 0; i < 130000; i++)
                (i % 3 ? left : right)(i >= 100000);
            return MPI_Finalize();
        }""")
    result = lab.measure(*mpirun(1), lab.build(source, *options.split(), compiler="mpicc"))
    assert result.region("meet")["estimated"]
    assert {name: path["calls"] for name, path in result.paths.items() if name.endswith("Barrier")} == {
        "main/left/meet/MPI_Barrier": 20000, "main/right/meet/MPI_Barrier": 10000}


@up_to_three_tries
def test_time_spent_polling_goes_to_the_poll(lab):
    """Rank 0 polls for 0.3 s in a tight loop, then for 0.3 s between calls that keep the sampler going."""
    source = lab.write("polls.c", """
        #include <mpi.h>
        #include <stdio.h>
        #include <unistd.h>
        __attribute__((noinline)) void tiny(void) { __asm__ volatile(""); }
        __attribute__((noinline)) void tight(int tag, int *done) {
            while (!*done) MPI_Iprobe(1, tag, MPI_COMM_WORLD, done, MPI_STATUS_IGNORE);
        }
        __attribute__((noinline)) void loose(int tag, int *done) {
            for (long i = 0; !*done; i++) {
                if (i % 100 == 0) MPI_Barrier(MPI_COMM_SELF);
                MPI_Iprobe(1, tag, MPI_COMM_WORLD, done, MPI_STATUS_IGNORE);
            }
        }
        int main(int rank, char **words) {
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            for (double end = MPI_Wtime() + 0.1; MPI_Wtime() < end;) tiny();
            MPI_Barrier(MPI_COMM_WORLD);
            for (int tag = 0, done = 0; tag < 2; tag++, done = 0) {
                if (rank) usleep(300000), MPI_Send(0, 0, MPI_INT, 0, tag, MPI_COMM_WORLD);
                else (tag ? loose : tight)(tag, &done), MPI_Recv(0, 0, MPI_INT, 1, tag, MPI_COMM_WORLD, 0);
            }
            MPI_Finalize();
        }""")
    paths = lab.measure(*mpirun(2), lab.build(source, "-O2", compiler="mpicc")).paths
    for name in ("tight", "loose"):
        with timing():
            assert paths[f"main/{name}/MPI_Iprobe"]["inclusive_s"] > 0.3 * paths[f"main/{name}"]["inclusive_s"] > 0.05


def test_clocks_with_offset_and_drift_give_a_causal_trace(lab, jobs):
    skew = lab.build("skew.c", "-shared", "-fPIC", plain=True)
    result = lab.measure(*mpirun(4), "-x", f"LD_PRELOAD={skew}", jobs, WHAT="slow", clock="system", timestamps="raw")
    starts = [thread["start_s"] for thread in result["threads"]]
    assert max(starts) - min(starts) < 1 and result.calls["MPI_Sendrecv_replace"] == 440


def test_random_kills_of_a_rank(lab):
    target, generator = lab.build("kill_target.c", "-O2", "-DWITH_MPI", compiler="mpicc"), random.Random(1)
    for mode in ("auto", "full"):
        kill_and_recover(lab.folder, [*mpirun(2), target], generator, mode, ranks=2)


def test_hpcc(lab):
    program = real.hpcc(lab.folder / "hpcc", flags()[0])
    lab.folder = program.parent
    lab.measure(*mpirun(4), program, timeout=400)
    assert "Success=1" in (lab.folder / "hpccoutf.txt").read_text()


def test_lammps_under_tare_run(lab):
    lab.write("melt", "units lj\natom_style atomic\nlattice fcc 0.8442\nregion box block 0 6 0 6 0 6\n"
                      "create_box 1 box\n"
                      "create_atoms 1 box\nmass 1 1.0\nvelocity all create 3.0 87287 loop geom\npair_style lj/cut 2.5\n"
                      "pair_coeff 1 1 1.0 1.0 2.5\nfix 1 all nve\nthermo 10\nrun 10\n")
    lammps = "lmp", "-in", "melt", "-log", "none"
    energies = re.compile(r"^ +10 +\S+ +-.*", re.M)
    lab.measure(*mpirun(4), TARE, "run", *lammps)
    plain = run(*mpirun(4), *lammps, cwd=lab.folder)
    assert energies.findall(lab.output.stdout) == energies.findall(plain.stdout) != []
    run("xvfb-run", "-a", "vite", lab.last / "traces.otf2", "-e", lab.folder / "picture.svg")
    assert (lab.folder / "picture.svg").read_text().count("<polygon") > 100
