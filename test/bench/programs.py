"""The default mode on real programs, beside the plain build, uftrace and perf. ONLY_COST=1 leaves out those two."""
import collections
import os
import random
import re
import resource
import subprocess

from support import real
from support.tare import LLVM, flags, report, run
from .timing import best, last_run, show, show_error, show_ratio, timed


def text_file(folder, megabytes):
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlucmfwyp", k=generator.randint(2, 9))) for _ in range(20_000)]
    weights = [1 / (rank + 1) for rank in range(len(words))]
    chosen = generator.choices(words, weights, k=megabytes * 150_000)
    path = folder / "text"
    path.write_text("\n".join(" ".join(chosen[i:i + 12]) for i in range(0, len(chosen), 12)))
    return path


def manifest(folder):
    generator = random.Random(1)
    lines = ["rule cc", "  command = cc $flags -c $in -o $out", "rule link", "  command = ld $in -o $out"]
    lines += [f"build include/part{i % 50}/header{i}.h: phony" for i in range(2000)]
    for i in range(150_000):
        headers = " ".join(f"include/part{j % 50}/header{j}.h" for j in generator.sample(range(2000), 25))
        lines += [f"build out/dir{i // 100}/file{i}.o: cc src/dir{i // 100}/../file{i}.c | {headers}",
                  f"  flags = -O2 -DFILE={i}"]
    lines += [f"build bin/tool{i}: link " + " ".join(f"out/dir{i}/file{100 * i + j}.o" for j in range(100))
              for i in range(1500)]
    (folder / "build.ninja").write_text("\n".join(lines) + "\n")
    return ["-t", "compdb"]


# How to build it, its arguments, and the slowdown that is allowed.
PROGRAMS = {
    "lua": (real.lua, lambda folder: [real.WORKLOADS / "mixed.lua", 90], 1.10),
    "zlib": (real.zlib, lambda folder: ["-c", text_file(folder, 70)], 1.02),
    "ninja": (real.ninja, manifest, 1.10),
    "minpack": (real.minpack, lambda folder: [], 1.02),
    "bzip2": (real.bzip2, lambda folder: ["-c", text_file(folder, 30)], 1.02),
    "mawk": (real.mawk, lambda folder: ["-f", real.WORKLOADS / "words.awk", *[text_file(folder, 30)] * 4], 1.10),
    "brotli": (real.brotli, lambda folder: ["-c", "-q", 7, text_file(folder, 25)], 1.02),
    "duktape": (real.duktape, lambda folder: [real.WORKLOADS / "mixed.js"], 1.10),
}


def compile_timed(make, folder, options):
    """The program, and the CPU time of its build."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    program = make(folder, options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return program, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def vectorised_loops(make, folder, options):
    make(folder, f"{options} -fsave-optimization-record -foptimization-record-passes=loop-vectorize")
    text = "".join(path.read_text() for path in folder.rglob("*.opt*.yaml"))
    found = re.findall(r"Name: +Vectorized\nDebugLoc: +\{ File: '?([^,']*)'?,\s+Line: (\d+)", text)
    return collections.Counter((os.path.basename(file), line) for file, line in found)


def inlined_pairs(program):
    """Each function's linker name, with those that are inlined into it."""
    pairs, host, tag, seen_linkage = set(), None, None, False
    for line in run(f"llvm-dwarfdump-{LLVM}", "--debug-info", program).stdout.splitlines():
        if match := re.search(r"DW_TAG_(\w+)", line):
            tag = match[1]
        elif match := re.search(r'DW_AT_(name|linkage_name|abstract_origin|specification)\s.*"(.*)"\)', line):
            if tag == "subprogram" and (match[1] != "name" or not seen_linkage):
                host = match[2]
            elif tag == "inlined_subroutine":
                pairs.add((host, match[2]))
        seen_linkage = "linkage_name" in line
    return pairs


def perf_shares(folder, program, arguments):
    """Self time by symbol, with time in libraries and the kernel given to the caller."""
    run("perf", "record", "-q", "-e", "cpu-clock", "-F", "1999", "--call-graph", "dwarf,4096", "-o", "perf.data",
        program, *arguments, cwd=folder, status=None, stdout=subprocess.DEVNULL)
    script = run("perf", "script", "--no-inline", "--no-demangle", "-F", "ip,sym,dso", cwd=folder).stdout
    counts = collections.Counter()
    for sample in script.strip().split("\n\n"):
        own = [line.split()[1] for line in sample.splitlines() if f"({program})" in line and "@plt" not in line]
        counts[next((name.split(".")[0] for name in own if name != "[unknown]"), "")] += 1
    return {name: 100 * count / counts.total() for name, count in counts.items()}


def tare_shares(result, pairs):
    linker_names = {(row["name"], row["file"], row["line"]): row["linker_name"] for row in result["regions"]}
    hosts, seconds = [], collections.Counter()
    for path in result["callpaths"]:
        name = linker_names[path["name"], path["file"], path["line"]]
        above = hosts[path["parent"]] if path["parent"] >= 0 else None
        hosts.append(above if (above, name) in pairs else name)
        seconds[hosts[-1]] += path["exclusive_s"]
    return {name: 100 * value / seconds.total() for name, value in seconds.items()}


def measure(folder, name, rounds):
    make, prepare, allowed = PROGRAMS[name]
    flag = " ".join(flags(*(["--fortran"] if name == "minpack" else [])))
    plain, plain_cpu = compile_timed(make, folder / "plain", "")
    ours, our_cpu = compile_timed(make, folder / "ours", flag)
    arguments = prepare(folder)
    options = {"status": None, "stdout": subprocess.DEVNULL}

    def instrumented(env=None):
        seconds = timed(folder, ours, *arguments, env=env, **options)[0]
        size = sum(path.stat().st_size for path in (last_run(folder) / "traces").iterdir())
        return seconds, size, str(last_run(folder)), report(last_run(folder))

    results = []
    times = best(rounds, plain=lambda: timed(folder, plain, *arguments, **options)[0],
                 ours=lambda: results.append(instrumented()) or results[-1][0])
    _, size, _, result = min(results, key=lambda found: found[0])
    show(f"{name}: plain build", f"{times['plain']:.2f} s")
    show("  calls", f"{sum(result.calls.values()) / 1e6:.1f} M")
    show_ratio("  slowdown", times["ours"] / times["plain"], allowed)
    rate = size / 1e6 / result["raw_runtime_s"]
    show("  trace", f"{rate:.2f} MB/s", "at most 1 MB/s", rate <= 1)
    show_error("  reported time", min(found[3]["runtime_s"] for found in results), times["plain"], 3)
    covered = sum(abs(found[3]["runtime_s"] - times["plain"]) <= found[3]["uncertainty_s"] for found in results)
    stated = 100 * result["uncertainty_s"] / result["runtime_s"]
    show(f"  stated error, which covers {covered} of {len(results)} runs", f"{stated:.1f}%", "at most 5%", stated <= 5)
    show_ratio("  compile time", our_cpu / plain_cpu, 1.15)

    if os.environ.get("ONLY_COST"):
        return
    debug = make(folder / "debug", "-g")
    theirs, mine = perf_shares(folder, debug, arguments), tare_shares(result, inlined_pairs(debug))
    top = sorted(filter(None, theirs), key=theirs.get, reverse=True)[:5]
    worst = max(top, key=lambda symbol: abs(theirs[symbol] - mine.get(symbol, 0)))
    gap = abs(theirs[worst] - mine.get(worst, 0))
    show(f"  worst of the top five against perf ({worst[:24]})", f"{gap:.1f} points", "within 5 points", gap <= 5)

    before, after = (vectorised_loops(make, folder / "remarks", option) for option in ("", flag))
    lost = len(before.keys() - after.keys())
    show(f"  vectorised loops lost, of {len(before)}", f"{lost}", "none", lost == 0)

    if name != "minpack":  # Flang has no -pg
        peer = make(folder / "peer", "-pg")
        seconds = timed(folder, "uftrace", "record", "--no-libcall", peer, *arguments, timeout=900, **options)[0]
        show("  slowdown with uftrace", f"{seconds / times['plain']:.2f}x")
    if name == "lua":
        full = min((instrumented({"TARE_MODE": "full", "TARE_TRACE_LIMIT": "20G"})[3] for _ in range(3)),
                   key=lambda found: found["raw_runtime_s"])
        show_error(f"  reported time in full mode (raw: {full['raw_runtime_s'] / times['plain']:.1f}x)",
                   full["runtime_s"], times["plain"], 15)


def main(folder, rounds, *names):
    for name in names or PROGRAMS:
        (folder / name).mkdir()
        measure(folder / name, name, rounds)
