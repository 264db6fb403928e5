"""Shares of functions, modules, loops and lines, by perf on a plain build and by Tare."""
import collections
import functools
import json
import os
import re
import subprocess

from support.tare import LLVM, run
from .timing import show

LIMITS = {"functions": 3, "modules": 3, "loops": 3, "lines": 5}
OPENMP = re.compile(r"libg?omp")  # whose idle workers spin, or yield in the kernel


def record(folder, *command):
    """The number of samples at each offset of each file."""
    run("perf", "record", "-q", "-e", "cpu-clock", "-F", "997", "-g", "-o", "perf.data", *command, cwd=folder,
        stdout=subprocess.DEVNULL, status=None)
    script = run("perf", "script", "--no-inline", "-F", "ip,dso", cwd=folder).stdout
    counts = collections.Counter()
    for sample in script.strip().split("\n\n"):
        frames = [(file, int(offset, 16)) for offset, file in re.findall(r"(\w+) \((.*)\)", sample)]
        in_program = next((frame for frame in frames if "kernel" not in frame[0]), ("", 0))
        if frames and not OPENMP.search(in_program[0]) and not is_yield(*in_program):
            counts[("[kernel]", 0) if "kernel" in frames[0][0] else frames[0]] += 1
    return counts


@functools.cache
def is_yield(file, offset):
    return "libc.so" in file and "sched_yield" in symbolise(file, [offset])[0][-1]["FunctionName"]


def symbolise(file, offsets):
    """For each offset its frames, from the innermost."""
    text = run(f"llvm-symbolizer-{LLVM}", "--output-style=JSON", "--no-demangle", f"--obj={file}",
               input="".join(f"{offset:#x}\n" for offset in offsets)).stdout
    return [json.loads(line).get("Symbol") or [{"FunctionName": "", "FileName": "", "Line": 0}]
            for line in text.splitlines()]


def frames_with_lines(file, offsets, reach=64):
    """An instruction that the optimiser has left without a line is in the loop of the code before it."""
    found = symbolise(file, [max(offset - back, 0) for offset in offsets for back in range(reach)])
    return [(found[i], next((frames for frames in found[i:i + reach] if frames[0]["Line"]), found[i]))
            for i in range(0, len(found), reach)]


def own_places(frames):
    return [(os.path.basename(frame["FileName"]), frame["Line"], plain_name(frame["FunctionName"]))
            for frame in frames if frame["Line"] and "/include/" not in frame["FileName"]]


def plain_name(linker_name):
    """OpenMP's bodies belong to their function, and gfortran's lines have names without the underscore."""
    return re.split(r"\.", linker_name)[0].rsplit("_MOD_")[-1].rstrip("_")


def module_of(file):
    return re.sub(r"[-.]\d.*|\.\w*$", "", os.path.basename(file))


def perf_tables(counts, result):
    """An inlined function counts by itself if Tare shows it."""
    shown = {plain_name(row["linker_name"]) for row in result["regions"]}
    tables = {name: collections.Counter() for name in LIMITS}
    for file in {file for file, _ in counts}:
        offsets = [offset for other, offset in counts if other == file]
        tables["modules"][module_of(file)] += sum(counts[file, offset] for offset in offsets)
        for offset, (frames, nearby) in zip(offsets, frames_with_lines(file, offsets) if os.path.isfile(file) else []):
            count, names = counts[file, offset], [plain_name(frame["FunctionName"]) for frame in frames]
            if not re.search(r"/lib[cm]\.so", file):  # Tare names these by the function that was called
                tables["functions"][next((name for name in names if name in shown), names[-1])] += count
            if ".so" in file:
                continue
            if frames[0]["Line"] and own_places(frames):
                tables["lines"]["%s:%d" % own_places(frames)[0][:2]] += count
            tables["loops"][loop_around(own_places(nearby), result, shown) or ""] += count
    return tables


def loop_around(places, result, shown):
    for file, line, function in places:
        starts = [loop["line"] for loop in result["loops"]
                  if os.path.basename(loop["file"]) == file and loop["line"] <= line <= loop["end_line"]]
        if starts or function in shown:
            return starts and f"{file}:{max(starts)}"


def tare_tables(result):
    tables = {name: collections.Counter() for name in LIMITS}
    for row in result["modules"]:
        if not OPENMP.search(row["module"]) and row["module"] != "[off CPU]":
            tables["modules"][module_of(row["module"])] += row["exclusive_s"]
    names = {(row["name"], row["file"], row["line"]): row for row in result["regions"]}
    owners = []
    for path in result["callpaths"]:
        region = names[path["name"], path["file"], path["line"]]
        is_construct = region["kind"] == "openmp" and path["parent"] >= 0
        owners.append(owners[path["parent"]] if is_construct else plain_name(region["linker_name"]))
        if not is_construct or not OPENMP.search(region["module"]) and "barrier" not in region["name"]:
            tables["functions"][owners[-1]] += path["exclusive_s"]
    for name in ("lines", "loops"):
        for row in result[name]:
            tables[name][f"{os.path.basename(row['file'])}:{row['line']}"] += row["exclusive_s"]
    return tables


def compare(label, counts, result, verbose=False):
    theirs, ours = perf_tables(counts, result), tare_tables(result)
    for name, most in LIMITS.items():
        shares = {key: (100 * count / theirs["modules"].total(), 100 * ours[name][key] / ours["modules"].total())
                  for key, count in [item for item in theirs[name].most_common() if item[0]][:5]}
        if shares:
            gap = max(abs(first - second) for first, second in shares.values())
            show(f"{label}: worst of the top five {name}", f"{gap:.1f} points", f"within {most} points", gap <= most)
        for key, (first, second) in shares.items() if shares and (verbose or gap > most) else ():
            show(f"    {key[:60]}", f"{second:.1f}% for {first:.1f}%")
