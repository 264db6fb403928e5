"""Redirected calls reach what they would have reached without Tare, and are seen however they are made."""
import platform

import pytest

from support.tare import TARE, report, run, tare

SHARED = "-shared", "-fPIC"
LINKED = "-Wl,--no-as-needed"

WORKER = """#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *work(void *file) {
    for (int i = 0; i < 50000; i++)
        pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
    return (void *)write((long)file, "bytes", 5);
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, work, (void *)(long)open("asked.dat", O_WRONLY | O_CREAT, 0600));
    return pthread_join(thread, 0) || !dlopen("libm.so.6", RTLD_NOW);
}"""

EXCHANGE = """#include <mpi.h>
void post(int x);
int main(void) {
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank)
        post(1);
    else
        MPI_Recv(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}"""


def library(lab, name, text, *options, **keywords):
    return lab.build(lab.write("library.c", text), *SHARED, *options, output=name, plain=True, **keywords)


def same_output(lab, source, *options, arguments=(), compiler=None, **settings):
    """Runs the program plain, under `tare run` and with the flag. Returns the last one's report."""
    plain = lab.build(source, *options, plain=True, compiler=compiler)
    expected = lab.run(plain, *arguments, **settings).stdout
    assert expected and lab.run(TARE, "run", plain, *arguments, **settings).stdout == expected
    result = lab.measure(lab.build(source, *options, compiler=compiler), *arguments, **settings)
    assert lab.output.stdout == expected
    return result


def written(result):
    return {row["name"].rpartition("/")[2]: row["written_bytes"] for row in result["files"]}


@pytest.mark.parametrize("options", [(), ("-fno-pic", "-no-pie"), ("-fno-plt", "-Wl,-z,now", "-fuse-ld=lld")])
def test_pointers_stay_equal_and_calls_through_them_are_seen(lab, options):
    early, late = (lab.build("pointers.c", *SHARED, "-DLIBRARY", "-Wl,-Bsymbolic", output=name, plain=True)
                   for name in ("early.so", "late.so"))
    result = same_output(lab, "pointers.c", "-O2", LINKED, early, *options, arguments=(early, late), memory=1)
    assert written(result) == {"bytes.dat": 11}


@pytest.mark.parametrize("place", ["preloaded", "linked", "executable"])
def test_another_interposer_sees_the_same_calls(lab, place):
    tool = lab.build("interposer.c", *(("-c",) if place == "executable" else SHARED), plain=True,
                     output="tool.o" if place == "executable" else "tool.so")
    options, settings = ((), {"LD_PRELOAD": tool}) if place == "preloaded" else ((LINKED, tool), {})
    result = same_output(lab, lab.write("a.c", WORKER), "-O2", *options, **settings)
    assert written(result) == {"given.dat": 5}
    assert result.calls.get("pthread_mutex_lock") == 50000 or "not_redirected" in result["incidents"]


@pytest.mark.parametrize("flags", ["RTLD_LAZY", "RTLD_LAZY | RTLD_DEEPBIND", "RTLD_NOW | RTLD_DEEPBIND"])
def test_a_function_of_the_same_name_in_another_library(lab, flags):
    own = library(lab, "own.so", "int fsync(int x) { return 42; } int pthread_join(void) { return 43; }",
                  "-fno-builtin", "-Wl,--default-symver")
    library(lab, "user.so", "int fsync(int), pthread_join(void); int ask(void) { return fsync(-1) + pthread_join(); }",
            "-fno-builtin", own)
    same_output(lab, lab.write("a.c", f"""#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {{ printf("%d\\n", ((int (*)(void))dlsym(dlopen("./user.so", {flags}), "ask"))()); }}"""))
    assert lab.output.stdout == "85\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other machines never had these versions")
def test_an_old_version_of_a_function_is_kept(lab):
    """The old condition variable is one pointer, and the new functions would overwrite what follows it."""
    same_output(lab, lab.write("a.c", """#include <pthread.h>
        #include <stdio.h>
        __asm__(".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
        __asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
        static union { pthread_cond_t condition; long words[6]; } old = {.words = {0, 1, 2, 3, 4, 5}};
        static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        int main(void) {
            pthread_mutex_lock(&mutex);
            printf("%d", pthread_cond_timedwait(&old.condition, &mutex, &(struct timespec){1, 0}));
            pthread_cond_signal(&old.condition);
            for (int i = 1; i < 6; i++)
                printf(" %ld", old.words[i]);
        }"""), mode="full")


def test_the_loader_answers_as_before(lab):
    """It searches the paths of whoever calls it, and keeps one error for the program to fetch."""
    (lab.folder / "inner").mkdir()
    library(lab, "inner/plugin.so", "int answer = 7;")
    opener = library(lab, "opener.so", """#include <dlfcn.h>
        int ask(void) { return *(int *)dlsym(dlopen("plugin.so", RTLD_NOW), "answer"); }""", "-Wl,-rpath,$ORIGIN/inner")
    same_output(lab, lab.write("a.c", """#include <dlfcn.h>
        #include <omp.h>
        #include <stdio.h>
        int ask(void);
        int main(void) {
            printf("%s %d\\n", dlerror(), ask());
            void *mpi = dlopen("libmpi.so", RTLD_LAZY);
            printf("%s %d", dlerror(), dlsym(mpi, "MPI_Send") != NULL);
            printf("%s\\n", dlerror());
            dlopen("missing.so", RTLD_NOW);
            fclose(fopen("a.c", "r"));
            puts(dlerror());
        }"""), opener, counters="perf::TASK-CLOCK")


def test_a_stub_of_mpi_is_left_alone_beside_the_real_one(lab):
    stub = library(lab, "libseq.so", "int MPI_Comm_rank(int comm, int *rank) { return *rank = 0; }")
    library(lab, "solver.so", """int MPI_Comm_rank(int, int *);
        int solve(void) { int rank = 1; MPI_Comm_rank(-987654, &rank); return rank; }""", stub)
    same_output(lab, lab.write("a.c", """#include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
            dlsym(dlopen("libmpi.so", RTLD_NOW), "MPI_Init");
            printf("%d\\n", ((int (*)(void))dlsym(dlopen("./solver.so", RTLD_LAZY), "solve"))());
        }"""))


@pytest.mark.parametrize("name, body", [
    ("libevents.so", "MPI_Send"), ("libmpi_helpers.so", "table.send"),
    ("libopen-palette.so", '((typeof(MPI_Send) *)dlsym(RTLD_DEFAULT, "MPI_Send"))')])
def test_a_message_is_seen_whatever_the_library_and_the_way(lab, name, body):
    sender = library(lab, name, f"""#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <mpi.h>
        struct {{ typeof(MPI_Send) *send; }} table = {{MPI_Send}};
        void post(int x) {{ {body}(&x, 1, MPI_INT, 0, table.send != MPI_Send, MPI_COMM_WORLD); }}""", compiler="mpicc")
    lab.run("mpirun", "-n", 2, lab.build(lab.write("a.c", EXCHANGE), sender, compiler="mpicc"))
    assert "1 messages matched" in tare("check", lab.last).stdout


def test_a_profiling_layer_of_mpi_stays_in_front(lab):
    sender = lab.write("post.c", """#include <mpi.h>
        void post(int x) { MPI_Send(&x, 1, MPI_INT, 0, 0, MPI_COMM_WORLD); }""")
    tool = library(lab, "tool.so", """#include <mpi.h>
        #include <stdio.h>
        int MPI_Init(int *count, char ***words) { return puts("seen"), PMPI_Init(count, words); }
        int MPI_Send(const void *x, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
            return puts("seen"), PMPI_Send(x, n, type, to, tag, comm);
        }""", compiler="mpicc")
    program = lab.build(lab.write("a.c", EXCHANGE), sender, compiler="mpicc")
    assert lab.run("mpirun", "-n", 2, "-x", f"LD_PRELOAD={tool}", program).stdout == "seen\n" * 3
    assert "1 messages matched" in tare("check", lab.last).stdout


def test_a_rank_that_reaches_mpi_through_ctypes_joins_the_job(lab):
    script = lab.write("rank.py", """from ctypes import *
mpi = CDLL("libmpi.so", RTLD_GLOBAL)
world, integer = (byref(c_char.in_dll(mpi, name)) for name in ("ompi_mpi_comm_world", "ompi_mpi_int"))
mpi.MPI_Init(None, None)
mpi.MPI_Send(byref(c_int(1)), 1, integer, 0, 0, world)
mpi.MPI_Finalize()""")
    program = lab.build(lab.write("a.c", EXCHANGE + "void post(int x) {}"), compiler="mpicc")
    lab.run("mpirun", "-n", 1, program, ":", "-n", 1, TARE, "run", "/usr/bin/python3", script)
    assert "1 messages matched" in tare("check", lab.last).stdout


def test_sleeps_and_blocking_io_go_to_the_counted_function(lab):
    program = lab.build(lab.write("a.c", """#include <poll.h>
        #include <sys/timerfd.h>
        #include <unistd.h>
        static int timer;
        __attribute__((noinline)) void naps(int i) { if (i == 150000) poll(0, 0, 100); }
        __attribute__((noinline)) void reads(int i) {
            if (i == 160000) {
                timerfd_settime(timer, 0, &(struct itimerspec){{0}, {0, 100000000}}, 0);
                read(timer, &(long){0}, 8);
            }
        }
        int main(void) {
            timer = timerfd_create(CLOCK_MONOTONIC, 0);
            for (int i = 0; i < 300000; i++)
                naps(i), reads(i);
        }"""), "-O2")
    result = lab.measure(program)
    assert min(result.region(name)["inclusive_s"] for name in ("naps", "reads")) > 0.09


def test_a_forked_child_that_only_writes_or_allocates_has_a_run(lab):
    program = lab.build(lab.write("a.c", """#include <fcntl.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void *volatile kept;
        int main(void) {
            const int file = creat("child.dat", 0600);
            if (!fork())
                _exit(write(file, "bytes", 5) != 5);
            if (!fork())
                _exit(!(kept = malloc(12345)));
            wait(0), wait(0);
        }"""), "-O2")
    lab.run(program, memory=1)
    children = [report(path) for path in lab.last.glob("child-*")]
    assert sorted((sum(written(child).values()), child.get("memory", {}).get("peak_bytes", 0))
                  for child in children) == [(0, 12345), (5, 0)]


def test_a_library_that_is_loaded_again_and_again(lab):
    library(lab, "again.so", '#include <unistd.h>\nlong put(int file) { return write(file, "x", 1); }')
    result = same_output(lab, lab.write("a.c", """#include <dlfcn.h>
        #include <fcntl.h>
        #include <stdio.h>
        int main(void) {
            const int file = creat("again.dat", 0600);
            for (int i = 0; i < 100; i++) {
                void *library = dlopen("./again.so", RTLD_LAZY);
                ((long (*)(int))dlsym(library, "put"))(file);
                dlclose(library);
            }
            printf("%p\\n", dlopen("./again.so", RTLD_LAZY | RTLD_NOLOAD));
        }"""))
    assert written(result) == {"again.dat": 100} and run("cat", lab.folder / "again.dat").stdout == "x" * 100


def test_what_cannot_be_traced_is_in_the_report(lab):
    other_mpi = library(lab, "libother.so", "int PMPI_Init(void) { return 0; }")
    fortran = library(lab, "bindings.so", "int shmem_init_(void) { return 0; }")
    for name, used, compiler in (("PMPI_Init", other_mpi, None), ("shmem_init_", fortran, "oshcc")):
        source = lab.write("a.c", f"int {name}(void);\nint main(void) {{ return {name}(); }}")
        lab.run(lab.build(source, LINKED, used, compiler=compiler))
        assert "MPI or OpenSHMEM is not measured" in tare("report", lab.last).stdout
    source = lab.write("a.c", "int main(void) {\n#pragma omp parallel num_threads(2)\n__asm__(\"\"); }")
    program = lab.build(source, "-fopenmp", compiler="gcc", plain=True)
    assert "untraced_openmp" in lab.measure(TARE, "run", program)["incidents"]
