"""File I/O, against strace."""
import collections
import re
import signal

import pytest

from support.tare import TARE, report, run, tare

STREAMS = """#include <fstream>
#include <string>
std::ofstream early("early.dat");
int main() {
    for (int i = 0; i < 50000; i++)
        early << i << '\\n';
    early.flush();
    std::ifstream input("early.dat");
    for (std::string line; std::getline(input, line);)
        continue;
    early << std::string(20000, 'x');
}"""

UNITS = """program units
  real :: values(30000) = 1
  open(10, file='text.dat', status='replace')
  write(10, *) values(:500)
  open(11, file='raw.dat', form='unformatted', status='replace')
  write(11) values
  close(11)
  open(11, file='raw.dat', form='unformatted')
  read(11) values
end program
"""


def moved(result):
    return {row["name"]: (row["read_bytes"], row["written_bytes"]) for row in result["files"]}


def straced(lab, program):
    run("strace", "-ff", "-y", "-s0", "-o", "log", "-e", "trace=/^p?(read|write)(v|64)?$", program, cwd=lab.folder)
    totals = collections.defaultdict(lambda: [0, 0])
    for log in lab.folder.glob("log.*"):
        for call, name, count in re.findall(r"^(\w+)\(\d+<([^>]*\.dat)>.* = (\d+)$", log.read_text(), re.M):
            totals[name]["write" in call] += int(count)
    return {name: tuple(counts) for name, counts in totals.items()}


@pytest.mark.parametrize("source, options, mode", [
    ("files.c", [], "auto"), ("files.c", ["-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"], "profile"),
    ("streams.cpp", [], "auto"), ("units.f90", [], "full")])
def test_bytes_agree_with_strace(lab, source, options, mode):
    if text := {"streams.cpp": STREAMS, "units.f90": UNITS}.get(source):
        source = lab.write(source, text)
    expected = straced(lab, lab.build(source, "-O2", *options, plain=True))
    lab.run(lab.build(source, "-O2", *options), mode=mode)
    assert expected and moved(report(lab.last)) == expected


def test_call_paths_and_records_of_the_trace(lab):
    result = lab.measure(lab.build("files.c", "-O2"), mode="full")
    assert {row["callpath"]: row["written_bytes"] for row in result["file_callpaths"] if row["written_bytes"] > 5} == \
        {"main > use_descriptors": 5104, "main > use_streams": 1100006, "main > dribble": 9000, "dribble": 9000}
    records = run("otf2-print", lab.last / "traces.otf2").stdout
    done = re.findall(r'IO_OPERATION_COMPLETE .*posix.dat.*Bytes Result: (\d+)', records)
    assert sum(map(int, done)) == sum(moved(result)[str(lab.folder / "posix.dat")])
    for record in ("IO_CREATE_HANDLE", "IO_SEEK", "IO_DESTROY_HANDLE"):
        assert re.search(record + ".*stdio.dat", records)
    assert re.search(r"B/s .*stdio.dat", tare("report", lab.last).stdout)


def test_totals_survive_a_kill(lab):
    lab.run(lab.build("files.c", "-O2"), "die", status=-signal.SIGKILL)
    totals = moved(report(lab.last))
    assert totals[str(lab.folder / "stdio.dat")] == (1100006, 1100006)
    assert totals[str(lab.folder / "threads.dat")] == (0, 18000)


def test_tiny_writes_are_counted_exactly_traced_sparingly_and_found(lab):
    result = lab.measure(lab.build(lab.write("tiny.c", """#include <fcntl.h>
#include <unistd.h>
int main(void) {
    int file = creat("<b>\\n\\xff.dat", 0600);
    for (int i = 0; i < 200000; i++)
        write(file, "x", 1);
}"""), "-O2"))
    assert [(row["writes"], row["written_bytes"]) for row in result["files"]] == [(200000, 200000)]
    assert result.calls["write"] == 200000
    assert sum(path.stat().st_size for path in lab.last.glob("traces/*")) < 1e6 * (0.3 + result["raw_runtime_s"])
    assert any("gather them in a buffer" in finding["text"] for finding in result["findings"])


def test_signals_cancellation_and_forks_in_the_middle_of_io(lab):
    program = lab.build(lab.write("busy.c", """#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
static _Atomic long ticks;
static void tick(int number) {
    int file = open("ticks.dat", O_WRONLY | O_CREAT | O_APPEND, 0600);
    ticks += write(file, "t", 1);
    close(file);
}
static void *flush_all(void *stream) {
    for (;; pthread_testcancel())
        fputc('x', stream), fflush(NULL);
}
int main(void) {
    pthread_t other;
    pthread_create(&other, NULL, flush_all, fopen("flushed.dat", "wc"));
    for (int i = 0; i < 10; i++)
        fork() ? wait(NULL) : (_exit(0), 0);
    pthread_cancel(other);
    pthread_join(other, NULL);
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int file = creat("main.dat", 0600); ticks < 300;)
        write(file, "m", 1);
    signal(SIGALRM, SIG_IGN);
}"""), "-O2")
    totals = moved(lab.measure(program, timeout=30))
    assert totals == {str(path): (0, path.stat().st_size) for path in lab.folder.glob("*.dat")}


@pytest.mark.parametrize("options", [[], ["-D_FORTIFY_SOURCE=2"]])
def test_the_whole_family_of_each_call(lab, options):
    program = lab.build("file_calls.c", "-O2", *options)
    result = lab.measure("sh", "-c", f"exec {program} >write_inherited.dat")
    expected = {str(path): (100, 0) if path.name.startswith("read") else (0, 100)
                for path in [*lab.folder.glob("read*.dat"), *lab.folder.glob("write*.dat")]}
    assert len(expected) == 29 and {name: pair for name, pair in moved(result).items() if any(pair)} == expected
    assert result["incidents"] == {"unseen_io": 2}


def test_a_program_that_was_not_rebuilt_has_its_files_and_its_heap(lab):
    """Nothing starts its run before its exit."""
    program = lab.build(lab.write("a.c", """#include <fcntl.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            free(malloc(7000000));
            for (int i = 0; i < 600; i++) {
                char name[20];
                const int file = creat((sprintf(name, "%d.dat", i), name), 0600);
                write(file, name, 3), close(file);
            }
        }"""), plain=True)
    result = lab.measure(TARE, "run", program, memory=1)
    assert moved(result) == {str(lab.folder / f"{i}.dat"): (0, 3) for i in range(600)} and result["incidents"] == {}
    assert result["memory"]["peak_bytes"] == 7000000 and "no data" not in tare("report", lab.last).stdout
