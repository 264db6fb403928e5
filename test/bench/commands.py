"""Each subcommand on runs of a made-up MPI program: a small one, a large one, and one ten times that."""
import shutil
import subprocess

from support.samples import peak_megabytes
from support.tare import TARE, build, run, tare
from .timing import show, timed

SIZES = {"small": (10, 10), "large": (2_000, 50_000), "ten times": (20_000, 500_000)}  # functions, steps
COMMANDS = ["flags", "doctor", "recover dead", "check a", "report a", "report --json a", "report --html page a",
            "report --ranks 1 --time 0.2: a", "filter a", "filter --explain hot a", "runs history", "diff a b",
            "diff --align a b", "diff --html page a b", "model sweep", "export --format extrap -o out sweep",
            *(f"export --format {name} -o out a" for name in ("perfetto", "pprof", "folded", "csv", "otf2"))]


def source(functions):
    bodies = "".join(f"void f{i}(void) {{ for (int i = 0; i < {i % 7}; i++) sink += i; }}\n" for i in range(functions))
    return f"""
        #include <mpi.h>
        #include <stdlib.h>
        volatile int sink;
        {bodies}
        void (*table[])(void) = {{{", ".join(f"f{i}" for i in range(functions))}}};
        int main(int count, char **words) {{
            int rank, other;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            for (int step = 0, steps = atoi(words[1]); step < steps; step++) {{
                for (int i = 0; i < 3 + (count > 2 && step % 1000 == 7); i++)
                    table[(3 * step + i) % {functions}]();
                MPI_Sendrecv(&rank, 1, MPI_INT, !rank, step % 9, &other, 1, MPI_INT, !rank, step % 9,
                             MPI_COMM_WORLD, 0);
            }}
            return count > 3 ? MPI_Abort(MPI_COMM_WORLD, 1) : MPI_Finalize();
        }}"""


def copy_profile(original, directory, n):
    header, rest = (original / "profile.jsonl").read_text().split("\n", 1)
    directory.mkdir(parents=True)
    header = header.replace('"parameters":{}', f'"parameters":{{"n":{n}}}')
    (directory / "profile.jsonl").write_text(f"{header}\n{rest}")


def prepare(folder, functions, steps):
    folder.mkdir()
    (folder / "app.c").write_text(source(functions))
    program = build(folder / "app", folder / "app.c", "-O1", compiler="mpicc")
    for name, arguments in (("a", ()), ("b", ("other",)), ("dead", ("other", "abort"))):
        run("mpirun", "-np", 2, program, steps, *arguments, cwd=folder, status=None,
            env={"TARE_MODE": "full", "TARE_OUTPUT": name})
    (folder / "hot").write_text(tare("filter", folder / "a").stdout)
    for n in range(1, 21):
        copy_profile(folder / "a", folder / "history" / str(n), n)
    for n in range(1, 6):
        copy_profile(folder / "a", folder / "sweep" / str(n), 2**n)


def report_many_regions(folder):
    (folder / "names.c").write_text("""
        #include <stdio.h>
        #include <tare/tare.h>
        int main(void) {
            char name[32];
            for (int i = 0; i < 1000000; i++) {
                sprintf(name, "region %d", i);
                TARE_BEGIN(name);
                TARE_END(name);
            }
        }""")
    run(build(folder / "names", folder / "names.c", "-O2"), cwd=folder, env={"TARE_OUTPUT": "many"})
    megabytes = peak_megabytes("report", folder / "many")
    show("tare report of a million named regions", f"{megabytes:.0f} MB", "under 1,000 MB", megabytes < 1000)


def main(folder, rounds):
    report_many_regions(folder)
    for size, (functions, steps) in SIZES.items():
        prepare(folder / size, functions, steps)
    print(f"{'':<40}" + "".join(f"{size:>12}" for size in SIZES))
    for command in COMMANDS:
        seconds = []
        for size in SIZES:
            shutil.rmtree(folder / size / "out", ignore_errors=True)
            seconds.append(timed(folder / size, TARE, *command.split(), stdout=subprocess.DEVNULL)[0])
            if (folder / size / "out").is_file():
                (folder / size / "out").unlink()
        show(f"{command:<40}" + "".join(f"{time:>10.3f} s" for time in seconds), f"{seconds[2] / seconds[1]:.1f}x")
