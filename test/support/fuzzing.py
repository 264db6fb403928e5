"""Runs libFuzzer on Tare's parsers, under ASan and UBSan, from seeds that real runs make."""
import struct
from concurrent.futures import ThreadPoolExecutor

from .tare import CC, ROOT, build, run, tare

TARGETS = ("filter", "spool", "profile")
RING, BLOCKS = 4096, 4096 + 4 * 32768


def build_fuzzer(folder):
    sources = [ROOT / "test/fuzz/targets.c", *(path for part in ("runtime/filter", "runtime/spool", "runtime/trace",
               "tools/common", "tools/report", "tools/waits") for path in (ROOT / part).rglob("*.c"))]
    options = ["-O1", "-g", "-w", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-D_GNU_SOURCE",
               '-DTARE_VERSION="0"', *(f"-I{ROOT / part}" for part in ("include", "runtime", "tools"))]
    libraries = run("pkg-config", "--cflags", "--libs", "glib-2.0", "jansson", "otf2", "libdw").stdout.split()
    run(CC, *options, *sources, *libraries, "-lm", "-lstdc++", "-o", folder / "fuzzer", timeout=900)


def spool_seed(spool):
    def read(name):
        return (spool / name).read_bytes() if (spool / name).exists() else b""

    thread = read("thread-0")
    written, drained, _, blocks = struct.unpack_from("4Q", thread)
    return b"<next>".join([*map(read, ("process", "definitions", "events-0", "tree-0")), thread[:128],
                           thread[RING:RING + 4 * (written - drained)], thread[BLOCKS:BLOCKS + blocks]])


def write_seeds(folder):
    for target in TARGETS:
        (folder / target).mkdir()
    (folder / "filter/scorep").write_text("SCOREP_FILE_NAMES_BEGIN EXCLUDE */a.c # x\nSCOREP_FILE_NAMES_END\n"
                                          "SCOREP_REGION_NAMES_BEGIN INCLUDE MANGLED _Z* "
                                          "DEMANGLED int\\ f[a-c]?(int)\n")
    (folder / "filter/tau").write_text('BEGIN_EXCLUDE_LIST\n"#sum#"\nvoid f(int *) C\nEND_EXCLUDE_LIST\n'
                                       'BEGIN_FILE_INCLUDE_LIST\n*.cpp\nEND_FILE_INCLUDE_LIST\n'
                                       'BEGIN_INSTRUMENT_SECTION\nloops routine="#" level=2\n')
    text = (ROOT / "test/programs/annotated.c").read_text().replace("return 0;", "__builtin_trap();")
    (folder / "seed.c").write_text(text)
    (folder / "locks.c").write_text('int main() { _Pragma("omp parallel for num_threads(1)") '
                                    'for (int i = 0; i < 3; i++) _Pragma("omp critical"); __builtin_trap(); }')
    commands = {"locks": [build(folder / "locks", folder / "locks.c", "-fopenmp")],
                "api": [build(folder / "api", folder / "seed.c", "-O2")],
                "threads": [build(folder / "threads", ROOT / "test/programs/process.c"), "end", "9"]}
    for index, settings in enumerate([{"TARE_MODE": "profile"}, {"TARE_COUNTERS": "perf::TASK-CLOCK"}, {}]):
        for name, command in commands.items():
            directory = folder / f"{name}{index}"
            run(*command, env=settings | {"TARE_OUTPUT": directory}, status=None)
            (folder / "spool" / directory.name).write_bytes(spool_seed(directory / "spool/0"))
            tare("recover", directory)
            (folder / "profile" / directory.name).write_bytes((directory / "profile.jsonl").read_bytes())


def fuzz(folder, *limits):
    """Fails on a finding. Returns how many inputs each parser was given."""
    build_fuzzer(folder)
    write_seeds(folder)

    def one(target):
        log = run(folder / "fuzzer", target, "-seed=1", "-timeout=25", *limits, cwd=folder, env={"TARE_FUZZ": target},
                  timeout=None).stderr
        return int(log.split("Done ")[-1].split()[0])

    with ThreadPoolExecutor(len(TARGETS)) as pool:
        return dict(zip(TARGETS, pool.map(one, TARGETS)))
